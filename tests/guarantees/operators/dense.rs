//! The calls that dense and grouped convolution is held to.

use kernlet::Layout;

use super::conv::{Conv, Values, draw_geometry, draw_storage, storages};
use super::geometry::Geometry;
use super::{Family, Operator, boxed, draw_batch, draw_len};
use crate::rng::Rng;
use crate::values::{Type, pick};

pub const FAMILY: Family = Family { draw: draw_dense, tails: dense_tails, large: large_dense };

/// A window of `taps` along a row or down a column of `len`, with a few of them side by side.
pub fn line(rng: &mut Rng, len: usize, taps: usize) -> Geometry {
    let (dilation, across) = (pick(rng, &[1, 1, 2, 3, 5]), rng.usize(1..3));
    let before = rng.usize(..=(taps - 1) * dilation);
    let after = (taps - 1) * dilation - before + rng.usize(..2);
    let point = Geometry::square([across, len], 1, 1);
    match rng.bool() {
        true => {
            Geometry { window: [1, taps], dilation: [1, dilation], padding: [0, before, 0, after], ..point }
        }
        false => Geometry {
            input: [len, across],
            window: [taps, 1],
            dilation: [dilation, 1],
            padding: [before, 0, after, 0],
            ..point
        },
    }
}

fn draw_dense(rng: &mut Rng) -> Box<dyn Operator> {
    let (storage, input) = (draw_storage(rng), [draw_len(rng, 7), draw_len(rng, 14)]);
    let (channels, geometry) = match rng.u8(..7) {
        0 => {
            let channels = [rng.usize(26..33), rng.usize(26..40)];
            return boxed(Conv {
                batch: draw_batch(rng),
                ..Conv::winograd(rng, storage, channels, Geometry::square(input, 3, 1))
            });
        }
        5 => {
            let (channels, taps) = ([rng.usize(28..33), rng.usize(28..40)], pick(rng, &[7, 8, 11, 12]));
            let geometry = line(rng, input[1], taps);
            return boxed(Conv {
                batch: draw_batch(rng),
                ..Conv::winograd(rng, storage, channels, geometry)
            });
        }
        6 => ([rng.usize(9..40), rng.usize(1..4)], draw_geometry(rng, 100)),
        4 => {
            let geometry = if rng.bool() { Geometry::square(input, 3, 1) } else { draw_geometry(rng, 200) };
            let octets = rng.usize(1..6);
            return boxed(Conv {
                batch: draw_batch(rng),
                ..Conv::small_groups(rng, storage, octets, geometry)
            });
        }
        1 => ([draw_len(rng, 40), draw_len(rng, 70)], Geometry::square(input, 1, pick(rng, &[1, 1, 2]))),
        2 => ([draw_len(rng, 9), draw_len(rng, 40)], Geometry::square(input, 3, rng.usize(1..3))),
        _ => ([rng.usize(2..5), draw_len(rng, 18)], draw_geometry(rng, 200)),
    };
    let groups = pick(rng, &[1, 1, 1, 2, 3]);
    boxed(Conv { batch: draw_batch(rng), groups, ..Conv::new(rng, storage, channels, geometry) })
}

fn dense_tails(rng: &mut Rng) -> Vec<Box<dyn Operator>> {
    let mut calls = Vec::new();
    for storage in storages() {
        for len in 1..=33 {
            let [few, wide] = [rng.usize(2..6), len + pick(rng, &[0, 0, 32, 64])];
            for (channels, geometry) in [
                ([few, wide], Geometry::square([1, rng.usize(1..16)], 1, 1)),
                ([len, few], Geometry::square([2, 3], pick(rng, &[1, 3]), 1)),
                ([few, draw_len(rng, 18)], Geometry::square([1, wide], 1, 1)),
                ([16 + len, 1 + len % 3], Geometry::square([2, 1 + len % 11], pick(rng, &[1, 3]), 1)),
                ([few, wide], Geometry::square([1, 1], 1, 1)),
                ([3, draw_len(rng, 18)], Geometry::square([2, len], 3, rng.usize(1..3))),
            ] {
                calls.push(Conv::new(rng, storage, channels, geometry));
            }
            calls.push(Conv {
                groups: len,
                ..Conv::new(rng, storage, [few, few], Geometry::square([1, 3], 3, 1))
            });
        }
        for len in 0..16 {
            let [square, line] =
                [Geometry::square([1 + len % 5, 1 + len % 7], 3, 1), line(rng, 1 + len % 6, 7)];
            calls.extend(
                [square, line].map(|geometry| Conv::winograd(rng, storage, [26 + len, 41 - len], geometry)),
            );
            let geometry =
                Geometry::square([1 + len % 3, 1 + len], pick(rng, &[1, 3]), pick(rng, &[1, 1, 2]));
            calls.push(Conv::small_groups(rng, storage, 1 + len % 5, geometry));
            // Whole quads of channels reach NCHW4 in whole vectors, from any layout.
            let quads = Conv::new(rng, storage, [4, 4 * (1 + len * 7 % 18)], geometry);
            calls.push(Conv { layouts: [storage.0, Layout::Nchw4], ..quads });
        }
    }
    calls.into_iter().map(boxed).collect()
}

fn large_dense(rng: &mut Rng) -> Vec<Box<dyn Operator>> {
    let [pointwise, strided] = [Geometry::square([13, 11], 1, 1), Geometry::square([45, 47], 3, 2)];
    let mut calls = vec![
        Conv::new(rng, (Layout::Nchw, Type::F32), [150, 70], pointwise),
        Conv::new(rng, (Layout::Nchw4, Type::F16), [9, 35], strided),
        Conv::winograd(rng, (Layout::Nhwc, Type::F32), [29, 35], Geometry::square([30, 29], 3, 1)),
        Conv::winograd(
            rng,
            (Layout::Nchw, Type::F32),
            [40, 45],
            Geometry { dilation: [1, 3], ..Geometry::row(1300, 7, 1) },
        ),
        Conv::winograd(rng, (Layout::Nhwc, Type::F16), [32, 40], Geometry::square([21, 22], 5, 1)),
        Conv::winograd(rng, (Layout::Nhwc, Type::F32), [128, 128], Geometry::square([9, 14], 3, 2)),
        Conv::winograd(rng, (Layout::Nhwc, Type::F32), [90, 300], Geometry::row(21, 3, 1)),
        Conv::new(rng, (Layout::Nhwc, Type::F32), [70, 2], strided),
        Conv::small_groups(rng, (Layout::Nhwc, Type::F32), 5, strided),
        Conv::new(rng, (Layout::Nchw4, Type::F32), [72, 68], pointwise),
    ];
    // Deep sums, large weights, and images of several bands.
    for conv in [
        Conv { channels: [1100, 100], input: [3, 5], ..Conv::POINTWISE },
        Conv { channels: [1030, 24], input: [3, 3], ..Conv::POINTWISE },
        Conv { channels: [1030, 72], input: [1, 1], ..Conv::POINTWISE },
        Conv { channels: [1031, 150], input: [1, 1], ..Conv::POINTWISE },
        Conv { channels: [130, 90], input: [5, 4], ..Conv::POINTWISE.square(3, 1) },
        Conv { channels: [3, 20], input: [150, 130], ..Conv::POINTWISE.square(3, 2) },
        Conv {
            channels: [10, 6],
            input: [2, 9000],
            window: [1, 3],
            padding: [0, 1, 0, 1],
            ..Conv::POINTWISE
        },
        Conv { channels: [12, 12], input: [75, 70], ..Conv::POINTWISE },
        Conv { channels: [2, 5], input: [12, 12], ..Conv::POINTWISE.square(9, 1) },
        Conv { channels: [16, 16], input: [70, 50], ..Conv::WINOGRAD },
    ] {
        calls.extend(conv.in_each_layout(rng));
    }
    // Every fused step, on several bands, and on tasks that have some of the channels.
    for (layout, channels, input) in [
        (Layout::Nchw, [20, 24], [41, 43]),
        (Layout::Nhwc, [20, 24], [41, 43]),
        (Layout::Nhwc, [300, 400], [1, 3]),
    ] {
        calls.push(
            Conv { channels, input, layouts: [layout; 2], ..Conv::POINTWISE }.fully_fused(Values::PerChannel),
        );
    }
    // Deep and long planes.
    for (channels, input) in [([600, 70], [8, 8]), ([20, 9], [61, 67])] {
        calls.push(Conv { channels, input, layouts: [Layout::Nchw; 2], ..Conv::POINTWISE.varied(rng) });
    }
    // Winograd's weights stay compact in a deep layer that expects a small map.
    for (input, hint) in
        [([7, 7], Some([7, 7])), ([17, 14], Some([7, 7])), ([9, 6], Some([56, 56])), ([7, 7], None)]
    {
        calls.push(Conv { channels: [75, 83], input, hint, ..Conv::WINOGRAD }.varied(rng));
    }
    for (input, hint) in [([7, 7], None), ([5, 6], Some([4, 16])), ([9, 13], Some([4, 16]))] {
        calls.push(Conv { channels: [275, 259], input, hint, ..Conv::WINOGRAD });
    }
    calls.into_iter().map(boxed).collect()
}
