//! The phases of a stride along one axis.
//!
//! A transposed layer's [`Axis`] is that of the convolution which it transposes: the window slides over
//! the output, and has a place for each input.

use std::ops::Range;

use crate::base::order::conv::fills_tiles;
use crate::base::{Axis, Window};

/// Neighbouring phases with equally many taps.
#[derive(Clone, Copy, Debug)]
pub struct Phases {
    /// The number of phases.
    pub count: usize,
    /// The ordinary convolution that gives the cells.
    pub window: Axis,
    /// The distance between cells in the output.
    pub(super) stride: usize,
    /// The output position of the first phase in cell 0.
    origin: isize,
    /// The first phase's first tap, and the distance to its next.
    first_tap: usize,
    tap_step: usize,
}

/// Which phases go together.
#[derive(Clone, Copy, PartialEq)]
enum Bundling {
    None,
    /// Those of which the crop leaves the same cells, so that nothing is computed in vain.
    Aligned,
    All,
}

impl Phases {
    /// The phases of each bundle, down the rows and along them, for `groups` of so many `outputs`.
    pub fn bundles(window: Window, groups: usize, outputs: usize) -> impl Iterator<Item = [Self; 2]> {
        let widths = Self::of(window.x, Bundling::Aligned).map(|phases| phases.count * outputs);
        let [down, along] = match groups {
            1 if fills_tiles(widths) => [Bundling::None, Bundling::Aligned],
            1 => [Bundling::All; 2],
            // The phases would come between the groups.
            _ => [Bundling::None; 2],
        };
        Self::of(window.y, down).flat_map(move |y| Self::of(window.x, along).map(move |x| [y, x]))
    }

    /// The one phase of an `axis` at stride 1.
    pub fn only(axis: Axis) -> Self {
        debug_assert!(axis.stride == 1);
        Self::of(axis, Bundling::None).next().expect("a window has a tap")
    }

    fn of(axis: Axis, bundling: Bundling) -> impl Iterator<Item = Self> {
        let common = greatest_common_divisor(axis.stride, axis.dilation);
        let (tap_step, mut next) = (axis.stride / common, 0);
        let (phases, cropped) = (tap_step.min(axis.size), axis.start.unsigned_abs() % axis.stride);
        std::iter::from_fn(move || {
            let first_tap = Some(next).filter(|&tap| tap < phases)?;
            let ends = [axis.size % tap_step, if bundling == Bundling::Aligned { cropped } else { 0 }];
            next = match bundling == Bundling::None || axis.dilation > 1 {
                true => first_tap + 1,
                false => ends.into_iter().filter(|&end| end > first_tap).fold(phases, usize::min),
            };
            let size = (axis.size - first_tap).div_ceil(tap_step);
            let dilation = if size == 1 { 1 } else { axis.dilation / common };
            let window = Axis { size, stride: 1, dilation, start: -(((size - 1) * dilation) as isize) };
            let (count, origin) = (next - first_tap, axis.position(0, first_tap));
            Some(Self { count, window, stride: axis.stride, origin, first_tap, tap_step })
        })
    }

    /// The layer's tap that is tap `index` of the ordinary convolution of `phase`.
    #[inline]
    pub fn tap(&self, phase: usize, index: usize) -> usize {
        self.first_tap + phase + (self.window.size - 1 - index) * self.tap_step
    }

    /// Whether a cut of the output at a multiple of the stride goes through no cell.
    pub fn is_aligned(&self) -> bool {
        self.origin.rem_euclid(self.stride as isize) as usize + self.count <= self.stride
    }

    /// The cells that some of the `inputs` reach, and that have a phase among the `outputs`.
    pub fn cells(&self, outputs: Range<usize>, inputs: usize) -> Range<usize> {
        let footprint = Axis { size: self.count, stride: self.stride, dilation: 1, start: self.origin };
        overlapping(footprint, outputs, self.window.span(inputs))
    }

    /// The most [`cells`](Self::cells) for so many `outputs`.
    pub(super) fn most_cells(&self, outputs: usize) -> usize {
        (outputs + self.count - 1).div_ceil(self.stride)
    }

    /// The output position of the first phase in `cell`.
    pub(super) fn position(&self, cell: usize) -> isize {
        self.origin + (cell * self.stride) as isize
    }
}

/// Those of the first `count` windows on `axis` whose span overlaps `positions`.
pub(super) fn overlapping(axis: Axis, positions: Range<usize>, count: usize) -> Range<usize> {
    let before = |position: isize| ((position - axis.start).max(0) as usize).div_ceil(axis.stride).min(count);
    before(positions.start as isize + 1 - axis.extent() as isize)..before(positions.end as isize)
}

pub(super) fn greatest_common_divisor(a: usize, b: usize) -> usize {
    if b == 0 { a } else { greatest_common_divisor(b, a % b) }
}
