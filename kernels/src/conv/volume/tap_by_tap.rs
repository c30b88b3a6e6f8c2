//! Any dense layer on volumes, as a sum of layers on images.
//!
//! ```text
//! for band in slice of the output:          its sums stay in cache, in f32
//!     for tap in depth, unless on padding:
//!         sums += convolution of that slice of the input, with that slice of the weights
//!     band = epilogue(sums)
//! ```

use super::VolumeCall;
use crate::base::Arrangement::Interleaved;
use crate::base::{Activation, Addend, Clamp, Fusion, Image, MAX_LANES, Scratch, VolumeTask};
use crate::conv::bands::Demand;
use crate::conv::{ConvPlan, ConvTask, DenseCall, DenseKernel, Filter, Preferences};
use crate::simd::Target;
use crate::stage::{Piece, Staging};

/// The packed weights hold a layer for each tap. The middle one, which seldom meets padding, has the bias.
#[derive(Clone, Copy, Debug)]
pub(super) struct TapByTap {
    target: Target,
    filter: Filter,
    pub plan: ConvPlan,
    taps: usize,
}

impl TapByTap {
    pub fn new(target: Target, filter: Filter, taps: usize, preferences: Preferences) -> Self {
        Self { target, filter, plan: ConvPlan::new(target, filter, preferences), taps }
    }

    /// The distance between the layers.
    fn pitch(&self) -> usize {
        self.plan.packed_len().div_ceil(MAX_LANES).saturating_mul(MAX_LANES)
    }

    pub fn packed_len(&self) -> usize {
        self.pitch().saturating_mul(self.taps)
    }

    /// Room for a bias of zeros, for one layer's weights, and for packing those.
    pub fn spare_len(&self) -> usize {
        self.filter.groups * self.filter.outputs * (1 + self.filter.depth()) + self.plan.spare_len()
    }

    pub fn pack(&self, weights: &[f32], bias: &[f32], packed: &mut [f32], spare: &mut [f32]) {
        let (no_bias, spare) = spare.split_at_mut(bias.len());
        let ((layer, spare), area) =
            (spare.split_at_mut(weights.len() / self.taps), self.filter.window.taps());
        for (tap, packed) in packed.chunks_exact_mut(self.pitch()).enumerate() {
            for (to, window) in layer.chunks_exact_mut(area).zip(weights.chunks_exact(self.taps * area)) {
                to.copy_from_slice(&window[tap * area..][..area]);
            }
            spare.fill(0.0);
            let bias = if tap == self.taps / 2 { bias } else { &*no_bias };
            self.plan.pack(layer, bias, &mut packed[..self.plan.packed_len()], spare);
        }
    }

    /// Roughly the time for a block of one slice.
    pub fn cycles(&self, size: [usize; 3]) -> f32 {
        self.taps as f32 * self.plan.cycles(size)
    }

    fn staging(&self, call: &VolumeCall<'_>) -> Staging {
        let VolumeCall { window, largest, .. } = *call;
        let ([rows, columns, _], pixels) = (self.plan.grain(), 2 * self.plan.block_pixels());
        let demand = Demand { staged_channels: 0, output: largest, window, pixels, grain: [rows, columns] };
        let [height, width] = demand.band(self.target);
        Staging { piece: [height, width, largest[2]], epilogue: call.epilogue(self.target) }
    }

    /// How one tap is added to a `band` of sums.
    fn tap_call<'a>(&self, call: &VolumeCall<'_>, band: [usize; 3], fusion: &'a Fusion<'a>) -> DenseCall<'a> {
        // All that matters of the sums is that they are interleaved, and not also planar.
        let sums = Image::dense_of::<f32>(&[], [0, 2, 2], Interleaved);
        self.plan.call(&[call.input.first(), sums], band, fusion)
    }

    pub fn kernel(&self, call: &VolumeCall<'_>) -> DenseKernel {
        self.tap_call(call, call.largest, &tap_fusion(call, Clamp::NONE)).kernel
    }

    pub fn scratch_bytes(&self, call: &VolumeCall<'_>) -> usize {
        let (staging, fusion) = (self.staging(call), tap_fusion(call, Clamp::NONE));
        let per_tap = self.plan.scratch_bytes(&self.tap_call(call, staging.piece, &fusion));
        per_tap.saturating_add(staging.scratch_bytes())
    }

    pub fn run(&self, packed: &[f32], call: &VolumeCall<'_>, task: VolumeTask<'_>, mut scratch: Scratch<'_>) {
        let VolumeTask { input, addend, mut output, first_slice, origin: [top, left, first_channel] } = task;
        let (staging, channels) =
            (self.staging(call), first_channel..first_channel + output.first().channels());
        let scale_shift = call.fusion.scale_shift.map(|all| all.select(channels));
        for index in 0..output.depth() {
            let slice = first_slice + index;
            let (present, biased) = (call.depth.taps(slice, input.depth()), self.taps / 2);
            let add_taps = &mut |piece: Piece<'_>, mut scratch: Scratch<'_>| {
                let Piece { origin: [y, x, _], mut output, mut addend, clamp } = piece;
                let window = call.window.from(top + y, left + x);
                let on_padding =
                    (!present.contains(&biased)).then(|| (biased, input.first().crop(0..0, 0..0)));
                let on_input =
                    present.clone().map(|tap| (tap, input.slice(call.depth.position(slice, tap) as usize)));
                let mut taps = on_padding.into_iter().chain(on_input).peekable();
                while let Some((tap, input)) = taps.next() {
                    let fusion = tap_fusion(call, if taps.peek().is_none() { clamp } else { Clamp::NONE });
                    let addend = std::mem::replace(&mut addend, Addend::Output);
                    self.plan.run(
                        &packed[tap * self.pitch()..][..self.plan.packed_len()],
                        &self.tap_call(call, staging.piece, &fusion),
                        ConvTask { input, window, addend, output: output.reborrow(), first_channel },
                        scratch.reborrow(),
                    );
                }
            };
            let addend = addend.map(|addend| addend.slice(index));
            staging.run(output.slice_mut(index), addend, scale_shift, scratch.reborrow(), add_taps);
        }
    }
}

/// The steps around one tap, which leave the rest of the epilogue for later.
fn tap_fusion(call: &VolumeCall<'_>, clamp: Clamp) -> Fusion<'static> {
    Fusion { input_activation: call.fusion.input_activation, ..Activation::Clamp(clamp).into() }
}
