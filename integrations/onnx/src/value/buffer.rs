//! The memory behind a tensor and its views.

use std::sync::Arc;

use super::pool::{Block, Pool};
use crate::{ElementType, Result};

/// A block, which returns to its pool when the last view of it is dropped.
pub(super) struct Buffer {
    first: *mut u8,
    block: Block,
    pool: Arc<Pool>,
}

// SAFETY: `first` points into `block`, and only the sole owner of a buffer writes through it.
unsafe impl Send for Buffer {}
// SAFETY: as above.
unsafe impl Sync for Buffer {}

impl Buffer {
    /// Room for `len` valid elements, whose values are unspecified.
    pub fn new(pool: &Arc<Pool>, ty: ElementType, len: usize) -> Result<Self> {
        let mut block = pool.take(len * ty.held_bytes())?;
        if ty == ElementType::Bool {
            // Not every byte is a `bool`.
            block.as_mut_slice()[..len.div_ceil(size_of::<f32>())].fill(0.0);
        }
        // An empty block is aligned for `f32` alone.
        let first =
            if len == 0 { std::ptr::dangling_mut::<i64>().cast() } else { block.as_mut_slice().as_mut_ptr() };
        Ok(Self { first: first.cast(), block, pool: Arc::clone(pool) })
    }

    pub fn first(&self) -> *mut u8 {
        self.first
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        self.pool.give_back(std::mem::take(&mut self.block));
    }
}
