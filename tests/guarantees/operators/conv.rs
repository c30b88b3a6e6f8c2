//! Dense, grouped and depthwise convolution.

use kernlet::ops::{self, ConvBuilder};
use kernlet::{Context, Layout, Result};

use super::formulas::Fused;
use super::geometry::{Geometry, Window};
use super::{Call, Operand, Operator, Role, for_each_output, largest};
use crate::common::{LAYOUTS, to_nchw};
use crate::memory::Placed;
use crate::rng::Rng;
use crate::values::{Expected, LAST_STEPS, MOSTLY_F32, TYPES, Type, pick, with_type};

/// The documented bound on Winograd's error, as a share of `Σ|w| * max|x|`.
const WINOGRAD_BOUND: f64 = 1e-5;
/// The bound on a direct sum's error, as a share of the sum of its terms' magnitudes.
const DIRECT_BOUND: f64 = 1e-6;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Residual {
    None,
    Given,
    InPlace,
}

/// How many values an output's scale or shift has.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Values {
    None,
    One,
    PerChannel,
}

#[derive(Clone, Copy, Debug)]
pub struct Conv {
    pub element: Type,
    pub weight_element: Type,
    pub bias_element: Type,
    /// Of the input and of the output.
    pub layouts: [Layout; 2],
    pub batch: usize,
    pub groups: usize,
    /// The input and output channels of one group.
    pub channels: [usize; 2],
    pub input: [usize; 2],
    pub window: [usize; 2],
    pub stride: [usize; 2],
    pub dilation: [usize; 2],
    pub padding: [usize; 4],
    pub residual: Residual,
    pub before: Fused,
    pub then: Fused,
    /// The scale and the shift, which have the bias's type.
    pub scaling: [Values; 2],
    /// Whether the layer must choose Winograd's algorithm. If not, it is told to be direct.
    pub winograd: bool,
    pub hint: Option<[usize; 2]>,
}

impl Conv {
    pub const POINTWISE: Self = Self {
        element: Type::F32,
        weight_element: Type::F32,
        bias_element: Type::F32,
        layouts: [Layout::Nhwc; 2],
        batch: 1,
        groups: 1,
        channels: [4, 4],
        input: [5, 5],
        window: [1, 1],
        stride: [1, 1],
        dilation: [1, 1],
        padding: [0; 4],
        residual: Residual::None,
        before: Fused::NONE,
        then: Fused::NONE,
        scaling: [Values::None; 2],
        winograd: false,
        hint: None,
    };
    pub const WINOGRAD: Self = Self { winograd: true, hint: Some([256; 2]), ..Self::POINTWISE.square(3, 1) };
    pub const DEPTHWISE: Self = Self { groups: 20, channels: [1, 1], ..Self::POINTWISE.square(3, 1) };

    /// With a square window, padded by half its size.
    pub const fn square(self, size: usize, stride: usize) -> Self {
        Self { window: [size; 2], stride: [stride; 2], padding: [size / 2; 4], ..self }
    }

    /// With images and weights of `element`.
    pub fn of(self, element: Type) -> Self {
        Self { element, weight_element: element, ..self }
    }

    /// Draws the layouts, the residual and the fused steps.
    pub fn varied(self, rng: &mut Rng) -> Self {
        let layout = pick(rng, &LAYOUTS);
        Self {
            layouts: [if rng.u8(..4) == 0 { pick(rng, &LAYOUTS) } else { layout }, layout],
            residual: pick(rng, &[Residual::None, Residual::Given, Residual::InPlace]),
            then: if rng.bool() { pick(rng, &Fused::of_each_kind()) } else { Fused::draw(rng) },
            ..self.with_extras(rng)
        }
    }

    /// Gives one layer in five an activation of its input, and one in five a scale or a shift.
    fn with_extras(mut self, rng: &mut Rng) -> Self {
        if rng.u8(..5) == 0 {
            // The sigmoid would turn padding into a half.
            self.before = Fused::named(pick(rng, &["sigmoid", "sigmoid", "leaky_relu", "relu"]));
        }
        if rng.u8(..5) == 0 {
            self.scaling = [(); 2].map(|()| pick(rng, &[Values::None, Values::One, Values::PerChannel]));
        }
        self
    }

    /// With every fused step. Hard-swish shares a pass with the scale and the shift.
    pub fn fully_fused(self, values: Values) -> Self {
        Self {
            before: Fused::named("sigmoid"),
            then: Fused::named("hard_swish"),
            scaling: [values; 2],
            ..self
        }
    }

    /// [`Self::varied`] once in each layout.
    pub(super) fn in_each_layout(self, rng: &mut Rng) -> [Self; 3] {
        LAYOUTS.map(|layout| Self { layouts: [layout; 2], ..self.varied(rng) })
    }

    /// A direct convolution of one image, with the remaining settings drawn.
    pub fn new(
        rng: &mut Rng,
        (layout, element): (Layout, Type),
        channels: [usize; 2],
        geometry: Geometry,
    ) -> Self {
        let Geometry { input, window, stride, dilation, padding, .. } = geometry;
        let weight_element = pick(rng, &[element, Type::F32]);
        Self {
            element,
            weight_element,
            bias_element: weight_element,
            layouts: [layout, if rng.u8(..6) == 0 { pick(rng, &LAYOUTS) } else { layout }],
            channels,
            input,
            window,
            stride,
            dilation,
            padding,
            residual: pick(rng, &[Residual::None, Residual::None, Residual::Given, Residual::InPlace]),
            then: Fused::draw(rng),
            hint: Some(input),
            ..Self::POINTWISE.with_extras(rng)
        }
    }

    /// The hint keeps the layer to Winograd's algorithm, however small the input is.
    pub fn winograd(
        rng: &mut Rng,
        storage: (Layout, Type),
        channels: [usize; 2],
        geometry: Geometry,
    ) -> Self {
        Self { winograd: true, hint: Self::WINOGRAD.hint, ..Self::new(rng, storage, channels, geometry) }
    }

    /// Groups of four or eight channels that fill whole `octets` have a kernel of their own.
    pub(super) fn small_groups(
        rng: &mut Rng,
        storage: (Layout, Type),
        octets: usize,
        geometry: Geometry,
    ) -> Self {
        let size = if octets > 1 { pick(rng, &[4, 8]) } else { 4 };
        Self { groups: 8 * octets / size, ..Self::new(rng, storage, [size; 2], geometry) }
    }

    pub(super) fn depthwise(
        rng: &mut Rng,
        storage: (Layout, Type),
        groups: usize,
        geometry: Geometry,
    ) -> Self {
        Self { groups, ..Self::new(rng, storage, [1, 1], geometry) }
    }

    pub(super) fn geometry(&self) -> Geometry {
        let Self { input, window, stride, dilation, padding, .. } = *self;
        Geometry { input, window, stride, dilation, padding, ceil_mode: false }
    }

    fn is_scaled(&self) -> bool {
        self.scaling != [Values::None; 2]
    }

    /// `result * scale + shift`, from the operand that has a row of each for all channels.
    fn scaled(&self, result: Expected, operand: &[f32], channel: usize) -> Expected {
        if !self.is_scaled() || result.slack.is_infinite() {
            return result;
        }
        let [scale, shift] = [(0, 1.0), (1, 0.0)].map(|(row, neutral)| match self.scaling[row] {
            Values::None => neutral,
            Values::One => f64::from(operand[row * operand.len() / 2]),
            Values::PerChannel => f64::from(operand[row * operand.len() / 2 + channel]),
        });
        // The result and, on the scalar target, the product are rounded on the way.
        let scaled = Expected::within(result.value * scale + shift, LAST_STEPS / 2.0, result.value * scale);
        Expected { slack: scaled.slack + result.slack * scale.abs(), ..scaled }
    }

    /// The batch, channels, height and width of the input and of the output.
    fn dims(&self) -> [[usize; 4]; 2] {
        let sizes = [self.input, self.geometry().output()];
        [0, 1].map(|side| [self.batch, self.groups * self.channels[side], sizes[side][0], sizes[side][1]])
    }
}

impl Operator for Conv {
    fn inputs(&self) -> Vec<Operand> {
        self.operands(self.dims(), [self.groups * self.channels[1], self.channels[0]])
    }

    fn output(&self) -> Operand {
        Operand::images(self.layouts[1], self.dims()[1], self.element)
    }

    fn is_in_place(&self) -> bool {
        self.residual == Residual::InPlace
    }

    fn build(&self, cx: &Context, inputs: &[Placed<'_>]) -> Result<Call> {
        self.build_for(self, cx, inputs, (self.geometry().window(), self.hint))
    }

    fn reference(&self, inputs: &[Vec<f32>], old: &[f32]) -> Vec<Expected> {
        let geometry = self.geometry();
        let filter = |output: usize, input: usize| output * self.channels[0] + input;
        self.expected(self.dims(), (inputs, old), filter, |pixel| geometry.taps(pixel).enumerate())
    }
}

/// What ordinary and transposed layers share. `dims` are those of the input and of the output.
impl Conv {
    /// The inputs, with weights that have these first two axes.
    pub(super) fn operands(
        &self,
        [input, output]: [[usize; 4]; 2],
        [first, second]: [usize; 2],
    ) -> Vec<Operand> {
        let (outputs, [rows, columns]) = (output[1], self.window);
        let mut inputs = vec![
            Operand::images(self.layouts[0], input, self.element),
            Operand::new(&[first, second, rows, columns], self.weight_element, Role::Weights),
            Operand::new(&[outputs], self.bias_element, Role::Weights),
        ];
        inputs.extend(
            (self.residual == Residual::Given)
                .then(|| Operand::images(self.layouts[1], output, self.element)),
        );
        inputs
            .extend(self.is_scaled().then(|| Operand::new(&[2, outputs], self.bias_element, Role::Weights)));
        inputs
    }

    /// Builds `operator`, which is an ordinary layer with these settings and its own `axes`.
    pub(super) fn build_for<const AXES: usize>(
        &self,
        operator: &dyn Operator,
        cx: &Context,
        inputs: &[Placed<'_>],
        axes: (Window<AXES>, Option<[usize; AXES]>),
    ) -> Result<Call> {
        let Self { element, residual, .. } = *self;
        let builder = with_type!(self.weight_element, W => ops::Conv::<AXES>::builder(inputs[1].view::<W>()));
        let conv = self.configured_for(builder, inputs, axes)?.build(cx)?;
        assert_eq!(conv.uses_winograd(), self.winograd, "{operator:?}");
        assert_eq!(
            *conv.output_shape(&operator.inputs()[0].shape)?,
            *operator.output().shape,
            "{operator:?}"
        );
        Ok(Box::new(move |cx, x, y| {
            with_type!(element, T => match residual {
                Residual::None => conv.run::<T>(cx, x[0].view(), y.view_mut()),
                Residual::Given => conv.run_with_residual::<T>(cx, x[0].view(), x[3].view(), y.view_mut()),
                Residual::InPlace => conv.run_in_place::<T>(cx, x[0].view(), y.view_mut()),
            })
        }))
    }

    pub(super) fn configured<'a, Op>(
        &self,
        builder: ConvBuilder<'a, 2, Op>,
        inputs: &'a [Placed<'_>],
    ) -> Result<ConvBuilder<'a, 2, Op>> {
        self.configured_for(builder, inputs, (self.geometry().window(), self.hint))
    }

    fn configured_for<'a, const AXES: usize, Op>(
        &self,
        builder: ConvBuilder<'a, AXES, Op>,
        inputs: &'a [Placed<'_>],
        (window, hint): (Window<AXES>, Option<[usize; AXES]>),
    ) -> Result<ConvBuilder<'a, AXES, Op>> {
        let builder = with_type!(self.bias_element, B => {
            let values = |row: usize| {
                let all = inputs[inputs.len() - 1].view::<B>().narrow(0, row..row + 1)?;
                if self.scaling[row] == Values::One { all.narrow(1, 0..1) } else { Ok(all) }
            };
            let builder = builder.bias(inputs[2].view::<B>());
            let builder = if self.scaling[0] == Values::None { builder } else { builder.output_scale(values(0)?) };
            if self.scaling[1] == Values::None { builder } else { builder.output_shift(values(1)?) }
        });
        let builder = builder
            .groups(self.groups)
            .stride(window.stride)
            .dilation(window.dilation)
            .padding(window.padding)
            .layout(self.layouts[0])
            .output_layout(self.layouts[1])
            .input_activation(self.before.activation())
            .activation(self.then.activation())
            .direct_only(!self.winograd);
        Ok(hint.into_iter().fold(builder, ConvBuilder::input_size_hint))
    }

    /// `filter` numbers the window of an output channel and an input channel of its group. `taps` lists an
    /// output pixel's taps, each with the input pixel under it.
    pub(super) fn expected<Taps: Iterator<Item = (usize, Option<usize>)>>(
        &self,
        [input @ [_, channels, height, width], output @ [_, outputs, rows, columns]]: [[usize; 4]; 2],
        (inputs, old): (&[Vec<f32>], &[f32]),
        filter: impl Fn(usize, usize) -> usize,
        taps: impl Fn(usize) -> Taps,
    ) -> Vec<Expected> {
        let (x, weights, bias) = (to_nchw(&inputs[0], self.layouts[0], input), &inputs[1], &inputs[2]);
        let residual =
            to_nchw(if self.residual == Residual::Given { &inputs[3] } else { old }, self.layouts[1], output);
        let window = self.window[0] * self.window[1];
        let x: Vec<_> = x.into_iter().map(|x| self.before.after(Expected::exactly(x.into()))).collect();
        let largest = largest(&x.iter().map(|x| x.value as f32).collect::<Vec<_>>());
        for_each_output(self.layouts[1], output, |image, channel, pixel| {
            let first = channel / self.channels[1] * self.channels[0];
            let weight = |input: usize, tap: usize| f64::from(weights[filter(channel, input) * window + tap]);
            let (mut sum, mut magnitude, mut inherited) = (0.0, 0.0, 0.0);
            let mut add = |term: f64| (sum, magnitude) = (sum + term, magnitude + term.abs());
            add(bias[channel].into());
            if self.residual != Residual::None {
                add(residual[(image * outputs + channel) * rows * columns + pixel].into());
            }
            for (tap, source) in taps(pixel) {
                let Some(source) = source else { continue };
                for c in 0..self.channels[0] {
                    let x = x[(image * channels + first + c) * height * width + source];
                    let weight = weight(c, tap);
                    add(weight * x.value);
                    inherited += if x.value.is_finite() { weight.abs() * x.slack } else { 0.0 };
                }
            }
            let sum = match self.winograd {
                false => Expected::within(sum, DIRECT_BOUND, magnitude),
                true if largest.is_infinite() => Expected::UNSPECIFIED,
                true => {
                    let of_tap = |(tap, _)| (0..self.channels[0]).map(move |c| weight(c, tap).abs());
                    Expected::within(sum, WINOGRAD_BOUND, taps(pixel).flat_map(of_tap).sum::<f64>() * largest)
                }
            };
            let result = self.then.after(Expected { slack: sum.slack + inherited, ..sum });
            self.scaled(result, &inputs[inputs.len() - 1], channel)
        })
    }
}

pub(super) fn storages() -> impl Iterator<Item = (Layout, Type)> {
    LAYOUTS.into_iter().flat_map(|layout| TYPES.map(|element| (layout, element)))
}

pub(super) fn draw_storage(rng: &mut Rng) -> (Layout, Type) {
    (pick(rng, &LAYOUTS), pick(rng, &MOSTLY_F32))
}

/// Any window, on an input of at most `pixels`.
pub(super) fn draw_geometry(rng: &mut Rng, pixels: usize) -> Geometry {
    let is_small =
        |geometry: &Geometry| geometry.input.map(|len| len + 4).iter().product::<usize>() <= pixels;
    std::iter::repeat_with(|| Geometry::random(rng)).find(is_small).unwrap()
}
