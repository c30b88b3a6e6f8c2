//! How a layer's weights are packed, and how its calls run.

use super::blocks::Pass;
use crate::base::tuning::int8_linear as tuning;
use crate::base::{CACHE_LINE, Scratch};
use crate::gemm::ROW_GRAIN;
use crate::int8::product::{Form, Packing, WORD};
use crate::int8::{Parameters, Rescaling, Task};
use crate::simd::Target;

/// How rows meet the weights. Both give the same sums.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LinearKernel {
    /// A single one, as fast as the weights can be fetched.
    OneRow,
    /// In the register tiles of convolutions.
    Tiles,
}

impl LinearKernel {
    /// The kernel for so many rows.
    #[inline]
    pub fn select(rows: usize) -> Self {
        if rows == 1 { Self::OneRow } else { Self::Tiles }
    }
}

/// A layer, and the target that its weights are packed for.
#[derive(Clone, Copy, Debug)]
pub struct LinearPlan {
    pub(super) target: Target,
    pub(super) inputs: usize,
    pub(super) outputs: usize,
    pub(super) packing: Packing,
    /// The bytes between rows in the form of the products.
    pub(super) row_pitch: usize,
    /// The most rows that one pass over the weights serves.
    pub(super) block_rows: usize,
}

/// What [`LinearPlan::pack`] has made, and the layer's parameters.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct LinearWeights<'a> {
    pub packed: &'a [i8],
    /// The sum of `weight - zero_point` for each output.
    pub totals: &'a [i32],
    pub parameters: Parameters<'a>,
}

impl LinearPlan {
    /// If it `has_small_weights`, they [`are_small`](crate::int8::are_small). Panics if there are no outputs.
    pub fn new(target: Target, [inputs, outputs]: [usize; 2], has_small_weights: bool) -> Self {
        assert!(outputs > 0);
        let form = Form::of(target, has_small_weights);
        let packing = Packing::new(target, form, [1, outputs], inputs.div_ceil(form.per_step()));
        // An odd number of lines spreads the rows over the sets of the cache.
        let row_pitch = (packing.steps.div_ceil(CACHE_LINE / WORD) | 1).saturating_mul(CACHE_LINE);
        let rows = (tuning::block(target.caches()) / row_pitch).clamp(2 * ROW_GRAIN, tuning::MAX_BLOCK_ROWS);
        Self { target, inputs, outputs, packing, row_pitch, block_rows: rows / ROW_GRAIN * ROW_GRAIN }
    }

    /// The target that the weights are packed for.
    #[inline]
    pub fn target(&self) -> Target {
        self.target
    }

    /// The numbers of inputs and of outputs.
    #[inline]
    pub fn size(&self) -> [usize; 2] {
        [self.inputs, self.outputs]
    }

    /// The number of packed weights. Saturates.
    #[inline]
    pub fn packed_len(&self) -> usize {
        self.packing.packed_len()
    }

    /// The outputs of a panel, at whose multiples a task may start.
    #[inline]
    pub fn grain(&self) -> usize {
        self.packing.panels.grain()
    }

    /// The fewest rows on which the plan is efficient.
    #[inline]
    pub fn fewest_rows(&self) -> usize {
        self.block_rows
    }

    /// Packs the rows of `weights` for the panel whose outputs start at `first`. They are `i8` once they are xored
    /// with `flip`, and `packed` starts as zeros. Returns whether their sums fit an `i32` for every input.
    pub fn pack(
        &self,
        first: usize,
        (weights, flip): (&[u8], u8),
        zero_points: Option<&[i32]>,
        (packed, totals): (&mut [i8], &mut [i32]),
    ) -> bool {
        const LARGEST_TOTAL: usize = i32::MAX as usize / 255;
        let mut fits = true;
        for panel in self.packing.panels.within(first..self.outputs.min(first + self.grain())) {
            for (column, output) in panel.channels.clone().enumerate() {
                let weights = &weights[column * self.inputs..][..self.inputs];
                let zero_point = zero_points.map_or(0, |points| points[output]);
                let total = self.packing.place(packed, &panel, [0, column], weights, flip);
                totals[output] = total.wrapping_sub(zero_point.wrapping_mul(self.inputs as i32));
                let magnitude = |weight: &u8| u64::from(zero_point.abs_diff(((weight ^ flip) as i8).into()));
                fits &= self.inputs <= LARGEST_TOTAL / 255
                    || weights.iter().map(magnitude).sum::<u64>() <= LARGEST_TOTAL as u64;
            }
        }
        fits
    }

    /// Roughly the time for a task whose output has the given size.
    pub fn cycles(&self, [height, width, outputs]: [usize; 3]) -> f32 {
        let vectors = outputs.div_ceil(self.target.lanes()) as f32;
        let row = vectors * self.packing.form.cycles(self.packing.steps) + self.inputs as f32 / 4.0;
        // Memory beyond a core's own cache delivers several bytes a cycle.
        height as f32 * (width as f32 * row + outputs as f32 * self.inputs as f32 / 8.0)
    }

    /// The bytes that so many `rows` take in the form of the products. Saturates.
    #[inline]
    pub(super) fn block_bytes(&self, rows: usize) -> usize {
        self.row_pitch.saturating_mul(rows).saturating_add(Form::SLACK)
    }

    /// The scratch that [`Self::run`] needs for an output of at most this size. Saturates.
    #[inline]
    pub fn scratch_bytes(&self, [_, width, _]: [usize; 3]) -> usize {
        Pass::scratch_bytes(self, width.min(self.block_rows))
    }

    /// Computes a task, whose pixels are the rows. Panics unless its images are interleaved and fit the plan, and
    /// unless an input of floats has an output of floats.
    pub fn run(
        &self,
        weights: LinearWeights<'_>,
        rescaling: &Rescaling,
        task: Task<'_>,
        scratch: Scratch<'_>,
    ) {
        Pass::run(self, weights, rescaling, task, scratch);
    }
}
