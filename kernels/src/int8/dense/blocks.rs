//! The loops around the tile. A block of pixels stays in cache while every panel of weights passes over it.
//!
//! ```text
//! for block in output, panel in weights, region in block:     a region's pixels skip the same taps
//!     for strip in region: epilogue(product(strip, panel))    or all at once, if the tiles finish their sums
//! ```

use std::ops::Range;

use pulp::{Simd, WithSimd};

use super::pixels::for_each_block;
use super::{DensePlan, DenseWeights};
use crate::base::tuning::int8_conv::STRIP;
use crate::base::{Arrangement, Scratch};
use crate::conv::regions::{Block, Region};
use crate::gemm::{Lookahead, MAX_WIDTH, Panel, ROW_GRAIN, Row, STEPS_PER_FETCH};
use crate::int8::epilogue::{Epilogue, Sums};
use crate::int8::product::{FEWEST_FINISHED_ROWS, Feed, Product, Run, WORD, tile_height, zero_points};
use crate::int8::task::lies_like;
use crate::int8::{Rescaling, Task};
use crate::simd::Kernel;

/// The sums of the largest of the [`strips`].
const MOST_SUMS: usize = (STRIP + ROW_GRAIN) * MAX_WIDTH;

/// The arguments of [`Pass::run`], checked, and its scratch.
pub(super) struct Pass<'a> {
    plan: &'a DensePlan,
    weights: DenseWeights<'a>,
    epilogue: Epilogue<'a>,
    input: *const u8,
    feed: Option<&'a Feed>,
    /// What the input's zero point counts in a product.
    zero_point: i32,
    /// The bytes between the inputs of neighbouring taps, down and across.
    tap_distances: [isize; 2],
    channels: Range<usize>,
    runs: &'a mut [Run],
    start: &'a mut [i32],
    sums: &'a mut [i32],
    /// The sum of the inputs of each pixel in a block, if the weights have zero points.
    totals: &'a mut [i32],
    /// Whether no block has read the weights yet.
    is_cold: bool,
}

impl Pass<'_> {
    #[inline]
    pub fn scratch_bytes(plan: &DensePlan) -> usize {
        Scratch::bytes_for::<Run>(plan.taps[0] * plan.taps[1])
            + Scratch::bytes_for::<i32>(MAX_WIDTH + MOST_SUMS)
            + Scratch::bytes_for::<i32>(plan.block_pixels)
            + Scratch::bytes_for::<Row>(plan.block_pixels)
    }

    /// Computes `task`. Panics unless its window, its output and the weights fit the plan.
    ///
    /// # Safety
    /// The input is bytes that hold the task's groups in the form of the products. Wherever a tap of the plan meets it,
    /// all the words of that tap are readable. A `feed` makes the input, whose pixels are those of the output.
    pub unsafe fn run(
        plan: &DensePlan,
        weights: DenseWeights<'_>,
        rescaling: &Rescaling,
        Task { input, window, residual, mut output, first_channel }: Task<'_>,
        feed: Option<&Feed>,
        mut scratch: Scratch<'_>,
    ) {
        assert!(
            [window.y.size, window.x.size] == plan.taps[..2] && weights.packed.len() == plan.packed_len()
        );
        assert!(
            output.is(Arrangement::Interleaved) && residual.is_none_or(|own| lies_like(&own, &output.view()))
        );
        let (channels, strides) = (first_channel..first_channel + output.channels(), input.strides());
        let parameters = weights.parameters.select(channels.clone());
        let (start, sums) = scratch.take(MAX_WIDTH + MOST_SUMS).split_at_mut(MAX_WIDTH);
        let mut pass = Pass {
            plan,
            weights,
            epilogue: Epilogue::of_images(plan.target, parameters, rescaling, &mut output, residual),
            input: input.first_byte(),
            feed,
            zero_point: plan.packing.form.zero_point(rescaling.input),
            tap_distances: [(strides.row, window.y), (strides.column, window.x)]
                .map(|(stride, axis)| stride.wrapping_mul(axis.dilation as isize)),
            channels,
            runs: scratch.take(window.taps()),
            start,
            sums,
            totals: scratch.take(plan.block_pixels),
            is_cold: true,
        };
        for_each_block(
            window,
            [input, output.view()],
            scratch.take(plan.block_pixels),
            &mut |block, origin| BlockPass(&mut pass, block, origin).dispatch(plan.target),
        );
    }

    /// Lists the runs of the taps `ys` and `xs`, and returns their number.
    #[inline(always)]
    fn list_runs(&mut self, [ys, xs]: &[Range<usize>; 2]) -> usize {
        let ([down, across], steps) = (self.tap_distances, self.plan.tap_steps());
        let row_is_one_run = across == (steps * WORD) as isize && self.plan.spare_inputs() == 0;
        let together = if row_is_one_run { xs.len() } else { 1 };
        let mut count = 0;
        for y in ys.clone() {
            let mut x = xs.start;
            while x < xs.end {
                let offset = (y as isize).wrapping_mul(down).wrapping_add((x as isize).wrapping_mul(across));
                self.runs[count] =
                    Run { offset, first: (y * self.plan.taps[1] + x) * steps, steps: together * steps };
                (count, x) = (count + 1, x + together);
            }
        }
        count
    }

    /// Fetches the panel after this one while `pixels` pass over this one.
    #[inline(always)]
    fn lookahead<S: Simd>(&self, panel: &Panel, pixels: usize) -> Lookahead {
        let packing = &self.plan.packing;
        let tiles = pixels.div_ceil(tile_height::<S>(panel.pitch / S::F32_LANES));
        self.weights.lookahead(packing, panel, tiles * packing.steps / STEPS_PER_FETCH)
    }
}

/// The rows whose sums go through scratch together, for a panel of `pitch`.
#[inline(always)]
fn strip_len(pitch: usize) -> usize {
    if 2 * pitch <= MAX_WIDTH { 2 * STRIP } else { STRIP }
}

/// Cuts `rows` into parts of `strip`. The last takes a few that are left over, which alone would make a low tile.
#[inline(always)]
fn strips(mut rows: Range<usize>, strip: usize) -> impl Iterator<Item = Range<usize>> {
    std::iter::from_fn(move || {
        let end = if rows.len() <= strip + ROW_GRAIN { rows.end } else { rows.start + strip };
        (!rows.is_empty()).then(|| std::mem::replace(&mut rows.start, end)..end)
    })
}

/// A block, and what to add to its offsets.
struct BlockPass<'b, 'a>(&'b mut Pass<'a>, Block<'b>, Row);

impl WithSimd for BlockPass<'_, '_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self(pass, block, origin) = self;
        let (input, epilogue) = (pass.input.wrapping_offset(origin[0]), pass.epilogue.moved(origin[1]));
        let (plan, weights, first_channel) = (pass.plan, pass.weights, pass.channels.start);
        let (form, mut first_group, mut last_group) = (plan.packing.form, None, None);
        // In a network, even small weights have left the cache since the last call.
        let streamed = std::mem::take(&mut pass.is_cold) || !plan.is_cached();
        for panel in plan.packing.panels.within(pass.channels.clone()) {
            let group = panel.group - *first_group.get_or_insert(panel.group);
            let starts_group = last_group.replace(group) != Some(group);
            let mut ahead =
                if streamed { pass.lookahead::<S>(&panel, block.rows.len()) } else { Lookahead::IDLE };
            let channels = panel.channels.start - first_channel..panel.channels.end - first_channel;
            let finish = match weights.parameters.zero_points {
                None => epilogue.in_tiles(simd, channels.clone()),
                Some(_) => None,
            };
            for Region { rows, taps, .. } in block.regions {
                let runs = pass.list_runs(taps);
                weights.start(simd, (plan.taps, &panel), (taps, pass.zero_point), pass.start);
                let finish = finish.as_ref().filter(|_| rows.len() >= FEWEST_FINISHED_ROWS);
                let strip = if finish.is_some() { rows.len() } else { strip_len(panel.pitch) };
                for strip in strips(rows.clone(), strip) {
                    let product = Product {
                        rows: &block.rows[strip.clone()],
                        input: input.wrapping_add(group * plan.filter.inputs * form.input_size()),
                        feed: pass.feed.filter(|_| group == 0 && starts_group),
                        runs: &pass.runs[..runs],
                        panel: weights.packed[plan.packing.position(&panel, 0)..].as_ptr(),
                        pitch: panel.pitch,
                        start: Some(pass.start.as_ptr()),
                        sums: pass.sums.as_mut_ptr(),
                        finish,
                        floats: None,
                        fetched: None,
                    };
                    // SAFETY: the runs hold the taps of these pixels that lie on the input, the sums have room
                    // for a strip that needs them, and the panel's channels lie in the output and in the residual.
                    unsafe {
                        if plan.is_paired(&panel) {
                            product.compute_paired(simd, channels.len(), &mut ahead);
                        } else {
                            product.compute(simd, form, &mut ahead);
                        }
                        if finish.is_some() {
                            continue;
                        }
                        if let Some(points) = weights.parameters.zero_points {
                            let totals = &mut pass.totals[strip];
                            if starts_group {
                                zero_points::sum_inputs(simd, form, &product, plan.spare_inputs(), totals);
                            }
                            zero_points::subtract(
                                simd,
                                &points[panel.channels.clone()],
                                totals,
                                pass.sums,
                                panel.pitch,
                            );
                        }
                        let (rows, channels) = (product.rows, channels.clone());
                        epilogue.finish(simd, Sums { values: pass.sums, pitch: panel.pitch, rows, channels });
                    }
                }
            }
        }
    }
}
