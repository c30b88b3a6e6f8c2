//! Collecting and checking a convolution's settings.

use std::fmt;

use super::call::Layer;
use super::channel_values::{OutputScaling, contiguous_f32, is_vector_of};
use super::dense::Dense;
use super::depthwise::Depthwise;
use super::hint::WeightsHint;
use super::{Algorithm, Conv2d};
use crate::error::{Named, ensure};
use crate::ops::window::WindowSpec;
use crate::ops::{Activation, Padding};
use crate::tensor::AnyRef;
use crate::{Context, Float, Layout, Result, Tensor, TensorRef};

/// The settings of a [`Conv2d`]. Pairs hold the vertical value, then the horizontal one.
#[derive(Clone)]
#[must_use = "call `build` to get the operator"]
pub struct Conv2dBuilder<'a> {
    weights: AnyRef<'a>,
    bias: Option<AnyRef<'a>>,
    groups: usize,
    spec: WindowSpec,
    layout: Layout,
    output_layout: Option<Layout>,
    input_activation: Activation,
    activation: Activation,
    output_scale: Option<AnyRef<'a>>,
    output_shift: Option<AnyRef<'a>>,
    size_hint: Option<[usize; 2]>,
    direct_only: bool,
    smallest_weight: f32,
}

impl<'a> Conv2dBuilder<'a> {
    pub(super) fn new(weights: AnyRef<'a>) -> Self {
        Self {
            weights,
            bias: None,
            groups: 1,
            spec: WindowSpec::new([1, 1]),
            layout: Layout::default(),
            output_layout: None,
            input_activation: Activation::none(),
            activation: Activation::none(),
            output_scale: None,
            output_shift: None,
            size_hint: None,
            direct_only: false,
            smallest_weight: 0.0,
        }
    }

    /// One value for each output channel, of any element type. The default is none.
    pub fn bias<B: Float>(self, bias: impl Into<TensorRef<'a, B>>) -> Self {
        Self { bias: Some(bias.into().any()), ..self }
    }

    /// Cuts the input and output channels into `groups` that do not meet. The default is 1. With a
    /// group for each input channel, the layer is depthwise.
    pub fn groups(self, groups: usize) -> Self {
        Self { groups, ..self }
    }

    /// The distance between windows. The default is `[1, 1]`.
    pub fn stride(self, stride: [usize; 2]) -> Self {
        Self { spec: WindowSpec { stride, ..self.spec }, ..self }
    }

    /// The distance between a window's taps. The default is `[1, 1]`.
    pub fn dilation(self, dilation: [usize; 2]) -> Self {
        Self { spec: WindowSpec { dilation, ..self.spec }, ..self }
    }

    /// The zeros around the input. The default is none.
    pub fn padding(self, padding: Padding) -> Self {
        Self { spec: WindowSpec { padding, ..self.spec }, ..self }
    }

    /// The layout of the input and the output. The default is NCHW.
    pub fn layout(self, layout: Layout) -> Self {
        Self { layout, ..self }
    }

    /// Another layout for the output and the residual, as for a first layer that reads an NCHW image.
    pub fn output_layout(self, layout: Layout) -> Self {
        Self { output_layout: Some(layout), ..self }
    }

    /// The function applied to each result. The default is none.
    pub fn activation(self, activation: Activation) -> Self {
        Self { activation, ..self }
    }

    /// The function applied to the input first. The default is none.
    ///
    /// It runs in `f32` on copies that stay in cache, so the input is not written, and a half type is not
    /// rounded again. The padding stays zero, and a residual is not activated.
    pub fn input_activation(self, activation: Activation) -> Self {
        Self { input_activation: activation, ..self }
    }

    /// Multiplies each result after the activation: one value, or one for each output channel, of any
    /// element type. The default is 1.
    ///
    /// ```
    /// use kernlet::ops::{Activation, Conv2d};
    /// use kernlet::{Context, Tensor, TensorRef};
    ///
    /// let mut cx = Context::new();
    /// let conv = Conv2d::builder(TensorRef::new(&[1.0f32, -1.0], &[2, 1, 1, 1])?)
    ///     .input_activation(Activation::leaky_relu(0.5))
    ///     .activation(Activation::relu())
    ///     .output_scale(&[10.0f32, 100.0])
    ///     .output_shift(&[1.0f32])
    ///     .build(&cx)?;
    ///
    /// let mut y = Tensor::zeros(&[1, 2, 1, 2])?;
    /// conv.run(&mut cx, TensorRef::new(&[3.0f32, -4.0], &[1, 1, 1, 2])?, &mut y)?;
    /// assert_eq!(y.as_slice(), [31.0, 1.0, 1.0, 201.0]);
    /// # Ok::<(), kernlet::Error>(())
    /// ```
    pub fn output_scale<S: Float>(self, values: impl Into<TensorRef<'a, S>>) -> Self {
        Self { output_scale: Some(values.into().any()), ..self }
    }

    /// Is added to each result after the [scale](Self::output_scale), as [`mul_add`](crate::ops::mul_add)
    /// does it: one value, or one for each output channel, of any element type. The default is 0.
    pub fn output_shift<S: Float>(self, values: impl Into<TensorRef<'a, S>>) -> Self {
        Self { output_shift: Some(values.into().any()), ..self }
    }

    /// The likely height and width of the input, to steer the choice of algorithm. Any size still runs,
    /// though a much smaller one may run slowly. Without a hint, a [Winograd](Conv2d#winograd) layer packs
    /// its weights in two forms, and each call takes the faster.
    pub fn input_size_hint(self, size: [usize; 2]) -> Self {
        Self { size_hint: Some(size), ..self }
    }

    /// Rules out [Winograd's algorithm](Conv2d#winograd). The default is `false`.
    pub fn direct_only(self, direct_only: bool) -> Self {
        Self { direct_only, ..self }
    }

    /// Replaces each weight and bias of a smaller magnitude with zero. The default is 0, which keeps all.
    ///
    /// Weight decay can leave dead filters near 1e-40. Subnormal numbers are computed, not flushed, and
    /// on Intel CPUs a few such filters make the whole layer up to 200 times slower. A `magnitude` of
    /// 1e-20 also keeps the products with ordinary inputs normal.
    pub fn zero_weights_below(self, magnitude: f32) -> Self {
        Self { smallest_weight: magnitude, ..self }
    }

    /// Checks the settings and packs the weights for the target of `cx`. The operator also runs with a
    /// context for another target, though it may then keep to this one.
    ///
    /// # Errors
    /// If the weights do not have four axes or are empty, if `groups` does not divide their first axis,
    /// if the bias, the scale or the shift has another length, if a stride or dilation is zero, if a stride,
    /// a padding or the dilated window is above 2^24, if a clamp has a NaN bound, if the smallest weight is
    /// negative or NaN, or if the memory cannot be had.
    pub fn build(self, cx: &Context) -> Result<Conv2d> {
        self.prepare(cx).named("Conv2d")
    }

    fn prepare(self, cx: &Context) -> Result<Conv2d> {
        let (shape, groups) = (*self.weights.shape(), self.groups);
        ensure!(
            shape.len() == 4 && shape.elements() > 0,
            Shape,
            "weights have shape {shape:?}, but need [out_channels, in_channels / groups, height, width], none of them 0"
        );
        let (out_channels, hint) =
            (shape[0], WeightsHint::new([shape[0], shape[1], shape[2], shape[3]], groups));
        let hint = self.bias.map_or(hint, |bias| hint.with_outputs(Layout::Nchw, bias.shape().elements()));
        ensure!(
            groups > 0 && out_channels.is_multiple_of(groups),
            Argument,
            "groups is {groups}, which does not divide the {out_channels} output channels{hint}"
        );
        let spec = WindowSpec { size: [shape[2], shape[3]], ..self.spec };
        spec.validate()?;
        let activation = self.activation.checked()?;
        let input_activation = self.input_activation.checked().named("input_activation")?;

        let target = cx.kernel_target();
        let smallest = self.smallest_weight;
        check_smallest_weight(smallest)?;
        let mut bias = match self.bias {
            None => Tensor::zeros(&[out_channels])?,
            Some(bias) => {
                let shape = bias.shape();
                ensure!(
                    is_vector_of(shape, out_channels),
                    Shape,
                    "bias has shape {shape:?}, but there are {out_channels} output channels{hint}"
                );
                contiguous_f32(target, bias.reshape(&[1, 1, 1, out_channels])?)?
            }
        };
        let scaling =
            OutputScaling::new(target, [self.output_scale, self.output_shift], out_channels, "channels")?;
        let mut weights = contiguous_f32(target, self.weights)?;
        if smallest > 0.0 {
            for weight in weights.as_mut_slice().iter_mut().chain(bias.as_mut_slice()) {
                *weight = if weight.abs() < smallest { 0.0 } else { *weight };
            }
        }
        let (input_layout, output_layout) = (self.layout, self.output_layout.unwrap_or(self.layout));
        let in_channels = groups * shape[1];
        let layer = Layer {
            weights: weights.as_slice(),
            bias: bias.as_slice(),
            in_channels,
            out_channels,
            groups,
            spec,
            input_layout,
            output_layout,
            size_hint: self.size_hint.map(|size| size.map(|len| len.min(1 << 15))),
            direct_only: self.direct_only,
            target,
        };
        let algorithm = if Depthwise::suits(&layer) {
            Algorithm::Depthwise(Depthwise::new(&layer)?)
        } else {
            Algorithm::Dense(Dense::new(&layer)?)
        };
        Ok(Conv2d {
            algorithm,
            in_channels,
            out_channels,
            groups,
            spec,
            input_layout,
            output_layout,
            input_activation,
            activation,
            scaling,
        })
    }
}

/// Checks the argument of `zero_weights_below`.
pub(crate) fn check_smallest_weight(smallest: f32) -> Result<()> {
    ensure!((0.0..).contains(&smallest), Argument, "zero_weights_below is {smallest}, but must be 0 or more");
    Ok(())
}

impl fmt::Debug for Conv2dBuilder<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Conv2dBuilder").field("weights", self.weights.shape()).finish_non_exhaustive()
    }
}
