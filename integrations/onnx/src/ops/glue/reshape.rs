//! A tensor's shape, and its elements under other shapes. All of these are views where strides allow it.

use super::generate::tabulate;
use crate::env::Env;
use crate::error::{ensure, error};
use crate::file::NodeSpec;
use crate::operator::{Operands, Operator, Results, from_fn, one};
use crate::value::{Dims, MAX_RANK, Value, broadcast_shape, to_axis, to_shape};
use crate::{ElementType, Result};

/// `Transpose`. Without axes it reverses them.
pub(crate) struct Transpose(Option<Dims>);

impl Transpose {
    /// Whether it swaps the axes of a matrix.
    pub fn turns_matrix(&self) -> bool {
        self.0.as_ref().is_none_or(|axes| axes[..] == [1, 0])
    }
}

pub(super) fn transpose(node: &mut NodeSpec<'_, '_, '_>) -> Result<Box<dyn Operator>> {
    let to_axes = |axes: &[i64]| axes.iter().map(|&axis| to_axis(axis, axes.len())).collect();
    Ok(Box::new(Transpose(node.ints("perm")?.map(to_axes).transpose()?)))
}

impl Operator for Transpose {
    fn run(&self, _: &mut Env<'_>, operands: &mut Operands) -> Result<Results> {
        let x = operands.take(0)?;
        let axes = self.0.clone().unwrap_or_else(|| (0..x.rank()).rev().collect());
        one(x.permute(&axes)?)
    }
}

/// `Shape`, from one axis up to another.
pub(crate) struct Shape {
    pub bounds: [i64; 2],
}

impl Shape {
    pub const WHOLE: [i64; 2] = [0, i64::MAX];
}

pub(super) fn shape(node: &mut NodeSpec<'_, '_, '_>) -> Result<Box<dyn Operator>> {
    let bounds = [node.int("start")?.unwrap_or(0), node.int("end")?.unwrap_or(i64::MAX)];
    Ok(Box::new(Shape { bounds }))
}

impl Operator for Shape {
    fn run(&self, env: &mut Env<'_>, operands: &mut Operands) -> Result<Results> {
        let x = operands.take(0)?;
        let rank = x.rank() as i64;
        let [start, end] =
            self.bounds.map(|axis| if axis < 0 { axis + rank } else { axis }.clamp(0, rank) as usize);
        let lengths = &x.shape()[start..end.max(start)];
        one(tabulate(env, ElementType::I64, &[lengths.len()], |axis| lengths[axis] as i64)?)
    }
}

pub(crate) struct Reshape {
    /// Whether a length of 0 stands for the input's own.
    pub zero_copies: bool,
}

pub(super) fn reshape(node: &mut NodeSpec<'_, '_, '_>) -> Result<Box<dyn Operator>> {
    node.promote("shape", 1)?;
    Ok(Box::new(Reshape { zero_copies: !node.flag("allowzero", false)? }))
}

impl Operator for Reshape {
    fn run(&self, env: &mut Env<'_>, operands: &mut Operands) -> Result<Results> {
        let (x, mut lengths) = (operands.take(0)?, operands.take(1)?.to_integers()?);
        for (axis, len) in lengths.iter_mut().enumerate().filter(|(_, len)| self.zero_copies && **len == 0) {
            *len = *x.shape().get(axis).ok_or_else(|| error!(Invalid, "{x:?} has no axis {axis} to keep"))?
                as i64;
        }
        if let Some(open) = lengths.iter().position(|&len| len == -1) {
            lengths[open] = 1;
            let rest: usize = to_shape(&lengths)?.iter().product();
            lengths[open] = -1;
            let fits = rest > 0 && x.len().is_multiple_of(rest);
            ensure!(fits, Invalid, "shape {:?} cannot become {lengths:?}", x.shape());
            lengths[open] = (x.len() / rest) as i64;
        }
        one(env.reshape(x, &to_shape(&lengths)?)?)
    }
}

pub(super) fn flatten(node: &mut NodeSpec<'_, '_, '_>) -> Result<Box<dyn Operator>> {
    let axis = node.int("axis")?.unwrap_or(1);
    from_fn(move |env, operands| {
        let x = operands.take(0)?;
        let axis = if axis == x.rank() as i64 { x.rank() } else { to_axis(axis, x.rank())? };
        let shape = [x.shape()[..axis].iter().product(), x.shape()[axis..].iter().product()];
        env.reshape(x, &shape)
    })
}

pub(super) fn squeeze(node: &mut NodeSpec<'_, '_, '_>) -> Result<Box<dyn Operator>> {
    node.promote("axes", 1)?;
    from_fn(|env, operands| {
        let x = operands.take(0)?;
        let axes = match operands.optional(1) {
            Some(axes) => to_axes(&axes, x.rank())?,
            None => (0..x.rank()).filter(|&axis| x.shape()[axis] == 1).collect(),
        };
        let are_single = axes.iter().all(|&axis| x.shape()[axis] == 1);
        ensure!(are_single, Invalid, "the axes {axes:?} of {x:?} must have a length of 1");
        let shape: Dims =
            (0..x.rank()).filter(|axis| !axes.contains(axis)).map(|axis| x.shape()[axis]).collect();
        env.reshape(x, &shape)
    })
}

pub(super) fn unsqueeze(node: &mut NodeSpec<'_, '_, '_>) -> Result<Box<dyn Operator>> {
    node.promote("axes", 1)?;
    from_fn(|env, operands| {
        let (x, axes) = (operands.take(0)?, operands.take(1)?);
        let mut axes = to_axes(&axes, x.rank() + axes.len())?;
        axes.sort_unstable();
        let mut shape = Dims::from_slice(x.shape());
        axes.into_iter().for_each(|axis| shape.insert(axis, 1));
        env.reshape(x, &shape)
    })
}

pub(super) fn expand(_: &mut Env<'_>, operands: &mut Operands) -> Result<Value> {
    let x = operands.take(0)?;
    let shape = broadcast_shape(x.shape(), &to_shape(&operands.take(1)?.to_integers()?)?)?;
    x.broadcast_to(&shape)
}

/// Along each axis in turn, the repeats are a broadcast axis before it, which a reshape then merges with it.
pub(super) fn tile(env: &mut Env<'_>, operands: &mut Operands) -> Result<Value> {
    let (mut x, repeats) = (operands.take(0)?, to_shape(&operands.take(1)?.to_integers()?)?);
    ensure!(repeats.len() == x.rank(), Invalid, "{x:?} cannot be repeated {repeats:?} times");
    for (axis, &count) in repeats.iter().enumerate().rev().filter(|&(_, &count)| count != 1) {
        let mut shape = Dims::from_slice(x.shape());
        let [outer, inner] = [&shape[..axis], &shape[axis..]].map(|part| part.iter().product());
        shape[axis] = shape[axis].saturating_mul(count);
        x = if x.shape()[axis] == 1 {
            x.broadcast_to(&shape)?
        } else {
            let repeated = env.reshape(x, &[outer, 1, inner])?.broadcast_to(&[outer, count, inner])?;
            env.reshape(repeated, &shape)?
        };
    }
    Ok(x)
}

/// Reads a `list` of distinct axes of a tensor of that `rank`.
pub(super) fn to_axes(list: &Value, rank: usize) -> Result<Dims> {
    ensure!(rank <= MAX_RANK, Limit, "a tensor has {rank} axes, but the limit is {MAX_RANK}");
    let mut axes = Dims::new();
    for axis in list.to_integers()? {
        let axis = to_axis(axis, rank)?;
        ensure!(!axes.contains(&axis), Invalid, "axis {axis} is listed twice");
        axes.push(axis);
    }
    Ok(axes)
}
