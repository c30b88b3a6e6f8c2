//! Ordinary and transposed convolution cases.

use kernlet::ops::{Conv, ConvBuilder, ConvTranspose};
use kernlet::{Context, Float, Layout, Tensor};

use crate::Result;
use crate::array::Array;
use crate::case::Case;
use crate::verdict::Attempt;
use crate::window::{padding, per_axis};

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

pub fn ordinary<T: Float, const AXES: usize>(cx: &mut Context, case: &Case) -> Result<Vec<Attempt>> {
    let (x, residual) = (case.input(0)?, case.optional_input(3));
    let (weights, bias) = parameters::<T>(case)?;
    let in_channels = weights.shape()[1].saturating_mul(groups(case)?);
    let mut attempts = Vec::new();
    for (form, [from, to], builder) in forms(case, Conv::<AXES>::builder(&weights), &bias, in_channels)? {
        let mut run = |in_place: bool| {
            let (conv, x) = (builder.clone().build(cx)?, x.to_tensor_in::<T>(from));
            let mut y = Array::unwritten(&conv.output_shape(x.shape())?).to_tensor();
            match residual.map(|residual| residual.to_tensor_in(to)) {
                None => conv.run(cx, &x, &mut y)?,
                Some(residual) if in_place => {
                    y = residual;
                    conv.run_in_place(cx, &x, &mut y)?;
                }
                Some(residual) => conv.run_with_residual(cx, &x, &residual, &mut y)?,
            }
            Ok(y)
        };
        if residual.is_some() {
            attempts.push(Attempt::new(format!("{form}, in place"), Some(to), run(true)));
        }
        attempts.push(Attempt::new(form, Some(to), run(false)));
    }
    Ok(attempts)
}

pub fn transposed<T: Float, const AXES: usize>(cx: &mut Context, case: &Case) -> Result<Vec<Attempt>> {
    let (x, (weights, bias)) = (case.input(0)?, parameters::<T>(case)?);
    let builder = ConvTranspose::<AXES>::builder(&weights).output_padding(per_axis(
        &case.attributes,
        "output_padding",
        0,
    )?);
    let attempts =
        forms(case, builder, &bias, weights.shape()[0])?.into_iter().map(|(form, [from, to], builder)| {
            let output = builder.build(cx).and_then(|conv| {
                let x = x.to_tensor_in::<T>(from);
                let mut y = Array::unwritten(&conv.output_shape(x.shape())?).to_tensor();
                conv.run(cx, &x, &mut y).map(|()| y)
            });
            Attempt::new(form, Some(to), output)
        });
    Ok(attempts.collect())
}

fn parameters<T: Float>(case: &Case) -> Result<(Tensor<T>, Option<Tensor<T>>)> {
    Ok((case.input(1)?.to_tensor(), case.optional_input(2).map(Array::to_tensor)))
}

fn groups(case: &Case) -> Result<usize> {
    Ok(case.attributes.integer("group", 1)?.try_into()?)
}

/// A form's name, the layouts of its input and its output, and its settings.
type Form<Builder> = (String, [Layout; 2], Builder);

/// The case's settings in each of [`CONV_FORMS`] that can express it.
fn forms<'a, T: Float, const AXES: usize, Op: Clone>(
    case: &Case,
    builder: ConvBuilder<'a, AXES, Op>,
    bias: &'a Option<Tensor<T>>,
    in_channels: usize,
) -> Result<Vec<Form<ConvBuilder<'a, AXES, Op>>>> {
    let (attributes, shape) = (&case.attributes, &case.input(0)?.shape);
    if attributes.sizes("kernel_shape")?.is_some_and(|size| case.input(1).is_ok_and(|w| size != w.shape[2..]))
    {
        return Err("`kernel_shape` differs from the weights' shape".into());
    }
    let builder = (bias.iter().fold(builder, ConvBuilder::bias))
        .groups(groups(case)?)
        .stride(per_axis(attributes, "strides", 1)?)
        .dilation(per_axis(attributes, "dilations", 1)?)
        .padding(padding::<AXES>(attributes)?)
        .activation(attributes.activation()?)
        .input_size_hint(shape[2..].try_into()?);
    // An NCHW4 tensor does not say how many of its last four lanes are channels.
    let blocks_hide_mismatch = shape[1] != in_channels && shape[1].div_ceil(4) == in_channels.div_ceil(4);
    let forms = CONV_FORMS.into_iter().filter(|form| form.0 != Layout::Nchw4 || !blocks_hide_mismatch);
    let forms = forms.map(|(from, to, direct_only)| {
        let name = format!("{from:?} to {to:?}{}", if direct_only { ", direct only" } else { "" });
        (name, [from, to], builder.clone().layout(from).output_layout(to).direct_only(direct_only))
    });
    Ok(forms.collect())
}
