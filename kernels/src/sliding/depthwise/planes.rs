//! NCHW and NCHW4 planes, read where they lie.

use pulp::Simd;

use super::weights::SweepWeights;
use crate::base::{Arrangement, Clamp, DType, Float, Image, ImageMut, Window};
use crate::simd::{F32s, Target, shortest_row};

/// A block of the output, and an input that has all that it reads.
pub(super) struct DepthwisePlanes<'a> {
    pub input: Image<'a>,
    pub output: ImageMut<'a>,
    /// As the block sees it.
    pub window: Window,
    /// The block's first channel, counted from the first that reads `input`.
    pub first: usize,
    pub multiplier: usize,
    pub weights: SweepWeights,
    pub clamp: Clamp,
}

impl DepthwisePlanes<'_> {
    /// Whether both images are in the arrangement of the weights, `target` can read the input's rows, and
    /// the output is not empty and has the input's type or is `f32`.
    pub fn is_reachable(&self, target: Target) -> bool {
        let Self { input, output, weights, .. } = self;
        let arrangement = if weights.channels == 1 { Arrangement::Planar } else { Arrangement::Quads };
        let readable =
            input.is(arrangement) && input.width() * weights.channels >= shortest_row(target, input.dtype());
        let writable = output.is(arrangement) && [input.dtype(), DType::F32].contains(&output.dtype());
        !target.is_scalar() && readable && writable && !output.is_empty()
    }

    /// The input plane that the block's `channel` reads.
    #[inline(always)]
    pub fn source<T: Float>(&self, channel: usize) -> *const T {
        let channel = self.first + channel;
        self.input.address(0, 0, if self.multiplier == 1 { channel } else { channel / self.multiplier })
    }

    #[inline(always)]
    pub fn sink<S: Simd>(&self, simd: S) -> PlaneOutput<S> {
        PlaneOutput {
            first: self.output.first_byte(),
            is_f32: self.output.dtype() == DType::F32,
            width: (self.output.width() * self.weights.channels).min(S::F32_LANES),
            bounds: [F32s::splat(simd, self.clamp.min), F32s::splat(simd, self.clamp.max)],
        }
    }
}

/// Where sums go: whole vectors, unless a row is shorter than one.
#[derive(Clone, Copy)]
pub(super) struct PlaneOutput<S: Simd> {
    first: *mut u8,
    is_f32: bool,
    width: usize,
    bounds: [F32s<S>; 2],
}

impl<S: Simd> PlaneOutput<S> {
    #[inline(always)]
    pub fn clamp(&self, sum: F32s<S>) -> F32s<S> {
        sum.clamp(self.bounds[0], self.bounds[1])
    }

    /// # Safety
    /// The output is of `T` or `f32`, and a row of the output has a vector, or starts, at `offset`.
    #[inline(always)]
    pub unsafe fn write<T: Float>(&self, offset: isize, result: F32s<S>) {
        debug_assert!(self.is_f32 || T::DTYPE != DType::F32);
        // SAFETY: each side has the output's type, and `width` is at most a row.
        unsafe {
            if const { matches!(T::DTYPE, DType::F32) } || self.is_f32 {
                result.write_partial(self.first.cast::<f32>().offset(offset), self.width);
            } else {
                result.write_partial(self.first.cast::<T>().offset(offset), self.width);
            }
        }
    }
}
