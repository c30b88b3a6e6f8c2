//! The orders in which a batch of images can lie in a tensor.

use std::fmt;

use kernlet_kernels::base::Arrangement;

use super::{Dims, Format, Shape};
use crate::Result;

/// What the axes of an image tensor mean. Operators are told, and never guess.
///
/// A 1-D operator has one axis in place of the height and the width, and a 3-D one has a depth before them.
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
    pub fn shape(self, dims: [usize; 4]) -> Result<Shape> {
        self.with_axes(2).shape(Dims::of_images(dims))
    }

    /// This layout for so many spatial `axes`.
    #[inline]
    pub(crate) fn with_axes(self, axes: usize) -> Format {
        Format { layout: self, axes }
    }

    /// Reads the `shape` of the argument `name` as `[batch, channels, height, width]`. Spare lanes
    /// count as channels.
    #[inline]
    pub(crate) fn dims(self, name: &str, shape: &[usize]) -> Result<[usize; 4]> {
        let Dims { batch, channels, size: [_, height, width] } = self.with_axes(2).dims(name, shape)?;
        Ok([batch, channels, height, width])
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
