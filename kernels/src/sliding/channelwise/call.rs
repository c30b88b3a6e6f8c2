//! The arguments from which a kernel is selected.

use super::sweep::BlockShape;
use crate::base::order::sliding::SHORTEST_STAGED_ROW;
use crate::base::{Arrangement, Fusion, Image, MAX_LANES, Window};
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
    /// A pool takes only an activation.
    pub fusion: Fusion<'a>,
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

    /// Whether both images are one pixel wide, and the output is taller than that.
    pub(in crate::sliding) fn is_column(&self) -> bool {
        self.images.iter().all(|image| image.width() == 1) && self.images[1].height() > 1
    }

    /// The same call in the spelling that kernels are chosen for: a [column](Self::is_column) is a row, one
    /// channel is a plane, and a single tap has no dilation, nor a stride if it has one place.
    pub(in crate::sliding) fn folded(&self) -> Self {
        let is_plane = self.layout == Arrangement::Interleaved && self.images[1].channels() == 1;
        let mut call = Self { layout: if is_plane { Arrangement::Planar } else { self.layout }, ..*self };
        if self.is_column() {
            call.window = Window { y: self.window.x, x: self.window.y };
            call.images = self.images.map(Image::transposed);
        }
        let [rows, columns, _] = call.images[1].size();
        for (axis, outputs) in [(&mut call.window.y, rows), (&mut call.window.x, columns)] {
            if axis.size == 1 {
                axis.dilation = 1;
                axis.stride = if outputs == 1 { 1 } else { axis.stride };
            }
        }
        call
    }

    /// Whether the layout's rows can be copied to padded runs, and fill more lanes than its channels would.
    /// That changes the order of sums, so it follows from the layout and the whole image's size alone on
    /// every target that has fused multiply-add.
    pub(in crate::sliding) fn suits_staged_rows(&self, target: Target, multiplier: usize) -> bool {
        let (inputs, [_, outputs, channels]) = (self.images[0].width(), self.images[1].size());
        let fills = |unit: usize| outputs.saturating_mul(unit) >= SHORTEST_STAGED_ROW.min(2 * channels);
        let has_rows = match self.layout {
            Arrangement::Interleaved => target.may_sum_across_lanes() && channels < MAX_LANES && outputs > 1,
            Arrangement::Planar => fills(1),
            Arrangement::Quads => target.may_sum_across_lanes() && multiplier == 1 && fills(4),
        };
        // The copy holds the padding, which must not be most of a long window.
        has_rows && self.window.x.size <= inputs.saturating_mul(4).max(MAX_LANES)
    }
}
