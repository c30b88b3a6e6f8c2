//! `Linear`.

use super::{Checked, check_against};
use crate::operators::formulas::Fused;
use crate::operators::linear::Linear;
use crate::values::Type;

#[test]
fn rows_of_any_rank() {
    for (rows, features) in
        [(vec![], [700, 130]), (vec![1], [5, 1]), (vec![9], [64, 24]), (vec![2, 3, 1, 2, 2], [7, 33])]
    {
        let (element, then) = (Type::F32, Fused::named("relu"));
        let trial = Linear { element, weight_element: element, rows, features, then }.trial();
        // The errors of a long sum mostly cancel, so it stays far within the bound for any sum.
        let expected = trial.reference().into_iter().map(|sum| sum.at_most(2e-5 - 6e-8 * sum.value));
        check_against(&trial, &expected.collect::<Vec<_>>());
    }
}
