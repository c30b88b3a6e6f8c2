//! A reduction over one axis.

use anyhow::Result;
use kernlet::ops::{self, ReduceOp};

use super::Call;
use crate::problem::{Reduction, Statistic};
use crate::timing::Run;

pub fn prepare<'a>(call: Call<'a>, reduction: &Reduction) -> Result<Option<Run<'a>>> {
    let op = match reduction.statistic {
        Statistic::Sum => ReduceOp::Sum,
        Statistic::Mean => ReduceOp::Mean,
        Statistic::Max => ReduceOp::Max,
    };
    let axes = [reduction.axis];
    call.timed::<f32, 1>(move |cx, [x], y| ops::reduce(cx, op, x, y, &axes))
}
