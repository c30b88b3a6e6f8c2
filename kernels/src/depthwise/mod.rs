//! Depthwise convolution.
//!
//! One register tile ([`tile`]) serves every layout, window and type. [`walk`] leads it over a
//! sweep. A sum starts from the bias and takes its taps in an order that the arrangement alone
//! fixes, so its value depends on neither the tile nor the target.

mod tile;
mod walk;

use self::walk::Segment;
use crate::channelwise::{Operator, Problem, Route, Sweep};
use crate::simd::MAX_LANES;
use crate::{Activation, Arrangement, Axis, ChannelwiseTask, Image, Scratch, Target, Window};

/// Packed weights: a row of biases, then a row for each tap, with a column for each output channel.
/// Any target reads them, a vector, a quad or a single value at a time.
#[derive(Clone, Copy, Debug)]
pub struct DepthwiseFilter {
    /// The output channels.
    pub channels: usize,
    /// The output channels that read each input channel.
    pub multiplier: usize,
    /// The taps of a window.
    pub taps: usize,
}

impl DepthwiseFilter {
    /// Leaves room for a whole vector at any channel, and an odd number of cache lines, so that the
    /// rows spread over the cache's sets.
    fn pitch(&self) -> usize {
        ((self.channels.div_ceil(MAX_LANES) + 1) | 1) * MAX_LANES
    }

    /// The length of the packed weights. Saturates.
    pub fn packed_len(&self) -> usize {
        self.pitch().saturating_mul(self.taps + 1)
    }

    /// Packs `weights`, which hold the taps of each channel in turn.
    pub fn pack(&self, weights: &[f32], bias: &[f32], packed: &mut [f32]) {
        let (biases, rows) = packed.split_at_mut(self.pitch());
        biases[..self.channels].copy_from_slice(bias);
        for (tap, row) in rows.chunks_exact_mut(self.pitch()).enumerate() {
            row.iter_mut().zip(weights.chunks_exact(self.taps)).for_each(|(to, taps)| *to = taps[tap]);
        }
    }
}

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
        let target = if target.is_available() { target } else { Target::Scalar };
        let problem = Problem { target, window, multiplier: filter.multiplier, padding: 0.0, planes: 1 };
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
}

impl Operator for DepthwisePlan<'_> {
    unsafe fn sweep(&self, target: Target, sweep: &Sweep<'_>, mut scratch: Scratch<'_>) {
        let window = self.route.problem.window;
        let segments = scratch.take(window.taps());
        let (column, row) = (self.pitch, window.x.size * self.pitch);
        let (along, across, channels) = match sweep.arrangement {
            Arrangement::Interleaved => (column, row, target.lanes()),
            Arrangement::Planar => (row, column, 1),
            Arrangement::Quads => (row, column, 4),
        };
        let bias = self.packed[sweep.origin[2]..].as_ptr();
        let weights = walk::Weights { bias, taps: bias.wrapping_add(self.pitch), along, across, channels };

        // SAFETY: the caller's promise, and the route keeps to the filter's channels.
        unsafe {
            if sweep.arrangement != Arrangement::Interleaved && window.y == Axis::POINT {
                rows_of(sweep).for_each(|row| walk::run(target, &row, weights, segments));
            } else {
                walk::run(target, sweep, weights, segments);
            }
        }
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
