//! Tensors of any type that an 8-bit operator takes, with what their bytes stand for.

use kernlet::half::{bf16, f16};
use kernlet::ops::Activation;
use kernlet::ops::int8::{Byte, Input, Output, Quantization, QuantizedRef};
use kernlet::{Item, Result, TensorMut};

use crate::buffer::Buffer;
use crate::choices::Choices;

/// A scale and a zero point, which only bytes heed.
#[derive(Clone, Copy)]
pub struct Meaning {
    pub scale: f32,
    zero_point: u8,
}

impl Meaning {
    /// The scales are mostly close enough for results not to saturate.
    pub fn new(choices: &mut Choices<'_>) -> Self {
        let scale =
            if choices.rarely() { choices.number() } else { choices.pick(&[0.5, 0.037, 0.11, 1.0, 3.3]) };
        Self { scale, zero_point: if choices.flag() { choices.byte() } else { choices.pick(&[0, 128]) } }
    }

    pub fn of<T: Code>(self) -> Quantization<T> {
        Quantization::new(self.scale, T::from_bits(self.zero_point))
    }
}

/// A type that a layer can write.
pub trait Number: Item {
    /// What a layer with such an output is given as its residual.
    type Residual: Readable;

    fn buffer(choices: &mut Choices<'_>, shape: &[usize]) -> Buffer<Self>;
    fn output(view: TensorMut<'_, Self>, meaning: Meaning) -> Output<'_>;
}

/// A type that a layer can read.
pub trait Readable: Number {
    fn input(buffer: &Buffer<Self>, meaning: Meaning) -> Result<Input<'_>>;
}

pub trait Code: Byte + Readable {
    fn from_bits(bits: u8) -> Self;
}

macro_rules! bytes {
    ($($T:ty),*) => {$(
        impl Code for $T {
            fn from_bits(bits: u8) -> Self {
                Self::from_ne_bytes([bits])
            }
        }

        impl Number for $T {
            type Residual = Self;

            /// Sometimes all at one end of the range, where sums are the largest.
            fn buffer(choices: &mut Choices<'_>, shape: &[usize]) -> Buffer<Self> {
                let extreme = choices.rarely().then(|| choices.pick(&[Self::MIN, Self::MAX]));
                // Weights near the middle of their range have kernels of their own.
                let (middle, reach) = (Self::MIN as u8 ^ 0x80, choices.pick(&[128, 128, 64, 65]));
                let near = |rng: &mut fastrand::Rng| middle.wrapping_add(rng.i16(-reach..=reach) as u8);
                Buffer::drawn(choices, shape, |rng| extreme.unwrap_or(Self::from_bits(near(rng))))
            }

            fn output(view: TensorMut<'_, Self>, meaning: Meaning) -> Output<'_> {
                meaning.of::<Self>().view_mut(view).into()
            }
        }

        impl Readable for $T {
            fn input(buffer: &Buffer<Self>, meaning: Meaning) -> Result<Input<'_>> {
                Ok(meaning.of::<Self>().view(buffer.view()?).into())
            }
        }
    )*};
}
bytes!(u8, i8);

macro_rules! floats {
    ($($T:ty),*) => {$(
        impl Number for $T {
            type Residual = Self;

            fn buffer(choices: &mut Choices<'_>, shape: &[usize]) -> Buffer<Self> {
                Buffer::new(choices, shape)
            }

            fn output(view: TensorMut<'_, Self>, _: Meaning) -> Output<'_> {
                view.into()
            }
        }

        impl Readable for $T {
            fn input(buffer: &Buffer<Self>, _: Meaning) -> Result<Input<'_>> {
                Ok(buffer.view()?.into())
            }
        }
    )*};
}
floats!(f32, f16, bf16);

impl Number for i32 {
    type Residual = i8;

    fn buffer(choices: &mut Choices<'_>, shape: &[usize]) -> Buffer<Self> {
        let shift = choices.pick(&[0, 18, 18, 24]);
        Buffer::drawn(choices, shape, |rng| rng.i32(..) >> shift)
    }

    fn output(view: TensorMut<'_, Self>, _: Meaning) -> Output<'_> {
        view.into()
    }
}

pub struct Operand<T> {
    pub buffer: Buffer<T>,
    meaning: Meaning,
}

impl<T: Readable> Operand<T> {
    pub fn new(choices: &mut Choices<'_>, shape: &[usize]) -> Self {
        Self { buffer: T::buffer(choices, shape), meaning: Meaning::new(choices) }
    }

    pub fn input(&self) -> Result<Input<'_>> {
        T::input(&self.buffer, self.meaning)
    }
}

impl<T: Code> Operand<T> {
    pub fn view(&self) -> Result<QuantizedRef<'_, T>> {
        Ok(self.meaning.of::<T>().view(self.buffer.view()?))
    }
}

/// Mostly a clamp, and whether it surely is one. The others round differently on the scalar target.
pub fn activation(choices: &mut Choices<'_>) -> (Activation, bool) {
    match choices.byte() % 8 {
        0..4 => (Activation::none(), true),
        4 | 5 => (choices.pick(&[Activation::relu(), Activation::relu6()]), true),
        6 => (Activation::clamp(choices.number(), choices.number()), true),
        _ => (choices.activation(), false),
    }
}
