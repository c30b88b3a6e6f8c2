//! Drawn shapes, strides, windows and special values give what the float64 reference gives.

use kernlet::{Context, Extension};

use crate::common::every_context;
use crate::memory::{Placement, Side};
use crate::rng::Rng;
use crate::trial::{Arenas, Trial};

/// `KERNLET_SEED` draws other cases.
fn seed() -> u64 {
    std::env::var("KERNLET_SEED").map_or(0, |seed| seed.parse().expect("KERNLET_SEED is not a number"))
}

#[test]
fn every_operator_matches_the_reference_with_any_strides() {
    let (mut arenas, mut rng) = (Arenas::new(), Rng::with_seed(seed()));
    for trial in Trial::drawn(seed(), 200) {
        println!("{trial:?}");
        let expected = trial.reference();
        let placement =
            if rng.u8(..3) == 0 { Placement::Dense(Side::After) } else { Placement::Strided(rng.u64(..)) };
        for mut cx in trial.contexts() {
            trial.assert_matches(&trial.run(&mut arenas, &mut cx, placement), &expected, &(cx, placement));
        }
    }
}

#[test]
fn large_calls_match_the_reference() {
    let mut arenas = Arenas::new();
    for trial in Trial::large() {
        let expected = trial.reference();
        for mut cx in trial.contexts() {
            trial.assert_matches(&trial.run(&mut arenas, &mut cx, Placement::PLAIN), &expected, &cx);
        }
    }
}

#[test]
fn an_operator_runs_with_the_context_of_another_target() {
    let mut arenas = Arenas::new();
    let way = |cx: &Context| (cx.target(), cx.uses_extension(Extension::DotProduct));
    for trial in Trial::drawn(seed() ^ 1, 20) {
        let expected = trial.reference();
        for builder in trial.contexts() {
            let runners = every_context().chain(trial.contexts_without_dot_products());
            for mut runner in runners.filter(|runner| way(runner) != way(&builder)) {
                let output = trial.stage(&mut arenas, Placement::Dense(Side::After), |inputs, output| {
                    trial.operator.build(&builder, inputs).unwrap()(&mut runner, inputs, output).unwrap();
                });
                trial.assert_matches(&output, &expected, &[&builder, &runner]);
            }
        }
    }
}
