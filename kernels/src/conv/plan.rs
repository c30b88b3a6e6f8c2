//! Choosing a convolution's algorithm, and the one way into all of them.

use super::any_window::Direct;
use super::bands::Demand;
use super::small_groups::SmallGroups;
use super::winograd_3x3::Winograd;
use super::{ConvTask, Filter, nchw_1x1};
use crate::base::Arrangement::Interleaved;
use crate::base::{Activation, Axis, Clamp, Image, ImageMut, MAX_LANES, Scratch, Window};
use crate::simd::Target;
use crate::stage::{Epilogue, Piece, Staging, Writer, stage_input};

/// The code that runs a dense layer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DenseKernel {
    /// Direct convolution.
    AnyWindow,
    /// The same, two input channels at a time.
    AnyWindowPaired,
    /// A pointwise layer on planes.
    Nchw1x1,
    /// Groups of four or eight channels.
    SmallGroups,
    /// Winograd's algorithm, on transformed weights.
    Winograd3x3,
    /// The same, on weights that are transformed in registers.
    Winograd3x3SmallMaps,
}

impl DenseKernel {
    /// The kernels that `target` can select.
    pub fn on(target: Target) -> impl Iterator<Item = Self> {
        let vector_only = [Self::AnyWindowPaired, Self::SmallGroups, Self::Winograd3x3SmallMaps];
        let vector_only = vector_only.into_iter().filter(move |_| !target.is_scalar());
        [Self::AnyWindow, Self::Nchw1x1, Self::Winograd3x3].into_iter().chain(vector_only)
    }
}

/// How the tasks of one call run.
#[derive(Clone, Copy, Debug)]
pub struct DenseCall {
    /// The selected kernel.
    pub kernel: DenseKernel,
    staging: Staging,
    /// The most of the input that a band reads, if it passes through scratch.
    staged_input: Option<[usize; 3]>,
}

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
    SmallGroups(SmallGroups),
    Winograd(Winograd),
}

impl ConvPlan {
    /// Panics if the filter is empty.
    pub fn new(target: Target, filter: Filter, preferences: Preferences) -> Self {
        assert!(filter.groups > 0 && filter.outputs > 0 && filter.depth() > 0);
        let algorithm = if let Some(groups) = SmallGroups::new(target, filter) {
            Algorithm::SmallGroups(groups)
        } else if !preferences.direct_only && Winograd::pays(&filter, preferences.output_size) {
            Algorithm::Winograd(Winograd::new(target, filter, preferences.output_size))
        } else {
            Algorithm::Direct(Direct::new(target, filter, !(preferences.planar && nchw_1x1::fits(&filter))))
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
            Algorithm::SmallGroups(groups) => groups.packed_len(),
            Algorithm::Winograd(winograd) => winograd.packed_len(),
        }
    }

    /// Packs OIHW `weights` and a bias for each output channel into zeroed memory.
    pub fn pack(&self, weights: &[f32], bias: &[f32], packed: &mut [f32]) {
        match &self.algorithm {
            Algorithm::Direct(direct) => direct.pack(weights, bias, packed),
            Algorithm::SmallGroups(groups) => groups.pack(weights, bias, packed),
            Algorithm::Winograd(winograd) => winograd.pack(weights, bias, packed),
        }
    }

    /// The rows, columns and channels at whose multiples a task may start. Such tasks give the
    /// same values as one for the whole image.
    pub fn grain(&self) -> [usize; 3] {
        match &self.algorithm {
            Algorithm::Direct(direct) => [1, 1, direct.panels.grain()],
            Algorithm::SmallGroups(_) => [1, 1, MAX_LANES],
            Algorithm::Winograd(winograd) => winograd.grain(),
        }
    }

    /// Roughly the time for a task whose output has the given size.
    pub fn cycles(&self, [height, width, channels]: [usize; 3]) -> f32 {
        let Filter { groups, inputs, outputs, window } = self.filter;
        let per_cycle = 2.0 * self.target.lanes() as f32;
        let share = channels as f32 / (groups * outputs) as f32;
        let arithmetic = match &self.algorithm {
            Algorithm::Direct(_) | Algorithm::SmallGroups(_) => {
                (height * width * channels) as f32 * self.filter.depth() as f32
            }
            Algorithm::Winograd(winograd) => winograd.operations([height, width, channels]),
        };
        // Memory beyond a core's own cache delivers about one element a cycle.
        let read = window.y.span(height) as f32 * window.x.span(width) as f32;
        let fetched = read * (channels.div_ceil(outputs) * inputs) as f32 + share * self.packed_len() as f32;
        arithmetic / per_cycle + fetched / 2.0
    }

    /// The kernel for images laid out like these, in tasks with outputs of at most `largest`.
    fn select(&self, images: [Image<'_>; 2], largest: [usize; 3]) -> DenseKernel {
        match &self.algorithm {
            Algorithm::Direct(direct) if nchw_1x1::pays(direct, images, [largest[0], largest[1]]) => {
                DenseKernel::Nchw1x1
            }
            Algorithm::Direct(direct) if direct.paired => DenseKernel::AnyWindowPaired,
            Algorithm::Direct(_) => DenseKernel::AnyWindow,
            Algorithm::SmallGroups(_) => DenseKernel::SmallGroups,
            Algorithm::Winograd(winograd) if winograd.compact => DenseKernel::Winograd3x3SmallMaps,
            Algorithm::Winograd(_) => DenseKernel::Winograd3x3,
        }
    }

    /// Prepares a call on images laid out like these, in tasks with outputs of at most `largest`.
    pub fn call(
        &self,
        images @ [input, output]: [Image<'_>; 2],
        largest: [usize; 3],
        activation: Activation,
    ) -> DenseCall {
        let (kernel, window) = (self.select(images, largest), self.filter.window);
        let interleaved = images.map(|image| image.is_interleaved_f32());
        let ([reads_input, reaches_output], pixels) = match &self.algorithm {
            Algorithm::Direct(direct) if kernel == DenseKernel::Nchw1x1 => ([true; 2], direct.block_pixels()),
            Algorithm::Direct(direct) => {
                ([direct.can_read(&input), direct.can_write(&output)], direct.block_pixels())
            }
            Algorithm::SmallGroups(_) => (interleaved, SmallGroups::BLOCK_PIXELS),
            Algorithm::Winograd(winograd) => (interleaved, winograd.block_pixels()),
        };
        let writer = Writer { reaches_output, arrangement: Interleaved, adds: true };
        let epilogue = Epilogue::new(self.target, writer, output.dtype(), true, activation);
        let mut piece = largest;
        if !(reads_input && epilogue.is_idle()) {
            let ([rows, columns, _], staged_channels) =
                (self.grain(), if reads_input { 0 } else { input.channels() });
            let demand = Demand { staged_channels, output: largest, window, pixels, grain: [rows, columns] };
            [piece[0], piece[1]] = demand.band(self.target);
        }
        let read = [
            window.y.span(piece[0]).min(input.height()),
            window.x.span(piece[1]).min(input.width()),
            input.channels(),
        ];
        DenseCall {
            kernel,
            staging: Staging { piece, epilogue },
            staged_input: (!reads_input).then_some(read),
        }
    }

    /// The scratch that [`Self::run`] needs. Saturates.
    pub fn scratch_bytes(&self, call: &DenseCall) -> usize {
        let [height, width, _] = call.staging.piece;
        let kernel = match &self.algorithm {
            Algorithm::Direct(_) if call.kernel == DenseKernel::Nchw1x1 => {
                nchw_1x1::scratch_bytes(&self.filter)
            }
            Algorithm::Direct(direct) => direct.scratch_bytes(),
            Algorithm::SmallGroups(_) => SmallGroups::SCRATCH_BYTES,
            Algorithm::Winograd(winograd) => winograd.scratch_bytes([height, width]),
        };
        let input = call.staged_input.map_or(0, |size| ImageMut::dense_len(size, Interleaved));
        kernel.saturating_add(call.staging.scratch_bytes()).saturating_add(Scratch::bytes_for::<f32>(input))
    }

    /// Convolves. Panics if the arguments do not fit the plan.
    pub fn run(&self, packed: &[f32], call: &DenseCall, task: ConvTask<'_>, scratch: Scratch<'_>) {
        let ConvTask { input, window, addend, output, first_channel } = task;
        let Window { y, x } = self.filter.window;
        let moved = |axis: Axis, to: Axis| Axis { start: to.start, ..axis };
        assert!(window == Window { y: moved(y, window.y), x: moved(x, window.x) });
        assert!(input.channels() == self.filter.groups * self.filter.inputs);
        call.staging.run(output, addend, scratch, &mut |piece, mut scratch| {
            let Piece { origin: [top, left, channel], output, addend, clamp } = piece;
            let (mut input, window) =
                input.crop_for(&window, top..top + output.height(), left..left + output.width());
            if call.staged_input.is_some() {
                input = stage_input(self.target, input, Interleaved, &mut scratch);
            }
            let task = ConvTask { input, window, addend, output, first_channel: first_channel + channel };
            self.compute(packed, call.kernel, task, clamp, scratch);
        });
    }

    fn compute(
        &self,
        packed: &[f32],
        kernel: DenseKernel,
        task: ConvTask<'_>,
        clamp: Clamp,
        scratch: Scratch<'_>,
    ) {
        match &self.algorithm {
            Algorithm::Direct(direct) if kernel == DenseKernel::Nchw1x1 => {
                nchw_1x1::run(direct, packed, task, clamp, scratch)
            }
            Algorithm::Direct(direct) => direct.run(packed, task, clamp, scratch),
            Algorithm::SmallGroups(groups) => groups.run(packed, task, clamp, scratch),
            Algorithm::Winograd(winograd) => winograd.run(packed, task, clamp, scratch),
        }
    }
}
