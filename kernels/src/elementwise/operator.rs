//! A function with its parameters and its activation, and the ways to run it.

use super::driver::{Job, Stream};
use super::{Function, Grid, blocks, rows};
use crate::{Activation, Clamp, DType, Target};

/// What to compute for each element.
#[derive(Clone, Copy, Debug)]
pub struct Operator {
    pub(super) function: Function,
    pub(super) parameters: [f32; 2],
    /// Whether the parameters bound the result of a function of two inputs.
    pub(super) clamps: bool,
    /// A function of one input that follows, with its parameters.
    pub(super) then: Option<(Function, [f32; 2])>,
}

impl Operator {
    /// A function that has no parameters.
    #[inline(always)]
    pub const fn new(function: Function) -> Self {
        Self { function, parameters: [0.0; 2], clamps: false, then: None }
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

    /// Computes `len` adjacent elements of one type, at the least cost for the call itself.
    ///
    /// # Safety
    /// That of [`Self::run`].
    #[inline(always)]
    pub unsafe fn run_flat<const INPUTS: usize>(
        &self,
        target: Target,
        dtype: DType,
        len: usize,
        inputs: [*mut u8; INPUTS],
        output: *mut u8,
    ) {
        // SAFETY: the caller's promise.
        unsafe {
            if let (Some(kernels), None, ..rows::ALIGN_FROM) =
                (&self.function.entry().forms[0], self.then, len)
            {
                let stream = |first| Stream { first, stride: 0 };
                let inputs = std::array::from_fn(|index| stream(inputs[index.min(INPUTS - 1)]));
                kernels[dtype as usize](target, &self.job(1, len, inputs, stream(output)));
            } else {
                let size = [1, 1, len];
                let grid = |first| Grid::dense(first, dtype, size);
                self.run(target, size, &inputs.map(grid), grid(output));
            }
        }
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
        let Self { parameters, clamps, .. } = *self;
        Job { rows, len, inputs, output, parameters, clamps, quads: false, joined: false, skip: 0 }
    }
}
