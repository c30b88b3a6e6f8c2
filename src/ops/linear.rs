//! The fully connected layer, as a pointwise convolution over a row of pixels.

use kernlet_kernels::base::Addend;

use super::{Activation, Conv2d, Conv2dBuilder};
use crate::error::{Named, ensure};
use crate::tensor::{AnyMut, AnyRef, MAX_RANK};
use crate::{Context, Float, Layout, Result, Shape, TensorMut, TensorRef};

/// A fully connected layer with packed weights: `output = activation(input · weightsᵀ + bias)`.
///
/// It acts on the last axis of an input of any rank and element type, and accumulates in `f32`.
///
/// ```
/// use kernlet::{Context, TensorRef, ops::Linear};
///
/// let mut cx = Context::new();
/// let weights = TensorRef::new(&[1.0f32, 2.0, 3.0, 4.0, 5.0, 6.0], &[2, 3])?;
/// let linear = Linear::builder(weights).bias(&[0.5f32, -0.5]).build(&cx)?;
///
/// let mut output = [0.0f32; 2];
/// linear.run(&mut cx, &[1.0, 0.0, 1.0], &mut output)?;
/// assert_eq!(output, [4.5, 9.5]);
/// # Ok::<(), kernlet::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Linear {
    conv: Conv2d,
    in_features: usize,
    out_features: usize,
}

/// The settings of a [`Linear`].
#[derive(Clone, Debug)]
#[must_use = "call `build` to get the operator"]
pub struct LinearBuilder<'a> {
    conv: Conv2dBuilder<'a>,
    shape: Shape,
}

impl<'a> LinearBuilder<'a> {
    /// One value for each output feature, of any element type. The default is none.
    pub fn bias<B: Float>(self, bias: impl Into<TensorRef<'a, B>>) -> Self {
        Self { conv: self.conv.bias(bias), ..self }
    }

    /// The function applied to each result. The default is none.
    pub fn activation(self, activation: Activation) -> Self {
        Self { conv: self.conv.activation(activation), ..self }
    }

    /// As [`Conv2dBuilder::zero_weights_below`]. The default is 0, which keeps all.
    pub fn zero_weights_below(self, magnitude: f32) -> Self {
        Self { conv: self.conv.zero_weights_below(magnitude), ..self }
    }

    /// Checks the settings and packs the weights, as [`Conv2dBuilder::build`] does.
    ///
    /// # Errors
    /// If the weights do not have two axes or are empty, if the bias has another length, if the
    /// smallest weight is negative or NaN, or if the memory cannot be had.
    pub fn build(self, cx: &Context) -> Result<Linear> {
        let shape = self.shape;
        ensure!(
            shape.len() == 2 && shape.elements() > 0,
            Shape,
            "Linear: weights have shape {shape:?}, but need [out_features, in_features], neither of them 0"
        );
        let conv = self
            .conv
            .layout(Layout::Nhwc)
            .with_weights(|weights| weights.reshape(&[shape[0], shape[1], 1, 1]));
        let conv = conv.and_then(|conv| conv.prepare(cx)).named("Linear")?;
        Ok(Linear { conv, in_features: shape[1], out_features: shape[0] })
    }
}

impl Linear {
    /// Starts a layer with `weights` of shape `[out_features, in_features]`, as in PyTorch. They may have
    /// any element type and any strides, so a [permuted](TensorRef::permute) view serves for the other order.
    pub fn builder<'a, W: Float>(weights: impl Into<TensorRef<'a, W>>) -> LinearBuilder<'a> {
        let weights = weights.into().any();
        LinearBuilder { conv: Conv2dBuilder::new(weights), shape: *weights.shape() }
    }

    /// The shape of the output for an input of the given shape.
    ///
    /// # Errors
    /// If the last axis does not have the length that the weights take.
    pub fn output_shape(&self, input: &[usize]) -> Result<Shape> {
        let features = self.in_features;
        ensure!(
            input.last() == Some(&features),
            Shape,
            "Linear: input has shape {input:?}, but the weights take a last axis of {features}"
        );
        let rank = Shape::new(input).named("Linear")?.len();
        let mut dims = [self.out_features; MAX_RANK];
        dims[..rank - 1].copy_from_slice(&input[..rank - 1]);
        Shape::new(&dims[..rank]).named("Linear")
    }

    /// Applies the layer to each row of `input`.
    ///
    /// # Errors
    /// Those of [`output_shape`](Self::output_shape), if `output` has another shape, or if scratch
    /// cannot be had.
    pub fn run<'x, 'y, T: Float>(
        &self,
        cx: &mut Context,
        input: impl Into<TensorRef<'x, T>>,
        output: impl Into<TensorMut<'y, T>>,
    ) -> Result<()> {
        let (input, output) = (input.into().any(), output.into().any());
        let (shape, expected) = (output.shape(), self.output_shape(input.shape())?);
        ensure!(*shape == expected, Shape, "Linear: output has shape {shape:?}, but must have {expected:?}");
        self.apply(cx, input, output).named("Linear")
    }

    fn apply(&self, cx: &mut Context, input: AnyRef<'_>, mut output: AnyMut<'_>) -> Result<()> {
        let shape = *input.shape();
        let leading = &shape[..shape.len() - 1];
        // Axes whose length is 1 drop out, and up to three others become batch, height and width.
        let mut image = [1, 1, leading.iter().product()];
        if !(input.is_contiguous() && output.is_contiguous()) {
            let mut long = (0..leading.len()).filter(|&axis| leading[axis] > 1).rev();
            image.iter_mut().rev().for_each(|len| *len = long.next().map_or(1, |axis| leading[axis]));
            if let Some(axis) = long.next() {
                return (0..leading[axis]).try_for_each(|at| {
                    self.apply(
                        cx,
                        input.narrow(axis, at..at + 1)?,
                        output.reborrow().narrow(axis, at..at + 1)?,
                    )
                });
            }
        }
        let [batch, height, width] = image;
        let input = input.reshape(&[batch, height, width, self.in_features])?;
        let output = output.reshape(&[batch, height, width, self.out_features])?;
        if width == 0 { Ok(()) } else { self.conv.convolve(cx, input, Addend::None, output) }
    }
}
