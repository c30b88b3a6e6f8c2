//! The settings and errors of `Resize` and `AdaptivePool`.

use kernlet::half::f16;
use kernlet::ops::{AdaptivePool1d, AdaptivePool2d, Coordinates, Interpolation, Resize1d, Resize2d};
use kernlet::{Context, ErrorKind, Layout, Tensor, TensorRef};

use crate::common::{HUGE, LAYOUTS, contexts, poisoned};

#[test]
fn mistakes_are_named() {
    for (builder, cause) in [
        (Resize2d::by_scale([0.0, 2.0]), "scale[0] is 0"),
        (Resize2d::by_scale([1.0, -1.0]), "scale[1] is -1"),
        (Resize2d::by_scale([f32::NAN, 1.0]), "scale[0] is NaN"),
        (Resize2d::by_scale([1.0, f32::INFINITY]), "scale[1] is inf"),
        (Resize2d::to_size([2, 2]).cubic_coefficient(f32::NAN), "cubic_coefficient is NaN"),
    ] {
        let message = builder.build().unwrap_err().to_string();
        assert!(message.starts_with("Resize2d: ") && message.contains(cause), "{message}");
    }

    let (mut cx, mut y) = (Context::new(), poisoned::<f32>(&[1, 2, 1, 1]));
    let (resize, pool) =
        (Resize2d::to_size([1, 1]).build().unwrap(), AdaptivePool2d::max([1, 1]).build().unwrap());
    for (shape, cause) in [
        (&[2, 4, 4][..], "NCHW needs"),
        (&[1, 3, 5, 4], "must have [1, 3, 1, 1]"),
        (&[1, 2, 0, 4], "height of 0"),
    ] {
        let x = Tensor::zeros(shape).unwrap();
        for (name, outcome) in
            [("Resize2d", resize.run(&mut cx, &x, &mut y)), ("AdaptivePool2d", pool.run(&mut cx, &x, &mut y))]
        {
            let message = outcome.unwrap_err().to_string();
            let (operator, rest) = message.split_once(": ").unwrap();
            assert!(operator == name && rest.contains(cause) && !rest.contains("Pool"), "{message}");
        }
    }
    assert!(y.as_slice().iter().all(|value| value.is_nan()));

    for huge in [Resize1d::by_scale([f32::MAX]), Resize1d::to_size([usize::MAX])] {
        assert_eq!(huge.build().unwrap().output_shape(&[1, 1, 2]).unwrap_err().kind(), ErrorKind::TooLarge);
    }
}

#[test]
fn a_scaled_length_is_rounded_down() {
    let resize = Resize2d::by_scale([0.7, 1.5]).layout(Layout::Nhwc).build().unwrap();
    assert_eq!(resize.output_shape(&[2, 10, 5, 3]).unwrap(), [2, 7, 7, 3]);
    assert_eq!(resize.output_shape(&[2, 1, (1 << 25) + 1, 3]).unwrap(), [2, 0, (3 << 24) + 1, 3]);
    resize.run(&mut Context::new(), &poisoned::<f32>(&[1, 1, 0, 3]), &mut poisoned(&[1, 0, 0, 3])).unwrap();
}

#[test]
fn a_signal_is_an_image_of_one_row() {
    let (mut cx, values) = (Context::new(), (0..72).map(|i| (i * i % 13) as f32).collect::<Vec<_>>());
    for layout in LAYOUTS {
        let shapes = [9, 5].map(|width| layout.shape([2, 4, 1, width]).unwrap().to_vec());
        let [from, to] = shapes.clone().map(|mut shape| {
            shape.remove(if layout == Layout::Nhwc { 1 } else { 2 });
            shape
        });
        let [image, signal] = [&shapes[0], &from].map(|shape| TensorRef::new(&values, shape).unwrap());
        let [mut rows, mut signals] = [&shapes[1], &to].map(|shape| poisoned::<f32>(shape));

        Resize2d::to_size([1, 5]).layout(layout).build().unwrap().run(&mut cx, image, &mut rows).unwrap();
        Resize1d::to_size([5]).layout(layout).build().unwrap().run(&mut cx, signal, &mut signals).unwrap();
        assert_eq!(rows.as_slice(), signals.as_slice());

        AdaptivePool2d::max([1, 5]).layout(layout).build().unwrap().run(&mut cx, image, &mut rows).unwrap();
        AdaptivePool1d::max([5]).layout(layout).build().unwrap().run(&mut cx, signal, &mut signals).unwrap();
        assert_eq!(rows.as_slice(), signals.as_slice());
    }
}

#[test]
fn nearest_keeps_every_bit() {
    let values: Vec<_> = (0..=u16::MAX).map(f16::from_bits).collect();
    for (layout, channels) in [(Layout::Nchw, 1), (Layout::Nhwc, 32)] {
        let shape = |width| layout.shape([1, channels, 1, width / channels]).unwrap();
        let resize = Resize2d::by_scale([1.0, 2.0])
            .interpolation(Interpolation::Nearest)
            .layout(layout)
            .build()
            .unwrap();
        let doubled = values.chunks(channels).flat_map(|pixel| pixel.repeat(2)).map(f16::to_bits);
        for mut cx in contexts() {
            let mut y = Tensor::zeros(&shape(1 << 17)).unwrap();
            resize.run(&mut cx, TensorRef::new(&values, &shape(1 << 16)).unwrap(), &mut y).unwrap();
            assert!(y.as_slice().iter().map(|value| value.to_bits()).eq(doubled.clone()));
        }
    }
}

#[test]
fn a_few_samples_of_a_huge_broadcast_input_take_little_scratch() {
    let one = TensorRef::new(&[3.0f32], &[1, 1, 1, 1]).unwrap();
    for shape in [[1, 1, 1, HUGE], [1, 1, HUGE, 1], [1, 1, HUGE.isqrt(), HUGE.isqrt()]] {
        for interpolation in [Interpolation::Nearest, Interpolation::Linear, Interpolation::Cubic] {
            let builder = Resize2d::to_size([3, 5]).interpolation(interpolation);
            let resize = builder.coordinates(Coordinates::AlignCorners).build().unwrap();
            let (mut cx, mut y) = (Context::new(), poisoned::<f32>(&[1, 1, 3, 5]));
            resize.run(&mut cx, one.broadcast_to(&shape).unwrap(), &mut y).unwrap();
            assert!(
                y.as_slice().iter().all(|value| (value - 3.0).abs() < 1e-6) && cx.scratch_bytes() < 1 << 20
            );
        }
    }
}
