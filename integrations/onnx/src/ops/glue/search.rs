//! Finding the elements that are true, or largest.

use kernlet::Float;

use super::broadcast::unpermute;
use super::cast;
use super::gather::take;
use super::scatter::Indexing;
use crate::ElementType::{Bool, I64, U64};
use crate::Result;
use crate::element::with_float;
use crate::env::Env;
use crate::error::ensure;
use crate::file::NodeSpec;
use crate::operator::{Operands, Operator, Results, from_fn};
use crate::value::{Dims, Value, to_axis};

/// The places of the elements that are not zero, in row-major order.
fn true_places(env: &mut Env<'_>, x: Value) -> Result<Value> {
    ensure!(!env.is_rehearsal, Unsupported, "only a run can tell this shape");
    let flags = cast(env, x, Bool).and_then(|flags| env.contiguous(flags))?;
    let flags = flags.as_slice::<bool>()?;
    let mut places = env.allocate(I64, &[flags.iter().filter(|&&flag| flag).count()])?;
    let found = (0..).zip(flags).filter(|&(_, &flag)| flag);
    places.as_mut_slice::<i64>()?.iter_mut().zip(found).for_each(|(to, (place, _))| *to = place);
    Ok(places)
}

pub(super) fn non_zero(env: &mut Env<'_>, operands: &mut Operands) -> Result<Value> {
    let x = operands.take(0)?;
    let (shape, mut places) = (Dims::from_slice(x.shape()), true_places(env, x)?);
    let mut y = env.allocate(I64, &[shape.len(), places.len()])?;
    if env.needs(&y) {
        for (indices, &len) in y.as_mut_slice()?.chunks_exact_mut(places.len()).zip(&shape).rev() {
            for (index, place) in indices.iter_mut().zip(places.as_mut_slice::<i64>()?) {
                (*index, *place) = (*place % len as i64, *place / len as i64);
            }
        }
    }
    Ok(y)
}

pub(super) fn compress(node: &mut NodeSpec<'_, '_, '_>) -> Result<Box<dyn Operator>> {
    let axis = node.int("axis")?;
    from_fn(move |env, operands| {
        let (x, places) = (operands.take(0)?, true_places(env, operands.take(1)?)?);
        let flat = [x.len()];
        let x = if axis.is_some() { x } else { env.reshape(x, &flat)? };
        let axis = to_axis(axis.unwrap_or(0), x.rank())?;
        take(env, x, axis, places.as_slice()?)
    })
}

/// Its results are always sorted. Of equal elements the first wins, and NaN is the largest.
struct TopK {
    axis: i64,
    largest: bool,
}

pub(super) fn top_k(node: &mut NodeSpec<'_, '_, '_>) -> Result<Box<dyn Operator>> {
    node.promote("k", 1)?;
    Ok(Box::new(TopK { axis: node.int("axis")?.unwrap_or(-1), largest: node.flag("largest", true)? }))
}

impl Operator for TopK {
    fn run(&self, env: &mut Env<'_>, operands: &mut Operands) -> Result<Results> {
        let (x, k) = (operands.take(0)?, operands.take(1)?.item::<i64>()?);
        let axis = to_axis(self.axis, x.rank())?;
        let len = x.shape()[axis];
        ensure!((0..=len as i64).contains(&k), Invalid, "axis {axis} of {x:?} does not have {k} elements");
        let order: Dims = (0..x.rank()).filter(|&other| other != axis).chain([axis]).collect();
        let (x, k) = (x.permute(&order)?, k as usize);
        let shape: Dims = x.shape()[..x.rank() - 1].iter().copied().chain([k]).collect();
        let mut indices = env.allocate(I64, &shape)?;
        if env.needs(&indices) {
            let (ranks, mut scratch) = (self.ranks(env, x.clone())?, env.allocate(I64, &[len, 2])?);
            let (entries, _) = scratch.as_mut_slice::<i64>()?.as_chunks_mut::<2>();
            for (ranks, best) in
                ranks.as_slice()?.chunks_exact(len).zip(indices.as_mut_slice()?.chunks_exact_mut(k))
            {
                entries
                    .iter_mut()
                    .zip((0..).zip(ranks))
                    .for_each(|(entry, (index, &rank))| *entry = [rank, index]);
                entries.select_nth_unstable(k - 1).0.sort_unstable();
                best.iter_mut().zip(&*entries).for_each(|(to, &[_, index])| *to = index);
            }
        }
        let values = Indexing::Elements { axis: -1 }.read(env, x, indices.clone())?;
        [values, indices].into_iter().map(|result| unpermute(result, &order)).collect()
    }
}

impl TopK {
    /// A contiguous integer for each element, which is lowest for the best.
    fn ranks(&self, env: &mut Env<'_>, x: Value) -> Result<Value> {
        let flip = if self.largest { -1 } else { 0 };
        with_float!(x.ty(), T => env.map(x, I64, |x: T| ordinal(Float::to_f32(x)) ^ flip), ty => {
            let flip = if ty == U64 { flip ^ i64::MIN } else { flip };
            env.map(x, I64, |x: i64| x ^ flip)
        })
    }
}

/// An integer that compares as `x` does.
fn ordinal(x: f32) -> i64 {
    let magnitude = i64::from(x.abs().to_bits());
    if x < 0.0 { -magnitude } else { magnitude }
}
