//! Every function against float64: on every half value, and on a seeded sample of the rest.

use fastrand::Rng;
use kernlet::half::{bf16, f16};
use kernlet::{Context, Float, Target, ops};

use crate::bounds::Format;
use crate::common::contexts;
use crate::functions::{Function, Worst, functions};

const SAMPLES: usize = 1 << 16;

pub fn widen<T: Float>(values: &[T]) -> Vec<f32> {
    values.iter().map(|value| value.to_f32()).collect()
}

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

fn singles<T: Format>() -> Vec<T> {
    let mut rng = Rng::with_seed(1);
    match size_of::<T>() {
        2 => (0..1 << 16).map(|bits| T::from_high_bits(bits << 16)).collect(),
        _ => edges().into_iter().chain((0..2 * SAMPLES).map(|_| sample(&mut rng))).collect(),
    }
}

/// Calls `check` with each function and the inputs to try it on.
fn for_each_function<T: Format>(mut check: impl FnMut(&Function, &[T], &[T])) {
    let (x, edges, [mut a, mut b]) =
        (singles::<T>(), edges::<T>(), pairs::<T>(&mut Rng::with_seed(2), SAMPLES));
    for &edge in &edges {
        a.extend(edges.iter().map(|_| edge));
        b.extend(&edges);
    }
    for function in &functions() {
        if function.is_unary() { check(function, &x, &x) } else { check(function, &a, &b) }
    }
}

fn check_bounds<T: Format>() {
    let mut failures = Vec::new();
    for_each_function::<T>(|function, a, b| {
        let (wide_a, wide_b) = (widen(a), widen(b));
        for mut cx in contexts() {
            let mut worst = Worst::default();
            function.judge::<T>([&wide_a, &wide_b, &widen(&function.run(&mut cx, a, b))], &mut worst);
            if worst.share_of_bound > 1.0 {
                failures.push(format!("{} on {}: {worst:?}", function.name, cx.target()));
            }
        }
    });
    assert!(failures.is_empty(), "{failures:#?}");
}

#[test]
fn f32_results_are_within_their_bounds() {
    check_bounds::<f32>();
}

#[test]
fn f16_results_are_within_their_bounds() {
    check_bounds::<f16>();
}

#[test]
fn bf16_results_are_within_their_bounds() {
    check_bounds::<bf16>();
}

/// The bits of each result, but for those that are unspecified.
fn specified_bits<T: Float>(function: &Function, results: &[T]) -> Vec<u32> {
    let zero = if function.signs_zero() { -0.0 } else { 0.0 };
    widen(results).into_iter().map(|y| if y.is_nan() { u32::MAX } else { (y + zero).to_bits() }).collect()
}

#[test]
fn no_result_depends_on_its_neighbours() {
    for_each_function::<f32>(|function, a, b| {
        let order: Vec<usize> = (0..a.len()).step_by(13).collect();
        let pick = |values: &[f32]| order.iter().map(|&index| values[index]).collect::<Vec<_>>();
        for mut cx in contexts() {
            let together = pick(&function.run(&mut cx, a, b));
            let alone: Vec<f32> = order.iter().map(|&i| function.run(&mut cx, &[a[i]], &[b[i]])[0]).collect();
            let same = specified_bits(function, &together) == specified_bits(function, &alone);
            assert!(same, "{} on {}", function.name, cx.target());
        }
    });
}

/// No machine has both NEON and AVX2, so they meet in a recorded hash. A changed formula changes it.
#[test]
fn vector_targets_give_equal_values() {
    fn hash<T: Format>(target: Target) -> u32 {
        let (mut cx, mut hash) = (Context::new().with_target(target).unwrap(), 0u32);
        for_each_function::<T>(|function, a, b| {
            for bits in specified_bits(function, &function.run(&mut cx, a, b)) {
                hash = (hash ^ bits).wrapping_mul(0x9e37_79b1).rotate_left(13);
            }
        });
        hash
    }
    for target in Target::available().filter(|&target| target != Target::Scalar) {
        let hashes = [hash::<f32>(target), hash::<f16>(target), hash::<bf16>(target)];
        assert_eq!(hashes, [940836332, 3797767125, 3646363815], "{target}");
    }
}

fn check_conversion<A: Format, B: Format>() {
    let mut x = singles::<A>();
    // The ties between neighbours in `B`, and the values beside them.
    for low in widen(&singles::<B>()).into_iter().filter(|_| size_of::<A>() == 4) {
        let tie = (f64::from(low) + B::ulp(low.into()) / 2.0) as f32;
        x.extend([tie.next_down(), tie, tie.next_up()].map(A::from_f32));
    }
    for mut cx in contexts() {
        assert_converts::<A, B>(&mut cx, &x);
    }
}

/// Panics unless each of `x` becomes the nearest `B`, and keeps its sign.
pub fn assert_converts<A: Format, B: Format>(cx: &mut Context, x: &[A]) {
    let mut y = vec![B::default(); x.len()];
    ops::convert(cx, x, &mut y).unwrap();
    for (x, y) in widen(x).into_iter().zip(widen(&y)) {
        let right =
            if x.is_nan() { y.is_nan() } else { f64::from(y).to_bits() == B::nearest(x.into()).to_bits() };
        assert!(right, "{} {x} became {} {y} on {}", A::NAME, B::NAME, cx.target());
    }
}

#[test]
fn conversions_round_to_nearest_even() {
    check_conversion::<f32, f16>();
    check_conversion::<f32, bf16>();
    check_conversion::<f16, f32>();
    check_conversion::<f16, bf16>();
    check_conversion::<bf16, f32>();
    check_conversion::<bf16, f16>();
}

#[test]
fn mul_add_rounds_once_on_vector_targets() {
    let (a, c) = ([1.0 + f32::EPSILON], [-1.0 - 2.0 * f32::EPSILON]);
    for mut cx in contexts() {
        let mut y = [f32::NAN];
        ops::mul_add(&mut cx, &a, &a, &c, &mut y).unwrap();
        assert_eq!(y[0], if cx.target() == Target::Scalar { 0.0 } else { f32::EPSILON * f32::EPSILON });
    }
}

#[test]
fn hard_sigmoid_keeps_its_bound_with_a_large_offset() {
    let (x, alpha, beta) = (-9995.0f32, 0.1f32, 1000.0f32);
    let want = f64::from(x) * f64::from(alpha) + f64::from(beta);
    for mut cx in contexts() {
        let mut y = [f32::NAN];
        ops::hard_sigmoid(&mut cx, &[x], &mut y, alpha, beta).unwrap();
        assert!((f64::from(y[0]) - want).abs() < 1e-7, "{y:?} is not {want} on {}", cx.target());
    }
}

#[test]
fn the_upper_bound_of_a_clamp_wins() {
    for mut cx in contexts() {
        let mut y = [f16::ZERO; 3];
        ops::clamp(&mut cx, &[-5.0, 1.5, 5.0].map(f16::from_f32), &mut y, 2.0, 1.0).unwrap();
        assert_eq!(y, [f16::ONE; 3]);
    }
}
