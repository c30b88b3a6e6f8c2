//! A sliding window over vectors, described by strides.

use std::ops::Range;

use crate::base::{Arrangement, Axis, Clamp, DType, Image, ImageMut, Window};
use crate::simd::Target;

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

/// Independent problems, each with one vector at every position of a two-dimensional grid.
///
/// A kernel reuses inputs `along` one direction, and visits the window's lines `across` the other.
///
/// | Arrangement | Lanes | Along | Across | Problems |
/// |---|---|---|---|---|
/// | Interleaved | channels | a row | rows | vectors of channels |
/// | Planar, Quads | part of a row | a column | vectors of a row | planes |
#[derive(Clone, Copy, Debug)]
pub(crate) struct Sweep<'a> {
    pub arrangement: Arrangement,
    /// The first row, column and channel, within the whole output.
    pub origin: [usize; 3],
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
    pub(super) fn interleaved(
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
            arrangement: Arrangement::Interleaved,
            origin,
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

    /// The window of an interleaved sweep.
    pub fn window(&self) -> Window {
        Window { y: self.across.axis, x: self.along.axis }
    }

    /// Whether the sweep is interleaved, has one type, and fills the lanes of a vector target.
    pub fn is_plain(&self, target: Target) -> bool {
        let fills = !target.is_scalar() && self.width == target.lanes();
        self.arrangement == Arrangement::Interleaved && self.input_type == self.output_type && fills
    }

    /// The offsets of a problem.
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
