//! The int8 operators on the extreme sizes of [`crate::limits`].

use kernlet::ops::int8::{self, Conv2d, Linear, Pool2d, Quantization, QuantizedMut, QuantizedRef};
use kernlet::ops::{Activation, Padding};
use kernlet::{Context, ErrorKind, Layout, Result, Tensor, TensorMut, TensorRef};

use crate::common::{HUGE, LAYOUTS, LONG, contexts, threaded};
use crate::limits::MAX_WINDOW;
use crate::trial::contexts_without_dot_products;

const UNIT: Quantization<u8> = Quantization::new(1.0, 0);

/// A tensor of ones that takes no memory, whatever its shape.
fn ones(shape: &[usize]) -> TensorRef<'static, u8> {
    TensorRef::with_strides(&[1], shape, &vec![0; shape.len()]).unwrap()
}

#[test]
fn weights_too_large_for_memory_are_an_error() {
    let cx = Context::new();
    for error in [
        Linear::builder(ones(&[7, HUGE / 4])).build(&cx).err(),
        Conv2d::builder(ones(&[3, HUGE / 16, 3, 3])).build(&cx).err(),
        Conv2d::builder(ones(&[HUGE / 8, 1, 3, 3])).groups(HUGE / 8).build(&cx).err(),
    ] {
        assert_eq!(error.map(|error| error.kind()), Some(ErrorKind::Resources));
    }
}

#[test]
fn an_empty_tensor_is_no_work_however_long_its_other_axes() -> Result<()> {
    let (cx, shape) = (&mut threaded(Context::new(), 2), [0, 2, LONG, 2]);
    let (x, empty) = (UNIT.view(ones(&shape)), || TensorMut::new(&mut [], &shape).map(|y| UNIT.view_mut(y)));
    int8::dequantize(cx, x, TensorMut::<f32>::new(&mut [], &shape)?)?;
    int8::quantize(cx, TensorRef::<f32>::new(&[], &shape)?, empty()?)?;
    int8::add(cx, x, x, Activation::none(), empty()?)?;
    int8::lookup(cx, TensorRef::<u8>::new(&[], &shape)?, &[0u8; 256], TensorMut::new(&mut [], &shape)?)?;
    Pool2d::max([1, 1]).build()?.run(cx, x, empty()?)?;
    Conv2d::builder(ones(&[2, 2, 1, 1])).build(cx)?.run(cx, x, empty()?)?;
    Linear::builder(ones(&[2, 2])).build(cx)?.run(cx, x, empty()?)
}

/// Runs `operator` on 2x2 pixels of ones, and requires `expected` in a square of `side`, and little scratch.
#[track_caller]
fn check_extreme(
    (side, expected): (usize, u8),
    operator: impl Fn(&mut Context, Layout, QuantizedRef<'_, u8>, QuantizedMut<'_, u8>) -> Result<()>,
) {
    for layout in LAYOUTS {
        let x = Tensor::from_slice(&[1; 16], &layout.shape([1, 4, 2, 2]).unwrap()).unwrap();
        for mut cx in contexts().chain(contexts_without_dot_products()) {
            let mut y = Tensor::zeros(&layout.shape([1, 4, side, side]).unwrap()).unwrap();
            operator(&mut cx, layout, UNIT.view(&x), UNIT.view_mut(&mut y)).unwrap();
            assert!(y.as_slice().iter().all(|&y| y == expected), "{y:?} in {layout} with {cx:?}");
            assert!(cx.scratch_bytes() < 1 << 20, "{layout} with {cx:?}");
        }
    }
}

#[test]
fn a_pool_at_the_limits_costs_what_its_input_does() {
    for builder in [Pool2d::max([MAX_WINDOW; 2]), Pool2d::average([MAX_WINDOW; 2])] {
        for (stride, side) in [(1, 3), (2, 2), (MAX_WINDOW, 1)] {
            let builder = builder.clone().stride([stride; 2]).padding(Padding::all(MAX_WINDOW / 2));
            check_extreme((side, 1), |cx, layout, x, y| {
                builder.clone().layout(layout).build()?.run(cx, x, y)
            });
        }
    }
}

#[test]
fn a_convolution_at_the_limits_costs_what_its_input_does() {
    const FAR: usize = MAX_WINDOW / 2 - 1;
    for (dilation, stride, side) in
        [(FAR, 1, 2), (FAR, MAX_WINDOW, 1), (2, MAX_WINDOW, 1), (1, MAX_WINDOW, 1)]
    {
        for groups in [1, 2, 4] {
            let builder = Conv2d::builder(ones(&[4, 4 / groups, 3, 3])).groups(groups).stride([stride; 2]);
            let builder = builder.dilation([dilation; 2]).padding(Padding::all(dilation));
            // With any dilation, only the middle tap meets the input.
            let expected = (4 / groups * if dilation == 1 { 4 } else { 1 }) as u8;
            check_extreme((side, expected), |cx, layout, x, y| {
                builder.clone().layout(layout).build(cx)?.run(cx, x, y)
            });
        }
    }
}
