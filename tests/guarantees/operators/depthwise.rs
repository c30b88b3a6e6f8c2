//! The calls that depthwise convolution is held to.

use kernlet::Layout;

use super::conv::{Conv, Values, draw_geometry, draw_storage, storages};
use super::geometry::Geometry;
use super::{Family, Operator, boxed, draw_batch, draw_len};
use crate::rng::Rng;
use crate::values::{Type, pick};

pub const FAMILY: Family = Family { draw: draw_depthwise, tails: depthwise_tails, large: large_depthwise };

/// The windows that have register tiles of their own, and two 1-D ones. One in four is padded unevenly.
pub(super) fn depthwise_windows(rng: &mut Rng, input: [usize; 2]) -> Vec<Geometry> {
    let (window, gap) = (pick(rng, &[3, 3, 5, 7]), rng.usize(2..4));
    let dilated =
        Geometry { dilation: [gap; 2], padding: [window / 2 * gap; 4], ..Geometry::square(input, window, 1) };
    let squares =
        [3, 5, 7].into_iter().flat_map(|window| [1, 2].map(|stride| Geometry::square(input, window, stride)));
    let rows = [11, rng.usize(2..5)].map(|window| Geometry::row(input[1], window, pick(rng, &[1, 1, 1, 2])));
    let mut windows: Vec<_> = squares.chain([dilated]).chain(rows).collect();
    for geometry in &mut windows {
        if rng.u8(..4) == 0 {
            let [top, left, bottom, right] = geometry.padding;
            let [above, before] = [rng.usize(..=top + bottom), rng.usize(..=left + right)];
            geometry.padding = [above, before, top + bottom - above, left + right - before + rng.usize(..2)];
        }
    }
    windows
}

fn draw_depthwise(rng: &mut Rng) -> Box<dyn Operator> {
    let (storage, input) = (draw_storage(rng), [draw_len(rng, 15), draw_len(rng, 30)]);
    let windows = depthwise_windows(rng, input);
    let geometry = if rng.u8(..3) > 0 { pick(rng, &windows) } else { draw_geometry(rng, 400) };
    let groups = draw_len(rng, (3000 / (20 + geometry.input[0] * geometry.input[1])).min(70));
    // Whole quads and whole vectors of channels have kernels of their own.
    let groups = groups.next_multiple_of(pick(rng, &[1, 1, 4, 16]));
    let channels = [1, pick(rng, &[1, 1, 1, 1, 2, 3])];
    boxed(Conv { batch: draw_batch(rng), channels, ..Conv::depthwise(rng, storage, groups, geometry) })
}

fn depthwise_tails(rng: &mut Rng) -> Vec<Box<dyn Operator>> {
    let mut calls = Vec::new();
    for storage in storages() {
        for len in 1..=33usize {
            let shapes = match storage.0 {
                Layout::Nhwc => [(len, draw_len(rng, 17)), (pick(rng, &[16, 19]), len.div_ceil(2))],
                Layout::Nchw4 => [(draw_len(rng, 9), len), (pick(rng, &[4, 8]), len.div_ceil(2))],
                _ => [(draw_len(rng, 9), len), (rng.usize(1..3), 33 + len)],
            };
            for (groups, width) in shapes {
                let input = [draw_len(rng, 4), width];
                let windows = depthwise_windows(rng, input);
                calls.extend(windows.into_iter().map(|window| Conv::depthwise(rng, storage, groups, window)));
            }
            let (groups, width) = shapes[0];
            calls.push(Conv {
                channels: [1, rng.usize(2..5)],
                ..Conv::depthwise(rng, storage, groups, Geometry::square([2, width], 3, 1))
            });
            // A short 1-D window has a kernel for four vectors of channels or more, and a long row another.
            let short = Geometry::row(1 + len % 5, 1 + len % 4, pick(rng, &[1, 1, 2]));
            calls.push(Conv::depthwise(rng, storage, 63 + len, short));
            calls.push(Conv::depthwise(rng, storage, 1 + len % 5, Geometry::row(63 + len, 2 + len % 7, 1)));
        }
    }
    calls.into_iter().map(boxed).collect()
}

fn large_depthwise(rng: &mut Rng) -> Vec<Box<dyn Operator>> {
    let [wide, tall] = [Geometry::square([57, 59], 3, 1), Geometry::square([121, 19], 5, 2)];
    let mut calls = vec![
        Conv::depthwise(rng, (Layout::Nchw, Type::F32), 35, wide),
        Conv::depthwise(rng, (Layout::Nhwc, Type::F16), 35, wide),
        Conv::depthwise(rng, (Layout::Nchw4, Type::Bf16), 35, tall),
        Conv::depthwise(rng, (Layout::Nchw4, Type::F32), 36, tall),
        Conv::depthwise(rng, (Layout::Nhwc, Type::F32), 83, Geometry::row(1501, 4, 1)),
        Conv::depthwise(rng, (Layout::Nchw, Type::F32), 37, Geometry::row(1501, 9, 1)),
    ];
    // A multiplier of two, whose even and odd channels are zipped.
    for (groups, window, stride) in [(16, 3, 1), (37, 3, 2), (141, 7, 2)] {
        calls.push(Conv {
            groups,
            channels: [1, 2],
            input: [29, 45],
            ..Conv::DEPTHWISE.square(window, stride)
        });
    }
    // Images of several pieces.
    for (input, groups) in [([90, 150], 6), ([3, 3000], 5), ([700, 3], 18), ([20, 20], 300)] {
        for conv in (Conv { input, groups, ..Conv::DEPTHWISE }).in_each_layout(rng) {
            calls.push(conv.square(3, rng.usize(1..3)));
        }
    }
    // Every fused step, on several pieces and threads.
    for (layout, groups) in [(Layout::Nchw, 21), (Layout::Nhwc, 150), (Layout::Nchw4, 36)] {
        let conv = Conv { groups, input: [31, 37], layouts: [layout; 2], ..Conv::DEPTHWISE };
        calls.push(conv.fully_fused(Values::PerChannel));
    }
    // Images that overflow the cache are prefetched, or read in the order of memory.
    for (groups, input, stride, padding) in [
        (136, [45, 37], 1, [1; 4]),
        (20, [113, 98], 1, [1, 0, 0, 1]),
        (270, [61, 66], 2, [1; 4]),
        (129, [90, 93], 2, [0, 0, 1, 1]),
        (2400, [3, 150], 2, [5, 1, 2, 1]),
    ] {
        let conv = Conv { groups, input, padding, ..Conv::DEPTHWISE.square(3, stride) };
        calls.extend([conv, Conv { groups: groups.min(70), ..conv.of(Type::F16) }]);
    }
    // With AVX2, only dilated windows are prefetched.
    calls.push(Conv {
        groups: 136,
        input: [45, 37],
        dilation: [2; 2],
        padding: [2; 4],
        ..Conv::DEPTHWISE.square(3, 1)
    });
    // Each of the other kernels. Rows that fill half a vector have 2 outputs on NEON, 4 on AVX2 and 7
    // on AVX-512.
    for (layout, groups, geometry) in [
        (Layout::Nhwc, 16, Geometry::square([3, 4], 3, 1)),
        (Layout::Nhwc, 64, Geometry::row(5, 3, 1)),
        (Layout::Nhwc, 3, Geometry::square([3, 2], 3, 2)),
        (Layout::Nhwc, 3, Geometry::square([3, 40], 3, 2)),
        (Layout::Nhwc, 16, Geometry::square([3, 4], 5, 1)),
        (Layout::Nchw, 3, Geometry::square([3, 4], 3, 2)),
        (Layout::Nchw, 3, Geometry::square([3, 4], 3, 1)),
        (Layout::Nchw, 3, Geometry::square([3, 7], 3, 1)),
        (Layout::Nchw, 3, Geometry::square([3, 9], 5, 1)),
        (Layout::Nchw, 3, Geometry::row(9, 3, 1)),
        (Layout::Nchw, 3, Geometry::row(17, 3, 2)),
        (Layout::Nchw, 1, Geometry::square([3, 2], 5, 1)),
        (Layout::Nchw, 3, Geometry::square([3, 9], 7, 1)),
    ] {
        calls.push(Conv {
            layouts: [layout; 2],
            ..Conv::depthwise(rng, (layout, Type::F32), groups, geometry)
        });
    }
    calls.into_iter().map(boxed).collect()
}
