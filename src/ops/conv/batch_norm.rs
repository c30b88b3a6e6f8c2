//! Folding batch normalisation into the layer before it.

use crate::Result;
use crate::error::ensure;

/// The parameters of `scale * (x - mean) / sqrt(variance + epsilon) + shift`, one for each channel.
#[derive(Clone, Copy, Debug)]
pub struct BatchNorm<'a> {
    scale: &'a [f32],
    shift: &'a [f32],
    mean: &'a [f32],
    variance: &'a [f32],
    epsilon: f32,
}

impl<'a> BatchNorm<'a> {
    /// In ONNX's order. PyTorch calls them `weight`, `bias`, `running_mean`, `running_var` and `eps`.
    pub fn new(
        scale: &'a [f32],
        shift: &'a [f32],
        mean: &'a [f32],
        variance: &'a [f32],
        epsilon: f32,
    ) -> Self {
        Self { scale, shift, mean, variance, epsilon }
    }
}

/// Changes the `weights` and `bias` of a convolution or a linear layer so that it also normalises.
///
/// The weights have the output channels first. A layer without a bias passes zeros.
///
/// ```
/// use kernlet::ops::{BatchNorm, fold_batch_norm};
///
/// let (mut weights, mut bias) = ([2.0, 4.0], [0.0]);
/// fold_batch_norm(&mut weights, &mut bias, BatchNorm::new(&[3.0], &[1.0], &[2.0], &[4.0], 0.0))?;
/// assert_eq!((weights, bias), ([3.0, 6.0], [-2.0]));
/// # Ok::<(), kernlet::Error>(())
/// ```
///
/// # Errors
/// If a parameter has another length than `bias`, if that length does not divide the weights, or if
/// a variance plus epsilon is not positive.
pub fn fold_batch_norm(weights: &mut [f32], bias: &mut [f32], norm: BatchNorm<'_>) -> Result<()> {
    let (BatchNorm { scale, shift, mean, variance, epsilon }, channels) = (norm, bias.len());
    for (name, values) in [("scale", scale), ("shift", shift), ("mean", mean), ("variance", variance)] {
        let len = values.len();
        ensure!(len == channels, Shape, "fold_batch_norm: {name} has {len} values, but bias has {channels}");
    }
    let len = weights.len();
    ensure!(
        len.is_multiple_of(channels),
        Shape,
        "fold_batch_norm: {len} weights do not make {channels} channels"
    );
    let padded = |channel: usize| f64::from(variance[channel]) + f64::from(epsilon);
    for channel in 0..channels {
        let (sum, is_positive) = (padded(channel), padded(channel) > 0.0);
        ensure!(
            is_positive,
            Argument,
            "fold_batch_norm: variance plus epsilon is {sum} in channel {channel}"
        );
    }
    for (channel, bias) in bias.iter_mut().enumerate() {
        let factor = f64::from(scale[channel]) / padded(channel).sqrt();
        *bias = ((f64::from(*bias) - f64::from(mean[channel])) * factor + f64::from(shift[channel])) as f32;
        for weight in &mut weights[channel * (len / channels)..][..len / channels] {
            *weight = (f64::from(*weight) * factor) as f32;
        }
    }
    Ok(())
}
