//! The tensor of an input, whether it is read or drawn.

use anyhow::Result;
use kernlet_onnx::kernlet::Tensor;
use kernlet_onnx::{Element, Input};

/// A tensor of any type that holds an input.
pub trait Data {
    fn shape(&self) -> &[usize];
    fn input(&self) -> Input<'_>;
}

impl<T: Element> Data for Tensor<T>
where
    for<'a> &'a Self: Into<Input<'a>>,
{
    fn shape(&self) -> &[usize] {
        Tensor::shape(self)
    }

    fn input(&self) -> Input<'_> {
        self.into()
    }
}

/// A tensor with the `element` of each place, in row-major order.
pub fn from_fn<T: Element>(shape: &[usize], element: impl FnMut(usize) -> T) -> Result<Box<dyn Data>>
where
    Tensor<T>: Data,
{
    Ok(Box::new(Tensor::from_fn(shape, element)?))
}
