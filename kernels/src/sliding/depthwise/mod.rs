//! Depthwise convolution.
//!
//! One register tile ([`tile`]) serves every layout, window and type, and [`walk`] leads it over a
//! sweep. Small square windows have a faster one ([`slider`]), which goes down interleaved
//! [`pixels`] or down planes ([`squares`]), though large [`strided`] layers go in the order of memory.
//! 1-D layers have [`rows`] for planes, and [`short`] for few taps on pixels. [`squares`] and [`rows`]
//! read [`planes`] in place.
//!
//! A sum starts from the bias and takes its taps row by row, or column by column on staged planes.
//! The layer alone decides which, so a value depends on neither the tile nor the target.

mod pixels;
mod planes;
mod rows;
mod short;
mod slider;
mod squares;
mod strided;
mod tile;
mod walk;
mod weights;

use self::planes::Planes;
use self::walk::Segment;
pub use self::weights::DepthwiseFilter;
use self::weights::Weights;
use crate::base::{Activation, Arrangement, Axis, Clamp, Image, ImageMut, Scratch, Window};
use crate::simd::Target;
use crate::sliding::channelwise::{Operator, Problem, Route, Sweep};
use crate::stage::ChannelwiseTask;

/// One call of a depthwise convolution.
#[derive(Clone, Copy, Debug)]
pub struct DepthwisePlan<'a> {
    packed: &'a [f32],
    pitch: usize,
    route: Route,
}

/// What a [`DepthwisePlan`] computes, beside its filter.
#[derive(Clone, Copy, Debug)]
pub struct DepthwiseCall<'a> {
    /// The window on the input.
    pub window: Window,
    /// The layout of both images, or `Interleaved` if they differ.
    pub layout: Arrangement,
    /// An input, and an output that is not empty. Each task's are laid out like them.
    pub images: [Image<'a>; 2],
    /// Whether tasks have an addend.
    pub has_addend: bool,
    /// Applied last.
    pub activation: Activation,
}

impl<'a> DepthwisePlan<'a> {
    /// Panics if the arguments do not fit together.
    pub fn new(target: Target, filter: &DepthwiseFilter, packed: &'a [f32], call: DepthwiseCall<'_>) -> Self {
        let DepthwiseCall { window, layout, images: images @ [input, output], has_addend, activation } = call;
        assert!(packed.len() == filter.packed_len() && window.taps() == filter.taps && !output.is_empty());
        assert!([input.channels() * filter.multiplier, output.channels()] == [filter.channels; 2]);
        let multiplier = filter.multiplier;
        let slides = planes::suits(&window, layout, filter.channels, multiplier);
        let unstaged = slides && planes::reaches(target, &window, layout, images);
        // Interleaved sums go row by row, like those of unstaged planes.
        let layout = if slides && !unstaged { Arrangement::Interleaved } else { layout };
        let target =
            if layout == Arrangement::Interleaved { target.narrowed_to(filter.channels) } else { target };
        let problem = Problem { target, window, multiplier, padding: 0.0, planes: 1, unstaged };
        let route = Route::new(problem, layout, images, has_addend, activation);
        Self { packed, pitch: filter.pitch(), route }
    }

    /// Roughly the time for a task whose output has the given size.
    pub fn cycles(&self, size: [usize; 3]) -> f32 {
        Route::cycles(&self.route.problem, size, self.route.problem.window.taps() + 2)
    }

    /// The scratch that [`Self::run`] needs. Saturates.
    pub fn scratch_bytes(&self) -> usize {
        let segments = Scratch::bytes_for::<Segment>(self.route.problem.window.taps());
        self.route.scratch_bytes().saturating_add(segments)
    }

    /// Convolves a block. Panics if the arguments do not fit the plan.
    pub fn run(&self, task: ChannelwiseTask<'_>, scratch: Scratch<'_>) {
        self.route.run(self, task, scratch);
    }

    /// The weights from channel `first` on, for vectors of `channels`, to be read row by row.
    fn weights(&self, first: usize, channels: usize) -> Weights {
        let (bias, across) = (self.packed[first..].as_ptr(), self.route.problem.window.x.size * self.pitch);
        Weights { bias, taps: bias.wrapping_add(self.pitch), along: self.pitch, across, channels }
    }
}

impl Operator for DepthwisePlan<'_> {
    unsafe fn sweep(&self, target: Target, sweep: &Sweep<'_>, mut scratch: Scratch<'_>) {
        let window = self.route.problem.window;
        let segments = scratch.take(window.taps());
        // SAFETY: the caller's promise, and the route keeps to the filter's channels.
        unsafe {
            if sweep.arrangement == Arrangement::Interleaved {
                let weights = self.weights(sweep.origin[2], target.lanes());
                return if strided::suits(target, sweep) {
                    strided::run(target, sweep, weights)
                } else if pixels::suits(target, sweep) {
                    pixels::run(target, sweep, weights)
                } else if short::suits(target, sweep) {
                    short::run(target, sweep, weights)
                } else {
                    walk::run(target, sweep, weights, segments)
                };
            }
            let by_rows = self.weights(sweep.origin[2], sweep.arrangement.unit());
            let weights = Weights { along: by_rows.across, across: by_rows.along, ..by_rows };
            if window.y == Axis::POINT {
                rows_of(sweep).for_each(|row| walk::run(target, &row, weights, segments));
            } else {
                walk::run(target, sweep, weights, segments);
            }
        }
    }

    unsafe fn planes(&self, input: Image<'_>, output: ImageMut<'_>, origin: [usize; 3], clamp: Clamp) {
        let (Problem { target, window, multiplier, .. }, [y, x, first]) = (self.route.problem, origin);
        let weights = self.weights(first, self.route.arrangement.unit());
        let planes = Planes { input, output, window: window.from(y, x), first, multiplier, weights, clamp };
        // SAFETY: the caller's promise, and `new` has checked that the problem suits and is reached.
        unsafe { planes.run(target) }
    }
}

/// Turns a planar sweep whose window has one row into sweeps that go along its rows. A column would
/// offer no input to reuse, and in a 1-D layer only one sum at a time.
fn rows_of<'a>(sweep: &Sweep<'a>) -> impl Iterator<Item = Sweep<'a>> {
    let (sweep, vectors) = (*sweep, sweep.across.outputs);
    let whole = vectors - usize::from(sweep.last_width < sweep.width);
    let parts = [(0..whole, sweep.width), (whole..vectors, sweep.last_width)];
    let rows = (0..sweep.along.outputs).flat_map(move |row| parts.clone().map(|part| (row, part)));
    rows.filter(|(_, (part, _))| !part.is_empty()).map(move |(row, (part, last_width))| {
        let (down, right, row, first) =
            (sweep.along.steps, sweep.across.steps, row as isize, part.start as isize);
        let mut turned = sweep;
        turned.input = sweep.input.wrapping_offset((row * down.input + first * right.input) * 4);
        let output = (row * down.output + first * right.output) * sweep.output_type.size() as isize;
        turned.output = sweep.output.wrapping_offset(output);
        turned.along.axis = Axis::POINT;
        turned.along.inputs = if (row as usize) < sweep.along.inputs { part.len() } else { 0 };
        (turned.along.outputs, turned.along.steps) = (part.len(), right);
        (turned.across.outputs, turned.last_width) = (1, last_width);
        turned
    })
}
