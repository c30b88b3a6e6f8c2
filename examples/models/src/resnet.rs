//! ResNet-18 (He et al., 2015).

use std::mem;

use anyhow::{Context as _, Result, ensure};
use kernlet::ops::{self, Activation, BatchNorm, Conv2d, Linear, Padding, Pool2d};
use kernlet::{Context, Layout, Tensor, TensorRef};

use crate::{Checkpoint, IMAGE_SHAPE};

/// PyTorch's default for batch normalisation.
const EPSILON: f32 = 1e-5;

/// A prepared ResNet-18. After its first run it allocates nothing.
pub struct Network {
    stem: Conv2d,
    max_pool: Pool2d,
    blocks: Vec<Block>,
    average_pool: Pool2d,
    classifier: Linear,
    /// The layers take turns to use these, so that they stay in cache.
    buffers: [Tensor<f32>; 3],
}

/// `relu(second(first(x)) + shortcut(x))`, where the shortcut is `x` itself unless the block halves the image.
struct Block {
    first: Conv2d,
    second: Conv2d,
    shortcut: Option<Conv2d>,
}

/// Prepares timm's `resnet18`: packs its weights for the target of `cx`.
pub fn resnet18(cx: &Context, checkpoint: Checkpoint) -> Result<Network> {
    let (relu, none) = (Activation::relu(), Activation::none());
    let mut layers = Layers { cx, checkpoint, prefix: String::new() };
    // The stem reads NCHW. Every convolution writes NHWC, in which the others run fastest.
    let stem = layers.conv(["conv1", "bn1"], Layout::Nchw, IMAGE_SHAPE[3], 2, relu)?;
    let max_pool =
        Pool2d::max([3, 3]).stride([2, 2]).padding(Padding::all(1)).layout(Layout::Nhwc).build()?;
    let average_pool = Pool2d::global_average().layout(Layout::Nhwc).build()?;
    let (weights, bias) = (layers.take("fc", "weight")?, layers.take("fc", "bias")?);
    let classifier = Linear::builder(&weights).bias(&bias).build(cx)?;

    let (mut blocks, mut side) = (Vec::new(), IMAGE_SHAPE[3] / 4);
    for stage in 1..=4 {
        for block in 0..2 {
            layers.prefix = format!("layer{stage}.{block}.");
            let stride = if stage > 1 && block == 0 { 2 } else { 1 };
            let first = layers.conv(["conv1", "bn1"], Layout::Nhwc, side, stride, relu)?;
            let shortcut = (stride > 1)
                .then(|| layers.conv(["downsample.0", "downsample.1"], Layout::Nhwc, side, stride, none))
                .transpose()?;
            side /= stride;
            let second = layers.conv(["conv2", "bn2"], Layout::Nhwc, side, 1, relu)?;
            blocks.push(Block { first, second, shortcut });
        }
    }
    Ok(Network { stem, max_pool, blocks, average_pool, classifier, buffers: Default::default() })
}

impl Network {
    /// The logits for an image of [`IMAGE_SHAPE`].
    pub fn run(&mut self, cx: &mut Context, image: &[f32]) -> Result<&[f32]> {
        let [x, branch, spare] = &mut self.buffers;
        convolve(cx, &self.stem, TensorRef::new(image, &IMAGE_SHAPE)?, branch)?;
        pool(cx, &self.max_pool, branch.view(), x)?;
        let (mut x, mut spare) = (x, spare);
        for Block { first, second, shortcut } in &self.blocks {
            convolve(cx, first, x.view(), branch)?;
            if let Some(shortcut) = shortcut {
                convolve(cx, shortcut, x.view(), spare)?;
                mem::swap(&mut x, &mut spare);
            }
            // The convolution, the residual sum and the ReLU are one pass over `x`.
            second.run_in_place(cx, branch.view(), x.view_mut())?;
        }
        pool(cx, &self.average_pool, x.view(), branch)?;
        x.resize(&self.classifier.output_shape(branch.shape())?)?;
        self.classifier.run(cx, branch.view(), x.view_mut())?;
        Ok(x.as_slice())
    }
}

fn convolve(cx: &mut Context, conv: &Conv2d, x: TensorRef<'_, f32>, y: &mut Tensor<f32>) -> Result<()> {
    y.resize(&conv.output_shape(x.shape())?)?;
    Ok(conv.run(cx, x, y.view_mut())?)
}

fn pool(cx: &mut Context, pool: &Pool2d, x: TensorRef<'_, f32>, y: &mut Tensor<f32>) -> Result<()> {
    y.resize(&pool.output_shape(x.shape())?)?;
    Ok(pool.run(cx, x, y.view_mut())?)
}

/// Prepares operators from the tensors whose names start with `prefix`.
struct Layers<'a> {
    cx: &'a Context,
    checkpoint: Checkpoint,
    prefix: String,
}

impl Layers<'_> {
    fn take(&mut self, layer: &str, part: &str) -> Result<Tensor<f32>> {
        self.checkpoint.take(&format!("{}{layer}.{part}", self.prefix))
    }

    /// `activation(norm(conv(x)))` as one operator, for a square `x` in `layout`, padded by half a window.
    fn conv(
        &mut self,
        [conv, norm]: [&str; 2],
        layout: Layout,
        side: usize,
        stride: usize,
        activation: Activation,
    ) -> Result<Conv2d> {
        let name = format!("{}{conv}", self.prefix);
        let mut weights = self.take(conv, "weight")?;
        ensure!(weights.shape().len() == 4, "`{name}.weight` has the shape {:?}", weights.shape());
        let (mut bias, window) = (vec![0.0; weights.shape()[0]], weights.shape()[2]);
        let [scale, shift, mean, variance] =
            ["weight", "bias", "running_mean", "running_var"].map(|part| self.take(norm, part));
        let (scale, shift, mean, variance) = (scale?, shift?, mean?, variance?);
        let norm =
            BatchNorm::new(scale.as_slice(), shift.as_slice(), mean.as_slice(), variance.as_slice(), EPSILON);
        ops::fold_batch_norm(weights.as_mut_slice(), &mut bias, norm)?;
        Conv2d::builder(&weights)
            .bias(&bias)
            .stride([stride; 2])
            .padding(Padding::all(window / 2))
            .layout(layout)
            .output_layout(Layout::Nhwc)
            .activation(activation)
            .input_size_hint([side; 2])
            .build(self.cx)
            .context(name)
    }
}
