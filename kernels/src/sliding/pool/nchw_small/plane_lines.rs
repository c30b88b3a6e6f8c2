//! Folding the rows under a run of outputs.

use pulp::Simd;

use crate::base::Float;
use crate::reduce::Reduction;
use crate::simd::{F32s, Span, Vector, opaque};
use crate::sliding::pool::group::{GroupVectors, combine_each};

/// The `count` rows under a run, in `G` planes of `len` elements.
pub(super) struct PlaneLines<const G: usize> {
    pub first: *const u8,
    /// Their offsets, in elements.
    pub planes: [isize; G],
    pub len: usize,
    pub pitch: usize,
    pub count: usize,
}

impl<const G: usize> PlaneLines<G> {
    /// Folds `N` vectors from element `start` on with those below them, into `totals`. Elements outside
    /// the planes are padding.
    ///
    /// # Safety
    /// The planes are readable as `T`, and long enough for a [`Span`].
    #[inline(always)]
    pub unsafe fn fold<S: Simd, R: Reduction, T: Float, const N: usize>(
        &self,
        totals: &mut [GroupVectors<S, G>; N],
        start: isize,
    ) {
        let (simd, lanes, pitch) = (totals[0][0].simd, S::F32_LANES as isize, self.pitch as isize);
        let last = start + (self.count as isize - 1) * pitch;
        if self.count > 0 && start >= 0 && last + N as isize * lanes <= self.len as isize {
            let mut at = start;
            // SAFETY: every vector from `start` to `last` lies within the planes.
            unsafe {
                *totals = self.read::<S, T, N>(simd, at);
                while at < last {
                    at = opaque(at + pitch);
                    let values = self.read::<S, T, N>(simd, at);
                    for i in 0..N {
                        totals[i] = combine_each::<S, R, G>(totals[i], values[i]);
                    }
                }
            }
            return;
        }
        // The totals move up in turn, so that the code for an edge exists once.
        for vector in 0..if N == 1 { 1 } else { opaque(N as isize) } {
            let (mut folded, mut at) = ([F32s::splat(simd, R::IDENTITY); G], start + vector * lanes);
            for _ in 0..self.count {
                // SAFETY: the planes are readable, and long enough for a span.
                folded = combine_each::<S, R, G>(folded, unsafe { self.read_edge::<S, R, T>(simd, at) });
                at = opaque(at + pitch);
            }
            for i in 1..N {
                totals[i - 1] = totals[i];
            }
            totals[N - 1] = folded;
        }
    }

    /// # Safety
    /// The planes have `N` vectors of `T` from element `at` on.
    #[inline(always)]
    unsafe fn read<S: Simd, T: Float, const N: usize>(&self, simd: S, at: isize) -> [GroupVectors<S, G>; N] {
        debug_assert!(at >= 0 && at as usize + N * S::F32_LANES <= self.len);
        let (from, mut values) = (self.first.cast::<T>().wrapping_offset(at), [[F32s::zero(simd); G]; N]);
        for (vector, values) in values.iter_mut().enumerate() {
            for (value, plane) in values.iter_mut().zip(self.planes) {
                // SAFETY: this is one of the `N` vectors from `at` on.
                *value = unsafe { F32s::read(simd, from.wrapping_offset(plane).add(vector * S::F32_LANES)) };
            }
        }
        values
    }

    /// Reads a vector that may overhang the planes.
    ///
    /// # Safety
    /// The planes are readable as `T`, and long enough for a [`Span`].
    #[inline(always)]
    unsafe fn read_edge<S: Simd, R: Reduction, T: Float>(&self, simd: S, at: isize) -> GroupVectors<S, G> {
        let (lanes, identity) = (S::F32_LANES as isize, F32s::splat(simd, R::IDENTITY));
        let (first, end) = ((-at).clamp(0, lanes), (self.len as isize - at).clamp(0, lanes));
        let mut values = [identity; G];
        if first < end {
            let span = Span::<S, T>::new(simd, at, self.len);
            let padding = identity.splice(first as usize, F32s::zero(simd).splice(end as usize, identity));
            for (value, plane) in values.iter_mut().zip(self.planes) {
                // SAFETY: a span reads only within its plane.
                *value = unsafe { span.read(self.first.cast::<T>().wrapping_offset(plane)) };
                if const { R::IDENTITY != 0.0 } {
                    *value = value.or_bits(padding);
                }
            }
        }
        values
    }
}
