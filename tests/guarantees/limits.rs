//! Absurd arguments give a quick error and leave the output alone. Extreme ones that make sense work.
//!
//! A call that took time in proportion to these sizes would never end, so no test needs a clock.

use kernlet::ErrorKind::{self, Argument, Resources, Shape as Mismatch, TooLarge};
use kernlet::ops::indirect::{self, DepthwiseWeights, Table};
use kernlet::ops::{self, Activation, Conv2d, Conv2dBuilder, Linear, Padding, Pool2d, UnaryOp};
use kernlet::{Context, Layout, Result, Shape, Tensor, TensorMut, TensorRef};

use crate::common::{HUGE, LAYOUTS, LONG, contexts, threaded};

const MAX_ELEMENTS: usize = isize::MAX as usize / 4;
pub const MAX_WINDOW: usize = 1 << 24;

/// Requires that `call` fails with `kind`, mentions `cause`, and leaves its 16 elements as they are.
#[track_caller]
fn refused<T>(kind: ErrorKind, cause: &str, call: impl Fn(&mut Context, &mut [f32]) -> Result<T>) {
    for mut cx in contexts() {
        let mut output = [7.0; 16];
        let Err(error) = call(&mut cx, &mut output) else { panic!("accepted, in spite of {cause}") };
        assert!(error.kind() == kind && error.to_string().contains(cause), "{error:?}");
        assert_eq!(output, [7.0; 16], "{error}");
    }
}

/// A tensor of ones that takes no memory, whatever its shape.
fn ones(shape: &[usize]) -> TensorRef<'static> {
    TensorRef::with_strides(&[1.0], shape, &vec![0; shape.len()]).unwrap()
}

fn image(data: &mut [f32]) -> TensorMut<'_> {
    TensorMut::new(data, &[1, 1, 4, 4]).unwrap()
}

#[test]
fn sizes_that_overflow() {
    assert!(Shape::new(&[MAX_ELEMENTS]).is_ok());
    let wraps_to_16 = [HUGE + 1, 16];
    for shape in [&[MAX_ELEMENTS + 1][..], &[usize::MAX; 2], &wraps_to_16, &[0, LONG, LONG], &[1; 7]] {
        refused(TooLarge, "limit", |_, _| Tensor::<f32>::zeros(shape));
        refused(TooLarge, "limit", |_, data| TensorMut::new(data, shape).map(drop));
        refused(TooLarge, "limit", |_, data| TensorRef::from(&*data).reshape(shape).map(drop));
    }
    for stride in [isize::MIN, isize::MAX, 4 * HUGE as isize] {
        refused(TooLarge, "strides", |_, data| TensorRef::with_strides(data, &[5], &[stride]).map(drop));
    }
    refused(TooLarge, "limit", |cx, y| ops::add(cx, ones(&[LONG, 1]), ones(&[LONG]), y));
    refused(TooLarge, "limit", |cx, y| {
        ops::convert_layout(cx, ones(&[1, 1, 4, 4, 4]), Layout::Nchw4, image(y), Layout::Nchw, usize::MAX)
    });
    refused(TooLarge, "limit", |cx, y| {
        let pool = Pool2d::max([1, 1]).padding(Padding::all(MAX_WINDOW)).build()?;
        pool.run(cx, ones(&[1 << 20, 1, 4, 4]), image(y))
    });
}

#[test]
fn short_slices_and_outputs_of_another_shape() {
    refused(Mismatch, "has 16", |_, data| TensorRef::new(data, &[17]).map(drop));
    refused(Mismatch, "has 16", |_, data| TensorMut::with_strides(data, &[2, 4], &[-13, 1]).map(drop));
    let x = ones(&[1, 1, 4, 5]);
    refused(Mismatch, "output", |cx, y| ops::exp(cx, x, image(y)));
    refused(Mismatch, "output", |cx, y| ops::softmax(cx, x, image(y), 3));
    refused(Mismatch, "axis", |cx, y| ops::softmax_in_place(cx, y, usize::MAX));
    refused(Mismatch, "output", |cx, y| Pool2d::max([1, 1]).build()?.run(cx, x, image(y)));
    refused(Mismatch, "output", |cx, y| Linear::builder(ones(&[5, 5])).build(cx)?.run(cx, x, image(y)));
    refused(Mismatch, "residual", |cx, y| {
        Conv2d::builder(ones(&[1, 1, 1, 2])).build(cx)?.run_with_residual(cx, x, x, image(y))
    });
}

#[test]
fn output_strides_that_overlap() {
    for strides in [[0, 1], [1, 1], [2, 1], [-2, 1], [3, 0], [2, 3]] {
        refused(Mismatch, "overlap", |cx, y| {
            ops::fill(cx, 0.0, TensorMut::with_strides(y, &[3, 3], &strides)?)
        });
    }
}

#[test]
fn windows_that_make_no_sense() {
    let check = |kind, cause, stride, dilation, padding| {
        let (x, padding) = (ones(&[1, 1, 5, 5]), Padding::explicit([0, padding, 0, 0]));
        refused(kind, cause, |cx, y| {
            let builder = Conv2d::builder(ones(&[1, 1, 2, 2])).stride([1, stride]).dilation([dilation, 1]);
            builder.padding(padding).build(cx)?.run(cx, x, image(y))
        });
        refused(kind, cause, |cx, y| {
            let builder = Pool2d::average([2, 2]).stride([1, stride]).dilation([dilation, 1]);
            builder.padding(padding).build()?.run(cx, x, image(y))
        });
        refused(kind, cause, |_, _| {
            Table::window([2, 2]).stride([1, stride]).dilation([dilation, 1]).padding(padding).build([5, 5])
        });
    };
    check(Argument, "stride", 0, 1, 0);
    check(Argument, "dilation", 1, 0, 0);
    check(Mismatch, "does not fit", 1, 5, 0);
    for beyond in [MAX_WINDOW + 1, usize::MAX / 2 + 1, usize::MAX] {
        check(TooLarge, "stride", beyond, 1, 0);
        check(TooLarge, "dilation", 1, beyond, 0);
        check(TooLarge, "padding", 1, 1, beyond);
        refused(TooLarge, "window", |_, _| Pool2d::max([beyond, 1]).build());
    }
    for groups in [0, 3, usize::MAX] {
        refused(Argument, "groups", |cx, _| Conv2d::builder(ones(&[4, 1, 1, 1])).groups(groups).build(cx));
    }
}

#[test]
fn bad_indirection_tables() {
    for row in [4, u32::MAX as usize, usize::MAX] {
        refused(Argument, "entry 1", |_, _| Table::new(4, 2, &[None, Some(row)]));
    }
    #[cfg(target_pointer_width = "64")]
    {
        refused(Argument, "entry 1", |_, _| Table::new(4, 2, &[None, Some(1 << 32)]));
        refused(TooLarge, "limit", |_, _| Table::new(1 << 32, 1, &[None]));
    }
    refused(Mismatch, "entries", |_, _| Table::new(4, usize::MAX, &[None]));
    refused(Mismatch, "rows", |cx, y| {
        let (table, y) = (Table::new(4, 1, &[Some(3); 4])?, TensorMut::new(y, &[4, 4])?);
        indirect::max_pool(cx, &table, ones(&[3, 4]), y, Activation::none())
    });
}

#[test]
fn memory_that_cannot_be_had() {
    refused(Resources, "allocate", |_, _| ones(&[MAX_ELEMENTS]).to_vec());
    refused(Resources, "allocate", |_, _| DepthwiseWeights::new(ones(&[HUGE / 16, 9])));
    refused(Resources, "allocate", |_, _| {
        let side = LONG.isqrt().min(MAX_WINDOW);
        Table::window([side; 2]).padding(Padding::all(side)).build([1, 1])
    });
    refused(Resources, "allocate", |_, _| Tensor::<f32>::zeros(&[MAX_ELEMENTS]));
    refused(Resources, "allocate", |_, _| Tensor::<f32>::default().resize(&[MAX_ELEMENTS]));
    refused(Resources, "allocate", |cx, _| cx.reserve_scratch(usize::MAX));
    refused(Resources, "allocate", |cx, _| Linear::builder(ones(&[4, HUGE / 4])).build(cx));
    refused(Resources, "allocate", |cx, _| {
        Conv2d::builder(ones(&[HUGE / 16, 1, 3, 3])).groups(HUGE / 16).build(cx)
    });
    refused(Argument, "threads", |_, _| Context::new().with_threads(usize::MAX));
}

#[test]
fn an_empty_tensor_is_no_work_however_long_its_other_axes() -> Result<()> {
    let empty = |shape: &[usize]| TensorMut::<f32>::new(&mut [], shape);
    let cx = &mut threaded(Context::new(), 2);
    for shape in [[LONG, 0, 2, 2], [0, 2, LONG, 2], [2, 0, 2, LONG]] {
        ops::unary_in_place(cx, UnaryOp::Exp, empty(&shape)?)?;
        ops::add(cx, ones(&shape), ones(&[1]), empty(&shape)?)?;
        ops::softmax_in_place(cx, empty(&shape)?, 1)?;
        let quads = empty(&Layout::Nchw4.shape(shape)?)?;
        ops::convert_layout(cx, ones(&shape), Layout::Nchw, quads, Layout::Nchw4, shape[1])?;
        Pool2d::max([1, 1]).build()?.run(cx, ones(&shape), empty(&shape)?)?;
    }
    Conv2d::builder(ones(&[2, 2, 1, 1])).build(cx)?.run(
        cx,
        ones(&[0, 2, LONG, 2]),
        empty(&[0, 2, LONG, 2])?,
    )?;
    Linear::builder(ones(&[2, 2])).build(cx)?.run(cx, ones(&[LONG, 0, 2, 2, 2]), empty(&[LONG, 0, 2, 2, 2])?)
}

/// Runs `operator` on 2x2 pixels of ones, and requires `expected` everywhere and little scratch.
#[track_caller]
fn check_extreme(expected: f32, operator: impl Fn(&mut Context, Layout, TensorRef<'_>) -> Result<Tensor>) {
    for layout in LAYOUTS {
        let mut x = Tensor::zeros(&layout.shape([1, 4, 2, 2]).unwrap()).unwrap();
        x.as_mut_slice().fill(1.0);
        for mut cx in contexts() {
            let y = operator(&mut cx, layout, x.view()).unwrap();
            assert!(y.as_slice().iter().all(|&y| y == expected), "{y:?} in {layout} with {cx:?}");
            assert!(cx.scratch_bytes() < 1 << 20, "{layout} with {cx:?}");
        }
    }
}

#[test]
fn a_pool_at_the_limits_costs_what_its_input_does() {
    for (builder, expected) in [(Pool2d::max([MAX_WINDOW; 2]), 1.0), (Pool2d::average([MAX_WINDOW; 2]), 1.0)]
    {
        for stride in [1, 2, MAX_WINDOW] {
            check_extreme(expected, |cx, layout, x| {
                let padding = Padding::all(MAX_WINDOW / 2);
                let pool = builder.clone().stride([stride; 2]).padding(padding).layout(layout).build()?;
                let mut y = Tensor::zeros(&pool.output_shape(x.shape())?)?;
                pool.run(cx, x, &mut y).map(|()| y)
            });
        }
    }
}

#[test]
fn an_average_counts_all_the_padding_of_the_largest_window() {
    check_extreme(4.0 / (MAX_WINDOW as f32).powi(2), |cx, layout, x| {
        let builder =
            Pool2d::average([MAX_WINDOW; 2]).padding(Padding::all(MAX_WINDOW - 2)).stride([MAX_WINDOW; 2]);
        let pool = builder.count_padding(true).layout(layout).build()?;
        let mut y = Tensor::zeros(&pool.output_shape(x.shape())?)?;
        pool.run(cx, x, &mut y).map(|()| y)
    });
}

#[test]
fn a_convolution_at_the_limits_costs_what_its_input_does() {
    const FAR: usize = MAX_WINDOW / 2 - 1;
    let settings: [fn(Conv2dBuilder<'_>) -> Conv2dBuilder<'_>; 3] = [
        |builder| builder.dilation([FAR; 2]).padding(Padding::all(FAR)),
        |builder| builder.dilation([FAR; 2]).stride([MAX_WINDOW; 2]).padding(Padding::same_upper()),
        |builder| builder.dilation([2; 2]).stride([MAX_WINDOW; 2]).padding(Padding::all(2)),
    ];
    for (groups, setting) in
        [1, 2, 4].into_iter().flat_map(|groups| settings.map(|setting| (groups, setting)))
    {
        // Only the middle tap meets the input.
        check_extreme((4 / groups) as f32, |cx, layout, x| {
            let builder = Conv2d::builder(ones(&[4, 4 / groups, 3, 3])).groups(groups).layout(layout);
            let conv = setting(builder).input_size_hint([usize::MAX; 2]).build(cx)?;
            let mut y = Tensor::zeros(&conv.output_shape(x.shape())?)?;
            conv.run(cx, x, &mut y).map(|()| y)
        });
    }
}
