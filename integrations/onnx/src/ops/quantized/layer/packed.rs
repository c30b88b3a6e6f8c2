//! kernlet's form of a quantised layer.

use kernlet::ops::int8::{self, Byte, Output};
use kernlet::{Context, Layout, TensorMut, TensorRef};

use super::{Call, Form, Layer};
use crate::ElementType::{F32, I32};
use crate::element::{with_byte, with_float};
use crate::env::Env;
use crate::error::{ensure, error};
use crate::operator::Operands;
use crate::ops::glue::cast;
use crate::ops::quantized::encoding::Quantized;
use crate::ops::spatial::{Conv, channels_last, first, inverse};
use crate::ops::transformer::transposed;
use crate::value::{Dims, Value};
use crate::{Element, ElementType, Result};

/// A matrix's outputs are packed in panels of at most this many.
const PANEL: usize = 64;
/// What an output channel keeps beside its weights: a scale, a zero point, two biases and a sum.
const CHANNEL_BYTES: usize = 20;

/// The operands that are packed.
#[derive(Clone)]
pub(super) struct Weights {
    pub values: Quantized,
    pub bias: Option<Value>,
}

impl Weights {
    pub fn take(operands: &mut Operands) -> Result<Self> {
        Ok(Self { values: Quantized::take(operands, Layer::WEIGHTS)?, bias: operands.optional(Layer::BIAS) })
    }

    pub fn scale_type(&self) -> Option<ElementType> {
        self.values.encoding.scale.as_ref().map(Value::ty)
    }
}

pub(super) struct Packed {
    kernel: Kernel,
    /// Of the weights, with the outputs first.
    shape: Dims,
    pub scale_type: Option<ElementType>,
}

enum Kernel {
    Rows(int8::Linear),
    Signals(int8::Conv1d),
    Images(int8::Conv2d),
}

/// What a layer has beside its weights. Each list has one value, or one for each output.
struct Lists<W> {
    scales: Vec<f32>,
    zero_points: Vec<W>,
    bias: Vec<i32>,
    float_bias: Option<Vec<f32>>,
}

/// Gives `$lists` to a `$builder`. kernlet's builders share their methods' names.
macro_rules! with_lists {
    ($builder:expr, $lists:expr) => {{
        let Lists { scales, zero_points, bias, float_bias } = $lists;
        let builder = $builder.scales(&scales[..]).zero_points(&zero_points[..]).bias(&bias[..]);
        float_bias.iter().fold(builder, |builder, bias| builder.float_bias(&bias[..]))
    }};
}

impl Layer {
    /// An estimate, for `weights` of that shape.
    pub(super) fn packed_bytes(&self, weights: &[usize]) -> Result<usize> {
        let (bytes, outputs) = match (&self.form, weights) {
            (Form::Conv(conv), _) => (conv.packed_bytes(weights)? / size_of::<f32>(), weights[0]),
            (Form::Gemm { transposes: [_, true], .. }, &[outputs, inputs]) | (_, &[inputs, outputs]) => {
                (outputs.next_multiple_of(PANEL).saturating_mul(inputs.next_multiple_of(4)), outputs)
            }
            _ => return Err(error!(Invalid, "weights of shape {weights:?} are no matrix")),
        };
        Ok(bytes.saturating_add(outputs.saturating_mul(CHANNEL_BYTES)))
    }

    /// The `weights` have passed [`Self::packed_bytes`].
    pub(super) fn pack(&self, env: &mut Env<'_>, weights: Weights) -> Result<Packed> {
        let tensor = match self.form {
            Form::Conv(_) | Form::Gemm { transposes: [_, true], .. } => weights.values.tensor.clone(),
            _ => transposed(weights.values.tensor.clone())?,
        };
        let scale_type = weights.scale_type();
        let kernel = with_byte!(tensor.ty(), W => {
            let lists = self.lists::<W>(env, weights, tensor.shape()[0])?;
            self.build(env.cx, tensor.view()?, &lists)
        })?;
        Ok(Packed { kernel, shape: tensor.shape().into(), scale_type })
    }

    fn lists<W: Element>(&self, env: &mut Env<'_>, weights: Weights, outputs: usize) -> Result<Lists<W>> {
        let Weights { values: Quantized { encoding, .. }, bias } = weights;
        for list in encoding.values().chain(&bias) {
            let is_row = matches!(self.form, Form::Conv(_)) || list.shape().ends_with(&[outputs]);
            ensure!(
                list.len() == 1 || list.len() == outputs && is_row,
                Unsupported,
                "the weights come with {list:?}, where one value is needed, or one for each of {outputs} outputs"
            );
        }
        let factor = if let Form::Gemm { scale, .. } = self.form { scale } else { 1.0 };
        let mut lists =
            Lists { scales: vec![1.0], zero_points: vec![W::default()], bias: vec![0], float_bias: None };
        if let Some(scales) = encoding.scale {
            ensure!(scales.ty().is_float(), Invalid, "the weights' scales are {scales:?}, and not floats");
            lists.scales =
                cast(env, scales, F32)?.view::<f32>()?.iter().map(|scale| scale * factor).collect();
        }
        if let Some(zero_points) = encoding.zero_point {
            lists.zero_points = zero_points.view()?.iter().collect();
        }
        match bias {
            Some(bias) if bias.ty().is_float() => {
                lists.float_bias = Some(cast(env, bias, F32)?.view()?.iter().collect())
            }
            Some(bias) => lists.bias = bias.view::<i64>()?.iter().map(|bias| bias as i32).collect(),
            None => {}
        }
        Ok(lists)
    }

    fn build<W: Byte>(&self, cx: &Context, weights: TensorRef<'_, W>, lists: &Lists<W>) -> Result<Kernel> {
        let Form::Conv(conv) = &self.form else {
            let builder = with_lists!(int8::Linear::builder(weights), lists);
            return Ok(Kernel::Rows(builder.activation(self.activation).build(cx)?));
        };
        match weights.shape().len() - 2 {
            1 => self.build_conv(cx, conv, weights, lists).map(Kernel::Signals),
            2 => self.build_conv(cx, conv, weights, lists).map(Kernel::Images),
            _ => Err(error!(Unsupported, "three spatial axes are not supported")),
        }
    }

    fn build_conv<W: Byte, const AXES: usize>(
        &self,
        cx: &Context,
        conv: &Conv,
        weights: TensorRef<'_, W>,
        lists: &Lists<W>,
    ) -> Result<int8::Conv<AXES>> {
        Ok(with_lists!(int8::Conv::<AXES>::builder(weights), lists)
            .groups(conv.groups)
            .stride(first(conv.window.stride))
            .dilation(first(conv.window.dilation))
            .padding(conv.window.pads.for_axes::<AXES>())
            .layout(Layout::Nhwc)
            .activation(self.activation)
            .build(cx)?)
    }
}

impl Packed {
    pub fn output_shape(&self, form: &Form, input: &[usize]) -> Result<Dims> {
        if let Form::Conv(conv) = form {
            return conv.output_shape(input, &self.shape);
        }
        let (outputs, inputs) = (self.shape[0], self.shape[1]);
        let rows = input.strip_suffix(&[inputs]);
        let rows =
            rows.ok_or_else(|| error!(Invalid, "the input has shape {input:?}, but needs rows of {inputs}"))?;
        Ok(rows.iter().copied().chain([outputs]).collect())
    }

    /// A new tensor of the output's `shape`, which a residual also has.
    pub fn apply(
        &self,
        env: &mut Env<'_>,
        mut call: Call,
        ty: ElementType,
        shape: &[usize],
    ) -> Result<Value> {
        if let Kernel::Rows(_) = self.kernel {
            let y = env.allocate(ty, shape)?;
            return self.write(env, &call, y);
        }
        let order = channels_last(shape.len());
        let permuted = |operand: Quantized| operand.with_tensor(|tensor| tensor.permute(&order));
        (call.x, call.residual) = (permuted(call.x)?, call.residual.map(permuted).transpose()?);
        let y = env.allocate_in_order(ty, shape, &order)?.permute(&order)?;
        self.write(env, &call, y)?.permute(&inverse(&order))
    }

    fn write(&self, env: &mut Env<'_>, call: &Call, y: Value) -> Result<Value> {
        if y.ty() == I32 && call.output.scale.is_none() {
            return self.sums(env, call, y.shape());
        }
        with_float!(y.ty(), T => env.write::<T>(y, |cx, y| self.run(cx, call, y.into())), ty => {
            with_byte!(ty, T => env.write::<T>(y, |cx, y| {
                self.run(cx, call, call.output.uniform()?.view_mut(y).into())
            }))
        })
    }

    /// No tensor here is held as `i32`, so kernlet writes the sums into the bits of floats.
    fn sums(&self, env: &mut Env<'_>, call: &Call, shape: &[usize]) -> Result<Value> {
        let mut bits = env.allocate(F32, shape)?;
        if env.needs(&bits) {
            let sums: &mut [i32] = bytemuck::cast_slice_mut(bits.as_mut_slice::<f32>()?);
            self.run(env.cx, call, TensorMut::new(sums, shape)?.into())?;
        }
        env.map(bits, I32, |bits: f32| i64::from(bits.to_bits().cast_signed()))
    }

    fn run(&self, cx: &mut Context, call: &Call, y: Output<'_>) -> Result<()> {
        let residual = call.residual.as_ref().map(Quantized::input).transpose()?;
        with_byte!(call.x.tensor.ty(), T => {
            let x = call.x.view::<T>()?;
            Ok(match (&self.kernel, residual) {
                (Kernel::Rows(layer), None) => layer.run(cx, x, y),
                (Kernel::Rows(layer), Some(residual)) => layer.run_with_residual(cx, x, residual, y),
                (Kernel::Signals(layer), None) => layer.run(cx, x, y),
                (Kernel::Signals(layer), Some(residual)) => layer.run_with_residual(cx, x, residual, y),
                (Kernel::Images(layer), None) => layer.run(cx, x, y),
                (Kernel::Images(layer), Some(residual)) => layer.run_with_residual(cx, x, residual, y),
            }?)
        })
    }
}
