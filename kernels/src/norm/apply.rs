//! `y = ((x - shift) factor + offset) scale + bias`, for lines that lie as rows or as columns.
//!
//! The first three numbers belong to a line, and the last two to a place along it. One set is the same
//! throughout a run of adjacent elements and stays in registers. The other is loaded as vectors, each
//! of which serves several runs.
#![allow(clippy::needless_range_loop, reason = "a plain counted loop is sure to unroll")]

use pulp::{Simd, WithSimd};

use super::run::{for_each_vector, read, write};
use super::select::Lie;
use crate::base::{Float, Grid, MAX_LANES, with_float};
use crate::simd::{Capable, F32s, Kernel, Target, Vouched, prefetch};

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

    #[inline(always)]
    fn at(self, index: usize) -> *const f32 {
        self.first.wrapping_add(index & self.mask)
    }
}

/// Lines to normalise.
pub(super) struct Lines<'a> {
    pub lie: Lie,
    /// Their number and their length.
    pub size: [usize; 2],
    pub input: Grid,
    pub output: Grid,
    /// The shift, the factor and the offset of each line.
    pub coefficients: [&'a [f32]; 3],
    /// The scale and the bias of each place.
    pub parameters: [Option<&'a [f32]>; 2],
    /// The distance from an element of the input to one that is worth fetching.
    pub ahead: isize,
}

/// Panics if a list is too short, if the types differ, or if the scalar target gets a half type.
///
/// # Safety
/// - The input is readable, and the output is writable and meets no element twice. Both lie as `lie` says.
/// - They share memory only by being the same grid.
#[inline]
pub(super) unsafe fn apply(target: Target, lines: Lines<'_>) {
    let Lines { lie, size, input, output, coefficients, parameters: [scales, biases], ahead } = lines;
    assert!(input.dtype == output.dtype);
    let [runs, len] = lie.order(size);
    let [from, to] = [input, output].map(|grid| lie.order([grid.strides[1], grid.strides[2]]));
    debug_assert!(len == 1 || from[1] == 1 && to[1] == 1);
    let coefficients = coefficients.map(|list| list[..size[0]].as_ptr());
    let parameters =
        [Numbers::new(scales, size[1], &[1.0; MAX_LANES]), Numbers::new(biases, size[1], &[-0.0; MAX_LANES])];
    with_float!(input.dtype, T => {
        let (input, output, strides) = (input.first.cast::<T>(), output.first.cast(), [from[0], to[0]]);
        // SAFETY: these are the caller's grids, and each list has been cut to its length.
        let vouched = unsafe { Vouched::new() };
        let runs = Runs { runs, len, input, output, strides, coefficients, parameters, ahead, vouched };
        match lie {
            Lie::Rows => Apply::<T, true>(runs).dispatch(target),
            Lie::Columns => Apply::<T, false>(runs).dispatch(target),
        }
    })
}

/// Runs of adjacent elements to read and to write, with the numbers for all of them.
struct Runs<T> {
    runs: usize,
    len: usize,
    input: *const T,
    output: *mut T,
    strides: [isize; 2],
    coefficients: [*const f32; 3],
    parameters: [Numbers; 2],
    ahead: isize,
    #[expect(dead_code, reason = "it is only a mark")]
    vouched: Vouched,
}

struct Apply<T, const ROWS: bool>(Runs<T>);

impl<T: Float, const ROWS: bool> WithSimd for Apply<T, ROWS> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        if const { S::IS_SCALAR && !T::IS_F32 } {
            unreachable!("the scalar target widens half types in scratch")
        } else {
            let (runs, mut run) = (self.0, 0);
            let together = const { S::CAPABILITIES.registers / 8 };
            // SAFETY: each call names runs that exist.
            unsafe {
                while const { !S::IS_SCALAR } && run + together <= runs.runs {
                    runs.write::<S, ROWS>(simd, run, together);
                    run += together;
                }
                while run < runs.runs {
                    runs.write::<S, ROWS>(simd, run, 1);
                    run += 1;
                }
            }
        }
    }
}

impl<T: Float> Runs<T> {
    /// Where the five numbers lie for a run, and for a place in it.
    #[inline(always)]
    fn numbers(&self, index: usize) -> [*const f32; 5] {
        let ([shifts, factors, offsets], [scales, biases]) = (self.coefficients, self.parameters);
        let of_line = [shifts.wrapping_add(index), factors.wrapping_add(index), offsets.wrapping_add(index)];
        [of_line[0], of_line[1], of_line[2], scales.at(index), biases.at(index)]
    }

    /// # Safety
    /// There are `count` runs from `first` on. `count` is at most 4, and must be a constant to be fast.
    #[inline(always)]
    unsafe fn write<S: Simd, const ROWS: bool>(&self, simd: S, first: usize, count: usize) {
        debug_assert!(count <= 4 && first + count <= self.runs);
        let zero = F32s::zero(simd);
        let is_held = |number: usize| (number < 3) == ROWS;
        let (mut from, mut to, mut held) = ([self.input; 4], [self.output; 4], [[zero; 5]; 4]);
        for run in 0..count {
            from[run] = self.input.wrapping_offset((first + run) as isize * self.strides[0]);
            to[run] = self.output.wrapping_offset((first + run) as isize * self.strides[1]);
            for number in 0..5 {
                if is_held(number) {
                    // SAFETY: the lists that are held have a number for each run.
                    held[run][number] =
                        unsafe { F32s::read_repeated(simd, self.numbers(first + run)[number]) };
                }
            }
        }
        // SAFETY: all `len` elements from `at` on lie in the runs, and in the lists that are not held.
        for_each_vector::<S>(
            self.len,
            #[inline(always)]
            |at, len| unsafe {
                let (mut numbers, mut values) = (held, [zero; 4]);
                for number in 0..5 {
                    if !is_held(number) {
                        let vector = read(simd, self.numbers(at)[number], len);
                        for run in 0..count {
                            numbers[run][number] = vector;
                        }
                    }
                }
                for run in 0..count {
                    let [shift, factor, offset, scale, bias] = numbers[run];
                    values[run] = (read(simd, from[run].add(at), len) - shift)
                        .mul_add(factor, offset)
                        .mul_add(scale, bias);
                    if const { !S::IS_SCALAR } {
                        prefetch(from[run].wrapping_offset(self.ahead).wrapping_add(at));
                    }
                }
                for run in 0..count {
                    write(values[run], to[run].add(at), len);
                }
            },
        );
    }
}
