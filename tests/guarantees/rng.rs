//! Draws that do not depend on the width of a pointer, so that WebAssembly digests the same calls.

use std::ops::{Deref, DerefMut, RangeBounds};

/// `fastrand`'s generator, as it is with 64-bit pointers.
#[derive(Clone)]
pub struct Rng(fastrand::Rng);

impl Rng {
    pub fn with_seed(seed: u64) -> Self {
        Self(fastrand::Rng::with_seed(seed))
    }

    pub fn usize(&mut self, range: impl RangeBounds<usize>) -> usize {
        let [start, end] = [range.start_bound(), range.end_bound()].map(|bound| bound.map(|&at| at as u64));
        self.0.u64((start, end)) as usize
    }

    pub fn isize(&mut self, range: impl RangeBounds<isize>) -> isize {
        let [start, end] = [range.start_bound(), range.end_bound()].map(|bound| bound.map(|&at| at as i64));
        self.0.i64((start, end)) as isize
    }

    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        (1..items.len()).for_each(|at| items.swap(at, self.usize(..=at)));
    }
}

impl Deref for Rng {
    type Target = fastrand::Rng;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl DerefMut for Rng {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}
