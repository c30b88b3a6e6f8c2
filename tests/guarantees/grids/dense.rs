//! Dense and grouped layers, direct and with Winograd's algorithm.

use kernlet::ops::{Conv2d, Padding};
use kernlet::{Context, Layout, Target, Tensor};

use super::{Checked, check, check_arrangements, run, with_nan_at};
use crate::common::{LAYOUTS, contexts};
use crate::kernels::last_kernel;
use crate::memory::{Arrangement, Placement};
use crate::operators::conv::{Conv, Residual, Values};
use crate::operators::dense::line;
use crate::operators::formulas::Fused;
use crate::operators::geometry::Geometry;
use crate::rng::Rng;
use crate::values::Type;

#[test]
fn every_remainder_of_the_tile() {
    let mut rng = Rng::with_seed(1);
    for outputs in (1..=66).chain([79, 80, 96, 129, 144]) {
        for inputs in [3, 40] {
            let conv = Conv { channels: [inputs, outputs], input: [1, 1 + outputs % 19], ..Conv::POINTWISE };
            conv.check();
            conv.varied(&mut rng).check();
        }
    }
    for pixels in (1..=50).chain([97, 200]) {
        for outputs in [16, 24, 48, 64] {
            Conv { channels: [18, outputs], input: [1, pixels], ..Conv::POINTWISE }.varied(&mut rng).check();
        }
    }
}

#[test]
fn any_window_stride_dilation_padding_and_groups() {
    let mut rng = Rng::with_seed(2);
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
        Conv { batch, groups, channels, input, window, stride, dilation, padding, ..Conv::POINTWISE }
            .varied(&mut rng)
            .check();
    }
}

#[test]
fn small_groups_of_every_count() {
    let mut rng = Rng::with_seed(12);
    for width in [4, 8] {
        for groups in 2..=11 {
            for _ in 0..4 {
                let mut pair = |range: std::ops::Range<usize>| [rng.usize(range.clone()), rng.usize(range)];
                let (window, stride, dilation, input) = (pair(1..4), pair(1..3), pair(1..3), pair(5..17));
                let (channels, padding) = ([width; 2], [(); 4].map(|()| rng.usize(0..4)));
                Conv { groups, channels, input, window, stride, dilation, padding, ..Conv::POINTWISE }
                    .varied(&mut rng)
                    .check();
            }
        }
    }
}

#[test]
fn winograd_stays_within_its_bound() {
    let mut rng = Rng::with_seed(4);
    for _ in 0..40 {
        let padding = [(); 4].map(|()| rng.usize(0..3));
        let (channels, input) =
            ([rng.usize(28..48), rng.usize(42..70)], [rng.usize(3..15), rng.usize(3..15)]);
        let (batch, groups) = (rng.usize(1..3), rng.usize(1..3));
        Conv { batch, groups, channels, input, padding, ..Conv::WINOGRAD }.varied(&mut rng).check();
    }
    for (dilation, input) in [([2, 2], [13, 18]), ([1, 3], [9, 8]), ([4, 2], [3, 21])] {
        let padding = [dilation[0] + 1, dilation[1] - 1, dilation[0], 2];
        Conv { channels: [32, 35], input, dilation, padding, ..Conv::WINOGRAD }.varied(&mut rng).check();
    }
}

#[test]
fn winograd_along_one_axis_with_any_taps_and_dilation() {
    let mut rng = Rng::with_seed(6);
    for taps in 2..=16 {
        for len in [1, 3, 4, 9, 23, 70] {
            let (geometry, channels) =
                (line(&mut rng, len, taps), if taps < 5 { [128, 112] } else { [48, 48] });
            let conv = Conv::winograd(&mut rng, (Layout::Nhwc, Type::F32), channels, geometry);
            Conv { groups: 1 + usize::from(len == 9 && taps > 6), ..conv.varied(&mut rng) }.check();
        }
    }
    for (size, stride, dilation) in [(4, 1, 1), (5, 1, 2), (7, 1, 1), (3, 2, 1), (5, 2, 1), (7, 2, 1)] {
        let conv = Conv {
            channels: [if size == 3 { 128 } else { 64 }; 2],
            input: [10, 13],
            dilation: [dilation; 2],
            ..Conv::WINOGRAD.square(size, stride)
        };
        conv.varied(&mut rng).check();
    }
}

#[test]
fn winograd_on_any_window_that_takes_it() {
    let mut rng = Rng::with_seed(10);
    let (cx, channels, mut count) = (Context::new(), [33, 48], 0);
    while count < 60 {
        let geometry = Geometry::random(&mut rng);
        let conv = Conv::winograd(&mut rng, (Layout::Nhwc, Type::F32), channels, geometry).varied(&mut rng);
        let weights =
            Tensor::<f32>::zeros(&[channels[1], channels[0], conv.window[0], conv.window[1]]).unwrap();
        let builder = Conv2d::builder(&weights).stride(conv.stride).dilation(conv.dilation);
        let builder = builder.padding(Padding::explicit(conv.padding)).input_size_hint(conv.hint.unwrap());
        if geometry.output().iter().product::<usize>() < 60 && builder.build(&cx).unwrap().uses_winograd() {
            conv.check();
            count += 1;
        }
    }
}

#[test]
fn winograd_without_a_hint_leaves_small_maps_to_direct_convolution() {
    for mut cx in contexts() {
        for (input, is_winograd) in [([1, 1], false), ([1, 40], false), ([16, 16], true)] {
            let trial = Conv { channels: [32, 32], input, hint: None, ..Conv::WINOGRAD }.trial();
            run(&trial, &mut cx, Placement::PLAIN);
            assert_eq!(last_kernel(&cx).unwrap().contains("Winograd"), is_winograd, "{input:?}");
        }
    }
}

#[test]
fn batches_of_small_maps() {
    let mut rng = Rng::with_seed(7);
    for channels in [[7, 70], [600, 24], [1100, 80], [64, 2]] {
        for input in [[1, 1], [5, 1], [2, 3]] {
            for (window, padding) in [([1, 1], [0; 4]), ([3, 1], [1, 0, 1, 0]), ([1, 2], [0, 1, 0, 0])] {
                Conv { batch: 5, channels, input, window, padding, ..Conv::POINTWISE }
                    .varied(&mut rng)
                    .check();
            }
        }
    }
}

#[test]
fn windows_that_read_little_of_their_span() {
    let mut rng = Rng::with_seed(9);
    for (groups, channels) in [(1, [10, 20]), (4, [4, 4]), (1, [20, 1])] {
        for (stride, dilation) in [([1, 1], [30, 37]), ([9, 20], [1, 1]), ([7, 15], [3, 2])] {
            let conv = Conv {
                groups,
                channels,
                input: [33, 41],
                window: [2, 2],
                stride,
                dilation,
                padding: [1, 2, 0, 1],
                ..Conv::POINTWISE
            };
            conv.varied(&mut rng).of(Type::F16).check();
        }
    }
}

#[test]
fn compact_and_expanded_winograd_weights_give_the_same_values() {
    let hinted =
        |hint| Conv { channels: [275, 259], input: [9, 14], hint: Some(hint), ..Conv::WINOGRAD }.trial();
    for mut cx in contexts().filter(|cx| cx.target() != Target::Scalar) {
        let [compact, expanded] =
            [([4, 16], "Winograd3x3SmallMaps"), ([56, 56], "Winograd3x3")].map(|(hint, kernel)| {
                let output = run(&hinted(hint), &mut cx, Placement::PLAIN);
                assert_eq!(last_kernel(&cx), Some(format!("Dense({kernel})")));
                output
            });
        assert_eq!(compact, expanded, "{}", cx.target());
    }
}

/// Without fused multiply-add, a dozen patches share weights that are expanded in scratch. The widths give panels of
/// every pitch.
#[cfg(target_family = "wasm")]
#[test]
fn compact_winograd_weights_give_the_same_values_in_larger_blocks() {
    for mut cx in contexts().filter(|cx| cx.target() == Target::Simd128) {
        for channels in [[275, 259], [130, 100]] {
            let hinted =
                |hint| Conv { channels, input: [13, 18], hint: Some(hint), ..Conv::WINOGRAD }.trial();
            let compact = run(&hinted([12, 16]), &mut cx, Placement::PLAIN);
            assert_eq!(last_kernel(&cx).as_deref(), Some("Dense(Winograd3x3SmallMaps)"));
            assert_eq!(compact, run(&hinted([56, 56]), &mut cx, Placement::PLAIN));
            assert_eq!(last_kernel(&cx).as_deref(), Some("Dense(Winograd3x3)"));
        }
    }
}

#[test]
fn pointwise_planes_of_every_length() {
    let mut rng = Rng::with_seed(8);
    let planes = (1..=70).map(|width| ([5, 1 + width], [1 + width % 2, width], 1 + width % 3));
    for (channels, input, groups) in planes {
        Conv { channels, input, groups, layouts: [Layout::Nchw; 2], ..Conv::POINTWISE.varied(&mut rng) }
            .check();
    }
}

#[test]
fn half_types_accumulate_in_f32() {
    let mut rng = Rng::with_seed(5);
    let strided = Conv {
        channels: [7, 21],
        input: [9, 8],
        window: [3, 2],
        stride: [2, 1],
        padding: [1; 4],
        ..Conv::POINTWISE
    };
    for conv in [
        strided,
        Conv { channels: [600, 9], ..Conv::POINTWISE },
        Conv { channels: [32, 32], ..Conv::WINOGRAD },
    ] {
        for _ in 0..6 {
            conv.varied(&mut rng).of(Type::F16).check();
            conv.varied(&mut rng).of(Type::Bf16).check();
        }
    }
}

#[test]
fn channel_ranges_and_reversed_axes_give_the_same_values() {
    for conv in [Conv::POINTWISE, Conv::WINOGRAD] {
        let trial = Conv { channels: [32, 32], residual: Residual::Given, ..conv }.trial();
        check_arrangements(&trial, &[Arrangement::Pitched(1), Arrangement::Mirrored]);
    }
}

#[test]
fn direct_convolution_keeps_a_nan_within_its_windows() {
    let conv = Conv {
        channels: [32, 32],
        input: [8, 8],
        then: Fused::named("relu"),
        ..Conv::POINTWISE.square(3, 1)
    };
    check(&with_nan_at(conv.trial(), Layout::Nhwc, [1, 32, 8, 8], [0, 4 * 8 + 4]));
}

#[test]
fn fused_steps_around_each_algorithm() {
    let convs = [
        Conv { channels: [9, 22], input: [1, 1], ..Conv::POINTWISE },
        Conv { channels: [9, 22], input: [5, 13], ..Conv::POINTWISE },
        Conv { channels: [3, 8], input: [9, 8], ..Conv::POINTWISE.square(3, 2) },
        Conv { channels: [20, 1], ..Conv::POINTWISE.square(3, 1) },
        Conv { groups: 4, ..Conv::POINTWISE.square(3, 1) },
        Conv { channels: [28, 30], ..Conv::WINOGRAD },
        // The input is copied tap by tap, with its padding.
        Conv { input: [90, 2], window: [2, 1], dilation: [92, 1], padding: [3, 0, 3, 0], ..Conv::POINTWISE },
    ];
    for (conv, layout) in convs.into_iter().flat_map(|conv| LAYOUTS.map(|layout| (conv, layout))) {
        let conv = Conv { layouts: [layout; 2], ..conv };
        conv.fully_fused(Values::PerChannel).check();
        conv.of(Type::Bf16).fully_fused(Values::One).check();
        Conv { scaling: [Values::PerChannel, Values::One], residual: Residual::InPlace, ..conv }.check();
    }
}
