//! Pooling cases.

use kernlet::ops::Pool2d;
use kernlet::{Context, Float};

use crate::Result;
use crate::array::{Array, LAYOUTS};
use crate::case::Case;
use crate::verdict::Attempt;
use crate::window::{Image, padding, pair};

pub fn run<T: Float>(cx: &mut Context, case: &Case) -> Result<Vec<Attempt>> {
    let attributes = &case.attributes;
    let builder = match case.op.as_str() {
        "GlobalMaxPool" => Pool2d::global_max(),
        "GlobalAveragePool" => Pool2d::global_average(),
        "MaxPool" => Pool2d::max(pair(attributes, "kernel_shape")?),
        "AveragePool" => Pool2d::average(pair(attributes, "kernel_shape")?)
            .count_padding(attributes.integer("count_include_pad", 0)? != 0),
        other => return Err(format!("unknown operator {other}").into()),
    };
    let builder = builder
        .stride(pair(attributes, "strides")?)
        .dilation(pair(attributes, "dilations")?)
        .padding(padding(attributes)?)
        .ceil_mode(attributes.integer("ceil_mode", 0)? != 0)
        .activation(attributes.activation()?);

    let x = Image::new(case.input(0)?)?;
    let mut run = |layout| {
        let (pool, x) = (builder.clone().layout(layout).build()?, x.tensor::<T>(layout));
        let mut y = Array::unwritten(&pool.output_shape(x.shape())?).to_tensor();
        pool.run(cx, &x, &mut y).map(|()| y)
    };
    Ok(LAYOUTS.map(|layout| Attempt::new(format!("{layout:?}"), Some(layout), run(layout))).into())
}
