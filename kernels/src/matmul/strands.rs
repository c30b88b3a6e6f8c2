//! A [thin](super::thin) product whose many lines are adjacent across the depth: a vector holds one
//! strand of neighbouring sums.
//!
//! The strands stay in scratch, so that the large operand is read a few whole rows at a time.
#![allow(clippy::needless_range_loop, reason = "plain counted loops are sure to unroll")]

use std::marker::PhantomData;

use pulp::{Simd, WithSimd};

use super::dots::join_strands;
use super::matrix::Matrix;
use super::thin::{FewLines, Sums};
use crate::base::order::matmul::{FEW, STRANDS};
use crate::base::tuning::matmul::THIN_COLUMNS;
use crate::base::{Float, with_float};
use crate::simd::{F32s, Kernel, Target, prefetch};

pub(super) const SPARE_LEN: usize = FEW * STRANDS * THIN_COLUMNS;

/// The steps of a strand that are added in registers.
const CHAIN: usize = 4;

/// Adds the products of `few` with `many`, which has a row for each step, to `sums`.
/// Panics unless `many` lies in rows.
#[inline]
pub(super) fn add(target: Target, few: FewLines<'_>, many: Matrix<'_>, sums: &mut Sums, spare: &mut [f32]) {
    assert!(many.lies_in_rows());
    with_float!(many.dtype(), T => Strands::<T> { few, many, sums, spare, element: PhantomData }.dispatch(target));
}

/// The arguments of [`add`], checked.
struct Strands<'a, T> {
    few: FewLines<'a>,
    many: Matrix<'a>,
    sums: &'a mut Sums,
    spare: &'a mut [f32],
    element: PhantomData<T>,
}

impl<T: Float> WithSimd for Strands<'_, T> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self { few, many, sums, spare, .. } = self;
        let [depth, columns] = many.size();
        let pitch = columns.next_multiple_of(S::F32_LANES);
        let strands = &mut spare[..STRANDS * few.count * pitch];
        strands.fill(0.0);
        let whole = depth - depth % (CHAIN * STRANDS);
        for start in (0..whole).step_by(CHAIN * STRANDS) {
            for (step, strand) in (start..).zip(strands.chunks_exact_mut(few.count * pitch)) {
                add_chain::<S, T, CHAIN>(simd, few, many, step, strand);
            }
        }
        for step in whole..depth {
            let strand = &mut strands[step % STRANDS * few.count * pitch..][..few.count * pitch];
            add_chain::<S, T, 1>(simd, few, many, step, strand);
        }
        for (line, sums) in sums[..few.count].iter_mut().enumerate() {
            for at in (0..columns).step_by(S::F32_LANES) {
                let sum = join_strands(
                    #[inline(always)]
                    |strand| F32s::load(simd, &strands[(strand * few.count + line) * pitch + at..]),
                );
                (F32s::load(simd, &sums[at..]) + sum).store(&mut sums[at..]);
            }
        }
    }
}

/// Adds `STEPS` steps of a strand, from `first` on. `strand` has whole vectors for each of the few lines.
#[inline(always)]
fn add_chain<S: Simd, T: Float, const STEPS: usize>(
    simd: S,
    few: FewLines<'_>,
    many: Matrix<'_>,
    first: usize,
    strand: &mut [f32],
) {
    let ([depth, columns], lanes) = (many.size(), S::F32_LANES);
    let (whole, pitch) = (columns - columns % lanes, columns.next_multiple_of(lanes));
    assert!(first + (STEPS - 1) * STRANDS < depth);
    let rows: [_; STEPS] = std::array::from_fn(|i| many.row::<T>(first + i * STRANDS));
    let ahead = many.pitch().wrapping_mul(if columns <= 128 { (CHAIN * STRANDS) as isize } else { 2 });
    for line in 0..few.count {
        let (strand, elements) =
            (&mut strand[line * pitch..][..pitch], &few.elements[line * few.pitch + first..]);
        let mut factors = [F32s::zero(simd); STEPS];
        for i in 0..STEPS {
            factors[i] = F32s::splat(simd, elements[i * STRANDS]);
        }
        let (body, tail) = strand.split_at_mut(whole);
        for (index, place) in body.chunks_exact_mut(lanes).enumerate() {
            let mut sum = F32s::load(simd, place);
            for i in 0..STEPS {
                let from = rows[i].wrapping_add(index * lanes);
                if const { !S::IS_SCALAR } {
                    prefetch(from.wrapping_offset(ahead));
                }
                // SAFETY: the vector lies within a row of `many`.
                sum = unsafe { F32s::read(simd, from) }.mul_add(factors[i], sum);
            }
            sum.store(place);
        }
        if whole < columns {
            let mut sum = F32s::load(simd, tail);
            for i in 0..STEPS {
                // SAFETY: these are the last elements of a row of `many`.
                sum = unsafe { F32s::read_partial(simd, rows[i].add(whole), columns - whole) }
                    .mul_add(factors[i], sum);
            }
            sum.store(tail);
        }
    }
}
