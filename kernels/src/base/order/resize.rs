//! For resizing and adaptive pools.

/// The taps of an output that are added one after another.
pub const CHAIN: usize = 16;

/// Whether the height is resampled before the width. Going across costs more, so it gets the fewer rows.
pub fn resamples_down_first(input_height: usize, output_height: usize) -> bool {
    output_height <= input_height
}
