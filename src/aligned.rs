//! Heap memory that starts on a cache line, and whose allocation can fail.

use std::ops::{Deref, DerefMut};

use bytemuck::Pod;
use kernlet_kernels::CACHE_LINE;

use crate::{Error, ErrorKind, Result};

/// A boxed slice that starts on a cache line. A vector load that straddles two lines costs double.
pub(crate) struct Aligned<T> {
    /// Over-allocated rather than over-aligned, which lets the system hand out zeroed pages lazily.
    storage: Vec<T>,
    start: usize,
}

pub(crate) fn cannot_allocate<T>(len: usize) -> Error {
    let bytes = len as u128 * size_of::<T>() as u128;
    Error::new(ErrorKind::Resources, format_args!("cannot allocate {bytes} bytes"))
}

impl<T: Pod> Aligned<T> {
    const SLACK: usize = CACHE_LINE / size_of::<T>();

    pub fn zeros(len: usize) -> Result<Self> {
        let storage = bytemuck::try_zeroed_vec(len.saturating_add(Self::SLACK))
            .map_err(|()| cannot_allocate::<T>(len))?;
        Ok(Self::trim(storage))
    }

    fn trim(mut storage: Vec<T>) -> Self {
        let start = storage.as_ptr().addr().wrapping_neg() % CACHE_LINE / size_of::<T>();
        storage.truncate(storage.len() - Self::SLACK + start);
        Self { storage, start }
    }
}

impl<T> Default for Aligned<T> {
    fn default() -> Self {
        Self { storage: Vec::new(), start: 0 }
    }
}

impl<T: Pod> Clone for Aligned<T> {
    fn clone(&self) -> Self {
        let mut copy = Self::trim(bytemuck::zeroed_vec(self.len() + Self::SLACK));
        copy.copy_from_slice(self);
        copy
    }
}

impl<T> Deref for Aligned<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        &self.storage[self.start..]
    }
}

impl<T> DerefMut for Aligned<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.storage[self.start..]
    }
}
