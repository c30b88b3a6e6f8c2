//! Normalisation cases.

use kernlet::ops::Norm;
use kernlet::{Context, Float, Layout, Tensor};

use crate::Result;
use crate::array::{Array, has_layouts};
use crate::case::Case;
use crate::verdict::Attempt;

pub fn run<T: Float>(cx: &mut Context, case: &Case) -> Result<Vec<Attempt>> {
    let (attributes, x) = (&case.attributes, case.input(0)?);
    let axis = || -> Result<usize> {
        let axis = attributes.integer("axis", -1)?;
        Ok(if axis < 0 { x.shape.len().wrapping_add_signed(axis as isize) } else { axis as usize })
    };
    let mut norm = match case.op.as_str() {
        "LayerNormalization" => Norm::layer(x.shape.len().saturating_sub(axis()?)),
        "RMSNormalization" => Norm::rms(x.shape.len().saturating_sub(axis()?)),
        "GroupNormalization" => Norm::group(attributes.integer("num_groups", 0)? as usize),
        "InstanceNormalization" => Norm::instance(),
        "LpNormalization" => match attributes.integer("p", 2)? {
            1 => Norm::l1(axis()?),
            2 => Norm::l2(axis()?),
            p => return Err(format!("`p` cannot be {p}").into()),
        },
        other => return Err(format!("unknown operator {other}").into()),
    };
    if case.op != "LpNormalization" {
        norm = norm.epsilon(attributes.float("epsilon", 1e-5)?);
    }
    let [scale, bias] = [1, 2].map(|index| case.optional_input(index).map(Array::to_tensor::<T>));
    norm = scale.iter().fold(norm, Norm::scale);
    norm = bias.iter().fold(norm, Norm::bias);

    let (input, zeros) = (x.to_tensor::<T>(), Tensor::<T>::zeros(&x.shape)?);
    let mut attempt = |form: &str, layout, mut y, run: &dyn Fn(&mut Context, &mut Tensor<T>) -> _| {
        Attempt::new(form.into(), layout, kernlet::Result::map(run(cx, &mut y), |()| y))
    };
    let unwritten = || Array::unwritten(&x.shape).to_tensor();
    let mut attempts = vec![
        attempt("plain", None, unwritten(), &|cx, y| norm.run(cx, &input, y)),
        attempt("in place", None, input.clone(), &|cx, y| norm.run_in_place(cx, y)),
        attempt("with a residual", None, unwritten(), &|cx, y| norm.run_with_residual(cx, &zeros, &input, y)),
        attempt("onto a residual", None, unwritten(), &|cx, y| {
            norm.run_onto_residual(cx, &input, &mut zeros.clone(), y)
        }),
    ];
    if matches!(case.op.as_str(), "GroupNormalization" | "InstanceNormalization") && has_layouts(&x.shape) {
        let (norm, pixels) = (norm.layout(Layout::Nhwc), x.to_tensor_in(Layout::Nhwc));
        attempts.push(attempt("Nhwc", Some(Layout::Nhwc), pixels, &|cx, y| norm.run_in_place(cx, y)));
    }
    Ok(attempts)
}
