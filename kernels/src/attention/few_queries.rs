//! Attention with the elements of a key across the lanes, for decoding.
//!
//! Memory is the limit here, so keys and values are read once for all queries, in their own type.

use pulp::{Simd, WithSimd};

use super::Line;
use super::cache_rows::readable;
use super::dot_products::{dot_products, halve};
use super::panel::{Buffers, Panel};
use super::softmax::{Running, Weigh, reciprocal, soften};
use super::staging::{read_rows, write_rows};
use super::sums::Sums;
use super::visibility::Visibility;
use super::weighted_values::add_weighted_values;
use crate::base::order::attention::{FEW_QUERIES, FEW_QUERIES_BLOCK, STRIP};
use crate::base::{Rows, RowsMut, parts};
use crate::simd::{F32s, Kernel, vectorised};

/// The lines of scores that each query has room for.
pub(super) const SCORE_PITCH: usize = FEW_QUERIES_BLOCK / STRIP;

/// # Safety
/// The panel's grids meet the conditions that its type states.
pub(super) unsafe fn attend(panel: &Panel, buffers: Buffers<'_>) {
    debug_assert!((1..=FEW_QUERIES).contains(&panel.rows()));
    let Buffers { queries, scores, staged, staged_mask, rest } = buffers;
    let (&Panel { target, ref sizes, ref operands, .. }, rows) = (panel, panel.rows());
    let mut sums = Sums::new(rows, sizes.value_width.div_ceil(STRIP), sizes.keys, rest);
    sums.lines.fill([0.0; STRIP]);
    let (scores, spare) = scores.split_at_mut(FEW_QUERIES * SCORE_PITCH);

    // SAFETY: the grid has these queries.
    let unscaled = unsafe { read_rows(target, operands.queries, panel.size_with(sizes.width), staged) };
    Scale { rows: unscaled, scale: panel.settings.scale, lines: queries }.dispatch(target);

    for keys in parts(panel.keys_in_sight().end, FEW_QUERIES_BLOCK) {
        sums.begin_block(target, keys.start);
        // SAFETY: the keys in sight are among the panel's, and each chain is a part of them.
        unsafe {
            let visibility = Visibility::new(panel, keys.clone(), staged_mask);
            let count = visibility.count_for(0..rows);
            if count == 0 {
                continue;
            }
            let block = readable(target, &operands.keys, keys.start, [count, sizes.width], staged);
            dot_products(target, [rows, count, sizes.width], queries, &block, spare, scores);
            weigh(panel, &visibility, count, scores, sums.running);
            let block = readable(target, &operands.values, keys.start, [count, sizes.value_width], staged);
            add_weighted_values(
                target,
                [rows, count, sizes.value_width],
                scores,
                &block,
                sums.running,
                sums.lines,
            );
        }
    }

    sums.finish(target);
    // SAFETY: the grid has these rows.
    unsafe {
        write_rows(target, operands.output, panel.size_with(sizes.value_width), staged, &|rows| {
            Divide { sums: &sums, rows }.dispatch(target);
        });
    }
}

/// Turns the first `count` scores of each query into weights.
fn weigh(
    panel: &Panel,
    visibility: &Visibility<'_>,
    count: usize,
    scores: &mut [Line],
    running: &mut [Running],
) {
    let target = panel.target;
    for (row, running) in running.iter_mut().enumerate() {
        let scores = &mut scores[row * SCORE_PITCH..][..SCORE_PITCH];
        if let Some(cap) = panel.settings.softcap {
            soften(target, scores, count, cap);
        }
        let numbers = &mut scores.as_flattened_mut()[..count];
        if let Some(addends) = &visibility.addends {
            let addends = &addends.row::<f32>(row)[..count];
            vectorised(
                target,
                #[inline(always)]
                || {
                    for key in 0..count {
                        numbers[key] += addends[key];
                    }
                },
            );
        }
        if visibility.meets_diagonal {
            // Unlike a store, a sum keeps a NaN.
            let seen = visibility.causal_count(row % panel.sizes.queries);
            numbers.iter_mut().skip(seen).for_each(|score| *score += f32::NEG_INFINITY);
        }
        Weigh { scores, len: count, running, is_one_query: true }.dispatch(target);
    }
}

/// Multiplies each row by `scale`, and pads it with zeros to whole lines.
struct Scale<'a> {
    rows: Rows<'a>,
    scale: f32,
    lines: &'a mut [Line],
}

impl WithSimd for Scale<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self { rows, scale, lines } = self;
        let pitch = rows.row_len().next_multiple_of(STRIP);
        for row in 0..rows.count() {
            let (from, to) = (rows.row::<f32>(row), &mut lines.as_flattened_mut()[row * pitch..][..pitch]);
            for (index, to) in to.chunks_exact_mut(S::F32_LANES).enumerate() {
                (F32s::load_partial(simd, from.get(index * S::F32_LANES..).unwrap_or(&[])) * scale).store(to);
            }
        }
    }
}

/// Writes the sums of each query, divided by its total.
struct Divide<'a> {
    sums: &'a Sums<'a>,
    rows: RowsMut<'a>,
}

impl WithSimd for Divide<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self { sums, mut rows } = self;
        let pitch = rows.row_len().next_multiple_of(STRIP);
        for (row, running) in sums.running.iter().enumerate() {
            let total = halve(simd, &running.total).fold(
                #[inline(always)]
                |a, b| a + b,
            );
            let (factor, from) = (reciprocal(total), &sums.lines.as_flattened()[row * pitch..]);
            for (index, to) in rows.row_mut::<f32>(row).chunks_mut(S::F32_LANES).enumerate() {
                (F32s::load(simd, &from[index * S::F32_LANES..]) * factor).store_partial(to);
            }
        }
    }
}
