//! Nothing outside the given tensors is read or written.
//!
//! A stray access ends the test program. `--nocapture --test-threads 1` shows the call that made it.

use fastrand::Rng;

use crate::common::contexts;
use crate::memory::{Placement, Side};
use crate::operators::{Elementwise, FAMILIES, Operator, boxed};
use crate::trial::{Arenas, Trial};

/// Runs each operator at both guard pages, and requires the same values wherever it lies.
fn check(operators: impl Iterator<Item = Box<dyn Operator>>, place: fn(Side) -> Placement) {
    let (mut arenas, mut rng) = (Arenas::new(), Rng::with_seed(1));
    let mut contexts: Vec<_> = contexts().collect();
    for operator in operators {
        let trial = Trial::new(operator, &mut rng, 0);
        println!("{trial:?}");
        for cx in &mut contexts {
            let [before, after] =
                [Side::Before, Side::After].map(|side| trial.run(&mut arenas, cx, place(side)));
            trial.assert_equal(&before, &after, &cx.target());
        }
    }
}

fn tails(seed: u64) -> impl Iterator<Item = Box<dyn Operator>> {
    FAMILIES.iter().flat_map(move |family| (family.tails)(&mut Rng::with_seed(seed)))
}

#[test]
fn around_each_tensor() {
    check(tails(1), Placement::Dense);
}

#[test]
fn around_each_row() {
    // A tensor of one axis is one row, which the other test covers.
    check(tails(2).filter(|operator| operator.output().shape.len() > 1), Placement::Rows);
}

#[test]
fn around_large_tensors() {
    let large = FAMILIES.iter().flat_map(|family| (family.large)(&mut Rng::with_seed(3)));
    check(large.chain([boxed(Elementwise::streaming())]), Placement::Dense);
}
