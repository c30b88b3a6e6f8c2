//! Transposed convolution.

use kernlet::ops::ConvTranspose2d;
use kernlet::{Context, Layout, Result};

use super::conv::{Conv, Residual, Values, draw_storage, storages};
use super::geometry::Geometry;
use super::{Call, Family, Operand, Operator, boxed, draw_batch, draw_len};
use crate::memory::Placed;
use crate::rng::Rng;
use crate::values::{Expected, Type, pick, with_type};

pub const FAMILY: Family = Family { draw, tails, large };

/// The transpose of a layer, whose padding crops the output.
#[derive(Clone, Copy, Debug)]
pub struct Transposed {
    pub conv: Conv,
    pub output_padding: [usize; 2],
}

impl Transposed {
    /// A direct layer from NHWC to NHWC, with a square window and no fused steps.
    pub fn square(channels: [usize; 2], input: [usize; 2], [window, stride, padding]: [usize; 3]) -> Self {
        let conv = Conv { channels, input, padding: [padding; 4], ..Conv::POINTWISE.square(window, stride) };
        Self { conv, output_padding: [0; 2] }
    }

    /// The same along one row.
    pub fn row(channels: [usize; 2], len: usize, [window, stride, padding]: [usize; 3]) -> Self {
        let (window, stride, padding) = ([1, window], [1, stride], [0, padding, 0, padding]);
        let conv = Conv { channels, input: [1, len], window, stride, padding, ..Conv::POINTWISE };
        Self { conv, output_padding: [0; 2] }
    }

    /// With other shared settings.
    pub fn with(self, change: impl FnOnce(Conv) -> Conv) -> Self {
        Self { conv: change(self.conv), ..self }
    }

    /// The hint keeps the layer to Winograd's algorithm.
    pub fn winograd(self) -> Self {
        self.with(|conv| Conv { winograd: true, hint: Conv::WINOGRAD.hint, ..conv })
    }

    /// Any small window, with phases that have no tap, and outputs that no window reaches.
    pub fn drawn(rng: &mut Rng, storage: (Layout, Type), channels: [usize; 2], input: [usize; 2]) -> Self {
        let (mut geometry, mut output_padding) = (Geometry::square(input, 1, 1), [0; 2]);
        for axis in usize::from(input[0] == 1 && rng.bool())..2 {
            let (stride, dilation) = (pick(rng, &[1, 2, 2, 2, 3, 4]), pick(rng, &[1, 1, 1, 1, 2, 3]));
            let window = if rng.bool() { stride * rng.usize(1..3) } else { rng.usize(1..6) };
            output_padding[axis] = if rng.u8(..3) == 0 { rng.usize(..stride.max(dilation)) } else { 0 };
            let spare = (input[axis] - 1) * stride + (window - 1) * dilation + output_padding[axis];
            let before = rng.usize(..=spare.min(window));
            (geometry.window[axis], geometry.stride[axis], geometry.dilation[axis]) =
                (window, stride, dilation);
            geometry.padding[axis] = before;
            geometry.padding[axis + 2] = rng.usize(..=window).min(spare - before);
        }
        Self { conv: Conv::new(rng, storage, channels, geometry), output_padding }
    }

    /// The batch, channels, height and width of the input and of the output.
    fn dims(&self) -> [[usize; 4]; 2] {
        let Conv { batch, groups, channels, input, window, stride, dilation, padding, .. } = self.conv;
        let output = [0, 1].map(|axis| {
            let full = (input[axis] - 1) * stride[axis] + (window[axis] - 1) * dilation[axis] + 1;
            full + self.output_padding[axis] - padding[axis] - padding[axis + 2]
        });
        [(input, channels[0]), (output, channels[1])]
            .map(|([height, width], channels)| [batch, groups * channels, height, width])
    }

    /// For each of `outputs` along an axis, the taps of its phase, and the input that each brings there.
    fn taps(&self, axis: usize, outputs: usize) -> Vec<Vec<(usize, Option<usize>)>> {
        let Conv { input, window, stride, dilation, padding, .. } = self.conv;
        let source = |output: usize, tap: usize| {
            let distance = (output + padding[axis]) as isize - (tap * dilation[axis]) as isize;
            let source =
                usize::try_from(distance / stride[axis] as isize).ok().filter(|&at| at < input[axis]);
            (distance % stride[axis] as isize == 0).then_some((tap, source))
        };
        (0..outputs).map(|output| (0..window[axis]).filter_map(|tap| source(output, tap)).collect()).collect()
    }
}

impl Operator for Transposed {
    fn inputs(&self) -> Vec<Operand> {
        self.conv.operands(self.dims(), [self.conv.groups * self.conv.channels[0], self.conv.channels[1]])
    }

    fn output(&self) -> Operand {
        Operand::images(self.conv.layouts[1], self.dims()[1], self.conv.element)
    }

    fn is_in_place(&self) -> bool {
        self.conv.is_in_place()
    }

    fn build(&self, cx: &Context, inputs: &[Placed<'_>]) -> Result<Call> {
        let Conv { element, weight_element, residual, winograd, .. } = self.conv;
        let builder = with_type!(weight_element, W => ConvTranspose2d::builder(inputs[1].view::<W>()));
        let layer = self.conv.configured(builder, inputs)?.output_padding(self.output_padding).build(cx)?;
        assert_eq!(layer.uses_winograd(), winograd, "{self:?}");
        assert_eq!(*layer.output_shape(&self.inputs()[0].shape)?, *self.output().shape, "{self:?}");
        Ok(Box::new(move |cx, x, y| {
            with_type!(element, T => match residual {
                Residual::None => layer.run::<T>(cx, x[0].view(), y.view_mut()),
                Residual::Given => layer.run_with_residual::<T>(cx, x[0].view(), x[3].view(), y.view_mut()),
                Residual::InPlace => layer.run_in_place::<T>(cx, x[0].view(), y.view_mut()),
            })
        }))
    }

    fn reference(&self, inputs: &[Vec<f32>], old: &[f32]) -> Vec<Expected> {
        let (dims @ [_, [.., height, width]], Conv { channels, input, window, .. }) =
            (self.dims(), self.conv);
        let (down, along) = (&self.taps(0, height), &self.taps(1, width));
        let filter = |output: usize, input: usize| {
            (output / channels[1] * channels[0] + input) * channels[1] + output % channels[1]
        };
        self.conv.expected(dims, (inputs, old), filter, |pixel| {
            down[pixel / width].iter().flat_map(move |&(row, y)| {
                along[pixel % width].iter().map(move |&(column, x)| {
                    (row * window[1] + column, y.zip(x).map(|(y, x)| y * input[1] + x))
                })
            })
        })
    }
}

fn draw(rng: &mut Rng) -> Box<dyn Operator> {
    let (groups, channels) = match rng.u8(..6) {
        0 => (draw_len(rng, 24), [1, pick(rng, &[1, 1, 2, 3])]),
        1 => (rng.usize(2..5), [pick(rng, &[2, 4]), pick(rng, &[1, 4, 5])]),
        2 => (1, [draw_len(rng, 12), pick(rng, &[8, 16, 24])]),
        _ => (1, [draw_len(rng, 20), draw_len(rng, 20)]),
    };
    let (storage, input, batch) = (draw_storage(rng), [draw_len(rng, 3), draw_len(rng, 7)], draw_batch(rng));
    boxed(Transposed::drawn(rng, storage, channels, input).with(|conv| Conv { batch, groups, ..conv }))
}

fn tails(rng: &mut Rng) -> Vec<Box<dyn Operator>> {
    let mut calls = Vec::new();
    for storage in storages() {
        for len in 1..=17 {
            let inputs = draw_len(rng, 9);
            calls.push(Transposed::drawn(rng, storage, [inputs, len], [1 + len % 2, 1 + len % 3]));
            let depthwise = Transposed::drawn(rng, storage, [1, 1 + len % 3 / 2], [1, 18 - len]);
            calls.push(depthwise.with(|conv| Conv { groups: len, ..conv }));
        }
    }
    calls.into_iter().map(boxed).collect()
}

fn large(_: &mut Rng) -> Vec<Box<dyn Operator>> {
    let stored = |layout, element| move |conv: Conv| Conv { layouts: [layout; 2], ..conv.of(element) };
    let calls = [
        // Threads cut the channels of a short signal, and the last cell lacks a phase.
        Transposed { output_padding: [0, 1], ..Transposed::row([96, 128], 10, [8, 4, 2]).winograd() },
        Transposed::row([32, 32], 333, [8, 2, 3]).winograd().with(stored(Layout::Nchw, Type::F32)),
        Transposed::square([48, 48], [9, 14], [4, 2, 1]).winograd(),
        // Single pixels, whose batch is folded.
        Transposed::square([40, 20], [1, 1], [4, 1, 0]).with(|conv| Conv {
            batch: 9,
            residual: Residual::Given,
            ..conv
        }),
        // Pieces and tasks end inside the cells of a bundle of all phases.
        Transposed::square([6, 3], [45, 50], [4, 2, 1])
            .with(|conv| stored(Layout::Nchw4, Type::F16)(conv).fully_fused(Values::PerChannel)),
        Transposed::square([1, 1], [19, 21], [3, 2, 0]).with(|conv| Conv {
            groups: 40,
            residual: Residual::InPlace,
            ..conv
        }),
    ];
    calls.into_iter().map(boxed).collect()
}
