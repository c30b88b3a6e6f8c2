//! `Rotary`.

use super::{Checked, check, check_arrangements, with_non_finite};
use crate::memory::Arrangement::{Backwards, Pitched, Spread};
use crate::operators::rotary::Rotary;
use crate::rng::Rng;
use crate::values::{TYPES, Type};

#[test]
fn heads_that_take_several_turns_in_scratch() {
    let mut rng = Rng::with_seed(1);
    for (size, pairs) in [([1, 5, 33, 66], 32), ([1, 2, 2, 4100], 2050)] {
        let call = Rotary { in_place: false, ..Rotary::drawn(&mut rng, Type::Bf16, size, pairs) };
        let trial = call.trial();
        check(&trial);
        check_arrangements(&trial, &[Spread, Pitched(1), Backwards]);
    }
}

#[test]
fn an_angle_that_is_not_finite_reaches_its_own_pairs() {
    let mut rng = Rng::with_seed(2);
    for element in TYPES {
        for interleaved in [false, true] {
            let call = Rotary { interleaved, ..Rotary::drawn(&mut rng, element, [2, 2, 5, 45], 19) };
            check(&with_non_finite(call.trial(), &mut rng, 2));
        }
    }
}
