//! The settings and errors of `Conv3d` and `Pool3d`.

use kernlet::half::bf16;
use kernlet::ops::{Conv3d, Padding, Pool3d};
use kernlet::{Context, Layout, Tensor, TensorRef};

use crate::common::{poisoned, random};

fn filled(shape: &[usize], value: f32) -> Tensor<f32> {
    Tensor::from_slice(&vec![value; shape.iter().product()], shape).unwrap()
}

#[test]
fn mistakes_are_named() {
    let (mut cx, weights) = (Context::new(), filled(&[2, 2, 3, 1, 1], 1.0));
    for (builder, cause) in [
        (Conv3d::builder(&filled(&[2, 2, 3, 3], 1.0)), "depth, height, width"),
        (Conv3d::builder(&weights).stride([0, 1, 1]), "stride is [0, 1, 1]"),
        (Conv3d::builder(&weights).padding(Padding::explicit([0, 1, 0, 1])), "padding"),
    ] {
        let message = builder.build(&cx).unwrap_err().to_string();
        assert!(message.starts_with("Conv3d: ") && message.contains(cause), "{message}");
    }

    let (conv, pool) =
        (Conv3d::builder(&weights).build(&cx).unwrap(), Pool3d::max([3, 1, 1]).build().unwrap());
    let mut y = poisoned::<f32>(&[1, 2, 1, 2, 2]);
    for (shape, cause) in [
        (&[1, 2, 3, 2][..], "NCDHW needs [N, C, D, H, W]"),
        (&[1, 2, 2, 2, 2], "does not fit an input of depth, height and width [2, 2, 2]"),
        (&[1, 2, 4, 2, 2], "must have [1, 2, 2, 2, 2]"),
    ] {
        let x = filled(shape, 1.0);
        for (name, outcome) in
            [("Conv3d", conv.run(&mut cx, &x, &mut y)), ("Pool3d", pool.run(&mut cx, &x, &mut y))]
        {
            let message = outcome.unwrap_err().to_string();
            assert!(message.starts_with(name) && message.contains(cause), "{message}");
        }
    }
    assert!(y.as_slice().iter().all(|value| value.is_nan()));
    conv.run(&mut cx, &poisoned::<f32>(&[0, 2, 3, 2, 2]), &mut poisoned(&[0, 2, 1, 2, 2])).unwrap();
}

#[test]
fn half_types_are_rounded_once() {
    // In bf16, 256 + 1 is 256.
    let x = Tensor::from_slice(&[256.0, 1.0, 1.0].map(bf16::from_f32), &[1, 1, 3, 1, 1]).unwrap();
    let mut cx = Context::new();
    for outputs in [1, 16] {
        let weights = filled(&[outputs, 1, 3, 3, 3], 1.0);
        let conv =
            Conv3d::builder(&weights).padding(Padding::sides([0, 1, 1], [0, 1, 1])).build(&cx).unwrap();
        let mut y = poisoned(&[1, outputs, 1, 1, 1]);
        conv.run(&mut cx, &x, &mut y).unwrap();
        assert_eq!(y.as_slice(), vec![bf16::from_f32(258.0); outputs]);
    }
}

#[test]
fn a_layer_without_a_hint_is_direct_on_volumes_too_small_for_winograd() {
    let (mut cx, mut rng) = (Context::new(), fastrand::Rng::with_seed(1));
    let weights = Tensor::from_slice(&random::<f32>(&mut rng, 32 * 32 * 27), &[32, 32, 3, 3, 3]).unwrap();
    let conv =
        Conv3d::builder(&weights).padding(Padding::same_upper()).layout(Layout::Nhwc).build(&cx).unwrap();
    assert!(conv.uses_winograd());
    for (side, winograd) in [(1, false), (16, true)] {
        let shape = [1, 4, side, side, 32];
        conv.run(&mut cx, &filled(&shape, 1.0), &mut poisoned(&shape)).unwrap();
        assert_eq!(format!("{cx:?}").contains("Winograd3x3"), winograd, "{cx:?}");
    }
}

#[test]
fn the_mean_of_a_deep_volume_does_not_drift() {
    let (x, mut y) = (filled(&[1, 1, 30_000, 2, 1], 0.1), poisoned::<f32>(&[1; 5]));
    Pool3d::global_average().build().unwrap().run(&mut Context::new(), &x, &mut y).unwrap();
    assert!((y.as_slice()[0] / 0.1 - 1.0).abs() < 1e-6, "{y:?}");
}

#[test]
fn a_window_costs_only_what_it_reads() {
    let (mut cx, far) = (Context::new(), 1 << 22);
    let x = TensorRef::new(&[1.0f32, 2.0, 3.0, 4.0], &[1, 1, 1, 2, 2]).unwrap();
    let padding = Padding::sides([far, 0, 0], [far, 0, 0]);
    let pool = Pool3d::max([2 * far + 1, 2, 2]).padding(padding).build().unwrap();
    let mut y = poisoned::<f32>(&[1; 5]);
    pool.run(&mut cx, x, &mut y).unwrap();
    assert_eq!(y.as_slice(), [4.0]);
    for outputs in [1, 16] {
        let weights = filled(&[outputs, 1, 3, 2, 2], 1.0);
        let conv = Conv3d::builder(&weights).dilation([far, 1, 1]).padding(padding).build(&cx).unwrap();
        let mut y = poisoned::<f32>(&[1, outputs, 1, 1, 1]);
        conv.run(&mut cx, x, &mut y).unwrap();
        assert_eq!(y.as_slice(), vec![10.0; outputs]);
    }
    assert!(cx.scratch_bytes() < 1 << 16, "{cx:?}");
}
