//! Cutting the queries into panels, and choosing a kernel for each.

use super::panel::{Buffers, Operands, Panel, Settings};
use super::{few_queries, many_queries};
use crate::base::order::attention::{FEW_QUERIES, PANEL, STRIP};
use crate::base::tuning::attention::{FETCH_CYCLES, PANEL_CYCLES, WEIGHT_CYCLES};
use crate::base::{Grid, Scratch, even_part};
use crate::simd::Target;

/// What the lanes of a vector hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AttentionKernel {
    /// Queries. Each element of a key or a value is broadcast.
    ManyQueries,
    /// Adjacent elements of a key or a value.
    FewQueries,
}

impl AttentionKernel {
    /// Those that some call selects on `target`.
    pub fn on(_target: Target) -> impl Iterator<Item = Self> {
        [Self::ManyQueries, Self::FewQueries].into_iter()
    }

    /// For a panel of `rows` queries.
    fn select(rows: usize) -> Self {
        if rows <= FEW_QUERIES { Self::FewQueries } else { Self::ManyQueries }
    }
}

/// The lengths of the axes of some [`Operands`].
#[derive(Clone, Copy, Debug)]
pub struct Sizes {
    /// The query heads.
    pub heads: usize,
    /// The queries of each head.
    pub queries: usize,
    /// The keys, each of which has a value.
    pub keys: usize,
    /// The elements of a query or a key.
    pub width: usize,
    /// The elements of a value or a result.
    pub value_width: usize,
}

/// The work on one key head.
#[derive(Clone, Copy, Debug)]
pub struct AttentionPlan {
    settings: Settings,
    sizes: Sizes,
    /// Heads with short sequences share a panel.
    heads_per_panel: usize,
    /// The queries before those that are too few for a last strip, which get a panel of their own.
    body: usize,
    panels_per_head: usize,
}

impl AttentionPlan {
    /// Panics if the output is empty.
    pub fn new(settings: Settings, sizes: Sizes) -> Self {
        let Sizes { heads, queries, value_width, .. } = sizes;
        assert!(heads > 0 && queries > 0 && value_width > 0);
        let heads_per_panel = even_part(heads, PANEL / queries, 1);
        let rest = if heads_per_panel == 1 && queries % STRIP <= FEW_QUERIES { queries % STRIP } else { 0 };
        let body = queries - rest;
        let panels_per_head = body.div_ceil(PANEL) + usize::from(rest > 0);
        Self { settings, sizes, heads_per_panel, body, panels_per_head }
    }

    /// The kernel of the first panel.
    pub fn kernel(&self) -> AttentionKernel {
        AttentionKernel::select(self.heads_per_panel * self.sizes.queries)
    }

    /// The number of tasks.
    pub fn panels(&self) -> usize {
        self.sizes.heads.div_ceil(self.heads_per_panel) * self.panels_per_head
    }

    /// The scratch that [`Self::run`] needs. Saturates.
    pub fn scratch_bytes(&self) -> usize {
        Buffers::bytes(&self.sizes)
    }

    /// The rough time of all panels.
    pub fn cycles(&self) -> f32 {
        let Sizes { heads, queries, keys, width, value_width } = self.sizes;
        let middle = |offset| (queries / 2 + 1).saturating_add_signed(offset).min(keys);
        let seen = self.settings.causal_offset.map_or(keys, middle) as f32;
        let (widths, panels) = (width as f32 + value_width as f32, self.panels() as f32);
        let per_key = (heads * queries) as f32 * (widths + WEIGHT_CYCLES) + panels * widths * FETCH_CYCLES;
        panels * PANEL_CYCLES + seen * per_key / STRIP as f32
    }

    /// Computes the rows of the output that belong to a panel. Panics if there is no such panel.
    ///
    /// # Safety
    /// - The grids have the plan's sizes, and hold floats, or for the mask also booleans.
    /// - The inputs are readable.
    /// - The panel's rows of the output are writable, meet no element twice, and share none with an input.
    pub unsafe fn run(&self, target: Target, panel: usize, operands: Operands, scratch: Scratch<'_>) {
        assert!(panel < self.panels());
        debug_assert!(operands.output.first != operands.values.first || self.sizes.keys == 0);
        let first_head = panel / self.panels_per_head * self.heads_per_panel;
        let (first_query, end) = match panel % self.panels_per_head * PANEL {
            first if first < self.body => (first, self.body.min(first + PANEL)),
            _ => (self.body, self.sizes.queries),
        };
        let heads = self.heads_per_panel.min(self.sizes.heads - first_head);
        let own = |grid: Grid| grid.at([first_head, first_query, 0]);
        let next = match () {
            _ if end < self.body => (operands.queries.at([first_head, end, 0]), operands.keys),
            _ => (
                operands.queries.at([first_head + heads, 0, 0]),
                operands.keys.at([(first_head + heads) / self.sizes.heads, 0, 0]),
            ),
        };
        let panel = Panel {
            next,
            target,
            settings: self.settings,
            sizes: Sizes { heads, queries: end - first_query, ..self.sizes },
            first_query,
            operands: Operands {
                queries: own(operands.queries),
                mask: operands.mask.map(own),
                output: own(operands.output),
                ..operands
            },
        };
        let buffers = Buffers::new(&self.sizes, scratch);
        // SAFETY: the panel's heads and queries are among those of the grids.
        unsafe {
            match AttentionKernel::select(panel.rows()) {
                AttentionKernel::ManyQueries => many_queries::attend(&panel, buffers),
                AttentionKernel::FewQueries => few_queries::attend(&panel, buffers),
            }
        }
    }
}
