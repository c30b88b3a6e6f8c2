//! Prepares operators from a checkpoint, following each tensor's shape from the image on.

use anyhow::{Context as _, Result, bail};
use kernlet::ops::{self, Activation, BatchNorm, Conv2d, Linear, Padding, Pool2d, Pool2dBuilder};
use kernlet::{Context, Layout, Shape, Tensor};

use crate::network::{IMAGE, Layer, Network, Operator, Value};
use crate::{Checkpoint, IMAGE_SHAPE};

/// PyTorch's default for batch normalisation.
const EPSILON: f32 = 1e-5;

pub struct Builder<'a> {
    cx: &'a Context,
    checkpoint: Checkpoint,
    prefix: String,
    layers: Vec<Layer>,
    /// The shape of each [`Value`]: NCHW for the image, and NHWC from there on.
    shapes: Vec<Shape>,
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
        let conv = self.prepare_conv(x, names, stride, activation)?;
        let y = self.value(conv.output_shape(&self.shapes[x])?);
        self.push(names[0], Operator::Conv(conv), x, y);
        Ok(y)
    }

    /// `y = activation(norm(conv(x)) + y)`: a residual connection, in one pass.
    pub fn conv_onto(&mut self, y: Value, x: Value, names: [&str; 2], activation: Activation) -> Result<()> {
        let conv = self.prepare_conv(x, names, 1, activation)?;
        self.push(names[0], Operator::ConvInPlace(conv), x, y);
        Ok(())
    }

    pub fn pool(&mut self, x: Value, name: &str, pool: Pool2dBuilder) -> Result<Value> {
        let pool = pool.layout(Layout::Nhwc).build()?;
        let y = self.value(pool.output_shape(&self.shapes[x])?);
        self.push(name, Operator::Pool(pool), x, y);
        Ok(y)
    }

    /// Ends the network with a global average and the linear layer called `name`.
    pub fn finish_with_classifier(mut self, x: Value, name: &str) -> Result<Network> {
        let features = self.pool(x, "global_pool", Pool2d::global_average())?;
        let (weights, bias) = (self.take(name, "weight")?, self.take(name, "bias")?);
        let linear = Linear::builder(&weights).bias(&bias).build(self.cx)?;
        let logits = self.value(linear.output_shape(&self.shapes[features])?);
        self.push(name, Operator::Linear(linear), features, logits);
        Ok(Network::new(self.layers, self.shapes))
    }

    fn prepare_conv(
        &mut self,
        x: Value,
        names: [&str; 2],
        stride: usize,
        activation: Activation,
    ) -> Result<Conv2d> {
        let [conv, norm] = names;
        let mut weights = self.take(conv, "weight")?;
        let [outputs, group_inputs @ (1..), window, _] = weights.shape()[..] else {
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
        let (layout, channels, size) = match x {
            IMAGE => (Layout::Nchw, shape[1], [shape[2], shape[3]]),
            _ => (Layout::Nhwc, shape[3], [shape[1], shape[2]]),
        };
        Conv2d::builder(&weights)
            .bias(&bias)
            .groups(channels / group_inputs)
            .stride([stride, stride])
            .padding(Padding::all(window / 2))
            .layout(layout)
            .output_layout(Layout::Nhwc)
            .activation(activation)
            .input_size_hint(size)
            .build(self.cx)
            .with_context(|| format!("{}{conv}", self.prefix))
    }

    fn take(&mut self, layer: &str, part: &str) -> Result<Tensor<f32>> {
        self.checkpoint.take(&format!("{}{layer}.{part}", self.prefix))
    }

    fn value(&mut self, shape: Shape) -> Value {
        self.shapes.push(shape);
        self.shapes.len() - 1
    }

    fn push(&mut self, name: &str, operator: Operator, input: Value, output: Value) {
        self.layers.push(Layer { name: format!("{}{name}", self.prefix), operator, input, output });
    }
}
