//! The weights, packed as the inputs are stacked.
//!
//! A word holds one channel's weights for four rows of one column, or two rows as `i16`s. A table has a word
//! for each channel, and then starts again, so that a vector may span several pixels. Where two rows of
//! outputs start in the same stack, each table is followed by one with the window lower, for the second.

use crate::base::MAX_VECTOR_BYTES;

/// The channels in a vector of bytes, on the widest target.
pub(super) const MAX_BLOCK: usize = MAX_VECTOR_BYTES;

/// What a word holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DepthwiseKernel {
    /// Four bytes, for the dot-product extension.
    Quads,
    /// Two `i16`s, which also have room for weights less their zero point.
    Pairs,
}

impl DepthwiseKernel {
    /// The rows in a word.
    #[inline(always)]
    pub(super) fn rows(self) -> usize {
        if self == Self::Quads { 4 } else { 2 }
    }
}

/// The shape of a depthwise layer's weights. None of its sizes is zero.
#[derive(Clone, Copy, Debug)]
pub struct DepthwiseFilter {
    /// Of the output.
    pub channels: usize,
    /// The output channels for each input channel.
    pub multiplier: usize,
    /// The height and the width of the window.
    pub size: [usize; 2],
    /// Whether the window's rows are adjacent, and it moves down by two.
    pub halves_height: bool,
    /// Whether any channel's weights have a zero point other than 0.
    pub has_zero_points: bool,
}

impl DepthwiseFilter {
    /// The words that [`Self::pack`] fills. Saturates.
    pub fn packed_len(&self) -> usize {
        let quads = if self.has_zero_points { 0 } else { self.tables(DepthwiseKernel::Quads) };
        (self.first_table(DepthwiseKernel::Quads) + quads).saturating_mul(self.pitch())
    }

    /// Packs contiguous OIHW `weights` for every target: the sum of each channel's, the pairs, and the quads.
    /// They are `i8` once they are xored with `flip`.
    pub fn pack(&self, (weights, flip): (&[u8], u8), zero_points: Option<&[i32]>, packed: &mut [i32]) {
        let (taps, pitch) = (self.size[0] * self.size[1], self.pitch());
        assert!(weights.len() == self.channels * taps && packed.len() == self.packed_len());
        assert!(zero_points.is_some() == self.has_zero_points);
        for (channel, own) in weights.chunks(taps).enumerate() {
            let zero_point = zero_points.map_or(0, |points| points[channel]);
            let weight = |tap: usize| i32::from((own[tap] ^ flip) as i8) - zero_point;
            packed[channel] = (0..taps).map(weight).fold(0, i32::wrapping_add);
            self.pack_channel(DepthwiseKernel::Pairs, &weight, &mut packed[channel..]);
            if !self.has_zero_points {
                self.pack_channel(DepthwiseKernel::Quads, &weight, &mut packed[channel..]);
            }
        }
        for table in packed.chunks_mut(pitch) {
            (self.channels..pitch).for_each(|at| table[at] = table[at - self.channels]);
        }
    }

    /// `packed` starts at the channel's word of the first table.
    fn pack_channel(&self, kernel: DepthwiseKernel, weight: &impl Fn(usize) -> i32, packed: &mut [i32]) {
        let ([height, width], pitch) = (self.size, self.pitch());
        let mut at = self.first_table(kernel) * pitch;
        for top in (0..self.stacks(kernel)).map(|stack| stack * kernel.rows()) {
            for column in 0..width {
                for lowered in (0..self.output_rows(kernel)).map(|row| row * self.lowering(kernel)) {
                    let of_row = |row: usize| match (top + row).checked_sub(lowered) {
                        Some(row) if row < height => weight(row * width + column),
                        _ => 0,
                    };
                    packed[at] = match kernel {
                        DepthwiseKernel::Quads => bytemuck::cast([0, 1, 2, 3].map(|row| of_row(row) as i8)),
                        DepthwiseKernel::Pairs => bytemuck::cast([0, 1].map(|row| of_row(row) as i16)),
                    };
                    at += pitch;
                }
            }
        }
    }

    /// The distance between tables. An odd number of blocks spreads them over the cache's sets.
    #[inline]
    pub(super) fn pitch(&self) -> usize {
        ((self.channels.div_ceil(MAX_BLOCK) + 1) | 1) * MAX_BLOCK
    }

    /// The words that hold a column of the window.
    #[inline]
    pub(super) fn stacks(&self, kernel: DepthwiseKernel) -> usize {
        (self.size[0] + (self.output_rows(kernel) - 1) * self.lowering(kernel)).div_ceil(kernel.rows())
    }

    /// The rows by which the window of the second row of outputs lies lower.
    #[inline]
    fn lowering(&self, kernel: DepthwiseKernel) -> usize {
        1 + usize::from(self.is_ring(kernel))
    }

    /// Whether later rows of outputs use the stacks of earlier ones. A window that fits in one gains nothing.
    #[inline]
    pub(super) fn is_ring(&self, kernel: DepthwiseKernel) -> bool {
        self.halves_height && self.size[0] > kernel.rows()
    }

    /// The rows of outputs that start in the same stack, each with its own tables.
    #[inline]
    pub(super) fn output_rows(&self, kernel: DepthwiseKernel) -> usize {
        match self.is_ring(kernel) {
            true => kernel.rows() / 2,
            false => 1 + usize::from(!self.size[0].is_multiple_of(kernel.rows())),
        }
    }

    #[inline]
    pub(super) fn tables(&self, kernel: DepthwiseKernel) -> usize {
        self.stacks(kernel) * self.size[1] * self.output_rows(kernel)
    }

    #[inline]
    pub(super) fn first_table(&self, kernel: DepthwiseKernel) -> usize {
        1 + if kernel == DepthwiseKernel::Quads { self.tables(DepthwiseKernel::Pairs) } else { 0 }
    }
}
