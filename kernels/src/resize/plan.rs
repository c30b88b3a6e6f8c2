//! What is settled before the first task: the passes, the size of a piece, and the scratch.

use super::narrow_pixels::{Groups, ROWS};
use super::select::arrangement_of;
use super::table::Table;
use super::{Combination, ResizeKernel, Sampling};
use crate::base::order::resize::resamples_down_first;
use crate::base::tuning::resize::{
    ELEMENT_CYCLES, FEWEST_CUT_CHANNELS, FEWEST_FUSED_CHANNELS, LONGEST_TABLE, PIECE_ELEMENTS,
    SHORTEST_CUT_ROW, TAP_CYCLES,
};
use crate::base::{Arrangement, DType, Image, MAX_LANES, Scratch};
use crate::simd::Target;

/// A resize or an adaptive pool of images of one size. Arrays hold rows, columns and channels.
#[derive(Clone, Debug)]
pub struct ResizePlan {
    pub(super) target: Target,
    pub(super) axes: [Sampling; 2],
    /// None if every output has one tap, whose bits are moved.
    pub(super) combination: Option<Combination>,
    pub(super) kernel: ResizeKernel,
    /// How the kernels see the images, and as which type.
    pub(super) arrangement: Arrangement,
    pub(super) dtype: DType,
    /// The channels in a narrow pixel.
    pub(super) unit: usize,
    /// Whether the input and the output pass through scratch to get that way.
    pub(super) is_staged: [bool; 2],
    pub(super) has_two_passes: bool,
    pub(super) down_first: bool,
    /// The most outputs in a piece.
    pub(super) piece: [usize; 3],
}

impl ResizePlan {
    /// Plans for images like `input` and `output`, which are not empty. Panics unless they fit `axes`.
    pub fn new(
        target: Target,
        axes: [Sampling; 2],
        combination: Combination,
        layout: Arrangement,
        images @ [input, output]: [Image<'_>; 2],
    ) -> Self {
        let ([y, x], channels) = (&axes, input.channels());
        assert!(
            input.size() == [y.inputs, x.inputs, channels]
                && output.size() == [y.outputs, x.outputs, channels]
        );
        let larger = if y.inputs * x.inputs > y.outputs * x.outputs { input } else { output };
        let found = arrangement_of(&larger, layout);
        let (kernel, arrangement) = ResizeKernel::select(target, &axes, channels, found);
        let combination = (y.taps > 1 || x.taps > 1).then_some(combination);
        let dtype = if combination.is_some() { DType::F32 } else { input.dtype() };
        let unit = if found == Arrangement::Interleaved { channels } else { found.unit() };
        let down_first = resamples_down_first(y.inputs, y.outputs);
        let mut plan = Self {
            target,
            axes,
            combination,
            kernel,
            arrangement,
            dtype,
            unit,
            is_staged: images.map(|image| image.dtype() != dtype || !kernel.reaches(&image, arrangement)),
            has_two_passes: match kernel {
                // Going down a whole row at once also spares most outputs the cost of a short pixel.
                ResizeKernel::WidePixels => {
                    let is_short = !down_first && (found != arrangement || channels < FEWEST_FUSED_CHANNELS);
                    y.taps.min(x.taps) > 1 && (y.taps.max(x.taps) > 2 || is_short)
                }
                ResizeKernel::NarrowPixels => y.taps > 1,
            },
            down_first,
            piece: [1; 3],
        };
        plan.piece = plan.choose_piece(output.size(), if found == arrangement { unit } else { MAX_LANES });
        plan
    }

    /// Starts from a band of whole rows of so many `channels`, and cuts or extends it to fill the cache.
    fn choose_piece(&self, size: [usize; 3], channels: usize) -> [usize; 3] {
        let [y, x] = &self.axes;
        // Bands share some rows of inputs, which they read, and may resample, twice.
        let rows = if self.down_first { ROWS } else { (4.0 * (y.taps - 1) as f64 / y.step) as usize };
        // Staging a band would also copy the rows that its taps skip.
        let skips_rows = self.is_staged[0] && y.step > ROWS as f64 * y.taps as f64;
        let longest = [if skips_rows { 1 } else { size[0] }, size[1]].map(|len| len.min(LONGEST_TABLE));
        let mut piece = [rows.max(ROWS).min(longest[0]), longest[1], channels.min(size[2])];
        let fits = |piece| self.buffers(piece).into_iter().fold(0, usize::saturating_add) <= PIECE_ELEMENTS;
        // Long filters also have long tables.
        while piece[1] > 1 && piece[1].saturating_mul(x.taps) > 8 * LONGEST_TABLE {
            piece[1] = piece[1].div_ceil(2);
        }
        let row_len =
            |[_, columns, channels]: [usize; 3]| columns.max(x.span(columns)).saturating_mul(channels);
        while !fits(piece) && piece[1] > 1 && row_len(piece) >= 2 * SHORTEST_CUT_ROW {
            piece[1] = piece[1].div_ceil(2);
        }
        if let Some([period, _]) = x.period
            && period <= piece[1]
        {
            // Such pieces all have the same taps.
            piece[1] -= piece[1] % period;
        }
        while !fits(piece) && piece[2] >= 2 * FEWEST_CUT_CHANNELS {
            piece[2] = (piece[2] / 2).next_multiple_of(MAX_LANES);
        }
        for (axis, limit) in [(0, longest[0]), (2, size[2])] {
            while piece[axis] < limit {
                let mut longer = piece;
                longer[axis] = limit.min(2 * piece[axis]);
                if !fits(longer) {
                    break;
                }
                piece = longer;
            }
        }
        piece
    }

    /// The elements in scratch for a `piece`: its input, what lies between the passes, and its output.
    pub(super) fn buffers(&self, [rows, columns, channels]: [usize; 3]) -> [usize; 3] {
        let [height, width] = [self.axes[0].span(rows), self.axes[1].span(columns)];
        let [middle_rows, middle_columns] = if self.down_first { [rows, width] } else { [height, columns] };
        let middle = match self.kernel {
            ResizeKernel::WidePixels => [middle_rows, middle_columns, channels],
            ResizeKernel::NarrowPixels => {
                [channels / self.unit, middle_rows, self.middle_pitch(middle_columns)]
            }
        };
        let elements =
            |is_used: bool, size: [usize; 3]| size.into_iter().fold(is_used.into(), usize::saturating_mul);
        [
            elements(self.is_staged[0], [height, width, channels]),
            elements(self.has_two_passes, middle),
            elements(self.is_staged[1], [rows, columns, channels]),
        ]
    }

    /// The distance between rows of narrow pixels in scratch, each of which starts a vector.
    pub(super) fn middle_pitch(&self, columns: usize) -> usize {
        (columns * self.unit).next_multiple_of(self.target.lanes())
    }

    /// The outputs that the table of each axis holds. That of the rows serves many pieces.
    pub(super) fn capacities(&self) -> [usize; 2] {
        let y = &self.axes[0];
        [(4 * LONGEST_TABLE / y.taps).min(y.outputs).max(self.piece[0]), self.piece[1]]
    }

    /// The kernel that resamples across a row.
    pub fn kernel(&self) -> ResizeKernel {
        self.kernel
    }

    /// A block starts at multiples of these.
    pub fn grain(&self) -> [usize; 3] {
        [1, MAX_LANES, if self.arrangement == Arrangement::Interleaved { MAX_LANES } else { self.unit }]
    }

    /// The scratch of a [`Resampler`](super::Resampler). Saturates.
    pub fn scratch_bytes(&self) -> usize {
        let ([y, x], [rows, columns]) = (&self.axes, self.capacities());
        let groups = match self.kernel {
            ResizeKernel::WidePixels => 0,
            ResizeKernel::NarrowPixels => Groups::bytes(columns * self.unit, x.taps),
        };
        let tables = [Table::bytes(y, rows), Table::bytes(x, columns), groups];
        self.buffers(self.piece)
            .map(Scratch::bytes_for::<f32>)
            .into_iter()
            .chain(tables)
            .fold(0, usize::saturating_add)
    }

    /// About how long a block of outputs takes.
    pub fn cycles(&self, [rows, columns, channels]: [usize; 3]) -> f32 {
        let [y, x] = &self.axes;
        let taps = [rows as f32 * y.taps as f32, columns as f32 * x.taps as f32];
        let inputs = taps[0].min(y.span(rows) as f32) * taps[1].min(x.span(columns) as f32);
        (inputs + (rows * columns) as f32) * channels as f32 * ELEMENT_CYCLES
            + (taps[0] + taps[1]) * TAP_CYCLES
    }
}
