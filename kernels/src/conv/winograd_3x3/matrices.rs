//! The weights of a panel, as one matrix for each point.
//!
//! Without fused multiply-add, expanding compact weights for every quad of patches adds a third to the
//! arithmetic. So for several quads, a row of six points is expanded once, in scratch.

use pulp::{Simd, WithSimd};

use super::weights::RECIPES;
use super::{Expansion, Winograd};
use crate::base::Scratch;
use crate::simd::{Capable, F32s, Kernel, anchored};

/// Gives out a panel's matrices, in the order of their points.
pub(super) struct Matrices<'a> {
    inputs: usize,
    /// Room for six of them, or none if they are packed.
    expanded: &'a mut [f32],
}

impl<'a> Matrices<'a> {
    #[inline(always)]
    fn scratch_len(winograd: &Winograd) -> usize {
        let Winograd { target, filter, expansion, panels, .. } = winograd;
        if *expansion == Expansion::InScratch {
            6 * filter.inputs * panels.vectors() * target.lanes()
        } else {
            0
        }
    }

    pub fn scratch_bytes(winograd: &Winograd) -> usize {
        Scratch::bytes_for::<f32>(Self::scratch_len(winograd))
    }

    #[inline(always)]
    pub fn new(winograd: &Winograd, scratch: &mut Scratch<'a>) -> Self {
        Self { inputs: winograd.filter.inputs, expanded: scratch.take(Self::scratch_len(winograd)) }
    }

    /// The matrix of `point`, where `weights` start with those of a panel of `pitch`.
    #[inline(always)]
    pub fn next<'m, S: Simd>(
        &'m mut self,
        simd: S,
        weights: &'m [f32],
        pitch: usize,
        point: usize,
    ) -> &'m [f32] {
        let len = self.inputs * pitch;
        if const { !S::CAPABILITIES.fused_multiply_add && !S::IS_SCALAR } && !self.expanded.is_empty() {
            if point.is_multiple_of(6) {
                let (bases, matrices) = (&weights[..9 * len], &mut self.expanded[..6 * len]);
                ExpandRow { bases, pitch, row: point / 6, matrices }.call(simd);
            }
            &self.expanded[point % 6 * len..][..len]
        } else {
            &weights[point * len..][..len]
        }
    }
}

/// Fills the six `matrices` of a `row` of points. `bases` have nine rows of `pitch` for each input channel.
struct ExpandRow<'a> {
    bases: &'a [f32],
    pitch: usize,
    row: usize,
    matrices: &'a mut [f32],
}

impl WithSimd for ExpandRow<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        match self.pitch / S::F32_LANES {
            1 => self.expand::<S, 1>(simd),
            2 => self.expand::<S, 2>(simd),
            _ => self.expand::<S, 3>(simd),
        }
    }
}

impl ExpandRow<'_> {
    #[inline(always)]
    fn expand<S: Simd, const VECTORS: usize>(self, simd: S) {
        let (Self { bases, pitch: given, row, matrices }, pitch) = (self, VECTORS * S::F32_LANES);
        let ((main, other, scale), len) = (RECIPES[row], matrices.len() / 6);
        assert!(given == pitch && bases.len() == 9 * len && len.is_multiple_of(pitch));
        for first in (0..len).step_by(pitch) {
            // SAFETY: the input channel has nine rows of bases, and a row in each matrix.
            unsafe {
                let [main, other] =
                    [main, other].map(|y| anchored(bases.as_ptr().add(9 * first + 3 * y * pitch)));
                let to = anchored(matrices.as_mut_ptr().add(first)).cast_mut();
                for column in (0..VECTORS).map(|j| j * S::F32_LANES) {
                    let read = |from: *const f32, x: usize| F32s::read(simd, from.add(x * pitch + column));
                    let basis = [0, 1, 2].map(|x| read(other, x).mul_add(scale, read(main, x)));
                    for (point, (main, other, scale)) in RECIPES.into_iter().enumerate() {
                        basis[other].mul_add(scale, basis[main]).write(to.add(point * len).add(column));
                    }
                }
            }
        }
    }
}
