//! Choosing the kernel of a depthwise convolution.

use super::{nchw_1d, nchw_3x3_5x5, nhwc_1d, nhwc_3x3, nhwc_3x3_tiles};
use crate::base::Arrangement::{Interleaved, Planar, Quads};
use crate::base::order::sliding::{FEWEST_INTERLEAVED_PLANES, FEWEST_STAGED_ROWS, convolves_as_rows};
use crate::base::tuning::sliding::{
    FEWEST_INTERLEAVED_DEPTHWISE_PLANES, FEWEST_TILE_VECTORS, SMALL_MAP_PIXELS, SPARSE_PIXEL_BYTES,
    aliases_pages, cached_input_bytes, large_strided_input_bytes,
};
use crate::base::{Axis, DType, MAX_LANES};
use crate::simd::{Target, shortest_row};
use crate::sliding::channelwise::{ChannelwiseCall, KernelAccess, KernelTypes, is_sparse};

/// The code that computes a depthwise convolution. An `Nhwc` kernel also takes planes that were
/// interleaved in scratch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DepthwiseKernel {
    /// 3x3 at stride 1 or 2.
    Nhwc3x3,
    /// 3x3 at stride 1, on deep `f32` pixels that overflow the second-level cache.
    Nhwc3x3Prefetching,
    /// 3x3 in the order of memory: at stride 2 on a large `f32` image, and with AVX2 on most.
    Nhwc3x3Tiles,
    /// 3x3 at stride 1 or 2, on fewer channels than a vector has lanes.
    Nhwc3x3FewChannels,
    /// One row of at most four taps.
    Nhwc1d,
    /// Any window, on fewer channels than a vector has lanes.
    NhwcFewChannels,
    /// Any window.
    NhwcAnyWindow,
    /// 3x3 at stride 1 or 2, on `f32` planes of which two rows fit in a vector.
    Nchw3x3ShortRows,
    /// 3x3 and 5x5 at stride 1 or 2.
    Nchw3x3And5x5,
    /// One row of taps at stride 1.
    Nchw1d,
    /// One row of taps, on rows of planes or of a few interleaved channels that were copied to padded runs.
    StagedRows1d,
    /// Any window, on rows of planes or of a few interleaved channels that were copied to padded runs.
    StagedRowsAnyWindow,
    /// The windows of the `Nchw` kernels in their order, on a few planes that they cannot read.
    StagedRowsInOrder,
}

impl DepthwiseKernel {
    /// The kernels that `target` can select.
    pub fn on(target: Target) -> impl Iterator<Item = Self> {
        let everywhere =
            [Self::NhwcAnyWindow, Self::StagedRows1d, Self::StagedRowsAnyWindow, Self::StagedRowsInOrder];
        let on_vectors = [
            Self::Nhwc3x3,
            Self::Nhwc3x3Prefetching,
            Self::Nhwc3x3Tiles,
            Self::Nhwc3x3FewChannels,
            Self::Nhwc1d,
            Self::NhwcFewChannels,
            Self::Nchw3x3ShortRows,
            Self::Nchw3x3And5x5,
            Self::Nchw1d,
        ];
        everywhere.into_iter().chain(on_vectors.into_iter().filter(move |_| !target.is_scalar()))
    }

    pub(super) fn select(target: Target, call: &ChannelwiseCall<'_>, multiplier: usize) -> Self {
        let has_planes = match call.layout {
            Interleaved => false,
            Planar => true,
            Quads => multiplier == 1 && call.images[1].channels().is_multiple_of(4),
        };
        let ([rows, columns, channels], is_1d) = (call.images[1].size(), call.window.y == Axis::POINT);
        let is_row_by_row = has_planes && (nchw_1d::suits(&call.window) || nchw_3x3_5x5::suits(&call.window));
        if is_row_by_row && let Some(kernel) = Self::for_planes(target, call) {
            return kernel;
        }
        let prefers_rows = match call.layout {
            Interleaved => convolves_as_rows(channels, &call.window),
            // All the kernels that these can get sum in one order, so the target may decide between them.
            _ if is_row_by_row => channels < FEWEST_INTERLEAVED_DEPTHWISE_PLANES,
            _ => is_1d || rows >= FEWEST_STAGED_ROWS || channels < FEWEST_INTERLEAVED_PLANES,
        };
        // A tile goes along a row or down the rows, whichever has more vectors that start at one channel.
        let unit = if call.layout == Interleaved { channels } else { call.layout.unit() };
        let is_wide = columns.saturating_mul(1 << unit.trailing_zeros()).div_ceil(target.lanes())
            >= rows.min(MAX_LANES);
        if !prefers_rows || !call.suits_staged_rows(target, multiplier) {
            Self::for_pixels(target, call, multiplier)
        } else if is_1d && is_wide {
            Self::StagedRows1d
        } else if is_row_by_row {
            Self::StagedRowsInOrder
        } else {
            Self::StagedRowsAnyWindow
        }
    }

    /// A kernel that reads the input's rows where they lie, if it would fill over half of its lanes.
    fn for_planes(target: Target, call: &ChannelwiseCall<'_>) -> Option<Self> {
        let ChannelwiseCall { window, layout, images: [input, output], .. } = *call;
        let (unit, lanes, dtype) = (layout.unit(), target.lanes(), input.dtype());
        if target.is_scalar() || !input.is(layout) || input.width() * unit < shortest_row(target, dtype) {
            return None;
        }
        // An activated copy would hold all that lies between the taps.
        if call.fusion.activates_input() && is_sparse(&window) {
            return None;
        }
        let row = output.width() * unit;
        if row <= lanes / 2 {
            return (nchw_3x3_5x5::pairs(&window, unit, dtype) && row > lanes / 4)
                .then_some(Self::Nchw3x3ShortRows);
        }
        if nchw_1d::suits(&window) {
            (nchw_1d::reads(unit, dtype) && output.height() <= input.height()).then_some(Self::Nchw1d)
        } else {
            nchw_3x3_5x5::reads(&window, unit, dtype).then_some(Self::Nchw3x3And5x5)
        }
    }

    fn for_pixels(target: Target, call: &ChannelwiseCall<'_>, multiplier: usize) -> Self {
        let ChannelwiseCall { window, images: [input, output], has_addend, fusion, .. } = *call;
        let (narrowed, shape) = (target.narrowed_to(output.channels()), call.shape());
        // One masked vector costs a strip less than two narrower ones that overlap.
        if output.channels() < target.lanes()
            && output.channels() != narrowed.lanes()
            && nhwc_3x3::fits(target, &shape)
        {
            return Self::Nhwc3x3FewChannels;
        }
        let target = narrowed;
        if output.channels() < target.lanes() {
            return Self::NhwcFewChannels;
        }
        if input.is(Interleaved) && nhwc_1d::fits(target, &shape) {
            return Self::Nhwc1d;
        }
        // With pixels a whole page apart, each load of a strip would wait for the stores before it.
        let writes_in_place = output.is(Interleaved) && !has_addend;
        let aliases = writes_in_place && aliases_pages(output.strides().column, output.dtype().size());
        if aliases || !nhwc_3x3::fits(target, &shape) {
            return Self::NhwcAnyWindow;
        }
        // Any other call is cut into pieces that stay in cache.
        let is_one_sweep = input.is_interleaved_f32()
            && output.is_interleaved_f32()
            && multiplier == 1
            && !has_addend
            && fusion.is_only_a_clamp();
        let (bytes, caches) = (shape.input_bytes(DType::F32), target.caches());
        let is_deep = output.channels() >= SPARSE_PIXEL_BYTES / size_of::<f32>();
        let prefers_tiles = if nhwc_3x3_tiles::are_usual(target.capabilities()) {
            let repays = output.channels() >= FEWEST_TILE_VECTORS * target.lanes()
                && output.height() * output.width() > SMALL_MAP_PIXELS;
            [input.dtype(), output.dtype()] == [DType::F32; 2] && (window.x.stride == 2 || repays)
        } else {
            is_one_sweep && window.x.stride == 2 && bytes >= large_strided_input_bytes(caches)
        };
        if prefers_tiles && nhwc_3x3_tiles::fits(target, &shape) {
            Self::Nhwc3x3Tiles
        } else if is_one_sweep && window.x.stride == 1 && is_deep && bytes > cached_input_bytes(caches) {
            Self::Nhwc3x3Prefetching
        } else {
            Self::Nhwc3x3
        }
    }

    pub(super) fn access(self) -> KernelAccess {
        match self {
            Self::Nhwc3x3 | Self::Nhwc1d => KernelAccess::Pixels(KernelTypes::Same),
            Self::Nhwc3x3Prefetching | Self::Nhwc3x3Tiles | Self::Nhwc3x3FewChannels => {
                KernelAccess::Pixels(KernelTypes::F32)
            }
            Self::NhwcFewChannels => KernelAccess::Pixels(KernelTypes::Any),
            Self::NhwcAnyWindow => KernelAccess::Pixels(KernelTypes::F32Input),
            Self::Nchw3x3ShortRows | Self::Nchw3x3And5x5 | Self::Nchw1d => KernelAccess::Planes,
            Self::StagedRows1d | Self::StagedRowsAnyWindow | Self::StagedRowsInOrder => {
                KernelAccess::StagedRows
            }
        }
    }
}
