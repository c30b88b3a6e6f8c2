//! A transposed convolution of one or two axes, with the types of its tensors erased.

use std::fmt;

use kernlet_kernels::base::Addend;
use kernlet_kernels::sliding::DepthwiseKernel;
use kernlet_kernels::stage::ChannelwiseTask;
use kernlet_kernels::transposed::{BundleKernel, TransposedLayer, TransposedPlan};

use super::bundles::PackedBundle;
use super::spread::Spread;
use crate::error::ensure;
use crate::ops::conv::call::Layer;
use crate::ops::conv::settings::{Fused, Settings};
use crate::schedule::Split;
use crate::selected::Selected;
use crate::tensor::{AnyMut, AnyRef, Dims, Fold, Format, Images, ImagesMut, Volumes, VolumesMut};
use crate::{Context, Result, Shape, Tensor};

/// Ends the errors that weights in an ordinary layer's order would cause.
const ORDER_OF_WEIGHTS: &str = "; transposed weights are [in_channels, out_channels / groups, ...]";

#[derive(Clone)]
pub(super) struct Transposed {
    bundles: Vec<PackedBundle>,
    /// For the outputs that no window reaches.
    bias: Tensor<f32>,
    in_channels: usize,
    out_channels: usize,
    spread: Spread,
    input: Format,
    output: Format,
    fused: Fused,
}

impl Transposed {
    pub fn new(cx: &Context, settings: &Settings<'_>) -> Result<Self> {
        let spread =
            Spread::new(settings.window("in_channels, out_channels / groups")?, settings.output_padding)?;
        let (shape, groups) = (settings.weights.shape(), settings.groups);
        let in_channels = shape[0];
        ensure!(
            groups > 0 && in_channels.is_multiple_of(groups),
            Argument,
            "groups is {groups}, which does not divide the {in_channels} input channels"
        );
        let (out_channels, [input, output]) = (groups * shape[1], settings.formats());
        let fused = settings.fused(out_channels)?;
        let [weights, bias] = settings.parameters(out_channels, &ORDER_OF_WEIGHTS)?;
        let layer = Layer {
            weights: weights.as_slice(),
            bias: bias.as_slice(),
            in_channels,
            out_channels,
            groups,
            spec: spread.spec,
            input_layout: input.layout,
            output_layout: output.layout,
            size_hint: settings.size_hint(),
            direct_only: settings.direct_only,
            target: cx.kernel_target(),
        };
        let bundles = PackedBundle::all(&layer, spread.window())?;
        Ok(Self { bundles, bias, in_channels, out_channels, spread, input, output, fused })
    }

    pub fn uses_winograd(&self) -> bool {
        self.bundles.iter().any(PackedBundle::is_winograd)
    }

    pub fn output_shape(&self, input: &[usize]) -> Result<Shape> {
        self.output.shape(self.dims(input)?[1])
    }

    /// The lengths of the input and of the output.
    fn dims(&self, input: &[usize]) -> Result<[Dims; 2]> {
        let (format, expected) = (self.input, self.in_channels);
        let Dims { batch, channels, size } = format.dims("input", input)?;
        ensure!(
            channels == format.layout.stored_channels(expected),
            Shape,
            "input of shape {input:?} has {channels} channels as {format}, but the weights take {expected}{ORDER_OF_WEIGHTS}"
        );
        let output = Dims { batch, channels: self.out_channels, size: self.spread.output(size)? };
        Ok([Dims { batch, channels: expected, size }, output])
    }

    pub fn run(
        &self,
        cx: &mut Context,
        input: AnyRef<'_>,
        addend: Addend<AnyRef<'_>>,
        output: AnyMut<'_>,
    ) -> Result<()> {
        let [input_dims, output_dims] = self.dims(input.shape())?;
        let input = Volumes::new("input", input, self.input, input_dims)?.into_images();
        let mut output = VolumesMut::new("output", output, self.output, output_dims)?.into_images();
        let addend = match addend {
            Addend::None => Addend::None,
            Addend::Output => Addend::Output,
            Addend::Tensor(tensor) => {
                Addend::Tensor(Volumes::new("residual", tensor, self.output, output_dims)?.into_images())
            }
        };
        if !output.is_empty() {
            self.convolve(cx, input, addend, &mut output)?;
            output.clear_spare_lanes();
        }
        Ok(())
    }

    fn convolve(
        &self,
        cx: &mut Context,
        mut input: Images<'_>,
        mut addend: Addend<Images<'_>>,
        output: &mut ImagesMut<'_>,
    ) -> Result<()> {
        // The forms are chosen for one image, so that no value depends on the batch or the strides.
        let sizes = [input.size(), output.size()].map(|[height, width, _]| [height, width]);
        let (window, bundle) = (self.spread.window(), |index: usize| self.bundles[index].for_sizes(sizes));
        // Where each input row makes output rows of its own, many small images are a tall one.
        let y = window.y;
        if y.extent() <= y.stride && y.start == 0 && sizes[1][0] == sizes[0][0].saturating_mul(y.stride) {
            Fold::BatchIntoRows.apply(&mut input, output, &mut addend, || true);
        }
        let (target, bias, bundles) = (cx.kernel_target(), self.bias.as_slice(), self.bundles.len());
        let layer = TransposedLayer { target, window, bias, bundles, bundle: &bundle };
        let plan = TransposedPlan::new(layer, [input.size(), output.size()]);
        let split = Split::new(cx, output, plan.grain(), |size| plan.cycles(size));
        let has_addend = !matches!(addend, Addend::None);
        let call =
            plan.call(&[input.get(0), output.get(0)], split.largest(), has_addend, self.fused.fusion());
        cx.record(match bundle(0).kernel {
            BundleKernel::Dense(plan) => Selected::Dense(plan.interleaved_kernel()),
            BundleKernel::Depthwise(_) => Selected::Depthwise(DepthwiseKernel::NhwcAnyWindow),
        });
        split.run(cx, output, call.scratch_bytes(), |block, output, scratch| {
            let origin = [block.rows.start, block.columns.start, block.channels.start];
            let addend = addend.map(|addend| block.of(addend));
            call.run(ChannelwiseTask { input: input.get(block.image), addend, output, origin }, scratch);
        })
    }

    /// `Debug` for the operator called `name`.
    pub fn describe(&self, name: &str, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct(name)
            .field("in_channels", &self.in_channels)
            .field("out_channels", &self.out_channels)
            .field("window", &self.spread)
            .field("layouts", &[self.input.layout, self.output.layout])
            .field("fused", &self.fused)
            .field("winograd", &self.uses_winograd())
            .finish_non_exhaustive()
    }
}
