//! A few rows times packed weights, as when a language model decodes.
//!
//! The time goes into reading the weights, so they are read once, and in their own type.
//! A low tile would wait for its own results, so it spans several panels. It sums in the order of
//! [`tiles`](super::tiles), and so a row's values do not depend on the number of rows.
#![allow(clippy::needless_range_loop, reason = "plain counted loops are sure to unroll")]

use std::marker::PhantomData;

use pulp::{Simd, WithSimd};

use super::matrix::Matrix;
use super::operands::{Operands, Right};
use crate::base::order::matmul::{CHUNK, chunk};
use crate::base::tuning::matmul::MAX_STREAMED_ROWS;
use crate::base::{CACHE_LINE, DType, Float, Scratch, with_float};
use crate::gemm::best_vectors;
use crate::simd::{Capable, F32s, Kernel, prefetch_far};

/// The most vectors in a row of a tile.
const WIDEST: usize = 8;

#[inline]
pub(super) fn scratch_bytes(depth: usize, copies_left: bool) -> usize {
    Scratch::bytes_for::<f32>(spare_len(depth, copies_left))
}

#[inline]
fn spare_len(depth: usize, copies_left: bool) -> usize {
    if copies_left { MAX_STREAMED_ROWS.saturating_mul(Matrix::spare_pitch(depth)) } else { 0 }
}

/// Panics unless the right operand is packed in panels, and there are at most [`MAX_STREAMED_ROWS`].
pub(super) fn run(operands: &Operands<'_>, copies_left: bool, mut scratch: Scratch<'_>) {
    let Right::Weights(layout, packed) = operands.right() else { panic!("the weights are not packed") };
    let (target, [rows, depth]) = (layout.target(), operands.left().size());
    let left = operands.left().in_rows_of_f32(target, scratch.take(spare_len(depth, copies_left)));
    let lanes = target.lanes();
    let width = match rows {
        1 => WIDEST,
        2 => 4,
        _ => best_vectors(target.capabilities()),
    };
    let multiply = |strip: &Strip| {
        with_float!(layout.dtype(), T => {
            let tiles = Tiles::<T> { operands, left, strip, weights: PhantomData };
            tiles.dispatch(target)
        })
    };

    let mut strip = Strip { vectors: [std::ptr::null(); WIDEST], len: 0, pitch: 0, first_column: 0 };
    for panel in layout.panels().within(operands.columns()) {
        let weights = layout.panel(packed, &panel, 0..depth);
        let first = with_float!(layout.dtype(), T => weights.row::<T>(0).cast::<u8>());
        for offset in (0..panel.pitch).step_by(lanes) {
            let vector = first.wrapping_add(offset * layout.dtype().size());
            if strip.len > 0 && strip.len < width && strip.pitch == panel.pitch {
                strip.vectors[strip.len] = vector;
                strip.len += 1;
                continue;
            }
            if strip.len > 0 {
                multiply(&strip);
            }
            let first_column = panel.channels.start + offset;
            strip = Strip { vectors: [vector; WIDEST], len: 1, pitch: panel.pitch, first_column };
        }
    }
    multiply(&strip);
}

/// Neighbouring columns of the weights, in whole vectors.
struct Strip {
    /// Each vector's address at the first step. Those beyond `len` repeat the first.
    vectors: [*const u8; WIDEST],
    len: usize,
    /// The distance from a step to the next.
    pitch: usize,
    first_column: usize,
}

/// A strip of the weights of `operands`, which have the type `T`, and its left operand in rows of `f32`.
struct Tiles<'a, T> {
    operands: &'a Operands<'a>,
    left: Matrix<'a>,
    strip: &'a Strip,
    weights: PhantomData<T>,
}

impl<T: Float> WithSimd for Tiles<'_, T> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        match self.left.size()[0] {
            1 => self.multiply::<S, 1, WIDEST>(simd),
            2 => self.multiply::<S, 2, 4>(simd),
            _ if const { best_vectors(S::CAPABILITIES) == 2 } => self.multiply::<S, 4, 2>(simd),
            _ => self.multiply::<S, 4, 4>(simd),
        }
    }
}

impl<T: Float> Tiles<'_, T> {
    #[inline(always)]
    fn multiply<S: Simd, const HEIGHT: usize, const VECTORS: usize>(&self, simd: S) {
        let (Self { operands, left, strip, .. }, lanes) = (self, S::F32_LANES);
        let [rows, depth] = left.size();
        assert!(strip.len <= VECTORS);
        let (tiles, row_bytes) = (rows.div_ceil(HEIGHT), strip.pitch * size_of::<T>());
        let (chunk, end) = (chunk(depth, CHUNK), operands.columns().end);
        for index in 0..depth.div_ceil(chunk) {
            let steps = index * chunk..depth.min((index + 1) * chunk);
            for tile in 0..tiles {
                let (mut inputs, mut bias) = ([left.row::<f32>(0); HEIGHT], [F32s::zero(simd); VECTORS]);
                for i in 0..HEIGHT {
                    // Rows beyond the last repeat it.
                    inputs[i] = left.row((tile * HEIGHT + i).min(rows - 1));
                }
                for j in 0..VECTORS {
                    if index == 0 && j < strip.len {
                        bias[j] = F32s::load(simd, operands.bias(strip.first_column + j * lanes));
                    }
                }
                // Tiles that share a chunk each fetch their share of the next.
                let ahead = [(steps.end + tile * chunk / tiles) * row_bytes, row_bytes / tiles];
                // SAFETY: the inputs are rows of `left`, and the steps lie within its depth.
                let sums =
                    unsafe { self.accumulate::<S, HEIGHT, VECTORS>(bias, inputs, steps.clone(), ahead) };
                for i in 0..HEIGHT.min(rows - tile * HEIGHT) {
                    let sink = operands
                        .sink(tile * HEIGHT + i, strip.first_column)
                        .for_chunk(index == 0, steps.end == depth);
                    for j in 0..strip.len {
                        let len = lanes.min(end - strip.first_column - j * lanes);
                        // SAFETY: the output has this row, and these columns.
                        unsafe { sink.put((j * lanes) as isize, sums[i][j], len) };
                    }
                }
            }
        }
    }

    /// A tall tile meanwhile fetches from `ahead` bytes past each vector's start, at `pace` bytes a step.
    /// A low one leaves that to the CPU, which streams faster alone.
    ///
    /// # Safety
    /// Each of `inputs`, and the strip, has the `steps`.
    #[inline(always)]
    unsafe fn accumulate<S: Simd, const HEIGHT: usize, const VECTORS: usize>(
        &self,
        mut bias: [F32s<S>; VECTORS],
        inputs: [*const f32; HEIGHT],
        steps: std::ops::Range<usize>,
        [mut ahead, pace]: [usize; 2],
    ) -> [[F32s<S>; VECTORS]; HEIGHT] {
        debug_assert!(steps.end <= self.left.size()[1]);
        let (simd, &Strip { vectors, pitch, .. }) = (bias[0].simd, self.strip);
        let per_line = const { CACHE_LINE / size_of::<T>() / S::F32_LANES };
        let unzips = const { matches!(T::DTYPE, DType::Bf16) && !S::IS_SCALAR };
        for pair in 0..if unzips { VECTORS / 2 } else { 0 } {
            [bias[2 * pair], bias[2 * pair + 1]] = bias[2 * pair].unzip(bias[2 * pair + 1]);
        }
        let mut sums = [bias; HEIGHT];
        for step in steps {
            let mut weights = bias;
            for j in 0..VECTORS {
                let from = vectors[j].cast::<T>().wrapping_add(step * pitch);
                if HEIGHT > 2 && j % per_line == 0 {
                    prefetch_far(vectors[j].wrapping_add(ahead));
                }
                // SAFETY: a strip has whole vectors at each of its steps, and one more can be read after any.
                unsafe {
                    if !unzips {
                        weights[j] = F32s::read(simd, from);
                    } else if j % 2 == 0 {
                        [weights[j], weights[j + 1]] = F32s::read_unzipped(simd, from.cast());
                    }
                }
            }
            ahead += pace;
            for i in 0..HEIGHT {
                // SAFETY: the row has this step.
                let input = F32s::splat(simd, unsafe { *inputs[i].add(step) });
                for j in 0..VECTORS {
                    sums[i][j] = weights[j].mul_add(input, sums[i][j]);
                }
            }
        }
        // A copy, so that indexing the result does not keep the sums in memory.
        let mut sums = std::hint::black_box(sums);
        for pair in sums.as_flattened_mut().as_chunks_mut::<2>().0.iter_mut().filter(|_| unzips) {
            *pair = pair[0].interleave(pair[1]);
        }
        sums
    }
}
