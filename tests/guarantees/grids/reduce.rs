//! Reductions at the lengths where a line is cut or changes kernel, and on ties and extreme values.

use kernlet::ops::ReduceOp::{Max, Sum};

use super::{Checked, check, check_alike, check_arrangements, with_non_finite};
use crate::memory::Arrangement::{Backwards, Pitched, Planar, Spread};
use crate::operators::reduce::Statistic::Value;
use crate::operators::reduce::{INDICES, Reduce, Statistic, VALUES};
use crate::rng::Rng;
use crate::values::Type::{self, F32};
use crate::values::{TYPES, pick};

fn statistics() -> impl Iterator<Item = Statistic> {
    VALUES.into_iter().chain(INDICES)
}

/// The same number of lines, as rows and as columns.
fn both_ways(statistic: Statistic, element: Type, lines: usize, len: usize) -> [Reduce; 2] {
    [
        Reduce::new(statistic, element, &[lines, len], &[1]),
        Reduce::new(statistic, element, &[len, lines], &[0]),
    ]
}

#[test]
fn lines_around_a_chain_a_block_and_a_piece() {
    let rng = &mut Rng::with_seed(1);
    for statistic in statistics() {
        for len in [1, 2, 4, 5, 32, 33, 63, 64, 65, 129, 193, 256, 257, 513, 4097] {
            let lines = if len > 300 { rng.usize(1..7) } else { pick(rng, &[3, 7, 16, 37]) };
            let element = if rng.bool() { F32 } else { pick(rng, &TYPES) };
            both_ways(statistic, element, lines, len).into_iter().for_each(Checked::check);
        }
    }
}

#[test]
fn every_kernel_for_a_half_type_and_every_strip_of_columns() {
    for (statistic, element) in [Value(Sum), Value(Max)].into_iter().flat_map(|op| TYPES.map(|t| (op, t))) {
        for (lines, len) in [(245, 70), (6, 300), (2100, 3), (131, 37)] {
            both_ways(statistic, element, lines, len).into_iter().for_each(Checked::check);
        }
    }
}

#[test]
fn several_axes_are_one_line_however_they_lie() {
    let rng = &mut Rng::with_seed(2);
    let calls: [(&[usize], &[usize]); 5] = [
        (&[19, 3, 7, 35], &[0, 2, 3]),
        (&[11, 2, 27, 6], &[2, 0]),
        (&[3, 2, 17, 2], &[1, 3]),
        (&[40, 5, 3], &[1]),
        (&[2, 3, 4, 2, 3, 5], &[0, 2, 4]),
    ];
    for (shape, axes) in calls {
        for statistic in [Value(Sum), pick(rng, &VALUES[1..])] {
            let trial = Reduce::new(statistic, F32, shape, axes).trial();
            check(&trial);
            check_arrangements(&trial, &[pick(rng, &[Spread, Backwards]), Pitched(1), Planar]);
        }
    }
    let split = Reduce::new(Value(Sum), F32, &[3, 20, 31], &[1, 2]).trial();
    let mut whole = Reduce::new(Value(Sum), F32, &[3, 620], &[1]).trial();
    whole.values.clone_from(&split.values);
    check_alike(split, whole);
}

#[test]
fn non_finite_values_spoil_their_own_line_alone() {
    let rng = &mut Rng::with_seed(3);
    for statistic in statistics() {
        for (lines, len) in [(70, 3), (21, 67), (140, 20), (6, 600)] {
            for call in both_ways(statistic, F32, lines, len) {
                check(&with_non_finite(call.trial(), rng, lines / 5));
            }
        }
    }
}

#[test]
fn lines_of_ties() {
    let (rng, inf) = (&mut Rng::with_seed(4), f32::INFINITY);
    for statistic in statistics() {
        for choices in [[0.0, -0.0], [-inf; 2], [inf; 2], [f32::NAN, 1.0], [2.0, -inf]] {
            let (element, lines, len) = pick(
                rng,
                &[(F32, 70, 5), (F32, 5, 45), (F32, 5, 530), (Type::F16, 17, 40), (Type::Bf16, 1, 4200)],
            );
            for call in both_ways(statistic, element, lines, len) {
                let mut trial = call.trial();
                trial.values[1].fill_with(|| pick(rng, &choices));
                check(&trial);
            }
        }
    }
}

#[test]
fn a_transposed_view_is_summed_in_the_same_order() {
    let rng = &mut Rng::with_seed(5);
    for statistic in VALUES {
        for (element, lines, len) in [(F32, 21, 290), (pick(rng, &TYPES[1..]), 17, 70), (F32, 3, 131)] {
            for (shape, axis) in [([1, lines, len], 2), ([1, len, lines], 1)] {
                check_arrangements(&Reduce::new(statistic, element, &shape, &[axis]).trial(), &[Planar]);
            }
        }
    }
}
