//! Padding, block shuffles and permuting copies.

use kernlet::ops::PadMode;

use super::Checked;
use crate::common::LAYOUTS;
use crate::operators::pad::{BlockShuffle, MODES, ORDERS, Pad, Permute, draw_pad, draw_permute};
use crate::rng::Rng;
use crate::values::Type::{Bf16, F16, F32};

#[test]
fn every_mode_pads_and_crops_each_end_of_a_row() {
    for mode in MODES {
        for len in [5, 14, 16, 19, 40] {
            for (pads, element) in [[1, 1], [0, 4], [4, 0], [-1, 3], [2, -2], [-1, -1]]
                .into_iter()
                .zip([F32, F16, F32].repeat(2))
            {
                Pad { element, shape: vec![2, 5, len], pads: vec![[0, 0], [1, 2], pads], mode }.check();
            }
        }
    }
}

#[test]
fn wide_borders_and_short_rows() {
    for len in [1, 2, 3, 7] {
        for mode in [MODES[0], PadMode::Edge, PadMode::Wrap] {
            for (pads, element) in [([0, 1], F32), ([2, 3], Bf16), ([37, 0], F32), ([20, 41], F16)] {
                Pad { element, shape: vec![53, len], pads: vec![[0, 0], pads], mode }.check();
                Pad { element, shape: vec![len, 3], pads: vec![pads, [0, 0]], mode }.check();
            }
        }
    }
}

#[test]
fn every_block_order_and_layout_in_both_directions() {
    for (layout, order) in LAYOUTS.into_iter().flat_map(|layout| ORDERS.map(|order| (layout, order))) {
        for (block, inverse) in (1..=5).flat_map(|block| [(block, false), (block, true)]) {
            for (dims, element) in
                [([2, 3, 2, 17], F32), ([1, 20, 2, 3], F32), ([2, 4, 1, 2], F16), ([1, 1, 1, 1], Bf16)]
            {
                BlockShuffle { element, layout, order, block, inverse, dims }.check();
            }
        }
    }
}

#[test]
fn transposes_of_several_blocks_and_of_joined_axes() {
    for elements in [[F32, F32], [F16, F16], [F32, Bf16]] {
        for (shape, axes) in [
            (&[259, 33][..], &[1, 0][..]),
            (&[35, 261], &[1, 0]),
            (&[288, 32], &[1, 0]),
            (&[7, 38, 5, 7], &[3, 2, 1, 0]),
            (&[5, 7, 53, 5], &[3, 2, 1, 0]),
            (&[70, 3, 8], &[1, 0, 2]),
        ] {
            Permute { elements, ..Permute::new(F32, shape, axes) }.check();
        }
    }
}

#[test]
fn drawn_pads_and_permutations() {
    let mut rng = Rng::with_seed(1);
    for _ in 0..200 {
        draw_pad(&mut rng).check();
        draw_permute(&mut rng).check();
    }
}
