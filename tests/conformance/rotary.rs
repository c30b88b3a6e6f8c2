//! Rotary embedding cases.

use kernlet::ops::Rotary;
use kernlet::{Context, Float};

use crate::Result;
use crate::array::Array;
use crate::case::Case;
use crate::verdict::Attempt;

pub fn run<T: Float>(cx: &mut Context, case: &Case) -> Result<Vec<Attempt>> {
    let (attributes, x) = (&case.attributes, case.input(0)?);
    let (cos, sin) = (case.input(1)?.to_tensor::<T>(), case.input(2)?.to_tensor::<T>());
    let positions = case.optional_input(3).map(Array::to_indices);
    let rotary = match attributes.integer("interleaved", 0)? {
        0 => Rotary::halves(&cos, &sin),
        _ => Rotary::interleaved(&cos, &sin),
    };
    let rotary = match attributes.integer("rotary_embedding_dim", 0)? {
        0 => rotary,
        width => rotary.rotated_width(width as usize),
    };
    let rotary = positions.iter().fold(rotary, Rotary::positions);

    let (shape, axes) = match (&x.shape[..], attributes.integer("num_heads", 0)? as usize) {
        (&[batch, tokens, hidden], heads @ 1..) => (vec![batch, tokens, heads, hidden / heads], [0, 2, 1, 3]),
        (shape, _) => (shape.to_vec(), [0, 1, 2, 3]),
    };
    let input = x.to_tensor::<T>();
    let mut run = |in_place: bool| {
        let mut y = if in_place { input.clone() } else { Array::unwritten(&x.shape).to_tensor() };
        let output = y.view_mut().reshape(&shape)?.permute(&axes)?;
        match in_place {
            true => rotary.run_in_place(cx, output)?,
            false => rotary.run(cx, input.view().reshape(&shape)?.permute(&axes)?, output)?,
        }
        Ok(y)
    };
    Ok(vec![Attempt::new("plain".into(), None, run(false)), Attempt::new("in place".into(), None, run(true))])
}
