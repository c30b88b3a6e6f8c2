//! A window that is a whole, large plane. The compiler vectorises the loops along its rows.

use pulp::{Simd, WithSimd};

use super::windows::{Formula, Outcome};
use crate::base::{Arrangement, Image, ImageMut};
use crate::simd::{Bytes, F32s, Kernel, Target};

/// Panics unless `input` has planes of bytes that are not empty, and `output` is one pixel with a byte for each.
pub(super) fn run(target: Target, formula: Formula, divisor: f32, input: Image<'_>, output: ImageMut<'_>) {
    assert!(input.dtype().is_byte() && input.is(Arrangement::Planar) && !input.is_empty());
    assert!(output.dtype().is_byte() && output.size() == [1, 1, input.channels()]);
    Planes { formula, divisor, input, output }.dispatch(target);
}

struct Planes<'a> {
    formula: Formula,
    divisor: f32,
    input: Image<'a>,
    output: ImageMut<'a>,
}

impl WithSimd for Planes<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self { formula, divisor, input, output } = self;
        let ([height, width, channels], flip) = (input.size(), formula.input.flip);
        let averages = formula.outcome == Outcome::Average;
        let (terms, scale) =
            if averages { (height * width, formula.input.scale / divisor) } else { (1, formula.input.scale) };
        let zeros = (terms as i32).wrapping_mul(formula.input.zero_point.into());
        for channel in 0..channels {
            let (mut sum, mut greatest) = (0i32, 0);
            for y in 0..height {
                let offset = input.channel_offset(channel) + y as isize * input.strides().row;
                // SAFETY: a row of a plane has no gaps.
                let row = unsafe { std::slice::from_raw_parts(input.first_byte().offset(offset), width) };
                if averages {
                    for byte in row {
                        sum = sum.wrapping_add((byte ^ flip).into());
                    }
                } else {
                    for byte in row {
                        greatest = greatest.max(byte ^ flip);
                    }
                }
            }
            let steps = if averages { sum } else { greatest.into() }.wrapping_sub(zeros);
            let result = match formula.outcome {
                Outcome::GreatestByte => Bytes::splat(simd, greatest ^ flip),
                _ => formula.rounded([F32s::splat(simd, steps as f32); 4], scale),
            };
            // SAFETY: this is the channel's one byte of the output.
            unsafe { result.write_partial(output.first_byte().offset(output.channel_offset(channel)), 1) };
        }
    }
}
