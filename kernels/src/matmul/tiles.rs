//! A product with many rows and columns.
//!
//! ```text
//! for columns in right, for chunk in depth:    this block of panels stays in the second-level cache
//!     for rows in left:
//!         for panel in block: tiles            the first rows pack each panel just before they use it
//! ```
//!
//! Packing takes any strides and type, so a transposed or 16-bit operand costs one copy like any other.

use std::ops::Range;

use pulp::{Simd, WithSimd};

use super::matrix::Matrix;
use super::operands::{Operands, Right};
use crate::base::order::matmul::{CHUNK, chunk};
use crate::base::tuning::matmul as tuning;
use crate::base::{CACHE_LINE, DType, Scratch, even_part, parts};
use crate::gemm::{
    Lookahead, NO_BIAS, Panel, Panels, Product, ROW_GRAIN, Row, STEPS_PER_FETCH, TileState, tallest,
};
use crate::simd::{Kernel, Target, vectorised};

/// The offset of each step's input in a row.
static ADJACENT: [isize; CHUNK] = {
    let (mut offsets, mut step) = ([0; CHUNK], 0);
    while step < CHUNK {
        offsets[step] = step as isize;
        step += 1;
    }
    offsets
};

/// The most rows, steps and columns in a block.
#[derive(Clone, Copy, Debug)]
pub(super) struct Blocks {
    rows: usize,
    depth: usize,
    columns: usize,
    /// Whether tiles cannot read the left operand where it lies.
    copies_left: bool,
}

impl Blocks {
    /// For at most this many rows and columns, in panels of `width`.
    #[inline]
    pub fn new(target: Target, [rows, depth, columns]: [usize; 3], width: usize, copies_left: bool) -> Self {
        let (caches, depth) = (target.caches(), chunk(depth, CHUNK));
        let most_rows = (tuning::left_block(caches) / depth).min(tuning::MAX_BLOCK_ROWS);
        // A transposition is fastest on whole vectors.
        let grain = if copies_left { 2 * ROW_GRAIN } else { ROW_GRAIN / 2 };
        Self {
            rows: even_part(rows, most_rows, grain),
            copies_left,
            depth,
            columns: even_part(columns, tuning::right_block(caches) / depth, width),
        }
    }

    #[inline]
    pub fn scratch_bytes(&self) -> usize {
        Scratch::bytes_for::<f32>(self.depth * self.columns)
            + Scratch::bytes_for::<f32>(self.spare_len())
            + Scratch::bytes_for::<Row>(self.rows)
            + TileState::SCRATCH_BYTES
    }

    #[inline]
    fn spare_len(&self) -> usize {
        if self.copies_left { self.rows * Matrix::spare_pitch(self.depth) } else { 0 }
    }

    /// Panics unless `panels` cut the right operand's columns for `target`.
    pub fn run(&self, target: Target, panels: Panels, operands: &Operands<'_>, mut scratch: Scratch<'_>) {
        assert!(panels.lanes == target.lanes());
        let block = scratch.take::<f32>(self.depth * self.columns);
        let (spare, table) = (scratch.take::<f32>(self.spare_len()), scratch.take::<Row>(self.rows));
        let mut state = TileState::new(&mut scratch);
        let ([rows, depth], all) = (operands.left().size(), operands.columns());
        let tile_rows = tallest(target.capabilities(), panels.vectors());

        for columns in parts(all.len(), self.columns).map(|part| all.start + part.start..all.start + part.end)
        {
            // A product of no depth still stores its bias and addend.
            for steps in parts(depth.max(1), self.depth).map(|steps| steps.start..steps.end.min(depth)) {
                for part in parts(rows, self.rows) {
                    let left =
                        operands.left().part(part.clone(), steps.clone()).in_rows_of_f32(target, spare);
                    let table = &mut table[..part.len()];
                    for (row, offsets) in (0..).zip(table.iter_mut()) {
                        *offsets = [row * left.pitch(), row * operands.output_pitch()];
                    }
                    let fetches = part.len().div_ceil(tile_rows) * steps.len() / STEPS_PER_FETCH;
                    for panel in panels.within(columns.clone()) {
                        let (first, source) = (panel.channels.start, source(operands, &panel, steps.clone()));
                        // A panel that no later rows need leaves its place, still in cache, to the next.
                        let place = if rows > self.rows { (first - columns.start) * steps.len() } else { 0 };
                        let packed = &mut block[place..][..panel.pitch * steps.len()];
                        let in_place = is_packed(&source, &panel) && operands.scale() == 1.0;
                        if part.start == 0 && !in_place {
                            pack(target, source, operands.scale(), packed, panel.pitch);
                        }
                        let pass = Pass { rows: &part, steps: &steps, columns: &columns, panel: &panel };
                        state.ahead =
                            match self.upcoming(operands, panels, pass).and_then(|next| next.stretch()) {
                                Some((first, bytes)) => Lookahead::new(first.cast(), bytes / 4, fetches),
                                None => Lookahead::IDLE,
                            };
                        let product = Product {
                            rows: table,
                            input: left.row(0),
                            offsets: &ADJACENT,
                            runs: &[[0, steps.len()]],
                            bursts: true,
                            panel: if in_place { source.row(0) } else { packed.as_ptr() },
                            bias: if steps.start == 0 { operands.bias(first) } else { &NO_BIAS }.as_ptr(),
                            width: panel.channels.len(),
                            paired: false,
                            sink: operands
                                .sink(part.start, first)
                                .for_chunk(steps.start == 0, steps.end == depth),
                            quad_stride: 4,
                        };
                        // SAFETY: the table holds these rows of `left` and of the output, which has the
                        // panel's columns. The panel has a row of the target's whole vectors for each step.
                        unsafe { compute(target, &product, &mut state) };
                    }
                }
            }
        }
    }

    /// What is first read soon after `pass`, and so should be fetched during it.
    #[inline]
    fn upcoming<'a>(&self, operands: &Operands<'a>, panels: Panels, pass: Pass<'_>) -> Option<Matrix<'a>> {
        let (Pass { rows, steps, columns, panel }, [all_rows, depth]) = (pass, operands.left().size());
        let panel_at = |first: usize, step: usize| {
            let panel = panels.within(first..operands.columns().end).next()?;
            Some(source(operands, &panel, step..depth.min(step + self.depth)))
        };
        if panel.channels.end < columns.end {
            if rows.start == 0 { panel_at(panel.channels.end, steps.start) } else { None }
        } else if rows.end < all_rows {
            Some(operands.left().part(rows.end..all_rows.min(rows.end + self.rows), steps.clone()))
        } else if steps.end < depth {
            panel_at(columns.start, steps.end)
        } else if columns.end < operands.columns().end {
            panel_at(columns.end, 0)
        } else {
            operands.next_right_matrix()
        }
    }
}

/// Some rows on one panel of a block.
struct Pass<'a> {
    rows: &'a Range<usize>,
    steps: &'a Range<usize>,
    columns: &'a Range<usize>,
    panel: &'a Panel,
}

/// The part of the right operand that becomes a panel.
#[inline]
fn source<'a>(operands: &Operands<'a>, panel: &Panel, steps: Range<usize>) -> Matrix<'a> {
    match operands.right() {
        Right::Matrices(..) => operands.right_matrix().part(steps, panel.channels.clone()),
        Right::Weights(layout, packed) => layout.panel(packed, panel, steps),
    }
}

/// Whether `source` already lies as packing would put it.
#[inline]
fn is_packed(source: &Matrix<'_>, panel: &Panel) -> bool {
    source.dtype() == DType::F32
        && source.lies_in_rows()
        && (source.size()[1], source.pitch()) == (panel.pitch, panel.pitch as isize)
        && source.row::<f32>(0).addr().is_multiple_of(CACHE_LINE.min(1 << (4 * panel.pitch).trailing_zeros()))
}

fn pack(target: Target, source: Matrix<'_>, scale: f32, packed: &mut [f32], pitch: usize) {
    // Whatever the spare lanes hold could be subnormal, and slow.
    if source.size()[1] < pitch {
        packed.fill(0.0);
    }
    source.copy_to(target, packed, pitch);
    if scale != 1.0 {
        vectorised(
            target,
            #[inline(always)]
            || packed.iter_mut().for_each(|element| *element *= scale),
        );
    }
}

/// # Safety
/// That of [`Product::compute`], on `target`.
unsafe fn compute(target: Target, product: &Product<'_>, state: &mut TileState<'_>) {
    /// Declared here, so that nothing else can make one.
    struct Compute<'a, 's>(&'a Product<'a>, &'a mut TileState<'s>);

    impl WithSimd for Compute<'_, '_> {
        type Output = ();

        #[inline(always)]
        fn with_simd<S: Simd>(self, simd: S) {
            // SAFETY: this is the product that `compute` was given.
            unsafe { self.0.compute(simd, self.1) }
        }
    }
    Compute(product, state).dispatch(target);
}
