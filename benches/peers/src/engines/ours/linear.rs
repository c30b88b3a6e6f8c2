//! A linear layer, built from weights of the row's type.

use anyhow::Result;
use kernlet::half::{bf16, f16};
use kernlet::ops::{self, Activation};
use kernlet::{Float, TensorRef};

use super::{Call, activation};
use crate::problem::Linear;
use crate::timing::Run;
use crate::workload::Dtype;

pub fn prepare<'a>(call: Call<'a>, layer: &Linear) -> Result<Option<Run<'a>>> {
    let linear = match layer.weight_type {
        Dtype::F32 => build::<f32>(&call, layer),
        Dtype::F16 => build::<f16>(&call, layer),
        Dtype::Bf16 => build::<bf16>(&call, layer),
    }?;
    call.timed::<f32, 1>(move |cx, [x], y| linear.run(cx, x, y))
}

fn build<W: Float>(call: &Call, layer: &Linear) -> kernlet::Result<ops::Linear> {
    let weights: Vec<_> = call.operands.weights.iter().map(|&weight| W::from_f32(weight)).collect();
    ops::Linear::builder(TensorRef::new(&weights, &[layer.outputs, layer.inputs])?)
        .bias(&call.operands.bias)
        .activation(layer.activation.map_or(Activation::none(), activation))
        .build(&call.cx)
}
