//! Rotary position embedding.

use kernlet::ops::Rotary;

use super::attention::{head_count, join_heads, split_heads};
use crate::Result;
use crate::element::with_float;
use crate::error::error;
use crate::file::NodeSpec;
use crate::operator::{Operator, from_fn};

pub(super) fn parse(node: &mut NodeSpec<'_, '_, '_>) -> Result<Box<dyn Operator>> {
    let (heads, is_interleaved) = (head_count(node, "num_heads")?, node.flag("interleaved", false)?);
    let width = node.int("rotary_embedding_dim")?.unwrap_or(0);
    let width = usize::try_from(width).map_err(|_| error!(Invalid, "`rotary_embedding_dim` is {width}"))?;
    from_fn(move |env, operands| {
        let (x, cos, sin) = (operands.take(0)?, operands.take(1)?, operands.take(2)?);
        let mut rotary = with_float!(cos.ty(), A => Ok(match is_interleaved {
            true => Rotary::interleaved(cos.view::<A>()?, sin.view()?),
            false => Rotary::halves(cos.view::<A>()?, sin.view()?),
        }))?;
        if width > 0 {
            rotary = rotary.rotated_width(width);
        }
        if let Some(positions) = operands.get(3) {
            rotary = rotary.positions(positions.view()?);
        }
        let (rank, x) = (x.rank(), split_heads(env, x, heads)?);
        let y = with_float!(x.ty(), T => if x.is_writable() {
            env.write::<T>(x, |cx, x| Ok(rotary.run_in_place(cx, x)?))
        } else {
            let y = env.allocate_like(&x, x.shape())?;
            env.write::<T>(y, |cx, y| Ok(rotary.run(cx, x.view()?, y)?))
        })?;
        if rank == 3 { join_heads(env, y) } else { Ok(y) }
    })
}
