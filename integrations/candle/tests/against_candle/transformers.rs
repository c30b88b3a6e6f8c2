//! Linear layers, products, norms and attention.

use candle_core::{D, DType, Device, Module, Result, Tensor};
use candle_nn::LayerNormConfig;
use kernlet_candle::{Activation, LayerNorm, Linear, RmsNorm, ops};

use crate::{DTYPES, check, draw, storage_forms, variables};

/// `other` in the type of `x`.
fn like(other: &Tensor, x: &Tensor) -> Result<Tensor> {
    other.to_dtype(x.dtype())
}

#[test]
fn linear_layers_with_weights_of_each_type() -> Result<()> {
    let vb = |dtype| variables(&[21, 37], dtype);
    for shape in [&[1, 37][..], &[2, 9, 37], &[2, 1, 3, 37]] {
        let x = draw(shape, 1.0);
        let with_bias = candle_nn::linear(37, 21, vb(DType::F32))?.forward(&x)?;
        let without = candle_nn::linear_no_bias(37, 21, vb(DType::F32))?.forward(&x)?;
        for (dtype, _) in DTYPES {
            let layer = kernlet_candle::linear(37, 21, vb(dtype))?;
            check(&x, |x| layer.forward(x), with_bias.clone())?;
            let fused = layer.clone().with_activation(Activation::relu());
            check(&x, |x| fused.forward(x), with_bias.relu()?)?;
            let plain = kernlet_candle::linear_no_bias(37, 21, vb(dtype))?;
            check(&x, |x| plain.forward(x), without.clone())?;
            for weight in storage_forms(layer.weight())? {
                let strided = Linear::new(weight, layer.bias().cloned());
                check(&x, |x| strided.forward(x), with_bias.clone())?;
            }
        }
    }
    Ok(())
}

#[test]
fn products_of_strided_and_broadcast_operands() -> Result<()> {
    for (a, b) in [(&[5, 19][..], &[19, 33][..]), (&[2, 3, 1, 19], &[2, 3, 19, 7])] {
        let (a, b) = (draw(a, 1.0), draw(b, 0.25));
        check(&a, |a| ops::matmul(a, &like(&b, a)?), a.matmul(&b)?)?;
        check(&b, |b| ops::matmul(&like(&a, b)?, b), a.matmul(&b)?)?;
    }
    for (a, b) in [(&[2, 1, 5, 19][..], &[3, 19, 4][..]), (&[5, 19], &[2, 19, 17])] {
        let (a, b) = (draw(a, 1.0), draw(b, 0.25));
        check(&b, |b| ops::broadcast_matmul(&like(&a, b)?, b), a.broadcast_matmul(&b)?)?;
    }
    Ok(())
}

#[test]
fn layer_and_rms_norms() -> Result<()> {
    // An epsilon that is large enough to show.
    let (x, eps, vb) = (draw(&[2, 5, 43], 2.0), 0.25, |dtype| variables(&[43], dtype));
    for (remove_mean, affine) in [(true, true), (true, false), (false, true), (false, false)] {
        let config = LayerNormConfig { eps, remove_mean, affine };
        let expected = candle_nn::layer_norm(43, config, vb(DType::F32))?.forward(&x)?;
        check(&x, |x| kernlet_candle::layer_norm(43, config, vb(x.dtype()))?.forward(x), expected)?;
    }

    let (weight, bias) = (draw(&[43], 0.25), draw(&[43], 1.0));
    let expected = candle_nn::ops::layer_norm(&x, &weight, &bias, eps as f32)?;
    check(&x, |x| LayerNorm::new(like(&weight, x)?, like(&bias, x)?, eps).forward(x), expected.clone())?;
    check(&x, |x| ops::layer_norm(x, &like(&weight, x)?, &like(&bias, x)?, eps as f32), expected)?;

    let expected = candle_nn::LayerNorm::new_no_bias(weight.clone(), eps).forward(&x)?;
    check(&x, |x| LayerNorm::new_no_bias(like(&weight, x)?, eps).forward(x), expected.clone())?;
    check(&x, |x| kernlet_candle::layer_norm_no_bias(43, eps, vb(x.dtype()))?.forward(x), expected)?;

    let expected = candle_nn::ops::rms_norm(&x, &weight, eps as f32)?;
    check(&x, |x| RmsNorm::new(like(&weight, x)?, eps).forward(x), expected.clone())?;
    check(&x, |x| kernlet_candle::rms_norm(43, eps, vb(x.dtype()))?.forward(x), expected.clone())?;
    check(&x, |x| ops::rms_norm(x, &like(&weight, x)?, eps as f32), expected)
}

#[test]
fn log_softmax_along_each_axis() -> Result<()> {
    let x = draw(&[3, 5, 19], 4.0);
    (0..3).try_for_each(|dim| check(&x, |x| ops::log_softmax(x, dim), candle_nn::ops::log_softmax(&x, dim)?))
}

/// candle's `sdpa` does not run on the CPU, so this composes it as candle's models do.
fn composed_attention(
    [q, k, v]: [&Tensor; 3],
    mask: Option<&Tensor>,
    causal: bool,
    cap: f32,
) -> Result<Tensor> {
    let ((_, heads, queries, _), (_, key_heads, keys, _)) = (q.dims4()?, k.dims4()?);
    let owners = Tensor::from_iter((0..heads).map(|head| (head * key_heads / heads) as u32), &Device::Cpu)?;
    let mut scores = (q.matmul(&k.index_select(&owners, 1)?.t()?)? * f64::from(SCALE))?;
    if cap != 1.0 {
        scores = ((scores / f64::from(cap))?.tanh()? * f64::from(cap))?;
    }
    if let Some(mask) = mask {
        scores = scores.broadcast_add(mask)?;
    }
    if causal {
        let hidden =
            |index| if index % keys + queries > index / keys + keys { f32::NEG_INFINITY } else { 0.0 };
        let triangle = Tensor::from_iter((0..queries * keys).map(hidden), &Device::Cpu)?;
        scores = scores.broadcast_add(&triangle.reshape((queries, keys))?)?;
    }
    candle_nn::ops::softmax(&scores, D::Minus1)?.matmul(&v.index_select(&owners, 1)?)
}

const SCALE: f32 = 0.5;

#[test]
fn attention_with_each_option() -> Result<()> {
    for (key_heads, queries, keys) in [(4, 19, 19), (2, 1, 23), (1, 5, 23)] {
        let (q, mask) = (draw(&[2, 4, queries, 12], 2.0), draw(&[2, 1, queries, keys], 2.0));
        let (k, v) = (draw(&[2, key_heads, keys, 12], 1.0), draw(&[2, key_heads, keys, 7], 1.0));
        for (mask, causal, cap) in
            [(None, false, 1.0), (None, true, 1.0), (Some(&mask), false, 1.0), (Some(&mask), true, 2.0)]
        {
            let ours = |k: &Tensor| {
                let mask = mask.map(|mask| like(mask, k)).transpose()?;
                ops::sdpa(&like(&q, k)?, k, &like(&v, k)?, mask.as_ref(), causal, SCALE, cap)
            };
            check(&k, ours, composed_attention([&q, &k, &v], mask, causal, cap)?)?;
        }
    }
    Ok(())
}

#[test]
fn errors_name_their_cause() -> Result<()> {
    let (x, square) = (draw(&[1, 2, 3, 4], 1.0), draw(&[4, 4], 1.0));
    for (result, cause) in [
        (Linear::new(square.to_dtype(DType::F64)?, None).forward(&x), "the weight is F64"),
        (Linear::new(square.clone(), Some(draw(&[4, 1], 1.0))).forward(&x), "rank"),
        (Linear::new(draw(&[4, 5], 1.0), None).forward(&x), "[1, 2, 3, 4]"),
        (ops::matmul(&x, &square), "broadcast_matmul allows"),
        (ops::matmul(&x, &draw(&[2, 1, 4, 4], 1.0)), "broadcast_matmul allows"),
        (ops::broadcast_matmul(&x, &x), "[1, 2, 3, 4]"),
        (ops::rms_norm(&x, &draw(&[5], 1.0), 1e-5), "[5]"),
        (ops::sdpa(&x, &x, &x, Some(&square), false, 1.0, 1.0), "[4, 4]"),
        (ops::sdpa(&x, &square, &square, None, true, 1.0, 1.0), "[4, 4]"),
    ] {
        let message = result.unwrap_err().to_string();
        assert!(message.lines().next().unwrap().contains(cause), "{message}");
    }
    Ok(())
}
