//! Layers in which an output channel reads several input channels.

use kernlet_kernels::int8::{DensePlan, DenseWeights};
use kernlet_kernels::simd::Target;

use super::call::{Call, Weights};
use crate::aligned::Aligned;
use crate::schedule::Split;
use crate::selected::Selected;
use crate::{Context, Result};

pub(super) struct Dense {
    target: Target,
    plan: DensePlan,
    packed: Aligned<i8>,
    table: Aligned<i32>,
}

impl Dense {
    pub fn new(&Weights { values, flip, filter, parameters, target }: &Weights<'_>) -> Result<Self> {
        let plan = DensePlan::new(target, filter, (values, flip), parameters.zero_points);
        let (mut packed, mut table) =
            (Aligned::zeros_in_huge_pages(plan.packed_len())?, Aligned::zeros(plan.table_len())?);
        let mut spare = Aligned::zeros(plan.spare_len())?;
        plan.pack((values, flip), parameters.zero_points, (&mut packed, &mut table), &mut spare);
        Ok(Self { target, plan, packed, table })
    }

    #[inline]
    pub fn run(&self, cx: &mut Context, call: Call<'_, '_>) -> Result<()> {
        let (plan, rescaling) = (&self.plan, call.rescaling);
        let weights = DenseWeights { packed: &self.packed, table: &self.table, parameters: call.parameters };
        let kernel = plan.select(rescaling.input, call.output.size());
        let split = Split::new(cx, call.output, plan.grain(kernel), |size| plan.cycles(kernel, size));
        let staging = call.staging(self.target, &split, plan.fewest_pixels(kernel));
        let largest = staging.largest();
        cx.record(Selected::Int8Dense(kernel));
        let scratch_bytes = plan.scratch_bytes(kernel, call.input.size(), largest);
        call.run(cx, (split, staging), scratch_bytes, &|task, scratch| {
            plan.run(kernel, weights, &rescaling, (task, largest), scratch)
        })
    }
}
