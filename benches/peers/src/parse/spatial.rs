//! The settings of transposed and 3-D convolution, resizing and transposition.

use anyhow::{Context, Result, ensure};
use kernlet::Layout;

use super::keys::{Keys, whole_number};
use super::problems::{PLAIN_LAYOUTS, shape, width};
use super::{ACTIVATIONS, check_size};
use crate::spatial::{Convolution, Maps, Permutation, Resizing};

/// The input, whose spatial sizes have these keys.
fn maps(keys: &mut Keys, sizes: &[&str]) -> Result<Maps> {
    Ok(Maps {
        batch: keys.number("n", 1)?,
        channels: width(keys)?,
        size: sizes.iter().map(|key| keys.number(key, 1)).collect::<Result<_>>()?,
        layout: keys.choice("layout", &PLAIN_LAYOUTS, Layout::Nhwc)?,
    })
}

/// The input and the settings. The output's size is left to the caller.
fn convolution<const AXES: usize>(keys: &mut Keys, sizes: [&str; AXES]) -> Result<Convolution> {
    let input = maps(keys, &sizes)?;
    let (channels, outputs, groups) =
        (input.channels, keys.number("k", input.channels)?, keys.number("g", 1)?);
    ensure!(
        channels.is_multiple_of(groups) && outputs.is_multiple_of(groups),
        "g={groups} must divide both c={channels} and k={outputs}"
    );
    let conv = Convolution {
        transposed: false,
        output: Maps { channels: outputs, ..input.clone() },
        input,
        window: keys.per_axis::<AXES>("r", 1)?.to_vec(),
        stride: keys.per_axis::<AXES>("s", 1)?.to_vec(),
        dilation: keys.per_axis::<AXES>("d", 1)?.to_vec(),
        padding: keys.per_axis::<AXES>("p", 0)?.to_vec(),
        output_padding: vec![0; AXES],
        groups,
        activation: keys.choice("act", &ACTIVATIONS, None)?,
    };
    check_size(&conv.weights())?;
    Ok(conv)
}

fn extent(conv: &Convolution, axis: usize) -> usize {
    conv.dilation[axis] * (conv.window[axis] - 1) + 1
}

pub fn volume_convolution(keys: &mut Keys) -> Result<Convolution> {
    let mut conv = convolution(keys, ["depth", "h", "w"])?;
    for axis in 0..3 {
        let (padded, extent) = (conv.input.size[axis] + 2 * conv.padding[axis], extent(&conv, axis));
        ensure!(extent <= padded, "the window spans {extent}, and the padded input only {padded}");
        conv.output.size[axis] = (padded - extent) / conv.stride[axis] + 1;
    }
    Ok(conv)
}

pub fn transposed_convolution(keys: &mut Keys) -> Result<Convolution> {
    let mut conv = Convolution { transposed: true, ..convolution(keys, ["h", "w"])? };
    conv.output_padding = keys.per_axis::<2>("outpad", 0)?.to_vec();
    for axis in 0..2 {
        let (extra, cropped) = (conv.output_padding[axis], 2 * conv.padding[axis]);
        ensure!(extra < conv.stride[axis], "`outpad` must be below `s`, or neither peer takes it");
        let full = (conv.input.size[axis] - 1) * conv.stride[axis] + extent(&conv, axis) + extra;
        ensure!(cropped < full, "the padding crops {cropped} of only {full} pixels");
        conv.output.size[axis] = full - cropped;
    }
    if [conv.input.size[0], conv.output.size[0], conv.window[0]] == [1; 3] && conv.padding[0] == 0 {
        let Convolution { input, output, window, stride, dilation, padding, output_padding, .. } = &mut conv;
        for values in [&mut input.size, &mut output.size, window, stride, dilation, padding, output_padding] {
            values.remove(0);
        }
    }
    Ok(conv)
}

pub fn resizing(keys: &mut Keys) -> Result<Resizing> {
    let mut input = maps(keys, &["h", "w"])?;
    ensure!(keys.has("to"), "the output's size is missing: give `to=`, such as `64x48`");
    let mut output = Maps { size: keys.per_axis::<2>("to", 1)?.to_vec(), ..input.clone() };
    if [input.size[0], output.size[0]] == [1; 2] {
        input.size.remove(0);
        output.size.remove(0);
    }
    Ok(Resizing {
        input,
        output,
        nearest: keys.choice("mode", &[("linear", false), ("nearest", true)], false)?,
    })
}

pub fn permutation(keys: &mut Keys) -> Result<Permutation> {
    let shape = shape(keys)?;
    let text = keys.take("perm").context("the order is missing: give `perm=`, such as `0,2,1`")?;
    let axes = text.split(',').map(|axis| whole_number("perm", axis, 0)).collect::<Result<Vec<_>>>()?;
    let rank = shape.len();
    ensure!(
        axes.len() == rank && (0..rank).all(|axis| axes.contains(&axis)),
        "perm={text} must name each of the {rank} axes once"
    );
    Ok(Permutation { shape, axes })
}
