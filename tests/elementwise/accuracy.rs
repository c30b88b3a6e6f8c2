//! Every function against float64: on every half value, and on a seeded sample of the rest.

use std::f64::consts::FRAC_PI_2;

use kernlet::half::{bf16, f16};
use kernlet::ops::{Activation, UnaryOp};
use kernlet::{Context, ErrorKind, TensorRef, ops};

use crate::common::bounds::Format;
use crate::common::functions::{Function, Op, functions};
use crate::common::samples::{for_each_function, singles};
use crate::common::{contexts, fuses, widen};
use crate::judge::Worst;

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

#[test]
fn no_result_depends_on_its_neighbours() {
    for_each_function::<f32>(|function, a, b| {
        let order: Vec<usize> = (0..a.len()).step_by(13).collect();
        let pick = |values: &[f32]| order.iter().map(|&index| values[index]).collect::<Vec<_>>();
        for mut cx in contexts() {
            let together = pick(&function.run(&mut cx, a, b));
            let alone: Vec<f32> = order.iter().map(|&i| function.run(&mut cx, &[a[i]], &[b[i]])[0]).collect();
            let same = function.specified_bits(&together) == function.specified_bits(&alone);
            assert!(same, "{} on {}", function.name, cx.target());
        }
    });
}

#[test]
fn sines_keep_their_bound_beside_their_zeros_and_peaks() {
    // Few values lie closer to a multiple of π / 2 than these, and the last starts the exact reduction.
    let hardest = [252.898_21, 505.796_42, 2.199_384_6e10, 7.729_179e28, 1_048_576.0f32];
    let multiples = (1..1 << 21).step_by(37).map(|n| (f64::from(n) * FRAC_PI_2) as f32);
    let x: Vec<f32> = multiples.chain(hardest).flat_map(|x| [x, -x, x.next_up()]).collect();
    for mut cx in contexts() {
        for function in ["sin", "cos"].map(Function::named) {
            let mut worst = Worst::default();
            function.judge::<f32>([&x, &x, &function.run(&mut cx, &x, &x)], &mut worst);
            assert!(worst.share_of_bound <= 1.0, "{function:?} on {}: {worst:?}", cx.target());
        }
        assert_eq!(Function::named("cos").run(&mut cx, &[0.0f32, -0.0], &[]), [1.0; 2]);
    }
}

#[test]
fn activations_convert_to_their_functions_and_back() {
    for function in functions() {
        let Op::Unary(op) = function.op else { continue };
        assert_eq!(Activation::try_from(op).ok(), function.activation, "{function:?}");
        assert!(function.activation.is_none_or(|activation| op == activation.into()), "{function:?}");
    }
    assert_eq!(Activation::try_from(UnaryOp::from(Activation::none())).unwrap(), Activation::none());
    let error = Activation::try_from(UnaryOp::Exp).unwrap_err();
    let message = "Activation::try_from: exp does not fuse into other operators; run it with ops::exp";
    assert_eq!((error.kind(), error.to_string().as_str()), (ErrorKind::Argument, message));
}

/// The exponents that have formulas of their own, and two near them that do not.
const SCALAR_EXPONENTS: [f32; 9] = [2.0, 3.0, 1.0, 0.5, -0.5, -1.0, -2.0, 1.5, -3.0];

fn check_scalar_exponents<T: Format>() {
    let (pow, x) = (Function::named("pow"), singles::<T>());
    let exponents = SCALAR_EXPONENTS.map(T::from_f32);
    let mixed: Vec<T> = exponents.into_iter().cycle().take(x.len()).collect();
    for mut cx in contexts() {
        let among_others = widen(&pow.run(&mut cx, &x, &mixed));
        for (index, exponent) in exponents.into_iter().enumerate() {
            let case = format!("{} to the power {exponent:?} on {}", T::NAME, cx.target());
            let (mut y, repeated) = (x.clone(), vec![exponent; x.len()]);
            ops::pow(&mut cx, &x, TensorRef::scalar(&exponent), &mut y).unwrap();
            let (y, mut worst) = (widen(&y), Worst::default());
            pow.judge::<T>([&widen(&x), &widen(&repeated), &y], &mut worst);
            assert!(worst.share_of_bound <= 1.0, "{case}: {worst:?}");

            let from_tensor = widen(&pow.run(&mut cx, &x, &repeated));
            assert!(pow.specified_bits(&y) == pow.specified_bits(&from_tensor), "{case}");
            let own = |values: &[f32]| {
                pow.specified_bits(
                    &values[index..].iter().step_by(exponents.len()).copied().collect::<Vec<_>>(),
                )
            };
            assert!(own(&y) == own(&among_others), "{case}, among other exponents");
        }
    }
}

#[test]
fn a_scalar_exponent_is_within_the_bound_and_equals_a_tensor_of_it() {
    check_scalar_exponents::<f32>();
    check_scalar_exponents::<f16>();
    check_scalar_exponents::<bf16>();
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
fn mul_add_rounds_once_on_targets_that_fuse() {
    let (a, c) = ([1.0 + f32::EPSILON], [-1.0 - 2.0 * f32::EPSILON]);
    for mut cx in contexts() {
        let mut y = [f32::NAN];
        ops::mul_add(&mut cx, &a, &a, &c, &mut y).unwrap();
        assert_eq!(y[0], if fuses(cx.target()) { f32::EPSILON * f32::EPSILON } else { 0.0 });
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

#[test]
fn a_signalling_nan_leaves_its_neighbours_alone() {
    let signalling = f32::from_bits(0x7f80_0001);
    for (function, period) in functions().iter().flat_map(|function| [(function, 3), (function, 5)]) {
        let [clean, mixed] = [1e20, signalling]
            .map(|odd| (0..64).map(|at| if at % period == 0 { 1e20 } else { odd }).collect::<Vec<f32>>());
        for mut cx in contexts() {
            let [clean, mixed] = [&clean, &mixed].map(|x| function.run(&mut cx, x, &[3.0]));
            let kept =
                |y: &[f32]| function.specified_bits(&y.iter().step_by(period).copied().collect::<Vec<_>>());
            assert_eq!(kept(&clean), kept(&mixed), "{} on {}", function.name, cx.target());
        }
    }
}
