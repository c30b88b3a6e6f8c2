//! What fuses into the end of another kernel: an addend and an activation.

/// Bounds on a result. NaN passes through.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Clamp {
    /// The lower bound.
    pub min: f32,
    /// The upper bound, which wins if it is below `min`.
    pub max: f32,
}

impl Clamp {
    /// Bounds that change nothing.
    pub const NONE: Self = Self { min: f32::NEG_INFINITY, max: f32::INFINITY };
}

/// A function applied to each result of another kernel.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs)]
pub enum Activation {
    Clamp(Clamp),
    LeakyRelu { alpha: f32 },
    Elu { alpha: f32 },
    Sigmoid,
    Tanh,
    FastTanh,
    Gelu,
    GeluTanh,
    Swish,
    Softplus,
    Mish,
    HardSigmoid { alpha: f32, beta: f32 },
    HardSwish,
}

impl Activation {
    /// The identity.
    pub const NONE: Self = Self::Clamp(Clamp::NONE);

    /// The part that a register tile applies itself, and what is left for the epilogue to apply
    /// while the tile's results are still in cache.
    #[inline]
    pub fn split(self) -> (Clamp, Option<Self>) {
        match self {
            Self::Clamp(clamp) => (clamp, None),
            other => (Clamp::NONE, Some(other)),
        }
    }
}

/// What is added to a kernel's sums before the activation.
#[derive(Clone, Copy, Debug)]
pub enum Addend<T> {
    /// Nothing.
    None,
    /// Something of the output's shape.
    Tensor(T),
    /// The output's own contents.
    Output,
}

impl<T> Addend<T> {
    /// Transforms the tensor, if there is one.
    #[inline]
    pub fn map<'a, U>(&'a self, transform: impl FnOnce(&'a T) -> U) -> Addend<U> {
        match self {
            Self::None => Addend::None,
            Self::Tensor(tensor) => Addend::Tensor(transform(tensor)),
            Self::Output => Addend::Output,
        }
    }
}
