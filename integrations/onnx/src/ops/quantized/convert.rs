//! From floats to integers and back.
//!
//! kernlet does that for bytes, by tensor or by axis. Blocks, wider integers and odd scales take plain arithmetic.

use kernlet::ops::int8::{self, Byte};
use kernlet::ops::{BinaryOp, UnaryOp};

use super::encoding::{Encoding, Quantized};
use crate::ElementType::{F32, I8, I16, I64, U8, U16};
use crate::element::{with_byte, with_float};
use crate::env::Env;
use crate::error::{ensure, error};
use crate::file::NodeSpec;
use crate::operator::{Operands, Operator, Results, one};
use crate::ops::elementwise::{Binary, KERNLET_RANK, Unary};
use crate::ops::glue::{cast, tabulate, take};
use crate::ops::spatial::channels_last;
use crate::value::{Dims, Value, to_axis};
use crate::{Element, ElementType, Result};

/// `QuantizeLinear`.
#[derive(Clone, Copy, Default)]
pub(crate) struct Quantize {
    pub spread: Spread,
    /// The result's, unless the zero point tells it. The default is `u8`.
    pub ty: Option<ElementType>,
    /// Otherwise the result lies as the input does.
    pub puts_channels_last: bool,
}

/// `DequantizeLinear`.
#[derive(Clone, Copy, Default)]
pub(crate) struct Dequantize {
    pub spread: Spread,
    /// The result's. The default is the scale's.
    pub ty: Option<ElementType>,
}

/// `DynamicQuantizeLinear`, which gives the bytes, their scale and their zero point.
pub(crate) struct DynamicQuantize;

/// Which elements each scale and zero point is for, if there are several.
#[derive(Clone, Copy, Default)]
pub(crate) struct Spread {
    pub axis: i64,
    /// How many neighbours along the axis share one. With 0, one serves a whole slice across the axis.
    pub block: usize,
}

impl Spread {
    fn parse(node: &NodeSpec<'_, '_, '_>) -> Result<Self> {
        ensure!(node.has_input(1), Invalid, "the scale is missing");
        let block = node.int("block_size")?.unwrap_or(0);
        let block = block.try_into().map_err(|_| error!(Invalid, "`block_size` is {block}"))?;
        Ok(Self { axis: node.int("axis")?.unwrap_or(1), block })
    }

    /// The form that kernlet takes for `x`, if there is one.
    fn for_kernlet<T: Byte + Element>(self, x: &Value, encoding: &Encoding) -> Option<Scales<T>> {
        let is_usable = |scale: f32| scale > 0.0 && scale.is_finite();
        (x.rank() <= KERNLET_RANK).then_some(())?;
        if encoding.is_uniform() {
            return encoding.uniform().ok().filter(|uniform| is_usable(uniform.scale())).map(Scales::Uniform);
        }
        let axis = to_axis(self.axis, x.rank()).ok().filter(|_| self.block == 0)?;
        encoding.values().all(|list| list.shape() == [x.shape()[axis]]).then_some(())?;
        let scales = encoding.scale.as_ref()?.to_floats().ok()?;
        let zero_points = match &encoding.zero_point {
            Some(list) => list.view().ok()?.iter().collect(),
            None => vec![T::default(); scales.len()],
        };
        scales.iter().copied().all(is_usable).then_some(Scales::PerAxis { axis, scales, zero_points })
    }

    /// The scales or zero points in `list` as floats that broadcast to `shape`.
    fn broadcastable(self, env: &mut Env<'_>, list: Value, shape: &[usize]) -> Result<Value> {
        let list = cast(env, list, F32)?;
        if list.len() == 1 {
            return env.reshape(list, &[]);
        }
        let axis = to_axis(self.axis, shape.len())?;
        let (len, mut expected) = (shape[axis], Dims::from_slice(shape));
        match self.block {
            0 => expected = Dims::from_slice(&[len]),
            block => expected[axis] = len.div_ceil(block),
        }
        ensure!(
            list.shape() == &expected[..],
            Invalid,
            "a scale or zero point has shape {:?}, but axis {axis} of {shape:?} needs {expected:?}",
            list.shape()
        );
        if self.block == 0 {
            expected.resize(shape.len() - axis, 1);
            return env.reshape(list, &expected);
        }
        let blocks = tabulate(env, I64, &[len], |place| (place / self.block) as i64)?;
        take(env, list, axis, blocks.as_slice()?)
    }

    /// `op` of the floats `x` and their scales or zero points, if there are any.
    fn combine(self, env: &mut Env<'_>, op: BinaryOp, x: Value, list: Option<Value>) -> Result<Value> {
        let Some(list) = list else { return Ok(x) };
        let list = self.broadcastable(env, list, x.shape())?;
        Binary::new(op).apply(env, x, list)
    }
}

enum Scales<T> {
    Uniform(int8::Quantization<T>),
    PerAxis { axis: usize, scales: Vec<f32>, zero_points: Vec<T> },
}

fn output_type(node: &NodeSpec<'_, '_, '_>) -> Result<Option<ElementType>> {
    node.int("output_dtype")?.filter(|&code| code != 0).map(ElementType::from_code).transpose()
}

impl Quantize {
    pub(super) fn parse(node: &NodeSpec<'_, '_, '_>) -> Result<Self> {
        Ok(Self { spread: Spread::parse(node)?, ty: output_type(node)?, puts_channels_last: false })
    }

    pub(super) fn apply(self, env: &mut Env<'_>, x: Value, encoding: Encoding) -> Result<Value> {
        let ty = encoding.ty().or(self.ty).unwrap_or(U8);
        let x = if x.ty().is_float() { x } else { cast(env, x, F32)? };
        with_byte!(ty, T => if let Some(scales) = self.spread.for_kernlet::<T>(&x, &encoding) {
            let order = if self.puts_channels_last && x.rank() > 2 { channels_last(x.rank()) } else { x.order() };
            let y = env.allocate_in_order(ty, x.shape(), &order)?;
            return with_float!(x.ty(), F => env.write::<T>(y, |cx, y| Ok(match scales {
                Scales::Uniform(uniform) => int8::quantize(cx, x.view::<F>()?, uniform.view_mut(y)),
                Scales::PerAxis { axis, scales, zero_points } => {
                    int8::quantize_per_axis(cx, x.view::<F>()?, axis, &scales, &zero_points, y)
                }
            }?)));
        }, _ => ());

        let (min, max) = match ty {
            I8 => (i8::MIN.into(), i8::MAX.into()),
            U8 => (0.0, u8::MAX.into()),
            I16 => (i16::MIN.into(), i16::MAX.into()),
            U16 => (0.0, u16::MAX.into()),
            _ => return Err(error!(Unsupported, "quantising to {ty} is not supported")),
        };
        let x = cast(env, x, F32)?;
        let steps = self.spread.combine(env, BinaryOp::Div, x, encoding.scale)?;
        let steps = Unary(UnaryOp::Round).apply(env, steps)?;
        let y = self.spread.combine(env, BinaryOp::Add, steps, encoding.zero_point)?;
        let y = Unary(UnaryOp::Clamp { min, max }).apply(env, y)?;
        cast(env, y, ty)
    }
}

impl Operator for Quantize {
    fn run(&self, env: &mut Env<'_>, operands: &mut Operands) -> Result<Results> {
        one(self.apply(env, operands.take(0)?, Encoding::take(operands, 1))?)
    }
}

impl Dequantize {
    pub(super) fn parse(node: &NodeSpec<'_, '_, '_>) -> Result<Self> {
        Ok(Self { spread: Spread::parse(node)?, ty: output_type(node)? })
    }

    pub(super) fn apply(self, env: &mut Env<'_>, x: Quantized) -> Result<Value> {
        let Quantized { tensor: x, encoding } = x;
        let (from, ty) = (x.ty(), self.ty.or(encoding.scale.as_ref().map(Value::ty)).unwrap_or(F32));
        ensure!(from.is_integer() && ty.is_float(), Invalid, "{x:?} cannot be dequantised to {ty}");
        let zero_type = encoding.ty().unwrap_or(from);
        ensure!(zero_type == from, Invalid, "{x:?} has a zero point of {zero_type}");
        with_byte!(from, T => if let Some(scales) = self.spread.for_kernlet::<T>(&x, &encoding) {
            let y = env.allocate_in_order(ty, x.shape(), &x.order())?;
            return with_float!(ty, F => env.write::<F>(y, |cx, y| Ok(match scales {
                Scales::Uniform(uniform) => int8::dequantize(cx, uniform.view(x.view()?), y),
                Scales::PerAxis { axis, scales, zero_points } => {
                    int8::dequantize_per_axis(cx, x.view::<T>()?, axis, &scales, &zero_points, y)
                }
            }?)));
        }, _ => ());

        let x = cast(env, x, F32)?;
        let steps = self.spread.combine(env, BinaryOp::Sub, x, encoding.zero_point)?;
        let y = self.spread.combine(env, BinaryOp::Mul, steps, encoding.scale)?;
        cast(env, y, ty)
    }
}

impl Operator for Dequantize {
    fn run(&self, env: &mut Env<'_>, operands: &mut Operands) -> Result<Results> {
        one(self.apply(env, Quantized::take(operands, 0)?)?)
    }
}

impl DynamicQuantize {
    pub(super) fn apply(env: &mut Env<'_>, x: &Value) -> Result<Quantized> {
        let mut found = int8::Quantization::new(1.0, 0);
        let y = env.allocate_in_order(U8, x.shape(), &x.order())?;
        let tensor = with_float!(x.ty(), F => env.write::<u8>(y, |cx, y| {
            found = int8::quantize_dynamic(cx, x.view::<F>()?, y)?;
            Ok(())
        }))?;
        let (scale, zero_point) =
            (env.tensor(&[], &[found.scale()])?, env.tensor(&[], &[found.zero_point()])?);
        Ok(Quantized { tensor, encoding: Encoding { scale: Some(scale), zero_point: Some(zero_point) } })
    }
}

impl Operator for DynamicQuantize {
    fn run(&self, env: &mut Env<'_>, operands: &mut Operands) -> Result<Results> {
        let Quantized { tensor, encoding } = Self::apply(env, &operands.take(0)?)?;
        Ok([tensor].into_iter().chain(encoding.scale).chain(encoding.zero_point).collect())
    }
}
