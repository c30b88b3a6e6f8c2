//! Prepares operators from a checkpoint, following each tensor's shape from the image on.

use std::sync::Arc;

use anyhow::{Result, bail};
use kernlet::ops::{self, Activation, BatchNorm, Linear, Pool2d, Pool2dBuilder};
use kernlet::{Context, Layout, Shape, Tensor};

use crate::folded::Folded;
use crate::network::{IMAGE, Layer, Network, Operator, Part, Value};
use crate::{Checkpoint, IMAGE_SHAPE};

/// PyTorch's default for batch normalisation.
const EPSILON: f32 = 1e-5;

pub struct Builder<'a> {
    pub cx: &'a Context,
    checkpoint: Checkpoint,
    prefix: String,
    layers: Vec<Layer>,
    /// The shape of each [`Value`]: NCHW for the image, and NHWC from there on.
    pub shapes: Vec<Shape>,
}

impl<'a> Builder<'a> {
    pub fn new(cx: &'a Context, checkpoint: Checkpoint) -> Result<(Self, Value)> {
        let shapes = vec![Shape::new(&IMAGE_SHAPE)?];
        Ok((Self { cx, checkpoint, prefix: String::new(), layers: Vec::new(), shapes }, IMAGE))
    }

    /// Puts `prefix` before the names that follow.
    pub fn enter(&mut self, prefix: String) {
        self.prefix = prefix;
    }

    /// `activation(norm(conv(x)))`, where `names` are those of `conv` and `norm`.
    pub fn conv(
        &mut self,
        x: Value,
        names: [&str; 2],
        stride: usize,
        activation: Activation,
    ) -> Result<Value> {
        let conv = self.fold(x, names, stride, activation)?.prepare(self.cx, None)?;
        let y = self.value(conv.output_shape(&self.shapes[x])?);
        self.push_whole(names[0], Operator::Conv(conv), x, y);
        Ok(y)
    }

    /// `y = activation(norm(conv(x)) + y)`: a residual connection, in one pass.
    pub fn conv_onto(&mut self, y: Value, x: Value, names: [&str; 2], activation: Activation) -> Result<()> {
        let conv = self.fold(x, names, 1, activation)?.prepare(self.cx, None)?;
        self.push_whole(names[0], Operator::ConvInPlace(conv), x, y);
        Ok(())
    }

    pub fn pool(&mut self, x: Value, name: &str, pool: Pool2dBuilder) -> Result<Value> {
        let pool = pool.layout(Layout::Nhwc).build()?;
        let y = self.value(pool.output_shape(&self.shapes[x])?);
        self.push_whole(name, Operator::Pool(pool), x, y);
        Ok(y)
    }

    /// Ends the network with a global average and the linear layer called `name`.
    pub fn finish_with_classifier(mut self, x: Value, name: &str) -> Result<Network> {
        let features = self.pool(x, "global_pool", Pool2d::global_average())?;
        let (weights, bias) = (self.take(name, "weight")?, self.take(name, "bias")?);
        let linear = Linear::builder(&weights).bias(&bias).build(self.cx)?;
        let logits = self.value(linear.output_shape(&self.shapes[features])?);
        self.push_whole(name, Operator::Linear(linear), features, logits);
        Ok(self.finish())
    }

    /// Ends the network with the newest value.
    pub fn finish(self) -> Network {
        Network::new(self.layers, self.shapes)
    }

    pub fn fold(
        &mut self,
        x: Value,
        names: [&str; 2],
        stride: usize,
        activation: Activation,
    ) -> Result<Folded> {
        let [conv, norm] = names;
        let mut weights = self.take(conv, "weight")?;
        let [outputs, group_inputs @ (1..), _, _] = weights.shape()[..] else {
            bail!("`{}{conv}.weight` has the shape {:?}", self.prefix, weights.shape());
        };
        let mut bias = vec![0.0; outputs];
        let [scale, shift, mean, variance] =
            ["weight", "bias", "running_mean", "running_var"].map(|part| self.take(norm, part));
        let (scale, shift, mean, variance) = (scale?, shift?, mean?, variance?);
        let norm =
            BatchNorm::new(scale.as_slice(), shift.as_slice(), mean.as_slice(), variance.as_slice(), EPSILON);
        ops::fold_batch_norm(weights.as_mut_slice(), &mut bias, norm)?;

        let shape = &self.shapes[x];
        let (input_layout, channels, input_size) = match x {
            IMAGE => (Layout::Nchw, shape[1], [shape[2], shape[3]]),
            _ => (Layout::Nhwc, shape[3], [shape[1], shape[2]]),
        };
        let (name, groups) = (self.name(conv), channels / group_inputs);
        Ok(Folded { name, weights, bias, groups, stride, activation, input_layout, input_size })
    }

    fn name(&self, layer: &str) -> String {
        format!("{}{layer}", self.prefix)
    }

    fn take(&mut self, layer: &str, part: &str) -> Result<Tensor<f32>> {
        self.checkpoint.take(&format!("{}{layer}.{part}", self.prefix))
    }

    pub fn value(&mut self, shape: Shape) -> Value {
        self.shapes.push(shape);
        self.shapes.len() - 1
    }

    pub fn push(&mut self, name: &str, operator: Arc<Operator>, input: Part, output: Part) {
        self.layers.push(Layer { name: name.to_string(), operator, input, output });
    }

    fn push_whole(&mut self, name: &str, operator: Operator, input: Value, output: Value) {
        let [input, output] = [input, output].map(|value| Part { value, rows: None });
        self.push(&self.name(name), Arc::new(operator), input, output);
    }
}
