//! The padding rules, batch normalisation, scratch and errors of `Conv2d`.

use kernlet::half::f16;
use kernlet::ops::{Activation, BatchNorm, Conv2d, Padding, fold_batch_norm};
use kernlet::{Context, ErrorKind, Layout, Tensor, TensorRef};

use crate::common::{LAYOUTS, contexts, poisoned, random};

#[test]
fn same_padding_puts_the_odd_one_on_its_side() {
    let weights = TensorRef::new(&[1.0f32, 10.0], &[1, 1, 1, 2]).unwrap();
    let x = TensorRef::new(&[1.0f32, 2.0, 3.0], &[1, 1, 1, 3]).unwrap();
    for (padding, expected) in
        [(Padding::same_upper(), [21.0, 32.0, 3.0]), (Padding::same_lower(), [10.0, 21.0, 32.0])]
    {
        for mut cx in contexts() {
            let mut y = poisoned(x.shape());
            Conv2d::builder(weights).padding(padding).build(&cx).unwrap().run(&mut cx, x, &mut y).unwrap();
            assert_eq!(y.as_slice(), expected);
        }
    }
}

#[test]
fn folded_batch_norm_normalises_the_output() {
    let mut rng = fastrand::Rng::with_seed(7);
    let (mut w, mut bias, x) = (random::<f32>(&mut rng, 6), random(&mut rng, 2), random::<f32>(&mut rng, 3));
    let mut cx = Context::new();
    let mut run = |w: &[f32], bias: &[f32]| {
        let conv = Conv2d::builder(TensorRef::new(w, &[2, 3, 1, 1]).unwrap()).bias(bias).build(&cx).unwrap();
        let mut y = poisoned(&[1, 2, 1, 1]);
        conv.run(&mut cx, TensorRef::new(&x, &[1, 3, 1, 1]).unwrap(), &mut y).unwrap();
        y.as_slice().to_vec()
    };
    let plain = run(&w, &bias);
    fold_batch_norm(
        &mut w,
        &mut bias,
        BatchNorm::new(&[2.0, -1.0], &[0.5, 0.0], &[1.0, 2.0], &[3.0, 15.0], 1.0),
    )
    .unwrap();
    let expected = [2.0 * (plain[0] - 1.0) / 2.0 + 0.5, -(plain[1] - 2.0) / 4.0];
    let folded = run(&w, &bias);
    assert!((0..2).all(|at| (folded[at] - expected[at]).abs() <= 1e-6), "{folded:?} is not {expected:?}");

    let (before, negative) = (w.clone(), BatchNorm::new(&[2.0; 2], &[0.0; 2], &[0.0; 2], &[1.0, -1.0], 0.0));
    assert_eq!(fold_batch_norm(&mut w, &mut bias, negative).unwrap_err().kind(), ErrorKind::Argument);
    assert_eq!(w, before);
}

#[test]
fn tiny_weights_are_kept_unless_they_are_zeroed() {
    let weights = TensorRef::new(&[1e-40f32, -1e-40, 1e-20, 0.0], &[2, 2, 1, 1]).unwrap();
    let x = TensorRef::new(&[3.0f32, 1.0], &[1, 2, 1, 1]).unwrap();
    for (magnitude, expected) in [(0.0, [1e-40 * 3.0, 3.0 * 1e-20]), (1e-20, [0.0, 3.0 * 1e-20])] {
        for mut cx in contexts() {
            let builder = Conv2d::builder(weights).bias(&[1e-40f32, 0.0]).zero_weights_below(magnitude);
            let mut y = poisoned(x.shape());
            builder.build(&cx).unwrap().run(&mut cx, x, &mut y).unwrap();
            assert_eq!(y.as_slice(), expected);
        }
    }
}

/// A layer of zeros that keeps the size of its input.
fn zeros(weights: [usize; 4], groups: usize, layout: Layout, cx: &Context) -> Conv2d {
    let weights = Tensor::<f32>::zeros(&weights).unwrap();
    Conv2d::builder(&weights).groups(groups).padding(Padding::same_upper()).layout(layout).build(cx).unwrap()
}

#[test]
fn scratch_does_not_grow_with_the_image() {
    let dense = [(3, Layout::Nhwc), (3, Layout::Nchw), (1, Layout::Nchw)]
        .map(|(size, layout)| ([16, 16, size, size], layout, 1 << 20));
    let depthwise = LAYOUTS.map(|layout| ([20, 1, 3, 3], layout, 1 << 18));
    for (weights @ [channels, per_group, ..], layout, limit) in dense.into_iter().chain(depthwise) {
        let mut cx = Context::new();
        let conv = zeros(weights, channels / per_group, layout, &cx);
        for [height, width] in [[300, 300], [4, 20_000], [20_000, 4]] {
            let x = Tensor::<f32>::zeros(&layout.shape([1, channels, height, width]).unwrap()).unwrap();
            conv.run(&mut cx, &x, &mut x.clone()).unwrap();
            let bytes = cx.scratch_bytes();
            assert!(bytes < limit, "{bytes} bytes for {weights:?} on {height}x{width} in {layout}");
        }
    }
}

#[test]
fn a_small_image_takes_little_scratch() {
    let mut cx = Context::new();
    let weights = Tensor::<f32>::zeros(&[64, 2048, 3, 3]).unwrap();
    let builder = Conv2d::builder(&weights).padding(Padding::all(1)).layout(Layout::Nhwc);
    let conv = builder.input_size_hint([256; 2]).build(&cx).unwrap();
    assert!(conv.uses_winograd());
    let x = Tensor::<f32>::zeros(&[1, 2, 2, 2048]).unwrap();
    conv.run(&mut cx, &x, &mut Tensor::zeros(&[1, 2, 2, 64]).unwrap()).unwrap();
    assert!(cx.scratch_bytes() < 3 << 20, "{} bytes", cx.scratch_bytes());
}

#[cfg(target_pointer_width = "64")]
#[test]
fn scratch_follows_the_taps_of_a_sparse_window() -> kernlet::Result<()> {
    const SIDE: usize = 16384;
    let x = TensorRef::with_strides(&[3.0f32], &[1, 64, SIDE, SIDE], &[0; 4])?;
    for outputs in [1, 64] {
        let weights = Tensor::from_fn(&[outputs, 64, 2, 2], |_| 1.0f32)?;
        for (stride, dilation) in
            [([1, 1], [SIDE - 1, SIDE - 2]), ([1, 1], [SIDE / 2, SIDE - 1]), ([1000; 2], [1, 1])]
        {
            let mut cx = Context::new();
            let builder = Conv2d::builder(&weights).stride(stride).dilation(dilation);
            let conv = builder.input_size_hint([SIDE; 2]).build(&cx)?;
            let mut y = Tensor::zeros(&conv.output_shape(x.shape())?)?;
            conv.run(&mut cx, x, &mut y)?;
            assert!(y.as_slice().iter().all(|&y| y == 768.0));
            assert!(cx.scratch_bytes() < 2 << 20, "{cx:?} for {conv:?}");
        }
    }
    Ok(())
}

#[test]
fn mistakes_are_named() {
    let mut cx = Context::new();
    let weights = Tensor::<f32>::zeros(&[6, 2, 3, 3]).unwrap();
    let builder = || Conv2d::builder(&weights);
    for (builder, cause) in [
        (builder().groups(4), "groups is 4"),
        (builder().groups(0), "groups is 0"),
        (builder().stride([1, 0]), "stride is [1, 0]"),
        (builder().dilation([usize::MAX, 1]), "dilation"),
        (builder().padding(Padding::all(usize::MAX)), "padding"),
        (builder().zero_weights_below(f32::NAN), "zero_weights_below is NaN"),
        (builder().bias(&[0.0f32; 5]), "bias has shape [5]"),
        (
            builder().output_scale(&[0.0f32; 5]),
            "output_scale has shape [5], but needs one value, or one for each of the 6",
        ),
        (builder().output_shift(&[0.0f32; 0]), "output_shift has shape [0]"),
        (
            builder().output_shift(TensorRef::new(&[0.0f32; 6], &[2, 3]).unwrap()),
            "output_shift has shape [2, 3]",
        ),
        (builder().input_activation(Activation::clamp(f32::NAN, 1.0)), "input_activation: the clamp"),
        (Conv2d::builder(&[0.0f32; 9]), "weights have shape [9]"),
    ] {
        let message = builder.build(&cx).unwrap_err().to_string();
        assert!(message.starts_with("Conv2d: ") && message.contains(cause), "{message}");
    }

    let conv = builder().build(&cx).unwrap();
    let mut y = poisoned::<f32>(&[1, 6, 2, 2]);
    for (shape, cause) in [
        (&[1, 3, 4, 4][..], "3 channels"),
        (&[2, 4, 4], "NCHW needs"),
        (&[1, 2, 2, 4], "does not fit"),
        (&[1, 2, 5, 4], "must have [1, 6, 3, 2]"),
    ] {
        let message = conv.run(&mut cx, &Tensor::zeros(shape).unwrap(), &mut y).unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
    assert!(y.as_slice().iter().all(|value| value.is_nan()));
    conv.run(&mut cx, &poisoned::<f32>(&[0, 2, 4, 4]), &mut poisoned(&[0, 6, 2, 2])).unwrap();
}

#[test]
fn a_half_type_is_rounded_once_around_every_fused_step() -> kernlet::Result<()> {
    // Rounding the activated input, 1 + 2^-12, or the sum would leave nothing after the shift.
    let slope = -(1.0 + 1.0 / 4096.0);
    for mut cx in contexts() {
        for (layout, inputs, groups) in
            LAYOUTS.into_iter().flat_map(|layout| [(layout, 1, 4), (layout, 4, 1)])
        {
            let weights = Tensor::from_fn(&[4, inputs, 1, 1], |_| 1.0 / inputs as f32)?;
            let builder = Conv2d::builder(&weights).groups(groups).layout(layout);
            let builder = builder.input_activation(Activation::leaky_relu(slope));
            let conv = builder
                .output_scale(TensorRef::scalar(&4096.0f32))
                .output_shift(&[-4096.0f32; 4])
                .build(&cx)?;
            let x = Tensor::from_fn(&layout.shape([1, 4, 3, 20])?, |_| -f16::ONE)?;
            let mut y = poisoned(x.shape());
            conv.run(&mut cx, &x, &mut y)?;
            assert_eq!(y.as_slice(), [f16::ONE; 240], "{conv:?} on {cx:?}");
        }
    }
    Ok(())
}

/// What follows the first semicolon of the error, if anything does.
fn hint(error: &kernlet::Error) -> String {
    error.to_string().split_once("; ").map_or(String::new(), |(_, hint)| hint.into())
}

fn permute(shape: [usize; 4], order: &str, axes: [usize; 4]) -> String {
    format!("if the weights of shape {shape:?} {order}, permute them by {axes:?}")
}

const SWAPPED: &str = "have their input and output channels swapped";

#[test]
fn building_suggests_the_order_of_the_weights() {
    let reshape = "are [height, width, channels, multiplier], reshape them to [3, 3, 1, 32] and";
    for (shape, groups, bias, expected) in [
        ([3, 3, 8, 16], 1, 16, permute([3, 3, 8, 16], "are HWIO", [3, 2, 0, 1])),
        ([1, 1, 8, 16], 1, 16, permute([1, 1, 8, 16], "are HWIO", [3, 2, 0, 1])),
        ([3, 3, 8, 16], 2, 16, permute([3, 3, 8, 16], "are HWIO", [3, 2, 0, 1])),
        ([8, 16, 3, 3], 1, 16, permute([8, 16, 3, 3], SWAPPED, [1, 0, 2, 3])),
        ([1, 32, 3, 3], 32, 32, permute([1, 32, 3, 3], SWAPPED, [1, 0, 2, 3])),
        ([1, 3, 3, 32], 32, 32, permute([1, 3, 3, 32], "are IHWO", [3, 0, 1, 2])),
        (
            [3, 3, 32, 1],
            32,
            32,
            format!("if the weights of shape [3, 3, 32, 1] {reshape} permute them by [3, 2, 0, 1]"),
        ),
        ([16, 8, 3, 3], 1, 5, String::new()),
        ([16, 8, 3, 3], 5, 16, String::new()),
    ] {
        let (weights, bias) = (Tensor::<f32>::zeros(&shape).unwrap(), vec![0.0f32; bias]);
        let error = Conv2d::builder(&weights).groups(groups).bias(&bias).build(&Context::new()).unwrap_err();
        assert_eq!(hint(&error), expected, "{error}");
    }
}

#[test]
fn running_suggests_the_groups_or_the_order_of_the_weights() {
    let groups =
        |shape: [usize; 4], groups| format!("weights of shape {shape:?} would fit with .groups({groups})");
    let either = format!("{}; {}", groups([16, 8, 3, 3], 2), permute([16, 8, 3, 3], SWAPPED, [1, 0, 2, 3]));
    let mut cx = Context::new();
    for (shape, [inputs, outputs], side, expected) in [
        ([30, 1, 3, 3], [30, 30], 5, groups([30, 1, 3, 3], 30)),
        ([32, 4, 3, 3], [16, 32], 5, groups([32, 4, 3, 3], 4)),
        ([16, 8, 3, 3], [16, 16], 5, either),
        ([8, 20, 3, 3], [8, 20], 5, permute([8, 20, 3, 3], SWAPPED, [1, 0, 2, 3])),
        ([3, 3, 8, 16], [8, 16], 5, permute([3, 3, 8, 16], "are HWIO", [3, 2, 0, 1])),
        ([16, 3, 3, 16], [16, 16], 5, permute([16, 3, 3, 16], "are OHWI", [0, 3, 1, 2])),
        // A first layer's channels fit by chance, and its window or its output does not.
        ([3, 3, 3, 16], [3, 16], 5, permute([3, 3, 3, 16], "are HWIO", [3, 2, 0, 1])),
        ([3, 3, 3, 16], [3, 16], 20, permute([3, 3, 3, 16], "are HWIO", [3, 2, 0, 1])),
        // Nothing about the weights explains these.
        ([16, 8, 3, 3], [20, 16], 5, String::new()),
        ([16, 3, 3, 3], [3, 16], 2, String::new()),
        ([16, 16, 3, 3], [16, 16], 5, String::new()),
    ] {
        for layout in LAYOUTS {
            let conv =
                Conv2d::builder(&Tensor::<f32>::zeros(&shape).unwrap()).layout(layout).build(&cx).unwrap();
            let [x, mut y] = [inputs, outputs]
                .map(|channels| poisoned::<f32>(&layout.shape([1, channels, side, side]).unwrap()));
            let error = conv.run(&mut cx, &x, &mut y).unwrap_err();
            assert_eq!((error.kind(), hint(&error)), (ErrorKind::Shape, expected.clone()), "{error}");
        }
    }
}

#[test]
fn bands_with_their_own_padding_give_the_whole() {
    let mut rng = fastrand::Rng::with_seed(7);
    for (mut cx, groups) in [1, 4].into_iter().flat_map(|groups| contexts().map(move |cx| (cx, groups))) {
        let (weights, x) = (random::<f32>(&mut rng, 144 / groups), random::<f32>(&mut rng, 4 * 9 * 5));
        let builder = Conv2d::builder(TensorRef::new(&weights, &[4, 4 / groups, 3, 3]).unwrap());
        let conv = builder.groups(groups).padding(Padding::all(1)).direct_only(true).build(&cx).unwrap();
        let x = TensorRef::new(&x, &[1, 4, 9, 5]).unwrap();
        let [mut whole, mut banded] = [0; 2].map(|_| poisoned::<f32>(x.shape()));
        conv.run(&mut cx, x, &mut whole).unwrap();
        for (read, written, padding) in [(0..5, 0..4, [1, 1, 0, 1]), (3..9, 4..9, [0, 1, 1, 1])] {
            let band = conv.with_padding(Padding::explicit(padding)).unwrap();
            band.run(&mut cx, x.narrow(2, read).unwrap(), banded.view_mut().narrow(2, written).unwrap())
                .unwrap();
        }
        assert_eq!(banded, whole);
        assert_eq!(conv.with_padding(Padding::sides([1], [0])).unwrap_err().kind(), ErrorKind::Argument);
    }
}
