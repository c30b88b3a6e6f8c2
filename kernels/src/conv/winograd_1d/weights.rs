//! The packed weights hold, for each group, its biases, a direct layer for each point, and one for the
//! taps that are not transformed.

use std::ops::Range;

use super::Winograd1d;
use super::points::{infinity, tap_factors};
use crate::base::{MAX_LANES, Window};
use crate::conv::Filter;

impl Winograd1d {
    /// The length of a group's biases.
    pub(super) fn bias_len(&self) -> usize {
        self.filter.outputs.next_multiple_of(MAX_LANES) + MAX_LANES
    }

    /// Where a group's weights hold the layer of `point`. That of the direct taps follows the last.
    pub(super) fn packed_range(&self, point: usize) -> Range<usize> {
        let len = |columns: usize| if columns == 0 { 0 } else { self.layer(columns).packed_len() };
        let (finite, infinite) =
            (len(self.pieces.count), len(self.pieces.at(infinity(self.pieces.points)).len()));
        let past_infinity = usize::from(point > infinity(self.pieces.points));
        let start = finite
            .saturating_mul(point - past_infinity)
            .saturating_add(past_infinity * infinite)
            .saturating_add(self.bias_len());
        let columns =
            if point < self.pieces.points { self.pieces.at(point).len() } else { self.pieces.direct[1] };
        start..start.saturating_add(len(columns))
    }

    pub(super) fn group_len(&self) -> usize {
        self.packed_range(self.pieces.points).end
    }

    pub fn packed_len(&self) -> usize {
        self.group_len().saturating_mul(self.filter.groups)
    }

    /// The elements that [`Self::pack`] needs for one layer's weights and its bias of zeros.
    pub fn spare_len(&self) -> usize {
        let layer = self.layer(self.pieces.count.max(self.pieces.direct[1])).filter;
        (layer.depth() + 1) * layer.outputs
    }

    /// Packs OIHW `weights` into zeroed memory. `spare` starts as zeros too.
    pub fn pack(&self, weights: &[f32], bias: &[f32], packed: &mut [f32], spare: &mut [f32]) {
        let (Filter { outputs, window: Window { y, x }, .. }, pieces) = (self.filter, self.pieces);
        let (no_bias, spare) = spare.split_at_mut(outputs);
        // The distances between a window's weights, down and along as the images are seen.
        let [down, along] = if self.transposed { [1, y.size] } else { [x.size, 1] };
        let groups = weights.chunks_exact(outputs * self.filter.depth()).zip(bias.chunks_exact(outputs));
        for ((weights, bias), packed) in groups.zip(packed.chunks_exact_mut(self.group_len())) {
            packed[..outputs].copy_from_slice(bias);
            let mut pack = |point: usize, columns: usize, weight: &dyn Fn(&[f32], usize) -> f32| {
                let rows = weights
                    .chunks_exact(y.size * x.size)
                    .flat_map(|window| (0..y.size).map(|row| &window[row * down..]));
                for (row, to) in rows.zip(spare.chunks_exact_mut(columns)) {
                    to.iter_mut().enumerate().for_each(|(column, to)| *to = weight(row, column));
                }
                self.layer(columns).pack(spare, no_bias, &mut packed[self.packed_range(point)]);
            };
            for point in 0..pieces.points {
                let (present, factors) = (pieces.at(point), tap_factors(pieces.points, point));
                pack(point, present.len(), &|row, column| {
                    let taps = pieces
                        .taps_of(present.start + column)
                        .map(|tap| f64::from(row[tap * x.stride * along]));
                    taps.zip(factors).map(|(tap, factor)| tap * factor).sum::<f64>() as f32
                });
            }
            if let [first, count @ (1..)] = pieces.direct {
                pack(pieces.points, count, &|row, column| row[(first + column * x.stride) * along]);
            }
        }
    }
}
