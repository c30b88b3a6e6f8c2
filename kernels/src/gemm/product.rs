//! A matrix product of a few vectors' width.
//!
//! ```text
//! for row in rows, column in 0..width:
//!     sum = bias[column]
//!     for step in runs: sum += input[row.input + offsets[step]] * panel[step][column]
//!     output[row.output + column] = clamp(sum + addend[row.output + column])
//! ```
//!
//! Two tables stand in for the left matrix, so any window over any layout is read where it lies,
//! and padding is simply a gap between runs.
//!
//! A *paired* product takes two adjacent inputs a step, and gives each column two lanes that are
//! added at the end. That fills the vectors when there are 8, 24 or 40 columns, and halves the loads
//! when there are 16.

use crate::base::MAX_LANES;
use crate::simd::Capabilities;
use crate::stage::Sink;

/// The most vectors in a panel's row, and the most elements.
pub(crate) const MAX_VECTORS: usize = 4;
pub(crate) const MAX_WIDTH: usize = MAX_VECTORS * MAX_LANES;
/// A number of rows that every tile's height divides.
pub(crate) const ROW_GRAIN: usize = 24;
/// The adjacent inputs that the inner loop finds from one offset, where it can.
pub(crate) const BURST: usize = 4;
/// The bias of a product that has none.
pub(crate) static NO_BIAS: [f32; MAX_WIDTH] = [0.0; _];

/// The offsets of a row's first input and first output.
pub(crate) type Row = [isize; 2];
/// The first of some consecutive steps, and the one after the last.
pub(crate) type Run = [usize; 2];

/// The operands of the module's formula.
#[derive(Clone, Copy)]
pub(crate) struct Product<'a> {
    pub rows: &'a [Row],
    pub input: *const f32,
    pub offsets: &'a [isize],
    pub runs: &'a [Run],
    /// Whether each run's inputs, from its start on, come in groups of `BURST` adjacent ones.
    pub bursts: bool,
    /// A row of whole vectors for each step.
    pub panel: *const f32,
    /// Like a row of the panel.
    pub bias: *const f32,
    /// The number of columns, which take at most `MAX_VECTORS`.
    pub width: usize,
    pub paired: bool,
    pub sink: Sink,
    /// The distance in the output from a column to the one four further on.
    pub quad_stride: isize,
}

/// Where a paired panel's row of `pitch` elements holds the weight of `column` for input 0 or 1 of
/// the step. Two vectors share their columns crosswise, so that one exchange of neighbours lines them
/// up for the sum. With lane operands, each has one input instead. In a vector that is left over, a column
/// has two adjacent lanes.
pub(crate) fn paired_position(
    capabilities: Capabilities,
    pitch: usize,
    column: usize,
    input: usize,
) -> usize {
    let lanes = capabilities.lanes;
    let (first, lane) = (column / lanes * 2 * lanes, column % lanes);
    match pitch - first > lanes {
        true if capabilities.lane_operands => first + input * lanes + lane,
        true => first + ((lane ^ input) & 1) * lanes + (lane & !1) + input,
        false => first + 2 * lane + input,
    }
}
