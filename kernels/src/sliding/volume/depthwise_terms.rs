//! Any depthwise layer on volumes, as the sum of a layer on images for each tap of the depth.

use super::terms::{SliceTask, Terms};
use crate::base::{Addend, Axis, DType, Image, ImageMut, ImageStrides, ScaleShift, Scratch, VolumeTask};
use crate::elementwise::copy_image;
use crate::reduce::Sum;
use crate::simd::Target;
use crate::sliding::{ChannelwiseCall, DepthwiseFilter, DepthwiseKernel, DepthwisePlan};
use crate::stage::ChannelwiseTask;

#[derive(Clone, Copy, Debug)]
pub(super) struct DepthwiseTerms<'a> {
    target: Target,
    depth: Axis,
    packed: &'a [f32],
    plan: DepthwisePlan<'a>,
    terms: Terms,
}

impl<'a> DepthwiseTerms<'a> {
    /// `call` has the first slices. Panics if the arguments do not fit together.
    pub fn new(
        target: Target,
        filter: &DepthwiseFilter,
        packed: &'a [f32],
        depth: Axis,
        call: &ChannelwiseCall<'_>,
    ) -> Self {
        let terms = Terms::new(target, call, depth.size);
        let plan =
            terms.plan(call, |call| DepthwisePlan::new(target, filter, &packed[..filter.packed_len()], call));
        Self { target, depth, packed, plan, terms }
    }

    pub fn kernel(&self) -> DepthwiseKernel {
        self.plan.kernel()
    }

    /// Roughly the time for a block of one slice.
    pub fn cycles(&self, size: [usize; 3]) -> f32 {
        self.terms.cycles(size, self.depth.size, self.plan.cycles(size))
    }

    pub fn scratch_bytes(&self) -> usize {
        self.plan.scratch_bytes().saturating_add(self.terms.scratch_bytes())
    }

    pub fn run(&self, task: VolumeTask<'_>, scale_shift: Option<ScaleShift<'_>>, mut scratch: Scratch<'_>) {
        task.for_each_piece(self.terms.piece, &mut |piece| {
            self.run_piece(piece, scale_shift, scratch.reborrow())
        });
    }

    fn run_piece(&self, task: VolumeTask<'_>, scale_shift: Option<ScaleShift<'_>>, mut scratch: Scratch<'_>) {
        let VolumeTask { input, addend, mut output, first_slice, origin } = task;
        let scale_shift = scale_shift.map(|all| all.select(origin[2]..origin[2] + output.first().channels()));
        let (len, biased) = (self.packed.len() / self.depth.size, self.depth.size / 2);
        for (index, slice) in (first_slice..first_slice + output.depth()).enumerate() {
            let taps = self.depth.taps(slice, input.depth());
            let (addend, output) = (addend.map(|addend| addend.slice(index)), output.slice_mut(index));
            let terms = taps.len() + usize::from(!taps.contains(&biased));
            let task = SliceTask { addend, output, terms, scale: 1.0, scale_shift };
            self.terms.run::<Sum>(task, scratch.reborrow(), &mut |term, output, scratch| {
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
