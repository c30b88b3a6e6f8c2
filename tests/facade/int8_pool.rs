//! The sum and the pools of bytes, against the numbers that the bytes stand for.

use fastrand::Rng;
use kernlet::ops::int8::{self, Byte, Quantization};
use kernlet::ops::{self, Activation, Padding};
use kernlet::{Context, ErrorKind, Layout, Tensor, TensorMut, TensorRef};

use crate::common::{LAYOUTS, contexts, threaded};

trait Code: Byte + std::fmt::Debug {
    const RANGE: [f64; 2];
    fn from_bits(bits: u8) -> Self;
}

impl Code for u8 {
    const RANGE: [f64; 2] = [0.0, 255.0];
    fn from_bits(bits: u8) -> Self {
        bits
    }
}

impl Code for i8 {
    const RANGE: [f64; 2] = [-128.0, 127.0];
    fn from_bits(bits: u8) -> Self {
        bits.cast_signed()
    }
}

fn random<T: Code>(rng: &mut Rng, shape: &[usize]) -> Tensor<T> {
    Tensor::from_fn(shape, |_| T::from_bits(rng.u8(..))).unwrap()
}

fn quantization<T: Code>(rng: &mut Rng) -> Quantization<T> {
    Quantization::new(0.02 + 0.05 * rng.f32(), T::from_bits(rng.u8(..)))
}

fn steps<T: Code>(quantization: Quantization<T>, byte: T) -> f64 {
    f64::from(byte.into() - quantization.zero_point().into())
}

fn bounds(rng: &mut Rng) -> [f32; 2] {
    if rng.u8(..4) == 0 { [-1.0, 2.5] } else { [f32::NEG_INFINITY, f32::INFINITY] }
}

/// Whether `byte` is the nearest to `number`, or to one that is within 1e-3 steps of it.
fn stands_for<T: Code>(byte: T, output: Quantization<T>, number: f64, [min, max]: [f32; 2]) -> bool {
    let exact = number.clamp(min.into(), max.into()) / f64::from(output.scale())
        + f64::from(output.zero_point().into());
    (exact.clamp(T::RANGE[0], T::RANGE[1]) - f64::from(byte.into())).abs() <= 0.501
}

/// Each target alone, and the best with threads.
fn runners() -> Vec<Context> {
    contexts().chain([threaded(Context::new(), 3)]).collect()
}

/// Strides in the given order of axes, outermost first, with a `gap` after each innermost run.
fn strides(shape: &[usize], order: &[usize], gap: usize) -> (Vec<isize>, usize) {
    let (mut strides, mut len) = (vec![0; shape.len()], 1);
    for (index, &axis) in order.iter().rev().enumerate() {
        strides[axis] = len as isize;
        len = len * shape[axis] + if index == 0 { gap } else { 0 };
    }
    (strides, len)
}

fn check_sums<T: Code>(runners: &mut [Context], rng: &mut Rng, shape: [usize; 4]) {
    let (orders, usual) = ([[0, 1, 2, 3], [0, 2, 3, 1], [3, 0, 2, 1]], rng.usize(..2));
    let mut operand = |may_repeat: bool| {
        let repeats = if may_repeat && rng.bool() { rng.u8(..16) } else { 0 };
        let shape = [0, 1, 2, 3].map(|axis| if repeats >> axis & 1 == 1 { 1 } else { shape[axis] });
        let order = orders[if rng.u8(..4) == 0 { rng.usize(..3) } else { usual }];
        let (strides, len) = strides(&shape, &order, if rng.u8(..4) == 0 { 3 } else { 0 });
        (random::<T>(rng, &[len]), shape, strides, quantization::<T>(rng))
    };
    let (mut inputs, (before, _, output_strides, output)) = ([operand(true), operand(false)], operand(false));
    rng.shuffle(&mut inputs);
    let [a, b] = inputs.each_ref().map(|(data, shape, strides, quantization)| {
        quantization.view(TensorRef::with_strides(data.as_slice(), shape, strides).unwrap())
    });
    let [first, second] = [a, b].map(|input| {
        let (bytes, quantization) = (input.tensor().broadcast_to(&shape).unwrap(), input.quantization());
        bytes.iter().map(move |byte| steps(quantization, byte) * f64::from(quantization.scale()))
    });
    let (sums, bounds): (Vec<_>, _) = (first.zip(second).map(|(a, b)| a + b).collect(), bounds(rng));
    let results = runners.iter_mut().map(|cx| {
        let mut data = before.as_slice().to_vec();
        let view = TensorMut::with_strides(&mut data, &shape, &output_strides).unwrap();
        int8::add(cx, a, b, Activation::clamp(bounds[0], bounds[1]), output.view_mut(view)).unwrap();
        data
    });
    let results: Vec<_> = results.collect();
    let bytes = TensorRef::with_strides(&results[0], &shape, &output_strides).unwrap();
    assert!(bytes.iter().zip(sums).all(|(byte, sum)| stands_for(byte, output, sum, bounds)), "{a:?} + {b:?}");
    assert!(results.iter().all(|result| *result == results[0]), "{a:?} + {b:?}");
}

#[test]
fn sums_of_any_strides_and_broadcasts_are_rounded_once() {
    let (runners, rng) = (&mut runners(), &mut Rng::with_seed(1));
    for _ in 0..60 {
        let shape = [rng.usize(1..3), rng.usize(1..140), rng.usize(1..9), rng.usize(1..12)];
        check_sums::<u8>(runners, rng, shape);
        check_sums::<i8>(runners, rng, shape);
    }
    for _ in 0..4 {
        check_sums::<i8>(runners, rng, [1, 70, 41, 43]);
    }
}

#[test]
fn ties_go_to_even_and_extreme_scales_saturate() {
    for mut cx in contexts() {
        let mut add = |scale: f32, output_scale: f32| {
            let (input, mut sums) = (Quantization::new(scale, 0i8), [0; 5]);
            let output = Quantization::new(output_scale, 1).view_mut(&mut sums);
            int8::add(&mut cx, input.view(&[-4, -2, -1, 0, 2]), input.view(&[1]), Activation::none(), output)
                .unwrap();
            sums
        };
        assert_eq!(add(1.0, 2.0), [-1, 1, 1, 1, 3]);
        assert_eq!(add(1e30, 1e-30), [-128, -128, 1, 127, 127]);
        assert_eq!(add(0.0, 1.0), [1; 5]);
    }
}

/// The same pool of bytes and of floats.
type Pools = (int8::PoolBuilder<2>, ops::Pool2dBuilder);

macro_rules! pools {
    ($($call:tt)*) => { (int8::Pool2d::$($call)*, ops::Pool2d::$($call)*) };
}

fn check_pool<T: Code>(
    runners: &mut [Context],
    rng: &mut Rng,
    pools: &Pools,
    layout: Layout,
    dims: [usize; 4],
) {
    let (bounds, input) = (bounds(rng), quantization::<T>(rng));
    let output = if rng.bool() { input } else { quantization(rng) };
    let activation = Activation::clamp(bounds[0], bounds[1]);
    let pool = pools.0.clone().layout(layout).activation(activation).build().unwrap();
    let shape = layout.shape(dims).unwrap();
    let Ok(pooled_shape) = pool.output_shape(&shape) else { return };
    let (order, gap): (Vec<_>, _) = ((0..shape.len()).collect(), if rng.u8(..4) == 0 { 5 } else { 0 });
    let ((input_strides, len), (output_strides, output_len)) =
        (strides(&shape, &order, gap), strides(&pooled_shape, &order, gap));
    let (data, before) = (random::<T>(rng, &[len]), random::<T>(rng, &[output_len]));
    let x = TensorRef::with_strides(data.as_slice(), &shape, &input_strides).unwrap();

    let numbers: Vec<_> = x.iter().map(|byte| steps(input, byte) as f32).collect();
    let mut expected = Tensor::zeros(&pooled_shape).unwrap();
    let floats = pools.1.clone().layout(layout).build().unwrap();
    floats.run(&mut runners[0], TensorRef::new(&numbers, &shape).unwrap(), &mut expected).unwrap();

    let results = runners.iter_mut().map(|cx| {
        let mut data = before.as_slice().to_vec();
        let view = TensorMut::with_strides(&mut data, &pooled_shape, &output_strides).unwrap();
        pool.run(cx, input.view(x), output.view_mut(view)).unwrap();
        data
    });
    let results: Vec<_> = results.collect();
    let bytes = TensorRef::with_strides(&results[0], &pooled_shape, &output_strides).unwrap();
    for (byte, &steps) in bytes.iter().zip(expected.as_slice()) {
        let number = f64::from(steps) * f64::from(input.scale());
        assert!(stands_for(byte, output, number, bounds), "{byte:?} for {number} in {pool:?} on {dims:?}");
    }
    assert!(results.iter().all(|result| *result == results[0]), "{pool:?} on {dims:?}");
}

#[test]
fn any_window_pools_as_floats_do() {
    let (runners, rng) = (&mut runners(), &mut Rng::with_seed(2));
    for round in 0..240 {
        let [window, stride, dilation] = [7, 3, 2].map(|most| [rng.usize(1..=most), rng.usize(1..=most)]);
        let padding = Padding::explicit([(); 4].map(|()| rng.usize(..4)));
        let (ceils, counts) = (rng.bool(), rng.bool());
        let pools = match rng.bool() {
            true => pools!(max(window).stride(stride).dilation(dilation).padding(padding).ceil_mode(ceils)),
            false => pools!(
                average(window)
                    .stride(stride)
                    .dilation(dilation)
                    .padding(padding)
                    .ceil_mode(ceils)
                    .count_padding(counts)
            ),
        };
        let channels = rng.choice([1, 3, 16, 24, 64, 70, 128]).unwrap();
        let dims = [rng.usize(1..3), channels, rng.usize(..12), rng.usize(..20)];
        [check_pool::<u8>, check_pool::<i8>][round % 2](runners, rng, &pools, LAYOUTS[round % 3], dims);
    }
}

#[test]
fn global_pools_long_sums_and_inputs_of_many_pieces_pool_as_floats_do() {
    let (runners, rng) = (&mut runners(), &mut Rng::with_seed(3));
    for (pools, dims) in [
        (pools!(global_average()), [2, 200, 7, 7]),
        (pools!(global_average()), [1, 66, 3, 300]),
        (pools!(global_max()), [2, 5, 13, 15]),
        (pools!(max([9, 9]).padding(Padding::all(4))), [1, 80, 20, 20]),
        (pools!(max([3, 3]).stride([2, 2]).padding(Padding::all(1))), [1, 72, 60, 64]),
        (pools!(average([1, 3]).stride([1, 2]).padding(Padding::same_lower())), [1, 8, 1, 30_000]),
    ] {
        for layout in LAYOUTS {
            check_pool::<u8>(runners, rng, &pools, layout, dims);
            check_pool::<i8>(runners, rng, &pools, layout, dims);
        }
    }
}

#[test]
fn the_greatest_bytes_do_not_overflow_a_sum() {
    let pool = int8::Pool2d::global_average().layout(Layout::Nhwc).build().unwrap();
    let same = Quantization::new(1.0, 0u8);
    for mut cx in contexts() {
        for shape in [[1, 1, 600, 64], [1, 258, 1, 64], [1, 20, 20, 64]] {
            let x = Tensor::from_fn(&shape, |_| 255).unwrap();
            let mut y = Tensor::zeros(&[1, 1, 1, 64]).unwrap();
            pool.run(&mut cx, same.view(&x), same.view_mut(&mut y)).unwrap();
            assert_eq!(y.as_slice(), [255; 64]);
        }
    }
}

#[test]
fn bad_arguments_are_named() {
    let (cx, unit) = (&mut Context::new(), Quantization::new(1.0, 0u8));
    let mut add = |b: &[u8], scale: f32, activation| {
        let (b, mut sums) = (Quantization::new(scale, 0).view(b), [0; 2]);
        int8::add(cx, unit.view(&[1, 2]), b, activation, unit.view_mut(&mut sums)).unwrap_err().to_string()
    };
    assert!(add(&[1, 2, 3], 1.0, Activation::none()).contains("do not broadcast"));
    assert!(add(&[1], f32::NAN, Activation::none()).contains("b has scale NaN"));
    assert!(add(&[1], 1.0, Activation::gelu()).contains("only a clamp"));

    let error = int8::Pool1d::max([2]).activation(Activation::tanh()).build().unwrap_err().to_string();
    assert!(error.starts_with("int8::Pool1d") && error.contains("only a clamp"), "{error}");
    let pool = int8::Pool2d::global_average().build().unwrap();
    let huge = TensorRef::scalar(&1).broadcast_to(&[1, 1, 4096, 4096]).unwrap();
    let mut y = Tensor::zeros(&[1; 4]).unwrap();
    assert_eq!(pool.run(cx, unit.view(huge), unit.view_mut(&mut y)).unwrap_err().kind(), ErrorKind::TooLarge);
}
