//! A criterion group for each operator family, on one thread and the best target.
//!
//! Convolution, `Linear`, matmul and attention count multiply-adds as their elements. The others count the
//! bytes they read and write. The feature `int8` adds the 8-bit families.

#[cfg(feature = "int8")]
mod int8;
mod spatial;
mod transformers;

use std::time::Duration;

use criterion::measurement::WallTime;
use criterion::{BenchmarkGroup, Criterion, Throughput, criterion_group, criterion_main};
use kernlet::half::{bf16, f16};
use kernlet::ops::{self, Activation, BinaryOp, Conv2d, Padding, Pool2d, UnaryOp};
use kernlet::{Context, Float, Item, Layout, Result, Tensor};

const LAYOUTS: [Layout; 3] = [Layout::Nchw, Layout::Nhwc, Layout::Nchw4];
const FLAT: [usize; 1] = [1 << 16];

/// Values from 0.5 to 1.5, where every function is finite.
fn random<T: Float>(shape: &[usize]) -> Result<Tensor<T>> {
    let mut rng = fastrand::Rng::with_seed(shape.iter().product::<usize>() as u64);
    Tensor::from_fn(shape, |_| T::from_f32(0.5 + rng.f32()))
}

fn bytes<T: Item>(tensors: &[&Tensor<T>]) -> Throughput {
    Throughput::Bytes(tensors.iter().map(|tensor| size_of_val(tensor.as_slice()) as u64).sum())
}

fn type_name<T>() -> &'static str {
    std::any::type_name::<T>().rsplit(':').next().unwrap_or_default()
}

struct Family<'a> {
    group: BenchmarkGroup<'a, WallTime>,
    cx: Context,
}

impl Family<'_> {
    fn time(&mut self, name: &str, amount: Throughput, mut work: impl FnMut(&mut Context) -> Result<()>) {
        let Self { group, cx } = self;
        group.throughput(amount).bench_function(name, |timer| timer.iter(|| work(cx).expect("a valid call")));
    }

    /// A square layer with "same" padding, in each layout.
    fn conv(
        &mut self,
        name: &str,
        [side, inputs]: [usize; 2],
        weights: [usize; 4],
        stride: usize,
    ) -> Result<()> {
        let multiply_adds = side.div_ceil(stride).pow(2) * weights.iter().product::<usize>();
        for layout in LAYOUTS {
            let conv = Conv2d::builder(&random::<f32>(&weights)?)
                .groups(inputs / weights[1])
                .stride([stride; 2])
                .padding(Padding::all(weights[2] / 2))
                .layout(layout)
                .activation(Activation::relu())
                .input_size_hint([side; 2])
                .build(&self.cx)?;
            let x = random::<f32>(&layout.shape([1, inputs, side, side])?)?;
            let mut y = Tensor::zeros(&conv.output_shape(x.shape())?)?;
            let amount = Throughput::Elements(multiply_adds as u64);
            self.time(&format!("{name}/{layout}"), amount, |cx| conv.run(cx, &x, &mut y));
        }
        Ok(())
    }

    fn binary<T: Float>(&mut self, name: &str, op: BinaryOp, a: &[usize], b: &[usize]) -> Result<()> {
        let (mut y, a, b) = (Tensor::zeros(a)?, random::<T>(a)?, random(b)?);
        let (name, amount) = (format!("{name}/{}", type_name::<T>()), bytes(&[&a, &b, &y]));
        self.time(&name, amount, |cx| ops::binary(cx, op, &a, &b, &mut y, Activation::none()));
        Ok(())
    }

    fn convert<A: Float, B: Float>(&mut self) -> Result<()> {
        let (x, mut y) = (random::<A>(&FLAT)?, Tensor::<B>::zeros(&FLAT)?);
        let amount = Throughput::Bytes((size_of_val(x.as_slice()) + size_of_val(y.as_slice())) as u64);
        let name = format!("{}-to-{}", type_name::<A>(), type_name::<B>());
        self.time(&name, amount, |cx| ops::convert(cx, &x, &mut y));
        Ok(())
    }
}

fn dense(family: &mut Family) -> Result<()> {
    family.conv("first-7x7", [224, 3], [64, 3, 7, 7], 2)?;
    family.conv("3x3", [28, 128], [128, 128, 3, 3], 1)?;
    family.conv("3x3-stride-2", [56, 64], [128, 64, 3, 3], 2)?;
    family.conv("5x5", [28, 48], [64, 48, 5, 5], 1)?;
    family.conv("3x3-one-output", [56, 64], [1, 64, 3, 3], 1)?;
    family.conv("pointwise-one-pixel", [1, 240], [960, 240, 1, 1], 1)?;
    family.conv("pointwise", [14, 96], [576, 96, 1, 1], 1)
}

fn depthwise(family: &mut Family) -> Result<()> {
    family.conv("3x3", [56, 144], [144, 1, 3, 3], 1)?;
    family.conv("3x3-stride-2", [28, 192], [192, 1, 3, 3], 2)?;
    family.conv("7x7", [14, 384], [384, 1, 7, 7], 1)
}

/// A 1-D layer alone, and with each of the passes that it can absorb.
fn fusion(family: &mut Family) -> Result<()> {
    let (channels, length, taps) = (64, 2048, 3);
    let (weights, per_channel) =
        (random::<f32>(&[channels, channels, 1, taps])?, random::<f32>(&[channels])?);
    let (x, mut y) = (random::<f32>(&[1, channels, 1, length])?, Tensor::zeros(&[1, channels, 1, length])?);
    let layer = || Conv2d::builder(&weights).padding(Padding::same_upper()).activation(Activation::relu());
    for (name, builder) in [
        ("none", layer()),
        ("input-activation", layer().input_activation(Activation::leaky_relu(0.1))),
        ("scale-and-shift", layer().output_scale(&per_channel).output_shift(&per_channel)),
    ] {
        let conv = builder.build(&family.cx)?;
        let amount = Throughput::Elements((channels * channels * taps * length) as u64);
        family.time(name, amount, |cx| conv.run(cx, &x, &mut y));
    }
    Ok(())
}

fn pooling(family: &mut Family) -> Result<()> {
    for layout in LAYOUTS {
        for (name, pool, size) in [
            ("max-3x3", Pool2d::max([3, 3]).stride([2, 2]).padding(Padding::all(1)), [1, 64, 112, 112]),
            ("average-3x3", Pool2d::average([3, 3]).padding(Padding::all(1)), [1, 192, 35, 35]),
            ("global-average", Pool2d::global_average(), [1, 1280, 7, 7]),
        ] {
            let (pool, x) = (pool.layout(layout).build()?, random::<f32>(&layout.shape(size)?)?);
            let mut y = Tensor::zeros(&pool.output_shape(x.shape())?)?;
            family.time(&format!("{name}/{layout}"), bytes(&[&x, &y]), |cx| pool.run(cx, &x, &mut y));
        }
    }
    Ok(())
}

fn unary(family: &mut Family) -> Result<()> {
    use UnaryOp::*;
    let (x, mut y) = (random::<f32>(&FLAT)?, Tensor::zeros(&FLAT)?);
    for op in [Relu, Exp, Log, Sigmoid, Tanh, Gelu, Mish, Sin, Cos, Rsqrt] {
        family.time(&format!("{op:?}").to_lowercase(), bytes(&[&x, &y]), |cx| ops::unary(cx, op, &x, &mut y));
    }
    Ok(())
}

fn binary(family: &mut Family) -> Result<()> {
    family.binary::<f32>("add", BinaryOp::Add, &FLAT, &FLAT)?;
    family.binary::<f16>("add", BinaryOp::Add, &FLAT, &FLAT)?;
    family.binary::<bf16>("add", BinaryOp::Add, &FLAT, &FLAT)?;
    family.binary::<f32>("add-channel", BinaryOp::Add, &[1, 960, 7, 7], &[960, 1, 1])?;
    family.binary::<f32>("mul-scalar", BinaryOp::Mul, &FLAT, &[])?;
    family.binary::<f32>("pow", BinaryOp::Pow, &FLAT, &FLAT)
}

fn conversion(family: &mut Family) -> Result<()> {
    family.convert::<f32, f16>()?;
    family.convert::<bf16, f32>()?;
    let size @ [_, channels, _, _] = [1, 64, 28, 28];
    for from in LAYOUTS {
        for to in LAYOUTS.into_iter().filter(|&to| to != from) {
            let (x, mut y) = (random::<f32>(&from.shape(size)?)?, Tensor::zeros(&to.shape(size)?)?);
            let (name, amount) = (format!("{from}-to-{to}"), bytes(&[&x, &y]));
            family.time(&name, amount, |cx| ops::convert_layout(cx, &x, from, &mut y, to, channels));
        }
    }
    Ok(())
}

fn families(criterion: &mut Criterion) {
    let mut group = |name: &str, cases: fn(&mut Family) -> Result<()>| {
        cases(&mut Family { group: criterion.benchmark_group(name), cx: Context::new() }).expect(name);
    };
    group("dense", dense);
    group("depthwise", depthwise);
    group("fusion", fusion);
    group("1d-and-3d", spatial::lines_and_volumes);
    group("transposed", spatial::transposed);
    group("linear", transformers::linear);
    group("matmul", transformers::matmul);
    group("attention", transformers::attention);
    group("pooling", pooling);
    group("adaptive-pooling", spatial::adaptive_pooling);
    group("resize", spatial::resize);
    group("unary", unary);
    group("binary", binary);
    group("softmax", transformers::softmax);
    group("norm", transformers::norm);
    group("rotary", transformers::rotary);
    group("reduce", transformers::reduce);
    group("conversion", conversion);
    group("pad", spatial::pad);
    group("blocks", spatial::blocks);
    #[cfg(feature = "int8")]
    {
        group("int8-dense", int8::dense);
        group("int8-depthwise", int8::depthwise);
        group("int8-linear", int8::linear);
        group("int8-pooling", int8::pooling);
        group("int8-add", int8::add);
        group("int8-mul", int8::mul);
        group("int8-lookup", int8::lookup);
        group("int8-conversion", int8::conversion);
    }
}

criterion_group! {
    name = benches;
    config = Criterion::default()
        .warm_up_time(Duration::from_millis(300))
        .measurement_time(Duration::from_secs(1))
        .sample_size(20);
    targets = families
}
criterion_main!(benches);
