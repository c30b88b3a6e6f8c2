//! The exponentials of lines, as terms that are summed without being stored.

use crate::math::exp_nonpositive;
use crate::reduce::ordered::Terms;
use crate::reduce::reduction::Reduction;

/// `exp(x - peak)` for each `x` of `lines`.
#[derive(Clone, Copy)]
pub(super) struct Exponentials<T: Terms> {
    pub lines: T,
    pub peak: T::Vector,
}

impl<T: Terms> Terms for Exponentials<T> {
    type Vector = T::Vector;
    const STRANDS: usize = T::STRANDS;

    #[inline(always)]
    fn len(self) -> usize {
        self.lines.len()
    }

    /// The filler is always zero.
    #[inline(always)]
    unsafe fn read<const WHOLE: bool>(self, at: usize, _: f32) -> T::Vector {
        // SAFETY: the lines have the same length.
        exp_nonpositive(unsafe { self.lines.read::<WHOLE>(at, f32::NEG_INFINITY) } - self.peak)
    }

    #[inline(always)]
    fn splat(self, value: f32) -> T::Vector {
        self.lines.splat(value)
    }

    #[inline(always)]
    fn fold_strands<R: Reduction>(strands: T::Vector) -> T::Vector {
        T::fold_strands::<R>(strands)
    }
}
