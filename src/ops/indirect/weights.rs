//! The weights of an indirect depthwise convolution.

use std::fmt;

use kernlet_kernels::sliding::ChannelWeights;

use super::Table;
use crate::aligned::Aligned;
use crate::error::{Named, ensure};
use crate::{Float, Result, Shape, TensorRef};

/// Weights and biases for [`depthwise`](super::depthwise), packed once.
///
/// They serve any table with as many taps, any element type and any target.
#[derive(Clone)]
pub struct DepthwiseWeights {
    packed: Aligned<f32>,
    channels: usize,
    taps: usize,
}

impl DepthwiseWeights {
    /// Packs `weights`, without a bias. Their first axis is the channel and the others run over the
    /// taps, so `[channels, taps]` and PyTorch's `[channels, 1, height, width]` both serve.
    ///
    /// # Errors
    /// If the weights have fewer than two axes or are empty, or if the memory cannot be had.
    pub fn new<'w, W: Float>(weights: impl Into<TensorRef<'w, W>>) -> Result<Self> {
        let weights = weights.into();
        Self::pack(weights.shape(), &mut weights.iter().map(W::to_f32), &mut std::iter::empty())
            .named("indirect::DepthwiseWeights")
    }

    /// Like [`new`](Self::new), with one bias for each channel.
    ///
    /// # Errors
    /// Those of [`new`](Self::new), or if `bias` does not have the shape `[channels]`.
    pub fn with_bias<'w, 'b, W: Float, B: Float>(
        weights: impl Into<TensorRef<'w, W>>,
        bias: impl Into<TensorRef<'b, B>>,
    ) -> Result<Self> {
        let (weights, bias) = (weights.into(), bias.into());
        let (shape, given) = (weights.shape(), bias.shape());
        ensure!(
            shape.len() < 2 || *given == shape[..1],
            Shape,
            "indirect::DepthwiseWeights: bias has shape {given:?}, but must have {:?}",
            &shape[..1]
        );
        Self::pack(shape, &mut weights.iter().map(W::to_f32), &mut bias.iter().map(B::to_f32))
            .named("indirect::DepthwiseWeights")
    }

    fn pack(
        shape: &[usize],
        weights: &mut dyn Iterator<Item = f32>,
        bias: &mut dyn Iterator<Item = f32>,
    ) -> Result<Self> {
        ensure!(
            shape.len() >= 2 && !shape.contains(&0),
            Shape,
            "weights have shape {shape:?}, but need [channels, taps], neither of them 0"
        );
        let (channels, taps) = (shape[0], shape[1..].iter().product());
        let mut packed = Aligned::zeros(ChannelWeights::packed_len(channels, taps))?;
        ChannelWeights::pack(&mut packed, taps, weights, bias);
        Ok(Self { packed, channels, taps })
    }

    /// The number of channels.
    pub fn channels(&self) -> usize {
        self.channels
    }

    /// The number of weights for each channel.
    pub fn taps(&self) -> usize {
        self.taps
    }

    /// The form that the kernel takes, if the weights fit `table` and an input of this shape.
    pub(super) fn packed_for(&self, table: &Table, input: &Shape) -> Result<ChannelWeights<'_>> {
        let Self { channels, taps, .. } = *self;
        ensure!(taps == table.taps(), Shape, "weights have {taps} taps, but the table has {}", table.taps());
        ensure!(
            input.last() == Some(&channels),
            Shape,
            "weights have {channels} channels, but input has shape {input:?}, channels last"
        );
        Ok(ChannelWeights::new(&self.packed, taps))
    }
}

impl fmt::Debug for DepthwiseWeights {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { channels, taps, .. } = self;
        f.debug_struct("DepthwiseWeights").field("channels", channels).field("taps", taps).finish()
    }
}
