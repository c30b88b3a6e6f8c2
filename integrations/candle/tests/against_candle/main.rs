//! Every layer against candle's own f32 result on the same values, in each type, contiguous and not.

mod transformers;
mod upsampling;

use std::collections::HashMap;
use std::thread;

use candle_core::{D, DType, Device, Module, ModuleT, Result, Tensor};
use candle_nn::{BatchNorm, Conv1dConfig, Conv2dConfig, VarBuilder};
use kernlet::ops::{BinaryOp, Pool2d};
use kernlet_candle::{Activation, Conv1d, Conv2d, ops};

/// Each type, and the error allowed to it relative to `1 + |value|`.
const DTYPES: [(DType, f32); 3] = [(DType::F32, 2e-5), (DType::F16, 1e-3), (DType::BF16, 8e-3)];

/// Odd multiples of `scale / 128` within `±scale`: never zero, and exact in all three types.
fn draw(shape: &[usize], scale: f32) -> Tensor {
    let len = shape.iter().product();
    let mut random = fastrand::Rng::with_seed(len as u64);
    let values = (0..len).map(|_| f32::from(random.i8(..) | 1) / 128.0 * scale).collect();
    Tensor::from_vec(values, shape, &Device::Cpu).unwrap()
}

/// The same values stored densely, with the axes reversed, and inside a larger tensor.
fn storage_forms(x: &Tensor) -> Result<[Tensor; 3]> {
    let reversed: Vec<_> = (0..x.rank()).rev().collect();
    Ok([
        x.clone(),
        x.permute(&*reversed)?.contiguous()?.permute(&*reversed)?,
        x.pad_with_zeros(D::Minus1, 3, 2)?.narrow(D::Minus1, 3, x.dim(D::Minus1)?)?,
    ])
}

#[track_caller]
fn check(x: &Tensor, ours: impl Fn(&Tensor) -> Result<Tensor>, expected: Tensor) -> Result<()> {
    for (dtype, tolerance) in DTYPES {
        for x in storage_forms(&x.to_dtype(dtype)?)? {
            let got = ours(&x)?;
            assert_eq!((got.dims(), got.dtype()), (expected.dims(), dtype));
            let [got, expected] =
                [&got, &expected].map(|y| y.to_dtype(DType::F32)?.flatten_all()?.to_vec1::<f32>());
            for (got, want) in got?.into_iter().zip(expected?) {
                let close = (got - want).abs() <= tolerance * (1.0 + want.abs());
                assert!(close, "{dtype:?} with strides {:?}: {got} should be {want}", x.stride());
            }
        }
    }
    Ok(())
}

fn variables(weight: &[usize], dtype: DType) -> VarBuilder<'static> {
    let tensors = [("weight", draw(weight, 0.25)), ("bias", draw(&weight[..1], 1.0))];
    VarBuilder::from_tensors(
        HashMap::from(tensors.map(|(name, x)| (name.to_string(), x))),
        dtype,
        &Device::Cpu,
    )
}

/// Output channels, window, padding, stride, dilation and groups, for 12 input channels.
const CONVOLUTIONS: [[usize; 6]; 5] =
    [[20, 3, 1, 1, 1, 1], [7, 1, 0, 1, 1, 1], [12, 3, 1, 2, 1, 12], [24, 5, 2, 1, 1, 12], [9, 3, 3, 2, 2, 3]];

#[test]
fn conv2d() -> Result<()> {
    let x = draw(&[2, 12, 9, 11], 1.0);
    for [outputs, window, padding, stride, dilation, groups] in CONVOLUTIONS {
        let config = Conv2dConfig { padding, stride, dilation, groups, ..Default::default() };
        let vb = |dtype| variables(&[outputs, 12 / groups, window, window], dtype);
        let ours =
            |x: &Tensor| kernlet_candle::conv2d(12, outputs, window, config, vb(x.dtype()))?.forward(x);
        check(&x, ours, candle_nn::conv2d(12, outputs, window, config, vb(DType::F32))?.forward(&x)?)?;

        let ours = kernlet_candle::conv2d_no_bias(12, outputs, window, config, vb(DType::F32))?;
        let theirs = candle_nn::conv2d_no_bias(12, outputs, window, config, vb(DType::F32))?;
        check(&x, |x| ours.forward(x), theirs.forward(&x)?)?;
    }
    Ok(())
}

#[test]
fn conv1d() -> Result<()> {
    let x = draw(&[2, 12, 37], 1.0);
    for [outputs, window, padding, stride, dilation, groups] in CONVOLUTIONS {
        let config = Conv1dConfig { padding, stride, dilation, groups, ..Default::default() };
        let vb = variables(&[outputs, 12 / groups, window], DType::F32);
        let ours = kernlet_candle::conv1d(12, outputs, window, config, vb.clone())?;
        check(
            &x,
            |x| ours.forward(x),
            candle_nn::conv1d(12, outputs, window, config, vb.clone())?.forward(&x)?,
        )?;

        let ours = kernlet_candle::conv1d_no_bias(12, outputs, window, config, vb.clone())?;
        let (ours, theirs) = (ours.with_activation(Activation::tanh()), candle_nn::conv1d_no_bias);
        check(&x, |x| ours.forward(x), theirs(12, outputs, window, config, vb)?.forward(&x)?.tanh()?)?;
    }
    Ok(())
}

#[test]
fn a_layer_that_has_run_is_packed_anew_for_a_norm_or_an_activation() -> Result<()> {
    let x = draw(&[1, 4, 6, 6], 4.0);
    let theirs = candle_nn::conv2d(4, 5, 3, Default::default(), variables(&[5, 4, 3, 3], DType::F32))?;
    let norm =
        BatchNorm::new(5, draw(&[5], 1.0), draw(&[5], 2.0).abs()?, draw(&[5], 0.5), draw(&[5], 2.0), 1e-5)?;
    let y = theirs.forward(&x)?;
    let ours = Conv2d::from(theirs);
    check(&x, |x| ours.forward(x), y.clone())?;
    let ours = ours.with_activation(Activation::relu());
    check(&x, |x| ours.forward(x), y.relu()?)?;
    let ours = ours.absorb_bn(&norm)?;
    check(&x, |x| ours.forward(x), norm.forward_t(&y, false)?.relu()?)
}

#[test]
fn one_layer_serves_several_threads_and_sizes() -> Result<()> {
    let theirs = candle_nn::Conv2d::new(draw(&[8, 8, 3, 3], 0.25), None, Default::default());
    let (ours, theirs) = (&Conv2d::from(theirs.clone()), &theirs);
    thread::scope(|scope| {
        let inputs = [5, 12, 40].map(|side| draw(&[1, 8, side, side], 1.0));
        let runs = inputs.map(|x| scope.spawn(move || check(&x, |x| ours.forward(x), theirs.forward(&x)?)));
        runs.into_iter().try_for_each(|run| run.join().unwrap())
    })
}

#[test]
fn pooling() -> Result<()> {
    let x = draw(&[2, 5, 9, 12], 4.0);
    check(&x, |x| ops::max_pool2d(x, 2, 2, 0), x.max_pool2d(2)?)?;
    check(&x, |x| ops::avg_pool2d(x, (3, 2), (1, 2), (0, 0)), x.avg_pool2d_with_stride((3, 2), (1, 2))?)?;
    // candle has no padded pools. Repeating the border leaves a maximum as it is.
    let repeated = x.pad_with_same(2, 1, 1)?.pad_with_same(3, 1, 1)?;
    check(&x, |x| ops::max_pool2d(x, 3, 2, 1), repeated.max_pool2d_with_stride(3, 2)?)?;
    let zeros = x.pad_with_zeros(2, 1, 1)?.pad_with_zeros(3, 1, 1)?;
    check(&x, |x| ops::avg_pool2d(x, 3, 1, 1), zeros.avg_pool2d_with_stride(3, 1)?)?;
    check(&x, |x| ops::pool2d(x, Pool2d::global_average()), x.mean_keepdim((2, 3))?)
}

#[test]
fn activations() -> Result<()> {
    use candle_nn::Activation::*;
    let x = draw(&[3, 5, 19], 8.0);
    check(&x, ops::relu, x.relu()?)?;
    check(&x, ops::relu6, Relu6.forward(&x)?)?;
    check(&x, ops::sigmoid, Sigmoid.forward(&x)?)?;
    check(&x, ops::tanh, x.tanh()?)?;
    check(&x, ops::silu, x.silu()?)?;
    check(&x, ops::gelu, x.gelu()?)?;
    check(&x, ops::gelu_erf, x.gelu_erf()?)?;
    check(&x, ops::hard_sigmoid, HardSigmoid.forward(&x)?)?;
    check(&x, ops::hard_swish, HardSwish.forward(&x)?)?;
    check(&x, |x| ops::softmax(x, 1), candle_nn::ops::softmax(&x, 1)?)?;
    check(&x, |x| ops::softmax(x, D::Minus1), candle_nn::ops::softmax_last_dim(&x)?)
}

#[test]
fn broadcast_arithmetic() -> Result<()> {
    type Binary = fn(&Tensor, &Tensor) -> Result<Tensor>;
    let pairs: [(Binary, Binary); 7] = [
        (ops::broadcast_add, Tensor::broadcast_add),
        (ops::broadcast_sub, Tensor::broadcast_sub),
        (ops::broadcast_mul, Tensor::broadcast_mul),
        (ops::broadcast_div, Tensor::broadcast_div),
        (ops::broadcast_maximum, Tensor::broadcast_maximum),
        (ops::broadcast_minimum, Tensor::broadcast_minimum),
        (|a, b| ops::binary(a, b, BinaryOp::Add, Activation::relu()), |a, b| a.broadcast_add(b)?.relu()),
    ];
    let x = draw(&[2, 5, 1, 7], 2.0);
    for (ours, theirs) in pairs {
        for shape in [&[][..], &[5, 1, 1], &[3, 7], &[2, 5, 1, 7]] {
            let other = draw(shape, -1.0);
            check(&x, |x| ours(x, &other.to_dtype(x.dtype())?), theirs(&x, &other)?)?;
            check(&x, |x| ours(&other.to_dtype(x.dtype())?, x), theirs(&other, &x)?)?;
        }
        check(&x, |x| ours(&x.broadcast_left(2)?, x), theirs(&x.broadcast_left(2)?, &x)?)?;
    }
    Ok(())
}

#[test]
fn nan_propagates_where_candle_drops_it() -> Result<()> {
    let x = Tensor::new(&[[[[1.0, f32::NAN]]]], &Device::Cpu)?;
    let ones = x.ones_like()?;
    for (ours, theirs) in [
        (ops::relu(&x)?, x.relu()?),
        (ops::broadcast_maximum(&ones, &x)?, ones.maximum(&x)?),
        (ops::broadcast_minimum(&ones, &x)?, ones.minimum(&x)?),
        (ops::max_pool2d(&x, (1, 2), (1, 2), (0, 0))?, x.max_pool2d((1, 2))?),
    ] {
        assert_eq!((count_nans(&ours)?, count_nans(&theirs)?), (1, 0));
    }
    Ok(())
}

fn count_nans(x: &Tensor) -> Result<usize> {
    Ok(x.flatten_all()?.to_vec1::<f32>()?.into_iter().filter(|value| value.is_nan()).count())
}

#[test]
fn the_first_size_a_hint_and_direct_only_choose_the_algorithm() -> Result<()> {
    let config = Conv2dConfig { padding: 1, ..Default::default() };
    let layer = || Conv2d::new(draw(&[64, 64, 3, 3], 0.25), None, config);
    let mut values = vec![0.0; 64 * 24 * 24];
    values[9 * 24 + 9] = f32::NAN;
    let (large, small) =
        (Tensor::from_vec(values, (1, 64, 24, 24), &Device::Cpu)?, draw(&[1, 64, 1, 1], 1.0));
    // Only Winograd's algorithm carries a NaN beyond the nine windows that hold it.
    let is_direct = |layer: Conv2d, first: &Tensor| -> Result<bool> {
        assert!(layer.forward(&draw(&[1, 3, 1, 1], 1.0)).is_err());
        layer.forward(first)?;
        Ok(count_nans(&layer.forward(&large)?)? == 9 * 64)
    };
    assert!(!is_direct(layer(), &large)?);
    assert!(is_direct(layer(), &small)?);
    assert!(!is_direct(layer().with_input_size_hint([24, 24]), &small)?);

    let ones = Tensor::ones(64, DType::F32, &Device::Cpu)?;
    let norm = BatchNorm::new(64, ones.clone(), ones.clone(), ones.clone(), ones, 1e-5)?;
    let direct = layer().with_direct_only(true).with_activation(Activation::relu()).absorb_bn(&norm)?;
    assert!(is_direct(direct, &large)?);
    Ok(())
}

#[test]
fn an_empty_tensor_gives_an_empty_tensor() -> Result<()> {
    let empty = draw(&[2, 3, 4, 4], 1.0).narrow(0, 2, 0)?;
    assert_eq!(ops::relu(&empty)?.dims(), [0, 3, 4, 4]);
    assert_eq!(ops::max_pool2d(&empty, 2, 2, 0)?.dims(), [0, 3, 2, 2]);
    Ok(())
}

#[test]
fn errors_name_their_cause() -> Result<()> {
    let x = draw(&[1, 4, 5, 5], 1.0);
    let conv = |weight| Conv2d::new(weight, None, Default::default()).forward(&x);
    let no_groups = Conv2dConfig { groups: 0, ..Default::default() };
    let vb = VarBuilder::zeros(DType::F32, &Device::Cpu);
    for (result, cause) in [
        (ops::relu(&x.to_dtype(DType::F64)?), "an input is F64"),
        (ops::max_pool2d(&x.to_dtype(DType::U8)?, 2, 2, 0), "an input is U8"),
        (ops::broadcast_add(&x, &x.to_dtype(DType::F16)?), "F32 and F16"),
        (ops::broadcast_add(&x, &draw(&[3], 1.0)), "[3]"),
        (ops::max_pool2d(&x, 2, 0, 0), "stride"),
        (conv(draw(&[2, 4, 1, 1], 1.0).to_dtype(DType::F64)?), "the weight is F64"),
        (conv(draw(&[2, 3, 1, 1], 1.0)), "channels"),
        (Conv1d::new(draw(&[2, 4, 1], 1.0), None, Default::default()).forward(&x), "rank"),
        (kernlet_candle::conv2d(4, 4, 1, no_groups, vb).and_then(|conv| conv.forward(&x)), "groups is 0"),
    ] {
        let message = result.unwrap_err().to_string();
        assert!(message.lines().next().unwrap().contains(cause), "{message}");
    }
    Ok(())
}
