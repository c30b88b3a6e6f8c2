//! Convolutions and matrix products of bytes, with the steps that rewrites fuse into them.

mod packed;
pub(super) mod parse;
mod slices;

use kernlet::ops::{Activation, MatMul};

use self::packed::{Packed, Weights};
use self::slices::{by_slices, length, slice};
use super::DynamicQuantize;
use super::encoding::{Encoding, Quantized};
use crate::env::Env;
use crate::error::ensure;
use crate::operator::{Operands, Operator, Results, one};
use crate::ops::spatial::Conv;
use crate::ops::transformer::{backed, transposed, with_rank};
use crate::value::{Dims, Value, broadcast_shape};
use crate::{ElementType, ErrorKind, Result};

/// `activation(input · weights + bias + residual)`. Its operands are those of `QLinearConv`, and the residual.
///
/// | Scales given | Result | Activation | Residual |
/// |---|---|---|---|
/// | The output's | Bytes, of its zero point's type or else `u8` | A clamp | Bytes of that type |
/// | The weights' | Floats of that scale's type | Any | Such floats, or bytes |
/// | Neither | The sums, as `i32` | None | None |
pub(crate) struct Layer {
    pub form: Form,
    pub activation: Activation,
    /// Whether the input is floats, for which each run finds a scale and a zero point.
    quantizes_input: bool,
    packed: Option<Packed>,
}

pub(crate) enum Form {
    /// Only the window and the groups count.
    Conv(Box<Conv>),
    MatMul,
    /// Of two matrices. The scale multiplies that of the weights.
    Gemm {
        transposes: [bool; 2],
        scale: f32,
    },
}

/// The operands that are not packed.
#[derive(Clone)]
struct Call {
    x: Quantized,
    residual: Option<Quantized>,
    output: Encoding,
}

impl Layer {
    pub const INPUT: usize = 0;
    /// Their scales and zero points are one, or one for each output channel.
    pub const WEIGHTS: usize = 3;
    /// The output's scale, before its zero point.
    pub const OUTPUT: usize = 6;
    /// Floats, or `i32` in units of the input's scale times the weights'.
    pub const BIAS: usize = 8;
    /// It broadcasts with the sums.
    pub const RESIDUAL: usize = 9;

    pub fn new(form: Form) -> Self {
        Self { form, activation: Activation::none(), quantizes_input: false, packed: None }
    }

    fn call(&self, env: &mut Env<'_>, operands: &mut Operands) -> Result<Call> {
        let mut x = Quantized::take(operands, Self::INPUT)?.with_tensor(|x| backed(env, x))?;
        if self.quantizes_input {
            x = DynamicQuantize::apply(env, &x.tensor)?;
        }
        ensure!(x.tensor.ty().is_byte(), Invalid, "the input is {:?}, but must hold u8 or i8", x.tensor);
        if let Form::Gemm { transposes: [true, _], .. } = self.form {
            x = x.with_tensor(transposed)?;
        }
        if !x.encoding.is_uniform() {
            // A list has a value for each row.
            let column =
                |list: Value| if list.rank() == 1 { transposed(with_rank(list, 2)?) } else { Ok(list) };
            x.encoding = x.encoding.try_map(column)?;
        }
        let residual =
            operands.get(Self::RESIDUAL).is_some().then(|| Quantized::take(operands, Self::RESIDUAL));
        Ok(Call { x, residual: residual.transpose()?, output: Encoding::take(operands, Self::OUTPUT) })
    }

    /// kernlet takes one encoding of the input, and a residual that fits the sums. Anything else goes in slices.
    fn apply(&self, env: &mut Env<'_>, packed: &Packed, mut call: Call) -> Result<Value> {
        let shape = packed.output_shape(&self.form, call.x.tensor.shape())?;
        let residual = call.residual.as_ref().map_or(&[][..], |residual| residual.tensor.shape());
        let (total, ty) = (broadcast_shape(&shape, residual)?, call.result_type(packed.scale_type));
        let varies = |&back: &usize| call.x.encoding.values().any(|list| length(list.shape(), back) != 1);
        let rows = (1..shape.len()).find(varies).filter(|_| !matches!(self.form, Form::Conv(_)));
        let repeats = (0..total.len()).find(|&back| length(&total, back) != length(&shape, back));
        if let Some(back) = rows {
            let fits = |list: &Value| [1, length(&shape, back)].contains(&length(list.shape(), back));
            let x = &call.x;
            ensure!(
                x.encoding.values().all(fits),
                Invalid,
                "the scales or zero points do not fit {:?}",
                x.tensor
            );
            by_slices(env, ty, &total, back, |env, index| self.apply(env, packed, call.slice(back, index)?))
        } else if let Some(back) = repeats {
            by_slices(env, ty, &total, back, |env, index| {
                let part = |residual: Quantized| residual.with_tensor(|tensor| slice(tensor, back, index));
                let residual = call.residual.clone().map(part).transpose()?;
                self.apply(env, packed, Call { residual, ..call.clone() })
            })
        } else {
            let fitted = |residual: Value| env.reshape(residual.broadcast_to(&total)?, &shape);
            call.residual = call.residual.map(|residual| residual.with_tensor(fitted)).transpose()?;
            let y = packed.apply(env, call, ty, &shape)?;
            if total.len() == shape.len() { Ok(y) } else { env.reshape(y, &total) }
        }
    }

    /// Packs the `weights` for this run alone. A `MatMul` may have a vector of them, or many matrices.
    fn apply_once(&self, env: &mut Env<'_>, mut call: Call, mut weights: Weights) -> Result<Value> {
        let b = &weights.values.tensor;
        if !matches!(self.form, Form::MatMul) || b.rank() == 2 {
            let (bytes, room) = (self.packed_bytes(b.shape())?, env.pool.room());
            ensure!(
                bytes <= room,
                Limit,
                "packing {b:?} takes {bytes} bytes, but the memory limit leaves {room}"
            );
            let packed = self.pack(env, weights)?;
            return self.apply(env, &packed, call);
        }
        let shape = Dims::from_slice(&MatMul::new().output_shape(call.x.tensor.shape(), b.shape())?);
        let y = if call.x.tensor.rank() == 1 {
            call.x = call.x.with_tensor(|x| with_rank(x, 2))?;
            self.apply_once(env, call, weights)
        } else if let Some(back) = (2..b.rank()).find(|&back| length(b.shape(), back) != 1) {
            by_slices(env, call.result_type(weights.scale_type()), &shape, back, |env, index| {
                let values = weights.values.slice(back, index)?;
                self.apply_once(env, call.slice(back, index)?, Weights { values, ..weights.clone() })
            })
        } else {
            let matrix = b.shape().last_chunk().copied().unwrap_or([b.len(), 1]);
            weights.values = weights.values.with_tensor(|b| env.reshape(b, &matrix))?;
            self.apply_once(env, call, weights)
        };
        env.reshape(y?, &shape)
    }
}

impl Call {
    /// `scale_type` is that of the weights' scales.
    fn result_type(&self, scale_type: Option<ElementType>) -> ElementType {
        match self.output.scale {
            Some(_) => self.output.ty().unwrap_or(ElementType::U8),
            None => scale_type.unwrap_or(ElementType::I32),
        }
    }

    fn slice(&self, back: usize, index: usize) -> Result<Self> {
        let residual = self.residual.as_ref().map(|residual| residual.slice(back, index)).transpose()?;
        Ok(Self { x: self.x.slice(back, index)?, residual, output: self.output.clone() })
    }
}

impl Operator for Layer {
    fn run(&self, env: &mut Env<'_>, operands: &mut Operands) -> Result<Results> {
        let call = self.call(env, operands)?;
        one(match &self.packed {
            Some(packed) => self.apply(env, packed, call),
            None => {
                ensure!(!env.is_rehearsal, Unsupported, "a rehearsal packs no weights");
                self.apply_once(env, call, Weights::take(operands)?)
            }
        }?)
    }

    fn packs_together(&self) -> &'static [usize] {
        &[Self::WEIGHTS, Self::WEIGHTS + 1, Self::WEIGHTS + 2, Self::BIAS]
    }

    /// Weights that cannot be packed are left for the run, which either takes them apart or reports them.
    fn prepare(&mut self, env: &mut Env<'_>, constants: &mut Operands, _: Option<&[usize]>) -> Result<()> {
        let mut rest = Operands(constants.0.clone());
        let Ok(weights) = Weights::take(&mut rest) else { return Ok(()) };
        let Ok(bytes) = self.packed_bytes(weights.values.tensor.shape()) else { return Ok(()) };
        env.pool.charge(bytes)?;
        match self.pack(env, weights) {
            Ok(packed) => (self.packed, *constants) = (Some(packed), rest),
            Err(error) if error.kind() == ErrorKind::Limit => return Err(error),
            Err(_) => {}
        }
        Ok(())
    }

    fn folds(&self) -> bool {
        false
    }
}
