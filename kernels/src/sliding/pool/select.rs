//! Choosing the kernel of a pool.

use super::{nchw_small, nhwc_3x3_5x5, nhwc_small, overlapping};
use crate::base::order::sliding::FEWEST_INTERLEAVED_PLANES;
use crate::base::{Axis, Window};
use crate::simd::Target;
use crate::sliding::channelwise::{ChannelwiseCall, KernelAccess, KernelTypes};

/// The code that computes a pool. An `Nhwc` kernel also takes planes that were interleaved in scratch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PoolKernel {
    /// A window that is the whole image.
    Global,
    /// A small window, on planes where they lie.
    NchwSmall,
    /// 3x3 at stride 1.
    Nhwc3x3,
    /// 5x5 at stride 1.
    Nhwc5x5,
    /// Other windows of 1x2, 1x3, 2x2 and 3x3.
    NhwcSmall,
    /// Other windows that overlap by half or more.
    NhwcOverlapping,
    /// Any window.
    NhwcAnyWindow,
    /// Windows that overlap by half or more, on a few planes that were copied to padded rows.
    StagedPlanesOverlapping,
    /// Any window, on a few planes that were copied to padded rows.
    StagedPlanesAnyWindow,
}

impl PoolKernel {
    /// The kernels that `target` can select.
    pub fn on(target: Target) -> impl Iterator<Item = Self> {
        let everywhere = [
            Self::Global,
            Self::NhwcOverlapping,
            Self::NhwcAnyWindow,
            Self::StagedPlanesOverlapping,
            Self::StagedPlanesAnyWindow,
        ];
        let on_vectors = [Self::NchwSmall, Self::Nhwc3x3, Self::Nhwc5x5, Self::NhwcSmall];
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
        let overlaps = |axis: Axis| axis.extent() > 2 && axis.extent() >= 2 * axis.stride;
        let has_few_planes = input.channels() < FEWEST_INTERLEAVED_PLANES;
        if !is_small_on_planes && has_few_planes && call.suits_staged_planes(target, 1) {
            return if overlaps(y) { Self::StagedPlanesOverlapping } else { Self::StagedPlanesAnyWindow };
        }
        // Whether these windows get their own kernels depends on the target, so their sums must keep to
        // the order of those, which is the general kernel's.
        let has_own_kernel = is_small_on_planes || nhwc_3x3_5x5::suits(window) || nhwc_small::suits(window);
        let (target, shape) = (target.narrowed_to(input.channels()), call.shape());
        if !has_own_kernel && (overlaps(x) || overlapping::tile(y) > 1) {
            Self::NhwcOverlapping
        } else if nhwc_3x3_5x5::fits(target, &shape) {
            if x.size == 3 { Self::Nhwc3x3 } else { Self::Nhwc5x5 }
        } else if nhwc_small::fits(target, &shape) {
            Self::NhwcSmall
        } else {
            Self::NhwcAnyWindow
        }
    }

    /// None for the global pool, which is a reduction and takes no route.
    pub(super) fn access(self) -> Option<KernelAccess> {
        Some(match self {
            Self::Global => return None,
            Self::NchwSmall => KernelAccess::Planes,
            Self::Nhwc3x3 | Self::NhwcSmall => KernelAccess::Pixels(KernelTypes::Same),
            Self::Nhwc5x5 => KernelAccess::Pixels(KernelTypes::F32),
            Self::NhwcOverlapping => KernelAccess::Pixels(KernelTypes::F32Input),
            Self::NhwcAnyWindow => KernelAccess::Pixels(KernelTypes::Any),
            Self::StagedPlanesOverlapping | Self::StagedPlanesAnyWindow => KernelAccess::StagedPlanes,
        })
    }

    pub(super) fn is_separable(self) -> bool {
        matches!(self, Self::NhwcOverlapping | Self::StagedPlanesOverlapping)
    }
}
