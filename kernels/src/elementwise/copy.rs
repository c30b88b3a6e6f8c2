//! Copying an image into another arrangement or element type.
//!
//! Every pair of dense arrangements is one of four moves: runs to runs, a transpose of single
//! values, a transpose of quads, or four planes woven into quads and back.
#![allow(clippy::needless_range_loop, reason = "a plain counted loop is sure to unroll")]

use std::hint::black_box;
use std::marker::PhantomData;

use pulp::{Simd, WithSimd};

use crate::base::Arrangement::{Interleaved, Planar, Quads};
use crate::base::{Float, Image, ImageMut, MAX_LANES, with_float};
use crate::simd::{F32s, Kernel, Target};

/// Copies `from` to `to`, rounding to nearest even if that narrows. Panics if their sizes differ.
pub fn copy_image(target: Target, from: Image<'_>, to: ImageMut<'_>) {
    assert_eq!(from.size(), to.size());
    if from.is_empty() {
        return;
    }
    let flat = from.can_flatten() && to.can_flatten();
    let (from, mut to) = if flat { (from.flatten(), to.flatten()) } else { (from, to) };

    // Whole quads have fast moves, which a last, partial quad must not spoil.
    let whole = from.channels() / 4 * 4;
    let only_quads = |image: Image<'_>| image.select(0..whole).is(Quads) && !image.is(Interleaved);
    if 0 < whole && whole < from.channels() && (only_quads(from) || only_quads(to.view())) {
        copy_image(target, from.select(0..whole), to.reborrow().select(0..whole));
        let rest = whole..from.channels();
        return copy_image(target, from.select(rest.clone()), to.select(rest));
    }
    with_float!(from.dtype(), A => with_float!(to.dtype(), B => {
        CopyImage::<A, B> { from, to, types: PhantomData }.dispatch(target)
    }));
}

/// Sets every element of `image` to zero.
pub fn clear_image(mut image: ImageMut<'_>) {
    image.for_each_rows(|mut rows| {
        for row in 0..rows.count() {
            with_float!(rows.dtype(), T => bytemuck::fill_zeroes(rows.row_mut::<T>(row)));
        }
    });
}

/// Two images of one size, neither empty, with elements `A` and `B`.
struct CopyImage<'a, A, B> {
    from: Image<'a>,
    to: ImageMut<'a>,
    types: PhantomData<(A, B)>,
}

impl<A: Float, B: Float> WithSimd for CopyImage<'_, A, B> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self { from, mut to, .. } = self;
        let [height, width, channels] = from.size();
        // One lane has nothing to shuffle, and rearranging one half type into the other is too rare
        // to be worth its code.
        let rearranges = const {
            !S::IS_SCALAR && (size_of::<A>() + size_of::<B>() > 4 || A::DTYPE as u8 == B::DTYPE as u8)
        };
        let plan = Plan::new(from, to.view());
        let Plan { strides: [from_stride, to_stride], size: [rows, len], .. } = plan;

        for y in 0..height {
            let first = Strided::<A, B> {
                from: from.address(y, 0, 0),
                from_stride,
                to: to.address_mut(y, 0, 0),
                to_stride,
            };
            // SAFETY: each arm moves the elements of row `y`, which lie as the plan says.
            unsafe {
                match plan.way {
                    Move::Runs => first.copy(simd, rows, len),
                    Move::Transpose if rearranges => first.transpose(simd, rows, len),
                    Move::TransposeQuads if rearranges => first.transpose_quads(simd, rows, len),
                    Move::Weave if rearranges => first.weave(simd, rows, len),
                    Move::Unweave if rearranges => first.unweave(simd, rows, len),
                    _ => {
                        let (from_stride, to_stride) = (from.strides().column, to.strides().column);
                        for channel in 0..channels {
                            let (from, to) =
                                (from.address::<A>(y, 0, channel), to.address_mut::<B>(y, 0, channel));
                            Strided { from, from_stride, to, to_stride }.copy_singly(simd, width);
                        }
                    }
                }
            }
        }
    }
}

/// The methods of [`Strided`], and one element at a time.
#[derive(Clone, Copy)]
enum Move {
    Runs,
    Transpose,
    TransposeQuads,
    Weave,
    Unweave,
    Singly,
}

/// How a row of one image becomes a row of another. Choosing apart from moving keeps each move's
/// code from being repeated for each pair of arrangements.
#[derive(Clone, Copy)]
struct Plan {
    way: Move,
    strides: [isize; 2],
    /// The move's two arguments.
    size: [usize; 2],
}

impl Plan {
    #[inline(never)]
    fn new(from: Image<'_>, to: Image<'_>) -> Self {
        let ([_, width, channels], a, b) = (from.size(), from.strides(), to.strides());
        let arrangements = |image: Image<'_>| {
            let planar = image.is(Planar) && image.strides().quad == image.strides().lane.wrapping_mul(4);
            (image.is(Interleaved), planar, image.is(Quads))
        };
        let (way, strides, size) = match (arrangements(from), arrangements(to)) {
            ((true, ..), (true, ..)) => (Move::Runs, [a.column, b.column], [width, channels]),
            ((_, true, _), (_, true, _)) => (Move::Runs, [a.lane, b.lane], [channels, width]),
            ((.., true), (.., true)) => (Move::Runs, [a.quad, b.quad], [channels / 4, 4 * width]),
            ((true, ..), (.., true)) => (Move::TransposeQuads, [a.column, b.quad], [width, channels / 4]),
            ((.., true), (true, ..)) => (Move::TransposeQuads, [a.quad, b.column], [channels / 4, width]),
            ((true, ..), (_, true, _)) => (Move::Transpose, [a.column, b.lane], [width, channels]),
            ((_, true, _), (true, ..)) => (Move::Transpose, [a.lane, b.column], [channels, width]),
            ((_, true, _), (.., true)) => (Move::Weave, [a.lane, b.quad], [channels / 4, width]),
            ((.., true), (_, true, _)) => (Move::Unweave, [a.quad, b.lane], [channels / 4, width]),
            _ => (Move::Singly, [0; 2], [0; 2]),
        };
        Self { way, strides, size }
    }
}

/// Two matrices with contiguous rows. Every method requires that the elements it names are
/// readable in the first and writable in the second, and that there is at least one.
#[derive(Clone, Copy)]
struct Strided<A, B> {
    from: *const A,
    from_stride: isize,
    to: *mut B,
    to_stride: isize,
}

impl<A: Float, B: Float> Strided<A, B> {
    #[inline(always)]
    fn source(self, row: usize, column: usize) -> *const A {
        self.from.wrapping_offset(row as isize * self.from_stride).wrapping_add(column)
    }

    #[inline(always)]
    fn sink(self, row: usize, column: usize) -> *mut B {
        self.to.wrapping_offset(row as isize * self.to_stride).wrapping_add(column)
    }

    /// Reads up to one vector from a row of `len`, starting at `column`.
    #[inline(always)]
    unsafe fn read<S: Simd>(self, simd: S, row: usize, column: usize, len: usize) -> F32s<S> {
        // SAFETY: the caller names a row, and `column` is below its length.
        unsafe {
            let from = self.source(row, column);
            match len - column {
                left if left < S::F32_LANES => F32s::read_partial(simd, from, left),
                _ => F32s::read(simd, from),
            }
        }
    }

    /// Writes up to one vector to a row of `len`, starting at `column`.
    #[inline(always)]
    unsafe fn write<S: Simd>(self, value: F32s<S>, row: usize, column: usize, len: usize) {
        // SAFETY: the caller names a row, and `column` is below its length.
        unsafe {
            let to = self.sink(row, column);
            match len - column {
                left if left < S::F32_LANES => value.write_partial(to, left),
                _ => value.write(to),
            }
        }
    }

    /// Copies `rows` rows of `len`.
    #[inline(always)]
    unsafe fn copy<S: Simd>(self, simd: S, rows: usize, len: usize) {
        let adjacent = self.from_stride == len as isize && self.to_stride == len as isize;
        let (rows, len) = if adjacent { (1, rows * len) } else { (rows, len) };
        let whole = len / S::F32_LANES * S::F32_LANES;
        for row in 0..rows {
            // SAFETY: every column is below `len`.
            unsafe {
                for vector in 0..whole / S::F32_LANES {
                    let (at, end) = (vector * S::F32_LANES, (vector + 1) * S::F32_LANES);
                    self.write(self.read(simd, row, at, end), row, at, end);
                }
                if whole < len {
                    self.write(self.read(simd, row, whole, len), row, whole, len);
                }
            }
        }
    }

    /// Copies the first element of `rows` rows.
    #[inline(always)]
    unsafe fn copy_singly<S: Simd>(self, simd: S, rows: usize) {
        for row in 0..rows {
            // SAFETY: the row exists.
            unsafe { self.write(self.read(simd, row, 0, 1), row, 0, 1) };
        }
    }

    /// Turns `rows` rows of `columns` into `columns` rows of `rows`.
    #[inline(always)]
    unsafe fn transpose<S: Simd>(self, simd: S, rows: usize, columns: usize) {
        let lanes = S::F32_LANES;
        // Blocks at the edges pass through memory, so that they need one partial load and one store.
        let mut edge = [F32s::zero(simd); MAX_LANES];
        for column in (0..columns).step_by(lanes) {
            for row in (0..rows).step_by(lanes) {
                // SAFETY: the block starts inside the matrix, and is cut off at its edges.
                unsafe {
                    if row + lanes <= rows && column + lanes <= columns {
                        self.transpose_whole(simd, row, column);
                        continue;
                    }
                    // Loops of a known greatest length would be unrolled.
                    let (height, width) = black_box((lanes.min(rows - row), lanes.min(columns - column)));
                    for (i, vector) in edge[..height].iter_mut().enumerate() {
                        *vector = F32s::read_partial(simd, self.source(row + i, column), width);
                    }
                    F32s::transpose(&mut edge);
                    for (i, vector) in edge[..width].iter().enumerate() {
                        vector.write_partial(self.sink(column + i, row), height);
                    }
                }
            }
        }
    }

    #[inline(always)]
    unsafe fn transpose_whole<S: Simd>(self, simd: S, row: usize, column: usize) {
        let mut block = [F32s::zero(simd); MAX_LANES];
        for i in 0..S::F32_LANES {
            // SAFETY: the block lies within the matrix.
            block[i] = unsafe { F32s::read(simd, self.source(row + i, column)) };
        }
        F32s::transpose(&mut block);
        for i in 0..S::F32_LANES {
            // SAFETY: as above.
            unsafe { block[i].write(self.sink(column + i, row)) };
        }
    }

    /// [`Self::transpose`] for a matrix whose elements are quads.
    #[inline(always)]
    unsafe fn transpose_quads<S: Simd>(self, simd: S, rows: usize, columns: usize) {
        let side = S::F32_LANES.div_ceil(4);
        for column in (0..columns).step_by(side) {
            for row in (0..rows).step_by(side) {
                let mut block = [F32s::zero(simd); 4];
                for i in 0..side {
                    if i < rows - row {
                        // SAFETY: the row exists.
                        block[i] = unsafe { self.read(simd, row + i, 4 * column, 4 * columns) };
                    }
                }
                let block = F32s::transpose_quads(block);
                for i in 0..side {
                    if i < columns - column {
                        // SAFETY: the row exists.
                        unsafe { self.write(block[i], column + i, 4 * row, 4 * rows) };
                    }
                }
            }
        }
    }

    /// Interleaves each four rows of `len` into one of `quads` rows.
    #[inline(always)]
    unsafe fn weave<S: Simd>(self, simd: S, quads: usize, len: usize) {
        for quad in 0..quads {
            for at in (0..len).step_by(S::F32_LANES) {
                let mut block = [F32s::zero(simd); 4];
                for i in 0..4 {
                    // SAFETY: the row exists.
                    block[i] = unsafe { self.read(simd, 4 * quad + i, at, len) };
                }
                let block = F32s::weave(block);
                for i in 0..4 {
                    if i * S::F32_LANES < 4 * (len - at) {
                        // SAFETY: the column exists.
                        unsafe { self.write(block[i], quad, 4 * at + i * S::F32_LANES, 4 * len) };
                    }
                }
            }
        }
    }

    /// The inverse of [`Self::weave`].
    #[inline(always)]
    unsafe fn unweave<S: Simd>(self, simd: S, quads: usize, len: usize) {
        for quad in 0..quads {
            for at in (0..len).step_by(S::F32_LANES) {
                let mut block = [F32s::zero(simd); 4];
                for i in 0..4 {
                    if i * S::F32_LANES < 4 * (len - at) {
                        // SAFETY: the column exists.
                        block[i] = unsafe { self.read(simd, quad, 4 * at + i * S::F32_LANES, 4 * len) };
                    }
                }
                let block = F32s::unweave(block);
                for i in 0..4 {
                    // SAFETY: the row exists.
                    unsafe { self.write(block[i], 4 * quad + i, at, len) };
                }
            }
        }
    }
}
