//! A product of two run-time tensors. A transposed operand is a view.

use anyhow::Result;
use kernlet::ops;

use super::Call;
use crate::problem::Product;
use crate::timing::Run;

pub fn prepare<'a>(call: Call<'a>, product: &Product) -> Result<Option<Run<'a>>> {
    let transposed = product.transposed;
    call.timed::<f32, 2>(move |cx, [a, b], y| {
        let b = if transposed { b.permute(&[0, 2, 1])? } else { b };
        ops::matmul(cx, a, b, y)
    })
}
