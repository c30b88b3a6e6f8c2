//! kernlet's form of a layer, behind one type for every number of axes.

use kernlet::ops::{self, ConvBuilder};
use kernlet::{Context, Float, Layout, TensorMut, TensorRef};

use super::Conv;
use crate::Result;
use crate::env::Env;
use crate::error::ensure;
use crate::ops::spatial::layout::channels_last;
use crate::ops::spatial::window::first;
use crate::value::Value;

/// Weight decay leaves dead filters near 1e-40, whose products slow a whole layer down many times.
const SMALLEST_WEIGHT: f32 = 1e-20;
/// A group's output channels are packed in vectors of at most this many.
const LANES: usize = 16;
/// Winograd's weights are at most this many times as large as the plain ones.
const WINOGRAD_GROWTH: usize = 4;

#[derive(Clone)]
pub(crate) enum Packed {
    Signals(ops::Conv1d),
    Images(ops::Conv2d),
    Volumes(ops::Conv3d),
    TransposedSignals(ops::ConvTranspose1d),
    TransposedImages(ops::ConvTranspose2d),
}

/// Evaluates `$body` with `$layer` as the layer in `$packed`. kernlet's layers share their methods' names.
macro_rules! with_layer {
    ($packed:expr, $layer:ident => $body:expr) => {
        match $packed {
            Packed::Signals($layer) => $body,
            Packed::Images($layer) => $body,
            Packed::Volumes($layer) => $body,
            Packed::TransposedSignals($layer) => $body,
            Packed::TransposedImages($layer) => $body,
        }
    };
}

/// What is added to a layer's sums.
pub(crate) enum Addend<'a, T: Float> {
    None,
    Tensor(TensorRef<'a, T>),
    /// What the output holds before the call.
    Output,
}

impl Packed {
    /// The tensors have one rank, and their channels on axis 1.
    pub fn run<T: Float>(
        &self,
        cx: &mut Context,
        x: TensorRef<'_, T>,
        addend: Addend<'_, T>,
        y: TensorMut<'_, T>,
    ) -> Result<()> {
        let order = channels_last(x.shape().len());
        let (x, y) = (x.permute(&order)?, y.permute(&order)?);
        Ok(with_layer!(self, layer => match addend {
            Addend::None => layer.run(cx, x, y),
            Addend::Tensor(residual) => layer.run_with_residual(cx, x, residual.permute(&order)?, y),
            Addend::Output => layer.run_in_place(cx, x, y),
        })?)
    }
}

/// What a layer is built from, beside the node's settings.
#[derive(Clone, Copy)]
struct Parts<'a> {
    bias: TensorRef<'a, f32>,
    /// The likely shape of the input.
    input: Option<&'a [usize]>,
    direct_only: bool,
}

impl Conv {
    /// Packs constant weights, for an `input` of that shape if it is known, and counts their memory.
    pub fn pack(
        &self,
        env: &mut Env<'_>,
        weights: Value,
        bias: Option<Value>,
        input: Option<&[usize]>,
    ) -> Result<Packed> {
        let bytes = self.packed_bytes(weights.shape())?;
        env.pool.charge(bytes)?;
        let packed = self.build(env, weights, bias, input, false)?;
        if with_layer!(&packed, layer => layer.uses_winograd()) {
            env.pool.charge(bytes.saturating_mul(WINOGRAD_GROWTH - usize::from(input.is_some())))?;
        }
        Ok(packed)
    }

    /// One run does not repay Winograd's transform of the weights.
    pub(super) fn pack_for_one_run(
        &self,
        env: &mut Env<'_>,
        weights: Value,
        bias: Option<Value>,
    ) -> Result<Packed> {
        let (bytes, room) = (self.packed_bytes(weights.shape())?, env.pool.room());
        ensure!(
            bytes <= room,
            Limit,
            "packing {weights:?} takes {bytes} bytes, but the memory limit leaves {room}"
        );
        self.build(env, weights, bias, None, true)
    }

    /// An estimate for the direct algorithm.
    pub fn packed_bytes(&self, weights: &[usize]) -> Result<usize> {
        let [inputs, outputs] = self.channels(weights)?;
        let padded = match self.groups == inputs {
            true => outputs.next_multiple_of(LANES),
            false => (outputs / self.groups).next_multiple_of(LANES).saturating_mul(self.groups),
        };
        Ok(padded.saturating_mul(weights.iter().product::<usize>() / outputs * size_of::<f32>()))
    }

    fn build(
        &self,
        env: &mut Env<'_>,
        weights: Value,
        bias: Option<Value>,
        input: Option<&[usize]>,
        direct_only: bool,
    ) -> Result<Packed> {
        let [weights, bias] = self.parameters(env, weights, bias)?;
        let (rank, weights, cx) = (weights.rank(), weights.view::<f32>()?, &*env.cx);
        let parts =
            Parts { bias: bias.view()?, input: input.filter(|input| input.len() == rank), direct_only };
        Ok(match (self.transposed.map(|transposed| transposed.output_padding), rank - 2) {
            (None, 1) => Packed::Signals(self.configure(ops::Conv::builder(weights), parts)?.build(cx)?),
            (None, 2) => Packed::Images(self.configure(ops::Conv::builder(weights), parts)?.build(cx)?),
            (None, _) => Packed::Volumes(self.configure(ops::Conv::builder(weights), parts)?.build(cx)?),
            (Some(padding), 1) => {
                let builder = self.configure(ops::ConvTranspose::builder(weights), parts)?;
                Packed::TransposedSignals(builder.output_padding(first(padding)).build(cx)?)
            }
            (Some(padding), _) => {
                let builder = self.configure(ops::ConvTranspose::builder(weights), parts)?;
                Packed::TransposedImages(builder.output_padding(first(padding)).build(cx)?)
            }
        })
    }

    fn configure<'a, const AXES: usize, Op>(
        &'a self,
        builder: ConvBuilder<'a, AXES, Op>,
        parts: Parts<'a>,
    ) -> Result<ConvBuilder<'a, AXES, Op>> {
        let mut builder = builder
            .bias(parts.bias)
            .groups(self.groups)
            .stride(first(self.window.stride))
            .dilation(first(self.window.dilation))
            .padding(self.window.pads.for_axes::<AXES>())
            .layout(Layout::Nhwc)
            .input_activation(self.input_activation)
            .activation(self.activation)
            .direct_only(parts.direct_only)
            .zero_weights_below(SMALLEST_WEIGHT);
        if let Some(map) = &self.output_map {
            builder = builder.output_scale(map.scale.view::<f32>()?).output_shift(map.shift.view::<f32>()?);
        }
        if let Some(input) = parts.input {
            builder = builder.input_size_hint(first(&input[2..]));
        }
        Ok(builder)
    }
}
