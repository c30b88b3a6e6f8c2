//! The error of a sum does not grow with its length, and its order does not depend on the layout.

use fastrand::Rng;
use kernlet::ops::{self, Pool2d, ReduceOp};
use kernlet::{Context, Layout, Tensor, TensorRef};

use crate::common::{LAYOUTS, contexts, random, to_nchw};
use crate::from_nchw;

fn global_average(cx: &mut Context, input: TensorRef<'_, f32>, layout: Layout, channels: usize) -> Vec<f32> {
    let pool = Pool2d::global_average().layout(layout).build().unwrap();
    let mut output = Tensor::zeros(&pool.output_shape(input.shape()).unwrap()).unwrap();
    pool.run(cx, input, &mut output).unwrap();
    to_nchw(output.as_slice(), layout, [1, channels, 1, 1])
}

fn check_mean_of_constant(value: f32, dims: [usize; 4]) {
    let mut values = Vec::new();
    for layout in LAYOUTS {
        let shape = layout.shape(dims).unwrap();
        values.resize(shape.iter().product(), value);
        for mut cx in contexts() {
            for mean in global_average(&mut cx, TensorRef::new(&values, &shape).unwrap(), layout, dims[1]) {
                assert!(
                    (mean / value - 1.0).abs() <= 1e-6,
                    "{mean} for {value}, {dims:?} {layout:?} on {cx:?}"
                );
            }
        }
    }
}

#[test]
fn the_mean_of_a_constant_is_that_constant() {
    check_mean_of_constant(255.0, [1, 3, 2160, 3840]);
    let mut rng = Rng::with_seed(1);
    for _ in 0..200 {
        let dims = [1, rng.usize(1..6), rng.usize(1..200), rng.usize(1..200)];
        check_mean_of_constant((1.0 + rng.f32()) * 2f32.powi(rng.i32(-20..20)), dims);
    }
}

#[test]
fn layout_and_gaps_change_no_mean() {
    let mut rng = Rng::with_seed(2);
    for width in (1..=40).chain([63, 64, 65, 127, 128, 129, 255, 256, 257, 700, 1500]) {
        let dims @ [_, channels, ..] = [1, [3, 20, 172][width % 3], 1 + width % 4, width];
        let values = random::<f32>(&mut rng, dims.iter().product());
        let mut want = None;
        for mut cx in contexts() {
            for layout in LAYOUTS {
                let input = from_nchw(&values, layout, dims);
                let got = global_average(&mut cx, input.view(), layout, channels);
                assert_eq!(&got, want.get_or_insert(got.clone()), "{dims:?} {layout:?} on {cx:?}");
            }
            let spaced: Vec<f32> = values.iter().flat_map(|&value| [value, f32::NAN]).collect();
            let strides = [0, dims[2] * width, width, 1].map(|stride| 2 * stride as isize);
            let input = TensorRef::with_strides(&spaced, &dims, &strides).unwrap();
            assert_eq!(
                Some(global_average(&mut cx, input, Layout::Nchw, channels)),
                want,
                "{dims:?} on {cx:?}"
            );
        }
    }
}

#[test]
fn the_mean_of_a_constant_along_either_axis_is_that_constant() {
    for mut cx in contexts() {
        let mut rng = Rng::with_seed(4);
        for len in [1_000_000].into_iter().chain((0..400).map(|index| 1 + index * 7)) {
            let value = (1.0 + rng.f32()) * 2f32.powi(rng.i32(-20..20));
            for (shape, axis) in [([2, len], 1), ([len, 2], 0)] {
                let mut mean_of = |value: f32| {
                    let (values, mut means) = (vec![value; 2 * len], [0.0; 2]);
                    ops::reduce_mean(&mut cx, TensorRef::new(&values, &shape).unwrap(), &mut means, &[axis])
                        .unwrap();
                    means[1]
                };
                let (mean, exact) = (mean_of(value), mean_of(3.0));
                assert!((mean / value - 1.0).abs() <= 1e-6, "{mean} for {value} in {shape:?} on {cx:?}");
                assert_eq!(exact, 3.0, "{shape:?} on {cx:?}");
            }
        }
    }
}

#[test]
fn threads_that_share_a_line_change_no_value() {
    let values = random::<f32>(&mut Rng::with_seed(5), 7 * 9 * 5003);
    let calls: [(&[usize], &[usize]); 4] = [
        (&[7, 9, 5003], &[0, 1, 2]),
        (&[7, 9, 5003], &[0, 2]),
        (&[3, 3 * 5003, 7], &[1]),
        (&[5003, 63], &[0]),
    ];
    let mut contexts = [1, 2, 3].map(|threads| Context::new().with_threads(threads).unwrap());
    for (shape, axes) in calls {
        for op in [ReduceOp::Mean, ReduceOp::L2, ReduceOp::Min] {
            let [alone, shared @ ..] = contexts.each_mut().map(|cx| {
                let mut output = Tensor::zeros(&ops::reduced_shape(shape, axes, false).unwrap()).unwrap();
                ops::reduce(cx, op, TensorRef::new(&values, shape).unwrap(), &mut output, axes).unwrap();
                output
            });
            assert!(shared.iter().all(|output| *output == alone), "{op:?} over {axes:?} of {shape:?}");
        }
    }
}

/// The error in ULP of the softmax of `peak` and then `rest`, as a row and as columns.
fn softmax_error(cx: &mut Context, peak: f32, rest: f32, len: usize) -> f64 {
    let ratio = (f64::from(rest) - f64::from(peak)).exp();
    let first = 1.0 / (1.0 + ratio * (len - 1) as f64);
    let ulps = |got: f32, want: f64| (f64::from(got) - want).abs() / (want.log2().floor() - 23.0).exp2();
    let errors = [1, 5].map(|lines| {
        let mut values = vec![rest; len * lines];
        values[..lines].fill(peak);
        ops::softmax_in_place(cx, kernlet::TensorMut::new(&mut values, &[len, lines]).unwrap(), 0).unwrap();
        ulps(values[0], first).max(ulps(values[len * lines - 1], first * ratio))
    });
    errors[0].max(errors[1])
}

#[test]
fn softmax_of_a_peak_among_equals_keeps_its_bound() {
    for mut cx in contexts() {
        let mut rng = Rng::with_seed(3);
        let drawn = (0..2000).map(|_| (2.0 - rng.f32(), rng.f32() * 3.0 - 2.0, 1 + rng.usize(1..3000)));
        let cases = [1000, 200_000, 3_000_000].map(|len| (2.0, -1.3, len)).into_iter().chain(drawn);
        for (peak, rest, len) in cases {
            let error = softmax_error(&mut cx, peak, rest, len);
            assert!(error <= 8.0, "{error} ULP for {peak} among {len} of {rest} on {cx:?}");
        }
    }
}
