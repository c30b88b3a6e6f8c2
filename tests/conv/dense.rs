//! Dense and grouped layers, direct and with Winograd's algorithm.

use kernlet::half::{bf16, f16};
use kernlet::{Context, Layout, Tensor, TensorRef};

use crate::case::{ACTIVATIONS, BASE, Case, WINOGRAD};
use crate::common::{LAYOUTS, contexts, poisoned, random};

#[test]
fn every_remainder_of_the_tile() {
    let mut rng = fastrand::Rng::with_seed(1);
    for outputs in (1..=66).chain([79, 80, 96, 129, 144]) {
        for inputs in [3, 40] {
            let case = Case { channels: [inputs, outputs], input: [1, 1 + outputs % 19], ..BASE };
            case.check();
            case.varied(&mut rng).check();
        }
    }
    for pixels in (1..=50).chain([97, 200]) {
        for outputs in [16, 24, 48, 64] {
            Case { channels: [18, outputs], input: [1, pixels], ..BASE }.varied(&mut rng).check();
        }
    }
}

#[test]
fn any_window_stride_dilation_padding_and_groups() {
    let mut rng = fastrand::Rng::with_seed(2);
    for _ in 0..400 {
        let mut pair = |range: std::ops::Range<usize>| [rng.usize(range.clone()), rng.usize(range)];
        let (window, stride, dilation, extra) = (pair(1..5), pair(1..4), pair(1..3), pair(0..9));
        let (channels, [top, left], [bottom, right]) = (pair(2..19), pair(0..5), pair(0..5));
        let padding = [top, left, bottom, right];
        let input = [0, 1].map(|axis| {
            ((window[axis] - 1) * dilation[axis] + 1 + extra[axis])
                .saturating_sub(padding[axis] + padding[axis + 2])
        });
        let (batch, groups) = (rng.usize(1..3), rng.usize(1..4));
        Case { batch, groups, channels, input, window, stride, dilation, padding, ..BASE }
            .varied(&mut rng)
            .check();
    }
}

#[test]
fn small_groups_of_every_count() {
    let mut rng = fastrand::Rng::with_seed(12);
    for width in [4, 8] {
        for groups in 2..=11 {
            for _ in 0..4 {
                let mut pair = |range: std::ops::Range<usize>| [rng.usize(range.clone()), rng.usize(range)];
                let (window, stride, dilation, input) = (pair(1..4), pair(1..3), pair(1..3), pair(5..17));
                let (channels, padding) = ([width; 2], [(); 4].map(|()| rng.usize(0..4)));
                Case { groups, channels, input, window, stride, dilation, padding, ..BASE }
                    .varied(&mut rng)
                    .check();
            }
        }
    }
}

#[test]
fn deep_sums_large_weights_and_several_bands() {
    let mut rng = fastrand::Rng::with_seed(3);
    let cases = [
        Case { channels: [1100, 100], input: [3, 5], ..BASE },
        Case { channels: [1030, 24], input: [3, 3], ..BASE },
        Case { channels: [130, 90], input: [5, 4], window: [3, 3], padding: [1; 4], ..BASE },
        Case {
            channels: [3, 20],
            input: [150, 130],
            window: [3, 3],
            stride: [2, 2],
            padding: [1; 4],
            ..BASE
        },
        Case { channels: [10, 6], input: [2, 9000], window: [1, 3], padding: [0, 1, 0, 1], ..BASE },
        Case { channels: [12, 12], input: [75, 70], ..BASE },
        Case { channels: [2, 5], input: [12, 12], window: [9, 9], padding: [4; 4], ..BASE },
    ];
    for case in cases {
        for layout in LAYOUTS {
            Case { layouts: [layout; 2], ..case.varied(&mut rng) }.check();
        }
    }
}

#[test]
fn winograd_stays_within_its_bound() {
    let mut rng = fastrand::Rng::with_seed(4);
    for _ in 0..40 {
        let padding = [(); 4].map(|()| rng.usize(0..3));
        let (channels, input) =
            ([rng.usize(16..40), rng.usize(26..70)], [rng.usize(3..15), rng.usize(3..15)]);
        let (batch, groups) = (rng.usize(1..3), rng.usize(1..3));
        Case { batch, groups, channels, input, padding, ..WINOGRAD }.varied(&mut rng).check();
    }
    for layout in LAYOUTS {
        Case { channels: [16, 16], input: [70, 50], layouts: [layout; 2], ..WINOGRAD.varied(&mut rng) }
            .check();
    }
    for (dilation, input) in [([2, 2], [13, 18]), ([1, 3], [9, 8]), ([4, 2], [3, 21])] {
        let padding = [dilation[0] + 1, dilation[1] - 1, dilation[0], 2];
        Case { channels: [32, 35], input, dilation, padding, ..WINOGRAD }.varied(&mut rng).check();
    }
    // Deep layers, with compact and with expanded weights.
    for (input, hint) in [([7, 7], [7, 7]), ([17, 14], [7, 7]), ([9, 6], [56, 56])] {
        Case { channels: [75, 83], input, hint: Some(hint), ..WINOGRAD }.varied(&mut rng).check();
    }
}

#[test]
fn compact_and_expanded_winograd_weights_give_the_same_values() {
    let (case, mut rng) =
        (Case { channels: [100, 70], input: [9, 14], ..WINOGRAD }, fastrand::Rng::with_seed(7));
    let [x, w, bias] = [100 * 9 * 14, 100 * 70 * 9, 70].map(|len| random::<f32>(&mut rng, len));
    for mut cx in contexts() {
        let [compact, expanded] = [[7, 7], [56, 56]].map(|hint| {
            let conv = case.builder(&w, &bias).input_size_hint(hint).build(&cx).unwrap();
            case.run(&mut cx, &conv, &x, &x)
        });
        assert!(compact == expanded, "on {}", cx.target());
    }
}

#[test]
fn pointwise_planes_of_every_length() {
    let mut rng = fastrand::Rng::with_seed(8);
    let planes = (1..=70).map(|width| ([5, 1 + width], [1 + width % 2, width], 1 + width % 3));
    for (channels, input, groups) in planes.chain([([600, 70], [8, 8], 1), ([20, 9], [61, 67], 1)]) {
        Case { channels, input, groups, layouts: [Layout::Nchw; 2], ..BASE.varied(&mut rng) }.check();
    }
}

#[test]
fn half_types_accumulate_in_f32() {
    let mut rng = fastrand::Rng::with_seed(5);
    let strided =
        Case { channels: [7, 21], input: [9, 8], window: [3, 2], stride: [2, 1], padding: [1; 4], ..BASE };
    for case in [strided, Case { channels: [600, 9], ..BASE }, Case { channels: [32, 32], ..WINOGRAD }] {
        for _ in 0..6 {
            case.varied(&mut rng).check_as::<f16>(1.0 / 2048.0);
            case.varied(&mut rng).check_as::<bf16>(1.0 / 256.0);
        }
    }
}

#[test]
fn channel_ranges_and_reversed_axes_give_the_same_values() {
    let mut rng = fastrand::Rng::with_seed(6);
    for case in [Case { channels: [16, 32], ..BASE }, Case { channels: [16, 32], ..WINOGRAD }] {
        let (w, bias) = (random::<f32>(&mut rng, case.weight_dims().iter().product()), random(&mut rng, 32));
        let (wide, residual) = (random::<f32>(&mut rng, 25 * 21), random::<f32>(&mut rng, 25 * 32));
        let mirrored = TensorRef::with_strides(&wide, &[1, 5, 5, 21], &[0, -105, -21, 1]).unwrap();
        let x = mirrored.narrow(3, 3..19).unwrap();
        let residual = TensorRef::new(&residual, &[1, 5, 5, 32]).unwrap();
        for mut cx in contexts() {
            let conv = case.builder(&w, &bias).build(&cx).unwrap();
            let mut dense = poisoned(&[1, 5, 5, 32]);
            conv.run_with_residual(
                &mut cx,
                &Tensor::from_slice(&x.to_vec().unwrap(), x.shape()).unwrap(),
                residual,
                &mut dense,
            )
            .unwrap();

            let mut joined = poisoned::<f32>(&[1, 5, 5, 39]);
            conv.run_with_residual(&mut cx, x, residual, joined.view_mut().narrow(3, 5..37).unwrap())
                .unwrap();
            assert_eq!(joined.view().narrow(3, 5..37).unwrap().to_vec().unwrap(), dense.as_slice());
            assert_eq!(joined.as_slice().iter().filter(|value| value.is_nan()).count(), 25 * 7);
        }
    }
}

#[test]
fn direct_convolution_keeps_a_nan_within_its_windows() {
    let case =
        Case { channels: [32, 32], input: [8, 8], direct_only: true, activation: ACTIVATIONS[1], ..WINOGRAD };
    let (w, bias, mut x) = (vec![1.0f32; 32 * 32 * 9], [0.0; 32], vec![1.0f32; 32 * 64]);
    x[4 * 8 + 4] = f32::NAN;
    for mut cx in contexts() {
        let y = case.run(&mut cx, &case.builder(&w, &bias).build(&Context::new()).unwrap(), &x, &x);
        assert_eq!(y.iter().filter(|value| value.is_nan()).count(), 32 * 9);
    }
}

#[test]
fn scratch_does_not_grow_with_the_image() {
    for (case, layout) in [(WINOGRAD, Layout::Nhwc), (WINOGRAD, Layout::Nchw), (BASE, Layout::Nchw)] {
        let case = Case { channels: [16, 16], layouts: [layout; 2], ..case };
        let (w, bias) = (vec![0.0f32; case.weight_dims().iter().product()], [0.0; 16]);
        let mut cx = Context::new();
        let conv = case.builder(&w, &bias).build(&cx).unwrap();
        for [height, width] in [[300, 300], [4, 20_000], [20_000, 4]] {
            let x = Tensor::<f32>::zeros(&layout.shape([1, 16, height, width]).unwrap()).unwrap();
            conv.run(&mut cx, &x, &mut x.clone()).unwrap();
            assert!(cx.scratch_bytes() < 1 << 20, "{} bytes for {height}x{width}", cx.scratch_bytes());
        }
    }
}

#[test]
fn a_small_image_takes_little_scratch() {
    let case = Case { channels: [2048, 1], ..WINOGRAD };
    let (w, mut cx) = (vec![0.0f32; 2048 * 9], Context::new());
    let conv = case.builder(&w, &[0.0]).build(&cx).unwrap();
    assert!(conv.uses_winograd());
    let x = Tensor::<f32>::zeros(&[1, 2, 2, 2048]).unwrap();
    conv.run(&mut cx, &x, &mut Tensor::zeros(&[1, 2, 2, 1]).unwrap()).unwrap();
    assert!(cx.scratch_bytes() < 3 << 20, "{} bytes", cx.scratch_bytes());
}
