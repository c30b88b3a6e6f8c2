//! Where a result goes, and in what order its axes lie.

use crate::Result;
use crate::env::Env;
use crate::value::{Value, checked_len};

/// The most axes that kernlet's operators take.
pub(crate) const KERNLET_RANK: usize = 6;

/// Whether a result of that `shape` can overwrite `x`.
pub(super) fn can_hold(x: &Value, shape: &[usize]) -> bool {
    x.shape() == shape && x.is_writable()
}

/// A result of that `shape` lies as the operand for which this is highest.
///
/// Between equals, channels-last wins: it comes from a convolution, and the next one is fastest on it.
pub(super) fn lead(x: &Value, shape: &[usize]) -> impl Ord + use<> {
    let is_channels_last = x.rank() > 2 && x.shape()[1] > 1 && x.strides()[1] == 1;
    (can_hold(x, shape), x.len(), is_channels_last)
}

/// Runs `operator` on one axis that holds all of `shape`, which has too many for kernlet.
pub(crate) fn on_one_axis<const N: usize>(
    env: &mut Env<'_>,
    shape: &[usize],
    mut operands: [Value; N],
    operator: impl FnOnce(&mut Env<'_>, [Value; N]) -> Result<Value>,
) -> Result<Value> {
    let len = checked_len(shape)?;
    for x in &mut operands {
        *x = match x.len() {
            1 => env.reshape(x.clone(), &[1])?,
            _ => env.reshape(x.clone().broadcast_to(shape)?, &[len])?,
        };
    }
    let y = operator(env, operands)?;
    env.reshape(y, shape)
}

#[cfg(test)]
mod tests {
    use kernlet::Context;
    use kernlet::ops::BinaryOp;

    use super::super::Binary;
    use super::*;
    use crate::ElementType::F32;
    use crate::value::Pool;

    #[test]
    fn channels_stay_last_beside_a_planar_operand() {
        let (mut cx, pool) = (Context::new(), Pool::counting(usize::MAX));
        let (env, order) = (&mut Env::new(&mut cx, &pool), [0, 2, 3, 1]);
        for (op, swaps, shares) in [BinaryOp::Add, BinaryOp::Sub]
            .into_iter()
            .flat_map(|op| [(op, false, false), (op, true, false), (op, false, true), (op, true, true)])
        {
            let planar = env.allocate(F32, &[1, 8, 3, 5]).unwrap();
            let interleaved = env.allocate_in_order(F32, &[1, 8, 3, 5], &order).unwrap();
            let (a, b) = if swaps { (interleaved, planar) } else { (planar, interleaved) };
            let _other_readers = shares.then(|| [a.clone(), b.clone()]);
            assert_eq!(
                Binary::new(op).apply(env, a, b).unwrap().order()[..],
                order,
                "{op:?} {swaps} {shares}"
            );
        }
    }
}
