//! `Pool2d`.

use kernlet::Layout;

use super::{Checked, check, check_alike, check_arrangements, with_nan_at, with_non_finite};
use crate::common::LAYOUTS;
use crate::memory::Arrangement;
use crate::operators::formulas::Fused;
use crate::operators::geometry::Geometry;
use crate::operators::pool::{Kind, Pool, SLIDING, kinds_and_layouts};
use crate::rng::Rng;
use crate::values::{Type, pick};

#[test]
fn any_window_in_any_layout_and_type() {
    let mut rng = Rng::with_seed(1);
    for round in 0..900 {
        let geometry = Geometry::random_with_ceil_mode(&mut rng);
        let pool = Pool::new(pick(&mut rng, &SLIDING), geometry, rng.usize(1..36), LAYOUTS[round % 3]);
        Pool { batch: rng.usize(1..3), ..pool }.varied(&mut rng).check();
    }
}

#[test]
fn small_windows_with_uneven_padding() {
    let mut rng = Rng::with_seed(3);
    let across = [(1, 1), (2, 1), (3, 1), (3, 1), (5, 1), (7, 1), (9, 1), (2, 2), (3, 2), (4, 4), (5, 4)];
    for round in 0..1500 {
        let (width, step) = across[rng.usize(..across.len())];
        let (height, drop) = if rng.bool() { (width, step) } else { (rng.usize(1..4), rng.usize(1..3)) };
        // At stride 1 the output then has the input's size.
        let (top, left) = (rng.usize(..height), rng.usize(..width));
        let geometry = Geometry {
            window: [height, width],
            stride: [drop, step],
            padding: [top, left, height - 1 - top, width - 1 - left],
            ceil_mode: rng.bool(),
            ..Geometry::square([rng.usize(1..15), rng.usize(1..24) * step], 1, 1)
        };
        let pool = Pool::new(pick(&mut rng, &SLIDING), geometry, rng.usize(1..36), LAYOUTS[round % 3]);
        pool.varied(&mut rng).check();
    }
}

#[test]
fn the_smallest_windows_with_any_stride_dilation_and_padding() {
    let mut rng = Rng::with_seed(4);
    for window in [[1, 2], [1, 3], [2, 2], [3, 3]].repeat(40) {
        let geometry = Geometry {
            window,
            stride: [rng.usize(1..5), rng.usize(1..5)],
            dilation: [rng.usize(1..3), rng.usize(1..3)],
            padding: [(); 4].map(|()| rng.usize(..5)),
            ..Geometry::square([rng.usize(5..9), rng.usize(5..12)], 1, 1)
        };
        Pool::new(pick(&mut rng, &SLIDING), geometry, rng.usize(16..50), Layout::Nhwc)
            .varied(&mut rng)
            .check();
    }
}

#[test]
fn a_lone_nan_wins_its_windows_wherever_it_lies() {
    for layout in LAYOUTS {
        let squares = [(2, 2), (3, 1), (3, 2), (5, 1), (7, 1)]
            .map(|(size, stride)| Geometry::square([5, 6], size, stride));
        for geometry in squares.into_iter().chain([Geometry::row(30, 2, 2), Geometry::row(30, 3, 2)]) {
            let pool = Pool::new(Kind::Max, geometry, 20, layout);
            for pixel in 0..30 {
                check(&with_nan_at(
                    pool.trial(),
                    layout,
                    [1, 20, geometry.input[0], geometry.input[1]],
                    [pixel % 20, pixel],
                ));
            }
        }
    }
}

#[test]
fn a_lone_nan_wins_in_any_row_of_a_strided_strip() {
    let pool = Pool::new(Kind::Max, Geometry::square([10, 5], 3, 2), 20, Layout::Nhwc);
    for pixel in 0..50 {
        check(&with_nan_at(pool.trial(), Layout::Nhwc, [1, 20, 10, 5], [pixel % 20, pixel]));
    }
}

#[test]
fn common_windows_at_every_remainder() {
    for (kind, layout) in kinds_and_layouts() {
        for (window, stride) in [(2, 2), (3, 1), (3, 2), (5, 1)] {
            for (width, channels) in (1..36).zip([3, 8, 16, 17, 40, 64, 83].into_iter().cycle()) {
                Pool::new(kind, Geometry::square([1 + width % 7, width], window, stride), channels, layout)
                    .check();
            }
        }
    }
}

#[test]
fn global_pools_take_the_whole_image() {
    for (kind, layout) in kinds_and_layouts() {
        for (input, channels) in [([1, 1], 5), ([7, 7], 300), ([3, 5], 33), ([40, 53], 6)] {
            let pool = Pool {
                batch: 2,
                then: Fused::of_each_kind()[channels % 3],
                ..Pool::new(kind, Geometry::whole(input), channels, layout)
            };
            pool.check();
            pool.of(Type::F16).check();
            let global = if kind == Kind::Max { Kind::GlobalMax } else { Kind::GlobalAverage };
            check_alike(pool.trial(), Pool { kind: global, ..pool }.trial());
        }
    }
}

#[test]
fn nan_and_infinity_stay_within_their_windows() {
    let mut rng = Rng::with_seed(2);
    for (kind, layout) in kinds_and_layouts() {
        let squares = [(2, 2), (3, 1), (3, 2), (5, 1), (9, 1)]
            .map(|(size, stride)| Geometry::square([12, 37], size, stride));
        for geometry in squares.into_iter().chain([Geometry::whole([5, 7])]) {
            let pool =
                Pool { then: Fused::of_each_kind()[rng.usize(..2)], ..Pool::new(kind, geometry, 20, layout) };
            check(&with_non_finite(pool.trial(), &mut rng, 8));
        }
    }
}

#[test]
fn any_strides_give_the_same_values() {
    for (kind, layout) in kinds_and_layouts() {
        for geometry in
            [Geometry::square([6, 21], 3, 1), Geometry::square([6, 21], 3, 2), Geometry::whole([6, 21])]
        {
            check_arrangements(&Pool::new(kind, geometry, 20, layout).trial(), &[Arrangement::Spread]);
        }
    }
}

#[test]
fn sparse_windows_and_columns() {
    let mut rng = Rng::with_seed(5);
    for round in 0..600 {
        let geometry = if round % 4 == 0 { Geometry::column(&mut rng) } else { Geometry::sparse(&mut rng) };
        let channels = pick(&mut rng, &[1, 3, 7, 17]);
        Pool::new(pick(&mut rng, &SLIDING), geometry, channels, LAYOUTS[round % 3]).varied(&mut rng).check();
    }
}

#[test]
fn rows_of_a_few_interleaved_channels() {
    let mut rng = Rng::with_seed(6);
    for channels in 1..=8 {
        for stride in 1..=5 {
            let wide = Geometry::square([7, 900 / channels], rng.usize(2..6), stride);
            let halving = Geometry::square([4, 40 + stride], 2, 2);
            for geometry in [wide, halving, Geometry::row(61, 3, stride), Geometry::row(700, 257, stride)] {
                let pool =
                    Pool::new(pick(&mut rng, &SLIDING), geometry, channels, Layout::Nhwc).varied(&mut rng);
                pool.check();
                check_arrangements(&pool.trial(), &[Arrangement::Spread]);
            }
        }
    }
}
