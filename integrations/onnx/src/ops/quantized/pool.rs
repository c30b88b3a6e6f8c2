//! Pools over bytes.

use kernlet::Layout;
use kernlet::ops::int8;

use super::encoding::{Encoding, Quantized};
use super::through_floats::through_floats;
use crate::Result;
use crate::element::with_byte;
use crate::env::Env;
use crate::file::NodeSpec;
use crate::operator::{Operands, Operator, Results, one};
use crate::ops::spatial::{self, Statistic, channels_last, inverse, run_in, spatial_axes};
use crate::ops::transformer::{Reduce, to_axes};
use crate::value::Value;

/// Its operands are the input and the output's encoding, for one type of byte.
#[derive(Clone, Copy)]
pub(crate) struct Pool {
    pool: spatial::Pool,
    /// Whether the shapes, and not only the memory, have the channels last.
    has_channels_last: bool,
}

pub(super) fn average(node: &mut NodeSpec<'_, '_, '_>) -> Result<Box<dyn Operator>> {
    parse(node, spatial::Pool::windowed(node, Statistic::Average)?)
}

pub(super) fn global_average(node: &mut NodeSpec<'_, '_, '_>) -> Result<Box<dyn Operator>> {
    parse(node, spatial::Pool::global(Statistic::Average))
}

fn parse(node: &NodeSpec<'_, '_, '_>, pool: spatial::Pool) -> Result<Box<dyn Operator>> {
    Ok(Box::new(Pool { has_channels_last: node.flag("channels_last", false)?, ..Pool::new(pool) }))
}

/// A max `pool` of plain bytes, which needs no scale.
pub(crate) fn largest_bytes(env: &mut Env<'_>, pool: spatial::Pool, tensor: Value) -> Result<Value> {
    Pool::new(pool).apply(env, Quantized { tensor, encoding: Encoding::default() }, &Encoding::default())
}

impl Pool {
    pub fn new(pool: spatial::Pool) -> Self {
        Self { pool, has_channels_last: false }
    }

    fn apply(&self, env: &mut Env<'_>, x: Quantized, output: &Encoding) -> Result<Value> {
        match spatial_axes(&x.tensor)? {
            1 => self.over::<1>(env, x, output),
            2 => self.over::<2>(env, x, output),
            _ => through_floats(env, &self.pool, (x, None), output.clone()),
        }
    }

    fn over<const AXES: usize>(&self, env: &mut Env<'_>, x: Quantized, output: &Encoding) -> Result<Value> {
        let pool = int8::PoolBuilder::from(self.pool.builder::<AXES>()?).layout(Layout::Nhwc).build()?;
        with_byte!(x.tensor.ty(), T => {
            let (from, to) = (x.encoding.uniform()?, output.uniform()?);
            let shape = |x: &[usize]| pool.output_shape(x);
            run_in::<T>(env, Layout::Nhwc, x.tensor, shape, |cx, x, y| pool.run(cx, from.view(x), to.view_mut(y)))
        })
    }
}

impl Operator for Pool {
    fn run(&self, env: &mut Env<'_>, operands: &mut Operands) -> Result<Results> {
        let (x, output) = (Quantized::take(operands, 0)?, Encoding::take(operands, 3));
        if !self.has_channels_last {
            return one(self.apply(env, x, &output)?);
        }
        let order = channels_last(spatial_axes(&x.tensor)? + 2);
        one(self.apply(env, x.with_tensor(|x| x.permute(&inverse(&order)))?, &output)?.permute(&order)?)
    }

    fn folds(&self) -> bool {
        false
    }
}

/// `ReduceMean` of bytes. Its operands are those of a [`Pool`], and then the axes.
pub(crate) struct Mean(pub Reduce);

impl Operator for Mean {
    fn run(&self, env: &mut Env<'_>, operands: &mut Operands) -> Result<Results> {
        let (x, output, list) =
            (Quantized::take(operands, 0)?, Encoding::take(operands, 3), operands.take(5)?);
        let axes = to_axes(&list.to_integers()?, x.tensor.rank())?;
        if x.tensor.rank() != 4 || axes[..] != [2, 3] || x.tensor.len() == 0 {
            return one(through_floats(env, &self.0, (x, Some(list)), output)?);
        }
        let y = Pool::new(spatial::Pool::global(Statistic::Average)).apply(env, x, &output)?;
        let shape = y.shape()[..if self.0.keeps_axes { 4 } else { 2 }].to_vec();
        one(env.reshape(y, &shape)?)
    }

    fn folds(&self) -> bool {
        false
    }
}
