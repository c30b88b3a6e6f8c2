//! Scales and zero points as operands, and their form for kernlet.

use kernlet::ops::int8::{Byte, Input, Quantization, QuantizedRef};

use crate::element::{with_byte, with_float};
use crate::operator::Operands;
use crate::value::Value;
use crate::{Element, ElementType, Result};

/// Says that an integer `q` stands for `(q - zero_point) * scale`. The defaults are 1 and 0.
#[derive(Clone, Default)]
pub(super) struct Encoding {
    pub scale: Option<Value>,
    pub zero_point: Option<Value>,
}

impl Encoding {
    /// Takes the operand at `index` and the next.
    pub fn take(operands: &mut Operands, index: usize) -> Self {
        Self { scale: operands.optional(index), zero_point: operands.optional(index + 1) }
    }

    pub fn values(&self) -> impl Iterator<Item = &Value> {
        self.scale.iter().chain(&self.zero_point)
    }

    pub fn try_map(self, mut change: impl FnMut(Value) -> Result<Value>) -> Result<Self> {
        let scale = self.scale.map(&mut change).transpose()?;
        Ok(Self { scale, zero_point: self.zero_point.map(change).transpose()? })
    }

    /// Whether one scale and one zero point serve the whole tensor.
    pub fn is_uniform(&self) -> bool {
        self.values().all(|value| value.len() == 1)
    }

    /// The type of the integers, if the zero point tells it.
    pub fn ty(&self) -> Option<ElementType> {
        self.zero_point.as_ref().map(Value::ty)
    }

    /// An error unless it [is uniform](Self::is_uniform).
    pub fn uniform<T: Byte + Element>(&self) -> Result<Quantization<T>> {
        let scale = self.scale.as_ref().map_or(Ok(1.0), Value::float)?;
        Ok(Quantization::new(scale, self.zero_point.as_ref().map_or(Ok(T::default()), Value::item)?))
    }
}

/// A tensor, and what it stands for. Floats stand for themselves.
#[derive(Clone)]
pub(super) struct Quantized {
    pub tensor: Value,
    pub encoding: Encoding,
}

impl Quantized {
    /// Takes the operand at `index` and the next two.
    pub fn take(operands: &mut Operands, index: usize) -> Result<Self> {
        Ok(Self { tensor: operands.take(index)?, encoding: Encoding::take(operands, index + 1) })
    }

    pub fn with_tensor(self, change: impl FnOnce(Value) -> Result<Value>) -> Result<Self> {
        Ok(Self { tensor: change(self.tensor)?, ..self })
    }

    pub fn view<T: Byte + Element>(&self) -> Result<QuantizedRef<'_, T>> {
        Ok(self.encoding.uniform()?.view(self.tensor.view()?))
    }

    pub fn input(&self) -> Result<Input<'_>> {
        with_float!(self.tensor.ty(), T => Ok(self.tensor.view::<T>()?.into()), ty => {
            with_byte!(ty, T => Ok(self.view::<T>()?.into()))
        })
    }
}
