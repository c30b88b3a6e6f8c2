//! A resize or an adaptive pool of any number of axes, with the types of its tensors erased.

use kernlet_kernels::base::Addend;
use kernlet_kernels::resize::{Combination, Filter, Resampler, ResizePlan, Sampling};

use super::modes::Modes;
use crate::error::ensure;
use crate::schedule::{Split, workers_for};
use crate::selected::Selected;
use crate::tensor::{AnyMut, AnyRef, Dims, Fold, Format, Images, ImagesMut, Volumes, VolumesMut};
use crate::{Context, Layout, Result, Shape};

/// How the length of an output's axis is given.
#[derive(Clone, Copy, Debug)]
pub(super) enum Extent {
    Size(usize),
    Scale(f32),
}

impl Extent {
    /// Saturates.
    fn outputs(self, inputs: usize) -> usize {
        match self {
            Self::Size(outputs) => outputs,
            Self::Scale(scale) => match inputs as f64 * f64::from(scale) {
                // Beyond this, `f32` would skip whole lengths.
                product if product < f64::from(1 << f32::MANTISSA_DIGITS) => product as f32 as usize,
                product => product as usize,
            },
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Method {
    Resize(Modes),
    AdaptivePool,
}

/// Settings that have been checked.
#[derive(Clone, Copy, Debug)]
pub(super) struct Settings {
    /// The height and the width. A signal has a height of 1.
    extents: [Extent; 2],
    method: Method,
    format: Format,
}

impl Settings {
    /// `own` holds an extent for each of one or two axes.
    pub fn new(own: &[Extent], method: Method, layout: Layout) -> Result<Self> {
        for (axis, extent) in own.iter().enumerate() {
            if let Extent::Scale(scale) = *extent {
                let is_valid = scale > 0.0 && scale.is_finite();
                ensure!(is_valid, Argument, "scale[{axis}] is {scale}, but must be positive and finite");
            }
        }
        if let Method::Resize(Modes { cubic_coefficient: value, .. }) = method {
            ensure!(value.is_finite(), Argument, "cubic_coefficient is {value}, but must be finite");
        }
        let mut extents = [Extent::Size(1); 2];
        extents[2 - own.len()..].copy_from_slice(own);
        Ok(Self { extents, method, format: layout.with_axes(own.len()) })
    }

    pub fn output_shape(&self, input: &[usize]) -> Result<Shape> {
        self.format.shape(self.dims(input)?[1])
    }

    /// The lengths of the input and of the output.
    fn dims(&self, input: &[usize]) -> Result<[Dims; 2]> {
        let (format, dims) = (self.format, self.format.dims("input", input)?);
        let mut size = dims.size;
        for ((len, extent), name) in size[1..].iter_mut().zip(self.extents).zip(["height", "width"]) {
            let outputs = extent.outputs(*len);
            ensure!(
                *len > 0 || outputs == 0,
                Shape,
                "input of shape {input:?} has a {name} of 0 as {format}, which cannot fill {outputs} outputs"
            );
            *len = outputs;
        }
        Ok([dims, Dims { size, ..dims }])
    }

    fn sampling(&self, axis: usize, inputs: usize, outputs: usize) -> Sampling {
        let filter = match (self.method, self.extents[axis]) {
            (Method::Resize(modes), Extent::Size(_)) => modes.filter(inputs, outputs, None),
            (Method::Resize(modes), Extent::Scale(scale)) => modes.filter(inputs, outputs, Some(scale)),
            (Method::AdaptivePool, _) => Filter::Windows,
        };
        Sampling::new(inputs, outputs, filter)
    }

    pub fn run(
        &self,
        cx: &mut Context,
        combination: Combination,
        input: AnyRef<'_>,
        output: AnyMut<'_>,
    ) -> Result<()> {
        let [from, to] = self.dims(input.shape())?;
        let input = Volumes::new("input", input, self.format, from)?;
        let output = VolumesMut::new("output", output, self.format, to)?;
        if output.is_empty() {
            return Ok(());
        }
        let (mut input, mut output) = (input.into_images(), output.into_images());
        let mut axes = [0, 1].map(|axis| self.sampling(axis, from.size[1 + axis], to.size[1 + axis]));
        if from.size[1] == 1 && to.size[1] == 1 {
            // As the rows of one image, signals share their tables however long they are.
            Fold::BatchIntoRows.apply(&mut input, &mut output, &mut Addend::None, || true);
            axes[0] = Sampling::unchanged(output.size()[0]);
        }
        let (layout, images) = (self.format.layout.arrangement(), [input.get(0), output.get(0)]);
        let plan = ResizePlan::new(cx.kernel_target(), axes, combination, layout, images);
        cx.record(Selected::Resize(plan.kernel()));
        share_out(cx, &plan, &input, &mut output)
    }
}

fn share_out(
    cx: &mut Context,
    plan: &ResizePlan,
    input: &Images<'_>,
    output: &mut ImagesMut<'_>,
) -> Result<()> {
    let split = Split::new(cx, output, plan.grain(), |size| plan.cycles(size));
    if !split.is_whole() {
        return split.run(cx, output, plan.scratch_bytes(), |block, part, scratch| {
            let origin = [block.rows.start, block.columns.start, block.channels.start];
            Resampler::new(plan, scratch).run(input.get(block.image), part, origin);
        });
    }
    // The tables of a small image cost as much as the image, so each thread makes them once.
    let workers = workers_for(output.count() as f32 * plan.cycles(output.size()), cx.threads());
    cx.for_each_range(workers, output.count(), plan.scratch_bytes(), |images, scratch| {
        let mut resampler = Resampler::new(plan, scratch);
        for image in images {
            // SAFETY: `output` is borrowed exclusively, and each image is in one range.
            resampler.run(input.get(image), unsafe { output.alias(image) }, [0; 3]);
        }
    })
}
