//! Packing a layer's weights.
//!
//! Tiles multiply the inputs as they are, and skip the taps on padding. So a sum starts at the bias, less the
//! input's zero point times the weights of the other taps. Those form a rectangle, whose sum takes four entries
//! of a summed-area table.

use std::ops::Range;

use pulp::Simd;

use super::DensePlan;
use crate::gemm::{Lookahead, Panel};
use crate::int8::Parameters;
use crate::int8::product::Packing;
use crate::simd::I32s;

/// What [`DensePlan::pack`] has made, and the layer's parameters.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct DenseWeights<'a> {
    pub packed: &'a [i8],
    /// For each panel, a row for each tap: the sums of `weight - zero_point` from the first row and column to there.
    pub table: &'a [i32],
    pub parameters: Parameters<'a>,
}

impl DensePlan {
    /// The number of packed weights. Saturates.
    #[inline]
    pub fn packed_len(&self) -> usize {
        self.packing.packed_len()
    }

    /// The number of entries in the table. Saturates.
    #[inline]
    pub fn table_len(&self) -> usize {
        self.packing.panels.total_pitch().saturating_mul(self.taps[0] * self.taps[1])
    }

    /// The number of bytes that [`Self::pack`] works in.
    pub fn spare_len(&self) -> usize {
        self.taps.iter().product()
    }

    /// Packs OHWI `weights`, which are `i8` once they are xored with `flip`. `packed` starts as zeros.
    pub fn pack(
        &self,
        (weights, flip): (&[u8], u8),
        zero_points: Option<&[i32]>,
        (packed, table): (&mut [i8], &mut [i32]),
        spare: &mut [u8],
    ) {
        let [height, width, inputs] = self.taps;
        let depth = self.spare_len() / self.bundle;
        for panel in self.packing.panels.all() {
            let place = if self.is_paired(&panel) { Packing::place_paired } else { Packing::place };
            for (column, channel) in panel.channels.clone().enumerate() {
                let zero_point = zero_points.map_or(0, |points| points[channel]);
                let mut filter = &weights[channel * depth..][..depth];
                if self.bundle > 1 {
                    spare.fill(zero_point as u8 ^ flip);
                    self.spread(channel, filter, spare);
                    filter = spare;
                }
                let entry = |tap: usize| panel.start * height * width + tap * panel.pitch + column;
                for (y, taps) in filter.chunks_exact(width * inputs).enumerate() {
                    let mut sum = 0i32;
                    for (tap, weights) in (y * width..).zip(taps.chunks_exact(inputs)) {
                        let own = place(
                            &self.packing,
                            packed,
                            &panel,
                            [tap * self.tap_steps(), column],
                            weights,
                            flip,
                        );
                        sum = sum.wrapping_add(own).wrapping_sub(zero_point.wrapping_mul(inputs as i32));
                        table[entry(tap)] =
                            sum.wrapping_add(if y > 0 { table[entry(tap - width)] } else { 0 });
                    }
                }
            }
        }
    }

    /// Puts the `filter` of an output `channel` in its group's place among the inputs of its `bundle`.
    fn spread(&self, channel: usize, filter: &[u8], bundle: &mut [u8]) {
        let [inputs, outputs] = [self.filter.inputs, self.filter.outputs].map(|all| all / self.bundle);
        let first = channel / outputs % self.bundle * inputs;
        for (to, from) in bundle.chunks_exact_mut(self.filter.inputs).zip(filter.chunks_exact(inputs)) {
            to[first..][..inputs].copy_from_slice(from);
        }
    }
}

impl DenseWeights<'_> {
    /// Fetches the panel after this one in the course of `steps`.
    #[inline(always)]
    pub(super) fn lookahead(&self, packing: &Packing, panel: &Panel, steps: usize) -> Lookahead {
        let (first, end) = (packing.position(panel, 0), packing.position(panel, packing.steps));
        let len = (end - first).min(self.packed.len() - end);
        Lookahead::new(self.packed[end..].as_ptr().cast(), len / size_of::<f32>(), steps)
    }

    /// Fills `start` with what the sums of `panel` start at, where the taps `ys` and `xs` meet an input that has
    /// `zero_point`.
    #[inline(always)]
    pub(super) fn start<S: Simd>(
        &self,
        simd: S,
        ([height, width, _], panel): ([usize; 3], &Panel),
        ([ys, xs], zero_point): (&[Range<usize>; 2], i32),
        start: &mut [i32],
    ) {
        assert!(ys.end <= height && xs.end <= width && panel.pitch <= start.len());
        let table = &self.table[panel.start * height * width..][..height * width * panel.pitch];
        let bias = &self.parameters.bias[panel.channels.clone()];
        for column in (0..bias.len()).step_by(S::F32_LANES) {
            let mut weights = I32s::zero(simd);
            // SAFETY: the table and `start` have whole vectors for the columns, and the bias has what is read of it.
            unsafe {
                for (y, x, adds) in [
                    (ys.end, xs.end, true),
                    (ys.start, xs.end, false),
                    (ys.end, xs.start, false),
                    (ys.start, xs.start, true),
                ] {
                    if y > 0 && x > 0 {
                        let corner = I32s::read(
                            simd,
                            table.as_ptr().add(((y - 1) * width + x - 1) * panel.pitch + column),
                        );
                        weights = if adds { weights + corner } else { weights - corner };
                    }
                }
                let bias = I32s::read_partial(
                    simd,
                    bias.as_ptr().add(column),
                    S::F32_LANES.min(bias.len() - column),
                );
                (bias - weights * I32s::splat(simd, zero_point)).write(start.as_mut_ptr().add(column));
            }
        }
    }
}
