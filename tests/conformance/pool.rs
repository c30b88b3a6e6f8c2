//! Pooling cases.

use kernlet::ops::{AdaptivePool, Pool};
use kernlet::{Context, Float};

use crate::Result;
use crate::array::Array;
use crate::case::Case;
use crate::verdict::Attempt;
use crate::window::{padding, per_axis};

pub fn windowed<T: Float, const AXES: usize>(cx: &mut Context, case: &Case) -> Result<Vec<Attempt>> {
    let (attributes, x) = (&case.attributes, case.input(0)?);
    let builder = match case.op.as_str() {
        "GlobalMaxPool" => Pool::<AXES>::global_max(),
        "GlobalAveragePool" => Pool::global_average(),
        "MaxPool" => Pool::max(per_axis(attributes, "kernel_shape", 1)?),
        "AveragePool" => Pool::average(per_axis(attributes, "kernel_shape", 1)?)
            .count_padding(attributes.integer("count_include_pad", 0)? != 0),
        other => return Err(format!("unknown operator {other}").into()),
    };
    let builder = builder
        .stride(per_axis(attributes, "strides", 1)?)
        .dilation(per_axis(attributes, "dilations", 1)?)
        .padding(padding::<AXES>(attributes)?)
        .ceil_mode(attributes.integer("ceil_mode", 0)? != 0)
        .activation(attributes.activation()?);
    Ok(Attempt::in_each_layout(|layout| {
        let (pool, x) = (builder.clone().layout(layout).build()?, x.to_tensor_in::<T>(layout));
        let mut y = Array::unwritten(&pool.output_shape(x.shape())?).to_tensor();
        pool.run(cx, &x, &mut y).map(|()| y)
    }))
}

pub fn adaptive<T: Float, const AXES: usize>(cx: &mut Context, case: &Case) -> Result<Vec<Attempt>> {
    let (size, x) = (per_axis(&case.attributes, "output_size", 1)?, case.input(0)?);
    let builder = match case.op.as_str() {
        "AdaptiveMaxPool" => AdaptivePool::<AXES>::max(size),
        "AdaptiveAveragePool" => AdaptivePool::average(size),
        other => return Err(format!("unknown operator {other}").into()),
    };
    Ok(Attempt::in_each_layout(|layout| {
        let (pool, x) = (builder.clone().layout(layout).build()?, x.to_tensor_in::<T>(layout));
        let mut y = Array::unwritten(&pool.output_shape(x.shape())?).to_tensor();
        pool.run(cx, &x, &mut y).map(|()| y)
    }))
}
