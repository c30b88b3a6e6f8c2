//! The fully connected layer.

use std::fmt;
use std::sync::Arc;

use kernlet_kernels as kernels;
use kernlet_kernels::base::{Addend, Fusion};
use kernlet_kernels::matmul::WeightLayout;

use super::Activation;
use super::conv::{OutputScaling, check_smallest_weight, is_vector_of};
use super::matmul::batch::{Factor, Multiplication};
use crate::aligned::Aligned;
use crate::error::{Named, ensure};
use crate::tensor::{AnyMut, AnyRef, Images};
use crate::{Context, Float, Layout, Result, Shape, TensorMut, TensorRef};

/// A fully connected layer with packed weights: `output = activation(input · weightsᵀ + bias + residual)`.
///
/// It acts on the last axis of an input of any rank and element type, and accumulates in `f32`. The weights
/// keep their type, so `f16` and `bf16` take half the memory, and half the time where there are few rows.
/// A row's values do not depend on the other rows, or on their number.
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
#[derive(Clone)]
pub struct Linear {
    layout: WeightLayout,
    packed: Arc<Aligned<u8>>,
    activation: kernels::base::Activation,
    scaling: Option<OutputScaling>,
}

/// The settings of a [`Linear`].
#[derive(Clone)]
#[must_use = "call `build` to get the operator"]
pub struct LinearBuilder<'a> {
    weights: AnyRef<'a>,
    bias: Option<AnyRef<'a>>,
    activation: Activation,
    output_scale: Option<AnyRef<'a>>,
    output_shift: Option<AnyRef<'a>>,
    smallest_weight: f32,
}

impl<'a> LinearBuilder<'a> {
    /// One value for each output feature, of any element type. The default is none.
    pub fn bias<B: Float>(self, bias: impl Into<TensorRef<'a, B>>) -> Self {
        Self { bias: Some(bias.into().any()), ..self }
    }

    /// The function applied to each result. The default is none.
    pub fn activation(self, activation: Activation) -> Self {
        Self { activation, ..self }
    }

    /// Multiplies each result after the activation: one value, or one for each output feature, of any
    /// element type. The default is 1.
    pub fn output_scale<S: Float>(self, values: impl Into<TensorRef<'a, S>>) -> Self {
        Self { output_scale: Some(values.into().any()), ..self }
    }

    /// Is added to each result after the [scale](Self::output_scale), and given like it. The default is 0.
    pub fn output_shift<S: Float>(self, values: impl Into<TensorRef<'a, S>>) -> Self {
        Self { output_shift: Some(values.into().any()), ..self }
    }

    /// As [`ConvBuilder::zero_weights_below`](super::ConvBuilder::zero_weights_below). The default
    /// is 0, which keeps all.
    pub fn zero_weights_below(self, magnitude: f32) -> Self {
        Self { smallest_weight: magnitude, ..self }
    }

    /// Checks the settings and packs the weights, as [`ConvBuilder::build`](super::ConvBuilder::build)
    /// does. It takes no memory beside the packed weights.
    ///
    /// # Errors
    /// If the weights do not have two axes or are empty, if the bias, the scale or the shift has another
    /// length, if the smallest weight is negative or NaN, or if the memory cannot be had.
    pub fn build(self, cx: &Context) -> Result<Linear> {
        self.prepare(cx).named("Linear")
    }

    fn prepare(self, cx: &Context) -> Result<Linear> {
        let (shape, smallest) = (*self.weights.shape(), self.smallest_weight);
        ensure!(
            shape.len() == 2 && shape.elements() > 0,
            Shape,
            "weights have shape {shape:?}, but need [out_features, in_features], neither of them 0"
        );
        let (outputs, inputs, activation) = (shape[0], shape[1], self.activation.checked()?);
        check_smallest_weight(smallest)?;
        let bias = self.bias.map(|bias| {
            let shape = bias.shape();
            ensure!(
                is_vector_of(shape, outputs),
                Shape,
                "bias has shape {shape:?}, but there are {outputs} output features{}",
                transposition_advice(shape.elements() == inputs && inputs != outputs)
            );
            matrix(bias, [1, outputs])
        });
        let (weights, bias) = (matrix(self.weights.permute(&[1, 0])?, [inputs, outputs])?, bias.transpose()?);

        let scaling = OutputScaling::new([self.output_scale, self.output_shift], outputs, "features")?;

        let layout = WeightLayout::new(cx.kernel_target(), self.weights.dtype(), [inputs, outputs]);
        let mut packed = Aligned::zeros_in_huge_pages(layout.bytes())?;
        layout.pack(weights.get(0), bias.as_ref().map(|bias| bias.get(0)), smallest, &mut packed);
        Ok(Linear { layout, packed: Arc::new(packed), activation, scaling })
    }
}

fn matrix(tensor: AnyRef<'_>, [rows, columns]: [usize; 2]) -> Result<Images<'_>> {
    Images::new("a matrix", tensor.reshape(&[1, 1, rows, columns])?, Layout::Nhwc, [1, columns, 1, rows])
}

/// The output's shape, for a layer of so many inputs and outputs.
pub(super) fn shape_for([inputs, outputs]: [usize; 2], input: &[usize]) -> Result<Shape> {
    ensure!(
        input.last() == Some(&inputs),
        Shape,
        "input has shape {input:?}, but the weights take a last axis of {inputs}{}",
        transposition_advice(input.last() == Some(&outputs))
    );
    Shape::new(input)?;
    Shape::new(&input[..input.len() - 1])?.followed_by(&[outputs])
}

fn transposition_advice(would_fit: bool) -> &'static str {
    match would_fit {
        true => {
            ". Are the weights transposed? They must be [out_features, in_features], so try `permute(&[1, 0])`"
        }
        false => "",
    }
}

impl Linear {
    /// Starts a layer with `weights` of shape `[out_features, in_features]`, as in PyTorch. They may have
    /// any element type and any strides, so a [permuted](TensorRef::permute) view serves for ONNX's order,
    /// and is packed as fast.
    pub fn builder<'a, W: Float>(weights: impl Into<TensorRef<'a, W>>) -> LinearBuilder<'a> {
        let weights = weights.into().any();
        LinearBuilder {
            weights,
            bias: None,
            activation: Activation::none(),
            output_scale: None,
            output_shift: None,
            smallest_weight: 0.0,
        }
    }

    /// The shape of the output for an input of the given shape.
    ///
    /// # Errors
    /// If the last axis does not have the length that the weights take.
    pub fn output_shape(&self, input: &[usize]) -> Result<Shape> {
        shape_for(self.layout.size(), input).named("Linear")
    }

    /// `output = activation(input · weightsᵀ + bias)`, for each row of `input`.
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
        self.apply(cx, input.into().any(), Addend::None, output.into().any()).named("Linear")
    }

    /// `output = activation(input · weightsᵀ + bias + residual)`.
    ///
    /// # Errors
    /// Those of [`run`](Self::run), and if `residual` has another shape than `output`.
    pub fn run_with_residual<'x, 'r, 'y, T: Float>(
        &self,
        cx: &mut Context,
        input: impl Into<TensorRef<'x, T>>,
        residual: impl Into<TensorRef<'r, T>>,
        output: impl Into<TensorMut<'y, T>>,
    ) -> Result<()> {
        let residual = Addend::Tensor(residual.into().any());
        self.apply(cx, input.into().any(), residual, output.into().any()).named("Linear")
    }

    /// `output = activation(input · weightsᵀ + bias + output)`: the residual is the output's old contents.
    ///
    /// # Errors
    /// Those of [`run`](Self::run).
    pub fn run_in_place<'x, 'y, T: Float>(
        &self,
        cx: &mut Context,
        input: impl Into<TensorRef<'x, T>>,
        output: impl Into<TensorMut<'y, T>>,
    ) -> Result<()> {
        self.apply(cx, input.into().any(), Addend::Output, output.into().any()).named("Linear")
    }

    fn apply(
        &self,
        cx: &mut Context,
        mut input: AnyRef<'_>,
        mut addend: Addend<AnyRef<'_>>,
        mut output: AnyMut<'_>,
    ) -> Result<()> {
        let (shape, expected) = (output.shape(), shape_for(self.layout.size(), input.shape())?);
        ensure!(*shape == expected, Shape, "output has shape {shape:?}, but must have {expected:?}");
        let mut is_contiguous = input.is_contiguous() && output.is_contiguous();
        if let Addend::Tensor(residual) = addend {
            let shape = residual.shape();
            ensure!(*shape == expected, Shape, "residual has shape {shape:?}, but must have {expected:?}");
            is_contiguous &= residual.is_contiguous();
        }
        if expected.elements() == 0 {
            return Ok(());
        }
        if is_contiguous || expected.len() == 1 {
            let [inputs, outputs] = self.layout.size();
            let rows = expected[..expected.len() - 1].iter().product();
            (input, output) = (input.reshape(&[rows, inputs])?, output.reshape(&[rows, outputs])?);
            if let Addend::Tensor(residual) = &mut addend {
                *residual = residual.reshape(&[rows, outputs])?;
            }
        }
        let right = Factor::Weights(&self.layout, &self.packed);
        let fusion = Fusion {
            scale_shift: self.scaling.as_ref().map(OutputScaling::values),
            ..self.activation.into()
        };
        Multiplication { left: input, right, addend, fusion }.run(cx, output)
    }
}

impl fmt::Debug for Linear {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [inputs, outputs] = self.layout.size();
        f.debug_struct("Linear")
            .field("in_features", &inputs)
            .field("out_features", &outputs)
            .field("weights", &self.layout.dtype())
            .field("activation", &self.activation)
            .finish_non_exhaustive()
    }
}

impl fmt::Debug for LinearBuilder<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LinearBuilder").field("weights", self.weights.shape()).finish_non_exhaustive()
    }
}
