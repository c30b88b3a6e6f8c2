//! `MatMul`.

use super::{Checked, check, check_arrangements};
use crate::memory::Arrangement;
use crate::operators::matmul::{Matmul, Stored, matmul};
use crate::rng::Rng;
use crate::values::Type;

#[test]
fn several_blocks_on_each_axis() {
    let rng = &mut Rng::with_seed(1);
    for size in [[61, 1030, 12], [9, 500, 300], [500, 3, 20], [3, 2100, 270]] {
        for stored in [Stored::Plain, Stored::Transposed] {
            Matmul { stored: [stored; 2], ..matmul(rng, Type::F32, [1, 1], size) }.check();
        }
    }
}

#[test]
fn a_batch_of_single_rows_that_share_their_right_operand() {
    let rng = &mut Rng::with_seed(2);
    for stored in [Stored::Plain, Stored::Transposed] {
        let call = matmul(rng, Type::F32, [1, 21], [1, 70, 40]);
        Matmul { stored: [Stored::Plain, stored], shared: true, ..call }.check();
    }
}

#[test]
fn a_transposed_left_operand_gives_the_values_of_a_plain_one() {
    let rng = &mut Rng::with_seed(3);
    for columns in [3, 10] {
        let call = matmul(rng, Type::F32, [1, 2], [90, 85, columns]);
        let trial = Matmul { stored: [Stored::Plain; 2], scale: 1.0, in_place: true, ..call }.trial();
        check(&trial);
        check_arrangements(&trial, &[Arrangement::RowsInnermost]);
    }
}
