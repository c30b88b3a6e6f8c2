//! What the 3x3 kernels on interleaved images load and store: a few pixels of one vector of channels.

use pulp::Simd;

use super::slider::SlidingStrip;
use crate::base::{Float, MAX_LANES};
use crate::simd::{Capable, F32s, prefetch};
use crate::sliding::channelwise::Sweep;

/// A vector of zeros of any type.
static PADDING: [f32; MAX_LANES] = [0.0; _];

/// A few pixels of every row.
#[derive(Clone, Copy)]
pub(super) struct PixelStrip<S: Simd, T, const STRIDE: usize> {
    pub input: *const T,
    pub output: *mut T,
    /// From one pixel to the next, in the input and in the output.
    pub steps: [isize; 2],
    /// Whether the first and the last input are no padding.
    pub has_ends: [bool; 2],
    pub bounds: [F32s<S>; 2],
    /// The distance to the memory to fetch.
    pub ahead: Option<isize>,
    /// The channels, if they do not fill a vector.
    pub width: Option<usize>,
}

impl<S: Simd, T: Float, const STRIDE: usize> PixelStrip<S, T, STRIDE> {
    /// The first channels of `WIDTH` outputs from `first` on.
    #[inline(always)]
    pub fn new<const WIDTH: usize>(simd: S, sweep: &Sweep<'_>, first: usize) -> Self {
        let (x, steps, gap) = (sweep.along.axis, sweep.along.steps, sweep.along.axis.dilation as isize);
        let ends = [x.position(first, 0), x.position(first + (WIDTH - 1) * x.dilation, 2)];
        Self {
            input: sweep.input.cast::<T>().wrapping_offset(ends[0].wrapping_mul(steps.input)),
            output: sweep.output.cast::<T>().wrapping_offset(first as isize * steps.output),
            steps: [steps.input.wrapping_mul(gap), steps.output * gap],
            has_ends: ends.map(|end| (end as usize) < sweep.along.inputs),
            bounds: [F32s::splat(simd, sweep.clamp.min), F32s::splat(simd, sweep.clamp.max)],
            ahead: None,
            width: None,
        }
    }

    #[inline(always)]
    pub fn offset(self, [input, output]: [isize; 2]) -> Self {
        Self { input: self.input.wrapping_offset(input), output: self.output.wrapping_offset(output), ..self }
    }

    #[inline(always)]
    fn fetch<const WIDTH: usize>(&self, first: *const T, step: isize) {
        if let Some(ahead) = self.ahead {
            for pixel in 0..WIDTH as isize {
                prefetch(first.wrapping_offset(ahead).wrapping_offset(step.wrapping_mul(pixel)));
            }
        }
    }
}

impl<S: Simd, T: Float, const STRIDE: usize, const WIDTH: usize> SlidingStrip<S, 3, WIDTH>
    for PixelStrip<S, T, STRIDE>
{
    #[inline(always)]
    unsafe fn read(&self, simd: S, offset: isize) -> [[F32s<S>; 3]; WIDTH] {
        let last = (WIDTH - 1) * STRIDE + 2;
        let mut pixels = [F32s::zero(simd); 9];
        let mut from = self.input.wrapping_offset(offset);
        self.fetch::<WIDTH>(from.wrapping_offset(self.steps[0].wrapping_mul(2)), self.steps[0]);
        for (index, pixel) in pixels[..=last].iter_mut().enumerate() {
            let is_input = (index != 0 || self.has_ends[0]) && (index != last || self.has_ends[1]);
            // Loading a whole vector of zeros is cheaper than making one, where that counts as a copy.
            if const { S::CAPABILITIES.costly_copies } && self.width.is_none() || is_input {
                let from = if is_input { from } else { PADDING.as_ptr().cast() };
                // SAFETY: the row is part of the input, and only its ends can be padding.
                *pixel = unsafe {
                    match self.width {
                        Some(width) => F32s::read_narrow(simd, from, width),
                        None => F32s::read(simd, from),
                    }
                };
            }
            from = from.wrapping_offset(self.steps[0]);
        }
        let mut windows = [[pixels[0]; 3]; WIDTH];
        for (column, window) in windows.iter_mut().enumerate() {
            *window = [pixels[STRIDE * column], pixels[STRIDE * column + 1], pixels[STRIDE * column + 2]];
        }
        windows
    }

    #[inline(always)]
    unsafe fn write(&self, offset: isize, sums: [F32s<S>; WIDTH]) {
        let mut to = self.output.wrapping_offset(offset);
        self.fetch::<WIDTH>(to, self.steps[1]);
        for sum in sums {
            let result = sum.clamp(self.bounds[0], self.bounds[1]);
            // SAFETY: the row is part of the output, and has the strip's pixels.
            to = unsafe {
                match self.width {
                    Some(width) => {
                        result.write_narrow(to, width);
                        to.wrapping_offset(self.steps[1])
                    }
                    None => result.write_and_step(to, self.steps[1]),
                }
            };
        }
    }
}
