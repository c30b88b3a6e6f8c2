//! The activations that fuse into other kernels.

use crate::{ImageMut, Target};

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
    HardSigmoid { alpha: f32, beta: f32 },
    HardSwish,
}

impl Activation {
    /// The identity.
    pub const NONE: Self = Self::Clamp(Clamp::NONE);

    /// The part that a register tile applies itself, and what is left for [`activate`] to apply
    /// while the tile's results are still in cache.
    #[inline]
    pub fn split(self) -> (Clamp, Option<Self>) {
        match self {
            Self::Clamp(clamp) => (clamp, None),
            other => (Clamp::NONE, Some(other)),
        }
    }
}

/// Applies `activation` to `image` in place.
pub fn activate(_target: Target, activation: Activation, mut image: ImageMut<'_>) {
    image.for_each_rows(|mut rows| {
        for row in 0..rows.count() {
            for x in rows.row_mut::<f32>(row) {
                *x = match activation {
                    Activation::Clamp(clamp) => x.clamp(clamp.min, clamp.max),
                    Activation::Sigmoid => 1.0 / (1.0 + (-*x).exp()),
                    _ => unimplemented!(),
                }
            }
        }
    });
}
