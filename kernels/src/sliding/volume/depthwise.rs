//! A depthwise layer on volumes is the sum of a layer on images for each tap of the depth.

use super::terms::{SliceTask, Terms};
use crate::base::{Addend, Axis, DType, Image, ImageMut, ImageStrides, ScaleShift, Scratch, VolumeTask};
use crate::elementwise::copy_image;
use crate::reduce::Sum;
use crate::simd::Target;
use crate::sliding::{ChannelwiseCall, DepthwiseFilter, DepthwiseKernel, DepthwisePlan};
use crate::stage::ChannelwiseTask;

/// One call of a depthwise convolution on volumes.
#[derive(Clone, Copy, Debug)]
pub struct DepthwiseVolumePlan<'a> {
    target: Target,
    depth: Axis,
    packed: &'a [f32],
    plan: DepthwisePlan<'a>,
    terms: Terms,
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

    /// `call` has the first slices. Panics if the arguments do not fit together.
    pub fn new(
        target: Target,
        filter: &DepthwiseFilter,
        packed: &'a [f32],
        depth: Axis,
        call: &ChannelwiseCall<'_>,
    ) -> Self {
        assert!(packed.len() / depth.size == filter.packed_len(), "the filter is not the call's");
        let terms = Terms::new(target, call, depth.size);
        let plan =
            terms.plan(call, |call| DepthwisePlan::new(target, filter, &packed[..filter.packed_len()], call));
        Self { target, depth, packed, plan, terms }
    }

    /// The kernel that was selected.
    pub fn kernel(&self) -> DepthwiseKernel {
        self.plan.kernel()
    }

    /// Roughly the time for a block of one slice.
    pub fn cycles(&self, size: [usize; 3]) -> f32 {
        self.terms.cycles(size, self.depth.size, self.plan.cycles(size))
    }

    /// The scratch that [`Self::run`] needs. Saturates.
    pub fn scratch_bytes(&self) -> usize {
        self.plan.scratch_bytes().saturating_add(self.terms.scratch_bytes())
    }

    /// Convolves a block, with the scale and shift of the call. Panics if the arguments do not fit the plan.
    pub fn run(&self, task: VolumeTask<'_>, scale_shift: Option<ScaleShift<'_>>, mut scratch: Scratch<'_>) {
        let VolumeTask { input, addend, mut output, first_slice, origin } = task;
        let (len, biased) = (self.packed.len() / self.depth.size, self.depth.size / 2);
        for (index, slice) in (first_slice..first_slice + output.depth()).enumerate() {
            let taps = self.depth.taps(slice, input.depth());
            let (addend, output) = (addend.map(|addend| addend.slice(index)), output.slice_mut(index));
            let terms = taps.len() + usize::from(!taps.contains(&biased));
            let task = SliceTask { addend, output, origin, terms, scale: 1.0, scale_shift };
            self.terms.run::<Sum>(task, scratch.reborrow(), &mut |term, origin, output, scratch| {
                let Some(tap) = taps.clone().nth(term) else {
                    return self.repeat(&self.packed[biased * len + origin[2]..], output);
                };
                let input = input.slice(self.depth.position(slice, tap) as usize);
                let task = ChannelwiseTask { input, addend: Addend::None, output, origin };
                self.plan.with_weights(&self.packed[tap * len..][..len]).run(task, None, scratch);
            });
        }
    }

    /// Gives every pixel of `output` the first values of `bias`.
    fn repeat(&self, bias: &[f32], output: ImageMut<'_>) {
        let (first, strides) = (bias[..output.channels()].as_ptr(), ImageStrides::uniform(0, 0, 1));
        // SAFETY: each pixel is those elements of `bias`, which are only read.
        let bias =
            unsafe { Image::from_raw_parts(first.cast_mut().cast(), DType::F32, output.size(), strides) };
        copy_image(self.target, bias, output);
    }
}
