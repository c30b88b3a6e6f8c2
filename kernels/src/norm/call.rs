//! What a call asks for.

use super::axes::{Axes, Axis};
use crate::base::{Activation, DType};

/// The places of the operands in a call, and of their strides in an axis.
pub(super) const OUTPUT: usize = 0;
pub(super) const INPUT: usize = 1;
pub(super) const RESIDUAL: usize = 2;
pub(super) const SCALE: usize = 3;
pub(super) const BIAS: usize = 4;
pub(super) const OPERANDS: usize = 5;

/// What a line is divided by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Statistic {
    /// `sqrt(variance + epsilon)`, after the mean is subtracted.
    Deviation,
    /// `sqrt(mean(x²) + epsilon)`.
    RootMeanSquare,
    /// `max(sum(|x|), epsilon)`.
    L1,
    /// `max(sqrt(sum(x²)), epsilon)`.
    L2,
}

/// What becomes of the residual.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Residual {
    /// There is none.
    None,
    /// It is added to the input, and the sum is not rounded to their type.
    Added,
    /// The input is added onto it, and it is then normalised.
    Updated,
}

/// The first element of a tensor.
#[derive(Clone, Copy, Debug)]
pub struct Operand {
    /// Its address.
    pub first: *mut u8,
    /// Its type.
    pub dtype: DType,
}

// SAFETY: an operand is an address, which only unsafe code follows.
unsafe impl Sync for Operand {}

/// One normalisation of a tensor that is not empty.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub struct NormCall {
    pub statistic: Statistic,
    pub epsilon: f32,
    pub activation: Activation,
    pub residual: Residual,
    /// The output, the input and the residual, which have one type. Without a residual, the third is ignored.
    pub tensors: [Operand; 3],
    /// The scale and the bias. They vary by channel if there are channels, and otherwise along a line.
    pub parameters: [Option<Operand>; 2],
    /// The axes from line to line, but for the channels, in the order of the output's memory.
    pub across: Axes,
    /// The channels of a group norm, and how many of them form a group.
    pub channels: Option<(Axis, usize)>,
    /// The axes within a line, in the order of its sum.
    pub along: Axes,
}

impl NormCall {
    /// The operand that is measured.
    #[inline(always)]
    pub(super) fn source(&self) -> usize {
        if self.residual == Residual::Updated { RESIDUAL } else { INPUT }
    }

    /// The lines that share their statistics.
    #[inline(always)]
    pub(super) fn group(&self) -> usize {
        self.channels.map_or(1, |(_, group)| group)
    }
}
