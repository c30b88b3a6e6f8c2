//! Layers in which each output channel reads one input channel.

use kernlet_kernels::base::Window;
use kernlet_kernels::conv::Filter;
use kernlet_kernels::int8::{DepthwiseFilter, DepthwisePlan, DepthwiseWeights};

use super::call::{Call, Weights};
use crate::aligned::Aligned;
use crate::schedule::Split;
use crate::selected::Selected;
use crate::{Context, Result};

pub(super) struct Depthwise {
    filter: DepthwiseFilter,
    packed: Aligned<i32>,
    largest_scale: f32,
}

impl Depthwise {
    /// Whether `filter` is depthwise. With a large multiplier, each input channel fills the dense tile.
    pub fn suits(filter: &Filter) -> bool {
        filter.inputs == 1 && filter.outputs < 16
    }

    pub fn new(&Weights { values, flip, filter, parameters, .. }: &Weights<'_>) -> Result<Self> {
        let Window { y, x } = filter.window;
        let filter = DepthwiseFilter {
            channels: filter.groups * filter.outputs,
            multiplier: filter.outputs,
            size: [y.size, x.size],
            halves_height: y.stride == 2 && y.dilation == 1,
            has_zero_points: parameters.zero_points.is_some(),
        };
        let mut packed = Aligned::zeros(filter.packed_len())?;
        filter.pack((values, flip), parameters.zero_points, &mut packed);
        Ok(Self { filter, packed, largest_scale: parameters.scales.iter().copied().fold(0.0, f32::max) })
    }

    #[inline]
    pub fn run(&self, cx: &mut Context, call: Call<'_, '_>) -> Result<()> {
        let (&Self { filter, largest_scale, .. }, target) = (self, cx.kernel_target());
        let weights =
            DepthwiseWeights { filter, packed: &self.packed, parameters: call.parameters, largest_scale };
        let output = (call.output.get(0), call.residual().is_some());
        let plan = DepthwisePlan::new(target, weights, call.window, call.rescaling, output);
        cx.record(Selected::Int8Depthwise(plan.kernel()));
        let split = Split::new(cx, call.output, DepthwisePlan::GRAIN, |size| plan.cycles(size));
        let staging = call.staging(target, &split, DepthwisePlan::FEWEST_PIXELS);
        let largest = staging.largest();
        let scratch_bytes = plan.scratch_bytes(call.input.size(), largest);
        call.run(cx, (split, staging), scratch_bytes, &|task, scratch| plan.run((task, largest), scratch))
    }
}
