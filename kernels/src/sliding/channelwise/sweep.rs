//! A sliding window over vectors, described by strides.

use std::ops::Range;

use crate::base::{Arrangement, Axis, Clamp, DType, Image, ImageMut, Window};

/// Distances in the input and in the output, in elements.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Steps {
    pub input: isize,
    pub output: isize,
}

/// One direction in which a window slides.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Direction {
    pub axis: Axis,
    /// The number of input positions.
    pub inputs: usize,
    /// The number of output positions.
    pub outputs: usize,
    /// From one position to the next.
    pub steps: Steps,
}

/// The sizes that decide whether a kernel fits an interleaved block, or a whole call.
#[derive(Clone, Copy, Debug)]
pub(crate) struct BlockShape {
    pub window: Window,
    /// Height and width.
    pub input: [usize; 2],
    /// Height, width and channels.
    pub output: [usize; 3],
}

impl BlockShape {
    /// The size of an input with the output's channels. Saturates.
    pub fn input_bytes(&self, dtype: DType) -> usize {
        [self.input[0], self.input[1], self.output[2]].into_iter().fold(dtype.size(), usize::saturating_mul)
    }
}

/// What the lanes of a sweep's vectors hold.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum VectorLanes {
    /// Channels of one pixel. Such a sweep is called interleaved.
    Channels,
    /// Part of a staged row whose pixels have `unit` elements.
    Row { unit: usize },
}

/// Independent problems, each with one vector at every position of a two-dimensional grid.
///
/// A kernel reuses inputs `along` one direction, and visits the window's lines `across` the other.
///
/// | Lanes | Along | Across | Problems |
/// |---|---|---|---|
/// | Channels | a row | rows | vectors of channels |
/// | Row | a column | vectors of a row | planes |
///
/// # Validity
/// A sweep is valid if it has an output, the inputs that it describes are readable as `input_type`, the
/// outputs are writable as `output_type`, and it was made for the lanes of the target that runs it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Sweep<'a> {
    pub lanes: VectorLanes,
    /// The first row, column and channel, within the whole output.
    pub origin: [usize; 3],
    /// With a multiplier of two, 0 or 1 if the sweep has only the even or the odd channels from there on.
    pub parity: Option<usize>,
    /// Position 0 of the first problem.
    pub input: *const u8,
    pub input_type: DType,
    pub output: *mut u8,
    pub output_type: DType,
    pub along: Direction,
    pub across: Direction,
    /// The offsets of a window's lines from its first one on the input.
    pub lines: &'a [isize],
    pub problems: usize,
    pub problem_steps: Steps,
    /// How far the last problem is moved back, so that it ends with the last channel.
    pub overlap: usize,
    /// The lanes that exist in every vector of the input and the output.
    pub width: usize,
    /// The lanes that exist in the output at the last position across.
    pub last_width: usize,
    pub clamp: Clamp,
}

impl<'a> Sweep<'a> {
    /// The room that [`Self::interleaved`] needs for `lines`, on an input of `height`.
    pub(super) fn interleaved_lines(window: &Window, height: usize) -> usize {
        window.y.size.min(height)
    }

    /// Describes two interleaved images with the same channels, of which there is at least one.
    pub fn interleaved(
        lanes: usize,
        input: Image<'_>,
        window: &Window,
        output: &mut ImageMut<'_>,
        (origin, clamp): ([usize; 3], Clamp),
        lines: &'a mut [isize],
    ) -> Self {
        assert!(input.is(Arrangement::Interleaved) && output.is(Arrangement::Interleaved));
        assert!(input.channels() == output.channels());
        let (from, to, channels) = (input.strides(), output.strides(), output.channels());
        let lines = &mut lines[..Self::interleaved_lines(window, input.height())];
        for (tap, line) in lines.iter_mut().enumerate() {
            *line = from.row.wrapping_mul((tap * window.y.dilation) as isize);
        }
        let width = channels.min(lanes);
        Self {
            lanes: VectorLanes::Channels,
            origin,
            parity: None,
            input: input.first_byte(),
            input_type: input.dtype(),
            output: output.first_byte(),
            output_type: output.dtype(),
            along: Direction {
                axis: window.x,
                inputs: input.width(),
                outputs: output.width(),
                steps: Steps { input: from.column, output: to.column },
            },
            across: Direction {
                axis: window.y,
                inputs: input.height(),
                outputs: output.height(),
                steps: Steps { input: from.row, output: to.row },
            },
            lines,
            problems: channels.div_ceil(lanes),
            problem_steps: Steps { input: lanes as isize, output: lanes as isize },
            overlap: channels.next_multiple_of(width) - channels,
            width,
            last_width: width,
            clamp,
        }
    }

    /// The channels of an interleaved sweep.
    #[inline(always)]
    pub fn channels(&self) -> usize {
        self.problems * self.width - self.overlap
    }

    /// The sizes of an interleaved sweep.
    pub fn shape(&self) -> BlockShape {
        let Self { along, across, .. } = self;
        BlockShape {
            window: Window { y: across.axis, x: along.axis },
            input: [across.inputs, along.inputs],
            output: [across.outputs, along.outputs, self.channels()],
        }
    }

    /// The part of [validity](Self#validity) that can be checked.
    pub fn suits_lanes(&self, lanes: usize) -> bool {
        let has_output = self.along.outputs > 0 && self.across.outputs > 0 && self.problems > 0;
        let fills = self.width == lanes || self.width < lanes && self.problems == 1;
        has_output && fills && (1..=self.width).contains(&self.last_width)
    }

    /// Whether the sweep is interleaved, and both of its images have type `dtype`.
    pub fn is_interleaved(&self, dtype: DType) -> bool {
        self.lanes == VectorLanes::Channels && [self.input_type, self.output_type] == [dtype; 2]
    }

    /// The offsets of a problem. In an interleaved sweep, both are its first channel.
    #[inline(always)]
    pub fn problem(&self, index: usize) -> Steps {
        let back = if index + 1 == self.problems { self.overlap as isize } else { 0 };
        let Steps { input, output } = self.problem_steps;
        Steps { input: index as isize * input - back, output: index as isize * output - back }
    }

    /// The taps of output `index` across that fall on the input, and the offsets of the first of
    /// them and of that output.
    #[inline(always)]
    pub fn taps_across(&self, index: usize) -> (Range<usize>, Steps) {
        let Direction { axis, inputs, steps, .. } = self.across;
        let taps = axis.taps(index, inputs);
        let input = axis.position(index, taps.start).wrapping_mul(steps.input);
        (taps, Steps { input, output: index as isize * steps.output })
    }

    /// The lanes that exist in the output at position `index` across.
    #[inline(always)]
    pub fn output_width(&self, index: usize) -> usize {
        if index + 1 == self.across.outputs { self.last_width } else { self.width }
    }
}
