//! Memory for packed weights, which each call reads from end to end.
//!
//! In small pages, translating the addresses costs a deep layer a quarter of its time, so on Linux
//! large weights ask for huge pages.

use std::alloc::{self, Layout};
use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;

use kernlet_kernels::CACHE_LINE;

use crate::Result;
use crate::aligned::cannot_allocate;

const HUGE_PAGE: usize = 2 << 20;

pub(crate) struct Weights {
    first: NonNull<f32>,
    len: usize,
    layout: Layout,
}

// SAFETY: it owns its memory, as a `Box<[f32]>` does.
unsafe impl Send for Weights {}
// SAFETY: as above.
unsafe impl Sync for Weights {}

impl Weights {
    pub fn zeros(len: usize) -> Result<Self> {
        let bytes = len.max(1).saturating_mul(size_of::<f32>());
        // A last page may be part empty, but adds no more than a quarter to the size.
        let pages = (bytes.saturating_add(bytes / 4) / HUGE_PAGE).min(bytes.div_ceil(HUGE_PAGE));
        let huge = if cfg!(target_os = "linux") { pages * HUGE_PAGE } else { 0 };
        let layout = Layout::from_size_align(bytes.max(huge), if huge > 0 { HUGE_PAGE } else { CACHE_LINE })
            .map_err(|_| cannot_allocate::<f32>(len))?;
        // SAFETY: the size is not zero.
        let first =
            NonNull::new(unsafe { alloc::alloc(layout) }).ok_or_else(|| cannot_allocate::<f32>(len))?;
        #[cfg(all(target_os = "linux", not(miri)))]
        if huge > 0 {
            use std::ffi::{c_int, c_void};
            unsafe extern "C" {
                fn madvise(address: *mut c_void, len: usize, advice: c_int) -> c_int;
            }
            const MADV_HUGEPAGE: c_int = 14;
            // SAFETY: the range is part of the allocation. The advice changes no content, and may be refused.
            unsafe { madvise(first.as_ptr().cast(), huge, MADV_HUGEPAGE) };
        }
        // SAFETY: the allocation is at least that long.
        unsafe { first.write_bytes(0, bytes) };
        Ok(Self { first: first.cast(), len, layout })
    }
}

impl Drop for Weights {
    fn drop(&mut self) {
        // SAFETY: `zeros` allocated it with this layout.
        unsafe { alloc::dealloc(self.first.as_ptr().cast(), self.layout) };
    }
}

impl Deref for Weights {
    type Target = [f32];

    fn deref(&self) -> &[f32] {
        // SAFETY: `zeros` initialised that many.
        unsafe { NonNull::slice_from_raw_parts(self.first, self.len).as_ref() }
    }
}

impl DerefMut for Weights {
    fn deref_mut(&mut self) -> &mut [f32] {
        // SAFETY: as in `deref`, and the borrow is exclusive.
        unsafe { NonNull::slice_from_raw_parts(self.first, self.len).as_mut() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn is_zeroed_aligned_and_at_most_a_quarter_larger() {
        for len in [1, 1000, 419_000, 420_000, 1 << 19, (1 << 19) + 1, 1 << 21, 3_000_000] {
            let weights = Weights::zeros(len).unwrap();
            assert!(weights.len() == len && weights.iter().all(|&weight| weight == 0.0));
            assert!(weights.as_ptr().addr().is_multiple_of(CACHE_LINE));
            assert!((4 * len..=5 * len).contains(&weights.layout.size()), "{len}");
        }
        assert!(Weights::zeros(usize::MAX).is_err());
    }
}
