//! `Norm`.

use kernlet::Layout::{Nchw, Nhwc};

use super::{Checked, check, check_arrangements, run, with_non_finite};
use crate::common::{contexts, to_nchw};
use crate::memory::Arrangement::{Mirrored, Pitched, Planar};
use crate::memory::Placement;
use crate::operators::formulas::Fused;
use crate::operators::norm::{FORMS, Form, Kind, Norm};
use crate::rng::Rng;
use crate::trial::Trial;
use crate::values::{TYPES, Type};

/// The call, with each element of its input replaced by a function of its index and its drawn value.
fn with_input(call: Norm, value: impl Fn(usize, f32) -> f32) -> Trial {
    let mut trial = call.trial();
    trial.values[1].iter_mut().enumerate().for_each(|(at, x)| *x = value(at, *x));
    trial
}

fn centring() -> [Norm; 4] {
    [
        Norm::plain(Kind::Layer(1), &[21, 5]),
        Norm::plain(Kind::Layer(1), &[5, 1100]),
        Norm::plain(Kind::Group(3, Nchw), &[1, 9, 61]),
        Norm::plain(Kind::Group(5, Nhwc), &[1, 61, 20]),
    ]
}

#[test]
fn a_large_mean_costs_no_accuracy() {
    for call in centring() {
        for mean in [1.5, 3.2, 3.4, 30.0, -1e4, 1e6] {
            check(&with_input(call.clone(), |_, x| mean + x));
        }
    }
}

#[test]
fn constants_give_the_bias_and_an_outlier_spoils_nothing() {
    for call in centring() {
        for constant in [0.0, 0.1, -777.7] {
            check(&with_input(call.clone(), |_, _| constant));
        }
        check(&with_input(call, |at, x| if at == 0 { 3e4 } else { x }));
    }
}

#[test]
fn a_line_that_is_measured_twice_leaves_its_neighbours_alone() {
    let call = Norm::plain(Kind::Layer(1), &[9, 50]);
    let trials = [0.0, 1e4].map(|mean| with_input(call.clone(), |at, x| if at < 50 { x + mean } else { x }));
    for mut cx in contexts() {
        let [a, b] = trials.each_ref().map(|trial| run(trial, &mut cx, Placement::PLAIN));
        assert_eq!(a[50..], b[50..]);
    }
}

#[test]
fn a_long_line_keeps_its_accuracy() {
    let call = |kind| Norm { parameters: [None; 2], ..Norm::plain(kind, &[1, 1 << 21]) };
    check(&with_input(call(Kind::Layer(1)), |_, x| 1e4 + x / 2.0));
    check(&with_input(Norm { shape: vec![1, 1 << 18], ..call(Kind::Rms(1)) }, |_, _| 0.1));
}

#[test]
fn what_is_not_finite_stays_within_its_lines() {
    let mut rng = Rng::with_seed(1);
    for kind in
        [Kind::Layer(1), Kind::Rms(1), Kind::L1(1), Kind::L2(2), Kind::Group(7, Nchw), Kind::Instance(Nhwc)]
    {
        check(&with_non_finite(Norm::plain(kind, &[2, 21, 19]).trial(), &mut rng, 1));
    }
}

#[test]
fn a_row_alone_gives_what_it_gives_in_a_batch() {
    for (len, mean) in [(7, 0.0), (3 * 1024, 0.0), (18_000, 50.0)] {
        let call = |rows| Norm { parameters: [None; 2], ..Norm::plain(Kind::Layer(1), &[rows, len]) };
        let (batch, mut alone) =
            (with_input(call(if len < 16 { 20 } else { 2 }), |_, x| x + mean), call(1).trial());
        alone.values[1] = batch.values[1][..len].to_vec();
        for mut cx in contexts() {
            let [a, b] = [&batch, &alone].map(|trial| run(trial, &mut cx, Placement::PLAIN));
            alone.assert_equal(&a[..len], &b, &cx.target());
        }
    }
}

#[test]
fn both_layouts_give_the_same_values() {
    for (group, pixels) in (1..=20).map(|group| (group, 3 * group)).chain([(2, 2100), (530, 2)]) {
        let (channels, element) = (5 * group, TYPES[group % 3]);
        let trial = |layout, shape: [usize; 3]| {
            Norm { element, ..Norm::plain(Kind::Group(5, layout), &shape) }.trial()
        };
        let (by_pixel, mut by_plane) =
            (trial(Nhwc, [1, pixels, channels]), trial(Nchw, [1, channels, pixels]));
        let transposed = |values: &[f32]| to_nchw(values, Nhwc, [1, channels, 1, pixels]);
        by_plane.values[1] = transposed(&by_pixel.values[1]);
        check(&by_pixel);
        for mut cx in contexts() {
            let [a, b] = [&by_pixel, &by_plane].map(|trial| run(trial, &mut cx, Placement::PLAIN));
            by_pixel.assert_equal(&transposed(&a), &b, &cx.target());
        }
    }
}

#[test]
fn each_form_as_rows_and_as_columns() {
    for (form, element) in FORMS.into_iter().zip([Type::F32, Type::F16, Type::F32, Type::Bf16]) {
        let trial = Norm { form, element, ..Norm::plain(Kind::Layer(1), &[1, 5, 15, 37]) }.trial();
        check(&trial);
        check_arrangements(&trial, &[Pitched(1), Planar, Mirrored]);
    }
}

#[test]
fn lines_that_pass_through_scratch_in_pieces() {
    let (form, then) = (Form::WithResidual, Fused::named("relu"));
    for (kind, element, shape) in
        [(Kind::Layer(2), Type::F16, [1, 131, 1003]), (Kind::Group(1, Nhwc), Type::F32, [1, 4100, 33])]
    {
        let trial = Norm { form, then, element, ..Norm::plain(kind, &shape) }.trial();
        check(&trial);
        check_arrangements(&trial, &[Pitched(1)]);
    }
}
