//! `Resize2d` and `AdaptivePool2d`.

use kernlet::Layout;
use kernlet::ops::Coordinates;

use super::{Checked, check, check_arrangements, with_non_finite};
use crate::common::LAYOUTS;
use crate::memory::Arrangement::{Backwards, Pitched, Spread};
use crate::operators::resize::{COORDINATES, Method, ROUNDINGS, Resize};
use crate::rng::Rng;

#[test]
fn nearest_meets_every_tie_exactly() {
    for (coordinates, rounding) in COORDINATES.into_iter().flat_map(|mode| ROUNDINGS.map(|way| (mode, way))) {
        for (input, output) in [([28, 49], [2, 21]), ([3, 14], [21, 46]), ([7, 23], [13, 45])] {
            let call = Resize {
                coordinates,
                ..Resize::new(Method::Nearest(rounding), Layout::Nchw, 1, input, output)
            };
            call.check();
            call.scaled_by([4, 12]).check();
        }
    }
}

/// These outputs lie on inputs, so that taps of weight zero come first, last and between others.
#[test]
fn a_tap_of_weight_zero_spreads_no_nan() {
    let mut rng = Rng::with_seed(1);
    for (layout, channels) in [(Layout::Nchw, 2), (Layout::Nhwc, 3), (Layout::Nhwc, 67)] {
        for method in [Method::LINEAR, Method::CUBIC, Method::PILLOW] {
            for (coordinates, input, output) in
                [(Coordinates::AlignCorners, [5, 11], [9, 21]), (Coordinates::HalfPixel, [15, 36], [5, 12])]
            {
                let call = Resize { coordinates, ..Resize::new(method, layout, channels, input, output) };
                check(&with_non_finite(call.trial(), &mut rng, channels / 2));
            }
        }
    }
}

#[test]
fn axes_that_outgrow_their_tables_or_shrink_a_lot() {
    for method in Method::EACH {
        for (layout, channels, input, output) in [
            (Layout::Nchw, 1, [3, 2], [4200, 3]),
            (Layout::Nhwc, 2, [2, 900], [3, 1100]),
            (Layout::Nchw, 2, [2, 3000], [2, 7]),
            (Layout::Nchw4, 20, [1, 500], [1, 3]),
            (Layout::Nhwc, 150, [40, 5], [2, 3]),
        ] {
            Resize::new(method, layout, channels, input, output).check();
        }
    }
}

#[test]
fn long_axes_whose_taps_repeat() {
    for method in Method::EACH {
        for (channels, input, output) in [(1, 1800, 4200), (3, 5000, 3500), (1, 14, 4200)] {
            Resize::new(method, Layout::Nhwc, channels, [1, input], [1, output]).check();
        }
        Resize::new(method, Layout::Nchw, 1, [6000, 2], [0; 2]).scaled_by([13, 4]).check();
    }
}

#[test]
fn the_mean_of_a_long_constant_window_is_that_constant() {
    for (input, output) in [([1, 200_000], [1, 2]), ([50_000, 2], [3, 2])] {
        let mut trial = Resize::new(Method::AveragePool, Layout::Nchw, 1, input, output).trial();
        trial.values[1].fill(0.7);
        check(&trial);
    }
}

#[test]
fn strides_change_no_value() {
    for (method, layout) in Method::EACH.into_iter().flat_map(|method| LAYOUTS.map(|layout| (method, layout)))
    {
        for (channels, input, output) in [(3, [5, 19], [8, 11]), (20, [7, 4], [3, 6])] {
            let trial = Resize::new(method, layout, channels, input, output).trial();
            check_arrangements(&trial, &[Spread, Pitched(1), Backwards]);
        }
    }
}
