//! Attention with queries across the lanes.
//!
//! Only the queries and the results are transposed. Keys and values are broadcast from where they lie,
//! and the softmax never crosses lanes:
//!
//! ```text
//! scores[key]  = Σ keys[key][i] * queries[i]            over the width
//! sums[column] = Σ values[key][column] * weights[key]   over a block of keys
//! ```
//!
//! Each strip stops after the last key that it sees. Neighbours that stop together share their tiles.

use std::ops::Range;

use super::Line;
use super::panel::{Buffers, Panel};
use super::softmax::{Weigh, soften};
use super::staging::{from_row, read_rows, stage, write_rows};
use super::strip_product::{Before, multiply};
use super::strips::{AddToEveryLane, Entry, HideLaterKeys, IntoStrip, OutOfStrip};
use super::sums::Sums;
use super::upcoming::Upcoming;
use super::visibility::Visibility;
use crate::base::order::attention::{KEY_CHAIN, LONGEST_KEY_CHAIN, PANEL, SCORE_CHAIN, STRIP};
use crate::base::{DType, Grid, parts};
use crate::simd::Kernel;

/// The lines of scores that each strip has room for.
const SCORE_PITCH: usize = LONGEST_KEY_CHAIN;

/// # Safety
/// The panel's grids meet the conditions that its type states.
pub(super) unsafe fn attend(panel: &Panel, buffers: Buffers<'_>) {
    debug_assert!((1..=PANEL).contains(&panel.rows()));
    let Buffers { queries, scores, staged, staged_mask, rest } = buffers;
    let (&Panel { target, ref sizes, ref operands, .. }, strips) = (panel, panel.rows().div_ceil(STRIP));
    let (query_pitch, sum_pitch) = (pitch(sizes.width), pitch(sizes.value_width));
    let mut sums = Sums::new(strips, sum_pitch, sizes.keys, rest);
    // The first block sets the others.
    let unset = if sizes.keys == 0 { 0 } else { sizes.value_width };
    sums.lines.chunks_exact_mut(sum_pitch).for_each(|strip| strip[unset..].fill([0.0; STRIP]));

    // SAFETY: the grid has these queries.
    let rows = unsafe { read_rows(target, operands.queries, panel.size_with(sizes.width), staged) };
    for strip in 0..strips {
        let (lines, entry) =
            (&mut queries[strip * query_pitch..][..query_pitch], Entry::Scaled(panel.settings.scale));
        IntoStrip { rows: &rows, first_row: strip * STRIP, len: sizes.width, lines, entry }.dispatch(target);
    }

    for keys in blocks(panel.keys_in_sight()) {
        sums.begin_block(target, keys.start);
        let upcoming = &mut upcoming(panel, &keys);
        // SAFETY: the keys in sight are among the panel's.
        unsafe {
            let block = Block::new(panel, keys, staged_mask);
            block.score(queries, scores, staged, upcoming);
            block.weigh(scores, &mut sums);
            block.add_values(scores, &mut sums, staged, upcoming);
        }
    }

    sums.finish(target);
    // SAFETY: the grid has these rows.
    unsafe {
        write_rows(target, operands.output, panel.size_with(sizes.value_width), staged, &|mut rows| {
            for (strip, running) in sums.running.iter().enumerate() {
                let lines = &sums.lines[strip * sum_pitch..][..sum_pitch];
                OutOfStrip { lines, total: &running.total, rows: &mut rows, first_row: strip * STRIP }
                    .dispatch(target);
            }
        });
    }
}

/// The lines that a strip of queries or of sums has room for: whole squares, to transpose.
fn pitch(width: usize) -> usize {
    width.next_multiple_of(STRIP)
}

fn blocks(mut keys: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    std::iter::from_fn(move || {
        let first = keys.start;
        keys.start = if keys.len() <= LONGEST_KEY_CHAIN { keys.end } else { first + KEY_CHAIN };
        (first < keys.end).then_some(first..keys.start)
    })
}

/// What is read or written between the scores of a block and those of the next, which may be another panel's.
fn upcoming(panel: &Panel, keys: &Range<usize>) -> Upcoming {
    let (Panel { sizes, operands, .. }, mut upcoming) = (panel, Upcoming::new());
    if keys.end < panel.keys_in_sight().end {
        upcoming.push_front(from_row(&operands.keys, keys.end), KEY_CHAIN, sizes.width);
    } else {
        let (next_queries, next_keys) = panel.next;
        upcoming.push_front(next_keys, keys.len(), sizes.width);
        upcoming.push_front(next_queries, panel.rows(), sizes.width);
        upcoming.push_front(operands.output, panel.rows(), sizes.value_width);
    }
    upcoming.push_front(from_row(&operands.values, keys.start), keys.len(), sizes.value_width);
    upcoming
}

/// Some keys of a panel whose grids are readable.
struct Block<'a> {
    panel: &'a Panel,
    first_key: usize,
    visibility: Visibility<'a>,
    /// The number of keys that each strip takes, which is 0 beyond the last strip.
    counts: [usize; PANEL / STRIP],
}

impl<'a> Block<'a> {
    /// # Safety
    /// `keys` are some of the panel's, and its grids are readable.
    unsafe fn new(panel: &'a Panel, keys: Range<usize>, staged_mask: &'a mut [f32]) -> Self {
        debug_assert!(keys.len() <= SCORE_PITCH);
        let (first_key, mut counts) = (keys.start, [0; PANEL / STRIP]);
        // SAFETY: the mask is one of those grids.
        let visibility = unsafe { Visibility::new(panel, keys, staged_mask) };
        for (strip, count) in counts[..panel.rows().div_ceil(STRIP)].iter_mut().enumerate() {
            *count = visibility.count_for(strip * STRIP..panel.rows().min((strip + 1) * STRIP));
        }
        Self { panel, first_key, visibility, counts }
    }

    /// The runs of strips that take the same number of keys, with that number, unless it is 0.
    fn runs(&self) -> impl Iterator<Item = (Range<usize>, usize)> {
        let mut end = 0;
        let runs = self.counts.chunk_by(usize::eq).map(move |run| {
            end += run.len();
            (end - run.len()..end, run[0])
        });
        runs.filter(|&(_, count)| count > 0)
    }

    /// The block's keys or values, as `f32`s.
    ///
    /// # Safety
    /// `grid` is one of those two, and `width` is its own.
    unsafe fn widened(&self, grid: Grid, width: usize, staged: &mut [f32]) -> Grid {
        debug_assert!([self.panel.operands.keys, self.panel.operands.values].contains(&grid));
        let (grid, count) = (from_row(&grid, self.first_key), self.counts.into_iter().fold(0, usize::max));
        if grid.dtype == DType::F32 {
            return grid;
        }
        // SAFETY: no strip takes more keys than the block has.
        unsafe { stage(self.panel.target, grid, [1, count, width], staged) }
    }

    fn score(&self, queries: &[Line], scores: &mut [Line], staged: &mut [f32], upcoming: &mut Upcoming) {
        let (target, width) = (self.panel.target, self.panel.sizes.width);
        // SAFETY: the keys have that width.
        let keys = unsafe { self.widened(self.panel.operands.keys, width, staged) };
        for (strips, count) in self.runs() {
            // A width of 0 still has scores, of zero.
            for Range { start, end } in parts(width.max(1), SCORE_CHAIN) {
                let size = [strips.len(), count, end.min(width) - start];
                let input = (&queries[strips.start * pitch(width) + start..], pitch(width));
                let output = (&mut scores[strips.start * SCORE_PITCH..], SCORE_PITCH);
                let before = if start == 0 { Before::Dropped } else { Before::Kept };
                // SAFETY: these are columns of the keys that the strips take.
                unsafe { multiply(target, size, keys.at([0, 0, start]), input, output, before, upcoming) };
            }
        }
    }

    fn weigh(&self, scores: &mut [Line], sums: &mut Sums<'_>) {
        let (&Panel { target, ref settings, .. }, visibility) = (self.panel, &self.visibility);
        let causal_counts = visibility.meets_diagonal.then(|| visibility.causal_counts());
        for (strip, &count) in self.counts.iter().enumerate().filter(|&(_, &count)| count > 0) {
            let (scores, first_row) = (&mut scores[strip * SCORE_PITCH..][..SCORE_PITCH], strip * STRIP);
            if let Some(cap) = settings.softcap {
                soften(target, scores, count * STRIP, cap);
            }
            match &visibility.addends {
                Some(rows) if visibility.is_shared => {
                    AddToEveryLane { lines: &mut scores[..count], addends: rows.row(0) }.dispatch(target)
                }
                Some(rows) => IntoStrip { rows, first_row, len: count, lines: scores, entry: Entry::Added }
                    .dispatch(target),
                None => {}
            }
            if let Some(counts) = &causal_counts {
                HideLaterKeys { lines: &mut scores[..count], counts: &counts.as_chunks().0[strip] }
                    .dispatch(target);
            }
            let running = &mut sums.running[strip];
            Weigh { scores, len: count * STRIP, running, is_one_query: false }.dispatch(target);
        }
    }

    fn add_values(&self, weights: &[Line], sums: &mut Sums<'_>, staged: &mut [f32], upcoming: &mut Upcoming) {
        let (target, width) = (self.panel.target, self.panel.sizes.value_width);
        // SAFETY: the values have that width.
        let values = unsafe { self.widened(self.panel.operands.values, width, staged) };
        let transposed = Grid { strides: [0, values.strides[2], values.strides[1]], ..values };
        for (strips, count) in self.runs() {
            let input = (&weights[strips.start * SCORE_PITCH..], SCORE_PITCH);
            let output = (&mut sums.lines[strips.start * pitch(width)..], pitch(width));
            let before = if self.first_key == 0 {
                Before::Dropped
            } else {
                Before::Scaled(&sums.running[strips.clone()])
            };
            // SAFETY: these are the values of the keys that the strips take.
            unsafe {
                multiply(target, [strips.len(), width, count], transposed, input, output, before, upcoming)
            };
        }
    }
}
