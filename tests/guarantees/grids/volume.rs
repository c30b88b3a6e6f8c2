//! Convolution and pooling of volumes.

use kernlet::Layout;

use super::{Checked, check_arrangements};
use crate::common::LAYOUTS;
use crate::memory::Arrangement;
use crate::operators::conv::Conv;
use crate::operators::geometry::Geometry;
use crate::operators::pool::{Kind, Pool, SLIDING};
use crate::operators::volume::{Conv3d, Depth, Pool3d};
use crate::rng::Rng;

/// Windows at each end of the input, beyond it, and on no input at all.
fn depths() -> [Depth; 7] {
    let three = Depth::new(3, 3, 1);
    [
        Depth::new(1, 3, 1),
        Depth::new(4, 3, 2),
        Depth { dilation: 2, padding: [2, 3], ..three },
        Depth { window: 2, padding: [3, 0], ..three },
        Depth { window: 1, ..three },
        Depth { input: 0, padding: [2, 2], ..three },
        Depth::new(5, 1, 2),
    ]
}

#[test]
fn every_algorithm_meets_the_padding_of_the_depth() {
    let mut rng = Rng::with_seed(1);
    let winograd = Conv { channels: [27, 28], input: [3, 5], ..Conv::WINOGRAD };
    for depth in depths() {
        for conv in [winograd, Conv::POINTWISE, Conv::POINTWISE.square(3, 2), Conv::DEPTHWISE] {
            Conv3d(depth, conv.varied(&mut rng)).check();
        }
        let only_in_depth = Pool::new(Kind::Average, Geometry::square([8, 9], 1, 1), 3, Layout::Nchw);
        Pool3d::new(depth, only_in_depth.varied(&mut rng)).check();
        for (kind, layout) in SLIDING.into_iter().zip(LAYOUTS) {
            for window in [1, 3] {
                let geometry = Geometry { ceil_mode: depth.input > 0, ..Geometry::square([4, 5], window, 2) };
                Pool3d::new(depth, Pool::new(kind, geometry, 5, layout).varied(&mut rng)).check();
            }
        }
    }
}

#[test]
fn winograd_serves_groups_a_temporal_window_and_compact_weights() {
    let three = Depth::new(2, 3, 1);
    Conv3d(three, Conv { groups: 2, channels: [48, 48], input: [3, 3], ..Conv::WINOGRAD }).check();
    Conv3d(Depth::new(6, 3, 1), Conv { channels: [96, 96], input: [2, 3], ..Conv::WINOGRAD.square(1, 1) })
        .check();
    for hint in [[8, 8], [8, 16]] {
        Conv3d(three, Conv { channels: [50, 40], input: [4, 5], hint: Some(hint), ..Conv::WINOGRAD }).check();
    }
}

#[test]
fn no_value_depends_on_whether_rows_and_slices_join() {
    let arrangements = [Arrangement::Pitched(2), Arrangement::Pitched(4)];
    for layout in [Layout::Nchw, Layout::Nhwc] {
        for conv in [Conv::POINTWISE, Conv::DEPTHWISE.square(1, 1), Conv::DEPTHWISE] {
            let conv = Conv { batch: 2, layouts: [layout; 2], ..conv };
            for depth in [Depth::new(3, 1, 1), Depth::new(3, 3, 1)] {
                check_arrangements(&Conv3d(depth, conv).trial(), &arrangements);
            }
        }
        let pool = Pool::new(Kind::GlobalAverage, Geometry::whole([3, 5]), 6, layout);
        check_arrangements(&Pool3d::new(Depth::new(7, 1, 1), pool).trial(), &arrangements);
    }
}
