//! The inputs on which the elementwise functions are tried. Every CPU draws the same.

use fastrand::Rng;

use super::bounds::Format;
use super::functions::{Function, functions};

const SAMPLES: usize = 1 << 16;

/// Values at which functions change their behaviour.
fn edges<T: Format>() -> Vec<T> {
    let plain =
        [0.0, 0.5, 1.0, 1.5, 2.0, 2.5, 3.0, 6.0, 20.0, 88.72, 88.73, 103.9, 104.0, 8388607.5, 16777216.0];
    let limits = [1e-45, 1e-40, 6e-8, 65504.0, 65520.0, f32::MIN_POSITIVE, f32::MAX, f32::INFINITY, f32::NAN];
    plain.into_iter().chain(limits).flat_map(|value| [value, -value]).map(T::from_f32).collect()
}

/// Any bits, everyday magnitudes, values near 1, or small integers.
fn sample<T: Format>(rng: &mut Rng) -> T {
    let unit = (rng.f64() * 2.0 - 1.0) as f32;
    match rng.u8(..8) {
        0..3 => T::from_high_bits(rng.u32(..)),
        3..6 => T::from_f32(unit * (1 << rng.u8(..8)) as f32),
        6 => T::from_f32(1.0 + unit / (1 << rng.u8(..20)) as f32),
        _ => T::from_f32(rng.i8(..).into()),
    }
}

/// `count` pairs. Some are hard for remainders, and some for powers.
pub fn pairs<T: Format>(rng: &mut Rng, count: usize) -> [Vec<T>; 2] {
    let pair = |index: usize| {
        let (a, b) = (sample::<T>(rng), sample::<T>(rng));
        // In runs, since some kernels have a faster path for a vector of ordinary values.
        match index / 256 % 4 {
            0 => (T::from_f32(b.to_f32() * (rng.u32(..) >> rng.u8(8..32)) as f32), b),
            1 => {
                let base = a.to_f32().abs().clamp(1e-30, 1e30);
                let logarithm = (rng.f64() * 2.0 - 1.0) * f64::from(T::MAX_EXPONENT + T::DIGITS);
                (T::from_f32(base), T::from_f32((logarithm / libm::log2(base.into())) as f32))
            }
            _ => (a, b),
        }
    };
    let (a, b) = (0..count).map(pair).unzip();
    [a, b]
}

/// Every value of a half type, or the edges and a sample of `f32`.
pub fn singles<T: Format>() -> Vec<T> {
    let mut rng = Rng::with_seed(1);
    match size_of::<T>() {
        2 => (0..1 << 16).map(|bits| T::from_high_bits(bits << 16)).collect(),
        _ => edges().into_iter().chain((0..2 * SAMPLES).map(|_| sample(&mut rng))).collect(),
    }
}

/// Calls `check` with each function and the inputs to try it on.
pub fn for_each_function<T: Format>(mut check: impl FnMut(&Function, &[T], &[T])) {
    let (x, edges, [mut a, mut b]) =
        (singles::<T>(), edges::<T>(), pairs::<T>(&mut Rng::with_seed(2), SAMPLES));
    for &edge in &edges {
        a.extend(edges.iter().map(|_| edge));
        b.extend(&edges);
    }
    for function in functions() {
        if function.is_unary() { check(function, &x, &x) } else { check(function, &a, &b) }
    }
}
