//! Nothing outside the given tensors is read or written.
//!
//! A stray access ends the test program. `--nocapture --test-threads 1` shows the call that made it.

use crate::common::contexts;
use crate::memory::{Placement, Side};
use crate::operators::{Elementwise, boxed, families};
use crate::rng::Rng;
use crate::trial::{Arenas, Trial, contexts_without_dot_products};

/// Runs each trial at both guard pages, and requires the same values wherever it lies.
fn check(trials: impl Iterator<Item = Trial>, place: fn(Side) -> Placement) {
    let mut arenas = Arenas::new();
    let mut contexts: Vec<_> = contexts().collect();
    let mut plain: Vec<_> = contexts_without_dot_products().collect();
    for trial in trials {
        println!("{trial:?}");
        for cx in
            contexts.iter_mut().chain(plain.iter_mut().filter(|_| trial.operator.may_use_dot_products()))
        {
            let [before, after] =
                [Side::Before, Side::After].map(|side| trial.run(&mut arenas, cx, place(side)));
            trial.assert_equal(&before, &after, cx);
        }
    }
}

fn tails(seed: u64) -> impl Iterator<Item = Trial> {
    let mut rng = Rng::with_seed(1);
    let operators = families().flat_map(move |family| (family.tails)(&mut Rng::with_seed(seed)));
    operators.map(move |operator| Trial::new(operator, &mut rng, 0))
}

#[test]
fn around_each_tensor() {
    check(tails(1), Placement::Dense);
}

#[test]
fn around_each_row() {
    // A tensor of one axis is one row, which the other test covers.
    check(tails(2).filter(|trial| trial.operands[0].shape.len() > 1), Placement::Rows);
}

#[test]
fn around_drawn_and_large_tensors() {
    let streaming = Trial::new(boxed(Elementwise::streaming()), &mut Rng::with_seed(1), 0);
    check(Trial::guarded_and_digested().chain([streaming]), Placement::Dense);
}
