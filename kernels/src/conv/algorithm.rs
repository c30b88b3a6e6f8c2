//! The algorithms of dense layers, behind one type.

use super::any_window::Direct;
use super::few_outputs::FewOutputs;
use super::small_groups::SmallGroups;
use super::winograd_1d::Winograd1d;
use super::winograd_3x3::Winograd;
use super::{ConvTask, Sequel, Stretch, nchw_1x1};
use crate::base::{Clamp, DType, Image, MAX_LANES, Scratch};
use crate::simd::Target;

/// The code that runs a dense layer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DenseKernel {
    /// Direct convolution.
    AnyWindow,
    /// The same, two input channels at a time.
    AnyWindowPaired,
    /// A pointwise layer on planes.
    Nchw1x1,
    /// A pointwise layer on a single pixel.
    OnePixel,
    /// Groups of four or eight channels.
    SmallGroups,
    /// A dot product for each output.
    FewOutputs,
    /// Winograd's algorithm along the rows.
    WinogradRows,
    /// Winograd's algorithm down the columns.
    WinogradColumns,
    /// Winograd's algorithm on both axes, with transformed weights.
    Winograd3x3,
    /// The same, with weights that are transformed as it runs.
    Winograd3x3SmallMaps,
}

impl DenseKernel {
    /// The kernels that `target` can select.
    pub fn on(target: Target) -> impl Iterator<Item = Self> {
        let everywhere = [
            Self::AnyWindow,
            Self::Nchw1x1,
            Self::OnePixel,
            Self::FewOutputs,
            Self::WinogradRows,
            Self::WinogradColumns,
            Self::Winograd3x3,
        ];
        let across_lanes =
            target.may_sum_across_lanes().then_some([Self::AnyWindowPaired, Self::SmallGroups]);
        let on_vectors = (!target.is_scalar()).then_some(Self::Winograd3x3SmallMaps);
        everywhere.into_iter().chain(across_lanes.into_iter().flatten()).chain(on_vectors)
    }
}

/// A way to pack a layer's weights and to order its sums.
#[derive(Clone, Copy, Debug)]
pub(super) enum Algorithm {
    Direct(Direct),
    SmallGroups(SmallGroups),
    FewOutputs(FewOutputs),
    Winograd1d(Winograd1d),
    Winograd3x3(Winograd),
}

impl Algorithm {
    pub fn is_winograd(&self) -> bool {
        matches!(self, Self::Winograd1d(_) | Self::Winograd3x3(_))
    }

    pub fn packed_len(&self) -> usize {
        match self {
            Self::Direct(layer) => layer.packed_len(),
            Self::SmallGroups(layer) => layer.packed_len(),
            Self::FewOutputs(layer) => layer.packed_len(),
            Self::Winograd1d(layer) => layer.packed_len(),
            Self::Winograd3x3(layer) => layer.packed_len(),
        }
    }

    pub fn spare_len(&self) -> usize {
        if let Self::Winograd1d(layer) = self { layer.spare_len() } else { 0 }
    }

    pub fn pack(&self, weights: &[f32], bias: &[f32], packed: &mut [f32], spare: &mut [f32]) {
        match self {
            Self::Direct(layer) => layer.pack(weights, bias, packed),
            Self::SmallGroups(layer) => layer.pack(weights, bias, packed),
            Self::FewOutputs(layer) => layer.pack(weights, bias, packed),
            Self::Winograd1d(layer) => layer.pack(weights, bias, packed, spare),
            Self::Winograd3x3(layer) => layer.pack(weights, bias, packed),
        }
    }

    #[inline]
    pub fn grain(&self) -> [usize; 3] {
        match self {
            Self::Direct(layer) => [1, 1, layer.panels.grain()],
            Self::SmallGroups(_) => [1, 1, MAX_LANES],
            Self::FewOutputs(_) => [1; 3],
            Self::Winograd1d(layer) => layer.grain(),
            Self::Winograd3x3(layer) => layer.grain(),
        }
    }

    /// The fewest pixels on which the algorithm is efficient.
    pub fn block_pixels(&self) -> usize {
        match self {
            Self::Direct(layer) => layer.block_pixels,
            Self::SmallGroups(_) => SmallGroups::BLOCK_PIXELS,
            Self::FewOutputs(_) => FewOutputs::BLOCK_PIXELS,
            Self::Winograd1d(layer) => layer.block_pixels(),
            Self::Winograd3x3(layer) => layer.block_pixels(),
        }
    }

    /// The kernel for images laid out like these, in tasks with outputs of at most `largest`.
    #[inline]
    pub fn select(&self, images: &[Image<'_>; 2], largest: [usize; 2]) -> DenseKernel {
        match self {
            Self::Direct(layer) if nchw_1x1::pays(layer, images, largest) => DenseKernel::Nchw1x1,
            _ => self.interleaved_kernel(),
        }
    }

    /// The kernel for interleaved images.
    #[inline]
    pub fn interleaved_kernel(&self) -> DenseKernel {
        match self {
            Self::Direct(layer) if layer.paired => DenseKernel::AnyWindowPaired,
            Self::Direct(_) => DenseKernel::AnyWindow,
            Self::SmallGroups(_) => DenseKernel::SmallGroups,
            Self::FewOutputs(_) => DenseKernel::FewOutputs,
            Self::Winograd1d(layer) if layer.transposed => DenseKernel::WinogradColumns,
            Self::Winograd1d(_) => DenseKernel::WinogradRows,
            Self::Winograd3x3(layer) if layer.is_compact() => DenseKernel::Winograd3x3SmallMaps,
            Self::Winograd3x3(_) => DenseKernel::Winograd3x3,
        }
    }

    /// Whether `kernel` reads the input, and writes the output, where it lies.
    #[inline]
    pub fn reaches(&self, kernel: DenseKernel, [input, output]: &[Image<'_>; 2]) -> [bool; 2] {
        match self {
            Self::Direct(_) if kernel == DenseKernel::Nchw1x1 => [true; 2],
            Self::Direct(layer) => [layer.can_read(input), layer.can_write(output)],
            Self::FewOutputs(_) => [input.is_interleaved_f32(), output.dtype() == DType::F32],
            _ => [input.is_interleaved_f32(), output.is_interleaved_f32()],
        }
    }

    /// For outputs of at most the size `largest`. Saturates.
    #[inline]
    pub fn scratch_bytes(&self, kernel: DenseKernel, largest: [usize; 2]) -> usize {
        match self {
            Self::Direct(layer) if kernel == DenseKernel::Nchw1x1 => nchw_1x1::scratch_bytes(&layer.filter),
            Self::Direct(layer) => layer.scratch_bytes(),
            Self::SmallGroups(_) => SmallGroups::SCRATCH_BYTES,
            Self::FewOutputs(_) => FewOutputs::SCRATCH_BYTES,
            Self::Winograd1d(layer) => layer.scratch_bytes(largest),
            Self::Winograd3x3(layer) => layer.scratch_bytes(largest),
        }
    }

    /// The weights that the output channels from `first_channel` on start with, if a [`Sequel`] can tell.
    pub fn first_pass(&self, packed: &[f32], first_channel: usize) -> Stretch {
        match self {
            Self::Direct(layer) => layer.first_pass(packed, first_channel),
            Self::Winograd1d(layer) => layer.first_pass(packed, 0, first_channel),
            _ => Stretch::EMPTY,
        }
    }

    /// Panics unless `kernel` reaches the task's images, and its output is at most `largest`.
    #[inline]
    pub fn run(
        &self,
        packed: &[f32],
        (kernel, largest): (DenseKernel, [usize; 2]),
        task: ConvTask<'_>,
        (clamp, sequel): (Clamp, &mut Sequel),
        scratch: Scratch<'_>,
    ) {
        match self {
            Self::Direct(layer) if kernel == DenseKernel::Nchw1x1 => {
                nchw_1x1::run(layer, packed, task, clamp, scratch)
            }
            Self::Direct(layer) => layer.run_before(sequel, packed, task, clamp, scratch),
            Self::SmallGroups(layer) => layer.run(packed, task, clamp, scratch),
            Self::FewOutputs(layer) => layer.run(packed, task, clamp, scratch),
            Self::Winograd1d(layer) => layer.run(packed, task, largest, (clamp, sequel), scratch),
            Self::Winograd3x3(layer) => layer.run(packed, task, clamp, scratch),
        }
    }
}
