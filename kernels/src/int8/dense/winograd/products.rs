//! The 36 matrix products of a slice of output channels. A row of six points is taken at a time, over so few input
//! channels that their transformed weights stay in the first-level cache.
#![allow(clippy::needless_range_loop, reason = "plain counted loops are sure to unroll")]

use std::ops::Range;

use pulp::{Simd, WithSimd};

use super::formulas::weight_points;
use super::{POINTS, SIDE, SLICE};
use crate::base::{CACHE_LINE, parts};
use crate::gemm::Lookahead;
use crate::simd::{Capable, I16s, I32s, Kernel, anchored, opaque, unrolled};

/// Where a band's transformed inputs lie: the elements from one patch to the next, and from one point to the next.
#[derive(Clone, Copy)]
pub(super) struct Values {
    pub patch: usize,
    pub point: usize,
}

impl Values {
    /// For so many `patches` of `channels`, on vectors of so many `lanes`.
    pub fn new(patches: usize, channels: usize, lanes: usize) -> Self {
        let (patch, line) = (channels.next_multiple_of(2 * lanes), CACHE_LINE / size_of::<i16>());
        // An odd number of lines spreads the points of a patch over the cache's sets.
        Self { patch, point: ((whole_tiles(patches) * patch).div_ceil(line) | 1) * line }
    }

    #[inline(always)]
    pub fn holds(self, patches: usize, values: &[i16]) -> bool {
        whole_tiles(patches) * self.patch <= self.point && POINTS * self.point <= values.len()
    }
}

/// The patches that tiles of six and of four cover for so many. The results of the spare ones are not used.
#[inline(always)]
pub(super) fn whole_tiles(patches: usize) -> usize {
    patches.next_multiple_of(2).max(4)
}

/// Fills `sums`, which have room for a slice at each point of each patch.
pub(super) struct Products<'a> {
    /// The rest of a panel, from the slice's first column.
    pub panel: &'a [i8],
    /// The weights in a row of the panel.
    pub panel_row: usize,
    /// The rows of each tap.
    pub steps: usize,
    /// The zero point of each column, twice: whole vectors of the slice.
    pub zero_points: &'a [i16],
    /// Room for some steps' weights at a row of points.
    pub weights: &'a mut [i16],
    pub patches: usize,
    pub layout: Values,
    pub values: &'a [i16],
    pub sums: &'a mut [i32],
    /// It is taken six steps further for each step of each vector.
    pub ahead: &'a mut Lookahead,
}

impl Products<'_> {
    /// The transformed weights of one step.
    #[inline(always)]
    pub const fn step_len(lanes: usize) -> usize {
        SIDE * SLICE * 2 * lanes
    }

    #[inline(always)]
    pub fn run<S: Simd>(mut self, simd: S) {
        let (columns, lanes) = (self.zero_points.len(), S::F32_LANES);
        assert!(columns == I16s::<S>::LEN || columns == SLICE * I16s::<S>::LEN);
        assert!((9 * self.steps - 1) * self.panel_row + columns <= self.panel.len());
        assert!(2 * self.steps <= self.layout.patch && self.layout.holds(self.patches, self.values));
        assert!(whole_tiles(self.patches) * POINTS * SLICE * lanes <= self.sums.len());
        for row in 0..SIDE {
            for steps in parts(self.steps, self.weights.len() / Self::step_len(lanes)) {
                Pass { products: &mut self, row, steps }.call(simd);
            }
        }
    }
}

/// Some `steps` of a `row` of points, whose transformed weights fit their room. The products have been checked.
struct Pass<'p, 'a> {
    products: &'p mut Products<'a>,
    row: usize,
    steps: Range<usize>,
}

impl WithSimd for Pass<'_, '_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(mut self, simd: S) {
        unrolled!(ROW < 8, {
            if const { ROW < SIDE } && self.row == ROW {
                self.transform_weights::<S, ROW>(simd);
            }
        });
        if self.products.zero_points.len() == I16s::<S>::LEN {
            Tiles::<1>(self).call(simd);
        } else {
            Tiles::<SLICE>(self).call(simd);
        }
    }
}

impl Pass<'_, '_> {
    #[inline(always)]
    fn transform_weights<S: Simd, const ROW: usize>(&mut self, simd: S) {
        let Products { panel, panel_row, steps, zero_points, .. } = *self.products;
        let (tap, mut ahead) = (steps * panel_row, *self.products.ahead);
        for column in (0..zero_points.len()).step_by(I16s::<S>::LEN) {
            // SAFETY: the panel has these steps of nine taps, and the weights have room for them.
            unsafe {
                let zero_point =
                    weight_points([I16s::read(simd, zero_points.as_ptr().add(column)); 3])[ROW % SIDE];
                let mut to = self.products.weights.as_mut_ptr().add(column);
                for step in self.steps.clone() {
                    let from = panel.as_ptr().add(opaque((step * panel_row + column) as isize) as usize);
                    let mut line = [zero_point; 3];
                    for x in 0..3 {
                        let mut taps = [zero_point; 3];
                        for y in 0..3 {
                            taps[y] = I16s(I32s::read_pairs(simd, from.add((3 * y + x) * tap)));
                        }
                        line[x] = weight_points(taps)[ROW % SIDE] - zero_point;
                    }
                    for (x, point) in weight_points(line).into_iter().enumerate() {
                        point.write(to.add(x * SLICE * I16s::<S>::LEN));
                    }
                    to = to.wrapping_add(Products::step_len(S::F32_LANES));
                    ahead.step();
                }
            }
        }
        *self.products.ahead = ahead;
    }
}

/// The products of a pass whose weights have been transformed.
struct Tiles<'p, 'a, const VECTORS: usize>(Pass<'p, 'a>);

impl<const VECTORS: usize> WithSimd for Tiles<'_, '_, VECTORS> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(mut self, simd: S) {
        let patches = whole_tiles(self.0.products.patches);
        for x in 0..SIDE {
            let mut first = 0;
            while first < patches {
                first += if (patches - first).is_multiple_of(6) {
                    self.tile::<S, 6>(simd, x, first)
                } else {
                    self.tile::<S, 4>(simd, x, first)
                };
            }
        }
    }
}

impl<const VECTORS: usize> Tiles<'_, '_, VECTORS> {
    /// Computes the patches from `first` on, at the point `x` of the row. Returns how many they are.
    #[inline(always)]
    fn tile<S: Simd, const HEIGHT: usize>(&mut self, simd: S, x: usize, first: usize) -> usize {
        let Pass { products, row, steps } = &mut self.0;
        let (layout, point, lanes) = (products.layout, *row * SIDE + x, S::F32_LANES);
        let mut sums = [[I32s::zero(simd); VECTORS]; HEIGHT];
        // SAFETY: the values and the sums have whole tiles, and the weights have these steps.
        unsafe {
            let stored = products.sums.as_mut_ptr().add((first * POINTS + point) * SLICE * lanes);
            let mut values = [products.values.as_ptr(); HEIGHT];
            for i in 0..HEIGHT {
                values[i] = values[i].add(point * layout.point + (first + i) * layout.patch);
            }
            if steps.start > 0 {
                for i in 0..HEIGHT {
                    for j in 0..VECTORS {
                        sums[i][j] = I32s::read(simd, stored.add((i * POINTS * SLICE + j) * lanes));
                    }
                }
            }
            let mut weights = products.weights.as_ptr().add(x * SLICE * I16s::<S>::LEN);
            let mut step = steps.start;
            while step != steps.end {
                add_step(&mut sums, &values, step, anchored(weights));
                step = opaque(step as isize + 1) as usize;
                weights = weights.wrapping_add(Products::step_len(lanes));
            }
            for i in 0..HEIGHT {
                for j in 0..VECTORS {
                    sums[i][j].write(stored.add((i * POINTS * SLICE + j) * lanes));
                }
            }
        }
        HEIGHT
    }
}

/// # Safety
/// Each row of `values` has a pair for `step`, and `weights` has the vectors.
#[inline(always)]
unsafe fn add_step<S: Simd, const HEIGHT: usize, const VECTORS: usize>(
    sums: &mut [[I32s<S>; VECTORS]; HEIGHT],
    values: &[*const i16; HEIGHT],
    step: usize,
    weights: *const i16,
) {
    let (simd, mut columns) = (sums[0][0].simd(), sums[0]);
    for j in 0..VECTORS {
        // SAFETY: the weights have this vector.
        let pairs = unsafe { I16s::read(simd, weights.add(j * I16s::<S>::LEN)).0 };
        columns[j] = if const { S::CAPABILITIES.lane_operands } { pairs.split_pairs() } else { pairs };
    }
    for i in 0..HEIGHT {
        // SAFETY: the row has this pair.
        let pair = I32s::splat(simd, unsafe { values[i].cast::<i32>().add(step).read_unaligned() });
        for j in 0..VECTORS {
            sums[i][j] = if const { S::CAPABILITIES.lane_operands } {
                sums[i][j].add_pair_products_by_lane::<0>(pair, columns[j])
            } else {
                sums[i][j].add_pair_products(pair, columns[j])
            };
        }
    }
}
