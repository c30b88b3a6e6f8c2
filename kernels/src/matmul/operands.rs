//! What a kernel is given: `output = clamp(bias + scale * left * right + addend)`.

use std::ops::Range;

use super::matrix::Matrix;
use super::weights::WeightLayout;
use crate::base::{Addend, Clamp, Image, ImageMut};
use crate::gemm::{MAX_WIDTH, NO_BIAS};
use crate::stage::Sink;

/// The right operand, with all of its columns.
#[derive(Clone, Copy)]
pub enum Right<'a> {
    /// A matrix for each of the left operand's, and a factor for all products.
    Matrices(Image<'a>, f32),
    /// What [`WeightLayout::pack`] has written.
    Weights(&'a WeightLayout, &'a [u8]),
}

/// One product, for some of the right operand's columns.
pub(super) struct Operands<'a> {
    left: Matrix<'a>,
    right: Right<'a>,
    /// Which of the right operand's matrices it is.
    index: usize,
    columns: Range<usize>,
    sink: Sink,
    output_pitch: isize,
}

impl<'a> Operands<'a> {
    /// Panics unless `output` is one matrix of adjacent `f32` columns, and the sizes fit together.
    #[inline]
    pub fn new(
        left: Matrix<'a>,
        (right, index): (Right<'a>, usize),
        first_column: usize,
        (output, addend, clamp): (&'a mut ImageMut<'_>, Addend<Image<'a>>, Clamp),
    ) -> Self {
        let ([rows, depth], columns) = (left.size(), first_column..first_column + output.channels());
        let right_size = match right {
            Right::Matrices(image, _) => [image.width(), image.channels()],
            Right::Weights(layout, _) => layout.size(),
        };
        assert!(output.is_interleaved_f32() && output.size()[..2] == [1, rows]);
        assert!(right_size[0] == depth && columns.end <= right_size[1]);
        let (sink, output_pitch) = (Sink::new(output, addend, clamp), output.strides().column);
        Self { left, right, index, columns, sink, output_pitch }
    }

    #[inline(always)]
    pub fn left(&self) -> Matrix<'a> {
        self.left
    }

    #[inline(always)]
    pub fn right(&self) -> Right<'a> {
        self.right
    }

    /// The right operand as a matrix. Panics if it is packed in panels.
    #[inline]
    pub fn right_matrix(&self) -> Matrix<'a> {
        match self.right {
            Right::Matrices(image, _) => Matrix::of(image, self.index),
            Right::Weights(layout, packed) => layout.matrix(packed),
        }
    }

    /// The right operand of the next product in the batch, if that is another.
    #[inline]
    pub fn next_right_matrix(&self) -> Option<Matrix<'a>> {
        let Right::Matrices(image, _) = self.right else { return None };
        (self.index + 1 < image.height() && image.strides().row != 0)
            .then(|| Matrix::of(image, self.index + 1))
    }

    /// The columns of the right operand that the output has.
    #[inline(always)]
    pub fn columns(&self) -> Range<usize> {
        self.columns.clone()
    }

    #[inline(always)]
    pub fn scale(&self) -> f32 {
        if let Right::Matrices(_, scale) = self.right { scale } else { 1.0 }
    }

    /// The biases of the columns from `first` on, and a panel's width of zeros. Empty if there are none.
    #[inline(always)]
    pub fn biases(&self, first: usize) -> &'a [f32] {
        match self.right {
            Right::Matrices(..) => &[],
            Right::Weights(layout, packed) => &layout.biases(packed)[first..],
        }
    }

    /// The biases of a panel that starts at column `first`.
    #[inline(always)]
    pub fn bias(&self, first: usize) -> &'a [f32; MAX_WIDTH] {
        self.biases(first).first_chunk().unwrap_or(&NO_BIAS)
    }

    /// The output from `row` and from the right operand's `column` on.
    #[inline(always)]
    pub fn sink(&self, row: usize, column: usize) -> Sink {
        self.sink.offset(row as isize * self.output_pitch + (column - self.columns.start) as isize)
    }

    /// The distance from a row of the output to the next.
    #[inline(always)]
    pub fn output_pitch(&self) -> isize {
        self.output_pitch
    }
}
