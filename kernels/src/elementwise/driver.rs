//! The one loop that applies a formula to rows of elements.
//!
//! It takes several registers at a time, then single ones, and the last of those under a mask. An
//! input either advances with the output, or is held in a register for a whole row. If short rows
//! follow each other without gaps, the vector at the end of one runs on into the next, so that
//! every load and store stays whole and keeps its alignment.

use std::marker::PhantomData;

use half::{bf16, f16};
use pulp::{Simd, WithSimd};

use crate::simd::{F32s, Kernel, Pair, Vector};
use crate::{Element, Target};

/// A function on vectors.
pub(super) trait Formula {
    const INPUTS: usize;
    /// The rough time for 16 elements.
    const CYCLES: u8;

    /// `T` is the type that the result will be rounded to.
    fn apply<V: Vector, T: Element>(inputs: [V; 3], parameters: [V; 2]) -> V;
}

/// Where rows start. The stride is in elements.
#[derive(Clone, Copy)]
pub(super) struct Stream {
    pub first: *mut u8,
    pub stride: isize,
}

/// The work of one call to a kernel.
#[derive(Clone, Copy)]
pub(super) struct Job {
    pub rows: usize,
    pub len: usize,
    pub inputs: [Stream; 3],
    pub output: Stream,
    pub parameters: [f32; 2],
    /// Whether the parameters bound the result. Only functions of two inputs offer that.
    pub clamps: bool,
    /// Whether a held input is four elements that repeat, and not one. `len` and `skip` are then
    /// multiples of four, and the target is not scalar.
    pub quads: bool,
    /// Whether an input is held, `len` is at least a vector, and the other streams have no gaps.
    pub joined: bool,
    /// The number of elements to leave out at the start of the first row, at most `len`.
    pub skip: usize,
}

/// Runs a job.
///
/// # Safety
/// The job's inputs are readable and its output is writable, as elements of the kernel's type. An
/// input shares memory with the output only by being the same stream.
pub(super) type Run = unsafe fn(Target, &Job);

/// A kernel for each [`DType`](crate::DType), in its order.
pub(super) type Kernels = [Run; 3];

/// The kernels that apply `F`, holding the inputs whose bits are set in `HELD`.
pub(super) const fn kernels<F: Formula, const HELD: usize>() -> Kernels {
    [run::<F, f32, HELD>, run::<F, f16, HELD>, run::<F, bf16, HELD>]
}

unsafe fn run<F: Formula, T: Element, const HELD: usize>(target: Target, job: &Job) {
    Driver::<F, T, HELD>(job, PhantomData).dispatch(target);
}

/// Made only by [`run`], whose caller vouches for the job.
struct Driver<'a, F, T, const HELD: usize>(&'a Job, PhantomData<(F, T)>);

impl<F: Formula, T: Element, const HELD: usize> WithSimd for Driver<'_, F, T, HELD> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        // SAFETY: the caller of `run` vouches for the job.
        unsafe {
            if const { S::IS_SCALAR } {
                self.rows::<S, F32s<S>>(simd);
            } else if const { F::CYCLES > 12 } {
                self.rows::<S, Pair<F32s<S>>>(simd);
            } else {
                self.rows::<S, Pair<Pair<F32s<S>>>>(simd);
            }
        }
    }
}

impl<F: Formula, T: Element, const HELD: usize> Driver<'_, F, T, HELD> {
    #[inline(always)]
    unsafe fn rows<S: Simd, Wide: Vector<Simd = S>>(self, simd: S) {
        let Job { rows, len, inputs: [a, b, c], output, parameters: [p, q], clamps, quads, joined, skip } =
            *self.0;
        let mut row = Row::<S, F, T, HELD> {
            inputs: [a.first.cast(), b.first.cast(), c.first.cast()],
            output: output.first.cast(),
            held: [F32s::zero(simd); 3],
            parameters: [F32s::splat(simd, p), F32s::splat(simd, q)],
            clamps,
            formula: PhantomData,
        };
        let strides = [a.stride, b.stride, c.stride];
        let mut at = skip;
        // SAFETY: each step stays within its row, but for a joined one, which ends in the next.
        unsafe {
            for rows_left in (0..rows).rev() {
                row.held = row.read_held(simd, quads);
                while at + Wide::LANES <= len {
                    row.step::<Wide>(at);
                    at += Wide::LANES;
                }
                let next = row.advance(strides, output.stride);
                if const { HELD != 0 && !S::IS_SCALAR } && joined && rows_left > 0 {
                    while at + S::F32_LANES <= len {
                        row.step::<F32s<S>>(at);
                        at += S::F32_LANES;
                    }
                    if at < len {
                        let ([a, b, c], [d, e, f]) = (row.held, next.read_held(simd, quads));
                        row.held = [a.splice(len - at, d), b.splice(len - at, e), c.splice(len - at, f)];
                        row.step::<F32s<S>>(at);
                        at += S::F32_LANES;
                    }
                    at -= len;
                } else {
                    while const { !S::IS_SCALAR } && at < len {
                        row.partial_step(at, S::F32_LANES.min(len - at));
                        at += S::F32_LANES;
                    }
                    at = 0;
                }
                row = next;
            }
        }
    }
}

/// One row of a job. Its unsafe methods require that the elements they reach belong to the job.
struct Row<S: Simd, F, T, const HELD: usize> {
    inputs: [*const T; 3],
    output: *mut T,
    held: [F32s<S>; 3],
    parameters: [F32s<S>; 2],
    clamps: bool,
    formula: PhantomData<F>,
}

/// An array of `$yes` for the inputs whose bits are set in `$set`, and `$no` for the others. With
/// constant indices, the side that is not taken is never compiled.
macro_rules! per_input {
    ($index:ident in $set:expr => $yes:expr, else $no:expr) => {
        per_input!(@ [0, 1, 2], $index, $set, $yes, $no)
    };
    (@ [$($input:literal),+], $index:ident, $set:expr, $yes:expr, $no:expr) => {
        [$({
            let $index = $input;
            if const { $set >> $input & 1 == 1 } { $yes } else { $no }
        }),+]
    };
}

impl<S: Simd, F: Formula, T: Element, const HELD: usize> Row<S, F, T, HELD> {
    /// The inputs that advance with the output.
    const MOVING: usize = ((1 << F::INPUTS) - 1) & !HELD;

    #[inline(always)]
    fn advance(&self, strides: [isize; 3], output_stride: isize) -> Self {
        let inputs = per_input!(i in Self::MOVING | HELD => self.inputs[i].wrapping_offset(strides[i]), else self.inputs[i]);
        Self { inputs, output: self.output.wrapping_offset(output_stride), ..*self }
    }

    #[inline(always)]
    unsafe fn read_held(&self, simd: S, quads: bool) -> [F32s<S>; 3] {
        // SAFETY: the caller's promise.
        unsafe {
            per_input!(i in HELD => match quads {
                true => F32s::read_repeated_quad(simd, self.inputs[i]),
                false => F32s::read_repeated(simd, self.inputs[i]),
            }, else self.held[i])
        }
    }

    #[inline(always)]
    unsafe fn step<V: Vector<Simd = S>>(&self, at: usize) {
        let simd = self.held[0].simd;
        // SAFETY: the caller's promise.
        unsafe {
            let inputs = per_input!(i in Self::MOVING => V::read(simd, self.inputs[i].add(at)), else V::repeat(self.held[i]));
            self.apply(inputs).write(self.output.add(at));
        }
    }

    #[inline(always)]
    unsafe fn partial_step(&self, at: usize, len: usize) {
        let simd = self.held[0].simd;
        // SAFETY: the caller's promise.
        unsafe {
            let inputs = per_input!(i in Self::MOVING => F32s::read_partial(simd, self.inputs[i].add(at), len), else self.held[i]);
            self.apply(inputs).write_partial(self.output.add(at), len);
        }
    }

    #[inline(always)]
    fn apply<V: Vector<Simd = S>>(&self, inputs: [V; 3]) -> V {
        let [p, q] = [V::repeat(self.parameters[0]), V::repeat(self.parameters[1])];
        let result = F::apply::<V, T>(inputs, [p, q]);
        if const { F::INPUTS == 2 } && self.clamps { result.clamp(p, q) } else { result }
    }
}
