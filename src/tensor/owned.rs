//! The tensor that owns its elements.

use std::fmt;

use super::{Geometry, Shape, TensorMut, TensorRef};
use crate::aligned::Aligned;
use crate::error::Named;
use crate::{Item, Result};

/// A row-major tensor whose memory starts on a cache line.
///
/// Operators need no alignment, but on AVX-512 a misaligned load costs double.
///
/// ```
/// let mut tensor = kernlet::Tensor::zeros(&[2, 3])?;
/// tensor.as_mut_slice()[4] = 1.5f32;
/// assert_eq!(tensor.view().get(&[1, 1]), Some(1.5));
/// # Ok::<(), kernlet::Error>(())
/// ```
pub struct Tensor<T = f32> {
    /// At least as long as the geometry.
    data: Aligned<T>,
    geometry: Geometry,
}

impl<T: Item> Tensor<T> {
    /// A tensor of zeros.
    ///
    /// # Errors
    /// If `shape` is beyond the limits of [`Shape::new`], or the memory cannot be had.
    pub fn zeros(shape: &[usize]) -> Result<Self> {
        Shape::new(shape).and_then(Self::allocate).named("Tensor::zeros")
    }

    /// A copy of `data`, in row-major order.
    ///
    /// # Errors
    /// Those of [`Tensor::zeros`], and if `shape` does not hold exactly `data`.
    pub fn from_slice(data: &[T], shape: &[usize]) -> Result<Self> {
        let tensor =
            Geometry::covering(data.len(), shape).and_then(|geometry| Self::allocate(*geometry.shape()));
        let mut tensor = tensor.named("Tensor::from_slice")?;
        tensor.as_mut_slice().copy_from_slice(data);
        Ok(tensor)
    }

    /// A tensor whose elements are `element(0)`, `element(1)`, ... in row-major order.
    ///
    /// # Errors
    /// Those of [`Tensor::zeros`].
    pub fn from_fn(shape: &[usize], mut element: impl FnMut(usize) -> T) -> Result<Self> {
        let mut tensor = Shape::new(shape).and_then(Self::allocate).named("Tensor::from_fn")?;
        tensor.as_mut_slice().iter_mut().enumerate().for_each(|(index, slot)| *slot = element(index));
        Ok(tensor)
    }

    fn allocate(shape: Shape) -> Result<Self> {
        Ok(Self { data: Aligned::zeros(shape.elements())?, geometry: Geometry::contiguous(shape) })
    }

    /// Takes another shape, and allocates only if the tensor has never been as large. One tensor can
    /// then serve as the output of many layers. The elements stay if their number does, and are
    /// otherwise unspecified.
    ///
    /// # Errors
    /// Those of [`Tensor::zeros`].
    pub fn resize(&mut self, shape: &[usize]) -> Result<()> {
        let shape = Shape::new(shape).named("Tensor::resize")?;
        if shape.elements() > self.data.len() {
            self.data = Aligned::zeros(shape.elements()).named("Tensor::resize")?;
        }
        self.geometry = Geometry::contiguous(shape);
        Ok(())
    }

    /// The length of each axis.
    #[inline]
    pub fn shape(&self) -> &[usize] {
        self.geometry.shape()
    }

    /// The elements in row-major order.
    #[inline]
    pub fn as_slice(&self) -> &[T] {
        &self.data[..self.geometry.shape().elements()]
    }

    /// The elements in row-major order.
    #[inline]
    pub fn as_mut_slice(&mut self) -> &mut [T] {
        &mut self.data[..self.geometry.shape().elements()]
    }

    /// Lends the tensor for reading. A view can be narrowed, permuted and reshaped without a copy.
    #[inline]
    pub fn view(&self) -> TensorRef<'_, T> {
        // SAFETY: the geometry covers the slice.
        unsafe { TensorRef::from_geometry(self.as_slice().as_ptr(), self.geometry) }
    }

    /// Lends the tensor for writing.
    #[inline]
    pub fn view_mut(&mut self) -> TensorMut<'_, T> {
        // SAFETY: the geometry covers the slice, each element once.
        unsafe { TensorMut::from_geometry(self.as_mut_slice().as_mut_ptr(), self.geometry) }
    }
}

/// An empty tensor of shape `[0]`, ready for [`Tensor::resize`].
impl<T: Item> Default for Tensor<T> {
    fn default() -> Self {
        Self { data: Aligned::default(), geometry: Geometry::contiguous(Shape::of_checked(&[0])) }
    }
}

impl<T: Item> Clone for Tensor<T> {
    fn clone(&self) -> Self {
        Self { data: self.data.clone(), geometry: self.geometry }
    }
}

impl<T: Item> PartialEq for Tensor<T> {
    fn eq(&self, other: &Self) -> bool {
        self.shape() == other.shape() && self.as_slice() == other.as_slice()
    }
}

impl<'a, T: Item> From<&'a Tensor<T>> for TensorRef<'a, T> {
    #[inline]
    fn from(tensor: &'a Tensor<T>) -> Self {
        tensor.view()
    }
}

impl<'a, T: Item> From<&'a mut Tensor<T>> for TensorMut<'a, T> {
    #[inline]
    fn from(tensor: &'a mut Tensor<T>) -> Self {
        tensor.view_mut()
    }
}

impl<T: Item> fmt::Debug for Tensor<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.view().debug_as("Tensor", f)
    }
}
