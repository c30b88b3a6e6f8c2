//! Joining the sixteen strands of a dot product, in one order on every target.
//!
//! ```text
//! s[i] += s[i + 8]    s[i] += s[i + 4]    which leaves a quad:    (s[0] + s[1]) + (s[2] + s[3])
//! ```
//!
//! Each step takes several dot products in one register.

use pulp::Simd;

use crate::base::order::STRANDS;
use crate::simd::F32s;

/// Element `index` of the quad of strands that each have a register of their own.
#[inline(always)]
pub(super) fn quarter<S: Simd>(index: usize, strand: impl Fn(usize) -> F32s<S>) -> F32s<S> {
    (strand(index) + strand(index + 8)) + (strand(index + 4) + strand(index + 12))
}

/// Folds the strands of `WIDTH` dot products to quads, which fill whole registers.
/// `strands(j, part)` is a register of product `j`.
#[inline(always)]
pub(crate) fn store_quads<S: Simd, const WIDTH: usize>(
    quads: &mut [f32],
    strands: impl Fn(usize, usize) -> F32s<S>,
) {
    for vector in 0..4 * WIDTH / S::F32_LANES {
        let j = vector * S::F32_LANES / 4;
        let folded = match const { STRANDS / S::F32_LANES } {
            1 => {
                let first = add(strands(j, 0).unzip_halves(strands(j + 1, 0)));
                add(first.unzip_quads(add(strands(j + 2, 0).unzip_halves(strands(j + 3, 0)))))
            }
            2 => add((strands(j, 0) + strands(j, 1)).unzip_quads(strands(j + 1, 0) + strands(j + 1, 1))),
            4 => (strands(j, 0) + strands(j, 2)) + (strands(j, 1) + strands(j, 3)),
            _ => quarter(
                vector % 4,
                #[inline(always)]
                |strand| strands(j, strand),
            ),
        };
        folded.store(&mut quads[vector * S::F32_LANES..]);
    }
}

/// The sums of a vector's worth of `quads`.
#[inline(always)]
pub(crate) fn join_quads<S: Simd>(simd: S, quads: &[f32]) -> F32s<S> {
    let lanes = S::F32_LANES;
    let first = add(F32s::load(simd, quads).unzip(F32s::load(simd, &quads[lanes..])));
    let second = add(F32s::load(simd, &quads[2 * lanes..]).unzip(F32s::load(simd, &quads[3 * lanes..])));
    add(first.unzip(second))
}

#[inline(always)]
fn add<S: Simd>([low, high]: [F32s<S>; 2]) -> F32s<S> {
    low + high
}
