//! Flipping an input just before the tiles need it. Their arithmetic then hides the loads and stores, which on their
//! own take up to a fifth of a narrow layer's time.

use std::cell::Cell;

use pulp::Simd;

use crate::base::MAX_VECTOR_BYTES;
use crate::simd::{Bytes, opaque};

/// A copy of adjacent pixels, with the top bit of each byte flipped, of which only a start has been made.
pub(crate) struct Feed {
    from: *const u8,
    to: *mut u8,
    /// The bytes of a pixel.
    pixel: usize,
    /// The bytes that are left to the tiles: whole vectors on any target.
    len: usize,
    done: Cell<usize>,
}

impl Feed {
    /// Copies the few bytes after the last whole vector.
    ///
    /// # Safety
    /// As long as the feed is used, `from` is readable and `to` is writable for `pixels` of so many bytes.
    pub unsafe fn new(from: *const u8, to: *mut u8, [pixels, pixel]: [usize; 2]) -> Self {
        let all = pixels * pixel;
        let len = all - all % MAX_VECTOR_BYTES;
        for at in len..all {
            // SAFETY: this byte is among the pixels.
            unsafe { to.add(at).write(from.add(at).read() ^ 0x80) };
        }
        Self { from, to, pixel, len, done: Cell::new(0) }
    }

    /// Makes the copy as far as the pixel that holds `input`, and so many `pixels` more.
    #[inline(always)]
    pub(super) fn pass<S: Simd>(&self, simd: S, input: *const u8, pixels: usize) {
        let Self { from, to, pixel, len, .. } = *self;
        let (mut done, end) = (self.done.get(), len.min(input.addr() - to.addr() + (pixels + 1) * pixel));
        while done < end {
            // SAFETY: `len` is whole vectors of both sides.
            unsafe { Bytes::read(simd, from.add(done)).xor(Bytes::splat(simd, 0x80)).write(to.add(done)) };
            done = opaque((done + Bytes::<S>::LEN) as isize) as usize;
        }
        self.done.set(done);
    }
}
