//! Choosing a product's kernel.
//!
//! A product sums in one of two orders, which its size alone decides. Most add a chunk's products one
//! after another, so that vectors can span columns. A thin one adds them in strands, so that vectors can
//! span the depth too, and its large operand is read where it lies in either order.

use super::matrix::Matrix;
use super::operands::Right;
use crate::base::Image;
use crate::base::order::matmul::is_thin;
use crate::base::tuning::matmul::MAX_STREAMED_ROWS;
use crate::simd::Target;

/// Which kernel serves a product.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MatmulKernel {
    /// Register tiles over panels of the right operand.
    Tiles,
    /// A few rows over packed weights, which are read once and in their own type.
    Streamed,
    /// A thin product whose large operand is adjacent along the depth.
    Dots,
    /// The same from a copy, as that operand is adjacent along neither axis.
    CopiedDots,
    /// A thin product whose large operand is adjacent across the depth.
    Strands,
}

impl MatmulKernel {
    /// The kernels that a target can select.
    pub fn on(_: Target) -> impl Iterator<Item = Self> {
        [Self::Tiles, Self::Streamed, Self::Dots, Self::CopiedDots, Self::Strands].into_iter()
    }
}

/// What a thin product has few of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Few {
    Rows,
    Columns,
}

impl Few {
    /// For one matrix of `rows`. The rows of a linear layer are a batch, and so decide nothing.
    #[inline]
    pub fn of(rows: usize, right: Right<'_>) -> Option<Self> {
        match right {
            Right::Weights(layout, _) => layout.is_thin().then_some(Self::Columns),
            Right::Matrices(image, _) => {
                let (depth, columns) = (image.width(), image.channels());
                is_thin(rows.min(columns), depth).then_some(if rows <= columns {
                    Self::Rows
                } else {
                    Self::Columns
                })
            }
        }
    }
}

/// For tasks of at most `rows`.
#[inline]
pub(super) fn select(few: Option<Few>, rows: usize, left: Image<'_>, right: Right<'_>) -> MatmulKernel {
    let lines = match (few, right) {
        (None, Right::Weights(..)) if rows <= MAX_STREAMED_ROWS => return MatmulKernel::Streamed,
        (None, _) => return MatmulKernel::Tiles,
        (Some(Few::Rows), Right::Matrices(image, _)) => Matrix::of(image, 0).transposed(),
        (Some(_), _) => Matrix::of(left, 0),
    };
    match (lines.lies_in_rows(), lines.transposed().lies_in_rows()) {
        (true, _) => MatmulKernel::Dots,
        (_, true) => MatmulKernel::Strands,
        _ => MatmulKernel::CopiedDots,
    }
}
