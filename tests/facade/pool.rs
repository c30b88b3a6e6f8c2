//! The errors of `Pool2d`.

use kernlet::ops::{Activation, Padding, Pool2d};
use kernlet::{Context, Tensor};

use crate::common::poisoned;

#[test]
fn mistakes_are_named() {
    for (builder, cause) in [
        (Pool2d::max([0, 2]), "window is [0, 2]"),
        (Pool2d::average([2, 2]).stride([1, 0]), "stride is [1, 0]"),
        (Pool2d::max([2, 2]).padding(Padding::all(usize::MAX)), "padding"),
        (Pool2d::global_max().padding(Padding::all(1)), "global pool"),
        (Pool2d::max([2, 2]).activation(Activation::clamp(f32::NAN, 1.0)), "NaN"),
    ] {
        let message = builder.build().unwrap_err().to_string();
        assert!(message.starts_with("Pool2d: ") && message.contains(cause), "{message}");
    }

    let (mut cx, mut y) = (Context::new(), poisoned::<f32>(&[1, 2, 2, 2]));
    let (pool, global) = (Pool2d::max([3, 3]).build().unwrap(), Pool2d::global_average().build().unwrap());
    for (pool, shape, cause) in [
        (&pool, &[2, 4, 4][..], "NCHW needs"),
        (&pool, &[1, 2, 2, 4], "does not fit"),
        (&pool, &[1, 2, 5, 4], "must have [1, 2, 3, 2]"),
        (&global, &[1, 2, 0, 4], "no pixels"),
    ] {
        let message = pool.run(&mut cx, &Tensor::zeros(shape).unwrap(), &mut y).unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
    assert!(y.as_slice().iter().all(|value| value.is_nan()));
    pool.run(&mut cx, &poisoned::<f32>(&[0, 2, 4, 4]), &mut poisoned(&[0, 2, 2, 2])).unwrap();
}
