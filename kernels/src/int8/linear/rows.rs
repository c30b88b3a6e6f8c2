//! Bringing rows into the form of the products.
//!
//! A row of floats is read twice: for its range, which always includes 0, and to cut that into 255 steps. 0 is one of
//! the bytes exactly, and no value moves by more than half a step.
#![allow(clippy::needless_range_loop, reason = "plain counted loops are sure to unroll")]

use pulp::{Simd, WithSimd};

use super::LinearPlan;
use crate::base::{Arrangement, CACHE_LINE, Float, Image, with_float};
use crate::int8::epilogue::RowScale;
use crate::int8::product::Form;
use crate::simd::{Bytes, F32s, I32s, Kernel, Target, prefetch};

/// Brings one line of pixels into `block`. Bytes have `flip`, and floats get their `scales`.
pub(super) struct Conversion<'a> {
    pub plan: &'a LinearPlan,
    pub input: Image<'a>,
    pub flip: u8,
    pub block: &'a mut [u8],
    pub scales: &'a mut [RowScale],
}

impl WithSimd for Conversion<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self { plan, input, flip, block, scales } = self;
        let ([height, rows, len], dtype, form) = (input.size(), input.dtype(), plan.packing.form);
        assert!(input.is(Arrangement::Interleaved) && height == 1 && len == plan.inputs);
        assert!(plan.block_bytes(rows) <= block.len());
        let stride = input.strides().column.wrapping_mul(dtype.size() as isize);
        let from =
            |row: usize| input.first_byte().wrapping_offset(stride.wrapping_mul(row as isize)).cast_const();
        let block = block.as_mut_ptr();
        // SAFETY: these are the adjacent elements of each row. What passes its end in the block falls on what is
        // written later, or on the slack.
        unsafe {
            if dtype.is_byte() {
                for row in 0..rows {
                    form.convert(simd, from(row), flip, block.add(row * plan.row_pitch), len);
                }
                return;
            }
            // A row is rounded after the next one's range is found, so that nothing waits for its divisions.
            with_float!(dtype, T => for next in 0..rows + 1 {
                if next < rows {
                    scales[next] = scale_of(simd, form, from(next).cast::<T>(), len);
                }
                if let Some(row) = next.checked_sub(1) {
                    let (from, to) = ([from(row).cast::<T>(), from(row + 2).cast()], block.add(row * plan.row_pitch));
                    quantize(simd, form, scales[row], from, to, len);
                }
            });
        }
    }
}

/// # Safety
/// `from` is readable for `len` floats.
#[inline(always)]
unsafe fn scale_of<S: Simd, T: Float>(simd: S, form: Form, from: *const T, len: usize) -> RowScale {
    // SAFETY: that is the same condition.
    let Some([least, greatest]) = (unsafe { range(simd, from, len) }) else {
        return RowScale { scale: f32::NAN, zero_point: 0 };
    };
    let scale = step(greatest / 255.0 - least / 255.0);
    let zero_point = (-least * (1.0 / scale) + 0.5) as u8;
    RowScale { scale, zero_point: i32::from(zero_point) - i32::from(form.shift()) }
}

/// Rounds the floats `from` one row, and fetches those of a `later` one.
///
/// # Safety
/// That of [`Form::convert`], for floats.
#[inline(always)]
unsafe fn quantize<S: Simd, T: Float>(
    simd: S,
    form: Form,
    RowScale { scale, zero_point }: RowScale,
    [from, later]: [*const T; 2],
    to: *mut u8,
    len: usize,
) {
    let (inverse, shift) = (1.0 / scale, Bytes::splat(simd, form.shift()));
    let (zero_point, mut at) = ((zero_point + i32::from(form.shift())) as u8, 0);
    while at < len {
        for line in (0..Bytes::<S>::LEN * size_of::<T>()).step_by(CACHE_LINE) {
            prefetch(later.wrapping_add(at).wrapping_byte_add(line));
        }
        // SAFETY: the reads stay within the row, and only the last write passes its end.
        unsafe {
            let bytes = rounded(simd, from.add(at), len - at, inverse, zero_point);
            form.write(bytes.xor(shift), to.add(at * form.input_size()));
        }
        at += Bytes::<S>::LEN;
    }
}

/// The step nearest to `wanted` whose inverse is finite. Zeros take 1, which spares them subnormal products.
#[inline(always)]
fn step(wanted: f32) -> f32 {
    if wanted == 0.0 { 1.0 } else { wanted.max(f32::MIN_POSITIVE) }
}

/// Reads four vectors, in which whatever lies beyond `len` is 0.
///
/// # Safety
/// `from` is readable for `len` elements.
#[inline(always)]
unsafe fn read_four<S: Simd, T: Float>(simd: S, from: *const T, len: usize) -> [F32s<S>; 4] {
    let (mut values, lanes) = ([F32s::zero(simd); 4], S::F32_LANES);
    // SAFETY: each read ends at `len` or before.
    unsafe {
        if len >= 4 * lanes {
            for i in 0..4 {
                values[i] = F32s::read(simd, from.add(i * lanes));
            }
        } else {
            for i in 0..4 {
                if i * lanes < len {
                    values[i] = F32s::read_partial(simd, from.add(i * lanes), lanes.min(len - i * lanes));
                }
            }
        }
    }
    values
}

/// The least and the greatest of 0 and `len` floats, if all are finite.
///
/// # Safety
/// `from` is readable for that many.
#[inline(always)]
unsafe fn range<S: Simd, T: Float>(simd: S, from: *const T, len: usize) -> Option<[f32; 2]> {
    let ([mut least, mut greatest, mut zeros], mut at) = ([F32s::zero(simd); 3], 0);
    while at < len {
        // SAFETY: so many are left.
        let [a, b, c, d] = unsafe { read_four(simd, from.add(at), len - at) };
        least = least.at_most(a.at_most(b).at_most(c.at_most(d)));
        greatest = greatest.at_least(a.at_least(b).at_least(c.at_least(d)));
        // Only finite numbers times 0 are 0.
        zeros = zeros + a.mul_add(0.0, b.mul_add(0.0, c.mul_add(0.0, d * 0.0)));
        at += 4 * S::F32_LANES;
    }
    let least = least.fold(
        #[inline(always)]
        |a, b| a.at_most(b),
    );
    let greatest = greatest.fold(
        #[inline(always)]
        |a, b| a.at_least(b),
    );
    let zero = zeros.fold(
        #[inline(always)]
        |a, b| a + b,
    );
    (zero.first_lane() == 0.0).then_some([least.first_lane(), greatest.first_lane()])
}

/// The bytes for the floats of [`read_four`], which has the same condition.
#[inline(always)]
unsafe fn rounded<S: Simd, T: Float>(
    simd: S,
    from: *const T,
    len: usize,
    inverse: f32,
    zero_point: u8,
) -> Bytes<S> {
    // SAFETY: the caller vouches for the floats.
    let (values, mut steps) = (unsafe { read_four(simd, from, len) }, [I32s::zero(simd); 4]);
    for i in 0..4 {
        steps[i] = I32s::nearest(values[i] * inverse);
    }
    Bytes::saturating(steps, zero_point)
}

/// Rounds `weights` to `bytes` from -127 to 127, and returns their scale. There is none unless all are finite.
/// Panics if the lengths differ.
pub fn quantize_weights(target: Target, weights: &[f32], bytes: &mut [i8]) -> Option<f32> {
    struct Symmetric<'a>(&'a [f32], &'a mut [i8]);

    impl WithSimd for Symmetric<'_> {
        type Output = Option<f32>;

        #[inline(always)]
        fn with_simd<S: Simd>(self, simd: S) -> Option<f32> {
            let (Self(weights, bytes), vector) = (self, Bytes::<S>::LEN);
            assert_eq!(weights.len(), bytes.len());
            // SAFETY: each pointer comes with the length of its slice.
            unsafe {
                let [least, greatest] = range(simd, weights.as_ptr(), weights.len())?;
                let scale = step(greatest.max(-least) / 127.0);
                for (from, to) in weights.chunks(vector).zip(bytes.chunks_mut(vector)) {
                    rounded(simd, from.as_ptr(), from.len(), 1.0 / scale, 0x80)
                        .xor(Bytes::splat(simd, 0x80))
                        .write_partial(to.as_mut_ptr().cast(), to.len());
                }
                Some(scale)
            }
        }
    }
    Symmetric(weights, bytes).dispatch(target)
}
