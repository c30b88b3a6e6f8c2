//! An ordinary convolution of any number of axes, with the types of its tensors erased.

use std::fmt;

use kernlet_kernels::base::Addend;

use super::algorithm::Algorithm;
use super::call::{Convolution, Layer};
use super::geometry::{Geometry, hint_for};
use super::settings::{Fused, Settings};
use super::volume::{VolumeAlgorithm, VolumeConvolution};
use crate::error::ensure;
use crate::ops::Padding;
use crate::ops::window::WindowSpec;
use crate::tensor::{AnyMut, AnyRef, MAX_AXES};
use crate::{Context, Result, Shape};

#[derive(Clone)]
pub(super) struct Forward {
    algorithm: Packed,
    geometry: Geometry,
    fused: Fused,
}

#[derive(Clone)]
enum Packed {
    Images(Algorithm),
    Volumes(VolumeAlgorithm),
}

impl Forward {
    pub fn new(cx: &Context, settings: &Settings<'_>) -> Result<Self> {
        let geometry @ Geometry { in_channels, out_channels, groups, spec, input, output } =
            Geometry::new(settings)?;
        let fused = settings.fused(out_channels)?;
        let [weights, bias] = settings.parameters(out_channels, &hint_for(settings, &spec))?;
        let layer = Layer {
            weights: weights.as_slice(),
            bias: bias.as_slice(),
            in_channels,
            out_channels,
            groups,
            spec,
            input_layout: input.layout,
            output_layout: output.layout,
            size_hint: settings.size_hint(),
            direct_only: settings.direct_only,
            target: cx.kernel_target(),
        };
        let algorithm = match spec.axes {
            MAX_AXES => Packed::Volumes(VolumeAlgorithm::new(&layer)?),
            _ => Packed::Images(Algorithm::new(&layer)?),
        };
        Ok(Self { algorithm, geometry, fused })
    }

    pub fn uses_winograd(&self) -> bool {
        match &self.algorithm {
            Packed::Images(algorithm) => algorithm.is_winograd(),
            Packed::Volumes(algorithm) => algorithm.is_winograd(),
        }
    }

    pub fn with_padding(&self, padding: Padding) -> Result<Self> {
        ensure!(self.geometry.spec.axes < MAX_AXES, Argument, "the padding of a volume cannot be changed");
        let spec = WindowSpec { padding, ..self.geometry.spec };
        spec.validate().map(|()| Self { geometry: Geometry { spec, ..self.geometry }, ..self.clone() })
    }

    pub fn output_shape(&self, input: &[usize]) -> Result<Shape> {
        self.geometry.output_shape(input)
    }

    pub fn run(
        &self,
        cx: &mut Context,
        input: AnyRef<'_>,
        addend: Addend<AnyRef<'_>>,
        output: AnyMut<'_>,
    ) -> Result<()> {
        let (input, addend, output, placement) = self.geometry.operands(input, addend, output)?;
        if output.is_empty() {
            return Ok(());
        }
        let (window, fusion) = (placement.window, self.fused.fusion());
        let algorithm = match &self.algorithm {
            Packed::Images(algorithm) => algorithm,
            Packed::Volumes(algorithm) => {
                return algorithm.run(cx, VolumeConvolution { input, output, placement, addend, fusion });
            }
        };
        let (input, mut output) = (input.into_images(), output.into_images());
        let addend = addend.map(|addend| addend.into_images());
        algorithm.run(cx, Convolution { input, output: &mut output, window, addend, fusion })?;
        output.clear_spare_lanes();
        Ok(())
    }

    /// `Debug` for the operator called `name`.
    pub fn describe(&self, name: &str, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.geometry
            .describe(&mut f.debug_struct(name))
            .field("fused", &self.fused)
            .field("winograd", &self.uses_winograd())
            .finish_non_exhaustive()
    }
}
