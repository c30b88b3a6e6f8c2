//! Lists of calls around the sizes at which the kernels change, each compared with its reference.
//!
//! A large call belongs with its family in [`crate::operators`], where it meets every promise.

mod attention;
mod dense;
mod depthwise;
mod indirect;
#[cfg(feature = "int8")]
mod int8;
mod layout;
mod linear;
mod matmul;
mod norm;
mod overflow;
mod pad;
mod pool;
mod reduce;
mod resize;
mod rotary;
mod transposed;
mod volume;

use std::cell::RefCell;

use kernlet::{Context, Layout, Target};

use crate::common::{contexts, fuses, places};
use crate::memory::{Arrangement, Placement};
use crate::operators::{Operator, boxed};
use crate::rng::Rng;
use crate::trial::{Arenas, Trial};
use crate::values::Expected;

thread_local! {
    /// Setting up guard pages takes longer than most calls.
    static ARENAS: RefCell<Arenas> = RefCell::new(Arenas::new());
}

trait Checked: Operator + Sized + 'static {
    /// The call on ordinary values, which depend only on the shape of its input.
    fn trial(self) -> Trial {
        let seed = self.inputs()[0].shape.iter().sum::<usize>();
        Trial::new(boxed(self), &mut Rng::with_seed(seed as u64), 0)
    }

    fn check(self) {
        check(&self.trial());
    }
}

impl<T: Operator + 'static> Checked for T {}

fn run(trial: &Trial, cx: &mut Context, placement: Placement) -> Vec<f32> {
    ARENAS.with_borrow_mut(|arenas| trial.run(arenas, cx, placement))
}

fn check(trial: &Trial) {
    check_against(trial, &trial.reference());
}

/// Compares every target with `expected`, and those that round alike with each other.
fn check_against(trial: &Trial, expected: &[Expected]) {
    let mut best = None;
    for mut cx in trial.contexts() {
        let output = run(trial, &mut cx, Placement::PLAIN);
        trial.assert_matches(&output, expected, &cx);
        if fuses(cx.target()) == fuses(Target::best()) || trial.operator.is_equal_on_scalar() {
            trial.assert_equal(best.get_or_insert_with(|| output.clone()), &output, &cx.target());
        }
    }
}

/// Requires equal values from two calls whose operands are alike.
fn check_alike(a: Trial, b: Trial) {
    for mut cx in contexts() {
        let [first, second] = [&a, &b].map(|trial| run(trial, &mut cx, Placement::PLAIN));
        a.assert_equal(&first, &second, &(cx.target(), &b));
    }
}

/// Requires the values of dense tensors from each arrangement of the inputs with each of the output.
fn check_arrangements(trial: &Trial, arrangements: &[Arrangement]) {
    for mut cx in trial.contexts() {
        let dense = run(trial, &mut cx, Placement::PLAIN);
        for &inputs in arrangements {
            for &output in arrangements {
                let placement = Placement::Arranged { inputs, output };
                trial.assert_equal(&dense, &run(trial, &mut cx, placement), &(cx.target(), placement));
            }
        }
    }
}

/// Puts `count` each of both NaNs and both infinities into the first input.
fn with_non_finite(mut trial: Trial, rng: &mut Rng, count: usize) -> Trial {
    let x = &mut trial.values[1];
    for special in [f32::NAN, -f32::NAN, f32::INFINITY, f32::NEG_INFINITY].repeat(count) {
        let at = rng.usize(..x.len());
        x[at] = special;
    }
    trial
}

/// Puts a NaN into the first input, at a channel and a pixel of its first image.
fn with_nan_at(mut trial: Trial, layout: Layout, dims: [usize; 4], [channel, pixel]: [usize; 2]) -> Trial {
    let place = places(layout, dims).nth(channel * dims[2] * dims[3] + pixel).unwrap();
    trial.values[1][place] = f32::NAN;
    trial
}
