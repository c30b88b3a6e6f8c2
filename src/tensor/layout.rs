//! The orders in which a batch of images can lie in a tensor.

use std::fmt;

use kernlet_kernels::base::Arrangement;

use super::Shape;
use crate::Result;
use crate::error::ensure;

/// What the axes of an image tensor mean. Operators are told, and never guess.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Layout {
    /// `[batch, channels, height, width]`, as in PyTorch and ONNX.
    #[default]
    Nchw,
    /// `[batch, height, width, channels]`. Usually the fastest.
    Nhwc,
    /// `[batch, ceil(channels / 4), height, width, 4]`: MegEngine's NCHW44 and MNN's NC4HW4.
    ///
    /// Spare lanes never affect real channels, even when NaN. Convolution and
    /// [`convert_layout`](crate::ops::convert_layout) write them as zero.
    Nchw4,
}

impl Layout {
    /// The shape, in this layout, of `[batch, channels, height, width]`.
    ///
    /// ```
    /// use kernlet::Layout;
    ///
    /// assert_eq!(Layout::Nchw4.shape([1, 6, 7, 7])?, [1, 2, 7, 7, 4]);
    /// # Ok::<(), kernlet::Error>(())
    /// ```
    ///
    /// # Errors
    /// Those of [`Shape::new`].
    #[inline]
    pub fn shape(self, [batch, channels, height, width]: [usize; 4]) -> Result<Shape> {
        match self {
            Self::Nchw => Shape::new(&[batch, channels, height, width]),
            Self::Nhwc => Shape::new(&[batch, height, width, channels]),
            Self::Nchw4 => Shape::new(&[batch, channels.div_ceil(4), height, width, 4]),
        }
    }

    /// Reads the `shape` of the argument `name` as `[batch, channels, height, width]`. Spare lanes
    /// count as channels.
    #[inline]
    pub(crate) fn dims(self, name: &str, shape: &[usize]) -> Result<[usize; 4]> {
        let (fits, axes) = match self {
            Self::Nchw => (shape.len() == 4, "[N, C, H, W]"),
            Self::Nhwc => (shape.len() == 4, "[N, H, W, C]"),
            Self::Nchw4 => (matches!(shape, [_, _, _, _, 4]), "[N, ceil(C/4), H, W, 4]"),
        };
        ensure!(fits, Shape, "{name} has shape {shape:?}, but {self} needs {axes}");
        Shape::new(shape)?;
        Ok(match self {
            Self::Nchw => [shape[0], shape[1], shape[2], shape[3]],
            Self::Nhwc => [shape[0], shape[3], shape[1], shape[2]],
            Self::Nchw4 => [shape[0], 4 * shape[1], shape[2], shape[3]],
        })
    }

    /// The elements that are adjacent in a contiguous tensor.
    #[inline]
    pub(crate) fn arrangement(self) -> Arrangement {
        match self {
            Self::Nchw => Arrangement::Planar,
            Self::Nhwc => Arrangement::Interleaved,
            Self::Nchw4 => Arrangement::Quads,
        }
    }

    /// The number of channels that this layout stores for `channels`, spare lanes included.
    #[inline]
    pub(crate) fn stored_channels(self, channels: usize) -> usize {
        if self == Self::Nchw4 { channels.div_ceil(4).saturating_mul(4) } else { channels }
    }
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Nchw => "NCHW",
            Self::Nhwc => "NHWC",
            Self::Nchw4 => "NCHW4",
        })
    }
}
