//! Layers in which an output channel reads several input channels.

use std::sync::Arc;

use kernlet_kernels::conv::{ConvPlan, ConvTask, DenseKernel, Filter, Preferences, Problem};

use super::call::{Convolution, Layer};
use crate::aligned::Aligned;
use crate::ops::window::Placement;
use crate::schedule::Split;
use crate::selected::Selected;
use crate::{Context, Layout, Result};

#[derive(Clone)]
pub(super) struct Dense {
    main: Arc<Form>,
    /// The direct form of a Winograd layer without a hint, for maps that do not fill its tiles.
    fallback: Option<Arc<Form>>,
}

/// An algorithm, and the weights as it reads them.
struct Form {
    plan: ConvPlan,
    packed: Aligned<f32>,
}

impl Dense {
    pub fn new(layer: &Layer<'_>) -> Result<Self> {
        let (main, fallback) = Self::plans(layer);
        let main = Form::new(main, layer)?;
        Ok(Self { main, fallback: fallback.map(|plan| Form::new(plan, layer)).transpose()? })
    }

    /// The plans of the main form and of the fallback. They do not depend on the values of the weights.
    pub fn plans(layer: &Layer<'_>) -> (ConvPlan, Option<ConvPlan>) {
        let Layer { groups, spec, .. } = *layer;
        let (inputs, outputs) = (layer.in_channels / groups, layer.out_channels / groups);
        let filter = Filter { groups, inputs, outputs, window: spec.unpadded() };
        let problem = layer.size_hint.and_then(|size @ [_, input @ ..]| {
            let Placement { window, output: [_, output @ ..], .. } = spec.place(size).ok()?;
            Some(Problem { window, input, output })
        });
        let planar = [layer.input_layout, layer.output_layout] == [Layout::Nchw; 2];
        let plan =
            |direct_only| ConvPlan::new(layer.target, filter, Preferences { problem, direct_only, planar });
        let main = plan(layer.direct_only);
        (main, (main.is_winograd() && problem.is_none()).then(|| plan(true)))
    }

    pub fn is_winograd(&self) -> bool {
        self.main.plan.is_winograd()
    }

    #[inline]
    pub fn run(&self, cx: &mut Context, mut call: Convolution<'_, '_>) -> Result<()> {
        let [input, output] =
            [call.input.size(), call.output.size()].map(|[height, width, _]| [height, width]);
        let form = match &self.fallback {
            Some(direct) if !self.main.plan.beats_direct(&Problem { window: call.window, input, output }) => {
                direct
            }
            _ => &self.main,
        };
        // The form is chosen first, so that no value depends on the batch or the strides.
        call.fold();
        form.run(cx, call)
    }
}

impl Form {
    fn new(plan: ConvPlan, layer: &Layer<'_>) -> Result<Arc<Self>> {
        let mut packed = Aligned::zeros_in_huge_pages(plan.packed_len())?;
        plan.pack(layer.weights, layer.bias, &mut packed, &mut Aligned::zeros(plan.spare_len())?);
        Ok(Arc::new(Self { plan, packed }))
    }

    #[inline]
    fn run(&self, cx: &mut Context, call: Convolution<'_, '_>) -> Result<()> {
        let (Self { plan, packed }, Convolution { input, output, window, addend, fusion }) = (self, call);
        let split = Split::new(cx, output, plan.grain(), |size| plan.cycles(size));
        if split.is_whole() && output.count() == 1 && output.size()[..2] == [1, 1] {
            let addend = addend.map(|addend| addend.get(0));
            let task =
                ConvTask { input: input.get(0), window, addend, output: output.get_mut(0), first_channel: 0 };
            if plan.run_one_pixel(packed, task, &fusion) {
                cx.record(Selected::Dense(DenseKernel::OnePixel));
                return Ok(());
            }
        }
        let call = plan.call(&[input.get(0), output.get(0)], split.largest(), &fusion);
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
