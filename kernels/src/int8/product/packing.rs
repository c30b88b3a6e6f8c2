//! Where the weights lie. A panel has a row for each step, and a row has the step's weights of each column in turn:
//!
//! ```text
//! step 0   a0 a1 a2 a3  b0 b1 b2 b3  ...      for words of bytes; two to a column for pairs
//! step 1   a4 a5 a6 a7  b4 b5 b6 b7  ...
//! ```
//!
//! A paired panel has two steps of each column in turn, in the room of their two rows.

use super::Form;
use crate::gemm::{Panel, Panels};
use crate::simd::Target;

/// The layout of a layer's packed weights. What no weight fills is zero.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Packing {
    pub form: Form,
    pub panels: Panels,
    /// The rows of a panel.
    pub steps: usize,
}

impl Packing {
    /// For `groups` of `outputs` columns each.
    pub fn new(target: Target, form: Form, [groups, outputs]: [usize; 2], steps: usize) -> Self {
        Self { form, panels: Panels::new([groups, outputs], target, false), steps }
    }

    /// The bytes of all panels. Saturates.
    #[inline]
    pub fn packed_len(&self) -> usize {
        self.panels.total_pitch().saturating_mul(self.steps).saturating_mul(self.form.per_step())
    }

    /// Where the row `step` of `panel` starts.
    #[inline(always)]
    pub fn position(&self, panel: &Panel, step: usize) -> usize {
        (panel.start * self.steps + step * panel.pitch) * self.form.per_step()
    }

    /// Packs `weights` of one `column` of `panel`, from the start of `step` on. They are `i8` once they are
    /// xored with `flip`. Returns their sum, which wraps.
    pub fn place(
        &self,
        packed: &mut [i8],
        panel: &Panel,
        [step, column]: [usize; 2],
        weights: &[u8],
        flip: u8,
    ) -> i32 {
        let to = &mut packed[self.position(panel, step) + column * self.form.per_step()..];
        match self.form {
            Form::Bytes | Form::SmallBytes => scatter::<4>(weights, flip, to.as_chunks_mut().0, panel.pitch),
            Form::Pairs => scatter::<2>(weights, flip, to.as_chunks_mut().0, panel.pitch),
        }
        total(weights, flip)
    }

    /// [`Self::place`] in a paired panel, from an even `step` on.
    pub fn place_paired(
        &self,
        packed: &mut [i8],
        panel: &Panel,
        [step, column]: [usize; 2],
        weights: &[u8],
        flip: u8,
    ) -> i32 {
        scatter::<8>(
            weights,
            flip,
            packed[self.position(panel, step) + 8 * column..].as_chunks_mut().0,
            panel.pitch,
        );
        total(weights, flip)
    }
}

fn total(weights: &[u8], flip: u8) -> i32 {
    weights.iter().fold(0, |sum, weight| sum.wrapping_add(i32::from((weight ^ flip) as i8)))
}

fn scatter<const PER_STEP: usize>(weights: &[u8], flip: u8, to: &mut [[i8; PER_STEP]], pitch: usize) {
    let (steps, rest) = weights.as_chunks::<PER_STEP>();
    for (step, weights) in steps.iter().enumerate() {
        to[step * pitch] = weights.map(|weight| (weight ^ flip) as i8);
    }
    for (at, weight) in rest.iter().enumerate() {
        to[steps.len() * pitch][at] = (weight ^ flip) as i8;
    }
}
