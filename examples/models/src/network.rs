//! Runs prepared operators in order, over a few buffers that they take turns to use.

use anyhow::Result;
use kernlet::ops::{Conv2d, Linear, Pool2d};
use kernlet::{Context, Shape, Tensor, TensorRef};

/// The number of a tensor that flows between layers.
pub type Value = usize;

/// The caller's input, which has no buffer.
pub const IMAGE: Value = 0;

pub enum Operator {
    Conv(Conv2d),
    ConvInPlace(Conv2d),
    Pool(Pool2d),
    Linear(Linear),
}

pub struct Layer {
    pub name: String,
    pub operator: Operator,
    pub input: Value,
    pub output: Value,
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
            let uses = |layer: &Layer| layer.input == value || layer.output == value;
            let (first, last) = (layers.iter().position(uses), layers.iter().rposition(uses));
            *buffer = busy_until.iter().position(|&layer| layer < first).unwrap_or(busy_until.len());
            busy_until.resize(busy_until.len().max(*buffer + 1), None);
            busy_until[*buffer] = last;
        }
        Self { layers, shapes, buffer_of, buffers: vec![Tensor::default(); busy_until.len()] }
    }

    /// The logits for an image of [`IMAGE_SHAPE`](crate::IMAGE_SHAPE).
    pub fn run(&mut self, cx: &mut Context, image: &[f32]) -> Result<&[f32]> {
        self.run_observed(cx, image, |_, _, _| {})
    }

    /// Like [`run`](Self::run), passing each finished layer's name, input shape and output shape on.
    pub fn run_observed(
        &mut self,
        cx: &mut Context,
        image: &[f32],
        mut observe: impl FnMut(&str, &Shape, &Shape),
    ) -> Result<&[f32]> {
        for &Layer { ref name, ref operator, input, output } in &self.layers {
            let (x_shape, y_shape) = (&self.shapes[input], &self.shapes[output]);
            let (x, y) = if input == IMAGE {
                (TensorRef::new(image, x_shape)?, &mut self.buffers[self.buffer_of[output]])
            } else {
                let [x, y] =
                    self.buffers.get_disjoint_mut([self.buffer_of[input], self.buffer_of[output]])?;
                (x.view(), y)
            };
            y.resize(y_shape)?;
            match operator {
                Operator::Conv(conv) => conv.run(cx, x, y),
                Operator::ConvInPlace(conv) => conv.run_in_place(cx, x, y),
                Operator::Pool(pool) => pool.run(cx, x, y),
                Operator::Linear(linear) => linear.run(cx, x, y),
            }?;
            observe(name, x_shape, y_shape);
        }
        Ok(self.buffers[self.buffer_of[self.shapes.len() - 1]].as_slice())
    }
}
