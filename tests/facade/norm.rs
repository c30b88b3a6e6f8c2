//! The settings and the errors of `Norm`.

use kernlet::ops::{self, Activation, Norm};
use kernlet::{Context, Float, Layout, Tensor, TensorMut, TensorRef, half::bf16};

use crate::common::{poisoned, random, threaded};

#[test]
fn adding_onto_the_residual_is_an_addition_and_then_a_norm() {
    fn check<T: Float>(norm: Norm<'_>, shape: &[usize]) {
        let (mut cx, mut rng) = (threaded(Context::new(), 2), fastrand::Rng::with_seed(1));
        let [x, mut stream] = [(); 2]
            .map(|()| Tensor::from_slice(&random::<T>(&mut rng, shape.iter().product()), shape).unwrap());
        let [mut sum, mut apart, mut fused] = [(); 3].map(|()| poisoned::<T>(shape));
        ops::add(&mut cx, &x, &stream, &mut sum).unwrap();
        norm.run(&mut cx, &sum, &mut apart).unwrap();
        norm.run_onto_residual(&mut cx, &x, &mut stream, &mut fused).unwrap();
        assert!(stream == sum && fused == apart, "{norm:?} of {shape:?}");
    }
    for (norm, shape) in [
        (Norm::rms(1), [3, 50, 577]),
        (Norm::layer(1), [1, 40, 3]),
        (Norm::group(3).layout(Layout::Nhwc), [2, 50, 24]),
    ] {
        check::<f32>(norm, &shape);
        check::<bf16>(norm, &shape);
    }
}

#[test]
fn inputs_and_parameters_may_repeat() {
    let (row, scale) = (TensorRef::from(&[1.0f32, -1.0]), TensorRef::new(&[2.0f32, 3.0], &[2, 1]).unwrap());
    let norm = Norm::layer(2).epsilon(0.0).scale(scale).bias(TensorRef::scalar(&bf16::ONE));
    let mut y = poisoned(&[1, 2, 2]);
    norm.run(&mut Context::new(), row.broadcast_to(&[1, 2, 2]).unwrap(), &mut y).unwrap();
    assert_eq!(y.as_slice(), [3.0, -1.0, 4.0, -2.0]);
}

#[test]
fn epsilon_is_the_least_divisor_of_an_lp_norm() {
    let normed =
        |norm: Norm<'_>, mut x: [f32; 2]| norm.run_in_place(&mut Context::new(), &mut x).map(|()| x).unwrap();
    assert_eq!(normed(Norm::l1(0), [0.0, 0.0]), [0.0, 0.0]);
    assert_eq!(normed(Norm::l1(0).epsilon(2.0), [3.0, -1.0]), [0.75, -0.25]);
    assert_eq!(normed(Norm::l2(0).epsilon(8.0), [3.0, -4.0]), [0.375, -0.5]);
}

#[test]
fn an_empty_tensor_is_no_work() {
    let mut cx = Context::new();
    let long = 1 << (usize::BITS / 4 + 4);
    for shape in [[0, long, 1 << 10], [long, 0, 1 << 10], [long, 1 << 10, 0]] {
        for norm in [Norm::layer(1), Norm::rms(3), Norm::group(4), Norm::instance(), Norm::l2(1)] {
            norm.run_in_place(&mut cx, TensorMut::<f32>::new(&mut [], &shape).unwrap()).unwrap();
        }
    }
    assert_eq!(cx.scratch_bytes(), 0);
}

#[test]
fn mistakes_are_named_and_nothing_is_written() {
    let (mut cx, x) = (Context::new(), Tensor::<f32>::zeros(&[2, 6]).unwrap());
    let mut y = poisoned(&[2, 6]);
    let settings = [
        (Norm::layer(0), "axes to normalise is 0"),
        (Norm::rms(usize::MAX), "[2, 6], which lacks"),
        (Norm::l1(2), "no axis 2"),
        (Norm::group(0), "groups is 0"),
        (Norm::group(4), "4 groups do not divide the 6 channels"),
        (Norm::instance().layout(Layout::Nchw4), "NCHW4"),
        (Norm::layer(1).scale(&[1.0f32; 5]), "scale has shape [5]"),
        (Norm::group(2).bias(&[1.0f32; 2]), "bias has shape [2]"),
        (Norm::rms(1).epsilon(-1.0), "epsilon is -1"),
        (Norm::rms(1).epsilon(f32::NAN), "epsilon is NaN"),
        (Norm::rms(1).activation(Activation::clamp(f32::NAN, 1.0)), "NaN bound"),
    ];
    let mut errors = Vec::from(settings.map(|(norm, words)| (norm.run(&mut cx, &x, &mut y), words)));
    errors.extend([
        (Norm::layer(1).run(&mut cx, &[0.0; 6], &mut y), "output has shape [2, 6], but the input has [6]"),
        (Norm::layer(1).run_with_residual(&mut cx, &x, &[0.0; 6], &mut y), "residual has shape [6]"),
        (Norm::layer(3).run_onto_residual(&mut cx, &x, &mut y, &mut x.clone()), "lacks 3 axes"),
        (Norm::instance().run_in_place(&mut cx, &mut [0.0f32; 6]), "a batch and for channels"),
    ]);
    for (result, words) in errors {
        let message = result.expect_err(words).to_string();
        assert!(message.starts_with("Norm: ") && message.contains(words), "{message}");
    }
    assert!(y.as_slice().iter().all(|value| value.is_nan()));
}
