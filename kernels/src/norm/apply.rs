//! `y = ((x - shift) factor + offset) scale + bias`, for lines that lie as rows or as columns.
//!
//! The first three numbers belong to a line, and the last two to a place along it. One set is the same
//! throughout a run of adjacent elements and stays in registers. The other is loaded as vectors, each
//! of which serves several runs. Common calls have loops that leave out the numbers which change nothing.
#![allow(clippy::needless_range_loop, reason = "a plain counted loop is sure to unroll")]

use pulp::{Simd, WithSimd};

use super::run::{for_each_vector, read, write};
use super::select::Lie;
use crate::base::{Float, Grid, MAX_LANES, with_float};
use crate::simd::{Capable, F32s, Kernel, Target, Vouched};

/// The places of the five numbers, and sets of them as bits.
const SHIFT: usize = 0;
const FACTOR: usize = 1;
const OFFSET: usize = 2;
const SCALE: usize = 3;
const BIAS: usize = 4;
const ALL: u8 = 0b11111;
const FACTOR_AND_OFFSET: u8 = 1 << FACTOR | 1 << OFFSET;
const FACTOR_AND_SCALE: u8 = 1 << FACTOR | 1 << SCALE;

/// Lines to normalise.
pub(super) struct Lines<'a> {
    pub lie: Lie,
    /// Their number and their length.
    pub size: [usize; 2],
    pub input: Grid,
    pub output: Grid,
    /// One for each line.
    pub shifts: &'a [f32],
    pub factors: &'a [f32],
    pub offsets: &'a [f32],
    /// Whether the shifts, and the offsets, may be other than zero.
    pub has_shifts: bool,
    pub has_offsets: bool,
    /// One for each place.
    pub scales: Option<&'a [f32]>,
    pub biases: Option<&'a [f32]>,
}

/// Panics if a list is too short, if the types differ, or if the scalar target gets a half type.
///
/// # Safety
/// - The input is readable, and the output is writable and meets no element twice. Both lie as `lie` says.
/// - They share memory only by being the same grid.
#[inline(always)]
pub(super) unsafe fn apply(target: Target, lines: Lines<'_>) {
    let Lines { lie, size, input, output, shifts, factors, offsets, has_shifts, has_offsets, scales, biases } =
        lines;
    assert!(input.dtype == output.dtype);
    let ([runs, len], from, to) = (lie.order(size), lie.strides(input), lie.strides(output));
    debug_assert!(len == 1 || from[1] == 1 && to[1] == 1);
    let of_lines = [shifts[..size[0]].as_ptr(), factors[..size[0]].as_ptr(), offsets[..size[0]].as_ptr()];
    let of_places =
        [Numbers::new(scales, size[1], &[1.0; MAX_LANES]), Numbers::new(biases, size[1], &[-0.0; MAX_LANES])];
    // SAFETY: these are the caller's grids, and each list has been cut to its length.
    let (vouched, strides) = (unsafe { Vouched::new() }, [from[0], to[0]]);
    let runs =
        &Runs { runs, len, input: input.first, output: output.first, strides, of_lines, of_places, vouched };
    with_float!(input.dtype, T => match (lie, has_shifts, has_offsets, scales, biases) {
        (Lie::Rows, false, _, None, None) => Apply::<T, true, FACTOR_AND_OFFSET>(runs, []).dispatch(target),
        (Lie::Columns, false, _, None, None) => Apply::<T, false, FACTOR_AND_OFFSET>(runs, []).dispatch(target),
        (Lie::Rows, false, false, _, None) if T::IS_F32 => Apply::<f32, true, FACTOR_AND_SCALE>(runs, []).dispatch(target),
        (Lie::Rows, ..) => Apply::<T, true, ALL>(runs, []).dispatch(target),
        (Lie::Columns, ..) => Apply::<T, false, ALL>(runs, []).dispatch(target),
    })
}

/// A list of numbers, or one number that repeats.
#[derive(Clone, Copy)]
struct Numbers {
    first: *const f32,
    /// Applied to an index. It is zero for a number that repeats.
    mask: usize,
}

impl Numbers {
    #[inline(always)]
    fn new(list: Option<&[f32]>, len: usize, otherwise: &'static [f32; MAX_LANES]) -> Self {
        match list {
            Some(list) => Self { first: list[..len].as_ptr(), mask: usize::MAX },
            None => Self { first: otherwise.as_ptr(), mask: 0 },
        }
    }
}

/// Runs of adjacent elements to read and to write, with the numbers for all of them.
struct Runs {
    runs: usize,
    len: usize,
    input: *const u8,
    output: *mut u8,
    strides: [isize; 2],
    of_lines: [*const f32; 3],
    of_places: [Numbers; 2],
    #[expect(dead_code, reason = "it is only a mark")]
    vouched: Vouched,
}

impl Runs {
    /// Where one of the five numbers lies, for a line or for a place.
    #[inline(always)]
    fn number(&self, number: usize, index: usize) -> *const f32 {
        if number < SCALE {
            return self.of_lines[number].wrapping_add(index);
        }
        let Numbers { first, mask } = self.of_places[number - SCALE];
        first.wrapping_add(index & mask)
    }
}

/// For runs of `T`, with the set of numbers `USED`.
struct Apply<'a, T, const ROWS: bool, const USED: u8>(&'a Runs, [T; 0]);

impl<T: Float, const ROWS: bool, const USED: u8> WithSimd for Apply<'_, T, ROWS, USED> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        if const { S::IS_SCALAR && !T::IS_F32 } {
            unreachable!("the scalar target widens half types in scratch")
        } else {
            // One run after another suits the memory best, so they are joined only to spare loads.
            let joined = const { if ROWS { 2 } else { S::CAPABILITIES.registers / 8 } };
            let (mut run, mut starts) = (0, (self.0.input.cast(), self.0.output.cast()));
            // SAFETY: each call names runs that exist.
            unsafe {
                while const { !S::IS_SCALAR && USED != FACTOR_AND_OFFSET } && run + joined <= self.0.runs {
                    self.write(simd, run, joined, &mut starts);
                    run += joined;
                }
                while run < self.0.runs {
                    self.write(simd, run, 1, &mut starts);
                    run += 1;
                }
            }
        }
    }
}

impl<T: Float, const ROWS: bool, const USED: u8> Apply<'_, T, ROWS, USED> {
    /// Writes `count` runs, which must be a constant to be fast, and moves `starts` past them.
    ///
    /// # Safety
    /// There are that many runs from `first` on, and at most 4. `starts` point at run `first`.
    #[inline(always)]
    unsafe fn write<S: Simd>(&self, simd: S, first: usize, count: usize, starts: &mut (*const T, *mut T)) {
        let Runs { runs, len, strides, .. } = *self.0;
        debug_assert!(count <= 4 && first + count <= runs);
        let zero = F32s::zero(simd);
        let (mut from, mut to, mut held) = ([starts.0; 4], [starts.1; 4], [[zero; 5]; 4]);
        for run in 0..count {
            (from[run], to[run]) = *starts;
            *starts = (starts.0.wrapping_offset(strides[0]), starts.1.wrapping_offset(strides[1]));
            for number in 0..5 {
                if USED >> number & 1 == 1 && (number < SCALE) == ROWS {
                    // SAFETY: the lists that are held have a number for each run.
                    held[run][number] =
                        unsafe { F32s::read_repeated(simd, self.0.number(number, first + run)) };
                }
            }
        }
        for_each_vector::<S>(
            len,
            #[inline(always)]
            // SAFETY: all `len` elements from `at` on lie in the runs, and in the lists that are not held.
            |at, len| unsafe {
                let (mut numbers, mut values) = (held, [zero; 4]);
                for number in 0..5 {
                    if USED >> number & 1 == 1 && (number < SCALE) != ROWS {
                        let vector = read(simd, self.0.number(number, at), len);
                        for run in 0..count {
                            numbers[run][number] = vector;
                        }
                    }
                }
                for run in 0..count {
                    let (x, by) = (read(simd, from[run].add(at), len), numbers[run]);
                    values[run] = match USED {
                        FACTOR_AND_OFFSET => x.mul_add(by[FACTOR], by[OFFSET]),
                        FACTOR_AND_SCALE => x * by[FACTOR] * by[SCALE],
                        _ => (x - by[SHIFT]).mul_add(by[FACTOR], by[OFFSET]).mul_add(by[SCALE], by[BIAS]),
                    };
                }
                for run in 0..count {
                    write(values[run], to[run].add(at), len);
                }
            },
        );
    }
}
