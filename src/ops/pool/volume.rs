//! Pooling volumes.

use kernlet_kernels::base::Addend;
use kernlet_kernels::sliding::{ChannelwiseCall, PoolVolumePlan};

use super::run::Checked;
use crate::ops::window::{Placement, Slicing};
use crate::schedule::Slabs;
use crate::selected::Selected;
use crate::tensor::{Volumes, VolumesMut};
use crate::{Context, Result};

impl Checked {
    /// Pools into an `output` that is not empty. With a `slicing`, the volumes can be batches of images.
    pub(super) fn run_on_volumes(
        &self,
        cx: &mut Context,
        mut input: Volumes<'_>,
        mut output: VolumesMut<'_>,
        (mut placement, slicing): (Placement, Option<Slicing>),
    ) -> Result<()> {
        let call = self.call(&placement, [input.first_slices().get(0), output.first_slices().get(0)]);
        if let Some(slicing) =
            slicing.filter(|&by| by == Slicing::Slices || !PoolVolumePlan::is_only_in_depth(&call))
        {
            if slicing == Slicing::Rows {
                (input, output, placement) = (input.turned(), output.turned(), placement.turned());
            }
            let input = input.step_by(placement.depth.stride);
            return output.for_each_batch(input, Addend::None, |input, output, _| {
                self.run_on_images(cx, input, output, &placement)
            });
        }
        let depth = (placement.depth, input.depth(), self.counted_padding(&placement)[0]);
        let plan = PoolVolumePlan::new(cx.kernel_target(), self.pooling(&placement), depth, &call);
        cx.record(Selected::Pool(plan.kernel()));
        let slices = plan.slices(output.depth());
        let slabs = Slabs::new(cx, &output, slices, ChannelwiseCall::GRAIN, &|size| {
            slices as f32 * plan.cycles(size)
        });
        slabs.run(cx, (input, Addend::None), &mut output, plan.scratch_bytes(), &|task, scratch| {
            plan.run(task, scratch);
        })
    }
}
