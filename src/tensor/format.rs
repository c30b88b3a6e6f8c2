//! A layout for signals, images or volumes.

use std::fmt;

use kernlet_kernels::base::ImageStrides;

use super::{Layout, Shape};
use crate::Result;
use crate::error::ensure;

/// Depth, height and width.
pub(crate) const MAX_AXES: usize = 3;

/// Puts `absent` before `values`, for the spatial axes that they lack.
pub(crate) const fn with_three_axes<T: Copy, const AXES: usize>(values: [T; AXES], absent: T) -> [T; 3] {
    const { assert!(1 <= AXES && AXES <= MAX_AXES, "there are 1, 2 or 3 spatial axes") };
    let (mut all, mut axis) = ([absent; MAX_AXES], 0);
    while axis < AXES {
        all[MAX_AXES - AXES + axis] = values[axis];
        axis += 1;
    }
    all
}

/// The lengths of a batch, whatever its layout.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Dims {
    pub batch: usize,
    pub channels: usize,
    /// The depth, height and width. Absent axes come first, and are 1.
    pub size: [usize; 3],
}

impl Dims {
    #[inline]
    pub fn of_images([batch, channels, height, width]: [usize; 4]) -> Self {
        Self { batch, channels, size: [1, height, width] }
    }
}

/// A layout with its number of spatial axes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Format {
    pub layout: Layout,
    pub axes: usize,
}

impl Format {
    /// The shape of `dims`.
    #[inline(always)]
    pub fn shape(self, Dims { batch: n, channels: c, size: [d, h, w] }: Dims) -> Result<Shape> {
        let quads = c.div_ceil(4);
        match (self.layout, self.axes) {
            (Layout::Nchw, 1) => Shape::new(&[n, c, w]),
            (Layout::Nchw, 2) => Shape::new(&[n, c, h, w]),
            (Layout::Nchw, _) => Shape::new(&[n, c, d, h, w]),
            (Layout::Nhwc, 1) => Shape::new(&[n, w, c]),
            (Layout::Nhwc, 2) => Shape::new(&[n, h, w, c]),
            (Layout::Nhwc, _) => Shape::new(&[n, d, h, w, c]),
            (Layout::Nchw4, 1) => Shape::new(&[n, quads, w, 4]),
            (Layout::Nchw4, 2) => Shape::new(&[n, quads, h, w, 4]),
            (Layout::Nchw4, _) => Shape::new(&[n, quads, d, h, w, 4]),
        }
    }

    /// Reads the `shape` of the argument `name`. Spare lanes count as channels.
    #[inline(always)]
    pub fn dims(self, name: &str, shape: &[usize]) -> Result<Dims> {
        let fits = match self.layout {
            Layout::Nchw | Layout::Nhwc => shape.len() == self.axes + 2,
            Layout::Nchw4 => shape.len() == self.axes + 3 && shape[self.axes + 2] == 4,
        };
        ensure!(fits, Shape, "{name} has shape {shape:?}, but {self} needs {}", self.axis_names());
        Shape::new(shape)?;
        let channels = match self.layout {
            Layout::Nchw => shape[1],
            Layout::Nhwc => shape[self.axes + 1],
            Layout::Nchw4 => 4 * shape[1],
        };
        Ok(Dims { batch: shape[0], channels, size: self.spatial(shape, 1) })
    }

    /// Of a tensor in this format, the strides within an image, and the one between a volume's slices.
    #[inline(always)]
    pub fn strides(self, strides: &[isize]) -> (ImageStrides, isize) {
        let [slice, row, column] = self.spatial(strides, 0);
        let image = match self.layout {
            Layout::Nchw => ImageStrides::uniform(row, column, strides[1]),
            Layout::Nhwc => ImageStrides::uniform(row, column, strides[self.axes + 1]),
            Layout::Nchw4 => ImageStrides { row, column, quad: strides[1], lane: strides[self.axes + 2] },
        };
        (image, slice)
    }

    /// Of a value for each axis of a tensor, those of the depth, the height and the width.
    #[inline(always)]
    fn spatial<T: Copy>(self, values: &[T], absent: T) -> [T; 3] {
        let values = &values[if self.layout == Layout::Nhwc { 1 } else { 2 }..];
        match self.axes {
            1 => [absent, absent, values[0]],
            2 => [absent, values[0], values[1]],
            _ => [values[0], values[1], values[2]],
        }
    }

    #[cold]
    fn axis_names(self) -> String {
        let spatial = ["W", "H, W", "D, H, W"][self.axes - 1];
        match self.layout {
            Layout::Nchw => format!("[N, C, {spatial}]"),
            Layout::Nhwc => format!("[N, {spatial}, C]"),
            Layout::Nchw4 => format!("[N, ceil(C/4), {spatial}, 4]"),
        }
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.layout.to_string().replace("HW", &"DHW"[MAX_AXES - self.axes..]))
    }
}
