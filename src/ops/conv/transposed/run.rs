//! Folding the images of a checked call, and handing them to the threads.

use kernlet_kernels::base::{Addend, Axis, Window};
use kernlet_kernels::conv::ConvPlan;
use kernlet_kernels::sliding::DepthwiseKernel;
use kernlet_kernels::stage::ChannelwiseTask;
use kernlet_kernels::transposed::{Bundle, BundleKernel, Phases, TransposedLayer, TransposedPlan};

use super::bundles::Bundles;
use crate::ops::conv::call::Convolution;
use crate::schedule::Split;
use crate::selected::Selected;
use crate::tensor::Fold;
use crate::{Context, Result};

/// Runs `call`, whose window slides over the output.
pub(super) fn run(
    cx: &mut Context,
    bundles: &Bundles,
    bias: &[f32],
    mut call: Convolution<'_, '_>,
) -> Result<()> {
    // The forms are chosen for one image, so that no value depends on the batch or the strides.
    let sizes = [call.input.size(), call.output.size()].map(|[height, width, _]| [height, width]);
    let (target, first) = (cx.kernel_target(), bundles.get(0, sizes));
    cx.record(
        first
            .kernel
            .dense_kernel()
            .map_or(Selected::Depthwise(DepthwiseKernel::NhwcAnyWindow), Selected::Dense),
    );
    let in_one_row = unroll_window(&mut call, first.kernel).map(BundleKernel::Dense);
    let window = call.window;
    let bundle = |index: usize| match &in_one_row {
        Some(kernel) => Bundle { phases: [window.y, window.x].map(Phases::only), kernel, ..first },
        None if index == 0 => first,
        None => bundles.get(index, sizes),
    };
    fold_batch(&mut call);

    let Convolution { input, output, addend, fusion, .. } = call;
    let layer = TransposedLayer { target, window, bias, bundles: bundles.count(), bundle: &bundle };
    let plan = TransposedPlan::new(layer, [input.size(), output.size()]);
    let split = Split::new(cx, output, plan.grain(), |size| plan.cycles(size));
    let has_addend = !matches!(addend, Addend::None);
    let call = plan.call(&[input.get(0), output.get(0)], split.largest(), has_addend, fusion);
    split.run(cx, output, call.scratch_bytes(), |block, output, scratch| {
        let origin = [block.rows.start, block.columns.start, block.channels.start];
        let addend = addend.map(|addend| block.of(addend));
        call.run(ChannelwiseTask { input: input.get(block.image), addend, output, origin }, scratch);
    })
}

/// A generator's first layer makes a whole window of a single pixel. This lays the window and each output
/// in one row, so that the batch can fold and the weights are read once. Returns the plan for that row.
fn unroll_window(call: &mut Convolution<'_, '_>, kernel: &BundleKernel) -> Option<ConvPlan> {
    let (fold, [height, width, _]) = (Fold::RowsIntoColumns, call.output.size());
    let is_whole = |axis: Axis, size: usize| axis == Axis { size, ..Axis::POINT };
    let fits = call.input.size()[..2] == [1, 1]
        && is_whole(call.window.y, height)
        && is_whole(call.window.x, width)
        && height * width <= Axis::LIMIT
        && call.output.can_fold(fold)
        && !matches!(call.addend, Addend::Tensor(addend) if !addend.can_fold(fold));
    let (BundleKernel::Dense(plan), true) = (kernel, fits) else { return None };
    let plan = plan.with_taps_in_one_row()?;
    call.window = Window { y: Axis::POINT, x: Axis { size: height * width, ..Axis::POINT } };
    call.output.fold(fold);
    if let Addend::Tensor(addend) = &mut call.addend {
        addend.fold(fold);
    }
    Some(plan)
}

/// Where each input row makes output rows of its own, many small images are a tall one.
fn fold_batch(call: &mut Convolution<'_, '_>) {
    let (y, [inputs, outputs]) = (call.window.y, [call.input.size()[0], call.output.size()[0]]);
    if y.extent() <= y.stride && y.start == 0 && outputs == inputs.saturating_mul(y.stride) {
        Fold::BatchIntoRows.apply(&mut call.input, call.output, &mut call.addend, || true);
    }
}
