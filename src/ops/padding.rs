//! The padding that a window sees around its input.

use super::window::MAX_WINDOW;
use crate::Result;
use crate::error::ensure;
use crate::tensor::{MAX_AXES, with_three_axes};

/// The padding around the input of a convolution or a pool, at most 2^24 on a side. The default is
/// [`Padding::none`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Padding(Rule);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Rule {
    All(usize),
    /// By depth, height and width, of which the last `axes` are given. Some sides differ.
    Sides {
        axes: usize,
        before: [usize; 3],
        after: [usize; 3],
    },
    SameUpper,
    SameLower,
}

/// The padding of one axis.
#[derive(Clone, Copy)]
pub(super) enum Side {
    /// Before the input, and after it.
    Explicit([usize; 2]),
    /// `upper` says whether an odd one goes to the end.
    Same { upper: bool },
}

impl Padding {
    /// No padding: ONNX's `pads` of zero.
    ///
    /// That is also ONNX's `VALID`, except in ceil mode. There `VALID` still keeps every window inside the
    /// input, while this lets the last one overhang it. For `VALID`, leave ceil mode off.
    pub const fn none() -> Self {
        Self::all(0)
    }

    /// The same amount on both sides of every axis of the window.
    pub const fn all(amount: usize) -> Self {
        Self(Rule::All(amount))
    }

    /// The amounts `before` and `after` the input along each of one, two or three axes: the two halves of
    /// ONNX's `pads`. A causal 1-D convolution of three taps has `Padding::sides([2], [0])`.
    pub const fn sides<const AXES: usize>(before: [usize; AXES], after: [usize; AXES]) -> Self {
        let mut axis = 0;
        while axis < AXES && before[axis] == before[0] && after[axis] == before[0] {
            axis += 1;
        }
        Self(if axis == AXES {
            Rule::All(before[0])
        } else {
            Rule::Sides { axes: AXES, before: with_three_axes(before, 0), after: with_three_axes(after, 0) }
        })
    }

    /// For two axes: `[vertical, horizontal]`, each on both sides, as in PyTorch.
    pub const fn symmetric(amounts: [usize; 2]) -> Self {
        Self::sides(amounts, amounts)
    }

    /// For two axes: `[top, left, bottom, right]`, as in ONNX's `pads`.
    pub const fn explicit([top, left, bottom, right]: [usize; 4]) -> Self {
        Self::sides([top, left], [bottom, right])
    }

    /// Enough for `ceil(input / stride)` outputs, with the odd one at the end: TensorFlow's `SAME`.
    pub const fn same_upper() -> Self {
        Self(Rule::SameUpper)
    }

    /// Enough for `ceil(input / stride)` outputs, with the odd one at the start.
    pub const fn same_lower() -> Self {
        Self(Rule::SameLower)
    }

    /// Checks that this suits a window of so many `axes`.
    pub(super) fn validate(&self, axes: usize) -> Result<()> {
        let (given, before, after) = match self.0 {
            Rule::All(amount) => (axes, [amount; 3], [amount; 3]),
            Rule::Sides { axes, before, after } => (axes, before, after),
            Rule::SameUpper | Rule::SameLower => return Ok(()),
        };
        let sides = || [&before[MAX_AXES - given..], &after[MAX_AXES - given..]].concat();
        ensure!(
            given == axes,
            Argument,
            "padding {:?} is for a {given}-D window, but this one is {axes}-D; see Padding::sides",
            sides()
        );
        let within = before.iter().chain(&after).all(|&side| side <= MAX_WINDOW);
        ensure!(within, TooLarge, "padding is {:?}, but the limit is {MAX_WINDOW}", sides());
        Ok(())
    }

    /// The same padding, with that of the depth and the height swapped.
    pub(super) fn turned(mut self) -> Self {
        if let Rule::Sides { before, after, .. } = &mut self.0 {
            before.swap(0, 1);
            after.swap(0, 1);
        }
        self
    }

    /// The padding of the depth, the height or the width, if the window has that `axis`.
    #[inline]
    pub(super) fn along(&self, axis: usize) -> Side {
        match self.0 {
            Rule::All(amount) => Side::Explicit([amount; 2]),
            Rule::Sides { before, after, .. } => Side::Explicit([before[axis], after[axis]]),
            Rule::SameUpper => Side::Same { upper: true },
            Rule::SameLower => Side::Same { upper: false },
        }
    }
}

impl Default for Padding {
    fn default() -> Self {
        Self::none()
    }
}
