//! Judging a result against its float64 reference.

use kernlet::Float;
use kernlet::half::{bf16, f16};

/// An element type, and the numbers that it can hold.
pub trait Format: Float {
    const NAME: &str;
    const DIGITS: i32;
    const MAX_EXPONENT: i32;

    /// Takes the highest bits that fit.
    fn from_high_bits(bits: u32) -> Self;

    /// The spacing of the type's numbers at `value`.
    #[inline]
    fn ulp(value: f64) -> f64 {
        let exponent = (value.to_bits() >> 52 & 0x7ff) as i32 - 1023;
        power_of_two(exponent.clamp(1 - Self::MAX_EXPONENT, Self::MAX_EXPONENT) + 1 - Self::DIGITS)
    }

    /// The nearest number of the type, ties to even. `half` rounds twice, so it is no oracle.
    #[inline]
    fn nearest(value: f64) -> f64 {
        let shifter = power_of_two(52) * Self::ulp(value);
        let magnitude = value.abs() + shifter - shifter;
        let overflows = magnitude >= power_of_two(Self::MAX_EXPONENT + 1);
        if overflows { f64::INFINITY } else { magnitude }.copysign(value)
    }
}

#[inline]
fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

macro_rules! format_of {
    ($T:ident, $Bits:ty) => {
        impl Format for $T {
            const NAME: &str = stringify!($T);
            const DIGITS: i32 = $T::MANTISSA_DIGITS as i32;
            const MAX_EXPONENT: i32 = $T::MAX_EXP - 1;

            #[inline]
            fn from_high_bits(bits: u32) -> Self {
                $T::from_bits((bits >> (32 - <$Bits>::BITS)) as $Bits)
            }
        }
    };
}
format_of!(f32, u32);
format_of!(f16, u16);
format_of!(bf16, u16);

const EXACT_QUOTIENTS: f64 = (1 << 21) as f64;

/// The error that a function documents.
#[derive(Clone, Copy)]
pub enum Bound {
    CorrectlyRounded,
    /// ULP of `f32`, which become one ULP of a half type, and an absolute term.
    Within(f64, f64),
    /// Exact below 2^21, and beyond that within 1 or 2 ULP, whichever is larger.
    Quotient,
}

impl Bound {
    /// The error allowed in an `f32` result whose exact value is `want`.
    pub fn allowed(self, want: f64) -> f64 {
        match self {
            Self::Within(ulps, absolute) => ulps * f32::ulp(want) + absolute,
            Self::Quotient if want.abs() >= EXACT_QUOTIENTS => (2.0 * f32::ulp(want)).max(1.0),
            Self::Quotient | Self::CorrectlyRounded => 0.5 * f32::ulp(want),
        }
    }

    /// How much of the bound `got` uses up: above 1 is a failure. Zeros of either sign are equal.
    pub fn share<T: Format>(self, got: f64, want: f64) -> f64 {
        self.shares::<T>([(got, want)].into_iter())[0]
    }

    /// [`Self::share`] for each pair, in a loop that the compiler can vectorise.
    pub fn shares<T: Format>(self, pairs: impl Iterator<Item = (f64, f64)>) -> Vec<f64> {
        let rounding = |got, want| if got == T::nearest(want) { 0.5 * T::ulp(want) } else { 0.0 };
        match self {
            Self::CorrectlyRounded => shares_of::<T>(pairs, rounding),
            Self::Within(ulps, absolute) => {
                let ulps = if T::DIGITS == 24 { ulps } else { 1.0 };
                shares_of::<T>(pairs, move |_, want| ulps * T::ulp(want) + absolute)
            }
            Self::Quotient => shares_of::<T>(pairs, |got, want| {
                if want.abs() < EXACT_QUOTIENTS { rounding(got, want) } else { (2.0 * T::ulp(want)).max(1.0) }
            }),
        }
    }
}

fn shares_of<T: Format>(
    pairs: impl Iterator<Item = (f64, f64)>,
    allowed: impl Fn(f64, f64) -> f64,
) -> Vec<f64> {
    let share = move |(got, want): (f64, f64)| {
        let allowed = allowed(got, want);
        let same = (got == want) | (got.is_nan() & want.is_nan());
        let wrong = got.is_nan() | !want.is_finite() | (allowed == 0.0);
        let share = if wrong { f64::INFINITY } else { distance::<T>(got, want) / allowed };
        if same { 0.0 } else { share }
    };
    pairs.map(share).collect()
}

/// The absolute error. Infinity counts as the number after the largest, as it does in rounding.
#[inline]
pub fn distance<T: Format>(got: f64, want: f64) -> f64 {
    let limit = power_of_two(T::MAX_EXPONENT + 1);
    (got.clamp(-limit, limit) - want.clamp(-limit, limit)).abs()
}
