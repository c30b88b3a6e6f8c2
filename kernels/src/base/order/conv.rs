//! For matrix products and dense convolution.

/// The products in a partial sum. Cutting longer sums keeps a panel's share in cache and slows the
/// growth of rounding errors.
pub const CHUNK: usize = 512;

/// The greatest dilation at which a layer may use Winograd's algorithm. Beyond it, few maps are large
/// enough to fill the patches.
pub const MAX_WINOGRAD_DILATION: usize = 8;

/// The modelled cycles for one pixel of `depth` products in each of `outputs` channels, on AVX-512.
/// Pairing and Winograd's algorithm change the order of a sum, so every target decides by this model.
pub fn direct_cycles(depth: usize, outputs: usize, paired: bool) -> f32 {
    let vectors = match outputs.div_ceil(if paired { 8 } else { 16 }) {
        // A lone vector waits for its loads, and a pair's broadcast is an instruction of its own.
        1 if paired => 1.4,
        1 => 1.12,
        // Two have more loads for their products than the four that pairing makes of them.
        2 if !paired => 2.15,
        vectors => vectors as f32,
    };
    match paired {
        false => depth as f32 * vectors / 2.0,
        true => 1.04 * (depth as f32 / 2.0 * vectors + 3.0 * outputs.div_ceil(16) as f32) / 2.0,
    }
}

/// The same for one patch of 4x4 outputs by Winograd's algorithm, with a margin for doubt.
pub fn winograd_cycles(inputs: usize, outputs: usize) -> f32 {
    let [input_vectors, output_vectors] = [inputs, outputs].map(|channels| channels.div_ceil(16) as f32);
    (22.0 * inputs as f32 * output_vectors + 150.0 * (input_vectors + output_vectors)) / 0.8
}
