//! The size of the pieces into which a route cuts its output, and of their inputs in scratch.

use super::Route;
use crate::base::Arrangement::{self, Interleaved, Planar, Quads};
use crate::base::order::sliding::GREATEST_DENSE_GAP;
use crate::base::tuning::sliding::{
    PIECE_COLUMNS, PIECE_ROWS, STREAMED_STRIP_ROWS, light_piece_elements, piece_elements,
};
use crate::base::{Activation, Axis, ImageMut, MAX_LANES, Window, even_part};
use crate::sliding::channelwise::padded_rows::PaddedRows;
use crate::sliding::channelwise::problem::{KernelAccess, SlidingProblem, is_sparse};
use crate::stage::staged_taps_size;

impl Route {
    /// The greatest height and width that are staged of the input for such `outputs`.
    fn staged_size(&self, outputs: [usize; 2]) -> [usize; 2] {
        let (window @ Window { y, x }, [height, width, _]) = (self.problem.window, self.input_size());
        match is_sparse(&window) {
            true => staged_taps_size(&window, [height, width], outputs),
            false => [y.span(outputs[0]).min(height), x.span(outputs[1]).min(width)],
        }
    }

    /// Whether a layer activates its input or scales its output, with no conversion, addend or transposition.
    fn is_light(&self, input_is_interleaved: bool) -> bool {
        let epilogue = &self.staging.epilogue;
        let is_plain_copy =
            self.access == KernelAccess::Planes || input_is_interleaved && self.problem.multiplier == 1;
        !epilogue.is_staged()
            && match self.stages_input {
                true => is_plain_copy && self.input_activation != Activation::NONE,
                false => epilogue.scales(),
            }
    }

    pub(super) fn cut_into_pieces(&mut self, input_is_interleaved: bool) {
        let SlidingProblem { target, window: Window { y, x }, planes, .. } = self.problem;
        let ([height, width, channels], elements) = (self.expected.sizes[1], piece_elements(target.caches()));
        let read = |outputs| self.staged_size(outputs).map(|len| len.max(1));
        // Enough outputs that few inputs are staged twice, and enough channels for a kernel's registers.
        let extent = |axis: Axis| match axis.dilation > PIECE_ROWS {
            true => axis.size,
            false => axis.extent().min(2 * GREATEST_DENSE_GAP * axis.size),
        };
        let step = |axis: Axis| axis.stride.min(GREATEST_DENSE_GAP * axis.size);
        let mut fewest_rows = height.min((4 * (extent(y) - 1) / y.stride).clamp(1, PIECE_ROWS));
        let interleaved = |vectors: usize| channels.next_multiple_of(MAX_LANES).min(vectors * MAX_LANES);
        let is_light = self.is_light(input_is_interleaved);
        let light_elements = light_piece_elements(target.caches());
        let (elements, grain, columns_grain) = match (self.access, self.arrangement) {
            _ if self.zips => (8 * elements, interleaved(16), PIECE_COLUMNS),
            (KernelAccess::Pixels(_), _) if is_light => {
                // Cutting the channels reads nothing twice, and keeps the strips tall.
                fewest_rows = fewest_rows.max(height.min(STREAMED_STRIP_ROWS));
                let [rows, columns] = read([fewest_rows, width]);
                (
                    light_elements,
                    interleaved((light_elements / MAX_LANES / rows / columns).max(4)),
                    PIECE_COLUMNS,
                )
            }
            (KernelAccess::Planes, planar) if is_light => {
                (light_elements, planes * planar.unit(), 8 * MAX_LANES)
            }
            (KernelAccess::Pixels(_), _) if self.stages_input => {
                // An input that is only widened is read in whole cache lines.
                let vectors = if self.problem.multiplier > 1 {
                    2
                } else if input_is_interleaved {
                    4
                } else {
                    planes
                };
                (vectors * elements, interleaved(vectors), PIECE_COLUMNS)
            }
            (KernelAccess::Pixels(_), _) => (elements, interleaved(8), PIECE_COLUMNS),
            (_, Interleaved) => (elements * (1 + channels / 8), channels, MAX_LANES * (8 / channels).max(1)),
            (_, planar) => (elements, planes * planar.unit(), 8 * MAX_LANES),
        };
        let pixels = elements / grain;
        let columns = pixels / read([fewest_rows, 1])[0] / step(x);
        let columns = even_part(width, columns.max(4 * extent(x) / x.stride), columns_grain).min(width);
        let rows = pixels / read([1, columns])[1] / step(y);
        let rows = even_part(height, rows.max(fewest_rows), 1);
        let [rows_read, columns_read] = read([rows, columns]);
        self.staging.piece = [rows, columns, grain];
        let channel_len = match self.access {
            KernelAccess::StagedRows => self.largest_rows(self.arrangement, grain).len().div_ceil(grain),
            _ => rows_read.saturating_mul(columns_read),
        };
        let depth = even_part(channels, elements / channel_len, grain).min(channels);

        self.staging.piece[2] = depth;
        self.input_len = match self.access {
            _ if self.zips => ImageMut::dense_len([rows, columns, depth / 2], Interleaved),
            _ if !self.stages_input => 0,
            KernelAccess::Pixels(_) => ImageMut::dense_len([rows_read, columns_read, depth], Interleaved),
            KernelAccess::Planes => {
                ImageMut::dense_len([rows_read, columns_read.max(MAX_LANES), depth], self.arrangement)
            }
            // A last, partial quad is staged as single planes.
            _ if self.arrangement == Quads => {
                self.largest_rows(Quads, depth).len().max(self.largest_rows(Planar, 3).len())
            }
            _ => self.largest_rows(self.arrangement, depth).len(),
        };
    }

    /// The staged rows of the largest piece of `channels`.
    fn largest_rows(&self, arrangement: Arrangement, channels: usize) -> PaddedRows {
        let (SlidingProblem { target, window, .. }, [rows, columns, _]) = (self.problem, self.staging.piece);
        let height = window.y.span(rows).min(self.input_size()[0]);
        PaddedRows::new(arrangement, target.lanes(), window, height, [rows, columns, channels])
    }

    /// The most elements in a staged row, with all its runs. Saturates.
    pub fn staged_row_len(&self) -> usize {
        self.largest_rows(self.arrangement, self.staging.piece[2]).row_len()
    }
}
