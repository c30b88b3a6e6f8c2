//! Guessing why a convolution's weights do not fit: its groups, or the order of their axes.

use std::fmt;

use crate::ops::window::WindowSpec;
use crate::{Error, Layout};

/// Other frameworks' orders, with the axes that hold the outputs, the inputs, the height and the width.
const ORDERS: [(&str, [usize; 4]); 4] = [
    ("have their input and output channels swapped", [1, 0, 2, 3]),
    ("are HWIO", [3, 2, 0, 1]),
    ("are OHWI", [0, 3, 1, 2]),
    ("are IHWO", [3, 0, 1, 2]),
];

/// What is known beside the weights' shape. It displays as the end of a message: the causes that fit all
/// the numbers, each after a semicolon, or nothing.
#[derive(Clone, Copy)]
pub(super) struct WeightsHint {
    /// The channels, and the last two axes of the window.
    shape: [usize; 4],
    /// Other orders are known only for two axes.
    is_2d: bool,
    groups: usize,
    inputs: Channels,
    outputs: Channels,
}

/// The channels that a layout stores, which NCHW4 rounds up, if they are known.
#[derive(Clone, Copy)]
struct Channels(Option<(Layout, usize)>);

impl Channels {
    fn admit(self, channels: usize) -> bool {
        self.0.is_none_or(|(layout, stored)| channels <= stored && layout.stored_channels(channels) == stored)
    }
}

impl WeightsHint {
    /// For weights of these channels, none of them 0, and the window of `spec`.
    pub fn new([outputs, inputs]: [usize; 2], spec: &WindowSpec, groups: usize) -> Self {
        let shape = [outputs, inputs, spec.size[1], spec.size[2]];
        Self { shape, is_2d: spec.axes == 2, groups, inputs: Channels(None), outputs: Channels(None) }
    }

    pub fn with_inputs(self, layout: Layout, stored: usize) -> Self {
        Self { inputs: Channels(Some((layout, stored))), ..self }
    }

    pub fn with_outputs(self, layout: Layout, stored: usize) -> Self {
        Self { outputs: Channels(Some((layout, stored))), ..self }
    }

    #[cold]
    pub fn after(self, error: Error) -> Error {
        Error::new(error.kind(), format_args!("{error}{self}"))
    }

    /// Whether OIHW weights of this shape would fit, in so many `groups`.
    fn fits(&self, [outputs, inputs, ..]: [usize; 4], groups: usize) -> bool {
        outputs.is_multiple_of(groups)
            && self.outputs.admit(outputs)
            && self.inputs.admit(inputs.saturating_mul(groups))
    }

    /// Another number of groups that fits the input.
    fn other_groups(&self) -> Option<usize> {
        let most = self.inputs.0?.1 / self.shape[1];
        let fitting = (most.saturating_sub(3)..=most).rev().find(|&groups| self.fits(self.shape, groups));
        fitting.filter(|_| !self.fits(self.shape, self.groups))
    }

    /// The order that fits with the fewest inputs and taps, if its window is a square, a line or as it is.
    fn other_order(&self) -> Option<(&'static str, [usize; 4])> {
        let taps = |axes: [usize; 4]| self.shape[axes[2]] * self.shape[axes[3]];
        let is_likely = |&(_, axes): &(&str, [usize; 4])| {
            let shape @ [_, inputs, height, width] = axes.map(|axis| self.shape[axis]);
            let is_usual = height == width || height == 1 || width == 1 || axes[2..] == [2, 3];
            // Only depthwise weights are stored with their inputs first and their outputs last.
            let is_used = axes != ORDERS[3].1 || inputs == 1 && self.groups > 1;
            // Where the channels fit as they are, it is the window that does not.
            let helps = !self.fits(self.shape, self.groups) || taps(axes) < taps([0, 1, 2, 3]);
            self.fits(shape, self.groups) && is_usual && is_used && helps
        };
        ORDERS.into_iter().filter(is_likely).min_by_key(|&(_, axes)| (self.shape[axes[1]], taps(axes)))
    }
}

impl fmt::Display for WeightsHint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shape @ [height, width, channels, multiplier] = self.shape;
        if !self.is_2d {
            let groups = self.other_groups();
            return groups.map_or(Ok(()), |groups| write!(f, "; they would fit with .groups({groups})"));
        }
        if let Some(groups) = self.other_groups() {
            write!(f, "; weights of shape {shape:?} would fit with .groups({groups})")?;
            // Depthwise weights also fit with their channels swapped, as a layer of one output.
            if shape[1] == 1 {
                return Ok(());
            }
        }
        let (is_depthwise, outputs) = (self.groups == channels && channels > 1, channels * multiplier);
        if is_depthwise && !shape[0].is_multiple_of(self.groups) && self.outputs.admit(outputs) {
            let reshaped = [height, width, 1, outputs];
            return write!(
                f,
                "; if the weights of shape {shape:?} are [height, width, channels, multiplier], reshape them to {reshaped:?} and permute them by [3, 2, 0, 1]"
            );
        }
        match self.other_order() {
            Some((order, axes)) => {
                write!(f, "; if the weights of shape {shape:?} {order}, permute them by {axes:?}")
            }
            None => Ok(()),
        }
    }
}
