//! For matrix products and dense convolution.
//!
//! Pairing, dot products and Winograd's algorithm change the order of a sum, so all targets that round
//! alike choose among them by one model. It counts cycles on AVX-512, and was fitted to 500 layers on Intel
//! Ice Lake.

/// The products in a partial sum. Cutting longer sums keeps a panel's share in cache and slows the
/// growth of rounding errors.
pub const CHUNK: usize = 512;

/// The most output channels in a group that are computed as dot products.
pub const MAX_DOT_PRODUCTS: usize = 6;

/// The greatest dilation at which Winograd's algorithm transforms all the rows that a window spans.
pub const MAX_WINOGRAD_DILATION: usize = 8;

/// The most slices that a window spans if its depth is summed between Winograd's transforms.
pub const MAX_WINOGRAD_DEPTH: usize = 9;

/// How much faster than direct convolution Winograd's algorithm must be modelled, to be chosen.
pub const WINOGRAD_MARGIN: f32 = 1.03;

/// The side of a map on which Winograd's algorithm pays, if it ever does.
pub const LARGE_SIDE: usize = 56;

/// The steps in whose time a register tile starts and is stored.
pub const TILE_STEPS: usize = 6;

/// The weights that the model finds in the second-level cache.
const CACHED_WEIGHTS: f32 = 250e3;

/// The side of the map that a layer without a hint expects. Networks halve their maps as they double
/// their channels.
pub fn likely_side(inputs: usize, outputs: usize) -> usize {
    (3584 / inputs.saturating_mul(outputs).isqrt()).clamp(7, LARGE_SIDE)
}

/// Whether layers with these numbers of output channels leave few lanes of a tile idle.
pub fn fills_tiles(widths: impl Iterator<Item = usize>) -> bool {
    let lanes = |width: usize| width.next_multiple_of(8).max(16) as f32;
    widths.map(|width| width as f32 - 0.85 * lanes(width)).sum::<f32>() >= 0.0
}

/// The depth of a volume whose slices have that `side`. Clips of 16 frames are as common as sides of 56.
pub fn likely_depth(side: usize) -> usize {
    side * 16 / LARGE_SIDE
}

/// Whether a transposed layer's phases of two taps along a row can gain from computing outputs in pairs, with
/// `depth` products behind each tap. This and the next two were measured on Intel Sapphire Rapids.
pub fn suits_pairs(depth: usize, outputs: usize) -> bool {
    depth >= 64 && outputs >= 32
}

/// Whether a map of this size repays reading their larger weights.
pub fn repays_pairs([height, width]: [usize; 2]) -> bool {
    width >= 4 && height.saturating_mul(width) >= 48
}

/// Whether tiles of four, which cost more to transform and to fetch, are faster still on so many `pixels`.
pub fn tiles_beat_pairs(depth: usize, outputs: usize, pixels: usize) -> bool {
    depth >= 256 && outputs >= 128 && pixels >= 192
}

/// How much longer a product of so many `patches` takes if its weights are transformed as it runs. With `fused`
/// multiply-add that is done for every four patches. Without it, up to 16 share it, as measured in Node.
pub fn expansion_penalty(patches: f32, fused: bool) -> f32 {
    if fused { 1.9 } else { 1.0 + 2.5 / patches.min(16.0) }
}

fn vectors(channels: usize) -> f32 {
    channels.div_ceil(16) as f32
}

/// The cycles for one pixel of `depth` products in each of `outputs` channels.
pub fn direct_cycles(depth: usize, outputs: usize, paired: bool) -> f32 {
    let per_step = match outputs.div_ceil(if paired { 8 } else { 16 }) {
        // A lone vector waits for its loads, and a pair's broadcast is an instruction of its own.
        1 if paired => 1.4,
        1 => 1.12,
        // Two have more loads for their products than the four that pairing makes of them.
        2 if !paired => 2.15,
        vectors => vectors as f32,
    };
    match paired {
        false => depth as f32 * per_step / 2.0,
        true => 1.04 * (depth as f32 / 2.0 * per_step + 3.0 * vectors(outputs)) / 2.0,
    }
}

/// The same in a small group, which shares its vectors with others.
pub fn small_group_cycles(depth: usize, outputs: usize) -> f32 {
    1.3 * depth as f32 * outputs as f32 / 32.0
}

/// The same as a dot product for each output.
pub fn dot_product_cycles(taps: usize, inputs: usize, outputs: usize) -> f32 {
    outputs as f32 * (taps as f32 * (0.8 * vectors(inputs) + 0.5) + 5.0)
}

/// The cycles to write `pixels` of `outputs` channels.
pub fn store_cycles(pixels: f32, outputs: usize) -> f32 {
    9.0 * pixels * vectors(outputs)
}

/// The cycles of a matrix product in one of several `groups`. At full speed it takes those of its
/// `arithmetic`, but it has only so many `rows`, and reads as many `weights`.
pub fn product_cycles(arithmetic: f32, rows: f32, weights: f32, groups: usize) -> f32 {
    let arithmetic = arithmetic * (1.0 + 1.5 / rows);
    let fetching = 0.1 * weights + 0.9 * (weights - CACHED_WEIGHTS / groups as f32).max(0.0);
    arithmetic.max(fetching) + 0.45 * arithmetic.min(fetching)
}

/// The further cycles of a product that reads its `weights` for each of several `blocks`.
pub fn refetch_cycles(blocks: f32, weights: f32) -> f32 {
    0.6 * (blocks - 1.0).max(0.0) * (weights - CACHED_WEIGHTS).max(0.0)
}

/// A group's channels are a small part of each pixel, which the hardware does not fetch ahead.
fn group_penalty(groups: usize) -> f32 {
    if groups > 1 { 1.7 } else { 1.0 }
}

/// The cycles to transform `tiles` of `points` along one axis in one of several `groups`. Pairs hold
/// the way in, then the way out.
pub fn transform_1d_cycles(points: usize, tiles: [f32; 2], channels: [usize; 2], groups: usize) -> f32 {
    let [inwards, outwards] = [0, 1].map(|side| tiles[side] * (vectors(channels[side]) + 0.25));
    // Deep inputs leave the cache before they are read again.
    let per_input = 4.0 + vectors(channels[0]) / 4.0;
    points as f32 * ((per_input * inwards + 16.0 * outwards) * group_penalty(groups) + 400.0)
}

/// The same for `patches` of 4x4 outputs.
pub fn transform_3x3_cycles(patches: f32, [inputs, outputs]: [usize; 2], groups: usize) -> f32 {
    let per_vector = (340.0 + vectors(inputs) * vectors(inputs)).min(1000.0) * group_penalty(groups);
    per_vector * patches * (vectors(inputs) + vectors(outputs)) + 200.0 * vectors(outputs)
}
