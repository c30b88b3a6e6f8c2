//! Layer, RMS and group normalisation. Their settings are views, so each call builds them too.

use anyhow::Result;
use kernlet::ops::Norm;

use super::Call;
use crate::operands::Operands;
use crate::problem::{EPSILON, Groups};
use crate::timing::Run;

pub fn layer(call: Call<'_>) -> Result<Option<Run<'_>>> {
    let Operands { weights, bias, .. } = call.operands;
    call.timed::<f32, 1>(move |cx, [x], y| {
        Norm::layer(1).epsilon(EPSILON).scale(weights).bias(bias).run(cx, x, y)
    })
}

pub fn rms(call: Call<'_>) -> Result<Option<Run<'_>>> {
    let weights = &call.operands.weights;
    call.timed::<f32, 1>(move |cx, [x], y| Norm::rms(1).epsilon(EPSILON).scale(weights).run(cx, x, y))
}

pub fn group<'a>(call: Call<'a>, groups: &Groups) -> Result<Option<Run<'a>>> {
    let (Operands { weights, bias, .. }, Groups { count, layout, .. }) = (call.operands, *groups);
    call.timed::<f32, 1>(move |cx, [x], y| {
        Norm::group(count).layout(layout).epsilon(EPSILON).scale(weights).bias(bias).run(cx, x, y)
    })
}
