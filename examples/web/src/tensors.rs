//! Tensors as the bytes of typed arrays. Every float travels as `f32`, and every wide integer as `i64`.

use kernlet_onnx::kernlet::Tensor;
use kernlet_onnx::kernlet::half::{bf16, f16};
use kernlet_onnx::{Element, ElementType, ErrorKind, Input, Output, Port};

use crate::Failure;

/// A tensor of any type that holds an input.
pub trait Data {
    fn input(&self) -> Input<'_>;
}

impl<T: Element> Data for Tensor<T>
where
    for<'a> &'a Self: Into<Input<'a>>,
{
    fn input(&self) -> Input<'_> {
        self.into()
    }
}

/// The tensor for `port`. The `shape` is a `Uint32Array`.
pub fn decode(port: &Port, shape: &[u8], bytes: &[u8]) -> Result<Box<dyn Data>, Failure> {
    fn each<T: Element, const N: usize>(
        shape: &[usize],
        bytes: &[u8],
        read: impl Fn([u8; N]) -> T,
    ) -> Result<Box<dyn Data>, Failure>
    where
        Tensor<T>: Data,
    {
        let elements = bytes.as_chunks().0;
        if shape.iter().copied().fold(1, usize::saturating_mul) != elements.len() {
            let message = format!("{} elements do not make the shape {shape:?}", elements.len());
            return Err(Failure(ErrorKind::Input, message));
        }
        Ok(Box::new(Tensor::from_fn(shape, |index| read(elements[index]))?))
    }
    let shape = &Vec::from_iter(shape.as_chunks().0.iter().map(|&len| u32::from_le_bytes(len) as usize));
    match port.element_type().held_as() {
        ElementType::F32 => each(shape, bytes, f32::from_le_bytes),
        ElementType::F16 => each(shape, bytes, |x| f16::from_f32(f32::from_le_bytes(x))),
        ElementType::Bf16 => each(shape, bytes, |x| bf16::from_f32(f32::from_le_bytes(x))),
        ElementType::I8 => each(shape, bytes, i8::from_le_bytes),
        ElementType::U8 => each(shape, bytes, u8::from_le_bytes),
        ElementType::Bool => each(shape, bytes, |[x]| x != 0),
        _ => each(shape, bytes, i64::from_le_bytes),
    }
}

/// The elements of `output`.
pub fn encode(output: &Output) -> Result<Vec<u8>, Failure> {
    fn each<T: Element, const N: usize>(
        output: &Output,
        write: impl Fn(T) -> [u8; N],
    ) -> Result<Vec<u8>, Failure> {
        Ok(Vec::from_iter(output.as_slice()?.iter().map(|&element| write(element))).into_flattened())
    }
    match output.element_type().held_as() {
        ElementType::F32 => each(output, f32::to_le_bytes),
        ElementType::F16 => each(output, |x: f16| x.to_f32().to_le_bytes()),
        ElementType::Bf16 => each(output, |x: bf16| x.to_f32().to_le_bytes()),
        ElementType::I8 => each(output, i8::to_le_bytes),
        ElementType::U8 => each(output, u8::to_le_bytes),
        ElementType::Bool => each(output, |x: bool| [x.into()]),
        _ => each(output, i64::to_le_bytes),
    }
}
