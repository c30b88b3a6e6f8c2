//! The loops around the tile. A block of rows stays in the second-level cache, and a part of a panel in the first.
//!
//! ```text
//! for block in rows:                        which is copied or quantised here
//!     for panel in weights, part in panel, strip in block:
//!         sums += product(strip, part)      and after the last part, finish them
//! ```

use std::ops::Range;

use pulp::{Simd, WithSimd};

use super::rows::{Conversion, RowScale};
use super::to_floats::ToFloats;
use super::{LinearPlan, LinearWeights};
use crate::base::tuning::int8_linear::{self as tuning, STRIP};
use crate::base::{Arrangement, Image, ImageMut, Scratch, even_part, parts};
use crate::gemm::{Lookahead, MAX_WIDTH, Panel, ROW_GRAIN, Row, STEPS_PER_FETCH};
use crate::int8::dense::zero_points;
use crate::int8::epilogue::{Epilogue, Sums};
use crate::int8::product::{Product, Run, WORD, tile_height};
use crate::int8::task::lies_like;
use crate::int8::{Rescaling, Task};
use crate::simd::{I32s, Kernel};

/// One block of rows, checked and converted, and what it needs to pass over the weights.
pub(super) struct Pass<'a> {
    plan: &'a LinearPlan,
    weights: LinearWeights<'a>,
    rescaling: &'a Rescaling,
    block: &'a [u8],
    rows: &'a [Row],
    /// Of each row, if the input is of floats.
    scales: Option<&'a [RowScale]>,
    residual: Option<Image<'a>>,
    output: ImageMut<'a>,
    outputs: Range<usize>,
    /// The sum of the inputs of each row, if the weights have zero points.
    totals: &'a mut [i32],
    start: &'a mut [i32],
    sums: &'a mut [i32],
}

impl Pass<'_> {
    #[inline]
    pub fn scratch_bytes(plan: &LinearPlan, rows: usize) -> usize {
        let tables = Scratch::bytes_for::<Row>(rows)
            + Scratch::bytes_for::<RowScale>(rows)
            + Scratch::bytes_for::<i32>(rows)
            + Scratch::bytes_for::<i32>((1 + rows) * MAX_WIDTH);
        Scratch::bytes_for::<u8>(plan.block_bytes(rows)).saturating_add(tables)
    }

    /// [`LinearPlan::run`].
    pub fn run(
        plan: &LinearPlan,
        weights: LinearWeights<'_>,
        rescaling: &Rescaling,
        Task { input, residual, mut output, first_channel, .. }: Task<'_>,
        mut scratch: Scratch<'_>,
    ) {
        let ([height, width, outputs], takes_floats) = (output.size(), input.dtype().is_float());
        assert!(weights.packed.len() == plan.packed_len() && (!takes_floats || output.dtype().is_float()));
        assert!(
            output.is(Arrangement::Interleaved) && residual.is_none_or(|own| lies_like(&own, &output.view()))
        );
        let most = even_part(width, plan.block_rows, ROW_GRAIN).min(width);
        let (rows, scales, totals) = (scratch.take::<Row>(most), scratch.take(most), scratch.take(most));
        let (start, sums) = scratch.take((1 + most) * MAX_WIDTH).split_at_mut(MAX_WIDTH);
        let block = scratch.take(plan.block_bytes(most));
        for (index, row) in rows.iter_mut().enumerate() {
            *row = [(index * plan.row_pitch) as isize, output.strides().column.wrapping_mul(index as isize)];
        }
        for y in 0..height {
            for part in parts(width, most) {
                let input = input.crop(y..y + 1, part.clone());
                Conversion { plan, input, flip: rescaling.input.flip, block, scales }.dispatch(plan.target);
                Pass {
                    plan,
                    weights,
                    rescaling,
                    block,
                    rows: &rows[..part.len()],
                    scales: takes_floats.then_some(scales),
                    residual: residual.map(|residual| residual.crop(y..y + 1, part.clone())),
                    output: output.reborrow().crop(y..y + 1, part),
                    outputs: first_channel..first_channel + outputs,
                    totals,
                    start,
                    sums,
                }
                .dispatch(plan.target);
            }
        }
    }

    /// Sets what the sums of `panel` start at: the bias, less what a zero point that all rows share adds to them.
    #[inline(always)]
    fn set_start<S: Simd>(&mut self, simd: S, panel: &Panel) {
        let zero_point = self.plan.packing.form.zero_point(self.rescaling.input);
        let zero_point = I32s::splat(simd, if self.scales.is_some() { 0 } else { zero_point });
        let bias = self.weights.parameters.bias[panel.channels.clone()].chunks(S::F32_LANES);
        let totals = self.weights.totals[panel.channels.clone()].chunks(S::F32_LANES);
        for ((bias, totals), start) in bias.zip(totals).zip(self.start.chunks_exact_mut(S::F32_LANES)) {
            // SAFETY: each pointer comes with the length of its slice, and `start` holds a vector.
            unsafe {
                let bias = I32s::read_partial(simd, bias.as_ptr(), bias.len());
                let totals = I32s::read_partial(simd, totals.as_ptr(), totals.len());
                (bias - totals * zero_point).write(start.as_mut_ptr());
            }
        }
    }

    /// Fetches the weights that follow some `steps` of `panel`, while the rows pass over those.
    #[inline(always)]
    fn lookahead<S: Simd>(&self, panel: &Panel, steps: &Range<usize>) -> Lookahead {
        let [first, end] = [steps.start, steps.end].map(|step| self.plan.packing.position(panel, step));
        let next = &self.weights.packed[end..];
        let tiles = self.rows.len().div_ceil(tile_height::<S>(panel.pitch / S::F32_LANES));
        Lookahead::new(
            next.as_ptr().cast(),
            next.len().min(end - first) / WORD,
            tiles * steps.len() / STEPS_PER_FETCH,
        )
    }

    /// Writes the outputs of `panel` for a `strip` of the rows, whose sums start `at` that place.
    #[inline(always)]
    fn finish<S: Simd>(&mut self, simd: S, panel: &Panel, strip: Range<usize>, at: usize) {
        let (target, rescaling, pitch) = (self.plan.target, self.rescaling, panel.pitch);
        let parameters = self.weights.parameters.select(panel.channels.clone());
        let (totals, sums) = (&self.totals[strip.clone()], &mut self.sums[at..][..strip.len() * pitch]);
        let outputs = panel.channels.start - self.outputs.start..panel.channels.end - self.outputs.start;
        let residual = self.residual.map(|own| own.crop(0..1, strip.clone()).select(outputs.clone()));
        let mut output = self.output.reborrow().crop(0..1, strip.clone()).select(outputs);
        if output.dtype().is_float() {
            let weight_totals = &self.weights.totals[panel.channels.clone()];
            let scales = self.scales.map(|scales| &scales[strip]);
            return ToFloats {
                target,
                parameters,
                rescaling,
                weight_totals,
                scales,
                totals,
                sums,
                residual,
                output,
            }
            .call(simd);
        }
        if let Some(points) = parameters.zero_points {
            zero_points::subtract(simd, points, totals, sums, pitch);
        }
        let sums =
            Sums { values: sums, pitch, rows: &self.rows[..strip.len()], channels: 0..output.channels() };
        // SAFETY: the offsets of the first rows lead to the pixels of any strip, in the residual too.
        unsafe {
            Epilogue::of_images(target, parameters, rescaling, &mut output, residual).finish(simd, sums)
        }
    }
}

impl WithSimd for Pass<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(mut self, simd: S) {
        let (plan, packing, rows) = (self.plan, &self.plan.packing, self.rows);
        let (form, input, all) = (packing.form, self.block.as_ptr(), packing.steps);
        // A single tile meets each weight once, wherever it lies.
        let cached = tuning::panel_part(plan.target.caches()) / (plan.grain() * form.per_step());
        let most = even_part(all, if rows.len() > STRIP { cached } else { all }, 4);
        for panel in packing.panels.within(self.outputs.clone()) {
            self.set_start(simd, &panel);
            let product = Product {
                rows,
                input,
                runs: &[Run { offset: 0, first: 0, steps: all }][..all.min(1)],
                panel: self.weights.packed[packing.position(&panel, 0)..].as_ptr(),
                pitch: panel.pitch,
                start: None,
                sums: std::ptr::null_mut(),
            };
            if self.weights.parameters.zero_points.is_some() && panel.channels.start == self.outputs.start {
                let spare = all * form.per_step() - plan.inputs;
                // SAFETY: the block holds every step of these rows.
                unsafe { zero_points::sum_inputs(simd, form, &product, spare, self.totals) };
            }
            // Without inputs there is still a bias to finish.
            for first in (0..all.max(1)).step_by(most) {
                let steps = first..all.min(first + most);
                let runs = &[Run { offset: (first * WORD) as isize, first, steps: steps.len() }];
                let mut ahead = self.lookahead::<S>(&panel, &steps);
                for strip in parts(rows.len(), STRIP) {
                    let at = if most < all { strip.start * panel.pitch } else { 0 };
                    let sums = self.sums[at..][..strip.len() * panel.pitch].as_mut_ptr();
                    let start = (first == 0).then_some(self.start.as_ptr());
                    let product = Product { rows: &rows[strip.clone()], runs, start, sums, ..product };
                    // SAFETY: the block and the panel hold these steps, and the sums have room for the strip.
                    unsafe { product.compute(simd, form, &mut ahead) };
                    if steps.end == all {
                        self.finish(simd, &panel, strip, at);
                    }
                }
            }
        }
    }
}
