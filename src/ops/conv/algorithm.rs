//! The packed form of a convolution on images.

use super::call::{Convolution, Layer};
use super::dense::Dense;
use super::depthwise::Depthwise;
use crate::{Context, Result};

#[derive(Clone)]
pub(super) enum Algorithm {
    Dense(Dense),
    Depthwise(Depthwise),
}

impl Algorithm {
    pub fn new(layer: &Layer<'_>) -> Result<Self> {
        if Depthwise::suits(layer) {
            Depthwise::new(layer).map(Self::Depthwise)
        } else {
            Dense::new(layer).map(Self::Dense)
        }
    }

    pub fn is_winograd(&self) -> bool {
        matches!(self, Self::Dense(dense) if dense.is_winograd())
    }

    #[inline]
    pub fn run(&self, cx: &mut Context, call: Convolution<'_, '_>) -> Result<()> {
        match self {
            Self::Dense(dense) => dense.run(cx, call),
            Self::Depthwise(depthwise) => depthwise.run(cx, call),
        }
    }
}
