//! From the sums of each line to the numbers that normalise it.

use pulp::{Simd, WithSimd};

use super::call::Statistic;
use crate::base::order::norm::OFF_CENTRE;
use crate::simd::{F32s, Mask, Vector};

/// Gives each line the total of its group.
pub(super) fn pool(totals: &mut [f32], group: usize) {
    for lines in totals.chunks_mut(group) {
        lines.fill(lines.iter().map(|&total| f64::from(total)).sum::<f64>() as f32);
    }
}

/// Turns the sums into offsets and the sums of squares into factors, in place. Each list but the
/// parameters has a vector to spare.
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
    pub totals: [&'a mut [f32]; 2],
    /// A scale and a bias for each line, to fold in.
    pub parameters: [Option<&'a [f32]>; 2],
}

impl WithSimd for Coefficients<'_> {
    type Output = bool;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> bool {
        let Self { statistic, epsilon, share, lines, shifted, shifts, totals: [sums, squares], parameters } =
            self;
        let (zero, one) = (F32s::zero(simd), F32s::splat(simd, 1.0));
        let (mut line, mut measures_again) = (0, false);
        while line < lines {
            let count = S::F32_LANES.min(lines - line);
            let sum = F32s::load(simd, &sums[line..]).splice(count, zero);
            let sum_of_squares = F32s::load(simd, &squares[line..]).splice(count, zero);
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
            if let Some(scales) = parameters[0] {
                let scale = F32s::load_partial(simd, &scales[line..]);
                (factor, offset) = (factor * scale, offset * scale);
            }
            if let Some(biases) = parameters[1] {
                offset = offset + F32s::load_partial(simd, &biases[line..]);
            }
            offset.store(&mut sums[line..]);
            factor.store(&mut squares[line..]);
            line += S::F32_LANES;
        }
        measures_again
    }
}
