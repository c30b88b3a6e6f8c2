//! The results of a run.

use std::ops::Deref;
use std::sync::Arc;

use kernlet::TensorRef;

use crate::error::{ensure, error};
use crate::value::Value;
use crate::{Element, ElementType, Result};

/// A run's outputs, in the model's order. It dereferences to a slice.
///
/// They may outlive the runner, and later runs leave them alone. Dropping them lets it reuse their memory.
#[derive(Clone, Debug)]
pub struct Outputs(pub(crate) Vec<Output>);

/// A contiguous tensor that a run has computed.
#[derive(Clone, Debug)]
pub struct Output {
    pub(crate) name: Arc<str>,
    pub(crate) value: Value,
}

impl Outputs {
    /// The output called `name`.
    ///
    /// # Errors
    /// If there is none. The message lists the names.
    pub fn by_name(&self, name: &str) -> Result<&Output> {
        let names = || self.iter().map(Output::name).collect::<Vec<_>>();
        let output = self.iter().find(|output| output.name() == name);
        output.ok_or_else(|| error!(Input, "the model has no output {name:?}, but {:?}", names()))
    }
}

impl Deref for Outputs {
    type Target = [Output];

    fn deref(&self) -> &[Output] {
        &self.0
    }
}

impl IntoIterator for Outputs {
    type Item = Output;
    type IntoIter = std::vec::IntoIter<Output>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

impl<'a> IntoIterator for &'a Outputs {
    type Item = &'a Output;
    type IntoIter = std::slice::Iter<'a, Output>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl Output {
    /// Its name in the graph.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The type of its elements.
    pub fn element_type(&self) -> ElementType {
        self.value.ty()
    }

    /// The lengths of its axes.
    pub fn shape(&self) -> &[usize] {
        self.value.shape()
    }

    /// Its elements, in row-major order.
    ///
    /// # Errors
    /// Unless they are [held as](ElementType::held_as) `T`.
    pub fn as_slice<T: Element>(&self) -> Result<&[T]> {
        let (name, held) = (self.name(), self.element_type().held_as());
        ensure!(held == T::TYPE, Input, "output {name:?} is held as {held}, and not as {}", T::TYPE);
        self.value.as_slice()
    }

    /// A view, for kernlet's operators or for another run.
    ///
    /// # Errors
    /// Those of [`as_slice`](Self::as_slice), or if there are more than six axes.
    pub fn view<T: Element>(&self) -> Result<TensorRef<'_, T>> {
        Ok(TensorRef::new(self.as_slice()?, self.shape())?)
    }
}
