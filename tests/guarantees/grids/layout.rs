//! `convert_layout`.

use super::Checked;
use crate::common::LAYOUTS;
use crate::operators::layout::ConvertLayout;
use crate::values::TYPES;

#[test]
fn every_pair_of_layouts_and_every_remainder() {
    for (from, to) in LAYOUTS.into_iter().flat_map(|from| LAYOUTS.map(|to| (from, to))) {
        for channels in [1, 2, 3, 4, 5, 8, 15, 16, 17, 21, 34] {
            for [batch, height, width] in [[1, 1, 1], [2, 3, 1], [1, 4, 4], [2, 5, 7], [1, 6, 6], [0, 2, 2]] {
                for element in TYPES {
                    ConvertLayout { element, from, to, dims: [batch, channels, height, width] }.check();
                }
            }
        }
    }
}
