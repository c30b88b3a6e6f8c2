//! How a layer's weights are cut into steps, and how its calls run.

use super::blocks::Pass;
use super::weights::DenseWeights;
use super::winograd::{self, TILE};
use crate::base::tuning::int8_conv as tuning;
use crate::base::{Arrangement, Axis, Scratch, Window};
use crate::conv::Filter;
use crate::gemm::{Panel, ROW_GRAIN, Row};
use crate::int8::product::{Form, Packing, are_small, favours_small_weights, most_paired_columns};
use crate::int8::task::band;
use crate::int8::{Quantization, Rescaling, Task};
use crate::simd::Target;

/// How the tiles reach the input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DenseKernel {
    /// Where it lies.
    InPlace,
    /// In a copy, in which it is flipped or widened, and a tap's last word may reach past its channels.
    Copied,
    /// In a copy with padding at its sides, in which a row of taps is one tap of all their channels. That fills the
    /// words of a layer with few channels, such as the three of a picture.
    JoinedTaps,
    /// In patches that are transformed for Winograd's algorithm.
    Winograd,
}

/// A layer, and the target that its weights are packed for.
#[derive(Clone, Copy, Debug)]
pub struct DensePlan {
    pub(super) target: Target,
    /// So many of the layer's groups run as one, whose other weights stand for zero, to fill a vector.
    pub(super) bundle: usize,
    /// With bundles for groups.
    pub(super) filter: Filter,
    /// Whether the kernel is [`DenseKernel::JoinedTaps`].
    pub(super) joins_taps: bool,
    /// The rows and columns of taps, and the inputs of each, once they are joined.
    pub(super) taps: [usize; 3],
    pub(super) packing: Packing,
    /// The most columns of a paired panel.
    paired_columns: usize,
    /// The most pixels that one pass over the weights serves.
    pub(super) block_pixels: usize,
    /// Whether Winograd's algorithm gives the layer's sums.
    allows_winograd: bool,
}

impl DensePlan {
    /// For the `weights` and `zero_points` that [`Self::pack`] will be given. Panics if the filter is empty.
    pub fn new(
        target: Target,
        filter: Filter,
        (weights, flip): (&[u8], u8),
        zero_points: Option<&[i32]>,
    ) -> Self {
        let plan = Self::in_form(target, Form::of(target, false), filter);
        let allows_winograd = winograd::is_exact(&plan, (weights, flip), zero_points);
        let prefers_winograd = allows_winograd && plan.filter.inputs >= tuning::FEWEST_WINOGRAD_INPUTS;
        // Zero points stand in for the weights between the groups of a bundle.
        let fills_small = || {
            plan.bundle == 1 || zero_points.into_iter().flatten().all(|&point| are_small(&[point as u8], 0))
        };
        if favours_small_weights(target) && !prefers_winograd && are_small(weights, flip) && fills_small() {
            Self::in_form(target, Form::SmallBytes, filter)
        } else {
            Self { allows_winograd, ..plan }
        }
    }

    fn in_form(target: Target, form: Form, Filter { groups, inputs, outputs, window }: Filter) -> Self {
        assert!(groups > 0 && inputs > 0 && outputs > 0 && window.taps() > 0);
        let bundle =
            (2..=target.lanes() / outputs).rfind(|&bundle| groups.is_multiple_of(bundle)).unwrap_or(1);
        let (groups, inputs, outputs) = (groups / bundle, inputs * bundle, outputs * bundle);
        let (per_step, Window { y, x }) = (form.per_step(), window);
        let joins_taps = groups == 1 && x.size > 1 && x.dilation == 1 && !inputs.is_multiple_of(per_step);
        let taps = if joins_taps { [y.size, 1, x.size * inputs] } else { [y.size, x.size, inputs] };
        let packing =
            Packing::new(target, form, [groups, outputs], taps[0] * taps[1] * taps[2].div_ceil(per_step));
        let filter = Filter { groups, inputs, outputs, window };
        let steps = taps[2].div_ceil(per_step);
        let pairs = packing.form == Form::Bytes
            && steps.is_multiple_of(2)
            && packing.steps >= tuning::FEWEST_PAIRED_STEPS;
        let paired_columns = if pairs { most_paired_columns(target.capabilities()) } else { 0 };
        let (block_pixels, allows_winograd) = (0, false);
        let plan = Self {
            target,
            bundle,
            filter,
            joins_taps,
            taps,
            packing,
            paired_columns,
            block_pixels,
            allows_winograd,
        };
        Self { block_pixels: plan.best_block(), ..plan }
    }

    /// Whether the weights stay in the second-level cache from block to block.
    pub(super) fn is_cached(&self) -> bool {
        self.packed_len() <= tuning::cached_weights(self.target.caches())
    }

    /// Weights that come from afar are best spread over many pixels.
    fn best_block(&self) -> usize {
        let (caches, Window { y, x }) = (self.target.caches(), self.filter.window);
        let per_pixel = self.pixel_bytes().saturating_mul(y.stride.min(y.size) * x.stride.min(x.size));
        let per_pixel =
            per_pixel.saturating_add(size_of::<Row>() + self.packing.panels.width.min(self.filter.outputs));
        let bytes = if self.is_cached() { tuning::small_block(caches) } else { tuning::large_block(caches) };
        (bytes / per_pixel / ROW_GRAIN).clamp(4, 36) * ROW_GRAIN
    }

    /// The bytes of a pixel of the input, in the form of the products.
    fn pixel_bytes(&self) -> usize {
        (self.filter.groups * self.filter.inputs).saturating_mul(self.packing.form.input_size())
    }

    /// The steps of one tap.
    #[inline(always)]
    pub(super) fn tap_steps(&self) -> usize {
        match self.packing.form {
            Form::Bytes | Form::SmallBytes => self.taps[2].div_ceil(Form::Bytes.per_step()),
            Form::Pairs => self.taps[2].div_ceil(Form::Pairs.per_step()),
        }
    }

    /// The inputs that a tap's last word has beyond the tap's own. Their weights are zero.
    #[inline(always)]
    pub(super) fn spare_inputs(&self) -> usize {
        self.tap_steps() * self.packing.form.per_step() - self.taps[2]
    }

    /// Whether `panel` takes two steps at once.
    #[inline(always)]
    pub(super) fn is_paired(&self, panel: &Panel) -> bool {
        panel.channels.len() <= self.paired_columns
    }

    /// The rows, columns and channels at whose multiples a task may start.
    #[inline]
    pub fn grain(&self, kernel: DenseKernel) -> [usize; 3] {
        let pixels = if kernel == DenseKernel::Winograd { TILE } else { 1 };
        [pixels, pixels, self.packing.panels.grain()]
    }

    /// The fewest pixels on which `kernel` is efficient.
    #[inline]
    pub fn fewest_pixels(&self, kernel: DenseKernel) -> usize {
        match kernel {
            DenseKernel::Winograd => winograd::most_patches(self) * TILE * TILE,
            _ if self.is_cached() => 4 * ROW_GRAIN,
            _ => self.block_pixels,
        }
    }

    /// Roughly the time for a task whose output has the given size.
    pub fn cycles(&self, kernel: DenseKernel, size @ [height, width, channels]: [usize; 3]) -> f32 {
        let Filter { groups, inputs, outputs, window } = self.filter;
        let share = channels as f32 / (groups * outputs) as f32;
        let vectors = share * (self.packing.panels.total_pitch() / self.target.lanes()) as f32;
        let steps = match kernel {
            DenseKernel::Winograd => winograd::steps(self, size) as usize / (height * width).max(1),
            _ => self.packing.steps,
        };
        let arithmetic = (height * width) as f32 * vectors * self.packing.form.cycles(steps);
        // Memory beyond a core's own cache delivers about four bytes a cycle.
        let read = window.y.span(height) as f32 * window.x.span(width) as f32;
        let fetched = read * (channels.div_ceil(outputs) * inputs) as f32 + share * self.packed_len() as f32;
        arithmetic + fetched / 8.0
    }

    /// The kernel for an input of this quantisation, and an output of that size.
    #[inline]
    pub fn select(&self, input: Quantization, output @ [height, width, _]: [usize; 3]) -> DenseKernel {
        // On a padded image, the direct kernel skips two thirds of a row of taps, and of a column.
        let direct = (height as f32 - 0.67) * (width as f32 - 0.67) * self.packing.steps as f32;
        if self.allows_winograd && winograd::steps(self, output) < direct {
            DenseKernel::Winograd
        } else {
            self.direct_kernel(input)
        }
    }

    #[inline]
    fn direct_kernel(&self, input: Quantization) -> DenseKernel {
        match self.packing.form.is_that_of(input) && self.spare_inputs() == 0 {
            _ if self.joins_taps => DenseKernel::JoinedTaps,
            true => DenseKernel::InPlace,
            false => DenseKernel::Copied,
        }
    }

    /// The bands in which an input is copied, for an output of at most `largest`.
    fn band(&self, [height, width, _]: [usize; 3]) -> [usize; 2] {
        let pixels = self.fewest_pixels(DenseKernel::Copied);
        band(self.target, &self.filter.window, [height, width], [self.pixel_bytes(), 0], pixels)
    }

    /// The bytes of the copy for a `band`, of an input of at most that size. Saturates.
    fn copy_bytes(&self, band: [usize; 2], [height, width, _]: [usize; 3]) -> usize {
        let Window { y, x } = self.filter.window;
        let width = if self.joins_taps { x.span(band[1]) } else { x.span(band[1]).min(width) };
        let pixels = y.span(band[0]).min(height).saturating_mul(width);
        pixels.saturating_mul(self.pixel_bytes()).saturating_add(Form::SLACK)
    }

    /// The scratch that [`Self::run`] needs for inputs and outputs of at most these sizes. Saturates.
    #[inline]
    pub fn scratch_bytes(&self, kernel: DenseKernel, input: [usize; 3], largest: [usize; 3]) -> usize {
        let copy = match kernel {
            DenseKernel::Winograd => return winograd::scratch_bytes(self, largest),
            DenseKernel::InPlace => 0,
            DenseKernel::Copied | DenseKernel::JoinedTaps => self.copy_bytes(self.band(largest), input),
        };
        Scratch::bytes_for::<u8>(copy).saturating_add(Pass::scratch_bytes(self))
    }

    /// Convolves a task whose output is at most `largest`. Panics unless its images are interleaved and fit the plan.
    pub fn run(
        &self,
        kernel: DenseKernel,
        weights: DenseWeights<'_>,
        rescaling: &Rescaling,
        (task, largest): (Task<'_>, [usize; 3]),
        mut scratch: Scratch<'_>,
    ) {
        let (Filter { inputs, outputs, window, .. }, Task { input, first_channel, .. }) =
            (self.filter, &task);
        let groups = (first_channel + task.output.channels()).div_ceil(outputs) - first_channel / outputs;
        assert!(
            input.dtype().is_byte()
                && input.is(Arrangement::Interleaved)
                && input.channels() == groups * inputs
        );
        let fits =
            |axis: Axis, own: Axis| axis.size == own.size && (own.size == 1 || axis.dilation == own.dilation);
        assert!(fits(task.window.y, window.y) && fits(task.window.x, window.x));
        if kernel == DenseKernel::Winograd {
            return winograd::run(self, weights, rescaling, (task, largest), scratch);
        }
        if self.direct_kernel(rescaling.input) == DenseKernel::InPlace {
            // SAFETY: the input has the form of the products, and its taps are whole words.
            return unsafe { Pass::run(self, weights, rescaling, task, None, scratch) };
        }
        let band = self.band(largest);
        let memory = scratch.take(self.copy_bytes(band, input.size()));
        task.for_each_band(band, |task| {
            let (input, window, feed) = self.copy_input(&task, rescaling.input, memory);
            let task = Task { input, window, ..task };
            // SAFETY: the copy has the form of the products, its slack follows it, and it outlives the feed.
            unsafe { Pass::run(self, weights, rescaling, task, feed.as_ref(), scratch.reborrow()) }
        });
    }
}
