//! A function with its parameters and its activation, and the ways to run it.

use super::job::{Holding, Job, Stream};
use super::pieces::Pieces;
use super::{Function, blocks, rows};
use crate::base::{Activation, DType, Grid};
use crate::simd::Target;

/// The memory traffic that pushes the start of an output out of the last-level cache.
const STREAM_FROM_BYTES: usize = 32 << 20;

/// What to compute for each element.
#[derive(Clone, Copy, Debug)]
pub struct Operator {
    pub(super) function: Function,
    /// The activation that follows a function of two inputs, or else the identity.
    pub(super) then: Function,
    /// Those of the function if it has one input, or else of the activation.
    pub(super) parameters: [f32; 2],
    /// Whether the output should bypass the caches.
    pub(super) streams: bool,
}

impl Operator {
    /// A function that has no parameters.
    #[inline(always)]
    pub const fn new(function: Function) -> Self {
        Self::with_parameters(function, [0.0; 2])
    }

    /// A function of one input, with its parameters in the order of its formula.
    #[inline(always)]
    pub const fn with_parameters(function: Function, parameters: [f32; 2]) -> Self {
        Self { function, then: Function::Identity, parameters, streams: false }
    }

    /// A function of two inputs, and then an activation.
    #[inline(always)]
    pub fn fused(function: Function, activation: Activation) -> Self {
        if activation == Activation::NONE {
            return Self::new(function);
        }
        match (function, activation.as_function()) {
            (Function::Add, (Function::Sigmoid, _)) => Self::new(Function::AddSigmoid),
            (Function::Add, (Function::Tanh, _)) => Self::new(Function::AddTanh),
            (_, (then, parameters)) => Self { then, parameters, ..Self::new(function) },
        }
    }

    /// The activation, unless the function's own kernel applies it.
    #[inline(always)]
    pub(super) fn second_pass(&self) -> Option<Function> {
        Some(self.then).filter(|then| !matches!(then, Function::Identity | Function::Clamp))
    }

    /// The rough time for one element that comes from the second-level cache.
    #[inline]
    pub fn cycles(&self, dtype: DType) -> f32 {
        let entry = self.function.entry();
        let traffic = ((1 + entry.inputs) * dtype.size() / 2) as u8;
        let then = self.second_pass().map_or(0, |function| function.entry().cycles);
        f32::from(entry.cycles.max(traffic) + then) / 16.0
    }

    /// Prepares for a call that reads and writes `bytes` in all, and does not work in place.
    #[inline(always)]
    pub fn moving(self, bytes: usize) -> Self {
        Self { streams: bytes >= STREAM_FROM_BYTES, ..self }
    }

    /// Computes `len` adjacent elements of one type, at the least cost for the call itself. Inputs
    /// whose bits are set in `scalars` are one element. Tells whether it has a kernel for that.
    ///
    /// # Safety
    /// That of [`Self::run`], on an available target and with as many inputs as the function has.
    #[inline(always)]
    pub unsafe fn try_run_flat<const INPUTS: usize>(
        &self,
        target: Target,
        dtype: DType,
        len: usize,
        inputs: [*mut u8; INPUTS],
        scalars: usize,
        output: *mut u8,
    ) -> bool {
        let (Some(kernel), None) =
            (self.function.kernel(target, dtype, scalars, Holding::One), self.second_pass())
        else {
            return false;
        };
        let input = |index: usize| Stream { first: inputs[index.min(INPUTS - 1)], stride: 0 };
        let job = self.job(1, len, [input(0), input(1), input(2)], Stream { first: output, stride: 0 });
        // SAFETY: the caller's promise.
        unsafe {
            Pieces { target, kernel, held: scalars, then: None, element_bytes: dtype.size() }.run(&job)
        };
        true
    }

    /// Computes every element of `size`, which is planes, rows and the length of a row. Panics
    /// unless there are as many inputs as the function has.
    ///
    /// # Safety
    /// The inputs are readable, and the output is writable and meets no element twice. An input
    /// shares memory with the output only by being the same grid.
    pub unsafe fn run(&self, target: Target, size: [usize; 3], inputs: &[Grid], output: &Grid) {
        assert_eq!(inputs.len(), self.function.entry().inputs);
        if size.contains(&0) {
            return;
        }
        // SAFETY: the caller's promise.
        unsafe {
            if !rows::try_run(self, target, size, inputs, output) {
                blocks::run(self, target, size, inputs, *output);
            }
        }
    }

    /// The kernels that hold the inputs whose bits are set in `held`, if there are any. A half type
    /// has none for a second pass, which would round it twice.
    #[inline(always)]
    pub(super) fn pieces(
        &self,
        target: Target,
        dtype: DType,
        held: usize,
        holding: Holding,
    ) -> Option<Pieces> {
        let kernel = self.function.kernel(target, dtype, held, holding)?;
        let then = match self.second_pass() {
            Some(function) if dtype == DType::F32 => function.kernel(target, dtype, 0, Holding::One),
            Some(_) => return None,
            None => None,
        };
        Some(Pieces { target, kernel, held, then, element_bytes: dtype.size() })
    }

    #[inline(always)]
    pub(super) fn job(&self, rows: usize, len: usize, inputs: [Stream; 3], output: Stream) -> Job {
        let (Self { parameters, streams, .. }, clamps) = (*self, self.then == Function::Clamp);
        Job { rows, len, inputs, output, parameters, holding: Holding::One, clamps, streams }
    }
}
