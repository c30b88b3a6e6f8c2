//! The sum of two quantised tensors.
//!
//! ```text
//! value = f32(a - a.zero_point) * (a.scale / output.scale) + f32(b - b.zero_point) * (b.scale / output.scale)
//! ```
//!
//! Operands that lie in rows, or are constant along them, are taken where they are. Other strides, and rows that
//! would leave many lanes empty, pass through buffers block by block.

use pulp::{Simd, WithSimd};

use super::quantization::{Quantization, Rounding};
use crate::base::tuning::elementwise::{MANY_ROWS, STRIDED_BLOCK};
use crate::base::{Clamp, Grid, MAX_VECTOR_BYTES};
use crate::elementwise::{BlockBuffer, block_size, blocks, copy_grid};
use crate::simd::{Bytes, F32s, Kernel, Target};

/// Keeps both products finite, so that their sum is never NaN.
const GREATEST_RATIO: f32 = f32::MAX / 256.0;

/// An addition of bytes, with the quantisations of one call.
#[derive(Clone, Copy, Debug)]
pub struct Addition {
    /// With their scales in steps of the output.
    inputs: [Quantization; 2],
    rounding: Rounding,
}

impl Addition {
    /// The scales are finite and not negative, and the output's is not 0.
    pub fn new(inputs: [Quantization; 2], output: Quantization, clamp: Clamp) -> Self {
        let relative = |input: Quantization| Quantization {
            scale: (input.scale / output.scale).min(GREATEST_RATIO),
            ..input
        };
        Self { inputs: inputs.map(relative), rounding: Rounding::new(output, clamp) }
    }

    /// The rough time for one element.
    pub fn cycles(target: Target) -> f32 {
        6.0 / target.lanes() as f32
    }

    /// Computes every element of `size`, which is planes, rows and the length of a row.
    ///
    /// # Safety
    /// - `size` is not empty, and the grids hold bytes of one type.
    /// - The inputs are readable. The output is writable, meets no element twice, and shares none with them.
    pub unsafe fn run(&self, target: Target, size: [usize; 3], inputs: [Grid; 2], output: Grid) {
        debug_assert!(!size.contains(&0) && output.dtype.is_byte());
        debug_assert!(inputs.iter().all(|input| input.dtype == output.dtype));
        let [planes, rows, len] = size;
        let in_rows = output.strides[2] == 1 && inputs.iter().all(|input| matches!(input.strides[2], 0 | 1));
        let fills_lanes = 3 * len >= 2 * len.next_multiple_of(4 * target.lanes());
        if in_rows && (fills_lanes || planes * rows < MANY_ROWS) {
            InRows { addition: self, size, inputs, output }.dispatch(target);
        } else {
            // SAFETY: it asks the same of the operands.
            unsafe { self.run_gathered(target, size, inputs, output) }
        }
    }

    /// Runs each block as one row. A buffer is filled again only when its source changes.
    ///
    /// # Safety
    /// That of [`Self::run`].
    #[inline(never)]
    unsafe fn run_gathered(&self, target: Target, size: [usize; 3], inputs: [Grid; 2], output: Grid) {
        let mut buffers = [const { BlockBuffer::<STRIDED_BLOCK>::uninit() }; 3];
        let buffers = buffers.each_mut().map(BlockBuffer::first);
        let mut contents = [None; 2];
        for (place, part) in
            blocks(size, block_size(size, size_of::<f32>() * STRIDED_BLOCK, &inputs, &output))
        {
            let grids = [inputs[0], inputs[1], output].map(|grid| grid.at(place));
            let dense @ [a, b, sums] = [0, 1, 2].map(|index| {
                let first = if grids[index].is_dense(part) { grids[index].first } else { buffers[index] };
                Grid::dense(first, output.dtype, part)
            });
            for index in 0..2 {
                let wanted = (grids[index].first, part);
                if dense[index].first == buffers[index] && contents[index].replace(wanted) != Some(wanted) {
                    // SAFETY: this is a block of the input, which the buffer fits.
                    unsafe { copy_grid(target, part, grids[index], dense[index]) };
                }
            }
            let size = [1, 1, part.iter().product()];
            InRows { addition: self, size, inputs: [a, b], output: sums }.dispatch(target);
            if sums.first == buffers[2] {
                // SAFETY: this is a block of the output, and the buffer has just been written.
                unsafe { copy_grid(target, part, sums, grids[2]) };
            }
        }
    }

    #[inline(always)]
    fn sum<S: Simd>(self, a: Bytes<S>, b: Bytes<S>) -> Bytes<S> {
        let ([a0, a1, a2, a3], [b0, b1, b2, b3]) = (values(self.inputs[0], a), values(self.inputs[1], b));
        self.rounding.bytes_by_place([a0 + b0, a1 + b1, a2 + b2, a3 + b3])
    }
}

/// What the bytes stand for, by their place in a lane.
#[inline(always)]
fn values<S: Simd>(Quantization { scale, zero_point, flip }: Quantization, bytes: Bytes<S>) -> [F32s<S>; 4] {
    let [a, b, c, d] = bytes.numbers_by_place(flip, zero_point);
    [a * scale, b * scale, c * scale, d * scale]
}

/// Operands of [`Addition::run`] whose strides along a row are 1, or for an input 0.
struct InRows<'a> {
    addition: &'a Addition,
    size: [usize; 3],
    inputs: [Grid; 2],
    output: Grid,
}

impl WithSimd for InRows<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self { addition: &addition, size: [planes, rows, len], inputs, output } = self;
        let (whole, rest) = (len / Bytes::<S>::LEN, len % Bytes::<S>::LEN);
        let [a_step, b_step] = inputs.map(|input| input.strides[2] as usize * Bytes::<S>::LEN);
        let mut held = [[0; MAX_VECTOR_BYTES]; 2];
        for plane in 0..planes {
            for row in 0..rows {
                let place = [plane, row, 0];
                let mut to = output.at(place).first;
                // SAFETY: each pointer stays within its row, or on a vector of the byte that its row repeats.
                unsafe {
                    let mut a = row_start(simd, inputs[0].at(place), &mut held[0]);
                    let mut b = row_start(simd, inputs[1].at(place), &mut held[1]);
                    for _ in 0..whole {
                        addition.sum(Bytes::read(simd, a), Bytes::read(simd, b)).write(to);
                        (a, b, to) = (a.add(a_step), b.add(b_step), to.add(Bytes::<S>::LEN));
                    }
                    if rest > 0 {
                        let (a, b) = (Bytes::read_partial(simd, a, rest), Bytes::read_partial(simd, b, rest));
                        addition.sum(a, b).write_partial(to, rest);
                    }
                }
            }
        }
    }
}

/// Where to read the first row of `grid`: in place, or if it is constant, from a vector in `held`.
///
/// # Safety
/// The grid's first byte is readable.
#[inline(always)]
unsafe fn row_start<S: Simd>(simd: S, grid: Grid, held: &mut [u8; MAX_VECTOR_BYTES]) -> *const u8 {
    if grid.strides[2] != 0 {
        return grid.first;
    }
    // SAFETY: the byte is readable, and the array holds a vector.
    unsafe { Bytes::splat(simd, grid.first.read()).write(held.as_mut_ptr()) };
    held.as_ptr()
}
