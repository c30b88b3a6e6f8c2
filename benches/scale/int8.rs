//! The 8-bit operators. A linear layer sees the channels as features, and the pixels as rows.

use kernlet::ops::int8::{
    self, Conv2d, Linear, Pool2d, PoolBuilder, Quantization, QuantizedMut, QuantizedRef,
};
use kernlet::ops::{Activation, Padding};
use kernlet::{Context, Layout, Result, Tensor};

use crate::{Call, Dims, USUAL, call, filled, report};

const QUANTIZATION: Quantization<i8> = Quantization::new(0.05, -3);

fn bytes(shape: &[usize]) -> Result<Tensor<i8>> {
    let mut tensor = Tensor::zeros(shape)?;
    tensor.as_mut_slice().iter_mut().zip((-30..31).cycle()).for_each(|(byte, value)| *byte = value);
    Ok(tensor)
}

fn call_on_bytes(
    [input, output]: [&[usize]; 2],
    run: impl Fn(&mut Context, QuantizedRef<'_, i8>, QuantizedMut<'_, i8>) -> Result<()> + 'static,
) -> Result<Call> {
    let (x, mut y) = (bytes(input)?, bytes(output)?);
    Ok(Box::new(move |cx| run(cx, QUANTIZATION.view(&x), QUANTIZATION.view_mut(&mut y))))
}

fn conv(dims: Dims, layout: Layout, window: usize, depthwise: bool) -> Result<Call> {
    let [outputs, groups] = if depthwise { [dims[1]; 2] } else { [USUAL[1], 1] };
    let weights = bytes(&[outputs, dims[1] / groups, window, window])?;
    let builder = Conv2d::builder(&weights).scales(&[0.002]).groups(groups).layout(layout);
    let (conv, shape) = (builder.padding(Padding::same_upper()).build(&Context::new())?, layout.shape(dims)?);
    call_on_bytes([&shape, &conv.output_shape(&shape)?], move |cx, x, y| conv.run(cx, x, y))
}

fn pool(dims: Dims, layout: Layout, builder: PoolBuilder<2>) -> Result<Call> {
    let (pool, shape) = (builder.layout(layout).build()?, layout.shape(dims)?);
    call_on_bytes([&shape, &pool.output_shape(&shape)?], move |cx, x, y| pool.run(cx, x, y))
}

fn linear(dims: Dims, takes_floats: bool) -> Result<Call> {
    let layer = Linear::from_floats(&filled::<f32>(&[USUAL[1], dims[1]])?).build(&Context::new())?;
    let input = Layout::Nhwc.shape(dims)?;
    let output = layer.output_shape(&input)?;
    match takes_floats {
        true => call::<f32, f32>([&input, &output], move |cx, x, y| layer.run(cx, x.view(), y.view_mut())),
        false => call_on_bytes([&input, &output], move |cx, x, y| layer.run(cx, x, y)),
    }
}

/// Each way into bytes, and back.
fn conversions(dims: Dims) -> Result<Call> {
    let (mut x, mut q) = (filled::<f32>(&dims)?, Tensor::<u8>::zeros(&dims)?);
    let (scales, zero_points) = (vec![0.01; dims[1]], vec![128; dims[1]]);
    Ok(Box::new(move |cx| {
        let found = int8::quantize_dynamic(cx, &x, &mut q)?;
        int8::quantize(cx, &x, found.view_mut(&mut q))?;
        int8::dequantize(cx, found.view(&q), &mut x)?;
        int8::quantize_per_axis(cx, &x, 1, &scales, &zero_points, &mut q)?;
        int8::dequantize_per_axis(cx, &q, 1, &scales, &zero_points, &mut x)
    }))
}

pub fn report_all() -> Result<()> {
    report("five int8 conversions", conversions)?;
    report("int8 add", |dims| {
        call_on_bytes([&dims; 2], |cx, x, y| int8::add(cx, x, x, Activation::relu(), y))
    })?;
    report("int8 linear", |dims| linear(dims, false))?;
    report("int8 linear on floats", |dims| linear(dims, true))?;
    for layout in [Layout::Nchw, Layout::Nhwc] {
        let name = |operator: &str| format!("int8 {operator}, {layout}");
        report(&name("1x1"), |dims| conv(dims, layout, 1, false))?;
        report(&name("3x3"), |dims| conv(dims, layout, 3, false))?;
        report(&name("depthwise 3x3"), |dims| conv(dims, layout, 3, true))?;
        report(&name("max pool 3x3/2"), |dims| pool(dims, layout, Pool2d::max([3, 3]).stride([2, 2])))?;
        report(&name("average pool 5x5"), |dims| pool(dims, layout, Pool2d::average([5, 5])))?;
        report(&name("global average"), |dims| pool(dims, layout, Pool2d::global_average()))?;
    }
    Ok(())
}
