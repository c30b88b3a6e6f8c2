//! Memory that Rust and the peers' C code both address.

use std::alloc::{self, Layout};
use std::ffi::c_void;
use std::slice;
use std::sync::atomic::{AtomicUsize, Ordering};

use kernlet::half::{bf16, f16};
use kernlet::{Float, Item};

use crate::workload::Dtype;

const PAGE: usize = 4096;

/// Aligned to a cache line, and followed by spare bytes because XNNPACK reads past the end.
pub struct Buffer {
    allocation: *mut u8,
    layout: Layout,
    offset: usize,
    bytes: usize,
    dtype: Dtype,
}

impl Buffer {
    pub fn zeroed(bytes: usize) -> Self {
        // Buffers that start at the same place in a page would make loads wait for unrelated stores.
        static MADE: AtomicUsize = AtomicUsize::new(0);
        let offset = MADE.fetch_add(1, Ordering::Relaxed) * 17 * 64 % PAGE;
        let layout = Layout::from_size_align(bytes + 2 * PAGE, PAGE).expect("sizes are bounded");
        // SAFETY: the size is not zero.
        let allocation = unsafe { alloc::alloc_zeroed(layout) };
        if allocation.is_null() {
            alloc::handle_alloc_error(layout);
        }
        Self { allocation, layout, offset, bytes, dtype: Dtype::F32 }
    }

    pub fn floats(count: usize) -> Self {
        Self::zeroed(count * size_of::<f32>())
    }

    pub fn copy_of<T: Item>(values: &[T]) -> Self {
        let buffer = Self::zeroed(size_of_val(values));
        // SAFETY: nothing else knows the buffer yet.
        unsafe { buffer.as_mut_slice() }.copy_from_slice(values);
        buffer
    }

    pub fn new(values: &[f32], dtype: Dtype) -> Self {
        let mut buffer = match dtype {
            Dtype::F32 => Self::rounded::<f32>(values),
            Dtype::F16 => Self::rounded::<f16>(values),
            Dtype::Bf16 => Self::rounded::<bf16>(values),
        };
        buffer.dtype = dtype;
        buffer
    }

    fn rounded<T: Float>(values: &[f32]) -> Self {
        let buffer = Self::zeroed(values.len() * size_of::<T>());
        // SAFETY: nothing else knows the buffer yet.
        let elements = unsafe { buffer.as_mut_slice() };
        for (element, &value) in elements.iter_mut().zip(values) {
            *element = T::from_f32(value);
        }
        buffer
    }

    pub fn as_ptr(&self) -> *mut c_void {
        self.allocation.wrapping_add(self.offset).cast()
    }

    /// # Safety
    /// Nothing may write the buffer while the slice is in use.
    pub unsafe fn as_slice<T: Item>(&self) -> &[T] {
        // SAFETY: the bytes are initialised and aligned, and the caller rules out writes.
        unsafe { slice::from_raw_parts(self.as_ptr().cast(), self.bytes / size_of::<T>()) }
    }

    /// # Safety
    /// Nothing else may read or write the buffer while the slice is in use.
    #[expect(clippy::mut_from_ref, reason = "engines take turns on one output")]
    pub unsafe fn as_mut_slice<T: Item>(&self) -> &mut [T] {
        // SAFETY: the bytes are initialised and aligned, and the caller rules out other access.
        unsafe { slice::from_raw_parts_mut(self.as_ptr().cast(), self.bytes / size_of::<T>()) }
    }

    pub fn to_f32(&self) -> Vec<f32> {
        match self.dtype {
            Dtype::F32 => self.widened::<f32>(),
            Dtype::F16 => self.widened::<f16>(),
            Dtype::Bf16 => self.widened::<bf16>(),
        }
    }

    fn widened<T: Float>(&self) -> Vec<f32> {
        // SAFETY: the buffer is not `Sync`, so no engine runs during this call.
        let elements = unsafe { self.as_slice::<T>() };
        elements.iter().map(|&element| element.to_f32()).collect()
    }

    /// Sets every bit, which is a NaN in each type.
    pub fn poison(&self) {
        // SAFETY: the range lies in the allocation, and no engine runs during this call.
        unsafe { self.as_ptr().write_bytes(0xff, self.bytes) };
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        // SAFETY: allocated in `zeroed` with this layout.
        unsafe { alloc::dealloc(self.allocation, self.layout) };
    }
}
