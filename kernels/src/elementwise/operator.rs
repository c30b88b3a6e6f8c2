//! A function with its parameters and its activation, and the ways to run it.

use super::driver::{Holding, Job, Stream};
use super::{Function, Grid, blocks, rows};
use crate::{Activation, Clamp, DType, Target};

/// The size of an output that pushes its own start out of the last-level cache.
const STREAM_FROM_BYTES: usize = 32 << 20;

/// What to compute for each element.
#[derive(Clone, Copy, Debug)]
pub struct Operator {
    pub(super) function: Function,
    pub(super) parameters: [f32; 2],
    /// Whether the parameters bound the result of a function of two inputs.
    pub(super) clamps: bool,
    /// Whether the output should bypass the caches.
    pub(super) streams: bool,
    /// A function of one input that follows, with its parameters.
    pub(super) then: Option<(Function, [f32; 2])>,
}

impl Operator {
    /// A function that has no parameters.
    #[inline(always)]
    pub const fn new(function: Function) -> Self {
        Self { function, parameters: [0.0; 2], clamps: false, streams: false, then: None }
    }

    /// An activation on its own.
    #[inline(always)]
    pub fn activation(activation: Activation) -> Self {
        let (function, parameters) = activation.as_function();
        Self { parameters, ..Self::new(function) }
    }

    /// A function of two inputs, and then an activation.
    #[inline(always)]
    pub fn fused(function: Function, activation: Activation) -> Self {
        match (function, activation) {
            (_, Activation::Clamp(clamp @ Clamp { min, max })) => {
                Self { parameters: [min, max], clamps: clamp != Clamp::NONE, ..Self::new(function) }
            }
            (Function::Add, Activation::Sigmoid) => Self::new(Function::AddSigmoid),
            (Function::Add, Activation::Tanh) => Self::new(Function::AddTanh),
            _ => Self { then: Some(activation.as_function()), ..Self::new(function) },
        }
    }

    /// The rough time for one element that comes from the second-level cache.
    #[inline]
    pub fn cycles(&self) -> f32 {
        let Self { function, then, .. } = self;
        let traffic = 2 + 2 * function.entry().inputs as u8;
        let then = then.map_or(0, |(function, _)| function.entry().cycles);
        f32::from(function.entry().cycles.max(traffic) + then) / 16.0
    }

    /// Prepares to write `bytes` in all, none of which have just been read.
    #[inline(always)]
    pub fn writing(self, bytes: usize) -> Self {
        Self { streams: bytes >= STREAM_FROM_BYTES && self.then.is_none(), ..self }
    }

    /// Computes `len` adjacent elements of one type, at the least cost for the call itself. Inputs
    /// whose bits are set in `scalars` are one element. Tells whether it has a kernel for that.
    ///
    /// # Safety
    /// That of [`Self::run`], with as many inputs as the function has.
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
        let (Some(kernel), None) = (self.function.kernel(target, dtype, scalars, Holding::One), self.then)
        else {
            return false;
        };
        let input = |index: usize| Stream { first: inputs[index.min(INPUTS - 1)], stride: 0 };
        let job = self.job(1, len, [input(0), input(1), input(2)], Stream { first: output, stride: 0 });
        // SAFETY: the caller's promise.
        unsafe { kernel(target, &job) };
        true
    }

    /// Computes every element of `size`, which is planes, rows and the length of a row. Panics
    /// unless there are as many inputs as the function has.
    ///
    /// # Safety
    /// The inputs are readable, and the output is writable and meets no element twice. An input
    /// shares memory with the output only by being the same grid.
    pub unsafe fn run(&self, target: Target, size: [usize; 3], inputs: &[Grid], output: Grid) {
        assert_eq!(inputs.len(), self.function.entry().inputs);
        if size.contains(&0) {
            return;
        }
        let target = if target.is_available() { target } else { Target::Scalar };
        // SAFETY: the caller's promise.
        unsafe {
            if !rows::try_run(self, target, size, inputs, output) {
                blocks::run(self, target, size, inputs, output);
            }
        }
    }

    #[inline(always)]
    pub(super) fn job(&self, rows: usize, len: usize, inputs: [Stream; 3], output: Stream) -> Job {
        let Self { parameters, clamps, streams, .. } = *self;
        Job { rows, len, inputs, output, parameters, clamps, streams, holding: Holding::One }
    }
}
