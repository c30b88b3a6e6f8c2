//! A product and a sum in one pass.

use kernlet::ops::{self, BinaryOp};

use super::Binary;
use super::result::{KERNLET_RANK, can_hold, lead};
use crate::element::with_float;
use crate::env::Env;
use crate::operator::{Operands, Operator, Results, one};
use crate::value::broadcast_shape;
use crate::{ElementType, Result};

/// A shape may follow from so few elements, so they are rounded twice, as the file says.
const FEW_ELEMENTS: usize = 8;

/// `a * b + c`. Without a `c` it is `a * b + a`, as squeeze-and-excitation with a shortcut has it.
pub(crate) struct MulAdd;

impl Operator for MulAdd {
    fn run(&self, env: &mut Env<'_>, operands: &mut Operands) -> Result<Results> {
        let (a, b) = (operands.take(0)?, operands.take(1)?);
        let c = match operands.optional(2) {
            Some(c) => c,
            None if b.ty() == ElementType::F32 && b.len() < a.len() / FEW_ELEMENTS => {
                // With one use of `a`, the result can take its place.
                let unit = env.tensor(&[], &[1f32])?;
                let gain = Binary::new(BinaryOp::Add).apply(env, b, unit)?;
                return one(Binary::new(BinaryOp::Mul).apply(env, a, gain)?);
            }
            None => a.clone(),
        };
        let (shape, ty) = (broadcast_shape(a.shape(), b.shape())?, a.ty());
        let fuses = ty.is_float()
            && [b.ty(), c.ty()] == [ty; 2]
            && shape.len() <= KERNLET_RANK
            && a.len().max(b.len()) > FEW_ELEMENTS
            && broadcast_shape(&shape, c.shape())? == shape;
        if !fuses {
            let product = Binary::new(BinaryOp::Mul).apply(env, a, b)?;
            return one(Binary::new(BinaryOp::Add).apply(env, product, c)?);
        }
        let (a, b) = if lead(&b, &shape) > lead(&a, &shape) { (b, a) } else { (a, b) };
        one(with_float!(ty, T => if can_hold(&a, &shape) {
            env.write::<T>(a, |cx, a| Ok(ops::mul_add_in_place(cx, a, b.view()?, c.view()?)?))
        } else {
            let y = env.allocate_like(&a, &shape)?;
            env.write::<T>(y, |cx, y| Ok(ops::mul_add(cx, a.view()?, b.view()?, c.view()?, y)?))
        })?)
    }
}
