//! The register tile: a run of neighbouring outputs, one vector each.
//!
//! A line of the window is cut into segments of a few taps. A segment's weights stay in registers
//! while each input under the tile is loaded once, and feeds every sum that needs it. One test
//! before each load skips padding and ends a short tile, so that one body serves all the edges.

use pulp::{Simd, WithSimd};

use super::walk::Segment;
use crate::base::{Float, MAX_LANES, with_float};
use crate::simd::{F32s, Kernel, unrolled};
use crate::sliding::channelwise::Sweep;

/// The most outputs in a tile on any target.
const MAX_LEN: usize = 16;

/// The most outputs in a tile: as many as the registers hold, and whose inputs a segment's bits cover.
pub(super) const fn longest(lanes: usize, taps: usize, stride: usize) -> usize {
    let registers = if matches!(lanes, 1 | 8) { 16 } else { 32 } - taps - 1;
    let covered = (u32::BITS as usize - taps) / stride + 1;
    let most = if registers < covered { registers } else { covered };
    if most < MAX_LEN { most } else { MAX_LEN }
}

/// Sums for outputs whose inputs lie `STRIDE` positions apart, fed by segments of `TAPS` or of one.
/// `NARROW` says that the input's vectors have fewer lanes than a register.
pub(super) struct Tile<S: Simd, const TAPS: usize, const STRIDE: usize, const NARROW: bool> {
    sums: [F32s<S>; MAX_LEN],
}

impl<S: Simd, const TAPS: usize, const STRIDE: usize, const NARROW: bool> Tile<S, TAPS, STRIDE, NARROW> {
    pub const LEN: usize = longest(S::F32_LANES, TAPS, STRIDE);

    #[inline(always)]
    pub fn new(bias: F32s<S>) -> Self {
        Self { sums: [bias; MAX_LEN] }
    }

    /// Adds a segment's products. Its inputs lie `step` apart from `input` on.
    ///
    /// # Safety
    /// The inputs that the segment marks as present are readable for `width` lanes.
    #[inline(always)]
    pub unsafe fn add<T: Float, const N: usize>(
        &mut self,
        segment: &Segment,
        weights: [F32s<S>; N],
        (input, step): (*const T, isize),
        width: usize,
    ) {
        let (simd, present, mut from) = (weights[0].simd, segment.present, input);
        unrolled!(POSITION < 32, {
            if const { POSITION < (Self::LEN - 1) * STRIDE + N } {
                if const { POSITION % STRIDE < N } {
                    if present & 1 << POSITION != 0 {
                        // SAFETY: the caller's promise.
                        let value = unsafe {
                            if NARROW {
                                F32s::read_partial(simd, from, width)
                            } else {
                                F32s::read(simd, from)
                            }
                        };
                        self.feed::<N, POSITION>(value, &weights);
                    } else if present >> POSITION == 0 {
                        return;
                    }
                }
                from = from.wrapping_offset(step);
            }
        });
        let _ = from;
    }

    #[inline(always)]
    fn feed<const N: usize, const POSITION: usize>(&mut self, value: F32s<S>, weights: &[F32s<S>; N]) {
        for (tap, weight) in weights.iter().enumerate() {
            if tap <= POSITION
                && (POSITION - tap).is_multiple_of(STRIDE)
                && (POSITION - tap) / STRIDE < Self::LEN
            {
                let sum = &mut self.sums[(POSITION - tap) / STRIDE];
                *sum = value.mul_add(*weight, *sum);
            }
        }
    }

    /// Clamps the first `len` sums and stores `width` lanes of each, `step` apart from `offset` on.
    ///
    /// # Safety
    /// Those are outputs of `sweep`, and `len` is from 1 to [`Self::LEN`].
    #[inline(always)]
    pub unsafe fn store<T: Float>(
        self,
        sweep: &Sweep<'_>,
        (offset, step): (isize, isize),
        len: usize,
        width: usize,
    ) {
        let simd = self.sums[0].simd;
        let (min, max) = (F32s::splat(simd, sweep.clamp.min), F32s::splat(simd, sweep.clamp.max));
        // Only AVX-512 stores part of a vector in one instruction.
        let masks = S::F32_LANES == MAX_LANES;
        // SAFETY: the caller's promise.
        unsafe {
            if sweep.output_type == T::DTYPE && (masks || width == S::F32_LANES) {
                let mut to = sweep.output.cast::<T>().offset(offset);
                for (index, sum) in self.sums[..Self::LEN].iter().enumerate() {
                    sum.clamp(min, max).write_partial(to, if masks { width } else { S::F32_LANES });
                    if index + 1 == len {
                        break;
                    }
                    to = to.offset(step);
                }
                return;
            }
            let mut results = std::mem::MaybeUninit::<[F32s<S>; MAX_LEN]>::uninit();
            let results = results.as_mut_ptr().cast::<F32s<S>>();
            for (index, sum) in self.sums[..Self::LEN].iter().enumerate() {
                results.add(index).write(*sum);
            }
            Remainder { sweep, sums: results.cast(), offset, step, len, width }.call(simd);
        }
    }
}

/// The arguments of [`Tile::store`], for sums that change their type or have a slow partial store.
struct Remainder<'a> {
    sweep: &'a Sweep<'a>,
    sums: *const f32,
    offset: isize,
    step: isize,
    len: usize,
    width: usize,
}

impl WithSimd for Remainder<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self { sweep, sums, offset, step, len, width } = self;
        // SAFETY: the promise of `Tile::store`, which has put `len` vectors at `sums`.
        with_float!(sweep.output_type, U => for index in 0..len { unsafe {
            let to = sweep.output.cast::<U>().offset(offset + index as isize * step);
            let result = F32s::read(simd, sums.add(index * S::F32_LANES)).clamp(sweep.clamp.min, sweep.clamp.max);
            if width == S::F32_LANES { result.write(to) } else { result.write_partial(to, width) }
        }});
    }
}
