//! `Attention`.

use super::{Checked, check, check_against, check_arrangements};
use crate::memory::Arrangement::{Backwards, Mirrored, Pitched, Planar, Spread};
use crate::operators::attention::{Attention, FULL_MASK, PADDING_MASK};
use crate::values::{Expected, TYPES, Type};

/// One for each kernel.
const QUERIES: [usize; 2] = [3, 16];

#[test]
fn queries_around_strips_and_panels() {
    for queries in [1, 2, 7, 8, 9, 16, 17, 24, 25, 32, 48, 49, 64, 65, 72, 73, 130] {
        Attention::new([queries, 11], [5, 7]).check();
    }
}

#[test]
fn heads_that_share_a_panel() {
    for (group, queries) in [(2, 1), (7, 1), (4, 2), (9, 1), (71, 1), (5, 3), (7, 13), (3, 32), (2, 33)] {
        let call =
            Attention { key_heads: 2, group, causal: Some(2), ..Attention::new([queries, 20], [6, 5]) };
        Attention { mask: Some((Type::Bool, [false, true, false, true])), ..call }.check();
    }
}

#[test]
fn keys_around_blocks_and_spans() {
    for keys in [0, 1, 63, 64, 65, 96, 97, 161, 256, 257, 1024, 1025, 1057, 2100] {
        for queries in [2, 9] {
            Attention::new([queries, keys], [3, 2]).check();
        }
    }
}

#[test]
fn widths_around_tiles_and_chains() {
    for (index, width) in [0, 1, 32, 40, 64, 80, 96, 128, 129, 255, 260].into_iter().enumerate() {
        for queries in [7, 9] {
            Attention { element: TYPES[index % 3], ..Attention::new([queries, 6], [width, width.max(1)]) }
                .check();
        }
    }
}

#[test]
fn causal_offsets() {
    for offset in [isize::MIN, -70, -17, -1, 0, 1, 30, 64, 99, isize::MAX] {
        Attention { causal: Some(offset), ..Attention::new([67, 100], [2, 2]) }.check();
    }
}

#[test]
fn masks_that_hide_whole_blocks() {
    for seen in [0..0, 0..1, 0..70, 130..131, 200..300, 299..300] {
        for (queries, axes) in [(3, PADDING_MASK), (3, FULL_MASK), (12, PADDING_MASK), (12, FULL_MASK)] {
            let mut trial =
                Attention { mask: Some((Type::Bool, axes)), ..Attention::new([queries, 300], [2, 2]) }
                    .trial();
            let mask = trial.values[4].iter_mut().enumerate();
            mask.for_each(|(at, value)| *value = seen.contains(&(at % 300)).into());
            check(&trial);
        }
    }
}

#[test]
fn a_causal_mask_given_as_numbers() {
    for hidden in [f32::NEG_INFINITY, f32::MIN] {
        let mut trial =
            Attention { mask: Some((Type::F32, FULL_MASK)), ..Attention::new([100, 100], [2, 2]) }.trial();
        let mask = trial.values[4].iter_mut().enumerate();
        mask.for_each(|(at, value)| *value = if at % 100 <= at / 100 { 0.0 } else { hidden });
        check(&trial);
    }
}

#[test]
fn a_nan_query_gives_nan_though_it_sees_no_key() {
    for queries in QUERIES {
        let call = Attention::new([queries, 40], [4, 3]);
        for call in [
            Attention { causal: Some(-99), ..call },
            Attention { mask: Some((Type::Bool, PADDING_MASK)), ..call },
        ] {
            let mut trial = call.trial();
            trial.values[1][5] = f32::NAN;
            trial.values.iter_mut().skip(4).for_each(|mask| mask.fill(0.0));
            let result = |at: usize| Expected::exactly(if at / 3 == 1 { f64::NAN } else { 0.0 });
            check_against(&trial, &(0..3 * queries).map(result).collect::<Vec<_>>());
        }
    }
}

#[test]
fn keys_that_no_query_may_see_are_not_read() {
    for queries in QUERIES {
        let mut trial = Attention { causal: Some(5), ..Attention::new([queries, 40], [4, 4]) }.trial();
        let expected = trial.reference();
        trial.values[2..].iter_mut().for_each(|cache| cache[4 * (queries + 5)..].fill(f32::NAN));
        check_against(&trial, &expected);
    }
}

#[test]
fn scores_that_keep_rising_or_falling() {
    for (queries, slope) in
        QUERIES.into_iter().flat_map(|queries| [0.01, 3.0, -3.0].map(|slope| (queries, slope)))
    {
        let mut trial =
            Attention { mask: Some((Type::F32, PADDING_MASK)), ..Attention::new([queries, 1200], [1, 2]) }
                .trial();
        trial.values[4].iter_mut().enumerate().for_each(|(key, addend)| *addend = slope * key as f32);
        check(&trial);
    }
}

#[test]
fn weights_are_accurate_down_to_the_negligible() {
    let scores: Vec<_> = (0..4096).map(|step| step as f32 * -0.01561).collect();
    let mut trial = Attention::new([scores.len(), 2], [1, 1]).trial();
    let share = |&score: &f32| {
        let (score, weight) = (f64::from(score), f64::from(score).exp());
        Expected::within(weight / (1.0 + weight), 3e-7 - 2e-8 * score, weight)
    };
    let expected: Vec<_> = scores.iter().map(share).collect();
    trial.values.splice(1.., [scores, vec![0.0, 1.0], vec![0.0, 1.0]]);
    check_against(&trial, &expected);
}

#[test]
fn the_mean_of_a_constant_is_within_a_millionth() {
    for queries in QUERIES {
        let mut trial = Attention { scale: Some(0.0), ..Attention::new([queries, 100_000], [1, 1]) }.trial();
        trial.values[3].fill(0.1);
        check_against(&trial, &vec![Expected::within(0.1f32.into(), 1e-6, 0.1); queries]);
    }
}

#[test]
fn any_arrangement_gives_the_same_values() {
    for (element, queries, mask) in
        [(Type::F32, 2, Type::F32), (Type::F32, 9, Type::Bool), (Type::Bf16, 1, Type::F16)]
    {
        let call = Attention { element, key_heads: 2, group: 2, ..Attention::new([queries, 19], [17, 18]) };
        let trial = Attention { mask: Some((mask, FULL_MASK)), ..call }.trial();
        check_arrangements(&trial, &[Spread, Pitched(1), Planar, Backwards, Mirrored]);
    }
}
