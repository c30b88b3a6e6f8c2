//! Fetching what a panel needs next into the second-level cache, a line for each step of its tiles.

use crate::base::{CACHE_LINE, Grid};

/// Evenly spaced addresses: the first, and the bytes from one to the next.
pub(super) type Run = (*const u8, isize);

/// Runs of `len` addresses each, of which every one starts a cache line after the last.
#[derive(Clone, Copy)]
struct Region {
    run: Run,
    len: usize,
    runs: usize,
}

/// A queue of addresses. They are only hints, so any will do.
pub(super) struct Upcoming {
    /// The one that is needed last comes first.
    regions: [Region; 4],
    count: usize,
    /// The addresses that have been taken from the current run.
    taken: usize,
}

impl Upcoming {
    pub fn new() -> Self {
        Self { regions: [Region { run: (std::ptr::null(), 0), len: 0, runs: 0 }; 4], count: 0, taken: 0 }
    }

    /// Puts the first `rows` of `width` at the front of the queue, if their elements are adjacent.
    #[inline]
    pub fn push_front(&mut self, grid: Grid, rows: usize, width: usize) {
        let ([_, row, element], size) = (grid.strides, grid.dtype.size());
        if element == 1 && width > 0 {
            self.regions[self.count] = match row == width as isize {
                true => Region {
                    run: (grid.first, CACHE_LINE as isize),
                    len: (rows * width * size).div_ceil(CACHE_LINE),
                    runs: 1,
                },
                false => Region {
                    run: (grid.first, row * size as isize),
                    len: rows,
                    runs: (width * size).div_ceil(CACHE_LINE),
                },
            };
            self.count += 1;
        }
    }

    /// The next `count` addresses, unless the queue is empty.
    #[inline(always)]
    pub fn take(&mut self, count: usize) -> Option<Run> {
        let region = self.regions.get_mut(self.count.wrapping_sub(1))?;
        let (first, step) = region.run;
        let run = (first.wrapping_offset(step.wrapping_mul(self.taken as isize)), step);
        self.taken += count;
        if self.taken >= region.len {
            (self.taken, region.run.0, region.runs) = (0, first.wrapping_add(CACHE_LINE), region.runs - 1);
            self.count -= usize::from(region.runs == 0);
        }
        Some(run)
    }
}
