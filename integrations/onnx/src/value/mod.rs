//! The tensors of a graph: strided views that share a buffer. All unsafe code of the crate is in this folder.

mod arena;
mod buffer;
mod copy;
mod joint;
mod ledger;
mod pool;
mod shape;
mod views;

use std::sync::Arc;
use std::{fmt, slice};

pub(crate) use joint::Joint;
use kernlet::{Float, TensorMut, TensorRef};
pub(crate) use pool::Pool;
pub(crate) use shape::*;

use self::buffer::Buffer;
use crate::element::{with_byte, with_float};
use crate::error::ensure;
use crate::{Element, ElementType, Result};

/// A tensor. A clone is another view of the same elements, which then none of them can write.
///
/// Its shape is within the limits, and all of its elements lie in its buffer.
#[derive(Clone)]
pub(crate) struct Value {
    buffer: Arc<Buffer>,
    ty: ElementType,
    /// Of the first element, in elements.
    offset: isize,
    shape: Dims,
    strides: Strides,
}

impl Value {
    /// A contiguous tensor of unspecified values.
    pub fn new(pool: &Arc<Pool>, ty: ElementType, shape: &[usize]) -> Result<Self> {
        let buffer = Buffer::new(pool, ty, checked_len(shape)?)?;
        Ok(Self { buffer, ty, offset: 0, shape: shape.into(), strides: dense_strides(shape, 0..shape.len()) })
    }

    /// The same, with the axes lying in `order`, from the coarsest to the finest.
    pub fn in_order(pool: &Arc<Pool>, ty: ElementType, shape: &[usize], order: &[usize]) -> Result<Self> {
        assert!(is_permutation(order, shape.len()));
        let value = Self::new(pool, ty, shape)?;
        Ok(Self { strides: dense_strides(shape, order.iter().copied()), ..value })
    }

    pub fn ty(&self) -> ElementType {
        self.ty
    }

    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    pub fn strides(&self) -> &[isize] {
        &self.strides
    }

    pub fn rank(&self) -> usize {
        self.shape.len()
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.shape.iter().product()
    }

    pub fn bytes(&self) -> usize {
        self.len() * self.ty.held_bytes()
    }

    /// The axes from the coarsest in memory to the finest. Those without a stride of their own stay in place.
    pub fn order(&self) -> Dims {
        let is_placed = |&axis: &usize| self.shape[axis] > 1 && self.strides[axis] != 0;
        let mut placed: Dims = (0..self.rank()).filter(is_placed).collect();
        placed.sort_by_key(|&axis| self.strides[axis].unsigned_abs());
        (0..self.rank())
            .map(|axis| if is_placed(&axis) { placed.pop().unwrap_or(axis) } else { axis })
            .collect()
    }

    /// Whether the elements are adjacent, in row-major order.
    pub fn is_contiguous(&self) -> bool {
        self.is_dense_in(0..self.rank())
    }

    fn is_dense_in(&self, order: impl DoubleEndedIterator<Item = usize>) -> bool {
        let mut expected = 1;
        self.shape.contains(&0)
            || order.rev().filter(|&axis| self.shape[axis] > 1).all(|axis| {
                let stride = expected;
                expected *= self.shape[axis] as isize;
                self.strides[axis] == stride
            })
    }

    /// Whether no other view shares the buffer, and no element is repeated.
    pub fn is_writable(&self) -> bool {
        let repeats = self.shape.iter().zip(&self.strides).any(|(&len, &stride)| len > 1 && stride == 0);
        Arc::strong_count(&self.buffer) == 1 && self.buffer.is_private() && !repeats
    }

    /// Whether the tensor keeps an arena alive.
    pub fn is_in_arena(&self) -> bool {
        self.buffer.is_in_arena()
    }

    /// The first element, if they are held as `T`.
    fn first<T: Element>(&self) -> Result<*mut T> {
        ensure!(
            self.ty.held_as() == T::TYPE,
            Invalid,
            "a tensor holds {}, where {} is needed",
            self.ty,
            T::TYPE
        );
        Ok(self.buffer.first().cast::<T>().wrapping_offset(self.offset))
    }

    /// Panics unless the tensor [is writable](Self::is_writable).
    fn first_mut<T: Element>(&mut self) -> Result<*mut T> {
        assert!(self.is_writable() && Arc::get_mut(&mut self.buffer).is_some());
        self.first()
    }

    /// The form that kernlet's operators read.
    pub fn view<T: Element>(&self) -> Result<TensorRef<'_, T>> {
        // SAFETY: the elements lie in the buffer, which nothing writes while `self` is borrowed.
        Ok(unsafe { TensorRef::from_raw_parts(self.first()?, &self.shape, &self.strides) }?)
    }

    /// The form that they write. Panics unless the tensor [is writable](Self::is_writable).
    pub fn view_mut<T: Element>(&mut self) -> Result<TensorMut<'_, T>> {
        // SAFETY: the elements lie in the buffer, which only `self` reaches.
        Ok(unsafe { TensorMut::from_raw_parts(self.first_mut()?, &self.shape, &self.strides) }?)
    }

    /// Panics unless the tensor [is contiguous](Self::is_contiguous).
    pub fn as_slice<T: Element>(&self) -> Result<&[T]> {
        assert!(self.is_contiguous());
        // SAFETY: these are the elements, which nothing writes while `self` is borrowed.
        Ok(unsafe { slice::from_raw_parts(self.first()?, self.len()) })
    }

    /// Panics unless the tensor is contiguous and writable.
    pub fn as_mut_slice<T: Element>(&mut self) -> Result<&mut [T]> {
        assert!(self.is_contiguous());
        // SAFETY: these are the elements, which only `self` reaches.
        Ok(unsafe { slice::from_raw_parts_mut(self.first_mut()?, self.len()) })
    }

    /// The elements of a short list of integers, such as a shape or some axes.
    pub fn to_integers(&self) -> Result<Vec<i64>> {
        self.check_is_short()?;
        match self.is_contiguous() {
            true => Ok(self.as_slice()?.to_vec()),
            false => Ok(self.view::<i64>()?.iter().collect()),
        }
    }

    /// The elements of a short list of floats of any type, such as some scales.
    pub fn to_floats(&self) -> Result<Vec<f32>> {
        self.check_is_short()?;
        with_float!(self.ty, T => Ok(self.view::<T>()?.iter().map(<T as Float>::to_f32).collect()))
    }

    fn check_is_short(&self) -> Result<()> {
        ensure!(self.len() <= 1 << 16, Limit, "a list of settings has shape {:?}", self.shape);
        Ok(())
    }

    /// The one element of a tensor of any rank.
    pub fn item<T: Element>(&self) -> Result<T> {
        ensure!(self.len() == 1, Invalid, "a tensor has shape {:?}, where one value is needed", self.shape);
        Ok(self.as_slice()?[0])
    }

    /// The one element of a tensor of integers of any type.
    pub fn integer(&self) -> Result<i64> {
        with_byte!(self.ty, T => self.item::<T>().map(i64::from), _ => self.item())
    }

    /// The one element of a tensor of floats of any type.
    pub fn float(&self) -> Result<f32> {
        with_float!(self.ty, T => self.item::<T>().map(<T as Float>::to_f32))
    }
}

impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{:?}", self.ty, self.shape)
    }
}
