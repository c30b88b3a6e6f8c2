//! The rules that place a convolution's or a pool's window on its input. They are ONNX's.

use kernlet_kernels::base::{Axis, Window};

use super::padding::{Padding, Side};
use crate::Result;
use crate::error::ensure;
use crate::tensor::{MAX_AXES, with_three_axes};

/// The most that a window spans, strides or pads along one axis.
pub(super) const MAX_WINDOW: usize = Axis::LIMIT;

/// A window's settings, by depth, height and width. The axes that it lacks come first, and are 1.
#[derive(Clone, Copy, Debug)]
pub(crate) struct WindowSpec {
    pub axes: usize,
    pub size: [usize; 3],
    pub stride: [usize; 3],
    pub dilation: [usize; 3],
    pub padding: Padding,
    pub ceil_mode: bool,
}

/// A window on an input of a known size.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Placement {
    pub depth: Axis,
    pub window: Window,
    /// The output's depth, height and width.
    pub output: [usize; 3],
    /// The padding at the end of each axis. Ceil mode's overhang is not part of it.
    pub padding_after: [usize; 3],
}

/// The images of a volume that a window takes one at a time, so that they are only a batch.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Slicing {
    Slices,
    /// The same row of all slices.
    Rows,
}

/// The same values, with those of the depth and the height swapped.
fn turned<T>([depth, height, width]: [T; 3]) -> [T; 3] {
    [height, depth, width]
}

impl Placement {
    /// The window as it lies on volumes whose slices and rows are swapped.
    pub fn turned(self) -> Self {
        let Self { depth, window: Window { y, x }, output, padding_after } = self;
        Self {
            depth: y,
            window: Window { y: depth, x },
            output: turned(output),
            padding_after: turned(padding_after),
        }
    }
}

impl WindowSpec {
    pub fn new<const AXES: usize>(size: [usize; AXES]) -> Self {
        let (size, padding) = (with_three_axes(size, 1), Padding::none());
        Self { axes: AXES, size, stride: [1; 3], dilation: [1; 3], padding, ceil_mode: false }
    }

    /// The part of `values` that belongs to the window's axes, as its user would write it.
    pub fn own<'a, T>(&self, values: &'a [T; 3]) -> &'a [T] {
        &values[MAX_AXES - self.axes..]
    }

    /// Checks what can be checked without an input.
    pub fn validate(&self) -> Result<()> {
        let [size, stride, dilation] = [&self.size, &self.stride, &self.dilation].map(|all| self.own(all));
        for (name, values) in [("window", size), ("stride", stride), ("dilation", dilation)] {
            ensure!(!values.contains(&0), Argument, "{name} is {values:?}, but must be at least 1");
            let within = values.iter().all(|&value| value <= MAX_WINDOW);
            ensure!(within, TooLarge, "{name} is {values:?}, but the limit is {MAX_WINDOW}");
        }
        ensure!(
            size.iter()
                .zip(dilation)
                .all(|(size, &dilation)| (size - 1).saturating_mul(dilation) < MAX_WINDOW),
            TooLarge,
            "window {size:?} with dilation {dilation:?} spans more than the limit of {MAX_WINDOW}"
        );
        self.padding.validate(self.axes)
    }

    /// One axis of the window as it would lie without padding.
    #[inline]
    pub fn axis(&self, axis: usize) -> Axis {
        Axis { size: self.size[axis], stride: self.stride[axis], dilation: self.dilation[axis], start: 0 }
    }

    /// The rows and columns of the window as they would lie without padding.
    #[inline]
    pub fn unpadded(&self) -> Window {
        Window { y: self.axis(1), x: self.axis(2) }
    }

    /// Whether a window of three axes has one tap along `axis`, which never meets padding.
    pub fn is_pointwise(&self, axis: usize) -> bool {
        self.size[axis] == 1 && matches!(self.padding.along(axis), Side::Explicit([0, 0]) | Side::Same { .. })
    }

    /// How a window of three axes sees volumes as batches of images, if it does.
    pub fn slicing(&self) -> Option<Slicing> {
        [Slicing::Slices, Slicing::Rows]
            .into_iter()
            .zip(0..)
            .find_map(|(slicing, axis)| self.is_pointwise(axis).then_some(slicing))
    }

    /// A window of three axes, with its depth and its height swapped.
    pub fn turned(&self) -> Self {
        let [size, stride, dilation] = [self.size, self.stride, self.dilation].map(turned);
        Self { size, stride, dilation, padding: self.padding.turned(), ..*self }
    }

    /// Places a validated window on an input whose depth, height and width are those of a valid shape.
    #[inline]
    pub fn place(&self, input: [usize; 3]) -> Result<Placement> {
        let [(z, depth, back), (y, height, bottom), (x, width, right)] =
            [self.place_axis(0, input[0]), self.place_axis(1, input[1]), self.place_axis(2, input[2])];
        let padding_after = [back, bottom, right];
        ensure!(
            depth > 0 && height > 0 && width > 0,
            Shape,
            "window {:?} with dilation {:?} does not fit an input of {} {:?} with padding {:?}",
            self.own(&self.size),
            self.own(&self.dilation),
            ["width", "height and width", "depth, height and width"][self.axes - 1],
            self.own(&input),
            [self.own(&[z, y, x].map(|axis| axis.start.unsigned_abs())), self.own(&padding_after)].concat()
        );
        Ok(Placement { depth: z, window: Window { y, x }, output: [depth, height, width], padding_after })
    }

    /// The axis, its number of outputs, and the padding at its end.
    #[inline(always)]
    fn place_axis(&self, axis: usize, len: usize) -> (Axis, usize, usize) {
        if axis + self.axes < MAX_AXES {
            return (Axis::POINT, len, 0);
        }
        let (unpadded, stride) = (self.axis(axis), self.stride[axis]);
        let (before, after, outputs) = match self.padding.along(axis) {
            Side::Explicit([before, after]) => {
                let overhang = if self.ceil_mode { stride - 1 } else { 0 };
                let room = (before + len + after + overhang).checked_sub(unpadded.extent());
                let outputs = room.map_or(0, |room| if stride == 1 { room } else { room / stride } + 1);
                let starts_past_input =
                    self.ceil_mode && outputs > 0 && (outputs - 1) * stride >= before + len;
                (before, after, outputs - usize::from(starts_past_input))
            }
            Side::Same { upper } => {
                let outputs = len.div_ceil(stride);
                let total = unpadded.span(outputs).saturating_sub(len);
                let before = if upper { total / 2 } else { total.div_ceil(2) };
                (before, total - before, outputs)
            }
        };
        (Axis { start: -(before as isize), ..unpadded }, outputs, after)
    }
}
