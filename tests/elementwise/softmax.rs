//! Softmax against float64, along every axis.

use fastrand::Rng;
use kernlet::half::{bf16, f16};
use kernlet::{Context, Target, TensorMut, TensorRef, ops};

use crate::common::bounds::{Bound, Format};
use crate::common::functions::softmax;
use crate::common::{contexts, fuses, threaded, widen};
use crate::strided::{Strided, assert_same};

/// For inputs within ±2: the rounding of a difference, an exponential, a sum and a product.
const BOUND: Bound = Bound::Within(8.0, 0.0);

/// Checks each line against float64, and that it gets the same values as it does alone.
fn check<T: Format>(cx: &mut Context, rng: &mut Rng, shape: &[usize], axis: usize, scattered: bool) {
    let mut x = Strided::<T>::random(rng, shape, scattered);
    let mut y = Strided::<T>::random(rng, shape, scattered);
    let case = format!("{} {:?} into {:?} along {axis} on {cx:?}", T::NAME, x.view(), y.view());
    ops::softmax(cx, x.view(), y.view_mut(), axis).unwrap();
    let (inputs, results) = (x.values(), y.values());
    ops::softmax_in_place(cx, x.view_mut(), axis).unwrap();
    assert_same(&x.values(), &results, format_args!("{case}, in place"));

    let target = if fuses(cx.target()) { Target::best() } else { Target::Scalar };
    let mut plain = Context::new().with_target(target).unwrap();
    let (len, step) = (shape[axis], shape[axis + 1..].iter().product::<usize>());
    for start in (0..inputs.len()).filter(|place| place / step % len == 0) {
        let line = |values: &[T]| values[start..].iter().step_by(step).take(len).copied().collect::<Vec<_>>();
        let (mut alone, got) = (line(&inputs), line(&results));
        for (got, want) in widen(&got).into_iter().zip(softmax(&widen(&alone))) {
            assert!(BOUND.share::<T>(got.into(), want) <= 1.0, "{got} is not {want} in {case}");
        }
        ops::softmax_in_place(&mut plain, &mut alone, 0).unwrap();
        assert_same(&got, &alone, format_args!("{case}"));
    }
}

fn check_types(cx: &mut Context, rng: &mut Rng, shape: &[usize], axis: usize, scattered: bool) {
    check::<f32>(cx, rng, shape, axis, scattered);
    check::<f16>(cx, rng, shape, axis, scattered);
    check::<bf16>(cx, rng, shape, axis, scattered);
}

#[test]
fn rows_and_columns_of_each_length() {
    let mut rng = Rng::with_seed(1);
    for mut cx in contexts() {
        for len in (0..=18).chain([31, 32, 33, 47, 48, 63, 64, 65, 96, 97, 197, 1024, 1025, 2100]) {
            for lines in [1, 3, 5, 8, if len < 1000 { 83 } else { 17 }] {
                check_types(&mut cx, &mut rng, &[lines, len], 1, false);
                check_types(&mut cx, &mut rng, &[len, lines], 0, false);
            }
        }
        check::<f32>(&mut cx, &mut rng, &[200_000], 0, false);
    }
}

#[test]
fn many_small_planes() {
    let mut rng = Rng::with_seed(4);
    for mut cx in contexts() {
        for shape in [[15, 8, 5], [16, 8, 5], [531, 2, 3], [70, 33, 15], [40, 3, 16], [23, 100, 2]] {
            for scattered in [false, true] {
                check_types(&mut cx, &mut rng, &shape, 1, scattered);
            }
        }
    }
}

#[test]
fn any_strides_and_axis() {
    let mut rng = Rng::with_seed(2);
    for mut cx in contexts() {
        for _ in 0..150 {
            let shape = Strided::<f32>::random_shape(&mut rng);
            if let Some(axis) = rng.choice(0..shape.len()) {
                check_types(&mut cx, &mut rng, &shape, axis, true);
            }
        }
    }
}

#[test]
fn threads_change_no_value() {
    let mut rng = Rng::with_seed(3);
    for threads in [3, 7, 16] {
        let mut cx = threaded(Context::new(), threads);
        for axis in 0..3 {
            check::<f32>(&mut cx, &mut rng, &[3, 301, 211], axis, threads == 7);
        }
        check::<f16>(&mut cx, &mut rng, &[3, 301, 211], 1, false);
    }
}

#[test]
fn extreme_lines_spoil_no_other() {
    let (inf, nan) = (f32::INFINITY, f32::NAN);
    let cases = [
        ([-inf, -inf, -inf], [nan; 3]),
        ([3e38, -3e38, 3e38], [0.5, 0.0, 0.5]),
        ([0.0, nan, 0.0], [nan; 3]),
        ([-1e4, -inf, -1e4], [0.5, 0.0, 0.5]),
        ([1.0, 2.0, inf], [nan; 3]),
        ([-100.0, 0.0, -200.0], [3.8e-44, 1.0, 0.0]),
    ];
    for mut cx in contexts() {
        for len in [3, 20, 150] {
            let (mut x, mut want) = (Vec::new(), Vec::new());
            for (input, result) in cases.into_iter().cycle().take(24) {
                x.extend((3..len).map(|_| -inf).chain(input));
                want.extend((3..len).map(|_| result[0] * 0.0).chain(result));
            }
            for strides in [[len as isize, 1], [1, 24]] {
                let mut data = x.clone();
                let mut y = TensorMut::with_strides(&mut data, &[24, len], &strides).unwrap();
                ops::convert(&mut cx, TensorRef::new(&x, &[24, len]).unwrap(), &mut y).unwrap();
                ops::softmax_in_place(&mut cx, &mut y, 1).unwrap();
                assert_same(
                    &y.view().to_vec().unwrap(),
                    &want,
                    format_args!("strides {strides:?} on {cx:?}"),
                );
            }
        }
    }
}

/// The errors of the exponential, of the sum and of the division, where the difference is exact.
#[test]
fn every_distance_from_the_peak_keeps_the_bound() {
    let distances = (0..40_000).map(|step| step as f32 * -0.002_7);
    let x: Vec<f32> = distances.flat_map(|distance| [0.0, distance]).collect();
    for mut cx in contexts() {
        let mut y = x.clone();
        ops::softmax_in_place(&mut cx, TensorMut::new(&mut y, &[x.len() / 2, 2]).unwrap(), 1).unwrap();
        for (line, got) in x.chunks(2).zip(y.chunks(2)) {
            let share = BOUND.share::<f32>(got[1].into(), softmax(line)[1]);
            assert!(share <= 1.0, "{got:?} for {line:?} on {cx:?}");
        }
    }
}
