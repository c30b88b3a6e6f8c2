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

    /// Whether `window` has a tap for each weight. On a copy of the input, they may lie closer together.
    #[inline]
    pub(super) fn takes(&self, window: &Window) -> bool {
        [window.y.size, window.x.size] == [self.window.y.size, self.window.x.size]
    }
}

/// A window on one image. Pairs hold the height, then the width.
#[derive(Clone, Copy, Debug)]
pub struct Problem {
    /// The window, as seen from the input.
    pub window: Window,
    /// The size of the input.
    pub input: [usize; 2],
    /// The size of the output.
    pub output: [usize; 2],
}

impl Problem {
    /// Along one axis: how often a tap meets the input, and how many of the taps ever do.
    pub(super) fn taps_on_input(&self, axis: usize) -> [f32; 2] {
        let window = [self.window.y, self.window.x][axis];
        let counts =
            (0..window.size).map(|tap| window.outputs(tap, self.output[axis], self.input[axis]).len());
        counts.fold([0.0; 2], |[all, used], count| [all + count as f32, used + f32::from(count > 0)])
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

impl ConvTask<'_> {
    /// The same task, with rows and columns swapped.
    pub(super) fn transposed(self) -> Self {
        Self {
            input: self.input.transposed(),
            window: self.window.transposed(),
            addend: self.addend.map(|addend| addend.transposed()),
            output: self.output.transposed(),
            ..self
        }
    }
}
