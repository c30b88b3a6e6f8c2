//! `DepthToSpace` and `SpaceToDepth`.

use kernlet::Layout;
use kernlet::ops::{BlockOrder, DepthToSpace, SpaceToDepth};

use super::layout::run_in;
use crate::Result;
use crate::element::with_movable;
use crate::error::ensure;
use crate::file::NodeSpec;
use crate::operator::{Operands, Operator, from_fn};
use crate::value::Value;

pub(super) fn depth_to_space(node: &mut NodeSpec<'_, '_, '_>) -> Result<Box<dyn Operator>> {
    let op = DepthToSpace::new(side(node)?).order(order(node)?).layout(Layout::Nhwc);
    from_fn(move |env, operands| {
        let (x, shape) = (images(operands)?, |x: &[usize]| op.output_shape(x));
        with_movable!(x.ty(), T => run_in::<T>(env, Layout::Nhwc, x, shape, |cx, x, y| op.run(cx, x, y)))
    })
}

pub(super) fn space_to_depth(node: &mut NodeSpec<'_, '_, '_>) -> Result<Box<dyn Operator>> {
    let op = SpaceToDepth::new(side(node)?).order(order(node)?).layout(Layout::Nhwc);
    from_fn(move |env, operands| {
        let (x, shape) = (images(operands)?, |x: &[usize]| op.output_shape(x));
        with_movable!(x.ty(), T => run_in::<T>(env, Layout::Nhwc, x, shape, |cx, x, y| op.run(cx, x, y)))
    })
}

fn side(node: &NodeSpec<'_, '_, '_>) -> Result<usize> {
    let side = node.required_int("blocksize")?;
    ensure!(side > 0, Invalid, "`blocksize` is {side}, but must be positive");
    Ok(side.try_into().unwrap_or(usize::MAX))
}

fn order(node: &NodeSpec<'_, '_, '_>) -> Result<BlockOrder> {
    node.choice("mode", &[("DCR", BlockOrder::DepthColumnRow), ("CRD", BlockOrder::ColumnRowDepth)])
}

fn images(operands: &mut Operands) -> Result<Value> {
    let x = operands.take(0)?;
    ensure!(x.rank() == 4, Invalid, "the input is {x:?}, but must have four axes");
    Ok(x)
}
