//! The one way into every algorithm of dense layers.

use super::algorithm::Algorithm;
use super::any_window::Direct;
use super::bands::Demand;
use super::choice::{choose, pays};
use super::{ConvTask, DenseKernel, Filter, Preferences, Problem, Sequel, Stretch, one_pixel};
use crate::base::Arrangement::{Interleaved, Planar};
use crate::base::{Activation, Axis, Clamp, Fusion, Image, ImageMut, MAX_LANES, Scratch, Window};
use crate::simd::Target;
use crate::stage::{Epilogue, Piece, Staging, Writer, finish, stage_input, stage_taps, staged_taps_size};

/// How the tasks of one call run.
#[derive(Clone, Copy, Debug)]
pub struct DenseCall<'a> {
    /// The selected kernel.
    pub kernel: DenseKernel,
    fusion: &'a Fusion<'a>,
    staging: Staging,
    /// The most of the input that a band reads, if it passes through scratch.
    staged_input: Option<[usize; 3]>,
}

/// An algorithm for a filter, and the target that its weights are packed for.
#[derive(Clone, Copy, Debug)]
pub struct ConvPlan {
    target: Target,
    filter: Filter,
    algorithm: Algorithm,
}

impl ConvPlan {
    /// Panics if the filter is empty.
    pub fn new(target: Target, filter: Filter, preferences: Preferences) -> Self {
        assert!(filter.groups > 0 && filter.outputs > 0 && filter.depth() > 0);
        Self { target, filter, algorithm: choose(target, filter, preferences) }
    }

    /// The filter that the plan is for.
    pub fn filter(&self) -> Filter {
        self.filter
    }

    /// Whether the plan uses Winograd's algorithm.
    pub fn is_winograd(&self) -> bool {
        self.algorithm.is_winograd()
    }

    /// Whether the plan is clearly faster than direct convolution on `problem`.
    pub fn beats_direct(&self, problem: &Problem) -> bool {
        pays(&self.algorithm, &self.filter, problem)
    }

    /// The number of elements in the packed weights. Saturates.
    pub fn packed_len(&self) -> usize {
        self.algorithm.packed_len()
    }

    /// The number of elements that [`Self::pack`] works in.
    pub fn spare_len(&self) -> usize {
        self.algorithm.spare_len()
    }

    /// Packs OIHW `weights` and a bias for each output channel. `packed` and `spare` start as zeros.
    pub fn pack(&self, weights: &[f32], bias: &[f32], packed: &mut [f32], spare: &mut [f32]) {
        self.algorithm.pack(weights, bias, packed, spare);
    }

    /// The rows, columns and channels at whose multiples a task may start. Such tasks give the
    /// same values as one for the whole image.
    #[inline]
    pub fn grain(&self) -> [usize; 3] {
        self.algorithm.grain()
    }

    /// Roughly the time for a task whose output has the given size.
    pub fn cycles(&self, [height, width, channels]: [usize; 3]) -> f32 {
        let Filter { groups, inputs, outputs, window } = self.filter;
        let per_cycle = 2.0 * self.target.lanes() as f32;
        let share = channels as f32 / (groups * outputs) as f32;
        let elements = (height * width * channels) as f32;
        let arithmetic = match &self.algorithm {
            Algorithm::Winograd3x3(layer) => layer.operations([height, width, channels]),
            Algorithm::Winograd1d(layer) => elements * layer.products_per_output(),
            _ => elements * self.filter.depth() as f32,
        };
        // Memory beyond a core's own cache delivers about one element a cycle.
        let read = window.y.span(height) as f32 * window.x.span(width) as f32;
        let fetched = read * (channels.div_ceil(outputs) * inputs) as f32 + share * self.packed_len() as f32;
        arithmetic / per_cycle + fetched / 2.0
    }

    /// Prepares a call on images laid out like these, in tasks with outputs of at most `largest`.
    #[inline]
    pub fn call<'a>(
        &self,
        images @ [input, output]: &[Image<'_>; 2],
        largest: [usize; 3],
        fusion: &'a Fusion<'a>,
    ) -> DenseCall<'a> {
        let (kernel, window) = (self.algorithm.select(images, [largest[0], largest[1]]), self.filter.window);
        let [reads_input, reaches_output] = self.algorithm.reaches(kernel, images);
        let reads_input = reads_input && !fusion.activates_input();
        let writer = Writer { reaches_output, arrangement: Interleaved, adds: true };
        let epilogue = Epilogue::new(self.target, writer, output.dtype(), true, *fusion);
        let mut piece = largest;
        if !(reads_input && epilogue.is_idle()) {
            let ([rows, columns, _], pixels) = (self.grain(), self.algorithm.block_pixels());
            // This kernel's vectors lie along the rows.
            let columns = if kernel == DenseKernel::Nchw1x1 { MAX_LANES } else { columns };
            let staged_channels = if reads_input { 0 } else { input.channels() };
            let demand = Demand { staged_channels, output: largest, window, pixels, grain: [rows, columns] };
            [piece[0], piece[1]] = demand.band(self.target);
        }
        let staged_input = (!reads_input).then(|| self.staged_size(input, [piece[0], piece[1]]));
        DenseCall { kernel, fusion, staging: Staging { piece, epilogue }, staged_input }
    }

    /// The most that a copy of `input` holds for a band of at most `outputs`. Winograd's tiles share
    /// their inputs, so they need the whole span.
    fn staged_size(&self, input: &Image<'_>, outputs: [usize; 2]) -> [usize; 3] {
        let (window, [height, width, channels]) = (self.filter.window, input.size());
        let [height, width] = match self.is_winograd() {
            true => [window.y.span(outputs[0]).min(height), window.x.span(outputs[1]).min(width)],
            false => staged_taps_size(&window, [height, width], outputs),
        };
        [height, width, channels]
    }

    /// The scratch that [`Self::run`] needs. Saturates.
    #[inline]
    pub fn scratch_bytes(&self, call: &DenseCall<'_>) -> usize {
        let [height, width, _] = call.staging.piece;
        let kernel = self.algorithm.scratch_bytes(call.kernel, [height, width]);
        let input = call.staged_input.map_or(0, |size| ImageMut::dense_len(size, Interleaved));
        kernel.saturating_add(call.staging.scratch_bytes()).saturating_add(Scratch::bytes_for::<f32>(input))
    }

    /// Runs `task` as [`DenseKernel::OnePixel`], if that kernel can. It has all the output channels.
    #[inline]
    pub fn run_one_pixel(&self, packed: &[f32], mut task: ConvTask<'_>, fusion: &Fusion<'_>) -> bool {
        let fits = one_pixel::fits(&task) && !fusion.activates_input();
        let (Algorithm::Direct(direct), true) = (&self.algorithm, fits) else {
            return false;
        };
        let (clamp, rest) = fusion.activation.split();
        one_pixel::run(direct, packed, &mut task, clamp);
        if rest.is_some() || fusion.scale_shift.is_some() {
            finish(self.target, rest.unwrap_or(Activation::NONE), fusion.scale_shift, task.output);
        }
        true
    }

    /// The kernel that reads and writes interleaved images of `f32` where they lie.
    pub fn interleaved_kernel(&self) -> DenseKernel {
        self.algorithm.interleaved_kernel()
    }

    /// The plan that reads the same packed weights as one row of taps, if there is one.
    pub fn with_taps_in_one_row(&self) -> Option<Self> {
        let Algorithm::Direct(direct) = self.algorithm else { return None };
        let window = Window { y: Axis::POINT, x: Axis { size: self.filter.window.taps(), ..Axis::POINT } };
        let filter = Filter { window, ..self.filter };
        Some(Self { filter, algorithm: Algorithm::Direct(Direct { filter, ..direct }), ..*self })
    }

    /// The fewest pixels on which the plan is efficient.
    pub(crate) fn block_pixels(&self) -> usize {
        self.algorithm.block_pixels()
    }

    /// The scratch that [`Self::run_interleaved`] needs. Saturates.
    pub(crate) fn interleaved_scratch_bytes(&self, largest: [usize; 2]) -> usize {
        self.algorithm.scratch_bytes(self.interleaved_kernel(), largest)
    }

    /// The weights that the output channels from `first_channel` on start with.
    pub(crate) fn first_pass(&self, packed: &[f32], first_channel: usize) -> Stretch {
        self.algorithm.first_pass(packed, first_channel)
    }

    /// Runs that kernel alone, for a caller that cuts and stages its images itself. Panics unless they are
    /// interleaved `f32` and fit the plan, and the output is at most `largest`.
    pub(crate) fn run_interleaved(
        &self,
        packed: &[f32],
        task: ConvTask<'_>,
        largest: [usize; 2],
        (clamp, sequel): (Clamp, &mut Sequel),
        scratch: Scratch<'_>,
    ) {
        assert!(task.input.channels() == self.filter.groups * self.filter.inputs);
        assert!(self.filter.takes(&task.window) && task.input.is_interleaved_f32());
        self.algorithm.run(packed, (self.interleaved_kernel(), largest), task, (clamp, sequel), scratch);
    }

    /// Convolves. Panics if the arguments do not fit the plan.
    pub fn run(&self, packed: &[f32], call: &DenseCall<'_>, task: ConvTask<'_>, scratch: Scratch<'_>) {
        let ConvTask { input, window, addend, output, first_channel } = task;
        let Window { y, x } = self.filter.window;
        let moved = |axis: Axis, to: Axis| Axis { start: to.start, ..axis };
        assert!(window == Window { y: moved(y, window.y), x: moved(x, window.x) });
        assert!(input.channels() == self.filter.groups * self.filter.inputs);
        let kernel = (call.kernel, [call.staging.piece[0], call.staging.piece[1]]);
        let Fusion { input_activation, scale_shift, .. } = *call.fusion;
        let scale_shift = scale_shift.map(|all| all.select(first_channel..first_channel + output.channels()));
        let arrangement = if call.kernel == DenseKernel::Nchw1x1 { Planar } else { Interleaved };
        call.staging.run(output, addend, scale_shift, scratch, &mut |piece, mut scratch| {
            let Piece { origin: [top, left, channel], output, addend, clamp } = piece;
            let [height, width, _] = output.size();
            let read = input.crop_for(&window, top..top + height, left..left + width);
            let (input, window) = match call.staged_input {
                None => read,
                Some(_) if self.is_winograd() => {
                    (stage_input(self.target, read.0, (arrangement, input_activation), &mut scratch), read.1)
                }
                Some(_) => stage_taps(
                    self.target,
                    read,
                    [height, width],
                    (arrangement, input_activation, 0.0),
                    &mut scratch,
                ),
            };
            let task = ConvTask { input, window, addend, output, first_channel: first_channel + channel };
            self.algorithm.run(packed, kernel, task, (clamp, &mut { Sequel::UNKNOWN }), scratch);
        });
    }
}
