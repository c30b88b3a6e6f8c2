//! A few rows times packed weights, as when a language model decodes.
//!
//! The time goes into reading the weights, so they are read once, and in their own type.
//! A low tile would wait for its own results, so it spans several panels. It sums in the order of
//! [`tiles`](super::tiles), and so a row's values do not depend on the number of rows.
#![allow(clippy::needless_range_loop, reason = "plain counted loops are sure to unroll")]

use std::marker::PhantomData;
use std::ops::Range;

use pulp::{Simd, WithSimd};

use super::matrix::Matrix;
use super::operands::{Operands, Right};
use crate::base::order::matmul::{CHUNK, chunk};
use crate::base::tuning::matmul::MAX_STREAMED_ROWS;
use crate::base::{CACHE_LINE, DType, Float, MAX_LANES, Scratch, parts, with_float};
use crate::gemm::best_vectors;
use crate::simd::{Capable, F32s, Kernel, opaque, prefetch_far};

/// The most vectors in a row of a tile.
const WIDEST: usize = 8;
const TALLEST: usize = 4;

/// A tile's sums of one chunk.
type Sums = [[f32; WIDEST * MAX_LANES]; TALLEST];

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
    let chunk = chunk(depth, CHUNK);
    let mut sums = [[0.0; WIDEST * MAX_LANES]; TALLEST];
    let mut multiply = |strip: &Strip| {
        let (tiles, row_bytes) = (rows.div_ceil(TALLEST), strip.pitch * layout.dtype().size());
        for steps in parts(depth, chunk) {
            for (index, rows) in parts(rows, TALLEST).enumerate() {
                let tile = Tile {
                    left: left.part(rows.clone(), 0..depth),
                    strip,
                    steps: steps.clone(),
                    bias: if steps.start == 0 {
                        &operands.biases(strip.first_column)[..strip.len * lanes]
                    } else {
                        &[]
                    },
                    // Tiles that share a chunk each fetch their share of the next.
                    ahead: [(steps.end + index * chunk / tiles) * row_bytes, row_bytes / tiles],
                    sums: &mut sums,
                };
                with_float!(layout.dtype(), T => Typed::<T>(tile, PhantomData).dispatch(target));
                let columns =
                    strip.first_column..operands.columns().end.min(strip.first_column + strip.len * lanes);
                let ends = [steps.start == 0, steps.end == depth];
                Store { operands, sums: &sums, rows, columns, ends }.dispatch(target);
            }
        }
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

/// Some `steps` of a strip, times rows of adjacent `f32`s that have those steps.
struct Tile<'a> {
    left: Matrix<'a>,
    strip: &'a Strip,
    steps: Range<usize>,
    /// Whole vectors, for as many columns as have any.
    bias: &'a [f32],
    /// A tall tile fetches from this many bytes past each vector's start, and moves on this many a step.
    /// A low one leaves that to the CPU, which streams faster alone.
    ahead: [usize; 2],
    sums: &'a mut Sums,
}

/// A tile whose weights have the type `T`.
struct Typed<'a, T>(Tile<'a>, PhantomData<T>);

impl<T: Float> WithSimd for Typed<'_, T> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self(tile, _) = self;
        match tile.left.size()[0] {
            1 => tile.multiply::<S, T, 1, WIDEST>(simd),
            2 => tile.multiply::<S, T, 2, 4>(simd),
            _ if const { best_vectors(S::CAPABILITIES) == 2 } => tile.multiply::<S, T, TALLEST, 2>(simd),
            _ => tile.multiply::<S, T, TALLEST, 4>(simd),
        }
    }
}

impl Tile<'_> {
    #[inline(always)]
    fn multiply<S: Simd, T: Float, const HEIGHT: usize, const VECTORS: usize>(self, simd: S) {
        let Self { left, strip: &Strip { vectors, pitch, len, .. }, steps, ahead: [mut ahead, pace], .. } =
            self;
        assert!(len <= VECTORS && steps.end <= left.size()[1]);
        let (lanes, per_line) = (S::F32_LANES, const { CACHE_LINE / size_of::<T>() / S::F32_LANES });
        // Two vectors of bf16 take one load, which parts their even columns from the odd ones.
        let pairs = const { if matches!(T::DTYPE, DType::Bf16) && !S::IS_SCALAR { VECTORS / 2 } else { 0 } };

        let (mut inputs, mut bias) = ([left.row::<f32>(0); HEIGHT], [F32s::zero(simd); VECTORS]);
        for i in 0..HEIGHT {
            // Rows beyond the last repeat it.
            inputs[i] = left.row(i.min(left.size()[0] - 1));
        }
        for j in 0..VECTORS {
            if (j + 1) * lanes <= self.bias.len() {
                bias[j] = F32s::load(simd, &self.bias[j * lanes..]);
            }
        }
        for pair in 0..pairs {
            [bias[2 * pair], bias[2 * pair + 1]] = bias[2 * pair].unzip(bias[2 * pair + 1]);
        }
        let (mut sums, mut step) = ([bias; HEIGHT], steps.start);
        while step < steps.end {
            let mut weights = bias;
            for j in 0..VECTORS {
                let from = vectors[j].cast::<T>().wrapping_add(step * pitch);
                if HEIGHT == TALLEST && j % per_line == 0 {
                    prefetch_far(vectors[j].wrapping_add(ahead));
                }
                // SAFETY: a strip has whole vectors at each of its steps, and one more can be read after any.
                unsafe {
                    if pairs == 0 {
                        weights[j] = F32s::read(simd, from);
                    } else if j % 2 == 0 {
                        [weights[j], weights[j + 1]] = F32s::read_unzipped(simd, from.cast());
                    }
                }
            }
            for i in 0..HEIGHT {
                // SAFETY: the row has this step.
                let input = F32s::splat(simd, unsafe { *inputs[i].add(step) });
                for j in 0..VECTORS {
                    sums[i][j] = weights[j].mul_add(input, sums[i][j]);
                }
            }
            (step, ahead) = (opaque(step as isize + 1) as usize, ahead + pace);
        }
        for i in 0..HEIGHT {
            for pair in 0..pairs {
                [sums[i][2 * pair], sums[i][2 * pair + 1]] =
                    sums[i][2 * pair].interleave(sums[i][2 * pair + 1]);
            }
            for j in 0..VECTORS {
                sums[i][j].store(&mut self.sums[i][j * lanes..]);
            }
        }
    }
}

/// Adds a chunk's sums to some rows and columns that the output has.
struct Store<'a> {
    operands: &'a Operands<'a>,
    sums: &'a Sums,
    rows: Range<usize>,
    columns: Range<usize>,
    /// Whether the chunk is the first, and whether it is the last.
    ends: [bool; 2],
}

impl WithSimd for Store<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self { operands, sums, rows, columns, ends: [is_first, is_last] } = self;
        for i in 0..rows.len() {
            let sink = operands.sink(rows.start + i, columns.start).for_chunk(is_first, is_last);
            for vector in 0..columns.len().div_ceil(S::F32_LANES) {
                let at = vector * S::F32_LANES;
                // SAFETY: the output has this row, and these columns.
                unsafe {
                    sink.put(
                        at as isize,
                        F32s::load(simd, &sums[i][at..]),
                        S::F32_LANES.min(columns.len() - at),
                    )
                };
            }
        }
    }
}
