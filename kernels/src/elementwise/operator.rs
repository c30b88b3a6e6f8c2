//! A function with its parameters and its activation, and the kernels that compute them.

use super::batch::{BatchKernel, Holding, RowBatch, Stream};
use super::cutter::BatchCutter;
use super::functions::Function;
use super::packed_f16;
use crate::base::tuning::elementwise::stream_from_bytes;
use crate::base::{Activation, Clamp, DType};
use crate::simd::Target;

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

    /// An activation on its own.
    #[inline(always)]
    pub(crate) fn activating(activation: Activation) -> Self {
        let (function, parameters) = activation.as_function();
        Self::with_parameters(function, parameters)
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

    /// Whether it only copies or converts.
    #[inline(always)]
    pub fn is_copy(&self) -> bool {
        self.function == Function::Identity && self.then == Function::Identity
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
    pub fn moving(self, target: Target, bytes: usize) -> Self {
        Self { streams: bytes >= stream_from_bytes(target.caches()), ..self }
    }

    /// The kernels that hold the inputs whose bits are set in `held`, if there are any. A half type
    /// has none for a second pass, which would round it twice.
    #[inline(always)]
    pub(super) fn cutter(
        &self,
        target: Target,
        dtype: DType,
        held: usize,
        holding: Holding,
    ) -> Option<BatchCutter> {
        let kernel = kernel_for(self.function, target, dtype, held, holding)?;
        let then = match self.second_pass() {
            Some(function) if dtype == DType::F32 => kernel_for(function, target, dtype, 0, Holding::One),
            Some(_) => return None,
            None => None,
        };
        Some(BatchCutter { target, kernel, held, then, element_bytes: dtype.size() })
    }

    #[inline(always)]
    pub(super) fn batch(&self, rows: usize, len: usize, inputs: [Stream; 3], output: Stream) -> RowBatch {
        let (Self { parameters, streams, .. }, clamps) = (*self, self.then == Function::Clamp);
        RowBatch { rows, len, inputs, output, parameters, holding: Holding::One, clamps, streams }
    }
}

/// The kernel that holds the inputs whose bits are set in `held`, if there is one. For `f32` and no
/// held input there always is, and for integers never.
///
/// The scalar target has none for the half types. It converts them one by one, so widening a block
/// first costs it little.
#[inline(always)]
pub(super) fn kernel_for(
    function: Function,
    target: Target,
    dtype: DType,
    held: usize,
    holding: Holding,
) -> Option<BatchKernel> {
    let entry = function.entry();
    if let Holding::Spread { .. } = holding {
        return entry.spreading.get(held)?.filter(|_| dtype == DType::F32 && !target.is_scalar());
    }
    // `Pow` has a shorter formula for `f16`, but a target that does not fuse gives the scalar target's values.
    let keeps_to_scalar = function == Function::Pow && !target.capabilities().fused_multiply_add;
    if dtype != DType::F32 && (target.is_scalar() || keeps_to_scalar) {
        return None;
    }
    if dtype == DType::F16
        && let Some(kernel) = packed_f16::kernel(function, target, held)
    {
        return Some(kernel);
    }
    *entry.kernels.get(held)?.get(dtype as usize)?
}

impl Activation {
    /// The elementwise function that computes it, and that function's parameters.
    #[inline(always)]
    pub(crate) fn as_function(self) -> (Function, [f32; 2]) {
        let plain = |function| (function, [0.0; 2]);
        match self {
            Self::Clamp(Clamp { min, max }) => (Function::Clamp, [min, max]),
            Self::LeakyRelu { alpha } => (Function::LeakyRelu, [alpha, 0.0]),
            Self::Elu { alpha } => (Function::Elu, [alpha, 0.0]),
            Self::HardSigmoid { alpha, beta } => (Function::HardSigmoid, [alpha, beta]),
            Self::Sigmoid => plain(Function::Sigmoid),
            Self::Tanh => plain(Function::Tanh),
            Self::FastTanh => plain(Function::FastTanh),
            Self::Gelu => plain(Function::Gelu),
            Self::GeluTanh => plain(Function::GeluTanh),
            Self::Swish => plain(Function::Swish),
            Self::Softplus => plain(Function::Softplus),
            Self::Mish => plain(Function::Mish),
            Self::HardSwish => plain(Function::HardSwish),
        }
    }
}
