//! The packed form of a convolution on volumes.
//!
//! A window that takes one slice at a time needs only a layer on a batch of images. So does one that takes
//! one row of each slice, such as a temporal 3x1x1, once slices and rows are swapped.

mod dense;
mod depthwise;

use kernlet_kernels::base::{Addend, Fusion};

use self::dense::DenseVolumes;
use self::depthwise::DepthwiseVolumes;
use super::algorithm::Algorithm;
use super::call::{Convolution, Layer};
use super::depthwise::Depthwise;
use crate::ops::window::{Placement, Slicing};
use crate::tensor::{Volumes, VolumesMut};
use crate::{Context, Result};

#[derive(Clone)]
pub(super) enum VolumeAlgorithm {
    Images(Algorithm, Slicing),
    Dense(DenseVolumes),
    Depthwise(DepthwiseVolumes),
}

/// One call, whose output is not empty. All of its tensors have one element type.
pub(super) struct VolumeConvolution<'a, 'y> {
    pub input: Volumes<'a>,
    pub output: VolumesMut<'y>,
    pub placement: Placement,
    pub addend: Addend<Volumes<'a>>,
    pub fusion: Fusion<'a>,
}

impl VolumeAlgorithm {
    pub fn new(layer: &Layer<'_>) -> Result<Self> {
        Ok(match layer.spec.slicing() {
            Some(slicing @ Slicing::Slices) => Self::Images(Algorithm::new(layer)?, slicing),
            // With little arithmetic, it is faster to read the slices in order.
            _ if Depthwise::suits(layer) => Self::Depthwise(DepthwiseVolumes::new(layer)?),
            Some(slicing @ Slicing::Rows) => Self::Images(Algorithm::new(&turned(layer))?, slicing),
            None => Self::Dense(DenseVolumes::new(layer)?),
        })
    }

    pub fn is_winograd(&self) -> bool {
        match self {
            Self::Images(algorithm, _) => algorithm.is_winograd(),
            Self::Dense(dense) => dense.is_winograd(),
            Self::Depthwise(_) => false,
        }
    }

    pub fn run(&self, cx: &mut Context, mut call: VolumeConvolution<'_, '_>) -> Result<()> {
        match self {
            Self::Images(algorithm, slicing) => {
                if *slicing == Slicing::Rows {
                    call = call.turned();
                }
                let VolumeConvolution {
                    input,
                    placement: Placement { depth, window, .. },
                    addend,
                    fusion,
                    ..
                } = call;
                call.output.for_each_batch(
                    input.step_by(depth.stride),
                    addend,
                    |input, output, addend| {
                        algorithm.run(cx, Convolution { input, output, window, addend, fusion })
                    },
                )?;
            }
            Self::Dense(dense) => dense.run(cx, &mut call)?,
            Self::Depthwise(depthwise) => depthwise.run(cx, &mut call)?,
        }
        call.output.clear_spare_lanes();
        Ok(())
    }
}

impl VolumeConvolution<'_, '_> {
    /// The same call, with slices and rows swapped.
    fn turned(self) -> Self {
        let Self { input, output, placement, addend, fusion } = self;
        let addend = addend.map(|addend| addend.turned());
        Self { input: input.turned(), output: output.turned(), placement: placement.turned(), addend, fusion }
    }
}

/// The same layer, with slices and rows swapped. Its window is one row high, so the weights keep their order.
fn turned<'a>(layer: &Layer<'a>) -> Layer<'a> {
    let spec = layer.spec.turned();
    // Where the window does not tell them apart, the rows usually join into a long one.
    let joins = spec.is_pointwise(2) && spec.stride[0] == 1 && spec.stride[2] == 1;
    let size_hint = layer.size_hint.map(|[depth, height, width]| match joins {
        true => [1, depth, (height * width).min(1 << 15)],
        false => [height, depth, width],
    });
    Layer { spec, size_hint, ..*layer }
}
