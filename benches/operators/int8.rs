//! The 8-bit families, on the shapes of their float counterparts.

use criterion::Throughput;
use kernlet::ops::int8::{self, Conv2d, Linear, Pool2d, Quantization};
use kernlet::ops::{Activation, Padding};
use kernlet::{Layout, Result, Tensor};

use crate::{FLAT, Family, bytes, random};

const LAYOUTS: [Layout; 2] = [Layout::Nhwc, Layout::Nchw];
const INPUT: Quantization<u8> = Quantization::new(0.02, 120);
const OUTPUT: Quantization<u8> = Quantization::new(0.05, 10);

fn activations(shape: &[usize]) -> Result<Tensor<u8>> {
    let mut rng = fastrand::Rng::with_seed(1);
    Tensor::from_fn(shape, |_| rng.u8(..))
}

fn weights(shape: &[usize]) -> Result<Tensor<i8>> {
    let mut rng = fastrand::Rng::with_seed(2);
    Tensor::from_fn(shape, |_| rng.i8(..))
}

/// A square layer with "same" padding, in each layout.
fn conv(
    family: &mut Family,
    name: &str,
    [side, inputs]: [usize; 2],
    filter: [usize; 4],
    stride: usize,
) -> Result<()> {
    let multiply_adds = side.div_ceil(stride).pow(2) * filter.iter().product::<usize>();
    for layout in LAYOUTS {
        let conv = Conv2d::builder(&weights(&filter)?)
            .scales(&[0.002])
            .groups(inputs / filter[1])
            .stride([stride; 2])
            .padding(Padding::all(filter[2] / 2))
            .layout(layout)
            .activation(Activation::relu())
            .build(&family.cx)?;
        let x = activations(&layout.shape([1, inputs, side, side])?)?;
        let mut y = Tensor::zeros(&conv.output_shape(x.shape())?)?;
        let (name, amount) = (format!("{name}/{layout}"), Throughput::Elements(multiply_adds as u64));
        family.time(&name, amount, |cx| conv.run(cx, INPUT.view(&x), OUTPUT.view_mut(&mut y)));
    }
    Ok(())
}

pub fn dense(family: &mut Family) -> Result<()> {
    conv(family, "first-7x7", [224, 3], [64, 3, 7, 7], 2)?;
    conv(family, "3x3", [28, 128], [128, 128, 3, 3], 1)?;
    conv(family, "pointwise", [14, 96], [576, 96, 1, 1], 1)
}

pub fn depthwise(family: &mut Family) -> Result<()> {
    conv(family, "3x3", [56, 144], [144, 1, 3, 3], 1)?;
    conv(family, "3x3-stride-2", [28, 192], [192, 1, 3, 3], 2)?;
    conv(family, "7x7", [14, 384], [384, 1, 7, 7], 1)
}

pub fn linear(family: &mut Family) -> Result<()> {
    let (inputs, outputs) = (384, 1536);
    let layer = Linear::builder(&weights(&[outputs, inputs])?).scales(&[0.002]).build(&family.cx)?;
    for rows in [1, 16, 128] {
        let amount = || Throughput::Elements((rows * inputs * outputs) as u64);
        let (x, mut y) = (activations(&[rows, inputs])?, Tensor::zeros(&[rows, outputs])?);
        family.time(&format!("{rows}-rows/u8"), amount(), |cx| {
            layer.run(cx, INPUT.view(&x), OUTPUT.view_mut(&mut y))
        });
        let (x, mut y) = (random::<f32>(&[rows, inputs])?, Tensor::<f32>::zeros(&[rows, outputs])?);
        family.time(&format!("{rows}-rows/f32"), amount(), |cx| layer.run(cx, x.view(), y.view_mut()));
    }
    Ok(())
}

pub fn pooling(family: &mut Family) -> Result<()> {
    for layout in LAYOUTS {
        for (name, pool, size) in [
            ("max-3x3", Pool2d::max([3, 3]).stride([2, 2]).padding(Padding::all(1)), [1, 64, 112, 112]),
            ("average-3x3", Pool2d::average([3, 3]).padding(Padding::all(1)), [1, 192, 35, 35]),
            ("global-average", Pool2d::global_average(), [1, 1280, 7, 7]),
        ] {
            let (pool, x) = (pool.layout(layout).build()?, activations(&layout.shape(size)?)?);
            let mut y = Tensor::zeros(&pool.output_shape(x.shape())?)?;
            let (name, amount) = (format!("{name}/{layout}"), bytes(&[&x, &y]));
            family.time(&name, amount, |cx| pool.run(cx, INPUT.view(&x), INPUT.view_mut(&mut y)));
        }
    }
    Ok(())
}

pub fn add(family: &mut Family) -> Result<()> {
    for (name, a, b) in [("dense", &FLAT[..], &FLAT[..]), ("channel", &[1, 960, 7, 7], &[960, 1, 1])] {
        let (mut y, a, b) = (Tensor::zeros(a)?, activations(a)?, activations(b)?);
        family.time(name, bytes(&[&a, &b, &y]), |cx| {
            int8::add(cx, INPUT.view(&a), OUTPUT.view(&b), Activation::relu(), OUTPUT.view_mut(&mut y))
        });
    }
    Ok(())
}

pub fn mul(family: &mut Family) -> Result<()> {
    let (x, gate) = (activations(&[1, 14, 14, 480])?, activations(&[480])?);
    let mut y = Tensor::zeros(x.shape())?;
    family.time("channel", bytes(&[&x, &y]), |cx| {
        int8::mul(cx, INPUT.view(&x), OUTPUT.view(&gate), Activation::none(), OUTPUT.view_mut(&mut y))
    });
    Ok(())
}

pub fn lookup(family: &mut Family) -> Result<()> {
    let (x, mut y, table) =
        (activations(&FLAT)?, Tensor::zeros(&FLAT)?, std::array::from_fn(|bits| !bits as u8));
    family.time("dense", bytes(&[&x, &y]), |cx| int8::lookup(cx, &x, &table, &mut y));
    Ok(())
}

pub fn conversion(family: &mut Family) -> Result<()> {
    let (shape, scales, zero_points) = ([256, 256], [0.02; 256], [120; 256]);
    let (mut x, mut q) = (random::<f32>(&shape)?, activations(&shape)?);
    let traffic = (size_of_val(x.as_slice()) + size_of_val(q.as_slice())) as u64;
    let amount = || Throughput::Bytes(traffic);
    family.time("quantize", amount(), |cx| int8::quantize(cx, &x, INPUT.view_mut(&mut q)));
    family.time("quantize-per-axis", amount(), |cx| {
        int8::quantize_per_axis(cx, &x, 1, &scales, &zero_points, &mut q)
    });
    family.time("quantize-dynamic", amount(), |cx| int8::quantize_dynamic(cx, &x, &mut q).map(drop));
    family.time("dequantize", amount(), |cx| int8::dequantize(cx, INPUT.view(&q), &mut x));
    family.time("dequantize-per-axis", amount(), |cx| {
        int8::dequantize_per_axis(cx, &q, 0, &scales, &zero_points, &mut x)
    });
    Ok(())
}
