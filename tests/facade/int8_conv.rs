//! Convolution of bytes against plain loops, on every target, with dot products and without.

use fastrand::Rng;
use kernlet::half::f16;
use kernlet::ops::int8::{Byte, Conv1d, Conv2d, ConvBuilder, Quantization};
use kernlet::ops::{self, Activation, Padding};
use kernlet::{Context, Extension, Item, Layout, Tensor, TensorRef};

use crate::common::{self, LAYOUTS, places};

const INPUT_SCALE: f32 = 0.02;

fn contexts() -> impl Iterator<Item = Context> {
    common::contexts().flat_map(|cx| {
        [Context::new().with_target(cx.target()).unwrap().without_extension(Extension::DotProduct), cx]
    })
}

/// A byte that tests can draw.
trait Drawn: Byte + TryFrom<i32> {
    const LOWEST: i32;

    fn saturating(value: i32) -> Self {
        Self::try_from(value.clamp(Self::LOWEST, Self::LOWEST + 255)).ok().unwrap()
    }

    fn draw(rng: &mut Rng, len: usize) -> Vec<Self> {
        (0..len).map(|_| Self::saturating(Self::LOWEST + rng.i32(0..256))).collect()
    }
}

impl Drawn for u8 {
    const LOWEST: i32 = 0;
}

impl Drawn for i8 {
    const LOWEST: i32 = -128;
}

/// A layer on one image. Pairs hold the height, then the width.
#[derive(Clone, Copy, Debug)]
struct Case {
    groups: usize,
    /// The inputs and outputs of a group.
    channels: [usize; 2],
    size: [usize; 2],
    window: [usize; 2],
    stride: [usize; 2],
    dilation: [usize; 2],
    padding: [usize; 2],
    layouts: [Layout; 2],
}

impl Case {
    fn plain(channels: [usize; 2], size: [usize; 2], window: usize) -> Self {
        let (window, padding, layouts) = ([window; 2], [window / 2; 2], [Layout::Nhwc; 2]);
        Self { groups: 1, channels, size, window, stride: [1; 2], dilation: [1; 2], padding, layouts }
    }

    fn draw(rng: &mut Rng) -> Self {
        let groups = rng.choice([1, 1, 1, 2, 6]).unwrap();
        let channels = match groups {
            1 => [rng.choice([1, 3, 4, 6, 20, 64, 67]), rng.choice([1, 7, 16, 24, 32, 40, 64, 83])],
            _ => [rng.choice([1, 3, 8]), rng.choice([2, 4, 19])],
        };
        let [window, stride, dilation, padding] =
            [1..4, 1..4, 1..3, 0..3].map(|all| [rng.usize(all.clone()), rng.usize(all)]);
        let size = [0, 1].map(|axis| (window[axis] - 1) * dilation[axis] + rng.usize(1..6));
        let layouts = [(); 2].map(|()| if rng.bool() { Layout::Nhwc } else { rng.choice(LAYOUTS).unwrap() });
        Self {
            groups,
            channels: channels.map(Option::unwrap),
            size,
            window,
            stride,
            dilation,
            padding,
            layouts,
        }
    }

    /// The input's and the output's, as NCHW.
    fn dims(&self) -> [[usize; 4]; 2] {
        let [height, width] = [0, 1].map(|axis| {
            let extent = (self.window[axis] - 1) * self.dilation[axis] + 1;
            (self.size[axis] + 2 * self.padding[axis] - extent) / self.stride[axis] + 1
        });
        let [inputs, outputs] = self.channels.map(|channels| channels * self.groups);
        [[1, inputs, self.size[0], self.size[1]], [1, outputs, height, width]]
    }

    /// A tensor for the input or, on `side` 1, for the output, from its values in NCHW order.
    fn tensor<T: Item>(&self, side: usize, values: &[T]) -> Tensor<T> {
        let (layout, dims @ [batch, channels, height, width]) = (self.layouts[side], self.dims()[side]);
        let mut tensor = match layout {
            Layout::Nhwc => Tensor::zeros(&[batch, height, width, channels]),
            Layout::Nchw4 => Tensor::zeros(&[batch, channels.div_ceil(4), height, width, 4]),
            _ => Tensor::zeros(&dims),
        }
        .unwrap();
        places(layout, dims).zip(values).for_each(|(place, value)| tensor.as_mut_slice()[place] = *value);
        tensor
    }
}

struct Layer<W> {
    case: Case,
    weights: Vec<W>,
    zero_points: Vec<W>,
    scales: Vec<f32>,
    bias: Vec<i32>,
}

impl<W: Drawn> Layer<W> {
    fn draw(rng: &mut Rng, case: Case) -> Self {
        let (outputs, depth) = (case.dims()[1][1], case.channels[0] * case.window[0] * case.window[1]);
        let symmetric = vec![W::saturating(W::LOWEST + 128); outputs];
        let mut weights = W::draw(rng, outputs * depth);
        // AVX2 multiplies such small weights as bytes.
        if rng.u8(..3) == 0 {
            weights.fill_with(|| W::saturating(W::LOWEST + 128 + rng.i32(-64..=64)));
        }
        Self {
            case,
            weights,
            zero_points: if rng.bool() { symmetric } else { W::draw(rng, outputs) },
            scales: (0..outputs).map(|_| (0.5 + rng.f32()) * 0.01 / (depth as f32).sqrt()).collect(),
            bias: (0..outputs).map(|_| rng.i32(-9999..9999)).collect(),
        }
    }

    fn builder(&self) -> ConvBuilder<'_, W, 2> {
        let Case { groups, channels, window, stride, dilation, padding, layouts, .. } = self.case;
        Conv2d::builder(
            TensorRef::new(&self.weights, &[self.bias.len(), channels[0], window[0], window[1]]).unwrap(),
        )
        .scales(&self.scales[..])
        .zero_points(&self.zero_points[..])
        .bias(&self.bias[..])
        .groups(groups)
        .stride(stride)
        .dilation(dilation)
        .padding(Padding::sides(padding, padding))
        .layout(layouts[0])
        .output_layout(layouts[1])
    }

    fn sums<T: Byte>(&self, input: &[T], zero_point: T) -> Vec<i32> {
        let Case { channels: [inputs, per_group], size, window, stride, dilation, padding, .. } = self.case;
        let ([_, outputs, height, width], taps) = (self.case.dims()[1], window[0] * window[1]);
        let sum = |output: usize, pixel: [usize; 2]| {
            let mut sum = self.bias[output];
            for tap in 0..taps {
                let [y, x] = [(0, tap / window[1]), (1, tap % window[1])].map(|(axis, tap)| {
                    (pixel[axis] * stride[axis] + tap * dilation[axis]).wrapping_sub(padding[axis])
                });
                for channel in (0..inputs).filter(|_| y < size[0] && x < size[1]) {
                    let value = input[((output / per_group * inputs + channel) * size[0] + y) * size[1] + x];
                    let weight = self.weights[(output * inputs + channel) * taps + tap];
                    sum += (value.into() - zero_point.into())
                        * (weight.into() - self.zero_points[output].into());
                }
            }
            sum
        };
        (0..outputs * height * width)
            .map(|at| sum(at / width / height, [at / width % height, at % width]))
            .collect()
    }
}

/// Runs a drawn layer into sums, into bytes and into floats.
fn check<T: Drawn, W: Drawn>(rng: &mut Rng, case: Case) {
    let (layer, [inputs, outputs]) =
        (Layer::<W>::draw(rng, case), case.dims().map(|dims| dims.iter().product()));
    let (values, terms, zero_points) = (T::draw(rng, inputs), T::draw(rng, outputs), T::draw(rng, 3));
    let [x, r, y] =
        [(INPUT_SCALE, 0), (0.01, 1), (0.03, 2)].map(|(scale, at)| Quantization::new(scale, zero_points[at]));
    let (input, residual, sums) =
        (case.tensor(0, &values), case.tensor(1, &terms), layer.sums(&values, x.zero_point()));
    let (channels, adds, biased) = (layer.bias.len(), rng.bool(), rng.u8(..3) == 0);
    let floor = if rng.bool() { 0.0 } else { f32::NEG_INFINITY };
    let float_bias = if biased { common::random::<f32>(rng, channels) } else { vec![0.0; channels] };
    let in_units_of = |unit: f32| {
        let values = (0..outputs).map(|at| {
            let (channel, steps) = (at / (outputs / channels), terms[at].into() - r.zero_point().into());
            sums[at] as f32 * (layer.scales[channel] * (INPUT_SCALE / unit))
                + float_bias[channel] * (1.0 / unit)
                + if adds { steps as f32 * (r.scale() / unit) } else { 0.0 }
        });
        values.map(|value| value.max(floor)).collect::<Vec<f32>>()
    };
    let byte = |steps: f32| T::saturating(steps.round_ties_even() as i32 + y.zero_point().into());
    let bytes: Vec<T> = in_units_of(y.scale()).into_iter().map(byte).collect();
    let (bytes, floats, sums) =
        (case.tensor(1, &bytes), case.tensor(1, &in_units_of(1.0)), case.tensor(1, &sums));

    for mut cx in contexts() {
        let mut output = Tensor::<i32>::zeros(sums.shape()).unwrap();
        layer.builder().build(&cx).unwrap().run(&mut cx, x.view(&input), output.view_mut()).unwrap();
        assert!(output.as_slice() == sums.as_slice(), "sums of {case:?} on {cx:?}");

        let builder =
            layer.builder().activation(if floor == 0.0 { Activation::relu() } else { Activation::none() });
        let conv = if biased { builder.float_bias(&float_bias[..]) } else { builder }.build(&cx).unwrap();
        let (mut quantized, mut scaled) =
            (Tensor::zeros(sums.shape()).unwrap(), common::poisoned::<f32>(sums.shape()));
        for output in [ops::int8::Output::from(y.view_mut(&mut quantized)), scaled.view_mut().into()] {
            match adds {
                true => conv.run_with_residual(&mut cx, x.view(&input), r.view(&residual), output).unwrap(),
                false => conv.run(&mut cx, x.view(&input), output).unwrap(),
            }
        }
        assert!(quantized.as_slice() == bytes.as_slice(), "bytes of {case:?} on {cx:?}");
        assert!(scaled.as_slice() == floats.as_slice(), "floats of {case:?} on {cx:?}");
    }
}

#[test]
fn drawn_layers_are_exact() {
    let rng = &mut Rng::with_seed(16);
    for _ in 0..40 {
        for check in [check::<u8, i8>, check::<i8, i8>, check::<u8, u8>] {
            let case = Case::draw(rng);
            check(rng, case);
        }
    }
}

#[test]
fn bands_blocks_and_deep_layers_are_exact() {
    let rng = &mut Rng::with_seed(17);
    let planar = |case| Case { layouts: [Layout::Nchw; 2], ..case };
    let strided = |case| Case { stride: [2; 2], ..case };
    for case in [
        planar(Case::plain([3, 2], [150, 140], 3)),
        strided(planar(Case::plain([130, 3], [70, 60], 1))),
        Case::plain([260, 2], [1, 1500], 3),
        Case::plain([64, 24], [15, 15], 1),
        Case::plain([16, 16], [6, 9], 3),
        Case::plain([132, 70], [7, 9], 3),
    ] {
        check::<u8, i8>(rng, case);
        check::<i8, u8>(rng, case);
    }
}

#[test]
fn tiles_of_every_width_finish_their_bytes_exactly() {
    let rng = &mut Rng::with_seed(19);
    for outputs in [3, 8, 16, 21, 32, 43, 64, 70] {
        // These are too few pixels to be finished in tiles, just enough, and several blocks.
        for (inputs, size) in [(8, [1, 41]), (8, [6, 7]), (64, [1, 43]), (64, [5, 9]), (4, [31, 29])] {
            for check in [check::<u8, i8>, check::<i8, i8>].repeat(2) {
                check(rng, Case::plain([inputs, outputs], size, 1));
            }
        }
    }
}

#[test]
fn winograds_algorithm_is_exact() {
    let rng = &mut Rng::with_seed(20);
    for case in [
        Case::plain([16, 8], [8, 8], 3),
        Case::plain([18, 19], [13, 10], 3),
        Case::plain([200, 40], [7, 7], 3),
        Case::plain([24, 17], [7, 250], 3),
        Case::plain([24, 17], [67, 15], 3),
        Case { groups: 3, ..Case::plain([22, 12], [11, 12], 3) },
        Case { groups: 8, ..Case::plain([16, 2], [12, 12], 3) },
        Case {
            padding: [0, 2],
            layouts: [Layout::Nchw, Layout::Nchw4],
            ..Case::plain([32, 21], [33, 30], 3)
        },
        Case { padding: [19, 1], ..Case::plain([16, 16], [2, 60], 3) },
    ] {
        check::<u8, i8>(rng, case);
        check::<i8, u8>(rng, case);
    }
}

/// The algorithm keeps 26 bits of a sum. With these weights, 114 channels just fit.
#[test]
fn sums_too_large_for_winograds_algorithm_are_computed_directly() {
    for (channels, transforms) in [(114, true), (116, false)] {
        let (weights, input) = (vec![-128i8; 16 * channels * 9], vec![255u8; 100 * channels]);
        for mut cx in contexts().filter(|cx| !cx.uses_extension(Extension::DotProduct)) {
            let builder = Conv2d::builder(TensorRef::new(&weights, &[16, channels, 3, 3]).unwrap());
            let input =
                Quantization::new(1.0, 0).view(TensorRef::new(&input, &[1, 10, 10, channels]).unwrap());
            let mut sums = Tensor::<i32>::zeros(&[1, 8, 8, 16]).unwrap();
            builder.layout(Layout::Nhwc).build(&cx).unwrap().run(&mut cx, input, sums.view_mut()).unwrap();
            assert_eq!(sums.as_slice(), [-128 * 255 * 9 * channels as i32; 64 * 16]);
            assert_eq!(format!("{cx:?}").contains("Winograd"), transforms, "{cx:?}");
        }
    }
}

#[test]
fn the_largest_products_do_not_saturate() {
    let (weights, input) = (vec![-128i8; 20 * 1024], vec![255u8; 7 * 1024]);
    for mut cx in contexts() {
        let builder = Conv1d::builder(TensorRef::new(&weights, &[20, 1024, 1]).unwrap());
        let input = Quantization::new(1.0, 0).view(TensorRef::new(&input, &[1, 7, 1024]).unwrap());
        let mut sums = Tensor::<i32>::zeros(&[1, 7, 20]).unwrap();
        builder.layout(Layout::Nhwc).build(&cx).unwrap().run(&mut cx, input, sums.view_mut()).unwrap();
        assert_eq!(sums.as_slice(), [-128 * 255 * 1024; 7 * 20]);
    }
}

#[test]
fn halves_are_rounded_once_after_their_residual_and_activation() {
    let rng = &mut Rng::with_seed(18);
    let case = Case::plain([8, 21], [5, 6], 3);
    let (layer, input) = (Layer::<i8>::draw(rng, case), case.tensor(0, &u8::draw(rng, 8 * 30)));
    let (x, residual) =
        (Quantization::new(INPUT_SCALE, 100), case.tensor(1, &common::random::<f16>(rng, 21 * 30)));
    for mut cx in contexts() {
        let [mut plain, mut activated] = [(); 2].map(|()| common::poisoned::<f32>(residual.shape()));
        layer.builder().build(&cx).unwrap().run(&mut cx, x.view(&input), plain.view_mut()).unwrap();
        plain
            .as_mut_slice()
            .iter_mut()
            .zip(residual.as_slice())
            .for_each(|(sum, term)| *sum += term.to_f32());
        ops::hard_swish(&mut cx, &plain, &mut activated).unwrap();

        let conv = layer.builder().activation(Activation::hard_swish()).build(&cx).unwrap();
        let mut output = common::poisoned::<f16>(residual.shape());
        conv.run_with_residual(&mut cx, x.view(&input), residual.view(), output.view_mut()).unwrap();
        let expected: Vec<f16> = activated.as_slice().iter().map(|&value| f16::from_f32(value)).collect();
        assert_eq!(output.as_slice(), expected);
    }
}
