//! Layers on volumes in which an output channel reads several input channels.

use std::sync::Arc;

use kernlet_kernels::base::Arrangement;
use kernlet_kernels::conv::{Filter, Problem, VolumeCall, VolumePlan, VolumeProblem};

use super::VolumeConvolution;
use crate::aligned::Aligned;
use crate::ops::conv::call::Layer;
use crate::ops::window::Placement;
use crate::schedule::Slabs;
use crate::selected::Selected;
use crate::{Context, Result};

#[derive(Clone)]
pub(in crate::ops::conv) struct DenseVolumes {
    main: Arc<Form>,
    /// The direct form of a Winograd layer without a hint, for volumes that do not fill its tiles.
    fallback: Option<Arc<Form>>,
}

/// An algorithm, and the weights as it reads them.
struct Form {
    plan: VolumePlan,
    packed: Aligned<f32>,
}

/// A window that has been placed on slices of the size `input`.
fn problem(
    input: [usize; 2],
    Placement { window, output: [depth, output @ ..], .. }: Placement,
) -> VolumeProblem {
    VolumeProblem { slice: Problem { window, input, output }, depth }
}

impl DenseVolumes {
    pub fn new(layer: &Layer<'_>) -> Result<Self> {
        let Layer { groups, spec, .. } = *layer;
        let (inputs, outputs) = (layer.in_channels / groups, layer.out_channels / groups);
        let filter = Filter { groups, inputs, outputs, window: spec.unpadded() };
        let hint =
            layer.size_hint.and_then(|size @ [_, input @ ..]| Some(problem(input, spec.place(size).ok()?)));
        let form = |direct_only| -> Result<_> {
            let plan = VolumePlan::new(layer.target, filter, spec.axis(0), hint, direct_only);
            let mut packed = Aligned::zeros_in_huge_pages(plan.packed_len())?;
            plan.pack(layer.weights, layer.bias, &mut packed, &mut Aligned::zeros(plan.spare_len())?);
            Ok(Arc::new(Form { plan, packed }))
        };
        let main = form(layer.direct_only)?;
        let fallback = (main.plan.is_winograd() && hint.is_none()).then(|| form(true)).transpose()?;
        Ok(Self { main, fallback })
    }

    pub fn is_winograd(&self) -> bool {
        self.main.plan.is_winograd()
    }

    pub fn run(&self, cx: &mut Context, convolution: &mut VolumeConvolution<'_, '_>) -> Result<()> {
        let VolumeConvolution { input, ref mut output, placement, addend, fusion } = *convolution;
        let [height, width, _] = input.first_slices().size();
        let Form { plan, packed } = match &self.fallback {
            Some(direct) if !self.main.plan.beats_direct(&problem([height, width], placement)) => &**direct,
            _ => &self.main,
        };
        let Placement { depth, window, .. } = placement;
        let slices = plan.slices(placement.output);
        let slabs = Slabs::new(cx, output, slices, plan.grain(), &|size| plan.cycles(slices, size));
        let first = output.first_slices().get(0);
        let (dtype, interleaved) = (first.dtype(), first.is(Arrangement::Interleaved));
        let call = VolumeCall {
            depth,
            window,
            input: input.get(0),
            dtype,
            interleaved,
            slices,
            largest: slabs.largest(),
            fusion,
        };
        cx.record(Selected::Dense(plan.kernel(&call)));
        slabs.run(cx, (input, addend), output, plan.scratch_bytes(&call), &|task, scratch| {
            plan.run(packed, &call, task, scratch);
        })
    }
}
