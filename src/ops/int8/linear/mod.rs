//! The fully connected layer with weights of 8 bits.

mod builder;
mod layer;
mod weights;

use std::fmt;
use std::sync::Arc;

pub use builder::LinearBuilder;

use self::layer::Layer;
use super::{Byte, Input, Output};
use crate::error::Named;
use crate::{Context, Float, Result, Shape, TensorRef};

const NAME: &str = "int8::Linear";

/// A fully connected layer with packed weights of 8 bits: `output = activation(input · weightsᵀ + bias + residual)`.
///
/// It acts on the last axis of an [`Input`] of any rank and strides. A row's values do not depend on the other rows,
/// or on their number. It is immutable, so any number of threads can run it.
///
/// ```
/// use kernlet::ops::int8::Linear;
/// use kernlet::{Context, Tensor, TensorRef};
///
/// let mut cx = Context::new();
/// let weights = TensorRef::new(&[1.0f32, 2.0, 3.0, 4.0, 5.0, 6.0], &[2, 3])?;
/// let linear = Linear::from_floats(weights).float_bias(&[0.5f32, -0.5]).build(&cx)?;
///
/// let input = Tensor::from_slice(&[1.0f32, 0.0, 1.0], &[1, 3])?;
/// let mut output = Tensor::<f32>::zeros(&linear.output_shape(input.shape())?)?;
/// linear.run(&mut cx, &input, &mut output)?;
/// assert!((output.as_slice()[0] - 4.5).abs() < 0.05 && (output.as_slice()[1] - 9.5).abs() < 0.05);
/// # Ok::<(), kernlet::Error>(())
/// ```
///
/// # Inputs of floats
///
/// Bytes give exact sums, and take any [`Output`]. Floats are quantised as the layer runs, and take an output of
/// floats. Each row `x` is rounded to the 256 multiples of `step = (max(x, 0) - min(x, 0)) / 255` that span it, so its
/// product with the weights `w` of an output is within
///
/// ```text
/// 0.501 * step * Σ|w|
/// ```
///
/// of the exact one, unless it leaves the normal range of `f32`. [`from_floats`](Self::from_floats) also moves each
/// weight by up to `0.501 * max|w| / 127`. The errors mostly cancel: for normally distributed values, the two together
/// come to about 1% of a typical result. One large value in a row costs the others their precision.
///
/// A row of zeros gives the bias. A row with a NaN or an infinity gives NaN for every output.
#[derive(Clone)]
pub struct Linear(Arc<Layer>);

impl Linear {
    /// Starts a layer with `weights` of shape `[out_features, in_features]`, as in PyTorch. They may have any
    /// strides, so a [permuted](TensorRef::permute) view serves for ONNX's order.
    pub fn builder<'a, W: Byte>(weights: impl Into<TensorRef<'a, W>>) -> LinearBuilder<'a, W> {
        LinearBuilder::new(weights.into().any())
    }

    /// [`builder`](Self::builder) for floats, which are rounded to integers from -127 to 127, with a scale for each
    /// output. The builder then takes no scales or zero points.
    pub fn from_floats<'a, F: Float>(weights: impl Into<TensorRef<'a, F>>) -> LinearBuilder<'a, i8> {
        LinearBuilder::new(weights.into().any())
    }

    /// The shape of the output for an input of the given shape.
    ///
    /// # Errors
    /// If the last axis does not have the length that the weights take.
    pub fn output_shape(&self, input: &[usize]) -> Result<Shape> {
        self.0.output_shape(input).named(NAME)
    }

    /// `output = activation(input · weightsᵀ + bias)`, for each row of `input`.
    ///
    /// # Errors
    /// - Those of [`output_shape`](Self::output_shape), if `output` has another shape, if a scale is
    ///   [refused](super::Quantization::new), if the [`Output`] does not take the activation or the float bias, or if
    ///   scratch cannot be had.
    /// - For an input of floats: if the output is not of floats, if the layer has an integer
    ///   [bias](LinearBuilder::bias), or if its sums could overflow, which takes more than 33,025 input features.
    pub fn run<'x, 'y>(
        &self,
        cx: &mut Context,
        input: impl Into<Input<'x>>,
        output: impl Into<Output<'y>>,
    ) -> Result<()> {
        self.0.run(cx, input.into(), None, output.into()).named(NAME)
    }

    /// `output = activation(input · weightsᵀ + bias + residual)`, rounded once.
    ///
    /// # Errors
    /// Those of [`run`](Self::run), and if `residual` has another shape than `output`, or a type that the
    /// [`Output`] does not take.
    pub fn run_with_residual<'x, 'r, 'y>(
        &self,
        cx: &mut Context,
        input: impl Into<Input<'x>>,
        residual: impl Into<Input<'r>>,
        output: impl Into<Output<'y>>,
    ) -> Result<()> {
        self.0.run(cx, input.into(), Some(residual.into()), output.into()).named(NAME)
    }
}

impl fmt::Debug for Linear {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [inputs, outputs] = self.0.weights.plan.size();
        f.debug_struct(NAME)
            .field("in_features", &inputs)
            .field("out_features", &outputs)
            .field("activation", &self.0.activation)
            .finish_non_exhaustive()
    }
}
