//! Copying or converting rows of adjacent elements.

use std::marker::PhantomData;

use half::{bf16, f16};
use pulp::{Simd, WithSimd};

use super::format::LaneFormat::{self, Bf16, Bits16, Bits32, F16};
use super::format::{Stored, UpperHalf};
use crate::base::tuning::elementwise::MEMCPY_FROM;
use crate::base::{Float, Grid};
use crate::simd::{F32s, Kernel, Target};

/// # Safety
/// That of [`copy_grid`](super::copy_grid), and the elements of each row are adjacent.
pub(super) unsafe fn copy(target: Target, [planes, rows, len]: [usize; 3], from: Grid, to: Grid) {
    debug_assert!(from.strides[2] == 1 && to.strides[2] == 1);
    let adjacent = from.strides[1] == len as isize && to.strides[1] == len as isize;
    let size @ [_, rows, len] = if adjacent { [planes, 1, rows * len] } else { [planes, rows, len] };
    // SAFETY: each arm moves elements of the grids' sizes.
    unsafe {
        match LaneFormat::of(from.dtype, to.dtype) {
            Some([Bits32, Bits32]) => through_lanes::<f32, f32>(target, size, from, to),
            Some([Bits16, _]) if len < MEMCPY_FROM => {
                through_lanes::<bf16, UpperHalf>(target, size, from, to)
            }
            Some([Bits32, F16]) => through_lanes::<f32, f16>(target, size, from, to),
            Some([Bits32, Bf16]) => through_lanes::<f32, bf16>(target, size, from, to),
            Some([F16, Bits32]) => through_lanes::<f16, f32>(target, size, from, to),
            Some([Bf16, Bits32]) => through_lanes::<bf16, f32>(target, size, from, to),
            Some([F16, Bf16]) => through_lanes::<f16, bf16>(target, size, from, to),
            Some([Bf16, F16]) => through_lanes::<bf16, f16>(target, size, from, to),
            _ => {
                assert_eq!(from.dtype, to.dtype);
                for plane in 0..planes {
                    for row in 0..rows {
                        let (source, sink) = (from.at([plane, row, 0]), to.at([plane, row, 0]));
                        sink.first.copy_from_nonoverlapping(source.first, len * from.dtype.size());
                    }
                }
            }
        }
    }
}

/// # Safety
/// That of [`copy`], for elements of the sizes of `A` and `B`.
#[inline(always)]
unsafe fn through_lanes<A: Float, B: Stored>(target: Target, size: [usize; 3], from: Grid, to: Grid) {
    debug_assert!(from.dtype.size() == size_of::<A>() && to.dtype.size() == size_of::<B>());

    /// Declared here, so that nothing else can make one.
    struct CopyRuns<A, B>([usize; 3], Grid, Grid, PhantomData<(A, B)>);

    impl<A: Float, B: Stored> WithSimd for CopyRuns<A, B> {
        type Output = ();

        #[inline(always)]
        fn with_simd<S: Simd>(self, simd: S) {
            let Self([planes, rows, len], from, to, _) = self;
            let whole = len / S::F32_LANES * S::F32_LANES;
            for plane in 0..planes as isize {
                for row in 0..rows as isize {
                    // SAFETY: every access is below `len`, on a row of the grids that `through_lanes` got.
                    unsafe {
                        let from =
                            from.first.cast::<A>().offset(plane * from.strides[0] + row * from.strides[1]);
                        let to = to.first.cast::<B>().offset(plane * to.strides[0] + row * to.strides[1]);
                        for vector in 0..len / S::F32_LANES {
                            let at = vector * S::F32_LANES;
                            B::write(F32s::read(simd, from.add(at)), to.add(at));
                        }
                        if const { !S::IS_SCALAR } && whole < len {
                            let rest = F32s::read_partial(simd, from.add(whole), len - whole);
                            B::write_partial(rest, to.add(whole), len - whole);
                        }
                    }
                }
            }
        }
    }
    CopyRuns::<A, B>(size, from, to, PhantomData).dispatch(target);
}
