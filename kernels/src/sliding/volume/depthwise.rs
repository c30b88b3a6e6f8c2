//! Depthwise layers on volumes. The packed weights hold a layer on images for each tap of the depth.

use super::depthwise_pixels::DepthwisePixels;
use super::depthwise_terms::DepthwiseTerms;
use crate::base::order::sliding::FEWEST_VOLUME_CHANNELS;
use crate::base::{Axis, ScaleShift, Scratch, Volume, VolumeTask};
use crate::simd::Target;
use crate::sliding::{ChannelwiseCall, DepthwiseFilter, DepthwiseKernel};
use crate::stage::is_compact;

/// One call of a depthwise convolution on volumes.
#[derive(Clone, Copy, Debug)]
pub struct DepthwiseVolumePlan<'a>(Method<'a>);

#[derive(Clone, Copy, Debug)]
#[allow(clippy::large_enum_variant, reason = "there is one for a call, and a box would allocate")]
enum Method<'a> {
    Pixels(DepthwisePixels<'a>),
    Terms(DepthwiseTerms<'a>),
}

impl<'a> DepthwiseVolumePlan<'a> {
    /// Packs `weights`, which hold the `taps` slices of each channel in turn, into a layer like `filter` for
    /// each tap. The middle one, which seldom meets padding, has the bias.
    ///
    /// `spare` starts as zeros, and has room for one layer's weights and its bias.
    pub fn pack(
        filter: &DepthwiseFilter,
        [weights, bias]: [&[f32]; 2],
        packed: &mut [f32],
        spare: &mut [f32],
    ) {
        let ((no_bias, layer), area) = (spare.split_at_mut(filter.channels), filter.taps);
        let taps = packed.len() / filter.packed_len();
        for (tap, packed) in packed.chunks_exact_mut(filter.packed_len()).enumerate() {
            for (to, window) in layer.chunks_exact_mut(area).zip(weights.chunks_exact(taps * area)) {
                to.copy_from_slice(&window[tap * area..][..area]);
            }
            filter.pack(layer, if tap == taps / 2 { bias } else { no_bias }, packed);
        }
    }

    /// `call` has the first slices of `input` and of an output of so many `slices`. Panics if the arguments
    /// do not fit together.
    pub fn new(
        target: Target,
        (filter, packed): (&DepthwiseFilter, &'a [f32]),
        (input, depth, slices): (Volume<'_>, Axis, usize),
        call: &ChannelwiseCall<'_>,
    ) -> Self {
        call.check(filter.multiplier);
        assert!(depth.is_in_range(slices) && packed.len() / depth.size == filter.packed_len());
        let fills_vectors = filter.multiplier == 1 && filter.channels >= FEWEST_VOLUME_CHANNELS;
        Self(match fills_vectors && is_compact(depth, &call.window) {
            true => {
                Method::Pixels(DepthwisePixels::new(target, (filter, packed), (input, depth, slices), call))
            }
            false => Method::Terms(DepthwiseTerms::new(target, filter, packed, depth, call)),
        })
    }

    /// The kernel that was selected.
    pub fn kernel(&self) -> DepthwiseKernel {
        match &self.0 {
            Method::Pixels(_) => DepthwiseKernel::NhwcAnyWindow,
            Method::Terms(plan) => plan.kernel(),
        }
    }

    /// The most slices in a task.
    pub fn slices(&self) -> usize {
        if let Method::Pixels(plan) = &self.0 { plan.slices } else { 1 }
    }

    /// Roughly the time for a task that has a block of `size` in each of them.
    pub fn cycles(&self, size: [usize; 3]) -> f32 {
        match &self.0 {
            Method::Pixels(plan) => plan.cycles(size),
            Method::Terms(plan) => plan.cycles(size),
        }
    }

    /// The scratch that [`Self::run`] needs. Saturates.
    pub fn scratch_bytes(&self) -> usize {
        match &self.0 {
            Method::Pixels(plan) => plan.scratch_bytes(),
            Method::Terms(plan) => plan.scratch_bytes(),
        }
    }

    /// Convolves a block, with the scale and shift of the call. Panics if the arguments do not fit the plan.
    pub fn run(&self, task: VolumeTask<'_>, scale_shift: Option<ScaleShift<'_>>, scratch: Scratch<'_>) {
        match &self.0 {
            Method::Pixels(plan) => plan.run(task, scale_shift, scratch),
            Method::Terms(plan) => plan.run(task, scale_shift, scratch),
        }
    }
}
