//! One convolution, and its naive float64 reference.

use kernlet::ops::{Activation, Conv2d, Conv2dBuilder, Padding};
use kernlet::{Context, Float, Layout, TensorRef};

use crate::common::{LAYOUTS, contexts, from_nchw, poisoned, random, to_nchw, widen};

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

#[derive(Clone, Copy, Debug)]
pub struct Case {
    pub batch: usize,
    pub groups: usize,
    /// Input and output channels of one group.
    pub channels: [usize; 2],
    pub input: [usize; 2],
    pub window: [usize; 2],
    pub stride: [usize; 2],
    pub dilation: [usize; 2],
    pub padding: [usize; 4],
    pub layouts: [Layout; 2],
    pub residual: Residual,
    pub activation: (Activation, Formula),
    pub direct_only: bool,
    pub hint: Option<[usize; 2]>,
}

type Formula = fn(f64) -> f64;

pub const ACTIVATIONS: [(Activation, Formula); 4] = [
    (Activation::none(), |x| x),
    (Activation::relu(), |x| x.max(0.0)),
    (Activation::clamp(-0.5, 1.5), |x| x.clamp(-0.5, 1.5)),
    (Activation::sigmoid(), |x| 1.0 / (1.0 + (-x).exp())),
];

pub const BASE: Case = Case {
    batch: 1,
    groups: 1,
    channels: [4, 4],
    input: [5, 5],
    window: [1, 1],
    stride: [1, 1],
    dilation: [1, 1],
    padding: [0; 4],
    layouts: [Layout::Nhwc; 2],
    residual: Residual::None,
    activation: ACTIVATIONS[0],
    direct_only: true,
    hint: None,
};

pub const WINOGRAD: Case = Case { window: [3, 3], padding: [1; 4], direct_only: false, ..BASE };

/// An expected output before the activation, and the magnitudes that bound its error.
struct Expected {
    sum: f64,
    terms: f64,
    weights: f64,
}

impl Case {
    pub fn input_dims(&self) -> [usize; 4] {
        [self.batch, self.groups * self.channels[0], self.input[0], self.input[1]]
    }

    pub fn output_dims(&self) -> [usize; 4] {
        let [height, width] = [0, 1].map(|axis| {
            let padded = self.padding[axis] + self.input[axis] + self.padding[axis + 2];
            (padded - (self.window[axis] - 1) * self.dilation[axis] - 1) / self.stride[axis] + 1
        });
        [self.batch, self.groups * self.channels[1], height, width]
    }

    pub fn weight_dims(&self) -> [usize; 4] {
        [self.groups * self.channels[1], self.channels[0], self.window[0], self.window[1]]
    }

    fn reference(&self, x: &[f64], w: &[f64], bias: &[f64], residual: &[f64]) -> Vec<Expected> {
        let ([_, channels, height, width], [_, outputs, rows, columns]) =
            (self.input_dims(), self.output_dims());
        let [_, inputs, window_rows, window_columns] = self.weight_dims();
        let depth = inputs * window_rows * window_columns;
        let output = |(index, &residual): (usize, &f64)| {
            let (image, k) = (index / columns / rows / outputs, index / columns / rows % outputs);
            let residual = if self.residual == Residual::None { 0.0 } else { residual };
            let mut expected =
                Expected { sum: bias[k] + residual, terms: bias[k].abs() + residual.abs(), weights: 0.0 };
            let first_channel = image * channels + k / self.channels[1] * inputs;
            for tap in 0..window_rows * window_columns {
                let at = |axis: usize, output: usize, tap: usize| {
                    (output * self.stride[axis] + tap * self.dilation[axis]).wrapping_sub(self.padding[axis])
                };
                let (row, column) = (
                    at(0, index / columns % rows, tap / window_columns),
                    at(1, index % columns, tap % window_columns),
                );
                for c in 0..inputs {
                    let weight = w[k * depth + c * window_rows * window_columns + tap];
                    expected.weights += weight.abs();
                    if row < height && column < width {
                        let term = weight * x[((first_channel + c) * height + row) * width + column];
                        expected.sum += term;
                        expected.terms += term.abs();
                    }
                }
            }
            expected
        };
        residual.iter().enumerate().map(output).collect()
    }

    pub fn builder<'a, W: Float>(&self, weights: &'a [W], bias: &'a [f32]) -> Conv2dBuilder<'a> {
        let builder = Conv2d::builder(TensorRef::new(weights, &self.weight_dims()).unwrap())
            .bias(bias)
            .groups(self.groups)
            .stride(self.stride)
            .dilation(self.dilation)
            .padding(Padding::explicit(self.padding))
            .layout(self.layouts[0])
            .output_layout(self.layouts[1])
            .activation(self.activation.0)
            .direct_only(self.direct_only);
        self.hint.into_iter().fold(builder, Conv2dBuilder::input_size_hint)
    }

    /// The output in NCHW order.
    pub fn run<T: Float>(&self, cx: &mut Context, conv: &Conv2d, x: &[T], residual: &[T]) -> Vec<T> {
        let ([from, to], dims) = (self.layouts, self.output_dims());
        let (x, residual) = (from_nchw(x, from, self.input_dims()), from_nchw(residual, to, dims));
        let mut y = poisoned(&conv.output_shape(x.shape()).unwrap());
        match self.residual {
            Residual::None => conv.run(cx, &x, &mut y),
            Residual::Given => conv.run_with_residual(cx, &x, &residual, &mut y),
            Residual::InPlace => {
                y = residual;
                conv.run_in_place(cx, &x, &mut y)
            }
        }
        .unwrap();
        if to == Layout::Nchw4 {
            let stored = [dims[0], dims[1].next_multiple_of(4), dims[2], dims[3]];
            let planes = to_nchw(y.as_slice(), to, stored);
            let mut spare = planes
                .chunks(dims[2] * dims[3])
                .enumerate()
                .filter(|(plane, _)| plane % stored[1] >= dims[1]);
            assert!(spare.all(|(_, plane)| plane.iter().all(|lane| lane.to_f32() == 0.0)), "{self:?}");
        }
        to_nchw(y.as_slice(), to, dims)
    }

    /// Checks every target, with inputs below 1. `rounding` is the relative error of storing a `T`.
    pub fn check_as<T: Float>(&self, rounding: f64) {
        let mut rng = fastrand::Rng::with_seed(self.input_dims().iter().sum::<usize>() as u64);
        let [x, w, residual] = [self.input_dims(), self.weight_dims(), self.output_dims()]
            .map(|dims| random::<T>(&mut rng, dims.iter().product()));
        let bias = random::<f32>(&mut rng, self.output_dims()[1]);
        let expected = self.reference(&widen(&x), &widen(&w), &widen(&bias), &widen(&residual));
        for mut cx in contexts() {
            let conv = self.builder(&w, &bias).build(&cx).unwrap();
            assert_eq!(conv.uses_winograd(), !self.direct_only, "{self:?}");
            let output = widen(&self.run(&mut cx, &conv, &x, &residual));
            for (index, (got, Expected { sum, terms, weights })) in
                output.into_iter().zip(&expected).enumerate()
            {
                let want = self.activation.1(*sum);
                let bound = if self.direct_only { DIRECT_BOUND * terms } else { WINOGRAD_BOUND * weights };
                let fits = (got - want).abs() <= bound + rounding * want.abs().max(1e-4);
                assert!(fits, "{got} for {want} at {index} on {}: {self:?}", cx.target());
            }
        }
    }

    pub fn check(&self) {
        self.check_as::<f32>(3e-7);
    }

    /// Draws the settings that do not concern the shape.
    pub fn varied(self, rng: &mut fastrand::Rng) -> Self {
        let layout = LAYOUTS[rng.usize(..3)];
        Self {
            layouts: [if rng.u8(..4) == 0 { LAYOUTS[rng.usize(..3)] } else { layout }, layout],
            residual: [Residual::None, Residual::Given, Residual::InPlace][rng.usize(..3)],
            activation: ACTIVATIONS[rng.usize(..4)],
            ..self
        }
    }
}
