//! What a model declares about its inputs and outputs.

use std::fmt;

use crate::ElementType;

/// An input or an output of a model. It displays as `x: f32[batch, 3, 224, 224]`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Port {
    pub(crate) name: String,
    pub(crate) element_type: ElementType,
    pub(crate) shape: Option<Vec<Dimension>>,
}

/// The length of one axis of a [`Port`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Dimension {
    /// Always this length.
    Fixed(usize),
    /// Any length. The name may be empty.
    Dynamic(String),
}

impl Port {
    /// Its name in the graph.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The type of its elements.
    pub fn element_type(&self) -> ElementType {
        self.element_type
    }

    /// Its axes, unless the file leaves even their number open.
    pub fn shape(&self) -> Option<&[Dimension]> {
        self.shape.as_deref()
    }

    /// Whether a tensor of this `shape` fits the declared one.
    pub fn admits(&self, shape: &[usize]) -> bool {
        let fits =
            |(axis, &len): (&Dimension, &usize)| !matches!(*axis, Dimension::Fixed(fixed) if fixed != len);
        self.shape().is_none_or(|axes| axes.len() == shape.len() && axes.iter().zip(shape).all(fits))
    }

    /// The shape of one item, if the model fixes all but the first axis.
    pub(crate) fn sample_shape(&self) -> Option<Vec<usize>> {
        let len = |(index, axis): (usize, &Dimension)| match *axis {
            Dimension::Fixed(len) => Some(len),
            Dimension::Dynamic(_) => (index == 0).then_some(1),
        };
        self.shape()?.iter().enumerate().map(len).collect()
    }
}

impl fmt::Display for Port {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.name.escape_debug(), self.element_type)?;
        let Some(axes) = self.shape() else { return Ok(()) };
        write!(f, "[{}]", axes.iter().map(Dimension::to_string).collect::<Vec<_>>().join(", "))
    }
}

impl fmt::Display for Dimension {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Fixed(len) => write!(f, "{len}"),
            Self::Dynamic(name) if name.is_empty() => f.write_str("?"),
            Self::Dynamic(name) => write!(f, "{}", name.escape_debug()),
        }
    }
}
