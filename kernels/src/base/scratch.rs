//! Working memory that the caller lends to a kernel.

use bytemuck::Pod;

/// The alignment of every piece of scratch, in bytes: one cache line, and the widest vector.
pub const CACHE_LINE: usize = 64;

/// Borrowed memory of unspecified contents, handed out in aligned pieces.
pub struct Scratch<'a> {
    free: &'a mut [u8],
}

impl<'a> Scratch<'a> {
    /// Lends `memory`, which starts on a cache line.
    #[inline]
    pub fn new(memory: &'a mut [u8]) -> Self {
        Self { free: memory }
    }

    /// The bytes that `take::<T>(len)` uses up. Saturates, so that an absurd size fails to allocate.
    #[inline]
    pub const fn bytes_for<T>(len: usize) -> usize {
        let lines = len.saturating_mul(size_of::<T>()).div_ceil(CACHE_LINE);
        lines.saturating_mul(CACHE_LINE)
    }

    /// Splits off `len` elements. Panics if too little is left.
    #[inline]
    pub fn take<T: Pod>(&mut self, len: usize) -> &'a mut [T] {
        if len == 0 {
            return &mut [];
        }
        let (piece, rest) = std::mem::take(&mut self.free).split_at_mut(Self::bytes_for::<T>(len));
        self.free = rest;
        bytemuck::cast_slice_mut(&mut piece[..len * size_of::<T>()])
    }

    /// Lends what is left for a while.
    #[inline]
    pub fn reborrow(&mut self) -> Scratch<'_> {
        Scratch { free: self.free }
    }
}
