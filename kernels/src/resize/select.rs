//! Choosing the kernel, and the arrangement that it works in.

use super::Sampling;
use crate::base::Arrangement::{self, Interleaved, Planar, Quads};
use crate::base::Image;
use crate::base::tuning::resize::{
    GROUP_CYCLES, GROUP_TAP_CYCLES, ROW_CYCLES, TRANSPOSED_VECTOR_CYCLES, WIDEST_NARROW_PIXEL,
};
use crate::simd::Target;

/// The kernel that resamples across a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ResizeKernel {
    /// A vector holds channels of one pixel.
    WidePixels,
    /// A vector holds several pixels.
    NarrowPixels,
}

impl ResizeKernel {
    /// The kernels that `target` can select.
    pub fn on(_: Target) -> impl Iterator<Item = Self> {
        [Self::WidePixels, Self::NarrowPixels].into_iter()
    }

    /// The kernel for images that mostly lie as `found`, and the arrangement that it wants them in.
    pub(super) fn select(
        target: Target,
        axes: &[Sampling; 2],
        channels: usize,
        found: Arrangement,
    ) -> (Self, Arrangement) {
        let is_wide = match found {
            Interleaved => channels >= target.lanes() || channels > WIDEST_NARROW_PIXEL,
            _ => channels >= target.lanes().max(4) && repays_transposing(target, axes, found.unit()),
        };
        if is_wide { (Self::WidePixels, Interleaved) } else { (Self::NarrowPixels, found) }
    }

    /// Whether the kernel can reach `image` where it lies, if it wants it as `arrangement`.
    pub(super) fn reaches(self, image: &Image<'_>, arrangement: Arrangement) -> bool {
        let strides = image.strides();
        image.is(arrangement)
            && match (self, arrangement) {
                (Self::NarrowPixels, Interleaved) => strides.column == image.channels() as isize,
                (_, Planar) => image.channels() == 1 || strides.quad == strides.lane.wrapping_mul(4),
                _ => true,
            }
    }
}

/// How `image` lies. Where its strides fit nothing, as its `layout` would have it.
pub(super) fn arrangement_of(image: &Image<'_>, layout: Arrangement) -> Arrangement {
    match image.channels() {
        1 => Planar,
        _ => [Interleaved, Quads, Planar].into_iter().find(|&way| image.is(way)).unwrap_or(layout),
    }
}

/// Whether planes with pixels of `unit` elements are sooner done as one image of many channels. They are if
/// their rows are very short, or shrink so much that a group fills few lanes.
fn repays_transposing(target: Target, [y, x]: &[Sampling; 2], unit: usize) -> bool {
    let (lanes, unit) = (target.lanes() as f32, unit as f32);
    let filled = (2.0 * lanes / x.step as f32).max(unit).min(lanes);
    let groups = (x.outputs as f32 * unit / filled).ceil();
    let (rows_across, rows_down) =
        if y.taps == 1 { (y.outputs, 0) } else { (y.outputs.min(y.inputs), y.outputs) };
    let as_planes = rows_across as f32 * groups * (GROUP_CYCLES + x.taps as f32 * GROUP_TAP_CYCLES)
        + rows_down as f32 * ROW_CYCLES;
    let elements = y.inputs as f32 * x.inputs as f32 + y.outputs as f32 * x.outputs as f32;
    elements * unit / lanes * TRANSPOSED_VECTOR_CYCLES < as_planes
}
