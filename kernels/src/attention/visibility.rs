//! Which keys of a block the queries of a panel see.

use std::ops::Range;

use pulp::{Simd, WithSimd};

use super::panel::Panel;
use super::staging::read_rows;
use crate::base::Rows;
use crate::base::order::attention::{PANEL, STRIP};
use crate::simd::{F32s, Kernel, Mask, Vector};

/// The masks of a panel, over one block of keys. Keys count from the block's first.
pub(super) struct Visibility<'a> {
    panel: &'a Panel,
    keys: Range<usize>,
    /// What the mask adds to the scores of each row.
    pub addends: Option<Rows<'a>>,
    /// Whether all rows have the same addends.
    pub is_shared: bool,
    /// Whether the causal mask hides anything.
    pub meets_diagonal: bool,
}

impl<'a> Visibility<'a> {
    /// # Safety
    /// `keys` are some of the panel's, and its mask is readable.
    pub unsafe fn new(panel: &'a Panel, keys: Range<usize>, buffer: &'a mut [f32]) -> Self {
        debug_assert!(!keys.is_empty() && keys.end <= panel.sizes.keys);
        let (mask, size) = (panel.operands.mask, panel.size_with(keys.len()));
        // SAFETY: these are the mask's columns for `keys`.
        let addends =
            mask.map(|mask| unsafe { read_rows(panel.target, mask.at([0, 0, keys.start]), size, buffer) });
        let is_shared =
            mask.is_some_and(|mask| (0..2).all(|axis| size[axis] == 1 || mask.strides[axis] == 0));
        Self { panel, addends, is_shared, meets_diagonal: panel.keys_seen_by(0) < keys.end, keys }
    }

    /// For each row, the number of keys that the causal mask leaves. Rows beyond the panel's get none.
    pub fn causal_counts(&self) -> [f32; PANEL] {
        let (mut counts, mut query) = ([0.0; PANEL], 0);
        for count in &mut counts[..self.panel.rows()] {
            *count = self.causal_count(query) as u16 as f32;
            query = if query + 1 < self.panel.sizes.queries { query + 1 } else { 0 };
        }
        counts
    }

    /// The number of keys that the causal mask leaves to a query.
    pub fn causal_count(&self, query: usize) -> usize {
        self.panel.keys_seen_by(query).clamp(self.keys.start, self.keys.end) - self.keys.start
    }

    /// The number of keys that are left once those at the end which none of `rows` sees are dropped.
    /// The very first key always counts, so that a NaN query gives NaN.
    pub fn count_for(&self, rows: Range<usize>) -> usize {
        let mut count = self.keys.len();
        if self.meets_diagonal {
            let queries = self.panel.sizes.queries;
            count = self.causal_count((rows.start % queries + rows.len()).min(queries) - 1);
        }
        if let Some(addends) = &self.addends {
            let rows = if self.is_shared { 0..1 } else { rows };
            count = WithoutHiddenLines { addends, rows, count }.dispatch(self.panel.target);
        }
        count.max(usize::from(self.keys.start == 0))
    }
}

/// Lowers `count` a line at a time, while every addend on the way is -inf.
struct WithoutHiddenLines<'a> {
    addends: &'a Rows<'a>,
    rows: Range<usize>,
    count: usize,
}

impl WithSimd for WithoutHiddenLines<'_> {
    type Output = usize;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> usize {
        let (Self { addends, rows, mut count }, hidden) = (self, F32s::splat(simd, f32::NEG_INFINITY));
        while count > 0 {
            let first = (count - 1) / STRIP * STRIP;
            for row in rows.clone().rev() {
                for part in addends.row::<f32>(row)[first..count].chunks(S::F32_LANES) {
                    if !F32s::load_partial(simd, part).splice(part.len(), hidden).equal(hidden).all() {
                        return count;
                    }
                }
            }
            count = first;
        }
        0
    }
}
