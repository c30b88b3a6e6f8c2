//! The loops around the tile. A block of rows and a part of a panel stay in the second-level cache.
//!
//! ```text
//! for block in rows:                        which is copied or quantised here
//!     for panel in weights, part in panel, strip in block:
//!         sums += product(strip, part)      and after the last part, finish them
//! ```
//!
//! Meanwhile the tiles fetch the next weights. Where those stay in cache and the rows do not, they fetch the
//! next block instead. Otherwise each also fetches its own outputs, whose stores come all at once.

use std::ops::Range;

use pulp::{Simd, WithSimd};

use super::next_block::NextBlock;
use super::one_row::OneRow;
use super::rows::Conversion;
use super::to_floats::ToFloats;
use super::{LinearKernel, LinearPlan, LinearWeights};
use crate::base::tuning::int8_linear::{self as tuning, ONE_ROW_PANELS, STRIP};
use crate::base::{Activation, Arrangement, DType, Image, ImageMut, Scratch, even_part, parts};
use crate::gemm::{Lookahead, MAX_WIDTH, Panel, ROW_GRAIN, Row, STEPS_PER_FETCH};
use crate::int8::epilogue::{Epilogue, RowScale, ScaledRows, Sums};
use crate::int8::product::{Product, Run, finishes_floats, tile_height, zero_points};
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
    /// What the tiles fetch in place of the weights.
    next_block: Option<NextBlock>,
    /// Whether the output is `f32`, and likely to be beyond the second-level cache.
    is_output_far: bool,
    /// The sum of the inputs of each row, if the weights have zero points.
    totals: &'a mut [i32],
    sums: &'a mut [i32],
}

/// The sums of a block of so many `rows`, and what they start at.
#[inline]
fn sums_len(rows: usize) -> usize {
    (rows + 1).max(ONE_ROW_PANELS) * MAX_WIDTH
}

impl<'a> Pass<'a> {
    #[inline]
    pub fn scratch_bytes(plan: &LinearPlan, rows: usize) -> usize {
        let tables = Scratch::bytes_for::<Row>(rows)
            + Scratch::bytes_for::<RowScale>(rows)
            + Scratch::bytes_for::<i32>(rows)
            + Scratch::bytes_for::<i32>(sums_len(rows));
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
        let (caches, stride) = (plan.target.caches(), output.strides().column);
        let row_bytes = width * (plan.inputs * input.dtype().size() + outputs * output.dtype().size());
        let fetches_rows = tuning::fetches_rows(caches, outputs * plan.inputs, row_bytes);
        let is_output_far = tuning::overflows(caches, outputs * plan.inputs, row_bytes)
            && !fetches_rows
            && output.dtype() == DType::F32;
        let most = if fetches_rows { tuning::SHORT_BLOCK_ROWS } else { plan.block_rows };
        let most = even_part(width, most, ROW_GRAIN).min(width);
        let (rows, scales, totals) = (scratch.take::<Row>(most), scratch.take(most), scratch.take(most));
        let (sums, block) = (scratch.take(sums_len(most)), scratch.take(plan.block_bytes(most)));
        for (index, row) in rows.iter_mut().enumerate() {
            *row = [(index * plan.row_pitch) as isize, stride.wrapping_mul(index as isize)];
        }
        for y in 0..height {
            for part in parts(width, most) {
                let input = input.crop(y..y + 1, part.clone());
                let output = output.reborrow().crop(y..y + 1, part.clone());
                // The first block brings in the weights.
                let next_block = (fetches_rows && part.start > 0 && part.end < width)
                    .then(|| NextBlock::after([output.view(), input], outputs.div_ceil(plan.grain())));
                Conversion { plan, input, flip: rescaling.input.flip, block, scales }.dispatch(plan.target);
                Pass {
                    plan,
                    weights,
                    rescaling,
                    block,
                    rows: &rows[..part.len()],
                    scales: takes_floats.then_some(scales),
                    residual: residual.map(|residual| residual.crop(y..y + 1, part.clone())),
                    next_block,
                    is_output_far,
                    output,
                    outputs: first_channel..first_channel + outputs,
                    totals,
                    sums,
                }
                .dispatch(plan.target);
            }
        }
    }

    /// Sets the first sums to what those of `outputs` start at: the bias, less what a zero point that all rows share
    /// adds to them. Floats have neither.
    #[inline(always)]
    fn set_start<S: Simd>(&mut self, simd: S, outputs: Range<usize>) {
        let zero_point = I32s::splat(simd, self.plan.packing.form.zero_point(self.rescaling.input));
        let (bias, totals) = (&self.weights.parameters.bias[outputs.clone()], &self.weights.totals[outputs]);
        let start = &mut self.sums[..bias.len().next_multiple_of(S::F32_LANES)];
        if self.scales.is_some() {
            return start.fill(0);
        }
        for at in (0..bias.len()).step_by(S::F32_LANES) {
            let len = S::F32_LANES.min(bias.len() - at);
            // SAFETY: both slices have `len` values there, and `start` has a vector.
            unsafe {
                let bias = I32s::read_partial(simd, bias.as_ptr().add(at), len);
                let totals = I32s::read_partial(simd, totals.as_ptr().add(at), len);
                (bias - totals * zero_point).write(start.as_mut_ptr().add(at));
            }
        }
    }

    /// What to fetch while the rows pass over some `steps` of `panel`.
    #[inline(always)]
    fn lookahead<S: Simd>(&mut self, panel: &Panel, steps: &Range<usize>) -> Lookahead {
        let (first, len) = match &mut self.next_block {
            Some(next_block) if steps.start == 0 => next_block.take(),
            Some(_) => return Lookahead::IDLE,
            None => {
                let [first, end] =
                    [steps.start, steps.end].map(|step| self.plan.packing.position(panel, step));
                let next = &self.weights.packed[end..];
                (next.as_ptr().cast(), next.len().min(end - first))
            }
        };
        let tiles = self.rows.len().div_ceil(tile_height::<S>(panel.pitch / S::F32_LANES));
        Lookahead::new(first.cast(), len / size_of::<f32>(), tiles * steps.len() / STEPS_PER_FETCH)
    }

    /// Writes some `outputs` for a `strip` of the rows, whose sums start `at` that place.
    #[inline(always)]
    fn finish<S: Simd>(&mut self, simd: S, outputs: Range<usize>, strip: Range<usize>, at: usize) {
        let (target, rescaling) = (self.plan.target, self.rescaling);
        let (parameters, pitch) =
            (self.weights.parameters.select(outputs.clone()), outputs.len().next_multiple_of(S::F32_LANES));
        let (totals, sums) = (&self.totals[strip.clone()], &mut self.sums[at..][..strip.len() * pitch]);
        let own = outputs.start - self.outputs.start..outputs.end - self.outputs.start;
        let residual = self.residual.map(|residual| residual.crop(0..1, strip.clone()).select(own.clone()));
        let mut output = self.output.reborrow().crop(0..1, strip.clone()).select(own);
        if output.dtype().is_float() {
            let (weight_totals, scales) =
                (&self.weights.totals[outputs], self.scales.map(|scales| &scales[strip]));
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

    #[inline(always)]
    fn one_row<S: Simd>(&mut self, simd: S) {
        let (packing, packed, row) = (&self.plan.packing, self.weights.packed, self.block);
        for part in parts(self.outputs.len(), ONE_ROW_PANELS * self.plan.grain()) {
            let outputs = self.outputs.start + part.start..self.outputs.start + part.end;
            let floats = self.scaled_rows::<S>(outputs.clone());
            if floats.is_none() {
                self.set_start(simd, outputs.clone());
            }
            // SAFETY: a pass runs on the plan's target, and the floats are these outputs.
            unsafe {
                OneRow {
                    packing,
                    packed,
                    is_cached: packed.len() <= self.plan.target.caches().l2,
                    row,
                    outputs: outputs.clone(),
                    sums: self.sums,
                    floats: floats.as_ref(),
                }
                .add(simd)
            };
            if floats.is_none() {
                self.finish(simd, outputs, 0..1, 0);
            }
        }
    }

    /// Where the first row has `output`, if it is `f32`.
    #[inline(always)]
    fn first_float(&self, output: usize) -> *mut f32 {
        self.output.first_byte().cast::<f32>().wrapping_add(output - self.outputs.start)
    }

    /// How sums are finished in their registers, if `outputs` are whole vectors, with floats in and plain `f32` out.
    #[inline(always)]
    fn scaled_rows<S: Simd>(&self, outputs: Range<usize>) -> Option<ScaledRows<'a>> {
        // The one number that changes no other that it is added to.
        static NO_BIAS: [f32; ONE_ROW_PANELS * MAX_WIDTH] = [-0.0; _];
        let parameters = self.weights.parameters.select(outputs.clone());
        let is_plain = self.output.dtype() == DType::F32
            && self.rescaling.activation == Activation::NONE
            && self.residual.is_none()
            && parameters.zero_points.is_none()
            && outputs.len().is_multiple_of(S::F32_LANES);
        self.scales.filter(|_| is_plain).map(|scales| ScaledRows {
            rows: self.rows,
            scales: &scales[..self.rows.len()],
            weight_scales: parameters.scales,
            bias: parameters.float_bias.unwrap_or(&NO_BIAS[..outputs.len()]),
            output: self.first_float(outputs.start),
            weight_totals: &self.weights.totals[outputs],
        })
    }

    /// `whole` has the block's rows and its input.
    #[inline(always)]
    fn tiles<S: Simd>(&mut self, simd: S, whole: Product<'_>) {
        let (plan, packing, rows) = (self.plan, &self.plan.packing, whole.rows);
        let (form, all) = (packing.form, packing.steps);
        let most =
            even_part(all, tuning::panel_part(plan.target.caches()) / (plan.grain() * form.per_step()), 4);
        for panel in packing.panels.within(self.outputs.clone()) {
            self.set_start(simd, panel.channels.clone());
            let (weights, pitch) = (self.weights.packed[packing.position(&panel, 0)..].as_ptr(), panel.pitch);
            // Without inputs there is still a bias to finish.
            for first in (0..all.max(1)).step_by(most) {
                let steps = first..all.min(first + most);
                let mut ahead = self.lookahead::<S>(&panel, &steps);
                let is_last = steps.end == all;
                let floats = (self.scaled_rows::<S>(panel.channels.clone()))
                    .filter(|_| is_last && finishes_floats::<S>(form, [rows.len(), panel.channels.len()]));
                let fetched = (is_last && self.is_output_far)
                    .then(|| self.first_float(panel.channels.start).cast_const());
                let runs: &[Run] =
                    if fetched.is_some() { &Run::for_each_row(steps) } else { &[Run::of(steps)] };
                for strip in parts(rows.len(), if floats.is_some() { rows.len() } else { STRIP }) {
                    let at = MAX_WIDTH + if most < all { strip.start * pitch } else { 0 };
                    let (start, sums) = self.sums.split_at_mut(at);
                    let (start, sums) =
                        ((first == 0).then_some(start.as_ptr()), sums[..strip.len() * pitch].as_mut_ptr());
                    let product = Product {
                        rows: &rows[strip.clone()],
                        runs,
                        panel: weights,
                        pitch,
                        start,
                        sums,
                        floats: floats.as_ref(),
                        fetched,
                        ..whole
                    };
                    // SAFETY: the block and the panel hold these steps, and the sums have room for the strip.
                    unsafe { product.compute(simd, form, &mut ahead) };
                    if is_last && floats.is_none() {
                        self.finish(simd, panel.channels.clone(), strip, at);
                    }
                }
            }
        }
    }
}

impl WithSimd for Pass<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(mut self, simd: S) {
        let (form, steps) = (self.plan.packing.form, self.plan.packing.steps);
        let whole = Product {
            rows: self.rows,
            input: self.block.as_ptr(),
            feed: None,
            runs: &[Run::of(0..steps)][..steps.min(1)],
            panel: std::ptr::null(),
            pitch: 0,
            start: None,
            sums: std::ptr::null_mut(),
            finish: None,
            floats: None,
            fetched: None,
        };
        if self.weights.parameters.zero_points.is_some() {
            let spare = steps * form.per_step() - self.plan.inputs;
            // SAFETY: the block holds every step of these rows.
            unsafe { zero_points::sum_inputs(simd, form, &whole, spare, self.totals) };
        }
        match LinearKernel::select(self.rows.len()) {
            LinearKernel::OneRow => self.one_row(simd),
            LinearKernel::Tiles => self.tiles(simd, whole),
        }
    }
}
