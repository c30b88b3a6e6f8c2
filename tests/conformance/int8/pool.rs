//! Pools of bytes.

use kernlet::Context;
use kernlet::ops::int8::{Byte, Pool, Quantization};

use super::{Integer, integers, quantization, written};
use crate::Result;
use crate::array::LAYOUTS;
use crate::case::Case;
use crate::verdict::Attempt;
use crate::window::{padding, per_axis};

pub fn run<T: Byte + Integer, const AXES: usize>(cx: &mut Context, case: &Case) -> Result<Vec<Attempt>> {
    let (attributes, x) = (&case.attributes, case.input(0)?);
    let (builder, [from, to]) = if case.op == "MaxPool" {
        let builder = Pool::<AXES>::max(per_axis(attributes, "kernel_shape", 1)?)
            .stride(per_axis(attributes, "strides", 1)?)
            .dilation(per_axis(attributes, "dilations", 1)?)
            .padding(padding::<AXES>(attributes)?)
            .ceil_mode(attributes.integer("ceil_mode", 0)? != 0);
        (builder, [Quantization::new(1.0, T::default()); 2])
    } else {
        (Pool::global_average(), [quantization(case, 1)?, quantization(case, 3)?])
    };
    let attempts = LAYOUTS.map(|layout| {
        let x = integers::<T>(&x.arranged(layout));
        let output = builder.clone().layout(layout).build().and_then(|pool| {
            written(&pool.output_shape(x.shape())?, |y| pool.run(cx, from.view(&x), to.view_mut(y)))
        });
        Attempt::of_integers(format!("{layout:?}"), Some(layout), output)
    });
    Ok(attempts.into())
}
