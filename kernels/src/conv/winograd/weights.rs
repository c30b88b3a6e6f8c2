//! The weight transform.
//!
//! The points are 0, ±√2, ∞ and ±1/√2, in that order, which halves the error of the textbook's. For
//! taps `g`, take the basis `e = g0 + 2 g2`, `f = 2 g0 + g2` and `m = √2 g1`, each times -1/3. The
//! six transformed weights are then `e - 2f`, `e ± m`, `f - 2e` and `f ± m`: one operation each,
//! with an exact product. The output transform supplies the factor -1/2 that `e ± m` lacks.

/// For each point, the `(i, j, s)` that make it `basis[i] + s * basis[j]`.
pub(super) const RECIPES: [(usize, usize, f32); 6] =
    [(0, 1, -2.0), (0, 2, 1.0), (0, 2, -1.0), (1, 0, -2.0), (1, 2, 1.0), (1, 2, -1.0)];

/// The basis of a 3x3 window along both axes, rounded once.
pub(super) fn basis(window: &[f32; 9]) -> [[f32; 3]; 3] {
    let along = |[a, b, c]: [f64; 3]| [a + 2.0 * c, 2.0 * a + c, std::f64::consts::SQRT_2 * b];
    let columns = [0, 1, 2].map(|x| along([0, 1, 2].map(|y| f64::from(window[3 * y + x]))));
    [0, 1, 2].map(|y| along(columns.map(|column| column[y])).map(|value| (value * (1.0 / 9.0)) as f32))
}

/// The weights of the 6x6 points: down the columns, then along the rows.
pub(super) fn expand(basis: &[[f32; 3]; 3]) -> [[f32; 6]; 6] {
    RECIPES.map(|(i, j, s)| {
        let row = [0, 1, 2].map(|x| basis[i][x] + s * basis[j][x]);
        RECIPES.map(|(i, j, s)| row[i] + s * row[j])
    })
}
