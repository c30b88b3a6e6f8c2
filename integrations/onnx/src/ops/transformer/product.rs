//! Matrix products, and what rewrites add to them.

use kernlet::ops::{BinaryOp, Linear, MatMul};

use super::{backed, scaled, transposed, widened};
use crate::element::with_float;
use crate::env::Env;
use crate::error::ensure;
use crate::file::NodeSpec;
use crate::operator::{Operands, Operator, Results, one};
use crate::ops::elementwise::{Binary, Unary};
use crate::value::{Dims, Value, broadcast_shape};
use crate::{ElementType, Result};

/// What packed weights may take beyond their size, for each input feature and for the bias.
const PADDING_BYTES: usize = 256;

/// `activation((scale * a · b + bias_scale * bias) * gains) + residual`.
pub(crate) struct Product {
    /// Whether `a` and `b` are transposed, for a `Gemm`. Its `b` must be a matrix.
    pub transposes: Option<[bool; 2]>,
    pub scale: f32,
    pub bias_scale: f32,
    pub activation: Option<Unary>,
    packed: Option<Packed>,
}

/// A constant `b`, with as much of the rest as it could take over.
struct Packed {
    linear: Linear,
    ty: ElementType,
    /// That of the bias, below which the result's cannot be.
    least_rank: usize,
    /// Whether it applies the activation, which a residual would then wrongly pass through.
    activates: bool,
}

pub(super) fn matmul(node: &mut NodeSpec<'_, '_, '_>) -> Result<Box<dyn Operator>> {
    check_input_count(node, 2)?;
    Ok(Box::new(Product::new()))
}

/// Further inputs would be taken for those that rewrites add.
fn check_input_count(node: &NodeSpec<'_, '_, '_>, most: usize) -> Result<()> {
    ensure!(
        !(most..=Product::GAINS).any(|index| node.has_input(index)),
        Invalid,
        "there are more than {most} inputs"
    );
    Ok(())
}

pub(super) fn gemm(node: &mut NodeSpec<'_, '_, '_>) -> Result<Box<dyn Operator>> {
    check_input_count(node, 3)?;
    Ok(Box::new(Product {
        transposes: Some([node.flag("transA", false)?, node.flag("transB", false)?]),
        scale: node.float("alpha")?.unwrap_or(1.0),
        bias_scale: node.float("beta")?.unwrap_or(1.0),
        ..Product::new()
    }))
}

impl Product {
    pub const BIAS: usize = 2;
    pub const RESIDUAL: usize = 3;
    /// Only where they, `b` and any bias are constants that can be packed.
    pub const GAINS: usize = 4;

    fn new() -> Self {
        Self { transposes: None, scale: 1.0, bias_scale: 1.0, activation: None, packed: None }
    }

    pub fn can_pack(b: &Value) -> bool {
        b.rank() == 2 && b.len() > 0 && b.ty().is_float()
    }

    /// The number of the product's columns, for a matrix `b`.
    pub fn outputs(&self, b: &Value) -> usize {
        b.shape()[if matches!(self.transposes, Some([_, true])) { 0 } else { 1 }]
    }

    /// Factor 0 or 1, as it is multiplied.
    fn oriented(&self, index: usize, factor: Value) -> Result<Value> {
        let Some(transposes) = self.transposes else { return Ok(factor) };
        ensure!(index == 0 || factor.rank() == 2, Invalid, "{factor:?} is no matrix");
        if transposes[index] && factor.rank() > 1 { transposed(factor) } else { Ok(factor) }
    }
}

impl Operator for Product {
    fn run(&self, env: &mut Env<'_>, operands: &mut Operands) -> Result<Results> {
        let a = self.oriented(0, operands.take(0)?)?;
        let (bias, mut residual) = (operands.optional(Self::BIAS), operands.optional(Self::RESIDUAL));
        let mut y = match &self.packed {
            Some(packed) => {
                let (a, shape) = packed.check(env, a)?;
                let is_last_step = bias.is_none() && self.activation.is_none() && !packed.activates;
                let fits = |residual: &mut Value| residual.shape() == &shape[..] && residual.ty() == a.ty();
                let residual = residual.take_if(|residual| is_last_step && fits(residual));
                packed.apply(env, &a, residual, &shape)?
            }
            None => multiply(env, a, self.oriented(1, operands.take(1)?)?, self.scale)?,
        };
        if let Some(bias) = bias.filter(|_| self.bias_scale != 0.0) {
            let bias = scaled(env, bias, self.bias_scale)?;
            y = Binary::new(BinaryOp::Add).apply(env, y, bias)?;
        }
        if let Some(activation) = self.activation {
            y = activation.apply(env, y)?;
        }
        if let Some(residual) = residual {
            y = Binary::new(BinaryOp::Add).apply(env, y, residual)?;
        }
        one(y)
    }

    fn prepare(&mut self, env: &mut Env<'_>, constants: &mut Operands, _: Option<&[usize]>) -> Result<()> {
        let Some(b) = constants.get(1).filter(|b| Self::can_pack(b)) else { return Ok(()) };
        let (ty, outputs) = (b.ty(), self.outputs(b));
        let (b, gains) = (self.oriented(1, constants.take(1)?)?, constants.optional(Self::GAINS));
        let fold = |env: &mut Env<'_>, mut x: Value, scale: f32| {
            if scale != 1.0 {
                x = widened(env, x)?;
                x = scaled(env, x, scale)?;
            }
            gains.iter().try_fold(x, |x, gains| Binary::new(BinaryOp::Mul).apply(env, x, gains.clone()))
        };
        let weights = transposed(fold(env, b, self.scale)?)?;
        let padding = (weights.shape()[1] + 1).saturating_mul(PADDING_BYTES);
        env.pool.charge(weights.bytes().saturating_add(padding))?;

        let is_row =
            |bias: &Value| bias.len() == 1 || bias.len() == outputs && bias.shape().ends_with(&[outputs]);
        let is_packable = |bias: &Value| bias.ty() == ty && is_row(bias) && self.bias_scale != 0.0;
        let (mut bias, mut least_rank) = (None, 0);
        if constants.get(Self::BIAS).is_some_and(is_packable) {
            let row = widened(env, constants.take(Self::BIAS)?)?;
            let (len, rank) = (row.len(), row.rank());
            let row = env.reshape(row, &[len])?.broadcast_to(&[outputs])?;
            (bias, least_rank) = (Some(fold(env, row, self.bias_scale)?), rank);
        }
        // A bias that is not packed is added later, and the activation must wait for it.
        let waits = bias.is_none() && constants.0.len() > Self::BIAS;
        let activation = self.activation.and_then(Unary::activation).filter(|_| !waits);
        self.activation.take_if(|_| activation.is_some());

        let mut builder = with_float!(weights.ty(), T => weights.view::<T>().map(Linear::builder))?;
        if let Some(bias) = &bias {
            builder = builder.bias(bias.view::<f32>()?);
        }
        let linear = builder.activation(activation.unwrap_or_default()).build(env.cx)?;
        self.packed = Some(Packed { linear, ty, least_rank, activates: activation.is_some() });
        Ok(())
    }

    fn folds(&self) -> bool {
        false
    }
}

impl Packed {
    /// The input as the layer reads it, and the shape of the result.
    fn check(&self, env: &mut Env<'_>, x: Value) -> Result<(Value, Dims)> {
        ensure!(x.ty() == self.ty, Invalid, "the input is {x:?}, but the weights hold {}", self.ty);
        ensure!(x.rank() > 0, Invalid, "a factor needs an axis");
        let x = super::with_rank(backed(env, x)?, self.least_rank)?;
        let shape = Dims::from_slice(&self.linear.output_shape(x.shape())?);
        Ok((x, shape))
    }

    fn apply(&self, env: &mut Env<'_>, x: &Value, residual: Option<Value>, shape: &[usize]) -> Result<Value> {
        with_float!(self.ty, T => match residual {
            Some(y) if y.is_writable() && y.is_contiguous() => {
                env.write::<T>(y, |cx, y| Ok(self.linear.run_in_place(cx, x.view()?, y)?))
            }
            residual => {
                let y = env.allocate(self.ty, shape)?;
                env.write::<T>(y, |cx, y| match &residual {
                    Some(residual) => Ok(self.linear.run_with_residual(cx, x.view()?, residual.view()?, y)?),
                    None => Ok(self.linear.run(cx, x.view()?, y)?),
                })
            }
        })
    }
}

/// `scale` times NumPy's `matmul`.
pub(super) fn multiply(env: &mut Env<'_>, a: Value, b: Value, scale: f32) -> Result<Value> {
    ensure!(a.ty() == b.ty(), Invalid, "the inputs {a:?} and {b:?} differ in type");
    let (matmul, a, b) = (MatMul::new().scale(scale), backed(env, a)?, backed(env, b)?);
    let (ty, a, b) = (a.ty(), env.readable_as::<i64>(a)?, env.readable_as::<i64>(b)?);
    let y = env.allocate(a.ty(), &matmul.output_shape(a.shape(), b.shape())?)?;
    with_float!(ty, T => env.write::<T>(y, |cx, y| Ok(matmul.run(cx, a.view()?, b.view()?, y)?)), _ => {
        let y = multiply_integers(env, a, b, y).and_then(|y| env.narrowed(y, ty))?;
        scaled(env, y, scale)
    })
}

/// The shapes are known to fit. Overflow wraps.
fn multiply_integers(env: &mut Env<'_>, a: Value, b: Value, mut y: Value) -> Result<Value> {
    if !env.needs(&y) {
        return Ok(y);
    }
    let b = if b.rank() == 1 { super::with_rank(b, 2)? } else { transposed(b)? };
    let a = super::with_rank(a, 2)?;
    let (ty, depth, columns) = (a.ty(), b.shape()[b.rank() - 1], b.shape()[b.rank() - 2]);
    let (rows, batch) =
        (a.shape()[a.rank() - 2], broadcast_shape(&a.shape()[..a.rank() - 2], &b.shape()[..b.rank() - 2])?);
    let a = env.contiguous(a.broadcast_to(&[&batch[..], &[rows, depth]].concat())?)?;
    let b = env.contiguous(b.broadcast_to(&[&batch[..], &[columns, depth]].concat())?)?;
    let (a, b) = (a.as_slice::<i64>()?, b.as_slice::<i64>()?);
    for (index, y) in y.as_mut_slice::<i64>()?.iter_mut().enumerate() {
        let (row, column) = (index / columns, index / columns / rows * columns + index % columns);
        let pairs = a[row * depth..][..depth].iter().zip(&b[column * depth..]);
        *y = ty.wrap(pairs.fold(0i64, |sum, (a, &b)| sum.wrapping_add(a.wrapping_mul(b))));
    }
    Ok(y)
}
