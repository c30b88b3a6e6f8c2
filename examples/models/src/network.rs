//! Runs prepared operators in order, over a few buffers that they take turns to use.

use std::ops::Range;
use std::sync::Arc;

use anyhow::Result;
use kernlet::ops::{Conv2d, Linear, Pool2d};
use kernlet::{Context, Shape, Tensor, TensorRef};

use crate::IMAGE_SHAPE;

/// The number of a tensor that flows between layers.
pub type Value = usize;

/// The caller's input, which has no buffer.
pub const IMAGE: Value = 0;

pub enum Operator {
    Conv(Conv2d),
    ConvInPlace(Conv2d),
    Pool(Pool2d),
    Linear(Linear),
    /// Moves the rows that the next band still needs to the top of their buffer.
    Carry,
}

/// A value, or some rows of it.
pub struct Part {
    pub value: Value,
    pub rows: Option<Range<usize>>,
}

pub struct Layer {
    pub name: String,
    pub operator: Arc<Operator>,
    pub input: Part,
    pub output: Part,
}

/// A prepared network. After its first run it allocates nothing.
pub struct Network {
    layers: Vec<Layer>,
    shapes: Vec<Shape>,
    buffer_of: Vec<usize>,
    buffers: Vec<Tensor<f32>>,
}

impl Network {
    /// Gives each value the first buffer whose content is no longer needed, so that few stay in cache.
    pub(crate) fn new(layers: Vec<Layer>, shapes: Vec<Shape>) -> Self {
        let mut buffer_of = vec![0; shapes.len()];
        // For each buffer, the last layer to use its content.
        let mut busy_until = Vec::new();
        for (value, buffer) in buffer_of.iter_mut().enumerate().skip(IMAGE + 1) {
            let uses = |layer: &Layer| layer.input.value == value || layer.output.value == value;
            let (first, last) = (layers.iter().position(uses), layers.iter().rposition(uses));
            *buffer = busy_until.iter().position(|&layer| layer < first).unwrap_or(busy_until.len());
            busy_until.resize(busy_until.len().max(*buffer + 1), None);
            busy_until[*buffer] = last;
        }
        Self { layers, shapes, buffer_of, buffers: vec![Tensor::default(); busy_until.len()] }
    }

    /// The logits for an image of [`IMAGE_SHAPE`].
    pub fn run(&mut self, cx: &mut Context, image: &[f32]) -> Result<&[f32]> {
        self.run_observed(cx, image, |_, _, _| {})
    }

    /// Like [`run`](Self::run), passing each finished layer's name, input shape and output shape on.
    /// A layer that runs in bands is passed once for each.
    pub fn run_observed(
        &mut self,
        cx: &mut Context,
        image: &[f32],
        mut observe: impl FnMut(&str, &[usize], &[usize]),
    ) -> Result<&[f32]> {
        for Layer { name, operator, input, output } in &self.layers {
            let [from, to] = [input.value, output.value].map(|value| self.buffer_of[value]);
            let shape = &self.shapes[output.value];
            if let (Operator::Carry, Some(rows)) = (&**operator, &input.rows) {
                let row = shape.elements() / shape[1];
                self.buffers[to].as_mut_slice().copy_within(rows.start * row..rows.end * row, 0);
                continue;
            }
            self.buffers[to].resize(shape)?;
            let (x, y, row_axis) = if input.value == IMAGE {
                (TensorRef::new(image, &IMAGE_SHAPE)?, self.buffers[to].view_mut(), 2)
            } else {
                let [x, y] = self.buffers.get_disjoint_mut([from, to])?;
                (x.view(), y.view_mut(), 1)
            };
            let (x, mut y) = match (input.rows.clone(), output.rows.clone()) {
                (Some(read), Some(written)) => (x.narrow(row_axis, read)?, y.narrow(1, written)?),
                _ => (x, y),
            };
            match &**operator {
                Operator::Conv(conv) => conv.run(cx, x, y.view_mut()),
                Operator::ConvInPlace(conv) => conv.run_in_place(cx, x, y.view_mut()),
                Operator::Pool(pool) => pool.run(cx, x, y.view_mut()),
                Operator::Linear(linear) => linear.run(cx, x, y.view_mut()),
                Operator::Carry => Ok(()),
            }?;
            observe(name, x.shape(), y.shape());
        }
        Ok(self.buffers[self.buffer_of[self.shapes.len() - 1]].as_slice())
    }
}
