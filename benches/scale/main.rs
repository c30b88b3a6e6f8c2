//! Shows how time and scratch grow when one axis of a usual tensor grows tenfold.
//!
//! `cargo run --release -p scale`. It calls every operator, so scripts/footprint weighs it too.
//! The feature `int8` adds the 8-bit operators.

#[cfg(feature = "int8")]
mod int8;
mod spatial;
mod transformers;

use std::hint::black_box;
use std::time::{Duration, Instant};

use kernlet::half::{bf16, f16};
use kernlet::ops::indirect::{self, DepthwiseWeights, Table};
use kernlet::ops::{self, Activation, BinaryOp, Conv2d, Padding, Pool2d, Pool2dBuilder, UnaryOp};
use kernlet::{Context, Float, Layout, Result, Tensor};

/// Batch, channels, height and width.
type Dims = [usize; 4];
const USUAL: Dims = [1, 64, 56, 56];

/// A call with its operands.
type Call = Box<dyn FnMut(&mut Context) -> Result<()>>;

fn filled<T: Float>(shape: &[usize]) -> Result<Tensor<T>> {
    let mut tensor = Tensor::zeros(shape)?;
    for (index, value) in tensor.as_mut_slice().iter_mut().enumerate() {
        *value = T::from_f32((index % 61) as f32 / 32.0 - 1.0);
    }
    Ok(tensor)
}

fn call<T: Float, U: Float>(
    [input, output]: [&[usize]; 2],
    run: impl Fn(&mut Context, &Tensor<T>, &mut Tensor<U>) -> Result<()> + 'static,
) -> Result<Call> {
    let (x, mut y) = (filled(input)?, filled(output)?);
    Ok(Box::new(move |cx| run(cx, &x, &mut y)))
}

/// A dense layer keeps its output channels, so that its work too grows tenfold.
fn conv<T: Float>(dims: Dims, layout: Layout, [window, stride]: [usize; 2], depthwise: bool) -> Result<Call> {
    let [outputs, groups] = if depthwise { [dims[1]; 2] } else { [USUAL[1], 1] };
    let weights = filled::<T>(&[outputs, dims[1] / groups, window, window])?;
    let builder = Conv2d::builder(&weights).groups(groups).stride([stride; 2]).layout(layout);
    let (conv, shape) = (builder.padding(Padding::same_upper()).build(&Context::new())?, layout.shape(dims)?);
    call::<T, T>([&shape, &conv.output_shape(&shape)?], move |cx, x, y| conv.run(cx, x, y))
}

fn pool(dims: Dims, layout: Layout, builder: Pool2dBuilder) -> Result<Call> {
    let (pool, shape) = (builder.layout(layout).build()?, layout.shape(dims)?);
    call::<f32, f32>([&shape, &pool.output_shape(&shape)?], move |cx, x, y| pool.run(cx, x, y))
}

/// A 1x1 layer with an activation on its input, and a scale and a shift on its output.
fn fused(dims: Dims) -> Result<Call> {
    let (weights, per_channel) = (filled::<f32>(&[USUAL[1], dims[1], 1, 1])?, filled::<f32>(&[USUAL[1]])?);
    let builder = Conv2d::builder(&weights).input_activation(Activation::leaky_relu(0.1));
    let builder =
        builder.activation(Activation::mish()).output_scale(&per_channel).output_shift(&per_channel);
    let conv = builder.build(&Context::new())?;
    call::<f32, f32>([&dims, &conv.output_shape(&dims)?], move |cx, x, y| conv.run(cx, x, y))
}

fn over_a_table([batch, channels, height, width]: Dims) -> Result<Call> {
    let table = Table::window([3, 3]).padding(Padding::all(1)).build([height, width])?;
    let weights = DepthwiseWeights::new(&filled::<f32>(&[channels, 9])?)?;
    let (multipliers, none) = (table.mean_multipliers(), Activation::none());
    call::<f32, f32>([&[batch, height, width, channels]; 2], move |cx, x, y| {
        indirect::max_pool(cx, &table, x, &mut *y, none)?;
        indirect::average_pool(cx, &table, &multipliers, x, &mut *y, none)?;
        indirect::depthwise(cx, &table, &weights, x, y, none)
    })
}

fn with_bias(dims: Dims) -> Result<Call> {
    let bias = filled(&[dims[1], 1, 1])?;
    call::<f32, f32>([&dims; 2], move |cx, x, y| {
        ops::binary(cx, black_box(BinaryOp::Add), x, &bias, y, black_box(Activation::swish()))
    })
}

fn to_nhwc(dims: Dims) -> Result<Call> {
    call::<f32, f32>([&dims, &Layout::Nhwc.shape(dims)?], move |cx, x, y| {
        ops::convert_layout(cx, x, Layout::Nchw, y, Layout::Nhwc, dims[1])
    })
}

/// The best time in seconds, and the bytes of scratch.
fn measure(mut call: Call) -> Result<(f64, usize)> {
    let (mut cx, mut best, mut runs, begin) = (Context::new(), Duration::MAX, 0, Instant::now());
    while runs < 4 || begin.elapsed() < Duration::from_millis(20) {
        let start = Instant::now();
        call(&mut cx)?;
        (best, runs) = (best.min(start.elapsed()), runs + 1);
    }
    Ok((best.as_secs_f64(), cx.scratch_bytes()))
}

fn report(name: &str, prepare: impl Fn(Dims) -> Result<Call>) -> Result<()> {
    let (usual, scratch) = measure(prepare(USUAL)?)?;
    print!("{name:28} {:7.0} {:7}", usual * 1e6, scratch.div_ceil(1024));
    for axis in 0..4 {
        let mut dims = USUAL;
        dims[axis] *= 10;
        let (time, scratch) = measure(prepare(dims)?)?;
        print!(" | {:6.1} {:7}", time / usual, scratch.div_ceil(1024));
    }
    println!();
    Ok(())
}

fn main() -> Result<()> {
    println!("On {}: microseconds and KiB of scratch for {USUAL:?}, then the", Context::new().target());
    println!("factor in time and the KiB at ten times the batch, channels, height and width.");
    report("fill", |dims| call::<f32, f32>([&dims; 2], |cx, _, y| ops::fill(cx, 1.0, y)))?;
    report("f32 to bf16", |dims| call::<f32, bf16>([&dims; 2], |cx, x, y| ops::convert(cx, x, y)))?;
    report("gelu", |dims| {
        call::<f32, f32>([&dims; 2], |cx, x, y| ops::unary(cx, black_box(UnaryOp::Gelu), x, y))
    })?;
    report("bias and swish", with_bias)?;
    report("mul_add in f16", |dims| call::<f16, f16>([&dims; 2], |cx, x, y| ops::mul_add(cx, x, x, x, y)))?;
    report("NCHW to NHWC", to_nhwc)?;
    report("1x1 with fused passes", fused)?;
    report("three indirect operators", over_a_table)?;
    for layout in [Layout::Nchw, Layout::Nhwc, Layout::Nchw4] {
        let name = |operator: &str| format!("{operator}, {layout}");
        report(&name("1x1"), |dims| conv::<f32>(dims, layout, [1, 1], false))?;
        report(&name("3x3"), |dims| conv::<f32>(dims, layout, [3, 1], false))?;
        report(&name("3x3/2 in bf16"), |dims| conv::<bf16>(dims, layout, [3, 2], false))?;
        report(&name("depthwise 3x3"), |dims| conv::<f32>(dims, layout, [3, 1], true))?;
        report(&name("depthwise 7x7/2 f16"), |dims| conv::<f16>(dims, layout, [7, 2], true))?;
        report(&name("max pool 3x3/2"), |dims| pool(dims, layout, Pool2d::max([3, 3]).stride([2, 2])))?;
        report(&name("average pool 5x5"), |dims| pool(dims, layout, Pool2d::average([5, 5])))?;
        report(&name("global average"), |dims| pool(dims, layout, Pool2d::global_average()))?;
    }
    spatial::report_all()?;
    transformers::report_all()?;
    #[cfg(feature = "int8")]
    int8::report_all()?;
    Ok(())
}
