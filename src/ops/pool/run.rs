//! A pool of any number of axes, with the types of its tensors erased.

use kernlet_kernels::base::{self, Addend, Image};
use kernlet_kernels::sliding::{ChannelwiseCall, PoolPlan, Pooling};
use kernlet_kernels::stage::ChannelwiseTask;

use crate::error::ensure;
use crate::ops::window::{Placement, WindowSpec};
use crate::ops::{Activation, Padding};
use crate::schedule::Split;
use crate::selected::Selected;
use crate::tensor::{AnyMut, AnyRef, Dims, Format, Images, ImagesMut, MAX_AXES, Volumes, VolumesMut};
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
pub(crate) struct Checked {
    settings: Settings,
    pub activation: base::Activation,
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

    /// The window on an input of `size`.
    #[inline]
    fn window(&self, size: [usize; 3]) -> WindowSpec {
        let Settings { global, spec, .. } = self.settings;
        if global { WindowSpec { axes: spec.axes, ..WindowSpec::new(size) } } else { spec }
    }

    /// The lengths of the input and of the output, and the window.
    #[inline]
    fn place(&self, input: &[usize]) -> Result<([Dims; 2], Placement)> {
        let format = self.settings.format();
        let dims = format.dims("input", input)?;
        let has_pixels = !self.settings.global || !dims.size.contains(&0);
        ensure!(has_pixels, Shape, "input of shape {input:?} has no pixels as {format}");
        let placement = self.window(dims.size).place(dims.size)?;
        Ok(([dims, Dims { size: placement.output, ..dims }], placement))
    }

    /// Checks the shapes of a call, and places the window.
    #[inline(always)]
    pub fn operands<'x, 'y>(
        &self,
        input: AnyRef<'x>,
        output: AnyMut<'y>,
    ) -> Result<(Volumes<'x>, VolumesMut<'y>, Placement)> {
        let format = self.settings.format();
        let ([input_dims, output_dims], placement) = self.place(input.shape())?;
        let input = Volumes::new("input", input, format, input_dims)?;
        let output = VolumesMut::new("output", output, format, output_dims)?;
        Ok((input, output, placement))
    }

    pub fn run(&self, cx: &mut Context, input: AnyRef<'_>, output: AnyMut<'_>) -> Result<()> {
        let (input, output, placement) = self.operands(input, output)?;
        if output.is_empty() {
            Ok(())
        } else if self.settings.spec.axes == MAX_AXES {
            let [height, width, _] = input.first_slices().size();
            let slicing = self.window([input.depth(), height, width]).slicing();
            self.run_on_volumes(cx, input, output, (placement, slicing))
        } else {
            self.run_on_images(cx, input.into_images(), &mut output.into_images(), &placement)
        }
    }

    /// Pools into an `output` that is not empty.
    pub(super) fn run_on_images(
        &self,
        cx: &mut Context,
        input: Images<'_>,
        output: &mut ImagesMut<'_>,
        placement: &Placement,
    ) -> Result<()> {
        let call = self.call(placement, [input.get(0), output.get(0)]);
        let plan = PoolPlan::new(cx.kernel_target(), self.pooling(placement), &call);
        cx.record(Selected::Pool(plan.kernel()));
        let split = Split::new(cx, output, ChannelwiseCall::GRAIN, |size| plan.cycles(size));
        split.run(cx, output, plan.scratch_bytes(), |block, output, scratch| {
            let origin = [block.rows.start, block.columns.start, block.channels.start];
            plan.run(
                ChannelwiseTask { input: input.get(block.image), addend: Addend::None, output, origin },
                scratch,
            );
        })
    }

    #[inline]
    pub(super) fn call<'a>(&self, placement: &Placement, images: [Image<'a>; 2]) -> ChannelwiseCall<'a> {
        let (window, layout) = (placement.window, self.settings.layout.arrangement());
        ChannelwiseCall { window, layout, images, has_addend: false, fusion: self.activation.into() }
    }

    /// What the pool makes of a window on an image.
    #[inline]
    pub fn pooling(&self, placement: &Placement) -> Pooling {
        let [_, [top, bottom], [left, right]] = self.counted_padding(placement);
        match self.settings.kind {
            Kind::Max => Pooling::Max,
            Kind::Average => Pooling::Average { counted_padding: [top, left, bottom, right] },
        }
    }

    /// The padding that counts in an average, before and after each axis.
    #[inline]
    pub(super) fn counted_padding(&self, placement: &Placement) -> [[usize; 2]; 3] {
        let Placement { depth, window, padding_after: [back, bottom, right], .. } = *placement;
        let [front, top, left] = [depth, window.y, window.x].map(|axis| axis.start.unsigned_abs());
        if self.settings.count_padding { [[front, back], [top, bottom], [left, right]] } else { [[0; 2]; 3] }
    }
}
