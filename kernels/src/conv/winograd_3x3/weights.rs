//! The weight transform.
//!
//! The points are 0, ±√2, ∞ and ±1/√2, in that order, which halves the error of the textbook's. For
//! taps `g`, take the basis `e = g0 + 2 g2`, `f = 2 g0 + g2` and `m = √2 g1`, each times -1/3. The
//! six transformed weights are then `e - 2f`, `e ± m`, `f - 2e` and `f ± m`: one operation each,
//! with an exact product. The output transform supplies the factor -1/2 that `e ± m` lacks.

use super::POINTS;
use crate::simd::{Target, vectorised};

/// The windows that are transformed side by side.
pub(super) const BATCH: usize = 16;
/// For each point, the `(i, j, s)` that make it `basis[i] + s * basis[j]`.
pub(super) const RECIPES: [(usize, usize, f32); 6] =
    [(0, 1, -2.0), (0, 2, 1.0), (0, 2, -1.0), (1, 0, -2.0), (1, 2, 1.0), (1, 2, -1.0)];

/// One value for each window of a batch.
type Batch<T> = [T; BATCH];

/// Transforms up to [`BATCH`] windows into 9 `rows` of their bases, or 36 of their points.
pub(super) fn transform<'a>(
    target: Target,
    windows: impl Iterator<Item = &'a [f32; 9]>,
    rows: &mut [Batch<f32>],
) {
    let mut taps = [[0.0; BATCH]; 9];
    for (column, window) in windows.enumerate() {
        taps.iter_mut().zip(window).for_each(|(row, tap)| row[column] = *tap);
    }
    vectorised(
        target,
        #[inline(always)]
        || match rows.len() {
            POINTS => expand(&basis(&taps), rows),
            _ => rows.copy_from_slice(basis(&taps).as_flattened()),
        },
    );
}

/// The basis of 3x3 windows along both axes, rounded once.
#[inline(always)]
fn basis(taps: &[Batch<f32>; 9]) -> [[Batch<f32>; 3]; 3] {
    #[inline(always)]
    fn along([a, b, c]: [f64; 3]) -> [f64; 3] {
        [a + 2.0 * c, 2.0 * a + c, std::f64::consts::SQRT_2 * b]
    }
    let mut basis = [[[0.0; BATCH]; 3]; 3];
    for window in 0..BATCH {
        let mut columns = [[0.0; 3]; 3];
        for (x, column) in columns.iter_mut().enumerate() {
            *column = along([taps[x][window].into(), taps[3 + x][window].into(), taps[6 + x][window].into()]);
        }
        for (y, row) in basis.iter_mut().enumerate() {
            for (to, value) in row.iter_mut().zip(along([columns[0][y], columns[1][y], columns[2][y]])) {
                to[window] = (value * (1.0 / 9.0)) as f32;
            }
        }
    }
    basis
}

/// The weights of the 6x6 points: down the columns, then along the rows.
#[inline(always)]
fn expand(basis: &[[Batch<f32>; 3]; 3], points: &mut [Batch<f32>]) {
    #[inline(always)]
    fn combine(mut sum: Batch<f32>, factor: f32, other: &Batch<f32>) -> Batch<f32> {
        for (sum, other) in sum.iter_mut().zip(other) {
            *sum += factor * other;
        }
        sum
    }
    for ((i, j, s), points) in RECIPES.into_iter().zip(points.chunks_exact_mut(6)) {
        let mut row = basis[i];
        for (sum, other) in row.iter_mut().zip(&basis[j]) {
            *sum = combine(*sum, s, other);
        }
        for ((i, j, s), point) in RECIPES.into_iter().zip(points) {
            *point = combine(row[i], s, &row[j]);
        }
    }
}
