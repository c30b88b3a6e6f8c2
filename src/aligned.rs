//! Zeroed heap memory that starts on a cache line, and whose allocation can fail.

use std::alloc::{self, Layout};
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;
use std::slice;

use bytemuck::Zeroable;
use kernlet_kernels::base::CACHE_LINE;

use crate::{Error, ErrorKind, Result};

const HUGE_PAGE: usize = 2 << 20;

/// A boxed slice that starts on a cache line. A vector load that straddles two lines costs double.
pub(crate) struct Aligned<T> {
    block: Block,
    /// The bytes of the block before the first element.
    start: usize,
    len: usize,
    element: PhantomData<T>,
}

impl<T: Zeroable + Copy> Aligned<T> {
    /// Zeros whose pages take no memory until they are touched.
    pub fn zeros(len: usize) -> Result<Self> {
        // The system zeroes lazily only at its usual alignment, so ask for a line more instead.
        let bytes = Self::bytes(len).saturating_add(CACHE_LINE);
        let block = Block::zeroed(bytes).ok_or_else(|| Self::refusal(len))?;
        let start = block.memory.addr().get().wrapping_neg() % CACHE_LINE;
        Ok(Self { block, start, len, element: PhantomData })
    }

    /// Zeros for packed weights, which each call reads from end to end. In small pages, translating
    /// the addresses costs a deep layer a quarter of its time, so on Linux large ones ask for huge pages.
    pub fn zeros_in_huge_pages(len: usize) -> Result<Self> {
        let bytes = Self::bytes(len);
        // A last page may be part empty, but adds no more than a quarter to the size.
        let pages = (bytes.saturating_add(bytes / 4) / HUGE_PAGE).min(bytes.div_ceil(HUGE_PAGE));
        if pages == 0 || !cfg!(target_os = "linux") {
            return Self::zeros(len);
        }
        let block = Block::zeroed_in_huge_pages(bytes, pages).ok_or_else(|| Self::refusal(len))?;
        Ok(Self { block, start: 0, len, element: PhantomData })
    }

    fn bytes(len: usize) -> usize {
        const { assert!(align_of::<T>() <= CACHE_LINE) };
        len.saturating_mul(size_of::<T>())
    }

    fn refusal(len: usize) -> Error {
        let bytes = len as u128 * size_of::<T>() as u128;
        Error::new(ErrorKind::Resources, format_args!("cannot allocate {bytes} bytes"))
    }
}

impl<T> Aligned<T> {
    #[inline]
    fn first(&self) -> *mut T {
        self.block.memory.as_ptr().wrapping_add(self.start).cast()
    }
}

impl<T> Default for Aligned<T> {
    fn default() -> Self {
        let block = Block { memory: NonNull::<T>::dangling().cast(), layout: Layout::new::<()>() };
        Self { block, start: 0, len: 0, element: PhantomData }
    }
}

impl<T: Zeroable + Copy> Clone for Aligned<T> {
    fn clone(&self) -> Self {
        let mut copy = Self::zeros(self.len).unwrap_or_else(|error| panic!("{error}"));
        copy.copy_from_slice(self);
        copy
    }
}

impl<T> Deref for Aligned<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        // SAFETY: the block holds `len` aligned elements from `first` on, and zeros are a valid `T`.
        unsafe { slice::from_raw_parts(self.first(), self.len) }
    }
}

impl<T> DerefMut for Aligned<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: the block holds `len` valid elements from `first` on, and `self` is borrowed exclusively.
        unsafe { slice::from_raw_parts_mut(self.first(), self.len) }
    }
}

/// Bytes from the global allocator, or none if the layout is empty.
struct Block {
    memory: NonNull<u8>,
    layout: Layout,
}

// SAFETY: a block owns its bytes, as a `Box<[u8]>` does.
unsafe impl Send for Block {}
// SAFETY: the bytes change only through an exclusive borrow of the block's owner.
unsafe impl Sync for Block {}

impl Block {
    fn zeroed(bytes: usize) -> Option<Self> {
        let layout = Layout::array::<u8>(bytes.max(1)).ok()?;
        // SAFETY: the size is not zero.
        Some(Self { memory: NonNull::new(unsafe { alloc::alloc_zeroed(layout) })?, layout })
    }

    /// `bytes` zeros, which start with `pages` huge pages if the system grants them.
    fn zeroed_in_huge_pages(bytes: usize, pages: usize) -> Option<Self> {
        let huge = pages.checked_mul(HUGE_PAGE)?;
        let layout = Layout::from_size_align(bytes.max(huge).max(1), HUGE_PAGE).ok()?;
        // SAFETY: the size is not zero.
        let memory = NonNull::new(unsafe { alloc::alloc(layout) })?;
        // A page gets its size when it is first touched, so the advice comes before the zeros.
        #[cfg(all(target_os = "linux", not(miri)))]
        {
            use std::ffi::{c_int, c_void};
            unsafe extern "C" {
                fn madvise(address: *mut c_void, len: usize, advice: c_int) -> c_int;
            }
            const MADV_HUGEPAGE: c_int = 14;
            // SAFETY: the range is part of the allocation. The advice changes no content, and may be refused.
            unsafe { madvise(memory.as_ptr().cast(), huge, MADV_HUGEPAGE) };
        }
        // SAFETY: the allocation is at least that long.
        unsafe { memory.write_bytes(0, bytes) };
        Some(Self { memory, layout })
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        if self.layout.size() > 0 {
            // SAFETY: a block that is not empty was allocated with this layout.
            unsafe { alloc::dealloc(self.memory.as_ptr(), self.layout) };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check<T: bytemuck::Pod>() {
        for allocate in [Aligned::<T>::zeros, Aligned::<T>::zeros_in_huge_pages] {
            for bytes in [0, 4, 4000, 1_676_000, 1_680_000, HUGE_PAGE, HUGE_PAGE + 4, 12_000_000] {
                let mut memory = allocate(bytes / size_of::<T>()).unwrap();
                assert!(memory.as_ptr().addr().is_multiple_of(CACHE_LINE));
                assert!(memory.block.layout.size() <= bytes + bytes / 4 + CACHE_LINE, "{bytes}");
                let content: &mut [u8] = bytemuck::cast_slice_mut(&mut memory);
                assert!(*content == vec![0; bytes]);
                content.fill(1);
                assert!(*bytemuck::cast_slice::<T, u8>(&memory.clone()) == vec![1; bytes]);
            }
            assert!(allocate(usize::MAX).is_err());
        }
    }

    #[test]
    fn is_zeroed_aligned_and_at_most_a_quarter_larger() {
        check::<u8>();
        check::<half::f16>();
        check::<f32>();
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn large_weights_start_on_a_huge_page() {
        let weights = Aligned::<f32>::zeros_in_huge_pages(420_000).unwrap();
        assert!(weights.as_ptr().addr().is_multiple_of(HUGE_PAGE));
    }
}
