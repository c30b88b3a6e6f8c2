//! The shapes of a layer's weights and of its output.

use super::{Conv, Crop, Transposed};
use crate::Result;
use crate::error::{ensure, error};
use crate::ops::spatial::Pads;
use crate::value::{Dims, Value};

impl Conv {
    /// The numbers of input and of output channels, if `weights` of that shape suit the attributes.
    pub fn channels(&self, weights: &[usize]) -> Result<[usize; 2]> {
        ensure!(
            weights.len() >= 3 && !weights.contains(&0),
            Invalid,
            "the weights have shape {weights:?}, but need channels and a window"
        );
        let (groups, size) = (self.groups, &weights[2..]);
        let most = if self.transposed.is_some() { 2 } else { 3 };
        ensure!(size.len() <= most, Unsupported, "the window {size:?} has more than {most} axes");
        self.window.check_axes(size.len())?;
        let declared = self.window.size.as_ref().map_or(size, |declared| &declared[..size.len()]);
        ensure!(declared == size, Invalid, "`kernel_shape` is {declared:?}, but the weights are {weights:?}");
        ensure!(weights[0].is_multiple_of(groups), Invalid, "weights of {weights:?} make no {groups} groups");
        let (first, second) = (weights[0], weights[1] * groups);
        Ok(if self.transposed.is_some() { [first, second] } else { [second, first] })
    }

    /// The shape of the sums, for an `input` and `weights` of those shapes.
    pub fn output_shape(&self, input: &[usize], weights: &[usize]) -> Result<Dims> {
        let [inputs, outputs] = self.channels(weights)?;
        ensure!(
            input.len() == weights.len() && input[1] == inputs,
            Invalid,
            "the input has shape {input:?}, but the weights take {} axes and {inputs} channels",
            weights.len()
        );
        let mut shape = Dims::from_slice(input);
        shape[1] = outputs;
        for (axis, len) in shape[2..].iter_mut().enumerate() {
            *len = self.output_len(axis, *len, weights[2 + axis]).ok_or_else(|| {
                error!(Invalid, "the window {:?} gives no output for shape {input:?}", &weights[2..])
            })?;
        }
        Ok(shape)
    }

    fn output_len(&self, axis: usize, len: usize, taps: usize) -> Option<usize> {
        let (len, stride) = (len as i128, self.window.stride[axis] as i128);
        let extent = (taps as i128 - 1) * self.window.dilation[axis] as i128 + 1;
        let padding = match self.window.pads {
            Pads::Sides { before, after } => Some((before[axis] + after[axis]) as i128),
            Pads::SameUpper | Pads::SameLower => None,
        };
        let outputs = match (self.transposed, padding) {
            (Some(_), _) if len == 0 => 0,
            (None, Some(padding)) => (len + padding - extent).div_euclid(stride) + 1,
            (None, None) => (len + stride - 1) / stride,
            (Some(Transposed { output_padding, .. }), Some(padding)) => {
                (len - 1) * stride + extent + output_padding[axis] as i128 - padding
            }
            (Some(_), None) => len * stride,
        };
        usize::try_from(outputs).ok().filter(|&outputs| outputs > 0)
    }

    /// The part of `y` that the attribute `output_shape` asks for.
    pub(super) fn cropped(&self, mut y: Value) -> Result<Value> {
        let Some(Transposed { output_padding: computed, crop: Some(crop) }) = self.transposed else {
            return Ok(y);
        };
        let Crop { size, output_padding, is_upper } = crop;
        for axis in 0..y.rank() - 2 {
            let (len, wanted) = (y.shape()[2 + axis], size[axis]);
            let excess = (len - computed[axis] + output_padding[axis]).saturating_sub(wanted);
            let start = if is_upper { excess / 2 } else { excess.div_ceil(2) };
            ensure!(start + wanted <= len, Invalid, "`output_shape` asks for {wanted} of {len} outputs");
            y = y.narrow(2 + axis, start..start + wanted);
        }
        Ok(y)
    }
}
