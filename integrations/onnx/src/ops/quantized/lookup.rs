//! Any function from bytes to bytes.

use kernlet::ops::int8;

use crate::element::with_byte;
use crate::env::Env;
use crate::operator::{Operands, Operator, Results, one};
use crate::ops::spatial::inverse;
use crate::value::Value;
use crate::{ElementType, Result};

/// Replaces each byte with its entry in a table. Only a rewrite makes one.
pub(crate) struct Lookup {
    types: [ElementType; 2],
    table: [u8; 256],
}

impl Lookup {
    /// Every byte of the type `ty`, in the order of their bits.
    pub fn arguments(env: &mut Env<'_>, ty: ElementType) -> Result<Value> {
        with_byte!(ty, T => env.tensor(&[256], &std::array::from_fn::<_, 256, _>(|bits| bits as T)))
    }

    /// The function that has these `results` for the [arguments](Self::arguments) of the type `from`.
    pub fn new(from: ElementType, results: &Value) -> Result<Self> {
        let mut table = [0; 256];
        with_byte!(results.ty(), T => results.view::<T>().map(|results| {
            table.iter_mut().zip(results.iter()).for_each(|(entry, result)| *entry = bytemuck::cast(result))
        }))?;
        Ok(Self { types: [from, results.ty()], table })
    }
}

impl Operator for Lookup {
    fn run(&self, env: &mut Env<'_>, operands: &mut Operands) -> Result<Results> {
        let (x, [from, to]) = (operands.take(0)?, self.types);
        // In the order of its memory, a dense tensor of any rank is one axis.
        let order = x.order();
        let x = x.permute(&order)?;
        let (shape, len) = (x.shape().to_vec(), x.len());
        let (x, y) = (env.reshape(x, &[len])?, env.allocate(to, &[len])?);
        let y = with_byte!(from, X => with_byte!(to, Y => env.write::<Y>(y, |cx, y| {
            Ok(int8::lookup(cx, x.view::<X>()?, bytemuck::cast_ref(&self.table), y)?)
        })))?;
        one(env.reshape(y, &shape)?.permute(&inverse(&order))?)
    }
}
