//! Layers in which each output channel reads one input channel.

use kernlet::Layout;

use super::{Checked, check, check_arrangements, with_nan_at};
use crate::common::LAYOUTS;
use crate::memory::Arrangement;
use crate::operators::conv::{Conv, Values};
use crate::operators::geometry::Geometry;
use crate::rng::Rng;
use crate::values::{MOSTLY_F32, Type, pick};

#[test]
fn every_length_of_each_tile() {
    for (size, stride) in [(3, 1), (3, 2), (5, 1), (5, 2), (7, 1), (7, 2), (2, 3)] {
        for len in (1..=35).chain([49, 65]) {
            let conv = Conv::DEPTHWISE.square(size, stride);
            Conv { groups: 17, input: [1 + len % 4, len], ..conv }.check();
            for layout in [Layout::Nchw, Layout::Nchw4] {
                Conv { groups: 5, input: [len, 9 + len * 7 % 30], layouts: [layout; 2], ..conv }.check();
            }
        }
    }
}

#[test]
fn every_channel_count_and_multiplier() {
    let mut rng = Rng::with_seed(1);
    for groups in (1..=35).chain([72, 200]) {
        for multiplier in [1, 1 + groups % 5, 17] {
            let input = [rng.usize(1..6), rng.usize(1..20)];
            Conv { groups, channels: [1, multiplier], input, ..Conv::DEPTHWISE }.varied(&mut rng).check();
        }
    }
}

#[test]
fn any_window_stride_dilation_and_padding() {
    let mut rng = Rng::with_seed(2);
    for round in 0..600 {
        let mut pair = |range: std::ops::Range<usize>| [rng.usize(range.clone()), rng.usize(range)];
        let (window, stride, dilation, extra) = (pair(1..9), pair(1..5), pair(1..4), pair(0..30));
        let ([top, left], [bottom, right]) = (pair(0..12), pair(0..12));
        let padding = [top, left, bottom, right];
        let input = [0, 1].map(|axis| {
            ((window[axis] - 1) * dilation[axis] + 1 + extra[axis])
                .saturating_sub(padding[axis] + padding[axis + 2])
        });
        let (batch, groups) = (rng.usize(1..3), rng.usize(1..20));
        let conv = Conv { batch, groups, input, window, stride, dilation, padding, ..Conv::DEPTHWISE }
            .varied(&mut rng);
        match round % 6 {
            0 => conv.of(Type::F16).check(),
            1 => conv.of(Type::Bf16).check(),
            _ => conv.check(),
        }
    }
}

#[test]
fn square_windows_on_the_slider() {
    let mut rng = Rng::with_seed(6);
    for round in 0..900 {
        let (size, stride) = [(3, 1), (3, 1), (3, 2), (5, 1), (5, 2), (7, 1)][rng.usize(..6)];
        let dilation = [0; 2].map(|_| if stride == 1 && rng.bool() { rng.usize(1..4) } else { 1 });
        let most = if rng.u8(..4) == 0 { 20 } else { size / 2 * dilation[0] };
        let padding = [0; 4].map(|_| rng.usize(..=most));
        let input = [0, 1].map(|axis| {
            let extra = rng.usize(..if axis == round % 2 { 70 } else { 9 });
            ((size - 1) * dilation[axis] + 1 + extra).saturating_sub(padding[axis] + padding[axis + 2])
        });
        let layout = LAYOUTS[rng.usize(..3)];
        let groups = if layout == Layout::Nhwc { rng.usize(8..36) } else { [4, 7, 8][rng.usize(..3)] };
        let channels = [1, if rng.u8(..6) == 0 { 3 } else { 1 }];
        let shape =
            Conv { groups, channels, input, dilation, padding, ..Conv::DEPTHWISE.square(size, stride) };
        let conv =
            Conv { layouts: [layout; 2], ..if round % 3 == 0 { shape.varied(&mut rng) } else { shape } };
        match round % 7 {
            0 => conv.of(Type::F16).check(),
            1 => conv.of(Type::Bf16).check(),
            _ => conv.check(),
        }
    }
}

#[test]
fn one_dimensional_layers() {
    let mut rng = Rng::with_seed(3);
    for taps in [1, 2, 3, 4, 9, 15, 31] {
        for (len, stride, dilation) in [(11, 1, 1), (40, 1, 1), (333, 1, 1), (100, 2, 1), (200, 1, 4)] {
            let padding = [0, (taps - 1) * dilation, len % 2, 0];
            let shape = Conv { input: [1, len], window: [1, taps], padding, ..Conv::DEPTHWISE };
            for (layout, height) in LAYOUTS.into_iter().flat_map(|layout| [(layout, 1), (layout, 3)]) {
                let shape = Conv { input: [height, len], groups: 16 + 4 * (taps % 3) + height / 3, ..shape };
                let conv = Conv { stride: [1, stride], dilation: [1, dilation], ..shape.varied(&mut rng) };
                Conv { layouts: [layout; 2], ..conv }.check();
            }
        }
    }
}

#[test]
fn short_windows_on_many_channels() {
    let mut rng = Rng::with_seed(13);
    for taps in 1..=4 {
        for groups in [31, 32, 63, 64, 65, 100, 128] {
            let (stride, dilation) = ([1, rng.usize(1..3)], [1, rng.usize(1..3)]);
            let (input, padding) =
                ([rng.usize(1..3), rng.usize(7..140)], [0, rng.usize(0..7), 0, rng.usize(0..3)]);
            let conv = Conv {
                input,
                groups,
                window: [1, taps],
                stride,
                dilation,
                padding,
                ..Conv::DEPTHWISE.varied(&mut rng)
            };
            Conv { layouts: [Layout::Nhwc; 2], ..conv }.check();
        }
    }
}

#[test]
fn a_nan_stays_within_its_windows() {
    for (layout, size) in LAYOUTS.into_iter().flat_map(|layout| [3, 4, 5, 7].map(|size| (layout, size))) {
        let conv = Conv { input: [18, 18], layouts: [layout; 2], ..Conv::DEPTHWISE.square(size, 1) };
        check(&with_nan_at(conv.trial(), layout, [1, 20, 18, 18], [0, 9 * 18 + 9]));
    }
}

fn on(Geometry { input, window, stride, dilation, padding, .. }: Geometry) -> Conv {
    Conv { input, window, stride, dilation, padding, ..Conv::DEPTHWISE }
}

#[test]
fn sparse_windows_and_columns() {
    let mut rng = Rng::with_seed(4);
    for round in 0..600 {
        let geometry = if round % 4 == 0 { Geometry::column(&mut rng) } else { Geometry::sparse(&mut rng) };
        let (groups, multiplier) = (pick(&mut rng, &[1, 3, 4, 17]), pick(&mut rng, &[1, 1, 2]));
        let conv = Conv { groups, channels: [1, multiplier], ..on(geometry) }.varied(&mut rng);
        Conv { layouts: [LAYOUTS[round % 3]; 2], ..conv }.of(pick(&mut rng, &MOSTLY_F32)).check();
    }
}

#[test]
fn rows_of_a_few_interleaved_channels() {
    let mut rng = Rng::with_seed(5);
    for (groups, multiplier) in (1..=16).map(|groups| (groups, 1)).chain([(1, 5), (2, 2), (3, 2), (3, 4)]) {
        for stride in 1..=4 {
            let wide = Geometry::square([7, 600 / groups], rng.usize(2..6), stride);
            for geometry in [wide, Geometry::row(3000 / groups, pick(&mut rng, &[2, 5, 257]), stride)] {
                let conv = Conv { groups, channels: [1, multiplier], ..on(geometry) }.varied(&mut rng);
                let conv = Conv { layouts: [Layout::Nhwc; 2], ..conv }.of(pick(&mut rng, &MOSTLY_F32));
                conv.check();
                check_arrangements(&conv.trial(), &[Arrangement::Spread]);
            }
        }
    }
}

#[test]
fn a_multiplier_of_two_at_every_remainder() {
    let mut rng = Rng::with_seed(7);
    for groups in 16..=49 {
        let conv = Conv::DEPTHWISE.square(pick(&mut rng, &[1, 3, 5]), rng.usize(1..3));
        let conv = Conv { groups, channels: [1, 2], input: [5, 11], ..conv }.varied(&mut rng);
        let conv = Conv { layouts: [Layout::Nhwc; 2], ..conv }.of(Type::F32);
        conv.check();
        check_arrangements(&conv.trial(), &[Arrangement::Spread]);
    }
}

#[test]
fn a_few_planes_give_the_same_values_with_any_strides() {
    for (size, stride) in [(3, 1), (3, 2), (5, 1), (5, 2)] {
        let conv = Conv {
            groups: 3,
            input: [19, 41],
            layouts: [Layout::Nchw; 2],
            ..Conv::DEPTHWISE.square(size, stride)
        };
        check_arrangements(&conv.trial(), &[Arrangement::Spread]);
    }
}

#[test]
fn fused_steps_at_the_edges_of_pieces() {
    let square = |input, size, stride| Conv { groups: 8, input, ..Conv::DEPTHWISE.square(size, stride) };
    let row = |len, dilation: usize| Conv {
        window: [1, 3],
        dilation: [1, dilation],
        padding: [0, dilation, 0, dilation],
        ..square([1, len], 1, 1)
    };
    let convs = [
        square([7, 7], 3, 1),
        square([70, 61], 5, 2),
        square([9, 20], 7, 1),
        Conv { channels: [1, 3], ..square([40, 33], 3, 1) },
        Conv { groups: 3, ..square([9, 40], 3, 2) },
        // Whole pieces read nothing but padding.
        Conv { groups: 4, padding: [40, 1, 40, 300], ..square([3, 20], 3, 1) },
        row(1800, 2),
        row(300, 100),
    ];
    for (conv, layout) in convs.into_iter().flat_map(|conv| LAYOUTS.map(|layout| (conv, layout))) {
        let conv = Conv { layouts: [layout; 2], ..conv };
        conv.fully_fused(Values::PerChannel).check();
        conv.of(Type::F16).fully_fused(Values::One).check();
    }
}
