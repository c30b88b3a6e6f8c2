//! The maxima and the averages of a few vectors of windows that have the same taps.

use pulp::Simd;

use crate::base::{Clamp, parts};
use crate::int8::quantization::{Quantization, Rounding};
use crate::simd::{Bytes, F32s, I32s};

/// The bytes whose sum fits 16 bits.
const SHORT_SUM: usize = 257;

/// What becomes of a window.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Outcome {
    /// Its greatest byte, as it is.
    GreatestByte,
    Maximum,
    Average,
}

/// The arithmetic of one call.
#[derive(Clone, Copy, Debug)]
pub(super) struct Formula {
    pub outcome: Outcome,
    /// With its scale in steps of the output.
    pub input: Quantization,
    pub rounding: Rounding,
}

/// The taps of a window that fall on the input. Arrays hold rows and columns.
#[derive(Clone, Copy)]
pub(super) struct Taps {
    pub counts: [usize; 2],
    /// In bytes.
    pub steps: [isize; 2],
    /// Of an average.
    pub divisor: f32,
}

impl Taps {
    #[inline(always)]
    fn offset(&self, row: usize, column: usize) -> isize {
        row as isize * self.steps[0] + column as isize * self.steps[1]
    }
}

impl Formula {
    pub fn new(averages: bool, [input, output]: [Quantization; 2], clamp: Clamp) -> Self {
        let outcome = match averages {
            true => Outcome::Average,
            false if input == output && clamp == Clamp::NONE => Outcome::GreatestByte,
            false => Outcome::Maximum,
        };
        // A finite ratio keeps the zero point from giving NaN.
        let scale = (input.scale / output.scale).min(f32::MAX);
        Self { outcome, input: Quantization { scale, ..input }, rounding: Rounding::new(output, clamp) }
    }

    /// # Safety
    /// A vector is readable at each tap from each of `firsts`.
    #[inline(always)]
    pub unsafe fn maxima<S: Simd, const N: usize>(
        &self,
        simd: S,
        firsts: [*const u8; N],
        taps: &Taps,
    ) -> [Bytes<S>; N] {
        let flip = Bytes::splat(simd, self.input.flip);
        let mut maxima = [Bytes::splat(simd, 0); N];
        for row in 0..taps.counts[0] {
            for column in 0..taps.counts[1] {
                for (maximum, first) in maxima.iter_mut().zip(firsts) {
                    // SAFETY: this is one of the taps.
                    let bytes = unsafe { Bytes::read(simd, first.offset(taps.offset(row, column))) };
                    *maximum = maximum.max(bytes.xor(flip));
                }
            }
        }
        for maximum in &mut maxima {
            *maximum = if self.outcome == Outcome::GreatestByte {
                maximum.xor(flip)
            } else if taps.counts.contains(&0) {
                self.rounding.bytes([F32s::splat(simd, f32::NEG_INFINITY); 4])
            } else {
                self.rounded(maximum.numbers_by_place(0, self.input.zero_point), self.input.scale)
            };
        }
        maxima
    }

    /// Sums run in the halves of lanes for as long as they fit there.
    ///
    /// # Safety
    /// That of [`Self::maxima`].
    #[inline(always)]
    pub unsafe fn averages<S: Simd, const N: usize>(
        &self,
        simd: S,
        firsts: [*const u8; N],
        taps: &Taps,
    ) -> [Bytes<S>; N] {
        let (flip, [rows, columns]) = (Bytes::splat(simd, self.input.flip), taps.counts);
        let zeros = ((rows * columns) as i32).wrapping_mul(self.input.zero_point.into());
        let mut sums = [[I32s::splat(simd, zeros.wrapping_neg()); 4]; N];
        let (mut short_sums, mut room) = ([[I32s::zero(simd); 2]; N], SHORT_SUM);
        for row in 0..rows {
            for columns in parts(columns, SHORT_SUM) {
                if room < columns.len() {
                    carry(&mut short_sums, &mut sums);
                    room = SHORT_SUM;
                }
                room -= columns.len();
                for column in columns {
                    for (sums, first) in short_sums.iter_mut().zip(firsts) {
                        // SAFETY: this is one of the taps.
                        let bytes = unsafe { Bytes::read(simd, first.offset(taps.offset(row, column))) };
                        let [even, odd] = bytes.xor(flip).even_and_odd_places();
                        *sums = [sums[0] + even, sums[1] + odd];
                    }
                }
            }
        }
        carry(&mut short_sums, &mut sums);
        let (mut averages, scale) = ([flip; N], self.input.scale / taps.divisor);
        for (average, [a, b, c, d]) in averages.iter_mut().zip(sums) {
            *average = self.rounded([a.to_f32(), b.to_f32(), c.to_f32(), d.to_f32()], scale);
        }
        averages
    }

    /// The output's bytes for steps of the input, which come by their place in a lane.
    #[inline(always)]
    pub fn rounded<S: Simd>(&self, [a, b, c, d]: [F32s<S>; 4], scale: f32) -> Bytes<S> {
        self.rounding.bytes_by_place([a * scale, b * scale, c * scale, d * scale])
    }
}

/// Empties the sums of the even and the odd places into one for each place.
#[inline(always)]
fn carry<S: Simd, const N: usize>(short_sums: &mut [[I32s<S>; 2]; N], sums: &mut [[I32s<S>; 4]; N]) {
    for (short, sums) in short_sums.iter_mut().zip(sums) {
        let ([a, c], [b, d]) = (short[0].halves(), short[1].halves());
        *sums = [sums[0] + a, sums[1] + b, sums[2] + c, sums[3] + d];
        *short = [I32s::zero(a.simd()); 2];
    }
}
