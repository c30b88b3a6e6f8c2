//! Weights with zero points. A sum loses its channel's zero point times the sum of its row's inputs, which all
//! the channels of a group share.

use std::marker::PhantomData;

use pulp::{Simd, WithSimd};

use super::{Fixed, Form, Product, WORD, with_form};
use crate::base::MAX_LANES;
use crate::simd::{Bytes, I32s};

/// Sums the inputs of each row of `product`, leaving out the `spare` inputs that end each run.
///
/// # Safety
/// That of [`Product::compute`], for the inputs.
#[inline(always)]
pub(crate) unsafe fn sum_inputs<S: Simd>(
    simd: S,
    form: Form,
    product: &Product<'_>,
    spare: usize,
    totals: &mut [i32],
) {
    let spare = spare * form.input_size();
    // SAFETY: the form is the target's.
    unsafe {
        with_form!(S, form, F => F::call(simd, InputSums::<F> { product, spare, totals, form: PhantomData }))
    }
}

/// The arguments of [`sum_inputs`], with its conditions. `spare` counts bytes.
struct InputSums<'a, F> {
    product: &'a Product<'a>,
    spare: usize,
    totals: &'a mut [i32],
    form: PhantomData<F>,
}

impl<F: Fixed> WithSimd for InputSums<'_, F> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let (Product { rows, input, runs, .. }, vector) = (*self.product, Bytes::<S>::LEN);
        let ones = I32s::splat(simd, if F::HAS_BYTES { 0x0101_0101 } else { 0x0001_0001 });
        for (row, total) in rows.iter().zip(self.totals) {
            let (mut sums, mut lanes) = (I32s::zero(simd), [0i32; MAX_LANES]);
            // SAFETY: these are inputs of the product, and the array holds a vector.
            unsafe {
                for run in runs {
                    let mut from = input.wrapping_offset(row[0].wrapping_add(run.offset));
                    let mut left = run.steps * WORD - self.spare;
                    while left > vector {
                        sums = F::add_products(sums, Bytes::read(simd, from).words(), ones);
                        (from, left) = (from.add(vector), left - vector);
                    }
                    sums = F::add_products(sums, Bytes::read_partial(simd, from, left).words(), ones);
                }
                sums.write(lanes.as_mut_ptr());
            }
            *total = lanes[..S::F32_LANES].iter().fold(0, |total, &lane| lane.wrapping_add(total));
        }
    }
}

/// Takes `zero_points[column] * totals[row]` from the `sums`, whose rows of `pitch` hold whole vectors.
#[inline(always)]
pub(crate) fn subtract<S: Simd>(
    simd: S,
    zero_points: &[i32],
    totals: &[i32],
    sums: &mut [i32],
    pitch: usize,
) {
    assert!(zero_points.len().next_multiple_of(S::F32_LANES) <= pitch && totals.len() * pitch <= sums.len());
    for (vector, points) in zero_points.chunks(S::F32_LANES).enumerate() {
        // SAFETY: the slices have been checked.
        unsafe {
            let points = I32s::read_partial(simd, points.as_ptr(), points.len());
            for (row, &total) in totals.iter().enumerate() {
                let sum = sums.as_mut_ptr().add(row * pitch + vector * S::F32_LANES);
                (I32s::read(simd, sum) - points * I32s::splat(simd, total)).write(sum);
            }
        }
    }
}
