//! The terms of log-sum-exp: `raised_exp(x - peak)`, with the peak of each line.

use pulp::{Simd, WithSimd};

use super::group::Group;
use crate::base::{DType, Grid};
use crate::reduce::raised_exp::raised_exp;
use crate::simd::{F32s, Kernel, Pair, Target, Vector};

/// Panics unless the lines are `f32`, with a peak each.
///
/// # Safety
/// `to` is writable for the group's size, and lies in rows or in columns as the group does. It holds
/// the group itself, or shares no element with it.
pub(super) unsafe fn exponentiate(target: Target, group: &Group, peaks: &[f32], to: Grid) {
    assert!(group.dtype() == DType::F32 && peaks.len() == group.lines());
    debug_assert!(to.dtype == DType::F32 && to.strides[if group.in_rows() { 2 } else { 1 }] == 1);

    /// Declared here, so that nothing else can make one.
    struct Exponentiate<'a>(&'a Group, &'a [f32], Grid);

    impl WithSimd for Exponentiate<'_> {
        type Output = ();

        #[inline(always)]
        fn with_simd<S: Simd>(self, simd: S) {
            let (group, peaks, to) = (*self.0, self.1, self.2);
            let ([planes, lines, len], in_rows) = (group.size(), group.in_rows());
            let (runs, width) = if in_rows { (lines, len) } else { (len, lines) };
            for plane in 0..planes {
                for run in 0..runs {
                    let [line, index] = if in_rows { [run, 0] } else { [0, run] };
                    let x = group.start::<f32>(plane, line).wrapping_offset(index as isize * group.step());
                    let y = to.first.cast::<f32>().wrapping_offset(
                        plane as isize * to.strides[0]
                            + line as isize * to.strides[1]
                            + index as isize * to.strides[2],
                    );
                    let peaks = &peaks[plane * lines + line..];
                    let (peak, mut at) = (F32s::splat(simd, peaks[0]), 0);
                    // SAFETY: every access is below `width`, in a run of adjacent elements. Each element of
                    // a run across columns has its own peak.
                    unsafe {
                        while const { !S::IS_SCALAR } && at + 4 * S::F32_LANES <= width {
                            let peak: Pair<Pair<F32s<S>>> = if in_rows {
                                Pair::repeat(peak)
                            } else {
                                Pair::read(simd, peaks.as_ptr().add(at))
                            };
                            raised_exp(Pair::<Pair<F32s<S>>>::read(simd, x.add(at)) - peak).write(y.add(at));
                            at += 4 * S::F32_LANES;
                        }
                        while at < width {
                            let count = S::F32_LANES.min(width - at);
                            let peak =
                                if in_rows { peak } else { F32s::load_partial(simd, &peaks[at..at + count]) };
                            raised_exp(peak.read_over(x.add(at), count) - peak)
                                .write_partial(y.add(at), count);
                            at += count;
                        }
                    }
                }
            }
        }
    }
    Exponentiate(group, peaks, to).dispatch(target);
}
