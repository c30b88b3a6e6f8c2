//! Layers in which an output channel reads several input channels.

use std::sync::Arc;

use kernlet_kernels::conv::{ConvPlan, ConvTask, Filter, Preferences};

use super::call::{Convolution, Layer};
use crate::aligned::Aligned;
use crate::schedule::Split;
use crate::selected::Selected;
use crate::{Context, Layout, Result};

#[derive(Clone)]
pub(super) struct Dense {
    plan: ConvPlan,
    packed: Arc<Aligned<f32>>,
}

impl Dense {
    pub fn new(layer: &Layer<'_>) -> Result<Self> {
        let Layer { groups, spec, .. } = *layer;
        let (inputs, outputs) = (layer.in_channels / groups, layer.out_channels / groups);
        let preferences = Preferences {
            output_size: layer.size_hint.and_then(|size| spec.place(size).ok()).map(|placed| placed.output),
            direct_only: layer.direct_only,
            planar: [layer.input_layout, layer.output_layout] == [Layout::Nchw; 2],
        };
        let filter = Filter { groups, inputs, outputs, window: spec.unpadded() };
        let plan = ConvPlan::new(layer.target, filter, preferences);
        let mut packed = Aligned::zeros_in_huge_pages(plan.packed_len())?;
        plan.pack(layer.weights, layer.bias, &mut packed);
        Ok(Self { plan, packed: Arc::new(packed) })
    }

    pub fn is_winograd(&self) -> bool {
        self.plan.is_winograd()
    }

    pub fn run(&self, cx: &mut Context, convolution: Convolution<'_, '_>) -> Result<()> {
        let (Self { plan, packed }, Convolution { input, output, window, addend, activation }) =
            (self, convolution);
        let split = Split::new(cx, output, plan.grain(), |size| plan.cycles(size));
        let call = plan.call([input.get(0), output.get(0)], split.largest(), activation);
        cx.record(Selected::Dense(call.kernel));
        split.run(cx, output, plan.scratch_bytes(&call), |block, output, scratch| {
            let (input, window) =
                input.get(block.image).crop_for(&window, block.rows.clone(), block.columns.clone());
            let addend = addend.map(|addend| block.of(addend));
            let task = ConvTask { input, window, addend, output, first_channel: block.channels.start };
            plan.run(packed, &call, task, scratch);
        })
    }
}
