//! `ConvTranspose`.

use kernlet::Layout;

use super::{Checked, check, check_arrangements, with_non_finite};
use crate::memory::Arrangement::{Backwards, Pitched, Spread};
use crate::operators::conv::Conv;
use crate::operators::transposed::Transposed;
use crate::rng::Rng;

#[test]
fn every_window_stride_and_crop_along_a_row() {
    // Few outputs bundle all phases, and more of them only those that the crop treats alike.
    for outputs in [2, 16] {
        for (window, stride) in (1..=7).flat_map(|window| (1..=4).map(move |stride| (window, stride))) {
            for (dilation, before) in [1, 2].into_iter().flat_map(|gap| (0..=stride).map(move |at| (gap, at)))
            {
                let layer = Transposed {
                    output_padding: [0, stride / 2],
                    ..Transposed::row([2, outputs], 3, [window, stride, 0])
                };
                layer
                    .with(|conv| Conv {
                        dilation: [1, dilation],
                        padding: [0, before, 0, window % 2],
                        ..conv
                    })
                    .check();
            }
        }
    }
}

#[test]
fn a_value_that_is_not_finite_reaches_only_its_own_window() {
    let mut rng = Rng::with_seed(1);
    for (groups, channels) in [(1, [3, 2]), (1, [4, 16]), (5, [1, 1])] {
        for geometry in [[3, 2, 1], [2, 3, 0], [5, 3, 2]] {
            let layer =
                Transposed { output_padding: [1, 1], ..Transposed::square(channels, [4, 5], geometry) };
            check(&with_non_finite(layer.with(|conv| Conv { groups, ..conv }).trial(), &mut rng, 1));
        }
    }
}

#[test]
fn phases_that_lie_apart_get_the_values_of_adjacent_ones() {
    for layer in
        [Transposed::row([64, 64], 9, [8, 4, 1]).winograd(), Transposed::square([5, 3], [3, 4], [4, 2, 1])]
    {
        check_arrangements(&layer.trial(), &[Spread, Pitched(1), Backwards]);
    }
}

#[test]
fn outputs_in_pairs_on_rows_of_any_length() {
    for (len, crop) in (1..=5).flat_map(|len| [(len, 0), (len, 1)]) {
        let pairs = Transposed::row([67, 32], len, [4, 2, crop]).winograd();
        pairs.with(|conv| Conv { groups: 1 + len % 2, ..conv }).check();
    }
    // Without a hint, a short row takes the direct form.
    for len in [5, 49] {
        Transposed::row([64, 32], len, [4, 2, 1]).winograd().with(|conv| Conv { hint: None, ..conv }).check();
    }
}

#[test]
fn pieces_that_are_smaller_than_a_cell() {
    let layer = Transposed::square([2, 1], [2, 2], [3, 800, 1]);
    layer.with(|conv| Conv { layouts: [Layout::Nchw; 2], ..conv }).check();
}
