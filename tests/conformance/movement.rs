//! Cases that move elements: pads, transposes, and depth to space with its inverse.

use kernlet::ops::{self, BlockOrder, DepthToSpace, PadMode, SpaceToDepth};
use kernlet::{Context, Float, Layout};

use crate::Result;
use crate::array::{Array, has_layouts};
use crate::case::Case;
use crate::verdict::Attempt;

pub fn pad<T: Float>(cx: &mut Context, case: &Case) -> Result<Vec<Attempt>> {
    let (attributes, x) = (&case.attributes, case.input(0)?);
    let constant = PadMode::Constant(T::from_f32(attributes.float("constant_value", 0.0)?));
    let modes = [
        ("constant", constant),
        ("reflect", PadMode::Reflect),
        ("edge", PadMode::Edge),
        ("wrap", PadMode::Wrap),
    ];
    let mode = attributes.choice("mode", &modes)?;
    let sides = attributes.integers("pads")?.ok_or("`pads` is missing")?;
    let (before, after) = sides.split_at(sides.len() / 2);
    let mut pads: Vec<_> = before.iter().zip(after).map(|(&a, &b)| [a as isize, b as isize]).collect();

    let mut run = |x: &Array, pads: &[[isize; 2]]| {
        let mut y = Array::unwritten(&ops::padded_shape(&x.shape, pads)?).to_tensor();
        ops::pad(cx, &x.to_tensor::<T>(), pads, mode, &mut y).map(|()| y)
    };
    let mut attempts = vec![Attempt::new("as stored".into(), None, run(x, &pads))];
    if has_layouts(&x.shape) {
        pads[1..].rotate_left(1);
        attempts.push(Attempt::new("Nhwc".into(), Some(Layout::Nhwc), run(&x.arranged(Layout::Nhwc), &pads)));
    }
    Ok(attempts)
}

pub fn transpose<T: Float>(cx: &mut Context, case: &Case) -> Result<Vec<Attempt>> {
    let x = case.input(0)?.to_tensor::<T>();
    let axes = case.attributes.sizes("perm")?.unwrap_or((0..x.shape().len()).rev().collect());
    let output = x.view().permute(&axes).and_then(|permuted| {
        let mut y = Array::unwritten(permuted.shape()).to_tensor::<T>();
        ops::convert(cx, permuted, &mut y).map(|()| y)
    });
    Ok(vec![Attempt::new("as stored".into(), None, output)])
}

pub fn blocks<T: Float>(cx: &mut Context, case: &Case) -> Result<Vec<Attempt>> {
    let (attributes, x) = (&case.attributes, case.input(0)?);
    let block = attributes.integer("blocksize", 0)?.try_into()?;
    let orders = [("DCR", BlockOrder::DepthColumnRow), ("CRD", BlockOrder::ColumnRowDepth)];
    let order = attributes.choice("mode", &orders)?;
    let channels = x.shape[1];
    let mut attempts = Attempt::in_each_layout(|layout| {
        let x = x.to_tensor_in::<T>(layout);
        if case.op == "DepthToSpace" {
            let shuffle = DepthToSpace::new(block).order(order).layout(layout);
            let mut y = Array::unwritten(&shuffle.output_shape(x.shape())?).to_tensor();
            shuffle.run(cx, &x, &mut y).map(|()| y)
        } else {
            let unshuffle = SpaceToDepth::new(block).channels(channels).order(order).layout(layout);
            let mut y = Array::unwritten(&unshuffle.output_shape(x.shape())?).to_tensor();
            unshuffle.run(cx, &x, &mut y).map(|()| y)
        }
    });
    // Blocking the channels would hide a remainder that a case wants refused.
    attempts.retain(|attempt| case.expected().is_some() || attempt.form != "Nchw4");
    Ok(attempts)
}
