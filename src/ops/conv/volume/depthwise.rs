//! Layers on volumes in which each output channel reads one input channel.

use kernlet_kernels::base::{Addend, Arrangement};
use kernlet_kernels::sliding::{ChannelwiseCall, DepthwiseFilter, DepthwiseVolumePlan};

use super::VolumeConvolution;
use crate::aligned::Aligned;
use crate::ops::conv::call::Layer;
use crate::ops::conv::depthwise::Depthwise;
use crate::ops::window::Placement;
use crate::schedule::Slabs;
use crate::selected::Selected;
use crate::{Context, Result};

#[derive(Clone)]
pub(in crate::ops::conv) struct DepthwiseVolumes {
    /// One slice of the filter.
    filter: DepthwiseFilter,
    layout: Arrangement,
    packed: Aligned<f32>,
}

impl DepthwiseVolumes {
    pub fn new(layer: &Layer<'_>) -> Result<Self> {
        let (filter, layout) = Depthwise::filter_and_layout(layer);
        let mut packed = Aligned::zeros(filter.packed_len().saturating_mul(layer.spec.size[0]))?;
        let mut spare = Aligned::zeros(filter.channels * (filter.taps + 1))?;
        DepthwiseVolumePlan::pack(&filter, [layer.weights, layer.bias], &mut packed, &mut spare);
        Ok(Self { filter, layout, packed })
    }

    pub fn run(&self, cx: &mut Context, convolution: &mut VolumeConvolution<'_, '_>) -> Result<()> {
        let VolumeConvolution { input, ref mut output, placement, addend, fusion } = *convolution;
        let (Placement { depth, window, .. }, has_addend) = (placement, !matches!(addend, Addend::None));
        let images = [input.first_slices().get(0), output.first_slices().get(0)];
        let call = ChannelwiseCall { window, layout: self.layout, images, has_addend, fusion };
        let plan = DepthwiseVolumePlan::new(
            cx.kernel_target(),
            (&self.filter, &self.packed),
            (input.get(0), depth, output.depth()),
            &call,
        );
        cx.record(Selected::Depthwise(plan.kernel()));
        let slabs = Slabs::new(cx, output, plan.slices(), ChannelwiseCall::GRAIN, &|size| plan.cycles(size));
        slabs.run(cx, (input, addend), output, plan.scratch_bytes(), &|task, scratch| {
            plan.run(task, fusion.scale_shift, scratch);
        })
    }
}
