//! A pool of any number of axes, with the types of its tensors erased.

use kernlet_kernels::base::{self, Addend};
use kernlet_kernels::sliding::{ChannelwiseCall, PoolPlan, Pooling};
use kernlet_kernels::stage::ChannelwiseTask;

use crate::error::ensure;
use crate::ops::window::{Placement, WindowSpec};
use crate::ops::{Activation, Padding};
use crate::schedule::Split;
use crate::selected::Selected;
use crate::tensor::{AnyMut, AnyRef, Dims, Format, Volumes, VolumesMut};
use crate::{Context, Layout, Result, Shape};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Kind {
    Max,
    Average,
}

/// What a builder has been told.
#[derive(Clone, Copy, Debug)]
pub(super) struct Settings {
    pub kind: Kind,
    pub global: bool,
    pub spec: WindowSpec,
    pub count_padding: bool,
    pub layout: Layout,
    pub activation: Activation,
}

/// A pool that is ready to run.
#[derive(Clone, Debug)]
pub(super) struct Checked {
    settings: Settings,
    activation: base::Activation,
}

impl Settings {
    pub fn checked(self) -> Result<Checked> {
        self.spec.validate()?;
        let (padding, dilation) = (self.spec.padding, self.spec.own(&self.spec.dilation));
        ensure!(
            !self.global || padding == Padding::none() && self.spec.dilation == [1; 3],
            Argument,
            "a global pool takes no padding or dilation, but has {padding:?} and dilation {dilation:?}"
        );
        Ok(Checked { activation: self.activation.checked()?, settings: self })
    }

    fn format(&self) -> Format {
        self.layout.with_axes(self.spec.axes)
    }
}

impl Checked {
    pub fn output_shape(&self, input: &[usize]) -> Result<Shape> {
        self.settings.format().shape(self.place(input)?.0[1])
    }

    /// The lengths of the input and of the output, and the window.
    #[inline]
    fn place(&self, input: &[usize]) -> Result<([Dims; 2], Placement)> {
        let (mut spec, format) = (self.settings.spec, self.settings.format());
        let dims = format.dims("input", input)?;
        if self.settings.global {
            ensure!(!dims.size.contains(&0), Shape, "input of shape {input:?} has no pixels as {format}");
            spec = WindowSpec { axes: spec.axes, ..WindowSpec::new(dims.size) };
        }
        let placement = spec.place(dims.size)?;
        Ok(([dims, Dims { size: placement.output, ..dims }], placement))
    }

    pub fn run(&self, cx: &mut Context, input: AnyRef<'_>, output: AnyMut<'_>) -> Result<()> {
        let (Settings { kind, count_padding, layout, .. }, format) = (self.settings, self.settings.format());
        let ([input_dims, output_dims], placement) = self.place(input.shape())?;
        let input = Volumes::new("input", input, format, input_dims)?;
        let output = VolumesMut::new("output", output, format, output_dims)?;
        if output.is_empty() {
            return Ok(());
        }
        let (input, mut output) = (input.into_images(), output.into_images());
        let Placement { window, padding_after: [_, bottom, right], .. } = placement;
        let padding = [window.y.start.unsigned_abs(), window.x.start.unsigned_abs(), bottom, right];
        let pooling = match kind {
            Kind::Max => Pooling::Max,
            Kind::Average => {
                Pooling::Average { counted_padding: if count_padding { padding } else { [0; 4] } }
            }
        };
        let images = [input.get(0), output.get(0)];
        let (layout, activation) = (layout.arrangement(), self.activation);
        let call = ChannelwiseCall { window, layout, images, has_addend: false, fusion: activation.into() };
        let plan = PoolPlan::new(cx.kernel_target(), pooling, &call);
        cx.record(Selected::Pool(plan.kernel()));
        let split = Split::new(cx, &output, ChannelwiseCall::GRAIN, |size| plan.cycles(size));
        split.run(cx, &mut output, plan.scratch_bytes(), |block, output, scratch| {
            let origin = [block.rows.start, block.columns.start, block.channels.start];
            plan.run(
                ChannelwiseTask { input: input.get(block.image), addend: Addend::None, output, origin },
                scratch,
            );
        })
    }
}
