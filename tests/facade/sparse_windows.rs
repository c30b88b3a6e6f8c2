//! The scratch of a depthwise layer or a pool follows its taps, however far apart they lie.

use kernlet::half::f16;
use kernlet::ops::{Conv2d, Pool2d};
use kernlet::{Context, Float, Layout, Result, Tensor, TensorRef};

use crate::common::{LAYOUTS, contexts};

const SIDE: usize = 16384;

/// Runs 2x2 windows on a view of 16384 by 16384 pixels that are all 3, and checks what they leave.
fn check<T: Float>(layout: Layout, channels: usize, stride: [usize; 2], dilation: [usize; 2]) -> Result<()> {
    let (element, shape) = ([T::from_f32(3.0)], layout.shape([1, channels, SIDE, SIDE])?);
    let x = TensorRef::with_strides(&element, &shape, &[0; 5][..shape.len()])?;
    let weights = Tensor::from_slice(&vec![1.0f32; channels * 4], &[channels, 1, 2, 2])?;
    for mut cx in contexts() {
        let check = |cx: &Context, y: &Tensor<T>, expected: f32| {
            let call = (layout, channels, stride, dilation, cx);
            assert!(y.as_slice().iter().all(|y| y.to_f32() == expected), "{call:?}");
            assert!(cx.scratch_bytes() < 1 << 20, "{call:?}");
        };
        let conv =
            Conv2d::builder(&weights).groups(channels).stride(stride).dilation(dilation).layout(layout);
        let conv = conv.build(&cx)?;
        let mut y = Tensor::zeros(&conv.output_shape(&shape)?)?;
        conv.run(&mut cx, x, &mut y)?;
        check(&cx, &y, 12.0);
        for pool in [Pool2d::max([2, 2]), Pool2d::average([2, 2])] {
            y.as_mut_slice().fill(T::from_f32(0.0));
            pool.stride(stride).dilation(dilation).layout(layout).build()?.run(&mut cx, x, &mut y)?;
            check(&cx, &y, 3.0);
        }
    }
    Ok(())
}

#[test]
fn scratch_follows_the_taps() -> Result<()> {
    for (layout, channels) in LAYOUTS.into_iter().flat_map(|layout| [(layout, 4), (layout, 20)]) {
        for (stride, dilation) in [
            ([1, 1], [SIDE - 1, SIDE - 2]),
            ([1, 1], [SIDE / 2, SIDE - 1]),
            ([1, 1], [SIDE - 1, SIDE / 2]),
            ([1, 1], [SIDE - 40, SIDE - 40]),
            ([1000, 1000], [1, 1]),
            ([4000, 1], [5000, SIDE - 100]),
        ] {
            check::<f32>(layout, channels, stride, dilation)?;
            check::<f16>(layout, channels, stride, dilation)?;
        }
    }
    Ok(())
}
