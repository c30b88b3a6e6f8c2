//! The arguments from which a kernel is selected.

use super::sweep::BlockShape;
use crate::base::order::sliding::{SHORTEST_STAGED_ROW, WIDEST_STAGED_WINDOW};
use crate::base::{Activation, Arrangement, Image, MAX_LANES, Window};
use crate::simd::Target;

/// One call of a depthwise convolution or a pool.
#[derive(Clone, Copy, Debug)]
pub struct ChannelwiseCall<'a> {
    /// The window on the input.
    pub window: Window,
    /// The layout of both images, or `Interleaved` if they differ.
    pub layout: Arrangement,
    /// An input, and an output that is not empty. Each task's have their types and strides.
    pub images: [Image<'a>; 2],
    /// Whether tasks have an addend.
    pub has_addend: bool,
    /// Applied last.
    pub activation: Activation,
}

impl ChannelwiseCall<'_> {
    /// The rows, columns and channels at whose multiples the output may be cut into tasks.
    pub const GRAIN: [usize; 3] = [1, 1, MAX_LANES];

    /// Panics unless the output has `multiplier` times the input's channels, and the window is in range.
    pub(in crate::sliding) fn check(&self, multiplier: usize) {
        let ([input, output], Window { y, x }) = (self.images, self.window);
        assert!(
            !output.is_empty() && input.channels().checked_mul(multiplier) == Some(output.channels()),
            "the output is empty, or its channels do not follow from the input's"
        );
        assert!(
            y.is_in_range(output.height()) && x.is_in_range(output.width()),
            "the window is out of range"
        );
    }

    /// The whole call as one block.
    pub(in crate::sliding) fn shape(&self) -> BlockShape {
        let [input, output] = self.images;
        BlockShape { window: self.window, input: [input.height(), input.width()], output: output.size() }
    }

    /// Whether the layout has planes that are worth copying to padded rows. That changes the order of
    /// sums, so it follows from the layout and the whole image's size alone on every vector target.
    pub(in crate::sliding) fn suits_staged_planes(&self, target: Target, multiplier: usize) -> bool {
        let (x, inputs, outputs) = (self.window.x, self.images[0].width(), self.images[1].width());
        let has_planes = match self.layout {
            Arrangement::Interleaved => false,
            Arrangement::Planar => true,
            Arrangement::Quads => !target.is_scalar() && multiplier == 1,
        };
        has_planes
            && outputs.saturating_mul(self.layout.unit()) >= SHORTEST_STAGED_ROW
            && x.extent().max(x.stride).max(x.margin(outputs, inputs)) <= WIDEST_STAGED_WINDOW
    }
}
