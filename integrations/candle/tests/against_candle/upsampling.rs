//! Transposed convolutions and resizing.

use std::collections::HashMap;

use candle_core::{DType, Device, Module, Result, Tensor};
use candle_nn::{ConvTranspose1dConfig, ConvTranspose2dConfig, VarBuilder};
use kernlet_candle::{Activation, ConvTranspose1d, ConvTranspose2d, ops};

use crate::{check, draw};

/// Output channels, window, padding, output padding, stride, dilation and groups, for 12 input channels.
const LAYERS: [[usize; 7]; 6] = [
    [20, 2, 0, 0, 2, 1, 1],
    [3, 4, 1, 0, 2, 1, 1],
    [8, 3, 1, 1, 2, 1, 4],
    [12, 3, 2, 1, 1, 2, 12],
    [6, 2, 0, 2, 3, 1, 3],
    [5, 5, 3, 1, 3, 2, 1],
];

fn variables(weight: &[usize], outputs: usize) -> VarBuilder<'static> {
    let tensors = [("weight", draw(weight, 0.25)), ("bias", draw(&[outputs], 1.0))];
    let tensors = HashMap::from(tensors.map(|(name, x)| (name.to_string(), x)));
    VarBuilder::from_tensors(tensors, DType::F32, &Device::Cpu)
}

#[test]
fn conv_transpose2d() -> Result<()> {
    let x = draw(&[2, 12, 5, 7], 1.0);
    for [outputs, window, padding, output_padding, stride, dilation, _] in LAYERS {
        let config = ConvTranspose2dConfig { padding, output_padding, stride, dilation };
        let vb = || variables(&[12, outputs, window, window], outputs);
        let ours = kernlet_candle::conv_transpose2d(12, outputs, window, config, vb())?;
        let theirs = candle_nn::conv_transpose2d(12, outputs, window, config, vb())?;
        check(&x, |x| ours.forward(x), theirs.forward(&x)?)?;

        let ours = kernlet_candle::conv_transpose2d_no_bias(12, outputs, window, config, vb())?;
        let theirs = candle_nn::conv_transpose2d_no_bias(12, outputs, window, config, vb())?;
        let ours = ours.with_activation(Activation::relu()).with_direct_only(true);
        check(&x, |x| ours.forward(x), theirs.forward(&x)?.relu()?)?;
    }
    Ok(())
}

#[test]
fn conv_transpose1d() -> Result<()> {
    let x = draw(&[2, 12, 19], 1.0);
    // Without padding, candle 0.11.1 gets the signals after a batch's first wrong, so it gets one at a time.
    let one_by_one = |layer: candle_nn::ConvTranspose1d| {
        Tensor::cat(&[layer.forward(&x.narrow(0, 0, 1)?)?, layer.forward(&x.narrow(0, 1, 1)?)?], 0)
    };
    for [outputs, window, padding, output_padding, stride, dilation, groups] in LAYERS {
        let config = ConvTranspose1dConfig { padding, output_padding, stride, dilation, groups };
        let vb = || variables(&[12, outputs / groups, window], outputs);
        let ours = kernlet_candle::conv_transpose1d(12, outputs, window, config, vb())?;
        let theirs = candle_nn::conv_transpose1d(12, outputs, window, config, vb())?;
        check(&x, |x| ours.forward(x), one_by_one(theirs)?)?;

        let ours = kernlet_candle::conv_transpose1d_no_bias(12, outputs, window, config, vb())?;
        let theirs = candle_nn::conv_transpose1d_no_bias(12, outputs, window, config, vb())?;
        let ours = ours.with_activation(Activation::tanh());
        check(&x, |x| ours.forward(x), one_by_one(theirs)?.tanh()?)?;
    }
    Ok(())
}

const SIZES: [(usize, usize); 5] = [(12, 20), (18, 30), (7, 23), (4, 3), (1, 1)];

#[test]
fn nearest() -> Result<()> {
    let (image, line) = (draw(&[2, 3, 6, 10], 4.0), draw(&[2, 3, 10], 4.0));
    for (height, width) in SIZES {
        let expected = image.upsample_nearest2d(height, width)?;
        check(&image, |x| ops::upsample_nearest2d(x, height, width), expected)?;
        check(&line, |x| ops::upsample_nearest1d(x, width), line.upsample_nearest1d(width)?)?;
    }
    Ok(())
}

#[test]
fn nearest_takes_the_pixels_that_candle_takes() -> Result<()> {
    for from in 1..=24_u8 {
        let x = Tensor::arange(0.0, f32::from(from), &Device::Cpu)?.reshape((1, 1, ()))?;
        for to in 1..=100 {
            let (ours, theirs) = (ops::upsample_nearest1d(&x, to)?, x.upsample_nearest1d(to)?);
            assert_eq!(ours.to_vec3::<f32>()?, theirs.to_vec3::<f32>()?, "from {from} to {to}");
        }
    }
    Ok(())
}

#[test]
fn bilinear() -> Result<()> {
    let x = draw(&[2, 3, 6, 10], 4.0);
    for align in [false, true] {
        for (height, width) in SIZES {
            let expected = x.upsample_bilinear2d(height, width, align)?;
            check(&x, |x| ops::upsample_bilinear2d(x, height, width, align), expected)?;
        }
        // A scale of 1.05 leaves the size as it is. One just below 0.7 gives another size in f32.
        for (down, across) in
            [(2.0, 2.0), (1.7, 2.35), (0.5, 0.7), (1.3, 0.7 - 1e-10), (1.05, 1.05), (1.05, 2.0)]
        {
            let expected = x.upsample_bilinear2d_with_scale(down, across, align)?;
            check(&x, |x| ops::upsample_bilinear2d_with_scale(x, down, across, align), expected)?;
        }
    }
    Ok(())
}

#[test]
fn errors_name_their_cause() -> Result<()> {
    let (x, weight) = (draw(&[1, 4, 5, 2], 1.0), draw(&[4, 2, 3, 3], 1.0));
    let too_far = ConvTranspose2dConfig { output_padding: 1, ..Default::default() };
    let no_groups = ConvTranspose1dConfig { groups: 0, ..Default::default() };
    let vb = VarBuilder::zeros(DType::F32, &Device::Cpu);
    for (result, cause) in [
        (ConvTranspose2d::new(weight.clone(), None, too_far).forward(&x), "output_padding"),
        (
            ConvTranspose2d::new(weight.t()?.narrow(0, 0, 3)?, None, Default::default()).forward(&x),
            "channels",
        ),
        (ConvTranspose1d::new(weight, None, Default::default()).forward(&x), "rank"),
        (
            kernlet_candle::conv_transpose1d(4, 4, 1, no_groups, vb).and_then(|conv| conv.forward(&x)),
            "groups is 0",
        ),
        (ops::upsample_nearest1d(&x, 4), "rank"),
        (ops::upsample_nearest2d(&x.to_dtype(DType::F64)?, 5, 98), "an input is F64"),
        (ops::upsample_bilinear2d_with_scale(&x, -1.0, 2.0, false), "scale"),
    ] {
        let message = result.unwrap_err().to_string();
        assert!(message.lines().next().unwrap().contains(cause), "{message}");
    }
    Ok(())
}
