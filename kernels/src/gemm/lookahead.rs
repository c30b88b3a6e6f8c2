//! Fetching the next weights while the tiles work on these.

use crate::base::CACHE_LINE;
use crate::simd::{CAN_PREFETCH, prefetch_far};

/// The steps of a tile between two steps of its [`Lookahead`].
pub(crate) const STEPS_PER_FETCH: usize = 2;

/// The most lines that a [hurried](Lookahead::hurried) step fetches.
pub(crate) const HURRIED_LINES: usize = 3;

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
        Self { next: first.cast(), bytes_per_step: (4 * len).div_ceil(steps.max(1)).min(CACHE_LINE) }
    }

    /// The same at up to [`HURRIED_LINES`] a step, for so few tiles that a line a step would fall behind.
    #[inline(always)]
    pub fn hurried(first: *const f32, len: usize, steps: usize) -> Self {
        Self {
            next: first.cast(),
            bytes_per_step: (4 * len).div_ceil(steps.max(1)).min(HURRIED_LINES * CACHE_LINE),
        }
    }

    /// Covers up to `len` of the `values` in the course of `steps`, which may [read](Self::step_or_read) them.
    #[inline(always)]
    pub fn within(values: &[f32], len: usize, steps: usize) -> Self {
        match values {
            _ if CAN_PREFETCH => Self::new(values.as_ptr(), len, steps),
            [] => Self::IDLE,
            _ => Self {
                next: values.as_ptr().cast(),
                bytes_per_step: 4 * len.min(values.len()) / steps.max(1),
            },
        }
    }

    /// The same pace, from another address.
    #[inline(always)]
    pub fn starting_at(self, first: *const f32) -> Self {
        Self { next: first.cast(), ..self }
    }

    /// Fetches the lines that the next `steps` pass over, if they are hurried.
    #[inline(always)]
    pub fn catch_up(&self, steps: usize) {
        if self.bytes_per_step > CACHE_LINE {
            for line in 1..steps * HURRIED_LINES {
                prefetch_far(self.next.wrapping_add(line * CACHE_LINE));
            }
        }
    }

    #[inline(always)]
    pub fn step(&mut self) {
        if CAN_PREFETCH {
            prefetch_far(self.next);
            self.next = self.next.wrapping_add(self.bytes_per_step);
        }
    }

    /// A step that loads a byte where the target cannot prefetch.
    ///
    /// # Safety
    /// It is one of the steps that [`Self::within`] was told of, whose values still exist.
    #[inline(always)]
    pub unsafe fn step_or_read(&mut self) {
        if CAN_PREFETCH {
            return self.step();
        }
        // SAFETY: so many steps stay within the values.
        unsafe { self.next.read_volatile() };
        self.next = self.next.wrapping_add(self.bytes_per_step);
    }
}
