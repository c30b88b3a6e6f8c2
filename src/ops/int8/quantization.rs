//! Tensors of bytes, together with the numbers that they stand for.

use kernlet_kernels as kernels;
use kernlet_kernels::base::{Activation, Clamp};

use crate::error::ensure;
use crate::{Element, Result, TensorMut, TensorRef};

/// `u8` or `i8`. Sealed.
#[diagnostic::on_unimplemented(note = "quantised tensors hold `u8` or `i8`")]
pub trait Byte: Element + Ord + Into<i32> {}

impl Byte for u8 {}
impl Byte for i8 {}

/// Says that a byte `q` stands for `(q - zero_point) * scale`.
///
/// ```
/// use kernlet::ops::int8::Quantization;
///
/// // These bytes stand for -1, 0 and 63.5.
/// let x = Quantization::new(0.5, 128u8).view(&[126, 128, 255]);
/// assert_eq!((x.tensor().shape(), x.quantization().scale()), (&[3][..], 0.5));
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Quantization<T> {
    scale: f32,
    zero_point: T,
}

impl<T: Byte> Quantization<T> {
    /// Checks nothing. An operator refuses a scale that is negative or not finite, and a scale of 0 for the bytes
    /// that it writes.
    pub const fn new(scale: f32, zero_point: T) -> Self {
        Self { scale, zero_point }
    }

    /// The distance between the numbers of neighbouring bytes.
    pub const fn scale(self) -> f32 {
        self.scale
    }

    /// The byte that stands for 0.
    pub const fn zero_point(self) -> T {
        self.zero_point
    }

    /// A tensor to read, with this meaning.
    pub fn view<'a>(self, tensor: impl Into<TensorRef<'a, T>>) -> QuantizedRef<'a, T> {
        QuantizedRef { tensor: tensor.into(), quantization: self }
    }

    /// A tensor to write, with this meaning.
    pub fn view_mut<'a>(self, tensor: impl Into<TensorMut<'a, T>>) -> QuantizedMut<'a, T> {
        QuantizedMut { tensor: tensor.into(), quantization: self }
    }

    /// The form that kernels take, not yet checked.
    pub(super) fn for_kernels(self) -> kernels::int8::Quantization {
        kernels::int8::Quantization::new(T::STORAGE, self.scale, self.zero_point.into() as u8)
    }
}

/// Checks the scale of `name`, which is read.
pub(super) fn check_scale(name: &str, scale: f32) -> Result<()> {
    ensure!(
        scale >= 0.0 && scale.is_finite(),
        Argument,
        "{name} has scale {scale}, but it must be finite and not negative"
    );
    Ok(())
}

/// Checks the scale of an output, by which results are divided.
pub(super) fn check_output_scale(scale: f32) -> Result<()> {
    ensure!(
        scale > 0.0 && scale.is_finite(),
        Argument,
        "output has scale {scale}, but it must be finite and above 0"
    );
    Ok(())
}

/// The bounds of an activation whose results are quantised.
pub(super) fn clamp_of(activation: Activation) -> Result<Clamp> {
    let (clamp, other) = activation.split();
    ensure!(
        other.is_none(),
        Argument,
        "the activation is {activation:?}, but a quantised output takes only a clamp"
    );
    Ok(clamp)
}

/// Bytes to read, and what they stand for. [`Quantization::view`] makes one.
#[derive(Clone, Copy, Debug)]
pub struct QuantizedRef<'a, T: Byte> {
    pub(super) tensor: TensorRef<'a, T>,
    pub(super) quantization: Quantization<T>,
}

impl<'a, T: Byte> QuantizedRef<'a, T> {
    /// The bytes.
    pub fn tensor(&self) -> TensorRef<'a, T> {
        self.tensor
    }

    /// What they stand for.
    pub fn quantization(&self) -> Quantization<T> {
        self.quantization
    }
}

/// Bytes to write, and what they are to stand for. [`Quantization::view_mut`] makes one.
#[derive(Debug)]
pub struct QuantizedMut<'a, T: Byte> {
    pub(super) tensor: TensorMut<'a, T>,
    pub(super) quantization: Quantization<T>,
}
