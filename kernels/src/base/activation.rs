//! What fuses into another kernel: activations, an addend, and a scale and a shift.

use std::ops::Range;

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

/// `x * scale + shift`, with one value of each for all channels, or one for each channel.
#[derive(Clone, Copy, Debug)]
pub struct ScaleShift<'a> {
    scale: &'a [f32],
    shift: &'a [f32],
}

impl<'a> ScaleShift<'a> {
    /// Panics if the lengths differ.
    #[inline]
    pub fn new(scale: &'a [f32], shift: &'a [f32]) -> Self {
        assert!(scale.len() == shift.len());
        Self { scale, shift }
    }

    pub(crate) fn scale(self) -> &'a [f32] {
        self.scale
    }

    pub(crate) fn shift(self) -> &'a [f32] {
        self.shift
    }

    /// Whether all channels share one value.
    pub(crate) fn is_uniform(self) -> bool {
        self.scale.len() == 1
    }

    pub(crate) fn suits(self, channels: usize) -> bool {
        self.is_uniform() || self.scale.len() == channels
    }

    /// The values for a range of the channels. Panics if it reaches outside.
    #[inline]
    pub fn select(self, channels: Range<usize>) -> Self {
        if self.is_uniform() { self } else { Self::new(&self.scale[channels.clone()], &self.shift[channels]) }
    }
}

/// The steps around a windowed kernel: `activation(kernel(input_activation(x))) * scale + shift`.
#[derive(Clone, Copy, Debug)]
pub struct Fusion<'a> {
    /// Applied in `f32` to a copy of the input, and not to its padding.
    pub input_activation: Activation,
    /// Applied to the sums and their addend.
    pub activation: Activation,
    /// For all the channels of the output.
    pub scale_shift: Option<ScaleShift<'a>>,
}

impl Fusion<'_> {
    /// Whether the input must pass through scratch.
    #[inline]
    pub(crate) fn activates_input(&self) -> bool {
        self.input_activation != Activation::NONE
    }

    /// Whether a register tile can do it all.
    #[inline]
    pub(crate) fn is_only_a_clamp(&self) -> bool {
        matches!(self.activation, Activation::Clamp(_))
            && self.scale_shift.is_none()
            && !self.activates_input()
    }
}

impl From<Activation> for Fusion<'_> {
    #[inline]
    fn from(activation: Activation) -> Self {
        Self { input_activation: Activation::NONE, activation, scale_shift: None }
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
