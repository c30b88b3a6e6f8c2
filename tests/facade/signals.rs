//! Convolutions and pools on tensors of rank 3.

use kernlet::ops::{Conv1d, Conv2d, Padding, Pool1d};
use kernlet::{Context, Layout, Tensor, TensorRef};

#[test]
fn padding_on_all_sides_pads_the_one_axis() {
    let (mut cx, x) = (Context::new(), Tensor::from_slice(&[1.0f32, 2.0, 4.0], &[1, 1, 3]).unwrap());
    let weights = TensorRef::new(&[1.0f32, 10.0, 100.0], &[1, 1, 3]).unwrap();
    let conv = Conv1d::builder(weights).padding(Padding::all(1)).build(&cx).unwrap();
    let mut y = Tensor::zeros(&conv.output_shape(x.shape()).unwrap()).unwrap();
    conv.run(&mut cx, &x, &mut y).unwrap();
    assert_eq!((y.shape(), y.as_slice()), (&[1, 1, 3][..], &[210.0, 421.0, 42.0][..]));

    Pool1d::max([3]).padding(Padding::all(1)).build().unwrap().run(&mut cx, &x, &mut y).unwrap();
    assert_eq!(y.as_slice(), [2.0, 4.0, 4.0]);
}

#[test]
fn equal_paddings_compare_equal_however_they_are_spelled() {
    assert_eq!(Padding::explicit([2; 4]), Padding::all(2));
    assert_eq!(Padding::sides([0], [0]), Padding::none());
    assert_eq!(Padding::sides([1, 2], [1, 2]), Padding::symmetric([1, 2]));
    assert_ne!(Padding::sides([0, 2], [0, 1]), Padding::sides([2], [1]));
}

#[test]
fn mistakes_are_named_with_one_axis() {
    let (cx, weights) = (Context::new(), Tensor::<f32>::zeros(&[4, 2, 5]).unwrap());
    let builder = Conv1d::builder(&weights);
    let [first, last] =
        [Layout::Nchw, Layout::Nhwc].map(|layout| builder.clone().layout(layout).build(&cx).unwrap());
    for (error, cause) in [
        (builder.clone().stride([0]).build(&cx).err(), "Conv1d: stride is [0]"),
        (
            builder.padding(Padding::symmetric([0, 2])).build(&cx).err(),
            "for a 2-D window, but this one is 1-D",
        ),
        (
            Conv2d::builder(&weights).build(&cx).err(),
            "need [out_channels, in_channels / groups, height, width]",
        ),
        (first.output_shape(&[1, 2, 1, 9]).err(), "NCW needs [N, C, W]"),
        (last.output_shape(&[1, 9, 3]).err(), "has 3 channels as NWC, but the weights take 2"),
        (first.output_shape(&[1, 4, 9]).err(), "would fit with .groups(2)"),
        (
            first.output_shape(&[1, 2, 4]).err(),
            "window [5] with dilation [1] does not fit an input of width [4]",
        ),
        (Pool1d::average([0]).build().err(), "Pool1d: window is [0]"),
    ] {
        let message = error.unwrap().to_string();
        assert!(message.contains(cause), "{message}");
    }
}
