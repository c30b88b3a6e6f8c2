//! Covering a run of adjacent elements with whole vectors and a last, partial one.

use pulp::Simd;

use crate::base::Float;
use crate::simd::{F32s, opaque};

/// Calls `step` with the start of each vector in a run of `len`, and with its length if it is partial.
#[inline(always)]
pub(crate) fn for_each_vector<S: Simd>(len: usize, step: impl Fn(usize, Option<usize>)) {
    let mut at = 0;
    while at + S::F32_LANES <= len {
        step(at, None);
        at = opaque((at + S::F32_LANES) as isize) as usize;
    }
    if const { !S::IS_SCALAR } && at < len {
        step(at, Some(len - at));
    }
}

/// Reads a vector, or its first `len` lanes.
///
/// # Safety
/// That of [`F32s::read`] or of [`F32s::read_partial`].
#[inline(always)]
pub(crate) unsafe fn read<S: Simd, T: Float>(simd: S, from: *const T, len: Option<usize>) -> F32s<S> {
    // SAFETY: the caller vouches for the one that runs.
    unsafe {
        match len {
            None => F32s::read(simd, from),
            Some(len) => F32s::read_partial(simd, from, len),
        }
    }
}

/// Writes a vector, or its first `len` lanes.
///
/// # Safety
/// That of [`F32s::write`] or of [`F32s::write_partial`].
#[inline(always)]
pub(crate) unsafe fn write<S: Simd, T: Float>(vector: F32s<S>, to: *mut T, len: Option<usize>) {
    // SAFETY: the caller vouches for the one that runs.
    unsafe {
        match len {
            None => vector.write(to),
            Some(len) => vector.write_partial(to, len),
        }
    }
}
