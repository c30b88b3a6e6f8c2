//! The rules that place a convolution's or a pool's window on its input. They are ONNX's.

use kernlet_kernels::base::{Axis, Window};

use crate::Result;
use crate::error::ensure;

/// The most that a window spans, strides or pads along one axis.
const MAX_WINDOW: usize = Axis::LIMIT;

/// The padding around an image, at most 2^24 on a side. The default is [`Padding::none`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Padding(Rule);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Rule {
    Explicit([usize; 4]),
    SameUpper,
    SameLower,
}

impl Padding {
    /// No padding: ONNX's `pads` of zero.
    ///
    /// That is also ONNX's `VALID`, except in ceil mode. There `VALID` still keeps every window inside the
    /// input, while this lets the last one overhang it. For `VALID`, leave ceil mode off.
    pub const fn none() -> Self {
        Self::all(0)
    }

    /// The same amount on all four sides.
    pub const fn all(amount: usize) -> Self {
        Self::explicit([amount; 4])
    }

    /// `[vertical, horizontal]`, each on both sides, as in PyTorch.
    pub const fn symmetric([vertical, horizontal]: [usize; 2]) -> Self {
        Self::explicit([vertical, horizontal, vertical, horizontal])
    }

    /// `[top, left, bottom, right]`, as in ONNX's `pads`.
    pub const fn explicit(sides: [usize; 4]) -> Self {
        Self(Rule::Explicit(sides))
    }

    /// Enough for `ceil(input / stride)` outputs, with the odd one at the end: TensorFlow's `SAME`.
    pub const fn same_upper() -> Self {
        Self(Rule::SameUpper)
    }

    /// Enough for `ceil(input / stride)` outputs, with the odd one at the start.
    pub const fn same_lower() -> Self {
        Self(Rule::SameLower)
    }
}

impl Default for Padding {
    fn default() -> Self {
        Self::none()
    }
}

/// A window's settings. Pairs hold the vertical value, then the horizontal one.
#[derive(Clone, Copy, Debug)]
pub(crate) struct WindowSpec {
    pub size: [usize; 2],
    pub stride: [usize; 2],
    pub dilation: [usize; 2],
    pub padding: Padding,
    pub ceil_mode: bool,
}

/// A window on an input of a known size.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Placement {
    pub window: Window,
    /// The output's height and width.
    pub output: [usize; 2],
    /// The padding at the bottom and on the right. Ceil mode's overhang is not part of it.
    pub padding_after: [usize; 2],
}

impl WindowSpec {
    pub const fn new(size: [usize; 2]) -> Self {
        Self { size, stride: [1; 2], dilation: [1; 2], padding: Padding::none(), ceil_mode: false }
    }

    /// Checks what can be checked without an input.
    pub fn validate(&self) -> Result<()> {
        let Self { size, stride, dilation, .. } = *self;
        for (name, values) in [("window", size), ("stride", stride), ("dilation", dilation)] {
            ensure!(!values.contains(&0), Argument, "{name} is {values:?}, but must be at least 1");
            let within = values.iter().all(|&value| value <= MAX_WINDOW);
            ensure!(within, TooLarge, "{name} is {values:?}, but the limit is {MAX_WINDOW}");
        }
        ensure!(
            (0..2).all(|axis| (size[axis] - 1).saturating_mul(dilation[axis]) < MAX_WINDOW),
            TooLarge,
            "window {size:?} with dilation {dilation:?} spans more than the limit of {MAX_WINDOW}"
        );
        if let Rule::Explicit(sides) = self.padding.0 {
            let within = sides.iter().all(|&side| side <= MAX_WINDOW);
            ensure!(within, TooLarge, "padding is {sides:?}, but the limit is {MAX_WINDOW}");
        }
        Ok(())
    }

    /// The window as it would lie without padding.
    #[inline]
    pub fn unpadded(&self) -> Window {
        let [y, x] = [0, 1].map(|axis| Axis {
            size: self.size[axis],
            stride: self.stride[axis],
            dilation: self.dilation[axis],
            start: 0,
        });
        Window { y, x }
    }

    /// Places a validated window on an input whose height and width are those of a valid shape.
    #[inline]
    pub fn place(&self, input: [usize; 2]) -> Result<Placement> {
        let [(y, height, bottom), (x, width, right)] =
            [self.place_axis(0, input[0]), self.place_axis(1, input[1])];
        ensure!(
            height > 0 && width > 0,
            Shape,
            "window {:?} with dilation {:?} does not fit an input of height and width {input:?} with padding {:?}",
            self.size,
            self.dilation,
            [y.start.unsigned_abs(), x.start.unsigned_abs(), bottom, right]
        );
        Ok(Placement { window: Window { y, x }, output: [height, width], padding_after: [bottom, right] })
    }

    /// The axis, its number of outputs, and the padding at its end.
    #[inline(always)]
    fn place_axis(&self, axis: usize, len: usize) -> (Axis, usize, usize) {
        let stride = self.stride[axis];
        let unpadded = if axis == 0 { self.unpadded().y } else { self.unpadded().x };
        let (before, after, outputs) = match self.padding.0 {
            Rule::Explicit(sides) => {
                let (before, after) = (sides[axis], sides[axis + 2]);
                let overhang = if self.ceil_mode { stride - 1 } else { 0 };
                let room = (before + len + after + overhang).checked_sub(unpadded.extent());
                let outputs = room.map_or(0, |room| if stride == 1 { room } else { room / stride } + 1);
                let starts_past_input =
                    self.ceil_mode && outputs > 0 && (outputs - 1) * stride >= before + len;
                (before, after, outputs - usize::from(starts_past_input))
            }
            same => {
                let outputs = len.div_ceil(stride);
                let total = unpadded.span(outputs).saturating_sub(len);
                let before = if same == Rule::SameUpper { total / 2 } else { total.div_ceil(2) };
                (before, total - before, outputs)
            }
        };
        (Axis { start: -(before as isize), ..unpadded }, outputs, after)
    }
}
