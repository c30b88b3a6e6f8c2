//! Depthwise weights in the order that a tile reads them.

/// For each block of channels, their biases and then their weights tap by tap.
#[derive(Clone, Copy, Debug)]
pub struct ChannelWeights<'a> {
    packed: &'a [f32],
    taps: usize,
}

impl<'a> ChannelWeights<'a> {
    /// The channels in a block: those of the widest tile, so that no tile straddles two.
    pub const BLOCK: usize = 64;

    /// The number of packed values. Saturates.
    pub fn packed_len(channels: usize, taps: usize) -> usize {
        channels.div_ceil(Self::BLOCK).saturating_mul(taps.saturating_add(1)).saturating_mul(Self::BLOCK)
    }

    /// Fills `packed`, which starts as zeros. `weights` holds one channel's taps after another's.
    pub fn pack(
        packed: &mut [f32],
        taps: usize,
        weights: &mut dyn Iterator<Item = f32>,
        bias: &mut dyn Iterator<Item = f32>,
    ) {
        for (channel, bias) in bias.enumerate() {
            packed[Self::start(channel, taps)] = bias;
        }
        for (index, weight) in weights.enumerate() {
            packed[Self::start(index / taps, taps) + (1 + index % taps) * Self::BLOCK] = weight;
        }
    }

    /// Views what [`Self::pack`] wrote.
    pub fn new(packed: &'a [f32], taps: usize) -> Self {
        Self { packed, taps }
    }

    pub(super) fn taps(&self) -> usize {
        self.taps
    }

    /// The values from the bias of `channel` to the end of its block. Each tap is one block further on.
    #[inline(always)]
    pub(super) fn of(&self, channel: usize) -> &'a [f32] {
        &self.packed[Self::start(channel, self.taps)..]
            [..(self.taps + 1) * Self::BLOCK - channel % Self::BLOCK]
    }

    #[inline(always)]
    fn start(channel: usize, taps: usize) -> usize {
        channel / Self::BLOCK * (taps + 1) * Self::BLOCK + channel % Self::BLOCK
    }
}
