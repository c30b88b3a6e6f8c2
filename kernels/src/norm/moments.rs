//! The sum of each line's elements and of their squares, in one pass and in one order.
//!
//! ```text
//! a block of a line    0   1   2  ..  15     1. Each column is a strand, summed from the top.
//!                     16  17  18  ..  31     2. Strands i, i + 4, i + 8 and i + 12 are added in turn.
//!                     ..                     3. So are those four sums.
//! ```
//!
//! As rows, a few lines fill four registers with their strands, and steps 2 and 3 transpose, so that
//! each line ends in a lane of its own. As columns, each line has its lane from the start.
#![allow(clippy::needless_range_loop, reason = "a plain counted loop is sure to unroll")]

use pulp::{Simd, WithSimd};

use super::coefficients::Totals;
use super::select::Lie;
use crate::base::order::STRANDS;
use crate::base::{Float, Grid, with_float};
use crate::simd::{F32s, Kernel, Target, Vector, Vouched, opaque};

const _: () = assert!(STRANDS == 16, "the loops below spell out four sums of four strands");

/// What is summed.
#[derive(Clone, Copy)]
pub(super) struct Terms<'a> {
    /// For each line, a number to subtract first. Without them the elements are taken as they are.
    pub shifts: Option<&'a [f32]>,
    /// Whether the differences lose their signs.
    pub magnitudes: bool,
}

/// Sets `totals` to the sums and the sums of squares of `lines` lines. Panics unless they and the shifts
/// reach to the end of the last vector, or if the scalar target gets a half type.
///
/// # Safety
/// `input` is readable for `lines` lines of `len` elements, which lie as `lie` says. Neither is zero.
#[inline(always)]
pub(super) unsafe fn measure(
    target: Target,
    lie: Lie,
    size @ [lines, len]: [usize; 2],
    input: Grid,
    terms: Terms<'_>,
    mut totals: Totals<'_>,
) {
    let [stride, step] = lie.strides(input);
    debug_assert!(lines > 0 && len > 0 && (step == 1 || lie.order(size)[1] == 1));
    let kept_bits = f32::from_bits(u32::MAX >> u32::from(terms.magnitudes));
    with_float!(input.dtype, T => {
        let shifts = terms.shifts.unwrap_or_default();
        // SAFETY: these are the caller's lines.
        let vouched = unsafe { Vouched::new() };
        let block = Block::<T> { lie, lines, len, first: input.first.cast(), stride, shifts, kept_bits, vouched };
        match terms.shifts {
            None => Measure::<T, false>(&block, &mut totals).dispatch(target),
            Some(_) => Measure::<T, true>(&block, &mut totals).dispatch(target),
        }
    })
}

/// Readable lines, which lie as `lie` says.
struct Block<'a, T> {
    lie: Lie,
    lines: usize,
    len: usize,
    first: *const T,
    /// From one run of adjacent elements to the next.
    stride: isize,
    shifts: &'a [f32],
    kept_bits: f32,
    #[expect(dead_code, reason = "it is only a mark")]
    vouched: Vouched,
}

struct Measure<'a, 'b, T, const SHIFTED: bool>(&'a Block<'a, T>, &'a mut Totals<'b>);

impl<T: Float, const SHIFTED: bool> WithSimd for Measure<'_, '_, T, SHIFTED> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let (Self(block, totals), lanes) = (self, S::F32_LANES);
        if const { S::IS_SCALAR && !T::IS_F32 } {
            unreachable!("the scalar target widens half types in scratch")
        } else if block.lie == Lie::Rows {
            let mut line = 0;
            while line < block.lines {
                let [sums, squares] = block.rows::<S, SHIFTED>(simd, line);
                sums.store(&mut totals.sums[line..]);
                squares.store(&mut totals.squares[line..]);
                line += lanes;
            }
        } else if const { !S::IS_SCALAR } && block.lines < lanes {
            block.columns::<S, SHIFTED, 1>(simd, 0, totals);
        } else {
            let mut line = 0;
            while line < block.lines {
                block.columns::<S, SHIFTED, 4>(simd, line, totals);
                line += 4 * lanes;
            }
        }
    }
}

impl<T: Float> Block<'_, T> {
    /// Adds `x` to a sum, and its square to another.
    #[inline(always)]
    fn add<S: Simd, const SHIFTED: bool>(&self, totals: &mut [F32s<S>; 2], x: F32s<S>, shift: F32s<S>) {
        let term = if const { SHIFTED } { (x - shift).and_bits(self.kept_bits) } else { x };
        *totals = [totals[0] + term, term.mul_add(term, totals[1])];
    }

    /// The totals of a vector of rows from `first` on.
    #[inline(always)]
    fn rows<S: Simd, const SHIFTED: bool>(&self, simd: S, first: usize) -> [F32s<S>; 2] {
        // Four consecutive lanes hold what step 2 leaves of a line.
        let mut quads = [[F32s::zero(simd); 4]; 2];
        if const { S::IS_SCALAR } {
            let strands = self.strands::<S, SHIFTED>(simd, first);
            for kind in 0..2 {
                for i in 0..4 {
                    quads[kind][i] = in_turn(four_of(&strands, i, 4, kind));
                }
            }
        } else {
            let mut line = first;
            while line < first + S::F32_LANES {
                let mut next = [F32s::zero(simd); 2];
                if line < self.lines {
                    let strands = self.strands::<S, SHIFTED>(simd, line);
                    for kind in 0..2 {
                        next[kind] = in_turn(F32s::deal::<4, true>(four_of(&strands, 0, 1, kind)));
                    }
                }
                // Moving them up keeps them in registers, which an index would not.
                for kind in 0..2 {
                    quads[kind] = [quads[kind][1], quads[kind][2], quads[kind][3], next[kind]];
                }
                line = opaque((line + S::F32_LANES / 4) as isize) as usize;
            }
        }
        [in_turn(F32s::deal::<4, false>(quads[0])), in_turn(F32s::deal::<4, false>(quads[1]))]
    }

    /// The strands of as many rows from `first` on as fill four registers, or of one row. The last row
    /// stands in for those that are missing.
    #[inline(always)]
    fn strands<S: Simd, const SHIFTED: bool>(&self, simd: S, first: usize) -> [[F32s<S>; 2]; STRANDS] {
        let (lanes, zero) = (S::F32_LANES, F32s::zero(simd));
        let (rows, registers) = (lanes.div_ceil(4), STRANDS / lanes);
        let (mut starts, mut shifts, mut strands) = ([self.first; 4], [zero; 4], [[zero; 2]; STRANDS]);
        let mut start = self.first.wrapping_offset(first as isize * self.stride);
        for row in 0..rows {
            starts[row] = start;
            if first + row + 1 < self.lines {
                start = start.wrapping_offset(self.stride);
            }
            if const { SHIFTED } {
                shifts[row] = F32s::splat(simd, self.shifts[first + row]);
            }
        }
        let mut at = 0;
        while at + STRANDS <= self.len {
            for row in 0..rows {
                for register in 0..registers {
                    // SAFETY: the vector ends within a row of the block.
                    let x = unsafe { F32s::read(simd, starts[row].add(at + register * lanes)) };
                    self.add::<S, SHIFTED>(&mut strands[row * registers + register], x, shifts[row]);
                }
            }
            at = opaque((at + STRANDS) as isize) as usize;
        }
        for register in 0..registers {
            let at = at + register * lanes;
            if at < self.len {
                for row in 0..rows {
                    // SAFETY: this reads up to the end of a row of the block.
                    let x = unsafe { shifts[row].read_over(starts[row].add(at), lanes.min(self.len - at)) };
                    self.add::<S, SHIFTED>(&mut strands[row * registers + register], x, shifts[row]);
                }
            }
        }
        strands
    }

    /// Stores the totals of `WIDTH` vectors of columns from `first` on. One vector is a partial one that
    /// holds all columns. Of several, those that would overhang are moved back.
    #[inline(always)]
    fn columns<S: Simd, const SHIFTED: bool, const WIDTH: usize>(
        &self,
        simd: S,
        first: usize,
        totals: &mut Totals<'_>,
    ) {
        let (lanes, zeros) = (S::F32_LANES, [[F32s::zero(simd); 2]; WIDTH]);
        assert!(if WIDTH == 1 { self.lines <= lanes } else { self.lines >= lanes });
        let (mut places, mut shifts) = ([0; WIDTH], [F32s::zero(simd); WIDTH]);
        for i in 0..WIDTH {
            places[i] = (first + i * lanes).min(self.lines.saturating_sub(lanes));
            if const { SHIFTED } {
                shifts[i] = F32s::load(simd, &self.shifts[places[i]..]);
            }
        }
        let (mut total, mut quarter) = (zeros, 0);
        while quarter < self.len.min(4) {
            let (mut of_quarter, mut strand) = (zeros, quarter);
            while strand < self.len.min(STRANDS) {
                let (mut of_strand, mut at) = (zeros, strand);
                while at < self.len {
                    let row = self.first.wrapping_offset(at as isize * self.stride);
                    for i in 0..WIDTH {
                        // SAFETY: these are adjacent lines of the block, at a place below their length.
                        let x = unsafe {
                            match const { WIDTH == 1 } {
                                true => F32s::read_partial(simd, row, self.lines),
                                false => F32s::read(simd, row.add(places[i])),
                            }
                        };
                        self.add::<S, SHIFTED>(&mut of_strand[i], x, shifts[i]);
                    }
                    at = opaque((at + STRANDS) as isize) as usize;
                }
                add_all(&mut of_quarter, of_strand);
                strand = opaque(strand as isize + 4) as usize;
            }
            add_all(&mut total, of_quarter);
            quarter = opaque(quarter as isize + 1) as usize;
        }
        for i in 0..WIDTH {
            total[i][0].store(&mut totals.sums[places[i]..]);
            total[i][1].store(&mut totals.squares[places[i]..]);
        }
    }
}

/// One kind of total, from four places that lie `step` apart.
#[inline(always)]
fn four_of<V: Copy>(totals: &[[V; 2]; STRANDS], first: usize, step: usize, kind: usize) -> [V; 4] {
    [
        totals[first][kind],
        totals[first + step][kind],
        totals[first + 2 * step][kind],
        totals[first + 3 * step][kind],
    ]
}

#[inline(always)]
fn in_turn<V: Vector>([a, b, c, d]: [V; 4]) -> V {
    a + b + c + d
}

#[inline(always)]
fn add_all<V: Vector, const WIDTH: usize>(totals: &mut [[V; 2]; WIDTH], terms: [[V; 2]; WIDTH]) {
    for i in 0..WIDTH {
        totals[i] = [totals[i][0] + terms[i][0], totals[i][1] + terms[i][1]];
    }
}
