//! Fused attention.

use anyhow::Result;
use kernlet::ops;

use super::Call;
use crate::problem::Attention;
use crate::timing::Run;

pub fn prepare<'a>(call: Call<'a>, problem: &Attention) -> Result<Option<Run<'a>>> {
    let mut attention = ops::Attention::new().scale(problem.scale());
    if problem.causal {
        attention = attention.causal((problem.keys - problem.queries).try_into()?);
    }
    call.timed::<f32, 3>(move |cx, [q, k, v], y| attention.run(cx, q, k, v, y))
}
