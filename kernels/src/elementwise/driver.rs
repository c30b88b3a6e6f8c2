//! The one loop that applies a formula to rows of elements.
//!
//! It takes several registers at a time, then single ones under a mask. An input either advances
//! with the output, or is held in a register for a whole row. Two things make it faster:
//!
//! - A long row starts with a short run, after which no store straddles two cache lines.
//! - Short rows without gaps run as one. A register then holds the values for several rows, and a
//!   permutation spreads them over the lanes, so that every load and store stays whole.

use std::marker::PhantomData;

use half::{bf16, f16};
use pulp::{Simd, WithSimd};

use super::method::{Formula, Method, Widened};
use crate::simd::{F32s, Kernel, MAX_LANES, PLACE_BITS, Pair, Vector, finish_streaming};
use crate::{DType, Element, Target};

/// The number of elements from which it pays to start the stores on a vector boundary.
pub(super) const ALIGN_FROM: usize = 512;
/// The longest rows that can be spread. The fixed-point quotients are exact up to here.
pub(super) const LONGEST_SPREAD: usize = 2048;

/// Where rows start. The stride is in elements.
#[derive(Clone, Copy)]
pub(super) struct Stream {
    pub first: *mut u8,
    pub stride: isize,
}

/// What a held input has for each row.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Holding {
    One,
    /// Four elements that repeat. The rows are a multiple of four long, and the target is not scalar.
    Quad,
    /// One element, next to that of the next row. The other streams have no gaps, the rows are at
    /// most [`LONGEST_SPREAD`] long, and the target is not scalar.
    Spread,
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
    /// Whether the output should bypass the caches.
    pub streams: bool,
    pub holding: Holding,
}

/// Runs a job.
///
/// # Safety
/// The job's inputs are readable and its output is writable, as elements of the kernel's type. An
/// input shares memory with the output only by being the same stream.
pub(super) type Run = unsafe fn(Target, &Job);

/// A kernel for each [`DType`], in its order.
pub(super) type Kernels = [Run; 3];

/// The kernels that apply `F`, holding the inputs whose bits are set in `HELD`.
pub(super) const fn kernels<F: Formula, const HELD: usize>() -> Kernels {
    [run::<F, f32, HELD>, run::<F, f16, HELD>, run::<F, bf16, HELD>]
}

unsafe fn run<F: Formula, T: Element, const HELD: usize>(target: Target, job: &Job) {
    // SAFETY: the caller's promise.
    unsafe { Driver::<Widened<F, T>, HELD>::new(job) }.dispatch(target);
}

pub(super) struct Driver<'a, M, const HELD: usize>(&'a Job, PhantomData<M>);

impl<M: Method, const HELD: usize> WithSimd for Driver<'_, M, HELD> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        // SAFETY: the caller of `new` vouches for the job.
        unsafe {
            if const { S::IS_SCALAR } {
                self.rows::<S, F32s<S>>(simd);
            } else if const { M::Formula::CYCLES > 12 } {
                self.rows::<S, Pair<F32s<S>>>(simd);
            } else {
                self.rows::<S, Pair<Pair<F32s<S>>>>(simd);
            }
        }
    }
}

impl<'a, M: Method, const HELD: usize> Driver<'a, M, HELD> {
    /// # Safety
    /// That of [`Run`].
    #[inline(always)]
    pub unsafe fn new(job: &'a Job) -> Self {
        Self(job, PhantomData)
    }

    #[inline(always)]
    unsafe fn rows<S: Simd, Wide: Vector<Simd = S>>(self, simd: S) {
        let job = self.0;
        let (lanes, wide) = (S::F32_LANES * M::PER_LANE, Wide::LANES * M::PER_LANE);
        let spreads = Row::<S, M, HELD>::CAN_SPREAD && job.holding == Holding::Spread;
        let quads = HELD != 0 && job.holding == Holding::Quad;
        let (rows, len) = if spreads { (1, job.rows * job.len) } else { (job.rows, job.len) };
        let aligns = len >= ALIGN_FROM && !quads;
        let mut row = Row::<S, M, HELD> {
            inputs: [job.inputs[0].first.cast(), job.inputs[1].first.cast(), job.inputs[2].first.cast()],
            output: job.output.first.cast(),
            held: [F32s::zero(simd); 3],
            parameters: [M::splat(simd, job.parameters[0]), M::splat(simd, job.parameters[1])],
            clamps: job.clamps,
            streams: job.streams && aligns,
            spread: if spreads { Some(Spread::new(job.len)) } else { None },
        };
        // SAFETY: each step stays within its row, and the stores that stream are aligned.
        unsafe {
            for _ in 0..rows {
                let address = row.output.addr() / size_of::<M::Element>();
                let head = if aligns { address.wrapping_neg() % lanes } else { 0 };
                let (mut at, mut end) = (0, if head > 0 { head } else { len });
                loop {
                    if const { Row::<S, M, HELD>::CAN_SPREAD } && spreads {
                        end = row.hold_from(at, end, job, wide);
                    } else {
                        row.hold(quads);
                    }
                    while at + wide <= end {
                        row.step::<Wide>(at);
                        at += wide;
                    }
                    while const { !S::IS_SCALAR } && at < end {
                        row.partial_step(at, lanes.min(end - at));
                        at += lanes;
                    }
                    if const { S::IS_SCALAR } || end == len {
                        break;
                    }
                    (at, end) = (end, len);
                }
                row.advance(job);
            }
        }
        if const { Row::<S, M, HELD>::CAN_STREAM } && row.streams {
            finish_streaming();
        }
    }
}

/// Which of the short rows, that run as one, the held registers stand for.
#[derive(Clone, Copy)]
struct Spread {
    /// The row in lane 0, and the place of that row's first element.
    first_row: usize,
    start: usize,
    /// One over the length of a row, with [`PLACE_BITS`] bits after the point, rounded up.
    inverse: u32,
}

impl Spread {
    #[inline(always)]
    fn new(len: usize) -> Self {
        Self { first_row: 0, start: 0, inverse: (1u32 << PLACE_BITS).div_ceil(len as u32) }
    }

    /// The number of rows from `first_row` to the element `at`, in fixed point.
    #[inline(always)]
    fn place(self, at: usize) -> u32 {
        (at - self.start) as u32 * self.inverse
    }

    /// [`Self::place`] for a vector of elements.
    #[inline(always)]
    fn places<V: Vector>(self, simd: V::Simd, at: usize) -> V {
        const COUNTING: [u32; 4 * MAX_LANES] = {
            let (mut numbers, mut lane) = ([0; 4 * MAX_LANES], 0);
            while lane < numbers.len() {
                numbers[lane] = lane as u32;
                lane += 1;
            }
            numbers
        };
        // SAFETY: the slice holds a vector, and any bits are an `f32`.
        let lanes = unsafe { V::read(simd, COUNTING[..V::LANES].as_ptr().cast::<f32>()) };
        lanes.mul_bits(f32::from_bits(self.inverse)).add_bits(f32::from_bits(self.place(at)))
    }
}

/// One row of a job. Its unsafe methods require that the elements they reach belong to the job.
struct Row<S: Simd, M: Method, const HELD: usize> {
    inputs: [*const M::Element; 3],
    output: *mut M::Element,
    held: [F32s<S>; 3],
    parameters: [F32s<S>; 2],
    clamps: bool,
    streams: bool,
    spread: Option<Spread>,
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

impl<S: Simd, M: Method, const HELD: usize> Row<S, M, HELD> {
    /// The inputs that advance with the output.
    const MOVING: usize = ((1 << M::Formula::INPUTS) - 1) & !HELD;
    const CAN_SPREAD: bool = HELD != 0 && !S::IS_SCALAR && M::PER_LANE == 1;
    /// Only where memory is the limit.
    const CAN_STREAM: bool =
        S::F32_LANES >= 8 && M::Formula::CYCLES <= 3 && matches!(M::Element::DTYPE, DType::F32);

    #[inline(always)]
    fn advance(&mut self, job: &Job) {
        self.inputs = per_input!(i in Self::MOVING | HELD =>
            self.inputs[i].wrapping_offset(job.inputs[i].stride), else self.inputs[i]);
        self.output = self.output.wrapping_offset(job.output.stride);
    }

    #[inline(always)]
    unsafe fn hold(&mut self, quads: bool) {
        let simd = self.held[0].simd;
        // SAFETY: the caller's promise.
        self.held = unsafe {
            per_input!(i in HELD => M::read_repeated(simd, self.inputs[i], quads), else self.held[i])
        };
    }

    /// Holds the values for the short rows from the element `at` on, and tells how far towards `end`
    /// they last: for whole steps of `wide` elements if possible.
    #[inline(always)]
    unsafe fn hold_from(&mut self, at: usize, end: usize, job: &Job, wide: usize) -> usize {
        let (simd, Some(spread)) = (self.held[0].simd, &mut self.spread) else { return end };
        spread.first_row += (spread.place(at) >> PLACE_BITS) as usize;
        spread.start = spread.first_row * job.len;
        let rows = S::F32_LANES.min(job.rows - spread.first_row);
        // SAFETY: the caller's promise.
        self.held = unsafe {
            per_input!(i in HELD => M::read_partial(simd, self.inputs[i].add(spread.first_row), rows), else self.held[i])
        };
        match spread.start + rows * job.len - at {
            reach if at + reach >= end => end,
            reach if reach >= wide => at + reach / wide * wide,
            reach => at + reach / S::F32_LANES * S::F32_LANES,
        }
    }

    /// The held inputs for the vector at `at`.
    #[inline(always)]
    fn held<V: Vector<Simd = S>>(&self, at: usize) -> [V; 3] {
        let held = [V::repeat(self.held[0]), V::repeat(self.held[1]), V::repeat(self.held[2])];
        if const { Self::CAN_SPREAD }
            && let Some(spread) = self.spread
        {
            let places: V = spread.places(self.held[0].simd, at);
            return per_input!(i in HELD => held[i].pick(places), else held[i]);
        }
        held
    }

    #[inline(always)]
    unsafe fn step<V: Vector<Simd = S>>(&self, at: usize) {
        let (simd, held) = (self.held[0].simd, self.held::<V>(at));
        // SAFETY: the caller's promise.
        unsafe {
            let inputs = per_input!(i in Self::MOVING => M::read(simd, self.inputs[i].add(at)), else held[i]);
            let (result, to) = (self.apply(inputs), self.output.add(at));
            if const { Self::CAN_STREAM } && self.streams {
                result.write_streaming(to.cast());
            } else {
                M::write(result, to);
            }
        }
    }

    #[inline(always)]
    unsafe fn partial_step(&self, at: usize, len: usize) {
        let (simd, held) = (self.held[0].simd, self.held(at));
        // SAFETY: the caller's promise.
        unsafe {
            let inputs = per_input!(i in Self::MOVING => M::read_partial(simd, self.inputs[i].add(at), len), else held[i]);
            M::write_partial(self.apply(inputs), self.output.add(at), len);
        }
    }

    #[inline(always)]
    fn apply<V: Vector<Simd = S>>(&self, inputs: [V; 3]) -> V {
        let [p, q] = [V::repeat(self.parameters[0]), V::repeat(self.parameters[1])];
        let result = M::Formula::apply::<V, M::Element>(inputs, [p, q]);
        if const { M::Formula::INPUTS == 2 } && self.clamps { M::clamp(result, p, q) } else { result }
    }
}
