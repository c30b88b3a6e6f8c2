//! What an operator runs with: kernlet's context, and memory for its results.

use std::sync::Arc;

use kernlet::{Context, TensorMut};

use crate::element::with_byte;
use crate::value::{Joint, Pool, Value};
use crate::{Element, ElementType, Result};

/// A rehearsal still computes tensors this small, since a shape may follow from them.
const REHEARSED_ELEMENTS: usize = 64;

pub(crate) struct Env<'a> {
    pub cx: &'a mut Context,
    pub pool: &'a Arc<Pool>,
    /// Whether this run only finds out the shapes, while the model is loaded.
    pub is_rehearsal: bool,
    /// What is left to [spend](Self::spend).
    pub allowance: usize,
    /// The concatenation that the running node's result goes into, and as which part.
    pub destination: Option<(Box<Joint>, usize)>,
}

impl<'a> Env<'a> {
    pub fn new(cx: &'a mut Context, pool: &'a Arc<Pool>) -> Self {
        Self { cx, pool, is_rehearsal: false, allowance: 0, destination: None }
    }

    /// Whether loading can still afford optional work on this many `bytes`, which are then counted off. All of
    /// a model's graphs share one allowance, since a short file could otherwise ask for any amount of work.
    pub fn spend(&mut self, bytes: usize) -> bool {
        self.allowance.checked_sub(bytes).map(|left| self.allowance = left).is_some()
    }

    /// A contiguous tensor of unspecified values.
    pub fn allocate(&mut self, ty: ElementType, shape: &[usize]) -> Result<Value> {
        Value::new(self.pool, ty, shape)
    }

    /// The same, with the axes lying in `order`, from the coarsest to the finest. It has gaps if it is the
    /// part of a [destination](Self::destination).
    pub fn allocate_in_order(&mut self, ty: ElementType, shape: &[usize], order: &[usize]) -> Result<Value> {
        let part = self
            .destination
            .as_mut()
            .and_then(|(joint, index)| joint.lend(self.pool, *index, ty, shape, order));
        part.map_or_else(|| Value::in_order(self.pool, ty, shape, order), Ok)
    }

    /// The same, with the type of `other`, and with its order if the ranks are equal.
    pub fn allocate_like(&mut self, other: &Value, shape: &[usize]) -> Result<Value> {
        match other.rank() == shape.len() {
            true => self.allocate_in_order(other.ty(), shape, &other.order()),
            false => self.allocate(other.ty(), shape),
        }
    }

    /// A contiguous tensor of these `elements`, which fill `shape`.
    pub fn tensor<T: Element>(&mut self, shape: &[usize], elements: &[T]) -> Result<Value> {
        let mut value = self.allocate(T::TYPE, shape)?;
        value.as_mut_slice()?.copy_from_slice(elements);
        Ok(value)
    }

    /// Whether the elements of `output` matter. An operator need not compute them otherwise.
    pub fn needs(&self, output: &Value) -> bool {
        output.len() > 0 && (!self.is_rehearsal || output.len() <= REHEARSED_ELEMENTS)
    }

    /// Lets one of kernlet's operators write `output`, if it is [needed](Self::needs).
    pub fn write<T: Element>(
        &mut self,
        mut output: Value,
        operator: impl FnOnce(&mut Context, TensorMut<'_, T>) -> Result<()>,
    ) -> Result<Value> {
        if self.needs(&output) {
            operator(self.cx, output.view_mut()?)?;
        }
        Ok(output)
    }

    /// A contiguous and writable copy.
    pub fn copy(&mut self, value: &Value) -> Result<Value> {
        let mut copy = self.allocate(value.ty(), value.shape())?;
        if self.needs(&copy) {
            copy.copy_from(self.cx, value)?;
        }
        Ok(copy)
    }

    /// `value`, or else a contiguous copy.
    pub fn contiguous(&mut self, value: Value) -> Result<Value> {
        if value.is_contiguous() { Ok(value) } else { self.copy(&value) }
    }

    /// A view with another shape, or else a copy.
    pub fn reshape(&mut self, value: Value, shape: &[usize]) -> Result<Value> {
        match value.try_reshape(shape)? {
            Some(view) => Ok(view),
            None => Ok(self.copy(&value)?.try_reshape(shape)?.expect("a copy is contiguous")),
        }
    }

    /// A tensor of type `ty` with `formula` of each element. This is for integers and booleans.
    pub fn map<A: Element, Y: Element>(
        &mut self,
        a: Value,
        ty: ElementType,
        formula: impl Fn(A) -> Y,
    ) -> Result<Value> {
        let a = self.readable_as::<A>(a)?;
        let (mut y, a) = (self.allocate(ty.computed_as::<Y>(), a.shape())?, self.contiguous(a)?);
        if self.needs(&y) {
            y.as_mut_slice()?.iter_mut().zip(a.as_slice()?).for_each(|(y, &a)| *y = formula(a));
        }
        self.narrowed(y, ty)
    }

    /// `x` for a formula that takes `T`. Arithmetic on bytes is rare, so formulas on `i64` serve them too.
    pub fn readable_as<T: Element>(&mut self, x: Value) -> Result<Value> {
        if T::TYPE == ElementType::I64 { self.widened(x) } else { Ok(x) }
    }

    fn widened(&mut self, x: Value) -> Result<Value> {
        with_byte!(x.ty(), T => self.map(x, ElementType::I64, |x: T| i64::from(x)), _ => Ok(x))
    }

    /// The results `y` of a formula as the type `ty`, which was [computed as](ElementType::computed_as) theirs.
    pub fn narrowed(&mut self, y: Value, ty: ElementType) -> Result<Value> {
        if y.ty() == ty {
            return Ok(y);
        }
        with_byte!(ty, T => self.map(y, ty, |y: i64| y as T))
    }
}
