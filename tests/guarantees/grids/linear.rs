//! `Linear`.

use super::{Checked, check_against, run};
use crate::common::contexts;
use crate::memory::Placement;
use crate::operators::conv::Residual;
use crate::operators::formulas::Fused;
use crate::operators::linear::Linear;
use crate::values::{TYPES, Type};

#[test]
fn rows_of_any_rank() {
    for (rows, features) in
        [(vec![], [700, 130]), (vec![1], [5, 1]), (vec![9], [64, 24]), (vec![2, 3, 1, 2, 2], [7, 33])]
    {
        let (element, then) = (Type::F32, Fused::named("relu"));
        let trial = Linear {
            element,
            weight_element: element,
            rows,
            features,
            residual: Residual::None,
            then,
            scaled: false,
        }
        .trial();
        // The errors of a long sum mostly cancel, so it stays far within the bound for any sum.
        let expected = trial.reference().into_iter().map(|sum| sum.at_most(2e-5 - 6e-8 * sum.value));
        check_against(&trial, &expected.collect::<Vec<_>>());
    }
}

#[test]
fn a_row_gives_the_same_values_among_any_number() {
    for weight_element in TYPES {
        let (residual, then, features) = (Residual::InPlace, Fused::NONE, [600, 150]);
        let layer = |rows| Linear {
            element: Type::F32,
            weight_element,
            rows: vec![rows],
            features,
            residual,
            then,
            scaled: false,
        };
        let all = layer(9).trial();
        for mut cx in contexts() {
            let expected = run(&all, &mut cx, Placement::PLAIN);
            for rows in [1, 2, 3, 5] {
                let mut few = layer(rows).trial();
                few.values
                    .iter_mut()
                    .zip(&all.values)
                    .for_each(|(own, all)| *own = all[..own.len()].to_vec());
                few.assert_equal(&run(&few, &mut cx, Placement::PLAIN), &expected[..rows * 150], &cx);
            }
        }
    }
}
