//! NCHW and NCHW4 planes, read where they lie.

use pulp::Simd;

use super::{Weights, rows, squares};
use crate::base::{Arrangement, Clamp, DType, Float, Image, ImageMut, Window};
use crate::simd::{F32s, Target, shortest_row};

/// Whether there is a kernel for `window` on `channels` in `layout`.
pub(super) fn suits(window: &Window, layout: Arrangement, channels: usize, multiplier: usize) -> bool {
    let has_planes = match layout {
        Arrangement::Interleaved => false,
        Arrangement::Planar => true,
        Arrangement::Quads => multiplier == 1 && channels.is_multiple_of(4),
    };
    has_planes && (rows::suits(window) || squares::suits(window))
}

/// Whether `target` can read the rows of `input`, and would fill half its lanes with those of `output`.
pub(super) fn reaches(
    target: Target,
    window: &Window,
    layout: Arrangement,
    [input, output]: [Image<'_>; 2],
) -> bool {
    let (unit, lanes) = (layout.unit(), target.lanes());
    let readable = input.is(layout) && input.width() * unit >= shortest_row(target, input.dtype());
    let pads_rows = window.y.size == 1 && output.height() > input.height();
    let planes = if squares::pairs(window, unit) { 2 } else { 1 };
    !target.is_scalar() && readable && !pads_rows && 2 * planes * output.width() * unit > lanes
}

/// A block of the output, which has the input's type or is f32, and the whole input.
pub(super) struct Planes<'a> {
    pub input: Image<'a>,
    pub output: ImageMut<'a>,
    /// As the block sees it.
    pub window: Window,
    /// The block's first channel.
    pub first: usize,
    pub multiplier: usize,
    pub weights: Weights,
    pub clamp: Clamp,
}

impl Planes<'_> {
    /// # Safety
    /// The problem [`suits`] and is [reached](reaches), both images are in the arrangement of the
    /// weights, and those are the block's.
    pub unsafe fn run(self, target: Target) {
        // SAFETY: the caller's promise.
        unsafe { if self.window.y.size == 1 { rows::run(self, target) } else { squares::run(self, target) } }
    }

    /// The input plane that the block's `channel` reads.
    #[inline(always)]
    pub fn source<T: Float>(&self, channel: usize) -> *const T {
        let channel = self.first + channel;
        self.input.address(0, 0, if self.multiplier == 1 { channel } else { channel / self.multiplier })
    }

    #[inline(always)]
    pub fn sink<S: Simd>(&self, simd: S) -> Sink<S> {
        Sink {
            first: self.output.first_byte(),
            is_f32: self.output.dtype() == DType::F32,
            width: (self.output.width() * self.weights.channels).min(S::F32_LANES),
            bounds: [F32s::splat(simd, self.clamp.min), F32s::splat(simd, self.clamp.max)],
        }
    }
}

/// Where sums go: whole vectors, unless a row is shorter than one.
#[derive(Clone, Copy)]
pub(super) struct Sink<S: Simd> {
    first: *mut u8,
    is_f32: bool,
    width: usize,
    bounds: [F32s<S>; 2],
}

impl<S: Simd> Sink<S> {
    #[inline(always)]
    pub fn clamp(&self, sum: F32s<S>) -> F32s<S> {
        sum.clamp(self.bounds[0], self.bounds[1])
    }

    /// # Safety
    /// `T` is the input's type, and a row of the output has a vector, or starts, at `offset`.
    #[inline(always)]
    pub unsafe fn write<T: Float>(&self, offset: isize, result: F32s<S>) {
        // SAFETY: the caller's promise.
        unsafe {
            if T::DTYPE == DType::F32 || self.is_f32 {
                result.write_partial(self.first.cast::<f32>().offset(offset), self.width);
            } else {
                result.write_partial(self.first.cast::<T>().offset(offset), self.width);
            }
        }
    }
}
