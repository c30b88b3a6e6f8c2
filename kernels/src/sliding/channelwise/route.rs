//! Choosing what the lanes mean, and passing through scratch whatever a sweep cannot reach.

use std::ops::Range;

use super::planes::{Planes, has_planes};
use super::repeat::repeat_channels;
use super::{Operator, Problem, Sweep};
use crate::base::Arrangement::{self, Interleaved, Planar, Quads};
use crate::base::{Activation, Addend, Axis, Clamp, DType, Image, ImageMut, MAX_LANES, Scratch, even_part};
use crate::elementwise::{activate, copy_image};
use crate::stage::ChannelwiseTask;

/// The elements of input in a piece, unless its windows need more.
const PIECE_ELEMENTS: usize = 5 << 10;
/// Planes with shorter rows would leave most lanes idle, and are interleaved instead.
const SHORTEST_ROW: usize = 9;
/// The most that a window on planes spans or pads along a row, and its greatest stride.
const WIDEST_WINDOW: usize = 256;

/// How the tasks of one call reach their images.
#[derive(Clone, Copy, Debug)]
pub struct Route {
    pub(crate) problem: Problem,
    /// It fixes the order of sums, so it follows from the layout and the whole image's size alone.
    pub(crate) arrangement: Arrangement,
    activation: Activation,
    /// The sizes of the whole images.
    pub(crate) input: [usize; 3],
    output: [usize; 3],
    /// The greatest size of a piece of the output.
    piece: [usize; 3],
    stages_input: bool,
    stages_output: bool,
    /// The elements of scratch for a piece of the input and of the output.
    input_len: usize,
    output_len: usize,
}

impl Route {
    /// The rows, columns and channels at whose multiples a task may start.
    pub const GRAIN: [usize; 3] = [1, 1, MAX_LANES];

    /// For images laid out like these, neither without channels, whose layouts are both `layout`.
    pub(crate) fn new(
        problem: Problem,
        layout: Arrangement,
        images @ [input, output]: [Image<'_>; 2],
        has_addend: bool,
        activation: Activation,
    ) -> Self {
        let arrangement = Self::arrangement(&problem, layout, input.width(), output.width());
        Self::in_arrangement(problem, arrangement, images, has_addend, activation)
    }

    /// Like [`Self::new`], for an operator that chooses. It may always interleave, and otherwise
    /// takes what [`Self::arrangement`] says.
    pub(crate) fn in_arrangement(
        problem: Problem,
        arrangement: Arrangement,
        [input, output]: [Image<'_>; 2],
        has_addend: bool,
        activation: Activation,
    ) -> Self {
        let interleaved = arrangement == Interleaved;
        // Scalar code converts slowly, so it does that once for each input, and its sweeps read only f32.
        let widens = problem.target.lanes() == 1 && input.dtype() != DType::F32;
        let stages_input =
            !problem.unstaged && (!interleaved || !input.is(Interleaved) || problem.multiplier > 1 || widens);
        let reachable = if interleaved { output.is(Interleaved) } else { has_planes(&output, arrangement) };
        let activates = activation.split().1.is_some();
        let stages_output = !reachable || has_addend || activates && output.dtype() != DType::F32;
        let (input, output) = (input.size(), output.size());
        let mut route = Self {
            problem,
            arrangement,
            activation,
            input,
            output,
            piece: output,
            stages_input,
            stages_output,
            input_len: 0,
            output_len: 0,
        };
        if stages_input || stages_output || activates {
            route.cut_into_pieces();
        }
        route
    }

    pub(crate) fn arrangement(
        problem: &Problem,
        layout: Arrangement,
        inputs: usize,
        outputs: usize,
    ) -> Arrangement {
        let modest = Self::can_stage(problem.window.x, inputs, outputs);
        let has_quads = problem.target.lanes() >= 4 && problem.multiplier == 1;
        match layout {
            _ if problem.unstaged => layout,
            Planar if modest && outputs >= SHORTEST_ROW => Planar,
            Quads if modest && 4 * outputs >= SHORTEST_ROW && has_quads => Quads,
            _ => Interleaved,
        }
    }

    /// Whether padded rows for `outputs` windows on `inputs` are of a reasonable length.
    fn can_stage(x: Axis, inputs: usize, outputs: usize) -> bool {
        x.extent().max(x.stride).max(margin(x, inputs, outputs)) <= WIDEST_WINDOW
    }

    fn cut_into_pieces(&mut self) {
        let ([height, width, channels], window) = (self.output, self.problem.window);
        let read = |axis: Axis, outputs: usize, side: usize| axis.span(outputs).min(self.input[side]).max(1);
        // Enough rows that few are staged twice, and enough channels for a kernel's registers.
        let fewest_rows = height.min((4 * (window.y.extent() - 1) / window.y.stride).clamp(1, 28));
        let Problem { planes, multiplier, .. } = self.problem;
        let interleaved = |vectors: usize| channels.next_multiple_of(MAX_LANES).min(vectors * MAX_LANES);
        let (elements, grain, columns_grain) = match self.arrangement {
            Interleaved if self.stages_input && multiplier == 1 => {
                (planes * PIECE_ELEMENTS, interleaved(planes), 14)
            }
            Interleaved => (PIECE_ELEMENTS, interleaved(8), 14),
            planar => (PIECE_ELEMENTS, planes * planar.unit(), 8 * MAX_LANES),
        };
        let pixels = elements / grain;
        let columns = pixels / read(window.y, fewest_rows, 0) / window.x.stride;
        let columns = even_part(width, columns.max(4 * window.x.extent() / window.x.stride), columns_grain);
        let columns = columns.min(width);
        let rows = pixels / read(window.x, columns, 1) / window.y.stride;
        let rows = even_part(height, rows.max(fewest_rows), 1);
        let [rows_read, columns_read] = [read(window.y, rows, 0), read(window.x, columns, 1)];
        let depth =
            even_part(channels, elements / rows_read.saturating_mul(columns_read), grain).min(channels);

        self.piece = [rows, columns, depth];
        let size = [rows_read, columns_read, depth];
        self.output_len = ImageMut::dense_len(self.piece, Interleaved);
        self.input_len = match self.arrangement {
            Interleaved if self.stages_input => ImageMut::dense_len(size, Interleaved),
            _ if !self.stages_input => 0,
            planar => {
                let (lanes, margin) = (self.problem.target.lanes(), margin(window.x, self.input[1], width));
                let bound = |arrangement, size| Planes::bound(arrangement, lanes, size, window.x, margin);
                bound(planar, size).max(bound(Planar, [rows_read, columns_read, planar.unit()]))
            }
        };
    }

    fn lines(&self) -> usize {
        match self.arrangement {
            Interleaved => Sweep::interleaved_lines(&self.problem.window, self.input[0]),
            _ => self.problem.window.x.size,
        }
    }

    /// The scratch that [`Self::run`] needs beside the operator's. Saturates.
    pub(crate) fn scratch_bytes(&self) -> usize {
        let floats = [self.input_len, self.output_len].map(Scratch::bytes_for::<f32>);
        floats[0]
            .saturating_add(floats[1])
            .saturating_mul(2)
            .saturating_add(Scratch::bytes_for::<isize>(self.lines()))
    }

    /// Roughly the time for a block of `size`, at `operations` for each vector of the output.
    pub(crate) fn cycles(problem: &Problem, [height, width, channels]: [usize; 3], operations: usize) -> f32 {
        let Problem { window, target, .. } = problem;
        let vectors = channels.div_ceil(target.lanes()) as f32;
        let [read, written] = [[window.y.span(height), window.x.span(width)], [height, width]]
            .map(|[rows, columns]| rows as f32 * columns as f32);
        vectors * (written * operations as f32 / 2.0 + (read + written) * target.lanes() as f32 / 16.0)
    }

    /// Panics if the task does not fit the route.
    pub(crate) fn run(
        &self,
        operator: &dyn Operator,
        mut task: ChannelwiseTask<'_>,
        mut scratch: Scratch<'_>,
    ) {
        let (origin, size) = (task.origin, task.output.size());
        assert!(task.input.size() == self.input && origin[2].is_multiple_of(MAX_LANES));
        assert!(
            (0..3)
                .all(|axis| origin[axis] <= self.output[axis]
                    && size[axis] <= self.output[axis] - origin[axis])
        );
        let cut = |range: Range<usize>, part: usize| {
            let end = range.end;
            range.step_by(part).map(move |at| at..end.min(at + part))
        };
        // A last, partial quad is handled as single planes.
        let whole = size[2] - size[2] % self.arrangement.unit();
        for (range, arrangement) in [(0..whole, self.arrangement), (whole..size[2], Planar)] {
            for channels in cut(range, self.piece[2]) {
                for rows in cut(0..size[0], self.piece[0]) {
                    for columns in cut(0..size[1], self.piece[1]) {
                        let (rows, channels) = (rows.clone(), channels.clone());
                        let piece = ChannelwiseTask {
                            input: task.input,
                            origin: [
                                origin[0] + rows.start,
                                origin[1] + columns.start,
                                origin[2] + channels.start,
                            ],
                            addend: task
                                .addend
                                .map(|all| all.crop(rows.clone(), columns.clone()).select(channels.clone())),
                            output: task.output.reborrow().crop(rows, columns).select(channels),
                        };
                        self.run_piece(operator, arrangement, piece, scratch.reborrow());
                    }
                }
            }
        }
    }

    fn run_piece(
        &self,
        operator: &dyn Operator,
        arrangement: Arrangement,
        piece: ChannelwiseTask<'_>,
        mut scratch: Scratch<'_>,
    ) {
        let ChannelwiseTask { input, addend, mut output, origin } = piece;
        let (target, size) = (self.problem.target, output.size());
        let (clamp, activation) = self.activation.split();
        if !self.stages_output && arrangement == self.arrangement {
            self.compute(operator, arrangement, input, &mut output, (origin, clamp), scratch);
            return activation
                .into_iter()
                .for_each(|activation| activate(target, activation, output.reborrow()));
        }
        let len = ImageMut::dense_len(size, arrangement);
        let sums = scratch.take::<f32>(len);
        let (clamp, activation) = match addend {
            Addend::None => (clamp, activation),
            _ => (Clamp::NONE, Some(self.activation)),
        };
        let mut staged = ImageMut::dense(sums, size, arrangement);
        self.compute(operator, arrangement, input, &mut staged, (origin, clamp), scratch.reborrow());
        let addend = match addend {
            Addend::None => None,
            Addend::Tensor(addend) => Some(addend),
            Addend::Output => Some(output.view()),
        };
        if let Some(addend) = addend {
            let terms = scratch.take::<f32>(len);
            copy_image(target, addend, ImageMut::dense(terms, size, arrangement));
            sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += *term);
        }
        let mut staged = ImageMut::dense(sums, size, arrangement);
        if let Some(activation) = activation {
            activate(target, activation, staged.reborrow());
        }
        copy_image(target, staged.view(), output);
    }

    /// Computes `output`, which is in `arrangement`, from the whole `input`.
    fn compute(
        &self,
        operator: &dyn Operator,
        arrangement: Arrangement,
        input: Image<'_>,
        output: &mut ImageMut<'_>,
        place @ ([y, x, first], _): ([usize; 3], Clamp),
        mut scratch: Scratch<'_>,
    ) {
        let (Problem { target, multiplier, .. }, [height, width, channels]) = (self.problem, output.size());
        if self.problem.unstaged {
            // SAFETY: the input is the route's, and the output a block of its arrangement.
            return unsafe { operator.planes(input, output.reborrow(), place.0, place.1) };
        }
        let (input, window) = input.crop_for(&self.problem.window, y..y + height, x..x + width);
        let mut input = input.select(first / multiplier..(first + channels).div_ceil(multiplier));
        let (lanes, size) = (target.lanes(), [input.height(), input.width(), channels]);
        let (lines, memory) = (scratch.take::<isize>(self.lines()), scratch.take::<f32>(self.input_len));

        let sweep = if arrangement == Interleaved {
            if self.stages_input {
                if multiplier == 1 {
                    copy_image(target, input, ImageMut::dense(memory, size, Interleaved));
                } else {
                    let spare = scratch.take::<f32>(self.input_len);
                    repeat_channels(
                        target,
                        input,
                        first,
                        multiplier,
                        ImageMut::dense(memory, size, Interleaved),
                        spare,
                    );
                }
                input = ImageMut::dense(memory, size, Interleaved).into_shared();
            }
            Sweep::interleaved(lanes, input, &window, output, place, lines)
        } else {
            let planes = Planes::new(arrangement, lanes, size, window.x, width);
            planes.fill(&self.problem, input, first, memory);
            planes.sweep(memory, &window, output, place, lines)
        };
        // SAFETY: the sweep describes `input` or `memory`, and `output`, which are still borrowed.
        unsafe { operator.sweep(target, &sweep, scratch) }
    }
}

/// The furthest that `outputs` windows reach beyond either end of `inputs`.
fn margin(axis: Axis, inputs: usize, outputs: usize) -> usize {
    let after = axis.start + axis.span(outputs) as isize - inputs as isize;
    axis.start.unsigned_abs().max(after.max(0).unsigned_abs())
}
