//! `Pad`, which also crops.

use kernlet::ops::{self, PadMode};
use smallvec::{SmallVec, smallvec};

use crate::Result;
use crate::element::{with_element, with_movable};
use crate::env::Env;
use crate::error::{ensure, error};
use crate::file::NodeSpec;
use crate::operator::{Operands, Operator, Results, one};
use crate::ops::glue::cast;
use crate::value::{Dims, Value, to_axis};

/// The most axes that kernlet pads.
const MOST_FAST_AXES: usize = 6;

/// What is added before and after each axis.
type Amounts = SmallVec<[[isize; 2]; 6]>;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Pad {
    Constant,
    Reflect,
    Edge,
    Wrap,
}

pub(super) fn parse(node: &mut NodeSpec<'_, '_, '_>) -> Result<Box<dyn Operator>> {
    node.promote("pads", Pad::PADS)?;
    node.promote("value", Pad::VALUE)?;
    let modes =
        [("constant", Pad::Constant), ("reflect", Pad::Reflect), ("edge", Pad::Edge), ("wrap", Pad::Wrap)];
    Ok(Box::new(node.choice("mode", &modes)?))
}

impl Pad {
    const PADS: usize = 1;
    pub const VALUE: usize = 2;
    const AXES: usize = 3;

    /// Takes the amounts for an input of that `rank` from the node's `operands`.
    pub fn amounts(operands: &mut Operands, rank: usize) -> Result<Amounts> {
        let is_short = |index| operands.get(index).is_none_or(|list| list.len() <= 2 * rank);
        ensure!(
            is_short(Self::PADS) && is_short(Self::AXES),
            Invalid,
            "the pads are for more than {rank} axes"
        );
        let pads = operands.take(Self::PADS)?.to_integers()?;
        let axes = operands
            .optional(Self::AXES)
            .map_or(Ok((0..rank as i64).collect()), |axes| axes.to_integers())?;
        ensure!(
            pads.len() == 2 * axes.len(),
            Invalid,
            "there are {} pads for {} axes",
            pads.len(),
            axes.len()
        );
        let mut amounts: Amounts = smallvec![[0; 2]; rank];
        for (index, &axis) in axes.iter().enumerate() {
            let amount = |pad: i64| pad.clamp(-(isize::MAX as i64), isize::MAX as i64) as isize;
            amounts[to_axis(axis, rank)?] = [pads[index], pads[axes.len() + index]].map(amount);
        }
        Ok(amounts)
    }

    /// A constant that is not given is zero.
    pub(super) fn apply(
        self,
        env: &mut Env<'_>,
        x: Value,
        amounts: &[[isize; 2]],
        constant: Option<Value>,
    ) -> Result<Value> {
        let padded = |(&len, &[before, after]): (&usize, &[isize; 2])| {
            usize::try_from(len as i128 + before as i128 + after as i128).ok()
        };
        let shape: Option<Dims> = x.shape().iter().zip(amounts).map(padded).collect();
        let shape = shape.ok_or_else(|| error!(Invalid, "{x:?} cannot be padded by {amounts:?}"))?;
        if x.ty().is_movable()
            && x.rank() <= MOST_FAST_AXES
            && amounts.as_flattened().iter().any(|&pad| pad > 0)
        {
            let constant = constant.map(|constant| cast(env, constant, x.ty())).transpose()?;
            let y = env.allocate_like(&x, &shape)?;
            return with_movable!(x.ty(), T => {
                let mode = self.mode(constant.map_or(Ok(T::default()), |constant| constant.item())?);
                env.write::<T>(y, |cx, y| Ok(ops::pad(cx, x.view()?, amounts, mode, y)?))
            });
        }
        let constant = match constant {
            Some(constant) => env.reshape(constant, &[])?,
            None => with_element!(x.ty(), T => env.tensor(&[], &[T::default()]))?.with_type(x.ty()),
        };
        (0..x.rank()).try_fold(x, |x, axis| self.along(env, x, axis, amounts[axis], shape[axis], &constant))
    }

    fn mode<T>(self, constant: T) -> PadMode<T> {
        match self {
            Self::Constant => PadMode::Constant(constant),
            Self::Reflect => PadMode::Reflect,
            Self::Edge => PadMode::Edge,
            Self::Wrap => PadMode::Wrap,
        }
    }

    /// Pads one axis of any type to `len`, by joining views. A crop alone copies nothing.
    fn along(
        self,
        env: &mut Env<'_>,
        x: Value,
        axis: usize,
        amounts: [isize; 2],
        len: usize,
        constant: &Value,
    ) -> Result<Value> {
        let [start, end] = amounts.map(|pad| pad.min(0).unsigned_abs().min(x.shape()[axis]));
        let kept = x.shape()[axis].saturating_sub(start + end);
        let x = x.narrow(axis, start..start + kept);
        if kept == len {
            return Ok(x);
        }
        let before = (amounts[0].max(0) as usize).min(len - kept);
        let after = len - kept - before;
        let needed = match self {
            Self::Constant => 0,
            Self::Reflect => before.max(after).saturating_add(1),
            Self::Edge | Self::Wrap => 1,
        };
        ensure!(kept >= needed, Invalid, "axis {axis} keeps {kept} elements, but its padding needs {needed}");
        let with_len = |len| -> Dims {
            x.shape().iter().enumerate().map(|(index, &own)| if index == axis { len } else { own }).collect()
        };
        let mut y = env.allocate(x.ty(), &with_len(len))?;
        if !env.needs(&y) {
            return Ok(y);
        }
        y.copy_to_part(env.cx, axis, before, &x)?;
        for (is_before, mut place, end) in [(true, 0, before), (false, before + kept, len)] {
            while place < end {
                let (x, left) = (x.clone(), end - place);
                let piece = match (self, is_before) {
                    (Self::Constant, _) => constant.clone().broadcast_to(&with_len(left))?,
                    (Self::Reflect, true) => x.stepped(axis, left, left, -1),
                    (Self::Reflect, false) => x.stepped(axis, kept - 2, left, -1),
                    (Self::Edge, true) => x.narrow(axis, 0..1).broadcast_to(&with_len(left))?,
                    (Self::Edge, false) => x.narrow(axis, kept - 1..kept).broadcast_to(&with_len(left))?,
                    (Self::Wrap, true) => x.narrow(axis, (kept - left % kept) % kept..kept),
                    (Self::Wrap, false) => x.narrow(axis, 0..kept.min(left)),
                };
                y.copy_to_part(env.cx, axis, place, &piece)?;
                place += piece.shape()[axis];
            }
        }
        Ok(y)
    }
}

impl Operator for Pad {
    fn run(&self, env: &mut Env<'_>, operands: &mut Operands) -> Result<Results> {
        let x = operands.take(0)?;
        let amounts = Self::amounts(operands, x.rank())?;
        one(self.apply(env, x, &amounts, operands.optional(Self::VALUE).filter(|value| value.len() > 0))?)
    }
}
