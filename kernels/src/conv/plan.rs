//! Choosing a convolution's algorithm, and the one way into all of them.

use super::bands::{Bands, Demand};
use super::diagonal::Diagonal;
use super::direct::Direct;
use super::winograd::Winograd;
use super::{ConvTask, Filter, planar};
use crate::base::{Activation, Axis, Image, MAX_LANES, Scratch, Window};
use crate::simd::Target;

/// What steers the choice of algorithm.
#[derive(Clone, Copy, Debug)]
pub struct Preferences {
    /// The likely height and width of the output.
    pub output_size: Option<[usize; 2]>,
    /// Rules out Winograd.
    pub direct_only: bool,
    /// Whether both input and output are NCHW.
    pub planar: bool,
}

/// An algorithm for a filter, and the target that its weights are packed for.
#[derive(Clone, Copy, Debug)]
pub struct ConvPlan {
    target: Target,
    filter: Filter,
    algorithm: Algorithm,
}

#[derive(Clone, Copy, Debug)]
enum Algorithm {
    Direct(Direct),
    Diagonal(Diagonal),
    Winograd(Winograd),
}

impl ConvPlan {
    /// Panics if the filter is empty.
    pub fn new(target: Target, filter: Filter, preferences: Preferences) -> Self {
        assert!(filter.groups > 0 && filter.outputs > 0 && filter.depth() > 0);
        let algorithm = if let Some(diagonal) = Diagonal::new(filter, target.lanes()) {
            Algorithm::Diagonal(diagonal)
        } else if !preferences.direct_only && Winograd::pays(&filter, preferences.output_size) {
            Algorithm::Winograd(Winograd::new(filter, target.lanes(), preferences.output_size))
        } else {
            Algorithm::Direct(Direct::new(
                filter,
                target.lanes(),
                !(preferences.planar && planar::fits(&filter)),
            ))
        };
        Self { target, filter, algorithm }
    }

    /// Whether the plan uses Winograd's algorithm.
    pub fn is_winograd(&self) -> bool {
        matches!(self.algorithm, Algorithm::Winograd(_))
    }

    /// The number of elements in the packed weights. Saturates.
    pub fn packed_len(&self) -> usize {
        match &self.algorithm {
            Algorithm::Direct(direct) => direct.packed_len(),
            Algorithm::Diagonal(diagonal) => diagonal.packed_len(),
            Algorithm::Winograd(winograd) => winograd.packed_len(),
        }
    }

    /// Packs OIHW `weights` and a bias for each output channel into zeroed memory.
    pub fn pack(&self, weights: &[f32], bias: &[f32], packed: &mut [f32]) {
        match &self.algorithm {
            Algorithm::Direct(direct) => direct.pack(weights, bias, packed),
            Algorithm::Diagonal(diagonal) => diagonal.pack(weights, bias, packed),
            Algorithm::Winograd(winograd) => winograd.pack(self.target, weights, bias, packed),
        }
    }

    /// The rows, columns and channels at whose multiples a task may start. Such tasks give the
    /// same values as one for the whole image.
    pub fn grain(&self) -> [usize; 3] {
        match &self.algorithm {
            Algorithm::Direct(direct) => [1, 1, direct.panels.grain()],
            Algorithm::Diagonal(_) => [1, 1, MAX_LANES],
            Algorithm::Winograd(winograd) => winograd.grain(),
        }
    }

    /// Roughly the time for a task whose output has the given size.
    pub fn cycles(&self, [height, width, channels]: [usize; 3]) -> f32 {
        let Filter { groups, inputs, outputs, window } = self.filter;
        let per_cycle = 2.0 * self.target.lanes() as f32;
        let share = channels as f32 / (groups * outputs) as f32;
        let arithmetic = match &self.algorithm {
            Algorithm::Direct(_) | Algorithm::Diagonal(_) => {
                (height * width * channels) as f32 * self.filter.depth() as f32
            }
            Algorithm::Winograd(winograd) => winograd.operations([height, width, channels]),
        };
        // Memory beyond a core's own cache delivers about one element a cycle.
        let read = window.y.span(height) as f32 * window.x.span(width) as f32;
        let fetched = read * (channels.div_ceil(outputs) * inputs) as f32 + share * self.packed_len() as f32;
        arithmetic / per_cycle + fetched / 2.0
    }

    /// Prepares a call on images laid out like these, in tasks with outputs of at most `largest`.
    pub fn bands(
        &self,
        input: Image<'_>,
        output: Image<'_>,
        largest: [usize; 3],
        activation: Activation,
    ) -> Bands {
        let planar = matches!(&self.algorithm, Algorithm::Direct(direct)
            if planar::pays(direct, [input, output], [largest[0], largest[1]], self.target.lanes()));
        let (can_read, can_write, pixels) = match &self.algorithm {
            Algorithm::Direct(direct) if planar => (true, true, direct.block_pixels()),
            Algorithm::Direct(direct) => {
                (direct.can_read(&input), direct.can_write(&output), direct.block_pixels())
            }
            Algorithm::Diagonal(_) => {
                (input.is_interleaved_f32(), output.is_interleaved_f32(), Diagonal::BLOCK_PIXELS)
            }
            Algorithm::Winograd(winograd) => {
                (input.is_interleaved_f32(), output.is_interleaved_f32(), winograd.block_pixels())
            }
        };
        let [rows, columns, _] = self.grain();
        Bands::new(Demand {
            input: input.size(),
            output: largest,
            window: self.filter.window,
            stage_input: !can_read,
            stage_output: !can_write,
            planar,
            activation,
            pixels,
            grain: [rows, columns],
        })
    }

    /// The scratch that [`Self::run`] needs. Saturates.
    pub fn scratch_bytes(&self, bands: &Bands) -> usize {
        bands.scratch_bytes().saturating_add(match &self.algorithm {
            Algorithm::Direct(_) if bands.planar => planar::scratch_bytes(&self.filter),
            Algorithm::Direct(direct) => direct.scratch_bytes(),
            Algorithm::Diagonal(_) => Diagonal::SCRATCH_BYTES,
            Algorithm::Winograd(winograd) => winograd.scratch_bytes(bands.largest),
        })
    }

    /// Convolves. Panics if the arguments do not fit the plan.
    pub fn run(&self, packed: &[f32], bands: &Bands, task: ConvTask<'_>, scratch: Scratch<'_>) {
        let Window { y, x } = self.filter.window;
        let moved = |axis: Axis, to: Axis| Axis { start: to.start, ..axis };
        assert!(task.window == Window { y: moved(y, task.window.y), x: moved(x, task.window.x) });
        assert!(task.input.channels() == self.filter.groups * self.filter.inputs);
        bands.run(self.target, task, scratch, &|task, clamp, scratch| match &self.algorithm {
            Algorithm::Direct(direct) if bands.planar => {
                planar::run(direct, self.target, packed, task, clamp, scratch)
            }
            Algorithm::Direct(direct) => direct.run(self.target, packed, task, clamp, scratch),
            Algorithm::Diagonal(diagonal) => diagonal.run(self.target, packed, task, clamp, scratch),
            Algorithm::Winograd(winograd) => winograd.run(self.target, packed, task, clamp, scratch),
        });
    }
}
