//! From the sums of each line to the numbers that normalise it.

use pulp::{Simd, WithSimd};

use super::call::Statistic;
use crate::base::order::norm::OFF_CENTRE;
use crate::simd::{F32s, Mask, Vector};

/// For each line, the sum of its elements and that of their squares.
pub(super) struct Totals<'a> {
    pub sums: &'a mut [f32],
    pub squares: &'a mut [f32],
}

impl Totals<'_> {
    /// Those from `line` on.
    #[inline(always)]
    pub fn from(&mut self, line: usize) -> Totals<'_> {
        Totals { sums: &mut self.sums[line..], squares: &mut self.squares[line..] }
    }

    /// Adds those of a block to `running`, and becomes the result.
    #[inline]
    pub fn accumulate(self, running: &mut [[f64; 2]]) {
        let (sums, squares) = (&mut self.sums[..running.len()], &mut self.squares[..running.len()]);
        for (line, [sum, square]) in running.iter_mut().enumerate() {
            (*sum, *square) = (*sum + f64::from(sums[line]), *square + f64::from(squares[line]));
            (sums[line], squares[line]) = (*sum as f32, *square as f32);
        }
    }

    /// Gives each of `lines` the totals of its group.
    #[inline]
    pub fn pool(&mut self, lines: usize, group: usize) {
        let mut first = 0;
        while first < lines {
            let (sums, squares) = (&mut self.sums[first..][..group], &mut self.squares[first..][..group]);
            let (mut sum, mut square) = (0.0, 0.0);
            for line in 0..group {
                (sum, square) = (sum + f64::from(sums[line]), square + f64::from(squares[line]));
            }
            sums.fill(sum as f32);
            squares.fill(square as f32);
            first += group;
        }
    }
}

/// Turns the sums into offsets and the sums of squares into factors, in place. Each list but the
/// scales and the biases has a vector to spare.
///
/// Unless the sums were `shifted`, it sets the shifts, and tells whether one is not zero. The lines must
/// then be measured again.
pub(super) struct Coefficients<'a> {
    pub statistic: Statistic,
    pub epsilon: f32,
    /// The reciprocal of the number of elements in a sum.
    pub share: f32,
    pub lines: usize,
    pub shifted: bool,
    pub shifts: &'a mut [f32],
    pub totals: Totals<'a>,
    /// A scale and a bias for each line, to fold in.
    pub scales: Option<&'a [f32]>,
    pub biases: Option<&'a [f32]>,
}

impl WithSimd for &mut Coefficients<'_> {
    type Output = bool;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> bool {
        let Coefficients { statistic, epsilon, share, lines, shifted, scales, biases, .. } = *self;
        let (shifts, Totals { sums, squares }) = (&mut *self.shifts, self.totals.from(0));
        let (zero, one) = (F32s::zero(simd), F32s::splat(simd, 1.0));
        let (mut line, mut measures_again) = (0, false);
        while line < lines {
            let sum = F32s::load_partial(simd, &sums[line..lines]);
            let sum_of_squares = F32s::load_partial(simd, &squares[line..lines]);
            let (mean, mean_square) = (sum * share, sum_of_squares * share);
            let (mut factor, mut offset) = match statistic {
                Statistic::Deviation => {
                    if !shifted {
                        let off_centre = (mean_square * OFF_CENTRE).less(mean * mean);
                        let off_centre = off_centre.or(mean_square.equal(f32::INFINITY));
                        F32s::select(off_centre, mean, zero).store(&mut shifts[line..]);
                        measures_again |= off_centre.any();
                    }
                    let variance = (-mean).mul_add(mean, mean_square).at_least(0.0);
                    let factor = one / (variance + epsilon).sqrt();
                    (factor, -mean * factor)
                }
                Statistic::RootMeanSquare => (one / (mean_square + epsilon).sqrt(), -zero),
                Statistic::L1 | Statistic::L2 => {
                    let norm = if statistic == Statistic::L1 { sum } else { sum_of_squares.sqrt() };
                    let norm = norm.at_least(epsilon);
                    (F32s::select(norm.less(f32::MIN_POSITIVE), zero, one / norm), -zero)
                }
            };
            if let Some(scales) = scales {
                let scale = F32s::load_partial(simd, &scales[line..]);
                (factor, offset) = (factor * scale, offset * scale);
            }
            if let Some(biases) = biases {
                offset = offset + F32s::load_partial(simd, &biases[line..]);
            }
            offset.store(&mut sums[line..]);
            factor.store(&mut squares[line..]);
            line += S::F32_LANES;
        }
        measures_again
    }
}
