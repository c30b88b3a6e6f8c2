//! Convolution cases.

use kernlet::ops::Conv2d;
use kernlet::{Context, Float, Layout};

use crate::Result;
use crate::array::Array;
use crate::case::Case;
use crate::verdict::Attempt;
use crate::window::{Image, padding, pair};

/// The input's layout, the output's, and whether Winograd is ruled out.
const CONV_FORMS: [(Layout, Layout, bool); 7] = [
    (Layout::Nchw, Layout::Nchw, false),
    (Layout::Nhwc, Layout::Nhwc, false),
    (Layout::Nchw4, Layout::Nchw4, false),
    (Layout::Nchw, Layout::Nhwc, false),
    (Layout::Nchw, Layout::Nchw4, false),
    (Layout::Nhwc, Layout::Nhwc, true),
    (Layout::Nchw4, Layout::Nchw, true),
];

pub fn run<T: Float>(cx: &mut Context, case: &Case) -> Result<Vec<Attempt>> {
    let attributes = &case.attributes;
    let (x, weights) = (Image::new(case.input(0)?)?, Image::new(case.input(1)?)?);
    let residual = case.optional_input(3).map(Image::new).transpose()?;
    let groups: usize = attributes.integer("group", 1)?.try_into()?;
    let (stride, dilation) = (pair(attributes, "strides")?, pair(attributes, "dilations")?);
    let (padding, activation) = (padding(attributes)?, attributes.activation()?);
    if attributes.sizes("kernel_shape")?.is_some() && pair(attributes, "kernel_shape")? != weights.size[2..] {
        return Err("`kernel_shape` differs from the weights' shape".into());
    }
    let (given, taken) = (x.size[1], weights.size[1].saturating_mul(groups));
    let blocks_hide_mismatch = given != taken && given.div_ceil(4) == taken.div_ceil(4);
    let weights = weights.tensor::<T>(Layout::Nchw);
    let bias = case.optional_input(2).map(Array::to_tensor::<T>);

    let mut attempts = Vec::new();
    for (from, to, direct_only) in CONV_FORMS {
        // An NCHW4 tensor does not say how many of its last four lanes are channels.
        if from == Layout::Nchw4 && blocks_hide_mismatch {
            continue;
        }
        let mut run = |in_place: bool| {
            let mut builder = Conv2d::builder(&weights)
                .groups(groups)
                .stride(stride)
                .dilation(dilation)
                .padding(padding)
                .layout(from)
                .output_layout(to)
                .activation(activation)
                .input_size_hint([x.size[2], x.size[3]])
                .direct_only(direct_only);
            if let Some(bias) = &bias {
                builder = builder.bias(bias);
            }
            let (conv, x) = (builder.build(cx)?, x.tensor::<T>(from));
            let mut y = Array::unwritten(&conv.output_shape(x.shape())?).to_tensor();
            match residual.as_ref().map(|residual| residual.tensor(to)) {
                None => conv.run(cx, &x, &mut y)?,
                Some(residual) if in_place => {
                    y = residual;
                    conv.run_in_place(cx, &x, &mut y)?;
                }
                Some(residual) => conv.run_with_residual(cx, &x, &residual, &mut y)?,
            }
            Ok(y)
        };
        let form = format!("{from:?} to {to:?}{}", if direct_only { ", direct only" } else { "" });
        if residual.is_some() {
            attempts.push(Attempt::new(format!("{form}, in place"), Some(to), run(true)));
        }
        attempts.push(Attempt::new(form, Some(to), run(false)));
    }
    Ok(attempts)
}
