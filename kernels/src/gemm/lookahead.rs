//! Fetching the next weights while the tiles work on these.

use crate::simd::prefetch_far;

/// The steps of a tile between two steps of its [`Lookahead`].
pub(crate) const STEPS_PER_FETCH: usize = 2;

/// Memory to fetch into the second-level cache, a little at a time.
#[derive(Clone, Copy)]
pub(crate) struct Lookahead {
    next: *const u8,
    bytes_per_step: usize,
}

impl Lookahead {
    /// Stays on a line that tiles read anyway.
    pub const IDLE: Self = Self { next: super::NO_BIAS.as_ptr().cast(), bytes_per_step: 0 };

    /// Covers `len` elements from `first` in the course of `steps`, at no more than a line a step.
    #[inline(always)]
    pub fn new(first: *const f32, len: usize, steps: usize) -> Self {
        Self {
            next: first.cast(),
            bytes_per_step: (4 * len).div_ceil(steps.max(1)).min(crate::base::CACHE_LINE),
        }
    }

    /// The same pace, from another address.
    #[inline(always)]
    pub fn starting_at(self, first: *const f32) -> Self {
        Self { next: first.cast(), ..self }
    }

    #[inline(always)]
    pub fn step(&mut self) {
        prefetch_far(self.next);
        self.next = self.next.wrapping_add(self.bytes_per_step);
    }
}
