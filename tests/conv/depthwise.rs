//! Layers in which each output channel reads one input channel.

use kernlet::half::{bf16, f16};
use kernlet::{Context, Layout, Tensor};

use crate::case::{BASE, Case};
use crate::common::{LAYOUTS, contexts, random};

const DEPTHWISE: Case = Case { groups: 20, channels: [1, 1], window: [3, 3], padding: [1; 4], ..BASE };

fn square(size: usize, stride: usize) -> Case {
    Case { window: [size; 2], stride: [stride; 2], padding: [size / 2; 4], ..DEPTHWISE }
}

#[test]
fn every_length_of_each_tile() {
    for (size, stride) in [(3, 1), (3, 2), (5, 1), (5, 2), (7, 1), (7, 2), (2, 3)] {
        for len in (1..=35).chain([49, 65]) {
            let case = square(size, stride);
            Case { groups: 17, input: [1 + len % 4, len], ..case }.check();
            for layout in [Layout::Nchw, Layout::Nchw4] {
                Case { groups: 5, input: [len, 9 + len * 7 % 30], layouts: [layout; 2], ..case }.check();
            }
        }
    }
}

#[test]
fn every_channel_count_and_multiplier() {
    let mut rng = fastrand::Rng::with_seed(1);
    for groups in (1..=35).chain([72, 200]) {
        for multiplier in [1, 1 + groups % 5, 17] {
            let input = [rng.usize(1..6), rng.usize(1..20)];
            Case { groups, channels: [1, multiplier], input, ..DEPTHWISE }.varied(&mut rng).check();
        }
    }
}

#[test]
fn any_window_stride_dilation_and_padding() {
    let mut rng = fastrand::Rng::with_seed(2);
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
        let case =
            Case { batch, groups, input, window, stride, dilation, padding, ..DEPTHWISE }.varied(&mut rng);
        match round % 6 {
            0 => case.check_as::<f16>(1.0 / 2048.0),
            1 => case.check_as::<bf16>(1.0 / 256.0),
            _ => case.check(),
        }
    }
}

#[test]
fn square_windows_on_the_slider() {
    let mut rng = fastrand::Rng::with_seed(6);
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
        let shape = Case { groups, channels, input, dilation, padding, ..square(size, stride) };
        let case =
            Case { layouts: [layout; 2], ..if round % 3 == 0 { shape.varied(&mut rng) } else { shape } };
        match round % 7 {
            0 => case.check_as::<f16>(1.0 / 2048.0),
            1 => case.check_as::<bf16>(1.0 / 256.0),
            _ => case.check(),
        }
    }
}

#[test]
fn one_dimensional_layers() {
    let mut rng = fastrand::Rng::with_seed(3);
    for taps in [1, 2, 3, 4, 9, 15, 31] {
        for (len, stride, dilation) in [(11, 1, 1), (40, 1, 1), (333, 1, 1), (100, 2, 1), (200, 1, 4)] {
            let padding = [0, (taps - 1) * dilation, len % 2, 0];
            let shape = Case { input: [1, len], window: [1, taps], padding, ..DEPTHWISE };
            for (layout, height) in LAYOUTS.into_iter().flat_map(|layout| [(layout, 1), (layout, 3)]) {
                let shape = Case { input: [height, len], groups: 16 + 4 * (taps % 3) + height / 3, ..shape };
                let case = Case { stride: [1, stride], dilation: [1, dilation], ..shape.varied(&mut rng) };
                Case { layouts: [layout; 2], ..case }.check();
            }
        }
    }
}

#[test]
fn short_windows_on_many_channels() {
    let mut rng = fastrand::Rng::with_seed(13);
    for taps in 1..=4 {
        for groups in [31, 32, 63, 64, 65, 100, 128] {
            let (stride, dilation) = ([1, rng.usize(1..3)], [1, rng.usize(1..3)]);
            let (input, padding) =
                ([rng.usize(1..3), rng.usize(7..140)], [0, rng.usize(0..7), 0, rng.usize(0..3)]);
            let case = Case {
                input,
                groups,
                window: [1, taps],
                stride,
                dilation,
                padding,
                ..DEPTHWISE.varied(&mut rng)
            };
            Case { layouts: [Layout::Nhwc; 2], ..case }.check();
        }
    }
}

#[test]
fn images_of_several_pieces() {
    let mut rng = fastrand::Rng::with_seed(4);
    for (input, groups) in [([90, 150], 6), ([3, 3000], 5), ([700, 3], 18), ([20, 20], 300)] {
        for layout in LAYOUTS {
            let case = square(3, rng.usize(1..3)).varied(&mut rng);
            Case { input, groups, layouts: [layout; 2], ..case }.check();
        }
    }
}

#[test]
fn a_nan_stays_within_its_windows() {
    for (layout, size) in LAYOUTS.into_iter().flat_map(|layout| [3, 4, 5, 7].map(|size| (layout, size))) {
        let case = Case { input: [18, 18], layouts: [layout; 2], ..square(size, 1) };
        let (w, bias, mut x) = (vec![1.0f32; 20 * size * size], [0.0; 20], vec![1.0f32; 20 * 19 * 19]);
        x[9 * 18 + 9] = f32::NAN;
        for mut cx in contexts() {
            let y = case.run(&mut cx, &case.builder(&w, &bias).build(&Context::new()).unwrap(), &x, &x);
            assert_eq!(y.iter().filter(|value| value.is_nan()).count(), size * size, "{case:?}");
        }
    }
}

#[test]
fn scratch_does_not_grow_with_the_image() {
    let (w, bias) = (random::<f32>(&mut fastrand::Rng::with_seed(5), 20 * 9), [0.0; 20]);
    for layout in LAYOUTS {
        let mut cx = Context::new();
        let conv = Case { layouts: [layout; 2], ..DEPTHWISE }.builder(&w, &bias).build(&cx).unwrap();
        for [height, width] in [[300, 300], [4, 20_000], [20_000, 4]] {
            let x = Tensor::<f32>::zeros(&layout.shape([1, 20, height, width]).unwrap()).unwrap();
            conv.run(&mut cx, &x, &mut x.clone()).unwrap();
            assert!(cx.scratch_bytes() < 1 << 18, "{} bytes for {height}x{width}", cx.scratch_bytes());
        }
    }
}

#[test]
fn images_that_overflow_the_cache() {
    for (groups, input, stride, padding) in [
        (136, [45, 37], 1, [1; 4]),
        (20, [113, 98], 1, [1, 0, 0, 1]),
        (70, [61, 66], 2, [1; 4]),
        (33, [90, 93], 2, [0, 0, 1, 1]),
        (600, [3, 150], 2, [5, 1, 2, 1]),
    ] {
        let case = Case { groups, input, padding, layouts: [Layout::Nhwc; 2], ..square(3, stride) };
        case.check();
        case.check_as::<f16>(1.0 / 2048.0);
    }
}
