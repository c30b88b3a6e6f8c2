//! Views of one shape into the deep tensor, which has the many channels, and the wide one.
//!
//! In NCHW and NHWC one pair of views covers everything. The channels of NCHW4 do not lie evenly, so it
//! takes several.

use super::BlockOrder::{self, ColumnRowDepth, DepthColumnRow};
use crate::error::ensure;
use crate::tensor::{AnyMut, AnyView, ImagesMut};
use crate::{Layout, Result};

/// The settings of either direction.
#[derive(Clone, Copy, Debug)]
pub(super) struct Blocks {
    pub side: usize,
    pub order: BlockOrder,
    pub layout: Layout,
    /// Those of the input, if they are known.
    pub channels: Option<usize>,
}

/// The elements that one copy moves.
#[derive(Clone, Copy)]
pub(super) struct Part {
    blocks: Blocks,
    /// Those of the wide tensor.
    channels: usize,
    extent: Extent,
}

#[derive(Clone, Copy)]
enum Extent {
    All,
    /// One NCHW4 image, whose deep channels lie so evenly that one view reaches them.
    Image(usize),
    /// One lane of every wide quad, at one place of every block.
    Lane {
        lane: usize,
        place: usize,
    },
}

impl Blocks {
    pub fn new(side: usize) -> Self {
        Self { side, order: BlockOrder::default(), layout: Layout::default(), channels: None }
    }

    /// The pixels in a block.
    pub fn area(&self) -> Result<usize> {
        let side = self.side;
        ensure!(side > 0, Argument, "the block is 0, but must be at least 1");
        ensure!(side.checked_mul(side).is_some(), TooLarge, "a block of {side} by {side} is too large");
        Ok(side * side)
    }

    /// The batch, the channels, the height and the width of an input of this `shape`.
    pub fn input_dims(&self, shape: &[usize]) -> Result<[usize; 4]> {
        let [batch, stored, height, width] = self.layout.dims("input", shape)?;
        let (channels, layout) = (self.channels.unwrap_or(stored), self.layout);
        ensure!(
            layout.stored_channels(channels) == stored,
            Shape,
            "the input has shape {shape:?}, which in {layout} does not hold {channels} channels"
        );
        Ok([batch, channels, height, width])
    }

    /// Checks that `output` holds `dims`, and lets `copy` write each part of it. The wide tensor has
    /// `channels`.
    pub fn copy(
        self,
        mut output: AnyMut<'_>,
        dims: [usize; 4],
        channels: usize,
        mut copy: impl FnMut(Part, AnyMut<'_>) -> Result<()>,
    ) -> Result<()> {
        ImagesMut::new("output", output.reborrow(), self.layout, dims)?;
        if output.shape().elements() == 0 {
            return Ok(());
        }
        let blocks = if self.side == 1 { Self { order: DepthColumnRow, ..self } } else { self };
        let mut copy = |extent| copy(Part { blocks, channels, extent }, output.reborrow());
        let whole_quads =
            channels.is_multiple_of(4) && (blocks.order == DepthColumnRow || matches!(self.side, 2 | 4));
        if self.layout != Layout::Nchw4 {
            return copy(Extent::All);
        } else if whole_quads || self.side == 1 {
            (0..dims[0]).try_for_each(|image| copy(Extent::Image(image)))?;
        } else {
            for place in 0..self.area()? {
                (0..channels.min(4)).try_for_each(|lane| copy(Extent::Lane { lane, place }))?;
            }
        }
        ImagesMut::new("output", output, self.layout, dims)?.clear_spare_lanes();
        Ok(())
    }
}

impl Part {
    /// This part of the wide tensor. Its axes are only split, into rows `i` and columns `j` of a block.
    pub fn of_wide<Borrow>(self, view: AnyView<Borrow>) -> Result<AnyView<Borrow>> {
        let (Blocks { side, layout, .. }, c) = (self.blocks, self.channels);
        let [n, _, height, width] = layout.dims("input", view.shape())?;
        let (h, w, i, j) = (height / side, width / side, side, side);
        match self.extent {
            Extent::All if layout == Layout::Nhwc => view.reshape(&[n, h, i, w, j, c]),
            Extent::All => view.reshape(&[n, c, h, i, w, j]),
            Extent::Image(image) => view.part(0, image..image + 1).reshape(&[c.div_ceil(4), h, i, w, j, 4]),
            Extent::Lane { lane, place } => {
                let view = view.part(1, 0..(c - lane).div_ceil(4)).part(4, lane..lane + 1);
                Ok(view.stepped(2, place / side, h, side as isize).stepped(3, place % side, w, side as isize))
            }
        }
    }

    /// The same elements of the deep tensor, in the same shape.
    pub fn of_deep<Borrow>(self, view: AnyView<Borrow>) -> Result<AnyView<Borrow>> {
        let (Blocks { side, order, layout, .. }, c) = (self.blocks, self.channels);
        let [n, _, h, w] = layout.dims("input", view.shape())?;
        let (i, j, quads) = (side, side, c.div_ceil(4));
        let (view, split, axes) = match (self.extent, layout, order) {
            (Extent::All, Layout::Nhwc, DepthColumnRow) => (view, [n, h, w, i, j, c], [0, 1, 3, 2, 4, 5]),
            (Extent::All, Layout::Nhwc, ColumnRowDepth) => (view, [n, h, w, c, i, j], [0, 1, 4, 2, 5, 3]),
            (Extent::All, _, DepthColumnRow) => (view, [n, i, j, c, h, w], [0, 3, 4, 1, 5, 2]),
            (Extent::All, _, ColumnRowDepth) => (view, [n, c, i, j, h, w], [0, 1, 4, 2, 5, 3]),
            (Extent::Image(image), _, DepthColumnRow) => {
                (view.part(0, image..image + 1), [i, j, quads, h, w, 4], [2, 3, 0, 4, 1, 5])
            }
            (Extent::Image(image), _, ColumnRowDepth) if side == 4 => {
                (view.part(0, image..image + 1), [quads, 4, i, h, w, j], [0, 3, 2, 4, 5, 1])
            }
            (Extent::Image(image), _, ColumnRowDepth) => {
                (view.part(0, image..image + 1), [quads, 4, h, w, i, j], [0, 2, 4, 3, 5, 1])
            }
            (Extent::Lane { lane, place }, ..) => {
                let (first, step) = match order {
                    DepthColumnRow => (place * c + lane, 1),
                    ColumnRowDepth => (lane * i * j + place, i * j),
                };
                let view = view.stepped(1, first / 4, (c - lane).div_ceil(4), step as isize);
                return Ok(view.part(4, first % 4..first % 4 + 1));
            }
        };
        view.reshape(&split)?.permute(&axes)
    }
}
