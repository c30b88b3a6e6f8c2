//! The linear layer with weights of 8 bits against plain loops, on every target, with dot products and without.

use fastrand::Rng;
use kernlet::half::{bf16, f16};
use kernlet::ops::int8::{Linear, Quantization};
use kernlet::ops::{self, Activation};
use kernlet::{Context, Extension, Float, Item, Result, Tensor, TensorMut, TensorRef};

use crate::common;
use crate::common::threaded;

/// Rows, inputs and outputs: around a tile, a word and a panel, with several parts of a panel, and several blocks.
const SIZES: [[usize; 3]; 9] = [
    [1, 1, 1],
    [3, 0, 5],
    [1, 333, 130],
    [1, 9, 1100],
    [7, 64, 16],
    [50, 901, 19],
    [250, 6, 20],
    [2, 70, 96],
    [17, 40, 130],
];

fn contexts() -> impl Iterator<Item = Context> {
    common::contexts().flat_map(|cx| {
        [Context::new().with_target(cx.target()).unwrap().without_extension(Extension::DotProduct), cx]
    })
}

fn matrix<T: Item>(size: [usize; 2], value: impl FnMut() -> T) -> Tensor<T> {
    let values: Vec<_> = std::iter::repeat_with(value).take(size[0] * size[1]).collect();
    Tensor::from_slice(&values, &size).unwrap()
}

fn row<T: Item>(matrix: &Tensor<T>, index: usize) -> &[T] {
    &matrix.as_slice()[index * matrix.shape()[1]..][..matrix.shape()[1]]
}

fn run_floats<T: Float>(cx: &mut Context, linear: &Linear, x: TensorRef<'_, T>) -> Result<Tensor<f32>> {
    let mut y = common::poisoned(&linear.output_shape(x.shape())?);
    linear.run(cx, x, y.view_mut())?;
    Ok(y)
}

#[test]
fn bytes_give_exact_sums_and_every_output_follows_from_them() -> Result<()> {
    let rng = &mut Rng::with_seed(1);
    for [rows, inputs, outputs] in SIZES {
        let (x, w) = (matrix([rows, inputs], || rng.i8(..)), matrix([outputs, inputs], || rng.u8(..)));
        let (points, bias) =
            (matrix([1, outputs], || rng.u8(..)), matrix([1, outputs], || rng.i32(-999..999)));
        let (points, bias, residual) =
            (points.as_slice(), bias.as_slice(), matrix([rows, outputs], || rng.f32()));
        let sums: Vec<_> = (0..rows * outputs)
            .map(|at| {
                let (pairs, point) =
                    (row(&x, at / outputs).iter().zip(row(&w, at % outputs)), points[at % outputs]);
                let products = pairs.map(|(&x, &w)| (i32::from(x) + 3) * (i32::from(w) - i32::from(point)));
                bias[at % outputs] + products.sum::<i32>()
            })
            .collect();
        // Scales that are powers of two leave nothing to round but the last step.
        let values = || sums.iter().map(|&sum| sum as f32 / 4096.0);
        let bytes: Vec<_> = values().map(|value| (value.round_ties_even() + 100.0) as u8).collect();
        let floats: Vec<_> =
            values().zip(residual.as_slice()).map(|(value, residual)| value + residual).collect();
        let x = Quantization::new(1.0 / 64.0, -3).view(&x);
        for mut cx in contexts() {
            let (cx, shape) = (&mut cx, [rows, outputs]);
            let linear =
                Linear::builder(&w).scales(&[1.0 / 64.0]).zero_points(points).bias(bias).build(cx)?;
            let (mut a, mut b, mut c) =
                (Tensor::<i32>::zeros(&shape)?, Tensor::zeros(&shape)?, Tensor::<f32>::zeros(&shape)?);
            linear.run(cx, x, a.view_mut())?;
            linear.run(cx, x, Quantization::new(1.0, 100u8).view_mut(&mut b))?;
            linear.run_with_residual(cx, x, residual.view(), c.view_mut())?;
            assert!(
                a.as_slice() == sums && b.as_slice() == bytes && c.as_slice() == floats,
                "{linear:?} with {cx:?}"
            );
        }
    }
    Ok(())
}

#[test]
fn the_largest_products_do_not_saturate() -> Result<()> {
    let (x, w) = (matrix([7, 1030], || 255u8), matrix([17, 1030], || -128i8));
    for mut cx in contexts() {
        let (linear, mut sums) = (Linear::builder(&w).build(&cx)?, Tensor::<i32>::zeros(&[7, 17])?);
        linear.run(&mut cx, Quantization::new(1.0, 0).view(&x), sums.view_mut())?;
        assert_eq!(sums.as_slice(), [-255 * 128 * 1030; 7 * 17], "{cx:?}");
        let y = run_floats(&mut cx, &linear, matrix([7, 1030], || 255.0f32).view())?;
        assert_eq!(y.as_slice(), [-255.0 * 128.0 * 1030.0; 7 * 17], "{cx:?}");
    }
    Ok(())
}

/// Requires the documented bound, for weights that may have moved by a `share` of the largest in their row.
fn check_bound(x: &Tensor<f32>, w: &Tensor<f32>, share: f64, build: impl Fn(&Context) -> Result<Linear>) {
    let run = |mut cx| build(&cx).and_then(|linear| run_floats(&mut cx, &linear, x.view())).unwrap();
    let results: Vec<_> = contexts().map(run).collect();
    assert!(results.iter().all(|y| y.as_slice() == results[0].as_slice()));
    for (at, &got) in results[0].as_slice().iter().enumerate() {
        let (x, w) = (row(x, at / w.shape()[0]), row(w, at % w.shape()[0]));
        let extreme =
            |values: &[f32], pick: fn(f32, f32) -> f32| f64::from(values.iter().copied().fold(0.0, pick));
        let input_error = 0.501 * (extreme(x, f32::max) - extreme(x, f32::min)) / 255.0;
        let weight_error = share * extreme(w, |largest, weight| largest.max(weight.abs()));
        let pairs = || x.iter().zip(w).map(|(&x, &w)| (f64::from(x), f64::from(w)));
        let exact: f64 = pairs().map(|(x, w)| x * w).sum();
        let bound: f64 =
            pairs().map(|(x, w)| input_error * (w.abs() + weight_error) + weight_error * x.abs()).sum();
        assert!((f64::from(got) - exact).abs() <= bound, "{got} is not within {bound} of {exact}");
    }
}

#[test]
fn floats_keep_the_documented_bound_and_are_equal_on_every_target() {
    let rng = &mut Rng::with_seed(2);
    // With few inputs, the errors come close to the bound.
    for [rows, inputs, outputs] in SIZES.into_iter().chain([[300, 2, 3]]) {
        let mut x = matrix([rows, inputs], || rng.f32());
        for row in x.as_mut_slice().chunks_mut(inputs.max(1)) {
            let (shift, size) = (2.0 * rng.f32() - 1.5, 10f32.powi(rng.i32(-20..20)));
            row.iter_mut().for_each(|value| *value = (*value + shift) * size);
        }
        let bytes = matrix([outputs, inputs], || rng.u8(..));
        let mut numbers = bytes.as_slice().iter().map(|&byte| (f32::from(byte) - 120.0) * 0.25);
        let w = matrix([outputs, inputs], || numbers.next().unwrap());
        check_bound(&x, &w, 0.0, |cx| Linear::builder(&bytes).scales(&[0.25]).zero_points(&[120]).build(cx));
        check_bound(&x, &w, 0.501 / 127.0, |cx| Linear::from_floats(&w).build(cx));
    }
}

#[test]
fn zeros_give_the_bias_and_a_row_that_is_not_finite_gives_nan() -> Result<()> {
    let mut x = matrix([5, 70], || 0.0f32);
    for (row, value) in [f32::NAN, f32::INFINITY, f32::NEG_INFINITY].into_iter().enumerate() {
        x.as_mut_slice()[(row + 1) * 70 + row * 34] = value;
    }
    for mut cx in contexts() {
        let w = matrix([2, 70], || 0.3f32);
        let linear =
            Linear::from_floats(&w).float_bias(&[1.5f32, 2.5]).activation(Activation::relu()).build(&cx)?;
        let y = run_floats(&mut cx, &linear, x.view())?;
        assert_eq!([row(&y, 0), row(&y, 4)], [[1.5, 2.5]; 2]);
        assert!(y.as_slice()[2..8].iter().all(|value| value.is_nan()), "{y:?}");
    }
    Ok(())
}

fn check_halves<T: Float>(cx: &mut Context) -> Result<()> {
    let rng = &mut Rng::with_seed(3);
    let [x, w, residual] =
        [[9, 75], [70, 75], [9, 70]].map(|size| matrix(size, || T::from_f32(rng.f32() - 0.4)));
    let wide = |matrix: &Tensor<T>| Tensor::from_slice(&common::widen(matrix.as_slice()), matrix.shape());
    let plain = Linear::from_floats(&wide(&w)?).build(cx)?;
    let (mut sums, mut expected) = (run_floats(cx, &plain, wide(&x)?.view())?, Tensor::zeros(&[9, 70])?);
    sums.as_mut_slice()
        .iter_mut()
        .zip(residual.as_slice())
        .for_each(|(sum, residual)| *sum += residual.to_f32());
    ops::sigmoid(cx, &sums, &mut expected)?;
    let expected: Vec<_> = expected.as_slice().iter().map(|&value| T::from_f32(value)).collect();

    let (linear, mut y) = (
        Linear::from_floats(&w).activation(Activation::sigmoid()).build(cx)?,
        common::poisoned::<T>(&[9, 70]),
    );
    linear.run_with_residual(cx, x.view(), residual.view(), y.view_mut())?;
    assert_eq!(common::widen(y.as_slice()), common::widen(&expected), "{cx:?}");
    Ok(())
}

#[test]
fn a_residual_and_an_activation_are_rounded_once_in_every_float_type() -> Result<()> {
    contexts().try_for_each(|mut cx| {
        check_halves::<f32>(&mut cx).and(check_halves::<f16>(&mut cx)).and(check_halves::<bf16>(&mut cx))
    })
}

#[test]
fn no_value_depends_on_the_strides_the_other_rows_or_the_threads() -> Result<()> {
    let (rng, cx) = (&mut Rng::with_seed(4), &mut threaded(Context::new(), 3));
    let (x, w) = (matrix([300, 48], || rng.f32() - 0.3), matrix([300, 400], || rng.f32() - 0.5));
    let linear = Linear::from_floats(w.view().permute(&[1, 0])?).build(cx)?;
    let (x, axes) = (x.view().reshape(&[300, 2, 3, 2, 4])?, [4, 3, 2, 1, 0]);
    let mut y = common::poisoned::<f32>(&[400, 2, 3, 2, 4]);
    linear.run(cx, x.permute(&axes)?, y.view_mut().permute(&axes)?)?;
    let x = x.reshape(&[300, 48])?.permute(&[1, 0])?;
    let together = run_floats(cx, &linear, x)?;
    for index in 0..48 {
        let alone = run_floats(cx, &linear, x.narrow(0, index..index + 1)?)?;
        assert!(y.as_slice()[index..].iter().step_by(48).eq(alone.as_slice()), "row {index}");
        assert_eq!(row(&together, index), alone.as_slice());
    }
    Ok(())
}

#[test]
fn an_output_beyond_the_caches_has_the_values_of_its_rows() -> Result<()> {
    let (rng, cx) = (&mut Rng::with_seed(5), &mut Context::new());
    let (x, w) = (matrix([601, 8], || rng.f32() - 0.3), matrix([1000, 8], || rng.f32() - 0.5));
    let linear = Linear::from_floats(&w).build(cx)?;
    let together = run_floats(cx, &linear, x.view())?;
    for index in 0..601 {
        let alone = run_floats(cx, &linear, x.view().narrow(0, index..index + 1)?)?;
        assert_eq!(row(&together, index), alone.as_slice(), "row {index}");
    }
    Ok(())
}

#[test]
fn errors_name_their_cause() -> Result<()> {
    let cx = &mut Context::new();
    let (bytes, floats, long) =
        (matrix([2, 3], || 1i8), matrix([2, 3], || 1.0f32), matrix([1, 66_000], || -128i8));
    let (plain, biased) = (Linear::builder(&bytes).build(cx)?, Linear::builder(&bytes).bias(&[1]).build(cx)?);
    let long = Linear::builder(&long).build(cx)?;
    for (error, cause) in [
        (Linear::builder(&[1i8]).build(cx).err(), "[out_features, in_features]"),
        (Linear::from_floats(&floats).scales(&[1.0]).build(cx).err(), "no scales"),
        (Linear::from_floats(&matrix([2, 3], || f32::NAN)).build(cx).err(), "not all finite"),
        (plain.output_shape(&[4, 2]).err(), "transposed"),
        (run_floats(cx, &biased, floats.view()).err(), "float_bias"),
        (run_floats(cx, &long, matrix([1, 66_000], || 1.0f32).view()).err(), "overflow"),
        (plain.run(cx, floats.view(), TensorMut::new(&mut [0; 4], &[2, 2])?).err(), "output of floats"),
        (plain.run(cx, floats.view(), TensorMut::new(&mut [0.0f32; 2], &[1, 2])?).err(), "must have [2, 2]"),
    ] {
        let message = error.expect(cause).to_string();
        assert!(message.contains("int8::Linear") && message.contains(cause), "{message}");
    }
    Ok(())
}
