//! Cutting a length into parts.

use std::ops::Range;

/// The size of the parts when `len` is cut into as few as `limit` allows, evenly, at multiples of `grain`.
#[inline]
pub(crate) fn even_part(len: usize, limit: usize, grain: usize) -> usize {
    let units = len.div_ceil(grain).max(1);
    units.div_ceil(units.div_ceil((limit / grain).max(1))) * grain
}

/// Cuts `0..len` into ranges of `part`, of which the last may be shorter.
#[inline]
pub(crate) fn parts(len: usize, part: usize) -> impl Iterator<Item = Range<usize>> + Clone {
    (0..len).step_by(part).map(move |at| at..len.min(at.saturating_add(part)))
}
