//! Layers in which each output channel reads one input channel.

use kernlet_kernels::base::{Addend, Arrangement};
use kernlet_kernels::sliding::{ChannelwiseCall, DepthwiseFilter, DepthwisePlan};
use kernlet_kernels::stage::ChannelwiseTask;

use super::call::{Convolution, Layer};
use crate::aligned::Aligned;
use crate::schedule::Split;
use crate::selected::Selected;
use crate::{Context, Result};

#[derive(Clone)]
pub(super) struct Depthwise {
    filter: DepthwiseFilter,
    layout: Arrangement,
    packed: Aligned<f32>,
}

impl Depthwise {
    /// Whether `layer` is depthwise. With a large multiplier, each input channel fills the dense tile.
    pub fn suits(layer: &Layer<'_>) -> bool {
        layer.groups == layer.in_channels && layer.out_channels / layer.groups < 16
    }

    /// The filter of one slice of `layer`, and the arrangement in which it is computed.
    pub fn filter_and_layout(layer: &Layer<'_>) -> (DepthwiseFilter, Arrangement) {
        let (channels, [_, height, width]) = (layer.out_channels, layer.spec.size);
        let filter = DepthwiseFilter { channels, multiplier: channels / layer.groups, taps: height * width };
        let shared = layer.input_layout == layer.output_layout;
        (filter, if shared { layer.input_layout.arrangement() } else { Arrangement::Interleaved })
    }

    pub fn new(layer: &Layer<'_>) -> Result<Self> {
        let (filter, layout) = Self::filter_and_layout(layer);
        let mut packed = Aligned::zeros(filter.packed_len())?;
        filter.pack(layer.weights, layer.bias, &mut packed);
        Ok(Self { filter, layout, packed })
    }

    pub fn run(&self, cx: &mut Context, convolution: Convolution<'_, '_>) -> Result<()> {
        let Convolution { input, output, window, addend, fusion } = convolution;
        let (images, has_addend) = ([input.get(0), output.get(0)], !matches!(addend, Addend::None));
        let call = ChannelwiseCall { window, layout: self.layout, images, has_addend, fusion };
        let plan = DepthwisePlan::new(cx.kernel_target(), &self.filter, &self.packed, &call);
        cx.record(Selected::Depthwise(plan.kernel()));
        let split = Split::new(cx, output, ChannelwiseCall::GRAIN, |size| plan.cycles(size));
        split.run(cx, output, plan.scratch_bytes(), |block, output, scratch| {
            let origin = [block.rows.start, block.columns.start, block.channels.start];
            let addend = addend.map(|addend| block.of(addend));
            plan.run(
                ChannelwiseTask { input: input.get(block.image), addend, output, origin },
                fusion.scale_shift,
                scratch,
            );
        })
    }
}
