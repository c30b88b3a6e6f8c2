//! The settings, the limits and the errors of `ConvTranspose`.

use kernlet::ops::{Activation, ConvTranspose1d, ConvTranspose2d, Padding};
use kernlet::{Context, ErrorKind, Layout, Result, Tensor, TensorMut, TensorRef};

use crate::common::{LAYOUTS, poisoned};

const LIMIT: usize = 1 << 24;
/// The side of a huge input, whose elements a pointer can still address.
const WIDE: usize = if usize::BITS == 64 { 1 << 14 } else { 1 << 13 };

fn ones(shape: &[usize]) -> TensorRef<'static> {
    TensorRef::scalar(&1.0f32).broadcast_to(shape).unwrap()
}

/// The signal `[1, 10]` through the taps `[1, 2, 3]`.
fn spread(stride: usize, padding: Padding, output_padding: usize) -> Result<Vec<f32>> {
    let mut cx = Context::new();
    let builder = ConvTranspose1d::builder(TensorRef::new(&[1.0f32, 2.0, 3.0], &[1, 1, 3])?);
    let layer = builder.stride([stride]).padding(padding).output_padding([output_padding]).build(&cx)?;
    let mut y = poisoned(&layer.output_shape(&[1, 1, 2])?);
    layer.run(&mut cx, TensorRef::new(&[1.0f32, 10.0], &[1, 1, 2])?, &mut y)?;
    Ok(y.as_slice().to_vec())
}

#[test]
fn padding_crops_and_output_padding_extends() -> Result<()> {
    assert_eq!(spread(2, Padding::none(), 0)?, [1.0, 2.0, 13.0, 20.0, 30.0]);
    assert_eq!(spread(2, Padding::none(), 1)?, [1.0, 2.0, 13.0, 20.0, 30.0, 0.0]);
    assert_eq!(spread(2, Padding::all(1), 1)?, [2.0, 13.0, 20.0, 30.0]);
    assert_eq!(spread(2, Padding::sides([3], [0]), 0)?, [20.0, 30.0]);
    assert_eq!(spread(2, Padding::same_upper(), 0)?, [1.0, 2.0, 13.0, 20.0]);
    assert_eq!(spread(2, Padding::same_lower(), 0)?, [2.0, 13.0, 20.0, 30.0]);
    assert_eq!(spread(4, Padding::same_lower(), 0)?, [1.0, 2.0, 3.0, 0.0, 10.0, 20.0, 30.0, 0.0]);
    Ok(())
}

#[test]
fn an_output_that_no_window_reaches_is_its_bias_beside_winograds_nans() -> Result<()> {
    let mut cx = Context::new();
    let builder = ConvTranspose1d::builder(ones(&[64, 64, 4])).bias(&[7.0f32; 64]).layout(Layout::Nhwc);
    let builder = builder.stride([2]).output_padding([1]).activation(Activation::relu6());
    let layer = builder.input_size_hint([1000]).build(&cx)?;
    assert!(layer.uses_winograd());
    let mut y = Tensor::zeros(&[1, 13, 64])?;
    layer.run(&mut cx, TensorRef::scalar(&f32::NAN).broadcast_to(&[1, 5, 64])?, &mut y)?;
    let (reached, last) = y.as_slice().split_at(12 * 64);
    assert!(reached.iter().all(|y| y.is_nan()) && last == [6.0; 64]);
    Ok(())
}

#[test]
fn a_layer_at_the_limits_costs_what_its_output_does() -> Result<()> {
    for (layout, groups) in LAYOUTS.into_iter().flat_map(|layout| [(layout, 1), (layout, 2), (layout, 4)]) {
        // The input's side, the stride, the dilation, the crop on each side, and the sum of a plane.
        for (side, stride, dilation, crop, sum) in [
            (1, LIMIT, 1, 0, 4.0),
            (3, LIMIT, 1, LIMIT - 1, 4.0),
            (2, LIMIT, LIMIT - 1, LIMIT - 2, 4.0),
            (WIDE + 2, 1, WIDE, WIDE, 16.0),
        ] {
            let mut cx = Context::new();
            let builder = ConvTranspose2d::builder(ones(&[groups, 8 / groups, 2, 2])).groups(groups);
            let builder = builder.stride([stride; 2]).dilation([dilation; 2]).padding(Padding::all(crop));
            let layer = builder.layout(layout).build(&cx)?;
            let x = ones(&layout.shape([1, groups, side, side])?);
            let mut y = poisoned::<f32>(&layer.output_shape(x.shape())?);
            layer.run(&mut cx, x, &mut y)?;
            assert_eq!(y.as_slice().iter().sum::<f32>(), 8.0 * sum, "{layer:?}");
            assert!(cx.scratch_bytes() < 1 << 20, "{layer:?}");
        }
    }
    Ok(())
}

#[test]
fn an_empty_batch_is_no_work() -> Result<()> {
    let mut cx = Context::new();
    let layer = ConvTranspose1d::builder(ones(&[2, 3, 4])).stride([2]).build(&cx)?;
    layer.run(&mut cx, ones(&[0, 2, 5]), TensorMut::new(&mut [], &[0, 3, 12])?)?;
    assert_eq!(cx.scratch_bytes(), 0);
    Ok(())
}

#[test]
fn mistakes_are_named_and_nothing_is_written() {
    use ErrorKind::{Argument, Shape, TooLarge};
    let builder = || ConvTranspose2d::builder(ones(&[4, 3, 2, 2])).stride([2, 2]);
    let (mut cx, mut y, x) = (Context::new(), poisoned::<f32>(&[1, 3, 4, 4]), [1, 4, 2, 2]);
    for (builder, input, kind, cause) in [
        (
            ConvTranspose2d::builder(ones(&[4, 3, 2])),
            x,
            Shape,
            "need [in_channels, out_channels / groups, height",
        ),
        (builder().groups(3), x, Argument, "groups is 3, which does not divide the 4 input channels"),
        (builder().groups(0), x, Argument, "groups is 0"),
        (builder().bias(&[0.0f32; 4]), x, Shape, "there are 3 output channels; transposed weights are"),
        (builder().stride([0, 2]), x, Argument, "stride is [0, 2]"),
        (builder().output_padding([0, 2]), x, Argument, "output_padding is [0, 2], but must be below"),
        (builder().output_padding([usize::MAX, 0]), x, Argument, "output_padding"),
        (builder(), [1, 3, 2, 2], Shape, "has 3 channels as NCHW, but the weights take 4"),
        (builder(), [1, 4, 0, 2], Shape, "size of [0, 2], which is empty"),
        (builder().padding(Padding::symmetric([3, 0])), x, Shape, "crops the output to a size of [-2, 4]"),
        (builder(), [1, 4, 2, 3], Shape, "output has shape [1, 3, 4, 4], but must have [1, 3, 4, 6]"),
        (builder().stride([LIMIT; 2]), [1, 4, 4096, 4096], TooLarge, ""),
    ] {
        let error =
            builder.build(&cx).and_then(|layer| layer.run(&mut cx, ones(&input), &mut y)).unwrap_err();
        let message = error.to_string();
        assert!(message.starts_with("ConvTranspose2d: ") && message.contains(cause), "{message}");
        assert_eq!(error.kind(), kind, "{message}");
    }
    assert!(y.as_slice().iter().all(|y| y.is_nan()));
}
