//! The ordinary convolution of one bundle, between interleaved images of `f32`.

use super::{Phases, TwoTaps};
use crate::base::{Clamp, MAX_LANES, Scratch, Window};
use crate::conv::{ConvPlan, ConvTask, DenseKernel, Sequel, Stretch};
use crate::simd::Target;
use crate::sliding::DepthwiseFilter;

/// Phases that one convolution computes.
#[derive(Clone, Copy)]
pub struct Bundle<'a> {
    /// Down the rows, and along them. The output channels go by row phase, column phase and channel.
    pub phases: [Phases; 2],
    /// What reads the weights.
    pub kernel: &'a BundleKernel,
    /// The weights.
    pub packed: &'a [f32],
}

/// The kind of a bundle's convolution.
#[derive(Clone, Copy)]
pub enum BundleKernel {
    /// It uses Winograd's algorithm only without dilation, and for [aligned](Phases::is_aligned) phases.
    Dense(ConvPlan),
    /// It has the same conditions.
    TwoTaps(TwoTaps),
    /// It has a single phase.
    Depthwise(DepthwiseFilter),
}

impl BundleKernel {
    /// The number of elements in the packed weights. Saturates.
    pub fn packed_len(&self) -> usize {
        match self {
            Self::Dense(plan) => plan.packed_len(),
            Self::TwoTaps(layer) => layer.packed_len(),
            Self::Depthwise(filter) => filter.packed_len(),
        }
    }

    /// The number of elements that [`Self::pack`] works in.
    pub fn spare_len(&self) -> usize {
        match self {
            Self::Dense(plan) => plan.spare_len(),
            Self::TwoTaps(layer) => layer.spare_len(),
            Self::Depthwise(_) => 0,
        }
    }

    /// Packs OIHW `weights` and a bias for each output channel. `packed` and `spare` start as zeros.
    pub fn pack(&self, weights: &[f32], bias: &[f32], packed: &mut [f32], spare: &mut [f32]) {
        match self {
            Self::Dense(plan) => plan.pack(weights, bias, packed, spare),
            Self::TwoTaps(layer) => layer.pack(weights, bias, packed, spare),
            Self::Depthwise(filter) => filter.pack(weights, bias, packed),
        }
    }

    /// Whether this is a form of Winograd's algorithm.
    pub fn is_winograd(&self) -> bool {
        matches!(self, Self::TwoTaps(_)) || matches!(self, Self::Dense(plan) if plan.is_winograd())
    }

    /// The code that does the products, unless it is depthwise.
    pub fn dense_kernel(&self) -> Option<DenseKernel> {
        match self {
            Self::Dense(plan) | Self::TwoTaps(TwoTaps { product: plan, .. }) => {
                Some(plan.interleaved_kernel())
            }
            Self::Depthwise(_) => None,
        }
    }
}

impl Bundle<'_> {
    pub(super) fn window(&self) -> Window {
        Window { y: self.phases[0].window, x: self.phases[1].window }
    }

    pub(super) fn phase_count(&self) -> usize {
        self.phases[0].count * self.phases[1].count
    }

    /// The cells and the channels at whose multiples a task may start.
    pub(super) fn grain(&self) -> [usize; 3] {
        match self.kernel {
            BundleKernel::Dense(plan) => plan.grain(),
            BundleKernel::TwoTaps(layer) => [1, 2, layer.product.grain()[2]],
            BundleKernel::Depthwise(_) => [1, 1, MAX_LANES],
        }
    }

    /// Whether some of the `channels` of one phase can be computed alone.
    pub(super) fn is_separable(&self, channels: usize) -> bool {
        self.phase_count() == 1 || self.phases[0].count == 1 && channels.is_multiple_of(self.grain()[2])
    }

    /// Whether the kernel fills scratch from all that it is given of the input.
    pub(super) fn copies_input(&self) -> bool {
        match self.kernel {
            BundleKernel::Dense(_) => false,
            BundleKernel::TwoTaps(_) => true,
            BundleKernel::Depthwise(filter) => filter.multiplier > 1,
        }
    }

    /// The fewest cells on which the kernel is efficient.
    pub(super) fn block_cells(&self) -> usize {
        match self.kernel {
            BundleKernel::Dense(plan) => plan.block_pixels(),
            BundleKernel::TwoTaps(layer) => 2 * layer.product.block_pixels(),
            BundleKernel::Depthwise(_) => 4 * MAX_LANES,
        }
    }

    /// Roughly the time for a height and width of cells, with so many `channels` in each phase.
    pub(super) fn cycles(&self, target: Target, [height, width]: [usize; 2], channels: usize) -> f32 {
        match self.kernel {
            BundleKernel::Dense(plan) => plan.cycles([height, width, channels * self.phase_count()]),
            BundleKernel::TwoTaps(layer) => {
                3.0 * layer.product.cycles([height, width.div_ceil(2), channels * self.phase_count()])
            }
            BundleKernel::Depthwise(filter) => {
                (height * width * channels.div_ceil(target.lanes())) as f32 * (filter.taps as f32 + 2.0)
            }
        }
    }

    /// For at most the `largest` cells, which read at most a height and width of `input`. Saturates.
    pub(super) fn scratch_bytes(&self, input: [usize; 2], largest: [usize; 2]) -> usize {
        match self.kernel {
            BundleKernel::Dense(plan) => plan.interleaved_scratch_bytes(largest),
            BundleKernel::TwoTaps(layer) => layer.scratch_bytes(input[0], largest),
            BundleKernel::Depthwise(filter) => filter.interleaved_scratch_bytes(input),
        }
    }

    /// The weights that the channels from `first_channel` on start with.
    pub(super) fn first_pass(&self, first_channel: usize) -> Stretch {
        match self.kernel {
            BundleKernel::Dense(plan) => plan.first_pass(self.packed, first_channel),
            BundleKernel::TwoTaps(layer) => layer.first_pass(self.packed, 0, first_channel),
            BundleKernel::Depthwise(_) => Stretch::EMPTY,
        }
    }

    /// Panics unless the task fits the weights, has no addend, and has at most the `largest` cells.
    pub(super) fn run(
        &self,
        target: Target,
        task: ConvTask<'_>,
        (largest, clamp): ([usize; 2], Clamp),
        sequel: &mut Sequel,
        scratch: Scratch<'_>,
    ) {
        match self.kernel {
            BundleKernel::Dense(plan) => {
                plan.run_interleaved(self.packed, task, largest, (clamp, sequel), scratch)
            }
            BundleKernel::TwoTaps(layer) => layer.run(self.packed, task, (clamp, sequel), scratch),
            BundleKernel::Depthwise(filter) => {
                let (input, output) = ((task.input, task.window), (task.output, task.first_channel));
                filter.run_interleaved(target, self.packed, input, output, clamp, scratch);
            }
        }
    }
}
