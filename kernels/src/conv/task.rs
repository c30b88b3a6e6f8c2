//! What a dense kernel is given.

use crate::base::{Addend, Image, ImageMut, Window};

/// The shape of a convolution's weights.
#[derive(Clone, Copy, Debug)]
pub struct Filter {
    /// The number of groups.
    pub groups: usize,
    /// The input channels of one group.
    pub inputs: usize,
    /// The output channels of one group.
    pub outputs: usize,
    /// The window. Where it starts does not matter.
    pub window: Window,
}

impl Filter {
    /// The number of weights behind one output.
    pub(super) fn depth(&self) -> usize {
        self.inputs * self.window.taps()
    }
}

/// A convolution of one image, or a block of one.
pub struct ConvTask<'a> {
    /// All input channels.
    pub input: Image<'a>,
    /// The window, as seen from `input`.
    pub window: Window,
    /// Of the output's size.
    pub addend: Addend<Image<'a>>,
    /// The output channels from `first_channel` on.
    pub output: ImageMut<'a>,
    /// A multiple of the plan's grain.
    pub first_channel: usize,
}
