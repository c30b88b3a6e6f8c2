//! How many threads a piece of work deserves, and which part each gets.

use std::ops::Range;

/// The least work that repays handing it to another thread, whose cache lacks the data.
const MIN_CYCLES_PER_WORKER: f32 = 13_000.0;

/// The number of threads, out of `threads`, that work of about `cycles` keeps busy.
#[inline]
pub(crate) fn workers_for(cycles: f32, threads: usize) -> usize {
    ((cycles / MIN_CYCLES_PER_WORKER as usize as f32) as usize).clamp(1, threads)
}

/// Part `index` of `0..len` cut into `parts` whose lengths differ by at most one.
#[inline]
pub(super) fn share(len: usize, parts: usize, index: usize) -> Range<usize> {
    let start = |index: usize| len / parts * index + index.min(len % parts);
    start(index)..start(index + 1)
}
