//! The families that transformers are made of.

use criterion::Throughput;
use kernlet::half::{bf16, f16};
use kernlet::ops::{self, Attention, Linear, Mask, MatMul, Norm, ReduceOp, Rotary, Tie};
use kernlet::{Context, Float, Layout, Result, Tensor};

use crate::{Family, bytes, random, type_name};

fn multiply_adds(factors: &[usize]) -> Throughput {
    Throughput::Elements(factors.iter().product::<usize>() as u64)
}

pub fn linear(family: &mut Family) -> Result<()> {
    linear_of::<f32>(family, "")?;
    linear_of::<f16>(family, "/f16-weights")?;
    linear_of::<bf16>(family, "/bf16-weights")
}

fn linear_of<W: Float>(family: &mut Family, suffix: &str) -> Result<()> {
    let (inputs, outputs) = (512, 1000);
    let linear = Linear::builder(&random::<W>(&[outputs, inputs])?).build(&family.cx)?;
    for rows in [1, 64] {
        let (x, residual) = (random::<f32>(&[rows, inputs])?, random(&[rows, outputs])?);
        let (mut y, amount) = (Tensor::zeros(&[rows, outputs])?, multiply_adds(&[rows, inputs, outputs]));
        family.time(&format!("rows-{rows}{suffix}"), amount.clone(), |cx| linear.run(cx, &x, &mut y));
        family.time(&format!("rows-{rows}-residual{suffix}"), amount, |cx| {
            linear.run_with_residual(cx, &x, &residual, &mut y)
        });
    }
    Ok(())
}

pub fn matmul(family: &mut Family) -> Result<()> {
    product::<f32>(family, "square", [1, 256, 256, 256])?;
    product::<bf16>(family, "square", [1, 256, 256, 256])?;
    product::<f32>(family, "heads", [12, 128, 64, 128])?;
    product::<f32>(family, "one-row", [12, 1, 64, 1024])?;
    product::<f32>(family, "few-columns", [1, 512, 768, 8])
}

fn product<T: Float>(family: &mut Family, name: &str, size: [usize; 4]) -> Result<()> {
    let [batch, rows, inner, columns] = size;
    let (a, mut y) = (random::<T>(&[batch, rows, inner])?, Tensor::zeros(&[batch, rows, columns])?);
    let (b, stored) = (random(&[batch, inner, columns])?, random(&[batch, columns, inner])?);
    let mut time = |form: &str, product: &dyn Fn(&mut Context, &mut Tensor<T>) -> Result<()>| {
        family.time(&format!("{name}{form}/{}", type_name::<T>()), multiply_adds(&size), |cx| {
            product(cx, &mut y)
        });
    };
    time("", &|cx, y| ops::matmul(cx, &a, &b, y));
    time("-transposed", &|cx, y| ops::matmul(cx, &a, stored.view().permute(&[0, 2, 1])?, y));
    time("-added", &|cx, y| MatMul::new().scale(1e-9).run_in_place(cx, &a, &b, y));
    Ok(())
}

pub fn attention(family: &mut Family) -> Result<()> {
    let plain = Attention::new();
    let (addends, seen) = (random::<f32>(&[128, 128])?, Tensor::from_fn(&[128], |_| true)?);
    attend::<f32>(family, "plain", plain, [12, 128, 128], None)?;
    attend::<f16>(family, "plain", plain, [12, 128, 128], None)?;
    attend::<f32>(family, "causal", plain.causal(0), [12, 128, 128], None)?;
    attend::<f32>(family, "softcap", plain.softcap(30.0), [12, 128, 128], None)?;
    attend::<f32>(family, "additive-mask", plain, [12, 128, 128], Some(Mask::additive(&addends)))?;
    attend::<f32>(family, "boolean-mask", plain, [12, 128, 128], Some(Mask::boolean(&seen)))?;
    attend::<f32>(family, "decode", plain, [12, 1, 1024], None)?;
    attend::<f32>(family, "decode-grouped", plain, [3, 1, 1024], None)?;
    attend::<bf16>(family, "decode-grouped", plain, [3, 1, 1024], None)
}

/// Twelve query heads. Hidden keys count as work too.
fn attend<T: Float>(
    family: &mut Family,
    name: &str,
    attention: Attention,
    [key_heads, queries, keys]: [usize; 3],
    mask: Option<Mask>,
) -> Result<()> {
    let (heads, width) = (12, 64);
    let (q, mut y) = (random::<T>(&[1, heads, queries, width])?, Tensor::zeros(&[1, heads, queries, width])?);
    let (k, v) = (random(&[1, key_heads, keys, width])?, random(&[1, key_heads, keys, width])?);
    let amount = multiply_adds(&[2, heads, queries, keys, width]);
    family.time(&format!("{name}/{}", type_name::<T>()), amount, |cx| match mask {
        Some(mask) => attention.run_with_mask(cx, &q, &k, &v, mask, &mut y),
        None => attention.run(cx, &q, &k, &v, &mut y),
    });
    Ok(())
}

pub fn softmax(family: &mut Family) -> Result<()> {
    let (x, mut y) = (random::<f32>(&[256, 256])?, Tensor::zeros(&[256, 256])?);
    for (name, axis) in [("columns", 0), ("rows", 1)] {
        family.time(name, bytes(&[&x, &y]), |cx| ops::softmax(cx, &x, &mut y, axis));
        family.time(&format!("log-{name}"), bytes(&[&x, &y]), |cx| ops::log_softmax(cx, &x, &mut y, axis));
    }
    Ok(())
}

pub fn norm(family: &mut Family) -> Result<()> {
    // The channels may be on either axis.
    let (shape, parameters) = ([1, 128, 4, 128], random::<f32>(&[128])?);
    let (x, mut residual, mut y) = (random::<f32>(&shape)?, random(&shape)?, Tensor::zeros(&shape)?);
    let layer = Norm::layer(1).scale(&parameters).bias(&parameters);
    let group = |layout| Norm::group(32).layout(layout).scale(&parameters).bias(&parameters);
    for (name, norm) in [
        ("layer", layer),
        ("rms", Norm::rms(1).scale(&parameters)),
        ("group/NCHW", group(Layout::Nchw)),
        ("group/NHWC", group(Layout::Nhwc)),
        ("instance", Norm::instance()),
        ("l1-channels", Norm::l1(1)),
        ("l2-rows", Norm::l2(3)),
    ] {
        family.time(name, bytes(&[&x, &y]), |cx| norm.run(cx, &x, &mut y));
    }
    family.time("layer-with-residual", bytes(&[&x, &residual, &y]), |cx| {
        layer.run_with_residual(cx, &x, &residual, &mut y)
    });
    family.time("layer-onto-residual", bytes(&[&x, &residual, &residual, &y]), |cx| {
        layer.run_onto_residual(cx, &x, &mut residual, &mut y)
    });
    Ok(())
}

pub fn rotary(family: &mut Family) -> Result<()> {
    let (shape, table) = ([1, 12, 128, 64], random::<f32>(&[128, 32])?);
    let (x, mut y, positions) = (random::<f32>(&shape)?, Tensor::zeros(&shape)?, Vec::from_iter(0..128));
    for (name, rotary) in [
        ("halves", Rotary::halves(&table, &table)),
        ("interleaved", Rotary::interleaved(&table, &table)),
        ("positions", Rotary::halves(&table, &table).positions(&positions)),
    ] {
        family.time(name, bytes(&[&x, &y]), |cx| rotary.run(cx, &x, &mut y));
    }
    Ok(())
}

pub fn reduce(family: &mut Family) -> Result<()> {
    use ReduceOp::*;
    let x = random::<f32>(&[256, 256])?;
    let (mut y, mut indices) = (Tensor::zeros(&[256])?, Tensor::zeros(&[256])?);
    for (name, axis) in [("columns", 0), ("rows", 1)] {
        for op in [Sum, Mean, Max, Min, SumOfSquares, L1, L2, LogSumExp] {
            let name = format!("{op:?}-{name}").to_lowercase();
            family.time(&name, bytes(&[&x, &y]), |cx| ops::reduce(cx, op, &x, &mut y, &[axis]));
        }
        family.time(&format!("argmax-{name}"), bytes(&[&x]), |cx| {
            ops::argmax(cx, &x, &mut indices, axis, Tie::First)
        });
        family.time(&format!("argmin-{name}"), bytes(&[&x]), |cx| {
            ops::argmin(cx, &x, &mut indices, axis, Tie::Last)
        });
    }
    Ok(())
}
