//! `ops::indirect`.

use super::{Checked, check, check_arrangements, with_non_finite};
use crate::memory::Arrangement::{Backwards, Pitched, Planar};
use crate::operators::formulas::Fused;
use crate::operators::geometry::Geometry;
use crate::operators::indirect::{Indirect, KINDS, Taps};
use crate::rng::Rng;

fn square(input: [usize; 2], window: usize) -> Taps {
    Taps::Window(Geometry::square(input, window, 1))
}

#[test]
fn any_table_at_every_channel_count() {
    let mut rng = Rng::with_seed(3);
    for (channels, kind) in (1..=150).flat_map(|channels| KINDS.map(|kind| (channels, kind))) {
        let (rows, taps) = ([rng.usize(0..40), rng.usize(1..14)], rng.usize(1..30));
        let call = Indirect::new(kind, Taps::drawn(&mut rng, rows, taps), channels);
        Indirect { batch: rng.usize(1..3), ..call }.varied(&mut rng).check();
    }
}

#[test]
fn any_window() {
    let mut rng = Rng::with_seed(5);
    for kind in KINDS.repeat(50) {
        let taps = Taps::Window(Geometry::random_with_ceil_mode(&mut rng));
        Indirect::new(kind, taps, rng.usize(1..6)).varied(&mut rng).check();
    }
}

#[test]
fn images_of_every_height_with_few_and_many_channels() {
    let mut rng = Rng::with_seed(7);
    for (height, kind) in (3..10).flat_map(|height| KINDS.map(|kind| (height, kind))) {
        for (width, window, channels) in [(17, 3, rng.usize(1..70)), (4, 3, rng.usize(190..400)), (5, 9, 20)]
        {
            Indirect::new(kind, square([height, width], window), channels).varied(&mut rng).check();
        }
    }
}

#[test]
fn nan_and_infinity_reach_only_the_outputs_that_read_them() {
    let mut rng = Rng::with_seed(6);
    for kind in KINDS {
        for then in Fused::of_each_kind() {
            let call = Indirect { then, ..Indirect::new(kind, square([6, 7], 3), 70) };
            check(&with_non_finite(call.trial(), &mut rng, 30));
        }
    }
}

#[test]
fn any_strides_give_the_same_values_and_leave_gaps_alone() {
    for (kind, then) in KINDS.into_iter().zip(Fused::of_each_kind().into_iter().cycle()) {
        let call = Indirect { batch: 2, then, ..Indirect::new(kind, square([5, 6], 3), 20) };
        check_arrangements(&call.trial(), &[Pitched(1), Pitched(2), Planar, Backwards]);
    }
}
