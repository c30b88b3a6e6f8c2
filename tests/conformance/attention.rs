//! Attention, with heads apart and as views of one projection.

use kernlet::ops::{Attention, Mask};
use kernlet::{Context, Float, Tensor};

use crate::Result;
use crate::array::Array;
use crate::case::Case;
use crate::verdict::Attempt;

const HEADS_APART: [usize; 4] = [0, 1, 2, 3];
const HEADS_INTERLEAVED: [usize; 4] = [0, 2, 1, 3];

pub fn run<T: Float>(cx: &mut Context, case: &Case) -> Result<Vec<Attempt>> {
    let attributes = &case.attributes;
    let mut attention = Attention::new().softcap(attributes.float("softcap", 0.0)?);
    let scale = attributes.float("scale", f32::NAN)?;
    if !scale.is_nan() {
        attention = attention.scale(scale);
    }
    let offset = attributes.integer("causal_offset", 0)?.try_into()?;
    if attributes.integer("is_causal", 0)? != 0 {
        attention = attention.causal(offset);
    }
    let masks = case.optional_input(3).map(|mask| (mask.to_mask(), mask.to_tensor::<T>()));
    let mask = masks.as_ref().map(|(seen, addends)| match case.is_boolean(3) {
        true => Mask::boolean(seen),
        false => Mask::additive(addends),
    });
    let [queries, keys, values] = [case.input(0)?, case.input(1)?, case.input(2)?];

    // Each of the two orders of the axes is its own inverse.
    let mut attempt = |axes: [usize; 4]| {
        let stored = |array: &Array| permuted(&array.to_tensor::<T>(), axes);
        let shape = attention.output_shape(&queries.shape, &keys.shape, &values.shape)?;
        let (q, k, v, mut output) =
            (stored(queries)?, stored(keys)?, stored(values)?, stored(&Array::unwritten(&shape))?);
        let (q, k, v) = (q.view().permute(&axes)?, k.view().permute(&axes)?, v.view().permute(&axes)?);
        let y = output.view_mut().permute(&axes)?;
        match mask {
            Some(mask) => attention.run_with_mask(cx, q, k, v, mask, y)?,
            None => attention.run(cx, q, k, v, y)?,
        }
        permuted(&output, axes)
    };
    let forms = [("heads apart", HEADS_APART), ("heads interleaved", HEADS_INTERLEAVED)];
    Ok(forms.map(|(form, axes)| Attempt::new(form.into(), None, attempt(axes))).into())
}

fn permuted<T: Float>(tensor: &Tensor<T>, axes: [usize; 4]) -> kernlet::Result<Tensor<T>> {
    let view = tensor.view().permute(&axes)?;
    Tensor::from_slice(&view.to_vec()?, view.shape())
}
