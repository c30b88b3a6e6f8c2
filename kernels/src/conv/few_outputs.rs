//! Layers with so few output channels that they would leave most of a dense tile's lanes idle.
//!
//! The lanes are input channels instead, and each output is a dot product. Channel `c` of every tap
//! joins partial sum `c % 16`, and neighbouring partial sums are then added again and again, for a whole
//! tile at once. That order is the same on every target.
#![allow(clippy::needless_range_loop, reason = "plain counted loops are sure to unroll")]

use pulp::{Simd, WithSimd};

use super::regions::{Block, Region, for_each_block};
use super::{ConvTask, Filter};
use crate::base::order::conv::{MAX_DOT_PRODUCTS, dot_product_cycles};
use crate::base::{Clamp, Image, MAX_LANES, Scratch, Window};
use crate::gemm::{ROW_GRAIN, Row};
use crate::simd::{Capable, F32s, Kernel, Target, opaque, unrolled};
use crate::stage::Sink;

/// The partial sums of an output.
const SUMS: usize = MAX_LANES;

/// The packed weights hold, for each output channel, its taps with their channels padded to whole
/// sets of partial sums. The biases follow.
#[derive(Clone, Copy, Debug)]
pub(super) struct FewOutputs {
    target: Target,
    filter: Filter,
}

impl FewOutputs {
    pub const BLOCK_PIXELS: usize = 8 * ROW_GRAIN;
    pub const SCRATCH_BYTES: usize = Scratch::bytes_for::<Row>(Self::BLOCK_PIXELS);

    pub fn new(target: Target, filter: Filter) -> Self {
        Self { target, filter }
    }

    /// The modelled time for one group's pixel.
    pub fn pixel_cycles(filter: &Filter) -> f32 {
        let cycles = dot_product_cycles(filter.window.taps(), filter.inputs, filter.outputs);
        if filter.outputs <= MAX_DOT_PRODUCTS { cycles } else { f32::INFINITY }
    }

    /// The packed elements of one tap, and of one output channel.
    fn pitches(&self) -> [usize; 2] {
        let tap = self.filter.inputs.next_multiple_of(SUMS);
        [tap, tap.saturating_mul(self.filter.window.taps())]
    }

    pub fn packed_len(&self) -> usize {
        self.pitches()[1].saturating_add(1).saturating_mul(self.filter.groups * self.filter.outputs)
    }

    /// Packs OIHW `weights` into zeroed memory.
    pub fn pack(&self, weights: &[f32], bias: &[f32], packed: &mut [f32]) {
        let ([per_tap, per_output], taps) = (self.pitches(), self.filter.window.taps());
        let (filters, biases) = packed.split_at_mut(per_output * bias.len());
        biases.copy_from_slice(bias);
        for (to, from) in filters.chunks_exact_mut(per_output).zip(weights.chunks_exact(self.filter.depth()))
        {
            for (tap, to) in to.chunks_exact_mut(per_tap).enumerate() {
                to.iter_mut().zip(from.chunks_exact(taps)).for_each(|(to, taps)| *to = taps[tap]);
            }
        }
    }

    /// Panics unless the images fit the filter, and are f32 of which the input is interleaved.
    pub fn run(&self, packed: &[f32], mut task: ConvTask<'_>, clamp: Clamp, mut scratch: Scratch<'_>) {
        let sink = Sink::new(&mut task.output, task.addend, clamp);
        let ConvTask { input, window, first_channel, .. } = task;
        let output = task.output.view();
        assert!(packed.len() == self.packed_len() && input.is_interleaved_f32());
        let (Filter { groups, inputs, outputs, .. }, per_output) = (self.filter, self.pitches()[1]);
        assert!(self.filter.takes(&window));
        let (filters, biases) = packed.split_at(per_output * groups * outputs);
        // The partial sums of one output fill the scalar target's registers.
        let at_once = if self.target.is_scalar() { 1 } else { 2 };
        for_each_block(window, [input, output], scratch.take(Self::BLOCK_PIXELS), &mut |block| {
            let mut done = 0;
            while done < output.channels() {
                let channel = first_channel + done;
                let count = (outputs - channel % outputs).min(output.channels() - done).min(at_once);
                DotProducts {
                    input: input.select(channel / outputs * inputs..(channel / outputs + 1) * inputs),
                    window,
                    filters: &filters[channel * per_output..][..count * per_output],
                    biases: &biases[channel..channel + count],
                    sinks: [done, done + count - 1]
                        .map(|channel| sink.offset(output.channel_offset(channel))),
                    block,
                }
                .dispatch(self.target);
                done += count;
            }
        });
    }
}

/// One or two output channels of a block of [`FewOutputs::run`], and the inputs of their group.
struct DotProducts<'a> {
    input: Image<'a>,
    window: Window,
    filters: &'a [f32],
    biases: &'a [f32],
    sinks: [Sink; 2],
    block: Block<'a>,
}

impl WithSimd for DotProducts<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        if const { S::IS_SCALAR } || self.biases.len() == 1 {
            self.tiles::<S, 1>(simd);
        } else {
            self.tiles::<S, 2>(simd);
        }
    }
}

impl DotProducts<'_> {
    /// The registers of partial sums in a tile: enough to hide their latency, for at least four outputs
    /// where they fit.
    const fn registers<S: Simd>() -> usize {
        let four_outputs = 4 * SUMS / S::F32_LANES;
        match four_outputs {
            _ if S::IS_SCALAR => SUMS,
            9.. if four_outputs < S::CAPABILITIES.registers => four_outputs,
            _ => 8,
        }
    }

    #[inline(always)]
    fn tiles<S: Simd, const OUTPUTS: usize>(&self, simd: S) {
        let height = const { Self::registers::<S>() * S::F32_LANES / SUMS / OUTPUTS };
        for region in self.block.regions {
            for rows in self.block.rows[region.rows.clone()].chunks(height) {
                let mut sums = self.accumulate::<S, OUTPUTS>(simd, region, rows);
                for round in 1..=SUMS.ilog2() {
                    for i in 0..(const { Self::registers::<S>() } >> round).max(1) {
                        let [even, odd] = sums[2 * i].unzip(sums[2 * i + 1]);
                        sums[i] = even + odd;
                    }
                }
                let mut totals = [0.0; MAX_LANES];
                sums[0].store(&mut totals);
                for (row, totals) in rows.iter().zip(totals.as_chunks::<OUTPUTS>().0) {
                    for output in 0..OUTPUTS {
                        let sum = F32s::splat(pulp::Scalar::new(), totals[output] + self.biases[output]);
                        // SAFETY: each sink starts at a channel of the output, which has this pixel.
                        unsafe { self.sinks[output].put(row[1], sum, 1) };
                    }
                }
            }
        }
    }

    /// The partial sums of each of `rows` and each output in turn. A short tile repeats its last row.
    #[inline(always)]
    fn accumulate<S: Simd, const OUTPUTS: usize>(
        &self,
        simd: S,
        region: &Region,
        rows: &[Row],
    ) -> [F32s<S>; SUMS] {
        let (vectors, channels, strides) = (SUMS / S::F32_LANES, self.input.channels(), self.input.strides());
        let height = const { Self::registers::<S>() * S::F32_LANES / SUMS / OUTPUTS };
        let (per_tap, per_output) = (channels.next_multiple_of(SUMS), self.filters.len() / OUTPUTS);
        let mut pixels = [self.input.address::<f32>(0, 0, 0); 8];
        for i in 0..height {
            pixels[i] = pixels[i].wrapping_offset(rows[i.min(rows.len() - 1)][0]);
        }
        let mut sums = [F32s::zero(simd); SUMS];
        let mut add = std::convert::identity(
            #[inline(always)]
            |offset: isize, weights: *const f32, len: usize| {
                unrolled!(VECTOR < 16, {
                    if const { VECTOR < SUMS / S::F32_LANES }
                        && let Some(len @ 1..) = len.checked_sub(VECTOR * S::F32_LANES)
                    {
                        for i in 0..height {
                            let from = pixels[i].wrapping_offset(offset).wrapping_add(VECTOR * S::F32_LANES);
                            // SAFETY: a region's taps lie on the input, whose pixels have `len` more channels.
                            let value = unsafe {
                                if len < S::F32_LANES {
                                    F32s::read_partial(simd, from, len)
                                } else {
                                    F32s::read(simd, from)
                                }
                            };
                            for output in 0..OUTPUTS {
                                // SAFETY: each filter has whole sets of weights for this tap.
                                let weight = unsafe {
                                    F32s::read(simd, weights.add(output * per_output + VECTOR * S::F32_LANES))
                                };
                                let sum = &mut sums[(i * OUTPUTS + output) * vectors + VECTOR];
                                *sum = value.mul_add(weight, *sum);
                            }
                        }
                    }
                });
            },
        );
        let (Window { y, x }, [ys, xs]) = (self.window, region.taps.clone());
        let [down, along] =
            [strides.row.wrapping_mul(y.dilation as isize), strides.column.wrapping_mul(x.dilation as isize)];
        // A row of taps is one run if the channels of each continue those of the last.
        let (runs, len) = if along == per_tap as isize && channels == per_tap {
            (1, xs.len() * channels)
        } else {
            (xs.len(), channels)
        };
        for row in ys {
            let mut first =
                down.wrapping_mul(row as isize).wrapping_add(along.wrapping_mul(xs.start as isize));
            let mut weights = self.filters.as_ptr().wrapping_add((row * x.size + xs.start) * per_tap);
            for _ in 0..runs {
                // One offset serves all pixels. The compiler would keep a moving pointer for each.
                let mut offset = first;
                for _ in 0..len / SUMS {
                    offset = opaque(offset);
                    add(offset, weights, SUMS);
                    (offset, weights) = (offset.wrapping_add(SUMS as isize), weights.wrapping_add(SUMS));
                }
                if !len.is_multiple_of(SUMS) {
                    add(opaque(offset), weights, len % SUMS);
                    weights = weights.wrapping_add(SUMS);
                }
                first = first.wrapping_add(along);
            }
        }
        sums
    }
}
