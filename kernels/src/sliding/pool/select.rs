//! Choosing the kernel of a pool.

use super::{nchw_small, nhwc_3x3_5x5, nhwc_small, overlapping};
use crate::base::order::sliding::{
    FEWEST_INTERLEAVED_PLANES, FEWEST_POOLED_CHANNELS, LARGE_POOLED_PLANE, LONG_POOLED_ROW, WIDEST_ROW_POOL,
};
use crate::base::tuning::sliding::strided_strip_input_bytes;
use crate::base::{Arrangement, Axis, DType, MAX_LANES, Window};
use crate::simd::Target;
use crate::sliding::channelwise::{ChannelwiseCall, KernelAccess, KernelTypes, is_sparse};

/// The code that computes a pool. An `Nhwc` kernel also takes planes that were interleaved in scratch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PoolKernel {
    /// A window that is the whole image.
    Global,
    /// A small window, on planes where they lie.
    NchwSmall,
    /// 3x3 at stride 1.
    Nhwc3x3,
    /// 3x3 at stride 2, on pixels that are not whole cache lines.
    Nhwc3x3Stride2,
    /// 5x5 at stride 1.
    Nhwc5x5,
    /// Other windows of 1x2, 1x3, 2x2 and 3x3.
    NhwcSmall,
    /// Other windows that overlap by half or more.
    NhwcOverlapping,
    /// Any window.
    NhwcAnyWindow,
    /// Any window, on rows of planes or of a few interleaved channels that were copied to padded runs.
    StagedRows,
}

impl PoolKernel {
    /// The kernels that `target` can select.
    pub fn on(target: Target) -> impl Iterator<Item = Self> {
        let everywhere = [Self::Global, Self::NhwcOverlapping, Self::NhwcAnyWindow, Self::StagedRows];
        let on_vectors =
            [Self::NchwSmall, Self::Nhwc3x3, Self::Nhwc3x3Stride2, Self::Nhwc5x5, Self::NhwcSmall];
        everywhere.into_iter().chain(on_vectors.into_iter().filter(move |_| !target.is_scalar()))
    }

    pub(super) fn select(target: Target, call: &ChannelwiseCall<'_>) -> Self {
        let ChannelwiseCall { window: window @ Window { y, x }, layout, images: [input, output], .. } = *call;
        let covers = |axis: Axis, len: usize| axis.start == 0 && axis.size == len && axis.extent() == len;
        if output.size()[..2] == [1, 1] && covers(y, input.height()) && covers(x, input.width()) {
            return Self::Global;
        }
        let is_small_on_planes = nchw_small::suits(window, layout);
        if is_small_on_planes && nchw_small::reaches(target, window, layout, call.images) {
            return Self::NchwSmall;
        }
        let channels = input.channels();
        let own = Self::for_small_window(target.narrowed_to(channels), call);
        let prefers_rows = match layout {
            // With a stride, rows take longer to copy than a small window takes on pixels.
            Arrangement::Interleaved => channels < FEWEST_POOLED_CHANNELS && (x.stride == 1 || own.is_none()),
            _ => {
                let row = output.width().saturating_mul(layout.unit());
                let is_large =
                    row >= LONG_POOLED_ROW && row.saturating_mul(output.height()) >= LARGE_POOLED_PLANE;
                match channels < FEWEST_INTERLEAVED_PLANES {
                    true => row >= LONG_POOLED_ROW.min(3 * channels),
                    false => is_large && x.size <= WIDEST_ROW_POOL && x.stride <= 2,
                }
            }
        };
        if prefers_rows && call.suits_staged_rows(target, 1) {
            return Self::StagedRows;
        }
        // Whether these windows get their own kernels depends on the target, so their sums must keep to
        // the order of those, which is the general kernel's.
        let has_own_kernel = is_small_on_planes || nhwc_3x3_5x5::suits(window) || nhwc_small::suits(window);
        let overlaps = x.extent() > 2 && x.extent() >= 2 * x.stride || overlapping::tile(y) > 1;
        if !has_own_kernel && overlaps && !is_sparse(&window) {
            Self::NhwcOverlapping
        } else {
            own.unwrap_or(Self::NhwcAnyWindow)
        }
    }

    /// A kernel for pixels that is compiled for the window.
    fn for_small_window(target: Target, call: &ChannelwiseCall<'_>) -> Option<Self> {
        let (shape, dtype) = (call.shape(), call.images[0].dtype());
        let by_pixel = nhwc_small::fits(target, &shape).then_some(Self::NhwcSmall);
        if !nhwc_3x3_5x5::fits(target, &shape) {
            return by_pixel;
        }
        // With a stride, reading memory in order gains more than reusing inputs, unless loads straddle lines.
        let straddles = dtype == DType::F32 && !shape.output[2].is_multiple_of(MAX_LANES);
        let prefers_strips =
            straddles && shape.input_bytes(dtype) <= strided_strip_input_bytes(target.caches());
        match (shape.window.x.size, shape.window.x.stride) {
            (3, 1) => Some(Self::Nhwc3x3),
            (_, 1) => Some(Self::Nhwc5x5),
            _ => by_pixel.filter(|_| !prefers_strips).or(Some(Self::Nhwc3x3Stride2)),
        }
    }

    /// None for the global pool, which is a reduction and takes no route.
    pub(super) fn access(self) -> Option<KernelAccess> {
        Some(match self {
            Self::Global => return None,
            Self::NchwSmall => KernelAccess::Planes,
            Self::Nhwc3x3 | Self::NhwcSmall => KernelAccess::Pixels(KernelTypes::Same),
            Self::Nhwc3x3Stride2 | Self::Nhwc5x5 => KernelAccess::Pixels(KernelTypes::F32),
            Self::NhwcOverlapping => KernelAccess::Pixels(KernelTypes::F32Input),
            Self::NhwcAnyWindow => KernelAccess::Pixels(KernelTypes::Any),
            Self::StagedRows => KernelAccess::StagedRows,
        })
    }
}
