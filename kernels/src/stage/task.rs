//! The work that a thread is given.

use crate::base::{Addend, Image, ImageMut};

/// A block of one image's output.
pub struct ChannelwiseTask<'a> {
    /// The whole input.
    pub input: Image<'a>,
    /// Of the block's size.
    pub addend: Addend<Image<'a>>,
    /// The block.
    pub output: ImageMut<'a>,
    /// The block's first row, column and channel. Each is a multiple of the plan's grain.
    pub origin: [usize; 3],
}
