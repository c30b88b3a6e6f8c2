//! The one loop that applies a formula to rows of elements.
//!
//! It takes several registers at a time, then single ones, and the last under a mask. An input
//! either advances with the output, or is held in a register for a whole row. Many short rows can
//! pass for one long row: the register then holds a value for each, and a permutation spreads them
//! over the lanes, so that every load and store stays whole.

use std::marker::PhantomData;
use std::ptr;

use pulp::{Simd, WithSimd};

use super::arithmetic::{Arithmetic, Formula, InF32};
use super::batch::{Holding, RowBatch};
use crate::base::tuning::elementwise::{CHEAP_CYCLES, FOUR_REGISTER_CYCLES};
use crate::base::{CACHE_LINE, DType, Element, Float, MAX_LANES};
use crate::simd::{Capable, F32s, Kernel, PLACE_BITS, Pair, Target, Vector, counting, finish_streaming};

/// The kernel that applies `F`, holding the inputs whose bits are set in `HELD`.
///
/// # Safety
/// That of [`BatchKernel`](super::batch::BatchKernel).
pub(super) unsafe fn run<F: Formula, T: Float, const HELD: usize, const SPREAD: bool>(
    target: Target,
    batch: &RowBatch,
) {
    // SAFETY: the driver asks what every kernel does.
    unsafe { Driver::<InF32<F, T>, HELD, SPREAD>::new(batch).dispatch(target) }
}

/// `SPREAD` tells whether the batch's holding is [`Holding::Spread`].
pub(super) struct Driver<'a, M, const HELD: usize, const SPREAD: bool>(&'a RowBatch, PhantomData<M>);

impl<M: Arithmetic, const HELD: usize, const SPREAD: bool> WithSimd for Driver<'_, M, HELD, SPREAD> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        // SAFETY: a driver comes from `new`, whose batch suits it.
        unsafe {
            if const { S::IS_SCALAR && (SPREAD || !matches!(M::Element::DTYPE, DType::F32)) } {
                no_scalar_kernel();
            } else if const { S::IS_SCALAR } {
                self.rows::<S, F32s<S>>(simd);
            } else if const {
                let is_cramped = S::CAPABILITIES.registers < 32 || S::CAPABILITIES.costly_copies;
                M::Formula::CYCLES > if is_cramped { CHEAP_CYCLES } else { FOUR_REGISTER_CYCLES }
            } {
                self.rows::<S, Pair<F32s<S>>>(simd);
            } else {
                self.rows::<S, Pair<Pair<F32s<S>>>>(simd);
            }
        }
    }
}

impl<'a, M: Arithmetic, const HELD: usize, const SPREAD: bool> Driver<'a, M, HELD, SPREAD> {
    /// # Safety
    /// That of [`BatchKernel`](super::batch::BatchKernel).
    #[inline(always)]
    pub unsafe fn new(batch: &'a RowBatch) -> Self {
        debug_assert!(batch.rows > 0 && SPREAD == matches!(batch.holding, Holding::Spread { .. }));
        debug_assert!(!batch.streams || batch.output.first.addr().is_multiple_of(CACHE_LINE));
        Self(batch, PhantomData)
    }

    /// # Safety
    /// The batch is one that [`Self::new`] accepts.
    #[inline(always)]
    unsafe fn rows<S: Simd, Wide: Vector<Simd = S>>(self, simd: S) {
        let batch @ &RowBatch { mut rows, len, inputs: [a, b, c], .. } = self.0;
        let (lanes, wide) = (S::F32_LANES * M::PER_LANE, Wide::LANES * M::PER_LANE);
        let streams = const { Self::can_stream::<S>() } && batch.streams;
        let mut row = RowCursor::<S, M, HELD, SPREAD> {
            inputs: (Input::new(simd, a.first), Input::new(simd, b.first), Input::new(simd, c.first)),
            output: batch.output.first.cast(),
            parameters: (
                M::splat(simd, fetch(&batch.parameters[0])),
                M::splat(simd, fetch(&batch.parameters[1])),
            ),
            clamps: batch.clamps,
            quads: batch.holding == Holding::Quad,
            inverse: match batch.holding {
                Holding::Spread { stretch } if SPREAD => (1u32 << PLACE_BITS).div_ceil(stretch),
                _ => 0,
            },
        };
        // SAFETY: each step stays within its row, and the stores that stream are aligned.
        unsafe {
            loop {
                row.hold(len);
                let mut at = 0;
                while at < len / wide * wide {
                    let result: Wide = row.whole(at);
                    if const { Self::can_stream::<S>() } && streams {
                        result.write_streaming(row.output.add(at).cast());
                    } else {
                        M::write::<_, SPREAD>(result, row.output.add(at));
                    }
                    at += wide;
                }
                // A costly formula hides the work of a mask, and is not worth another copy.
                while const { !S::IS_SCALAR && M::Formula::CYCLES <= CHEAP_CYCLES } && at + lanes <= len {
                    M::write::<_, SPREAD>(row.whole::<F32s<S>>(at), row.output.add(at));
                    at += lanes;
                }
                while const { !S::IS_SCALAR } && at < len {
                    let count = lanes.min(len - at);
                    M::write_partial(row.partial(at, count), row.output.add(at), count);
                    if const { M::Formula::CYCLES <= CHEAP_CYCLES } {
                        break;
                    }
                    at += lanes;
                }
                rows -= 1;
                if rows == 0 {
                    break;
                }
                row.advance(batch);
            }
        }
        if streams {
            finish_streaming();
        }
    }

    /// Only where memory is the limit.
    const fn can_stream<S: Simd>() -> bool {
        S::CAPABILITIES.streaming_stores
            && M::Formula::CYCLES <= CHEAP_CYCLES
            && matches!(M::Element::DTYPE, DType::F32)
    }
}

#[cold]
#[inline(never)]
fn no_scalar_kernel() -> ! {
    unreachable!("the scalar target neither spreads an input nor has kernels for the half types")
}

/// Reads a field of a batch at its own width, and no sooner than it is needed.
///
/// Left to itself, the compiler reads a parameter with its neighbours, which must then wait for the
/// caller's stores, and it turns the strides into a pointer for each loop before the first row.
/// Either shows in the time of a short call.
#[inline(always)]
fn fetch<T: Copy>(field: &T) -> T {
    // SAFETY: a reference is readable.
    unsafe { ptr::read_volatile(field) }
}

/// One input in one row.
struct Input<S: Simd, T> {
    first: *const T,
    held: F32s<S>,
}

impl<S: Simd, T> Input<S, T> {
    #[inline(always)]
    fn new(simd: S, first: *mut u8) -> Self {
        Self { first: first.cast(), held: F32s::zero(simd) }
    }
}

/// The row of a batch that is being computed.
#[allow(clippy::type_complexity, reason = "an array would not stay in registers")]
struct RowCursor<S: Simd, M: Arithmetic, const HELD: usize, const SPREAD: bool> {
    inputs: (Input<S, M::Element>, Input<S, M::Element>, Input<S, M::Element>),
    output: *mut M::Element,
    parameters: (F32s<S>, F32s<S>),
    clamps: bool,
    quads: bool,
    /// One over the stretch of a spread, with [`PLACE_BITS`] bits after the point, rounded up.
    inverse: u32,
}

/// An array of `$yes` for the inputs whose bits are set in `$set`, and `$no` for the others. The
/// side that is not taken is never compiled.
macro_rules! per_input {
    ($input:ident of $inputs:expr, if in $set:expr => $yes:expr, else $no:expr) => {
        per_input!(@ [0, 1, 2], $input, $inputs, $set, $yes, $no)
    };
    (@ [$($index:tt),+], $input:ident, $inputs:expr, $set:expr, $yes:expr, $no:expr) => {{
        let inputs = $inputs;
        [$({
            let $input = &inputs.$index;
            if const { $set >> $index & 1 == 1 } { $yes } else { $no }
        }),+]
    }};
}

impl<S: Simd, M: Arithmetic, const HELD: usize, const SPREAD: bool> RowCursor<S, M, HELD, SPREAD> {
    /// The inputs that advance with the output.
    const MOVING: usize = ((1 << M::Formula::INPUTS) - 1) & !HELD;

    #[inline(always)]
    fn advance(&mut self, batch: &RowBatch) {
        let ((a, b, c), strides) = (&mut self.inputs, &batch.inputs);
        a.first = a.first.wrapping_offset(fetch(&strides[0].stride));
        if M::Formula::INPUTS > 1 {
            b.first = b.first.wrapping_offset(fetch(&strides[1].stride));
        }
        if M::Formula::INPUTS > 2 {
            c.first = c.first.wrapping_offset(fetch(&strides[2].stride));
        }
        self.output = self.output.wrapping_offset(fetch(&batch.output.stride));
    }

    /// Loads the held inputs for a row of `len` elements.
    ///
    /// # Safety
    /// The cursor is on a row of the batch, and `len` is its length.
    #[inline(always)]
    unsafe fn hold(&mut self, len: usize) {
        let simd = self.parameters.0.simd;
        debug_assert!(!SPREAD || (1..=S::F32_LANES).contains(&((self.place(len) >> PLACE_BITS) as usize)));
        // SAFETY: a held input has for each row what the batch's holding says.
        [self.inputs.0.held, self.inputs.1.held, self.inputs.2.held] = unsafe {
            per_input!(input of &self.inputs, if in HELD => if const { SPREAD } {
                M::read_partial(simd, input.first, (self.place(len) >> PLACE_BITS) as usize)
            } else {
                M::read_repeated(simd, input.first, self.quads)
            }, else F32s::zero(simd))
        };
    }

    /// The number of stretches before the element `at`, in fixed point.
    #[inline(always)]
    fn place(&self, at: usize) -> u32 {
        at as u32 * self.inverse
    }

    /// A held input for the vector at `at`.
    #[inline(always)]
    fn held<V: Vector<Simd = S>>(&self, register: F32s<S>, at: usize) -> V {
        const COUNTING: [u32; 4 * MAX_LANES] = counting(0, 1);
        if const { !SPREAD } {
            return V::repeat(register);
        }
        // SAFETY: the slice holds a vector, and any bits are an `f32`.
        let lanes = unsafe { V::read(register.simd, COUNTING[..V::LANES].as_ptr().cast::<f32>()) };
        let places = lanes.mul_bits(f32::from_bits(self.inverse)).add_bits(f32::from_bits(self.place(at)));
        V::repeat(register).pick(places)
    }

    /// # Safety
    /// The row has a `V` of elements from `at` on.
    #[inline(always)]
    unsafe fn whole<V: Vector<Simd = S>>(&self, at: usize) -> V {
        // SAFETY: an input that moves is as long as the row.
        self.apply(unsafe {
            per_input!(input of &self.inputs, if in Self::MOVING =>
                M::read::<_, SPREAD>(input.held.simd, input.first.add(at)), else self.held(input.held, at))
        })
    }

    /// # Safety
    /// `len` is from one element up to a register, and the row has that many from `at` on.
    #[inline(always)]
    unsafe fn partial(&self, at: usize, len: usize) -> F32s<S> {
        debug_assert!((1..=S::F32_LANES * M::PER_LANE).contains(&len));
        // SAFETY: an input that moves is as long as the row.
        self.apply(unsafe {
            per_input!(input of &self.inputs, if in Self::MOVING =>
                M::read_partial(input.held.simd, input.first.add(at), len), else self.held(input.held, at))
        })
    }

    #[inline(always)]
    fn apply<V: Vector<Simd = S>>(&self, inputs: [V; 3]) -> V {
        let (p, q) = (V::repeat(self.parameters.0), V::repeat(self.parameters.1));
        let result = M::Formula::apply::<V, M::Element>(inputs, [p, q]);
        if const { M::Formula::INPUTS == 2 } && self.clamps { M::clamp(result, p, q) } else { result }
    }
}
