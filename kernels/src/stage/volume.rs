//! Copying what a piece of a volume reads to scratch.

use crate::base::Arrangement::Interleaved;
use crate::base::order::sliding::GREATEST_DENSE_GAP;
use crate::base::{Activation, Axis, ImageMut, Scratch, Volume, VolumeMut, Window};
use crate::elementwise::copy_activated;
use crate::simd::Target;

/// Whether a window reads enough of what it spans that all of that may be copied.
pub(crate) fn is_compact(depth: Axis, window: &Window) -> bool {
    [depth, window.y, window.x].iter().all(|axis| {
        (axis.size == 1 || axis.dilation <= GREATEST_DENSE_GAP) && axis.stride <= axis.size.max(2)
    })
}

/// The scratch that [`stage_volume`] takes for what `outputs` read of `input`. Saturates.
pub(crate) fn staged_volume_bytes(
    input: &Volume<'_>,
    (depth, window): (Axis, Window),
    [slices, rows, columns, channels]: [usize; 4],
) -> usize {
    let [height, width, _] = input.first().size();
    let size = [window.y.span(rows).min(height), window.x.span(columns).min(width), channels];
    let len = ImageMut::dense_len(size, Interleaved).saturating_mul(depth.span(slices).min(input.depth()));
    Scratch::bytes_for::<f32>(len)
}

/// Copies `input` to dense, interleaved `f32`, which it takes from `scratch`, and activates it.
pub(crate) fn stage_volume<'a>(
    target: Target,
    input: Volume<'_>,
    activation: Activation,
    scratch: &mut Scratch<'a>,
) -> Volume<'a> {
    let mut staged = VolumeMut::in_scratch(scratch, input.depth(), input.first().size());
    for slice in 0..input.depth() {
        copy_activated(target, activation, input.slice(slice), staged.slice_mut(slice));
    }
    staged.into_shared()
}
