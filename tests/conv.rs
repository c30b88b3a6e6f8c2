//! Dense and grouped convolution against a naive float64 reference.

mod common;

use common::{LAYOUTS, contexts, from_nchw, poisoned, random, to_nchw, widen};
use kernlet::half::{bf16, f16};
use kernlet::ops::{Activation, BatchNorm, Conv2d, Conv2dBuilder, Padding, fold_batch_norm};
use kernlet::{Context, ErrorKind, Float, Layout, Tensor, TensorRef};

/// The documented bound on Winograd's error, as a share of `Σ|w| * max|x|`.
const WINOGRAD_BOUND: f64 = 1e-5;
/// The bound on a direct sum's error, as a share of the sum of its terms' magnitudes.
const DIRECT_BOUND: f64 = 1e-6;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Residual {
    None,
    Given,
    InPlace,
}

#[derive(Clone, Copy, Debug)]
struct Case {
    batch: usize,
    groups: usize,
    /// Input and output channels of one group.
    channels: [usize; 2],
    input: [usize; 2],
    window: [usize; 2],
    stride: [usize; 2],
    dilation: [usize; 2],
    padding: [usize; 4],
    layouts: [Layout; 2],
    residual: Residual,
    activation: (Activation, fn(f64) -> f64),
    direct_only: bool,
    hint: Option<[usize; 2]>,
}

const ACTIVATIONS: [(Activation, fn(f64) -> f64); 4] = [
    (Activation::none(), |x| x),
    (Activation::relu(), |x| x.max(0.0)),
    (Activation::clamp(-0.5, 1.5), |x| x.clamp(-0.5, 1.5)),
    (Activation::sigmoid(), |x| 1.0 / (1.0 + (-x).exp())),
];

const BASE: Case = Case {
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

const WINOGRAD: Case = Case { window: [3, 3], padding: [1; 4], direct_only: false, ..BASE };

/// An expected output before the activation, and the magnitudes that bound its error.
struct Expected {
    sum: f64,
    terms: f64,
    weights: f64,
}

impl Case {
    fn input_dims(&self) -> [usize; 4] {
        [self.batch, self.groups * self.channels[0], self.input[0], self.input[1]]
    }

    fn output_dims(&self) -> [usize; 4] {
        let [height, width] = [0, 1].map(|axis| {
            let padded = self.padding[axis] + self.input[axis] + self.padding[axis + 2];
            (padded - (self.window[axis] - 1) * self.dilation[axis] - 1) / self.stride[axis] + 1
        });
        [self.batch, self.groups * self.channels[1], height, width]
    }

    fn weight_dims(&self) -> [usize; 4] {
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

    fn builder<'a, W: Float>(&self, weights: &'a [W], bias: &'a [f32]) -> Conv2dBuilder<'a> {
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
    fn run<T: Float>(&self, cx: &mut Context, conv: &Conv2d, x: &[T], residual: &[T]) -> Vec<T> {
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
    fn check_as<T: Float>(&self, rounding: f64) {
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

    fn check(&self) {
        self.check_as::<f32>(3e-7);
    }

    /// Draws the settings that do not concern the shape.
    fn varied(self, rng: &mut fastrand::Rng) -> Self {
        let layout = LAYOUTS[rng.usize(..3)];
        Self {
            layouts: [if rng.u8(..4) == 0 { LAYOUTS[rng.usize(..3)] } else { layout }, layout],
            residual: [Residual::None, Residual::Given, Residual::InPlace][rng.usize(..3)],
            activation: ACTIVATIONS[rng.usize(..4)],
            ..self
        }
    }
}

#[test]
fn every_remainder_of_the_tile() {
    let mut rng = fastrand::Rng::with_seed(1);
    for outputs in (1..=66).chain([79, 80, 96, 129, 144]) {
        for inputs in [3, 40] {
            let case = Case { channels: [inputs, outputs], input: [1, 1 + outputs % 19], ..BASE };
            case.check();
            case.varied(&mut rng).check();
        }
    }
    for pixels in (1..=50).chain([97, 200]) {
        for outputs in [16, 24, 48, 64] {
            Case { channels: [18, outputs], input: [1, pixels], ..BASE }.varied(&mut rng).check();
        }
    }
}

#[test]
fn any_window_stride_dilation_padding_and_groups() {
    let mut rng = fastrand::Rng::with_seed(2);
    for _ in 0..400 {
        let mut pair = |range: std::ops::Range<usize>| [rng.usize(range.clone()), rng.usize(range)];
        let (window, stride, dilation, extra) = (pair(1..5), pair(1..4), pair(1..3), pair(0..9));
        let (channels, [top, left], [bottom, right]) = (pair(2..19), pair(0..5), pair(0..5));
        let padding = [top, left, bottom, right];
        let input = [0, 1].map(|axis| {
            ((window[axis] - 1) * dilation[axis] + 1 + extra[axis])
                .saturating_sub(padding[axis] + padding[axis + 2])
        });
        let (batch, groups) = (rng.usize(1..3), rng.usize(1..4));
        Case { batch, groups, channels, input, window, stride, dilation, padding, ..BASE }
            .varied(&mut rng)
            .check();
    }
}

#[test]
fn deep_sums_large_weights_and_several_bands() {
    let mut rng = fastrand::Rng::with_seed(3);
    let cases = [
        Case { channels: [1100, 100], input: [3, 5], ..BASE },
        Case { channels: [1030, 24], input: [3, 3], ..BASE },
        Case { channels: [130, 90], input: [5, 4], window: [3, 3], padding: [1; 4], ..BASE },
        Case {
            channels: [3, 20],
            input: [150, 130],
            window: [3, 3],
            stride: [2, 2],
            padding: [1; 4],
            ..BASE
        },
        Case { channels: [10, 6], input: [2, 9000], window: [1, 3], padding: [0, 1, 0, 1], ..BASE },
        Case { channels: [12, 12], input: [75, 70], ..BASE },
        Case { channels: [2, 5], input: [12, 12], window: [9, 9], padding: [4; 4], ..BASE },
    ];
    for case in cases {
        for layout in LAYOUTS {
            Case { layouts: [layout; 2], ..case.varied(&mut rng) }.check();
        }
    }
}

#[test]
fn winograd_stays_within_its_bound() {
    let mut rng = fastrand::Rng::with_seed(4);
    for _ in 0..40 {
        let padding = [(); 4].map(|()| rng.usize(0..3));
        let (channels, input) =
            ([rng.usize(16..40), rng.usize(26..70)], [rng.usize(3..15), rng.usize(3..15)]);
        let (batch, groups) = (rng.usize(1..3), rng.usize(1..3));
        Case { batch, groups, channels, input, padding, ..WINOGRAD }.varied(&mut rng).check();
    }
    for layout in LAYOUTS {
        Case { channels: [16, 16], input: [70, 50], layouts: [layout; 2], ..WINOGRAD.varied(&mut rng) }
            .check();
    }
    for (dilation, input) in [([2, 2], [13, 18]), ([1, 3], [9, 8]), ([4, 2], [3, 21])] {
        let padding = [dilation[0] + 1, dilation[1] - 1, dilation[0], 2];
        Case { channels: [32, 35], input, dilation, padding, ..WINOGRAD }.varied(&mut rng).check();
    }
    // Deep layers, with compact and with expanded weights.
    for (input, hint) in [([7, 7], [7, 7]), ([17, 14], [7, 7]), ([9, 6], [56, 56])] {
        Case { channels: [75, 83], input, hint: Some(hint), ..WINOGRAD }.varied(&mut rng).check();
    }
}

#[test]
fn compact_and_expanded_winograd_weights_give_the_same_values() {
    let (case, mut rng) =
        (Case { channels: [100, 70], input: [9, 14], ..WINOGRAD }, fastrand::Rng::with_seed(7));
    let [x, w, bias] = [100 * 9 * 14, 100 * 70 * 9, 70].map(|len| random::<f32>(&mut rng, len));
    for mut cx in contexts() {
        let [compact, expanded] = [[7, 7], [56, 56]].map(|hint| {
            let conv = case.builder(&w, &bias).input_size_hint(hint).build(&cx).unwrap();
            case.run(&mut cx, &conv, &x, &x)
        });
        assert!(compact == expanded, "on {}", cx.target());
    }
}

#[test]
fn pointwise_planes_of_every_length() {
    let mut rng = fastrand::Rng::with_seed(8);
    let planes = (1..=70).map(|width| ([5, 1 + width], [1 + width % 2, width], 1 + width % 3));
    for (channels, input, groups) in planes.chain([([600, 70], [8, 8], 1), ([20, 9], [61, 67], 1)]) {
        Case { channels, input, groups, layouts: [Layout::Nchw; 2], ..BASE.varied(&mut rng) }.check();
    }
}

#[test]
fn half_types_accumulate_in_f32() {
    let mut rng = fastrand::Rng::with_seed(5);
    let strided =
        Case { channels: [7, 21], input: [9, 8], window: [3, 2], stride: [2, 1], padding: [1; 4], ..BASE };
    for case in [strided, Case { channels: [600, 9], ..BASE }, Case { channels: [32, 32], ..WINOGRAD }] {
        for _ in 0..6 {
            case.varied(&mut rng).check_as::<f16>(1.0 / 2048.0);
            case.varied(&mut rng).check_as::<bf16>(1.0 / 256.0);
        }
    }
}

#[test]
fn channel_ranges_and_reversed_axes_give_the_same_values() {
    let mut rng = fastrand::Rng::with_seed(6);
    for case in [Case { channels: [16, 32], ..BASE }, Case { channels: [16, 32], ..WINOGRAD }] {
        let (w, bias) = (random::<f32>(&mut rng, case.weight_dims().iter().product()), random(&mut rng, 32));
        let (wide, residual) = (random::<f32>(&mut rng, 25 * 21), random::<f32>(&mut rng, 25 * 32));
        let mirrored = TensorRef::with_strides(&wide, &[1, 5, 5, 21], &[0, -105, -21, 1]).unwrap();
        let x = mirrored.narrow(3, 3..19).unwrap();
        let residual = TensorRef::new(&residual, &[1, 5, 5, 32]).unwrap();
        for mut cx in contexts() {
            let conv = case.builder(&w, &bias).build(&cx).unwrap();
            let mut dense = poisoned(&[1, 5, 5, 32]);
            conv.run_with_residual(
                &mut cx,
                &Tensor::from_slice(&x.to_vec(), x.shape()).unwrap(),
                residual,
                &mut dense,
            )
            .unwrap();

            let mut joined = poisoned::<f32>(&[1, 5, 5, 39]);
            conv.run_with_residual(&mut cx, x, residual, joined.view_mut().narrow(3, 5..37).unwrap())
                .unwrap();
            assert_eq!(joined.view().narrow(3, 5..37).unwrap().to_vec(), dense.as_slice());
            assert_eq!(joined.as_slice().iter().filter(|value| value.is_nan()).count(), 25 * 7);
        }
    }
}

#[test]
fn direct_convolution_keeps_a_nan_within_its_windows() {
    let case =
        Case { channels: [32, 32], input: [8, 8], direct_only: true, activation: ACTIVATIONS[1], ..WINOGRAD };
    let (w, bias, mut x) = (vec![1.0f32; 32 * 32 * 9], [0.0; 32], vec![1.0f32; 32 * 64]);
    x[4 * 8 + 4] = f32::NAN;
    for mut cx in contexts() {
        let y = case.run(&mut cx, &case.builder(&w, &bias).build(&Context::new()).unwrap(), &x, &x);
        assert_eq!(y.iter().filter(|value| value.is_nan()).count(), 32 * 9);
    }
}

#[test]
fn scratch_does_not_grow_with_the_image() {
    for (case, layout) in [(WINOGRAD, Layout::Nhwc), (WINOGRAD, Layout::Nchw), (BASE, Layout::Nchw)] {
        let case = Case { channels: [16, 16], layouts: [layout; 2], ..case };
        let (w, bias) = (vec![0.0f32; case.weight_dims().iter().product()], [0.0; 16]);
        let mut cx = Context::new();
        let conv = case.builder(&w, &bias).build(&cx).unwrap();
        for [height, width] in [[300, 300], [4, 20_000], [20_000, 4]] {
            let x = Tensor::<f32>::zeros(&layout.shape([1, 16, height, width]).unwrap()).unwrap();
            conv.run(&mut cx, &x, &mut x.clone()).unwrap();
            assert!(cx.scratch_bytes() < 1 << 20, "{} bytes for {height}x{width}", cx.scratch_bytes());
        }
    }
}

#[test]
fn same_padding_puts_the_odd_one_on_its_side() {
    let weights = TensorRef::new(&[1.0f32, 10.0], &[1, 1, 1, 2]).unwrap();
    let x = TensorRef::new(&[1.0f32, 2.0, 3.0], &[1, 1, 1, 3]).unwrap();
    for (padding, expected) in
        [(Padding::same_upper(), [21.0, 32.0, 3.0]), (Padding::same_lower(), [10.0, 21.0, 32.0])]
    {
        for mut cx in contexts() {
            let mut y = poisoned(x.shape());
            Conv2d::builder(weights).padding(padding).build(&cx).unwrap().run(&mut cx, x, &mut y).unwrap();
            assert_eq!(y.as_slice(), expected);
        }
    }
}

#[test]
fn folded_batch_norm_normalises_the_output() {
    let mut rng = fastrand::Rng::with_seed(7);
    let case = Case { channels: [3, 2], input: [1, 1], ..BASE };
    let (mut w, mut bias, x) = (random::<f32>(&mut rng, 6), random(&mut rng, 2), random::<f32>(&mut rng, 3));
    let mut cx = Context::new();
    let mut run = |w: &[f32], bias: &[f32]| {
        case.run(&mut cx, &case.builder(w, bias).build(&Context::new()).unwrap(), &x, &[])
    };
    let plain = run(&w, &bias);
    fold_batch_norm(
        &mut w,
        &mut bias,
        BatchNorm::new(&[2.0, -1.0], &[0.5, 0.0], &[1.0, 2.0], &[3.0, 15.0], 1.0),
    )
    .unwrap();
    let expected = [2.0 * (plain[0] - 1.0) / 2.0 + 0.5, -(plain[1] - 2.0) / 4.0];
    approx::assert_abs_diff_eq!(run(&w, &bias)[..], expected[..], epsilon = 1e-6);

    let (before, negative) = (w.clone(), BatchNorm::new(&[2.0; 2], &[0.0; 2], &[0.0; 2], &[1.0, -1.0], 0.0));
    assert_eq!(fold_batch_norm(&mut w, &mut bias, negative).unwrap_err().kind(), ErrorKind::Argument);
    assert_eq!(w, before);
}

#[test]
fn mistakes_are_named() {
    let mut cx = Context::new();
    let weights = Tensor::<f32>::zeros(&[6, 2, 3, 3]).unwrap();
    let builder = || Conv2d::builder(&weights);
    for (builder, cause) in [
        (builder().groups(4), "groups is 4"),
        (builder().groups(0), "groups is 0"),
        (builder().stride([1, 0]), "stride is [1, 0]"),
        (builder().dilation([usize::MAX, 1]), "dilation"),
        (builder().padding(Padding::all(usize::MAX)), "padding"),
        (builder().bias(&[0.0f32; 5]), "bias has shape [5]"),
        (Conv2d::builder(&[0.0f32; 9]), "weights have shape [9]"),
    ] {
        let message = builder.build(&cx).unwrap_err().to_string();
        assert!(message.starts_with("Conv2d: ") && message.contains(cause), "{message}");
    }

    let conv = builder().build(&cx).unwrap();
    let mut y = poisoned::<f32>(&[1, 6, 2, 2]);
    for (shape, cause) in [
        (&[1, 3, 4, 4][..], "3 channels"),
        (&[2, 4, 4], "NCHW needs"),
        (&[1, 2, 2, 4], "does not fit"),
        (&[1, 2, 5, 4], "must have [1, 6, 3, 2]"),
    ] {
        let message = conv.run(&mut cx, &Tensor::zeros(shape).unwrap(), &mut y).unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
    assert!(y.as_slice().iter().all(|value| value.is_nan()));
    conv.run(&mut cx, &poisoned::<f32>(&[0, 2, 4, 4]), &mut poisoned(&[0, 6, 2, 2])).unwrap();
}
