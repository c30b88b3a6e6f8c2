//! Groups of four or eight channels, which are too narrow for the dense tile's broadcasts.
//!
//! A vector of inputs is used as it lies, and spans several groups. In sum `d`, lane `c` collects
//! what input channel `c` gives to output channel `c ^ d`. Exchanging lanes at the end brings the
//! sums of each output together. A tile holds four such diagonals, so a group of eight takes two.
#![allow(clippy::needless_range_loop, reason = "plain counted loops are sure to unroll")]

use pulp::{Simd, WithSimd};

use super::regions::{Block, Region, for_each_block};
use super::{ConvTask, Filter};
use crate::base::order::conv::small_group_cycles;
use crate::base::{Clamp, Image, MAX_LANES, Scratch, Window};
use crate::gemm::{ROW_GRAIN, Row};
use crate::simd::{Capable, F32s, Kernel, Target};
use crate::stage::Sink;

const DIAGONALS: usize = 4;

/// The packed weights hold, for each vector of input channels, the biases of the same outputs, and
/// then a vector for each tile, tap and diagonal.
#[derive(Clone, Copy, Debug)]
pub(super) struct SmallGroups {
    filter: Filter,
    target: Target,
}

impl SmallGroups {
    pub const BLOCK_PIXELS: usize = 8 * ROW_GRAIN;
    pub const SCRATCH_BYTES: usize = Scratch::bytes_for::<Row>(Self::BLOCK_PIXELS);

    /// The channels are a multiple of eight, so only a target with cheap masks is left with half a vector.
    fn fits(&Filter { groups, inputs, outputs, .. }: &Filter) -> bool {
        groups > 1 && inputs == outputs && matches!(inputs, 4 | 8) && (groups * inputs).is_multiple_of(8)
    }

    pub fn new(target: Target, filter: Filter) -> Option<Self> {
        (target.may_sum_across_lanes() && Self::fits(&filter)).then_some(Self { filter, target })
    }

    /// The modelled time for one group's pixel.
    pub fn pixel_cycles(filter: &Filter) -> f32 {
        if Self::fits(filter) { small_group_cycles(filter.depth(), filter.outputs) } else { f32::INFINITY }
    }

    /// The packed elements for one vector of channels.
    fn pitch(&self) -> usize {
        (1 + self.filter.depth()) * self.target.lanes()
    }

    pub fn packed_len(&self) -> usize {
        (self.filter.groups * self.filter.inputs).div_ceil(self.target.lanes()).saturating_mul(self.pitch())
    }

    /// Packs OIHW `weights` into zeroed memory.
    pub fn pack(&self, weights: &[f32], bias: &[f32], packed: &mut [f32]) {
        let (Filter { inputs, window, .. }, lanes) = (self.filter, self.target.lanes());
        for (channel, bias) in bias.iter().enumerate() {
            let column = &mut packed[channel / lanes * self.pitch() + channel % lanes..];
            column[0] = *bias;
            for diagonal in 0..inputs {
                let taps = &weights[((channel ^ diagonal) * inputs + channel % inputs) * window.taps()..];
                for tap in 0..window.taps() {
                    let row = (diagonal / DIAGONALS * window.taps() + tap) * DIAGONALS + diagonal % DIAGONALS;
                    column[(1 + row) * lanes] = taps[tap];
                }
            }
        }
    }

    /// Panics unless the images fit the filter, and are interleaved f32.
    pub fn run(&self, packed: &[f32], mut task: ConvTask<'_>, clamp: Clamp, mut scratch: Scratch<'_>) {
        let sink = Sink::new(&mut task.output, task.addend, clamp);
        let (input, output, first) = (task.input, task.output.view(), task.first_channel);
        assert!(packed.len() == self.packed_len() && self.filter.takes(&task.window));
        assert!(input.is_interleaved_f32() && output.is_interleaved_f32());
        assert!(first.is_multiple_of(MAX_LANES) && output.channels().is_multiple_of(8));
        let input = input.select(first..first + output.channels());
        let packed = &packed[first / self.target.lanes() * self.pitch()..];
        for_each_block(task.window, [input, output], scratch.take(Self::BLOCK_PIXELS), &mut |block| {
            GroupsBlock { layer: self, packed, input, window: task.window, sink, block }
                .dispatch(self.target);
        });
    }
}

/// A block of [`SmallGroups::run`]. The weights and the images start at the task's first channel.
struct GroupsBlock<'a> {
    layer: &'a SmallGroups,
    packed: &'a [f32],
    input: Image<'a>,
    window: Window,
    sink: Sink,
    block: Block<'a>,
}

impl WithSimd for GroupsBlock<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        if const { !S::CAPABILITIES.fused_multiply_add } {
            unreachable!("this target keeps the scalar order");
        }
        for region in self.block.regions {
            let rest = &self.block.rows[region.rows.clone()];
            let rest = if const { S::CAPABILITIES.registers >= 32 } {
                self.tiles::<S, 6>(simd, region, rest)
            } else {
                rest
            };
            let rest = self.tiles::<S, 3>(simd, region, rest);
            self.tiles::<S, 1>(simd, region, rest);
        }
    }
}

impl GroupsBlock<'_> {
    /// Computes as many of a region's `rows` as make whole tiles, and returns the rest.
    #[inline(always)]
    fn tiles<'r, S: Simd, const HEIGHT: usize>(
        &self,
        simd: S,
        region: &Region,
        rows: &'r [Row],
    ) -> &'r [Row] {
        let (lanes, channels, (tiles, rest)) =
            (S::F32_LANES, self.input.channels(), rows.as_chunks::<HEIGHT>());
        let pitch = self.layer.pitch();
        for rows in tiles {
            for channel in (0..channels).step_by(lanes) {
                let len =
                    if const { S::CAPABILITIES.cheap_masks } { lanes.min(channels - channel) } else { lanes };
                let bias = F32s::load(simd, &self.packed[channel / lanes * pitch..]);
                let mut results = [bias; HEIGHT];
                for tile in 0..self.layer.filter.inputs / DIAGONALS {
                    // A vector of four lanes finds the other half of its group next door.
                    let source = if lanes == DIAGONALS { channel ^ (tile * DIAGONALS) } else { channel };
                    let sums = self.tile(simd, region, rows, [source, len], tile);
                    for i in 0..HEIGHT {
                        let crossed = tile == 1 && lanes > DIAGONALS;
                        results[i] = results[i] + if crossed { sums[i].exchange::<4>() } else { sums[i] };
                    }
                }
                for i in 0..HEIGHT {
                    // SAFETY: these are channels of one of the output's pixels.
                    unsafe { self.sink.put(rows[i][1] + channel as isize, results[i], len) };
                }
            }
        }
        rest
    }

    /// The sums of four diagonals over `len` inputs from `channel` on, brought together.
    #[inline(always)]
    fn tile<S: Simd, const HEIGHT: usize>(
        &self,
        simd: S,
        Region { taps: [ys, xs], .. }: &Region,
        rows: &[Row; HEIGHT],
        [channel, len]: [usize; 2],
        tile: usize,
    ) -> [F32s<S>; HEIGHT] {
        let (window, strides, lanes) = (self.window, self.input.strides(), S::F32_LANES);
        let down = strides.row.wrapping_mul(window.y.dilation as isize);
        let right = strides.column.wrapping_mul(window.x.dilation as isize);
        let first = channel / lanes * self.layer.pitch() + (1 + tile * window.taps() * DIAGONALS) * lanes;
        let input = self.input.address::<f32>(0, 0, 0).wrapping_add(channel);
        let mut sums = [[F32s::zero(simd); DIAGONALS]; HEIGHT];
        for y in ys.clone() {
            let tap = y * window.x.size + xs.start;
            let mut weights = self.packed.as_ptr().wrapping_add(first + tap * DIAGONALS * lanes);
            let offset = down.wrapping_mul(y as isize).wrapping_add(right.wrapping_mul(xs.start as isize));
            let mut input = input.wrapping_offset(offset);
            for _ in xs.clone() {
                // SAFETY: the region's taps lie on the input, and each has its weights.
                unsafe {
                    let mut values = [F32s::zero(simd); HEIGHT];
                    for i in 0..HEIGHT {
                        let from = input.wrapping_offset(rows[i][0]);
                        values[i] = if const { S::CAPABILITIES.cheap_masks } {
                            F32s::read_partial(simd, from, len)
                        } else {
                            F32s::read(simd, from)
                        };
                    }
                    for d in 0..DIAGONALS {
                        let weight = F32s::read(simd, weights.add(d * lanes));
                        for i in 0..HEIGHT {
                            sums[i][d] = values[i].mul_add(weight, sums[i][d]);
                        }
                    }
                }
                (input, weights) = (input.wrapping_offset(right), weights.wrapping_add(DIAGONALS * lanes));
            }
        }
        let mut results = [F32s::zero(simd); HEIGHT];
        for i in 0..HEIGHT {
            let [a, b, c, d] = sums[i];
            results[i] = (a + b.exchange::<1>()) + (c + d.exchange::<1>()).exchange::<2>();
        }
        results
    }
}
