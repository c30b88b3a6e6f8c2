//! Depthwise convolution of bytes against plain loops, on every target, with dot products and without.

use fastrand::Rng;
use kernlet::ops::int8::{Conv2d, Quantization};
use kernlet::ops::{Activation, Padding};
use kernlet::{Context, Extension, Layout, Tensor, TensorRef};

use crate::common;
use crate::common::threaded;

/// What the channels that are not the layer's hold, before a call and after it.
const UNTOUCHED: i8 = 77;

fn contexts(threads: usize) -> impl Iterator<Item = Context> {
    common::contexts().flat_map(move |cx| {
        let new = || threaded(Context::new().with_target(cx.target()).unwrap(), threads);
        let without =
            cx.uses_extension(Extension::DotProduct).then(|| new().without_extension(Extension::DotProduct));
        without.into_iter().chain([new()])
    })
}

/// A layer on one NHWC image. Pairs hold the height, then the width.
#[derive(Clone, Copy, Debug)]
struct Case {
    channels: usize,
    multiplier: usize,
    size: [usize; 2],
    window: [usize; 2],
    stride: [usize; 2],
    dilation: [usize; 2],
    padding: [usize; 2],
    /// The channels of the input and of the output that belong to others.
    gaps: [usize; 2],
    threads: usize,
}

impl Case {
    fn plain(channels: usize, size: [usize; 2], window: usize) -> Self {
        let (window, padding, ones) = ([window; 2], [window / 2; 2], [1; 2]);
        Self {
            channels,
            multiplier: 1,
            size,
            window,
            stride: ones,
            dilation: ones,
            padding,
            gaps: [0; 2],
            threads: 1,
        }
    }

    fn draw(rng: &mut Rng) -> Self {
        let mut pair = |choices: &[usize]| [(); 2].map(|()| *rng.choice(choices).unwrap());
        let (window, stride, dilation) =
            (pair(&[1, 2, 3, 3, 4, 5]), pair(&[1, 1, 1, 2, 2, 7]), pair(&[1, 1, 1, 2, 9]));
        let (padding, gaps) = (pair(&[0, 1, 2, 6]), pair(&[0, 0, 0, 3]));
        let extent = |axis: usize| (window[axis] - 1) * dilation[axis] + 1;
        let size =
            [0, 1].map(|axis| extent(axis).saturating_sub(2 * padding[axis]) + rng.usize(1..[7, 12][axis]));
        let multiplier = rng.choice([1, 1, 1, 1, 2, 3]).unwrap();
        let channels = rng.choice([1, 3, 8, 16, 24, 32, 48, 64, 67]).unwrap();
        Self { channels, multiplier, size, window, stride, dilation, padding, gaps, threads: 1 }
    }

    fn output_size(&self) -> [usize; 2] {
        let extent = |axis: usize| (self.window[axis] - 1) * self.dilation[axis] + 1;
        [0, 1].map(|axis| (self.size[axis] + 2 * self.padding[axis] - extent(axis)) / self.stride[axis] + 1)
    }

    /// The sums of products, for inputs and weights whose zero points are taken off.
    fn sums(&self, input: &[i32], weights: &[i32], bias: &[i32]) -> Vec<i32> {
        let Self { size, window, stride, dilation, padding, .. } = *self;
        let ([height, width], taps) = (self.output_size(), window[0] * window[1]);
        let mut sums = bias.repeat(height * width);
        for (pixel, sums) in sums.chunks_mut(bias.len()).enumerate() {
            for tap in 0..taps {
                let y = (pixel / width * stride[0] + tap / window[1] * dilation[0]).wrapping_sub(padding[0]);
                let x = (pixel % width * stride[1] + tap % window[1] * dilation[1]).wrapping_sub(padding[1]);
                if y < size[0] && x < size[1] {
                    let input = &input[(y * size[1] + x) * (self.channels + self.gaps[0])..];
                    for (channel, sum) in sums.iter_mut().enumerate() {
                        *sum += input[channel / self.multiplier] * weights[channel * taps + tap];
                    }
                }
            }
        }
        sums
    }
}

/// Runs a drawn layer into sums and into bytes.
fn check(rng: &mut Rng, case: Case) {
    let Case { channels, size, window, gaps, .. } = case;
    let (outputs, taps, [height, width]) =
        (channels * case.multiplier, window[0] * window[1], case.output_size());
    let is_symmetric = rng.u8(0..4) > 0;
    let mut bytes = |len: usize| (0..len).map(|_| rng.i8(..)).collect::<Vec<_>>();
    let input_shape = [1, size[0], size[1], channels + gaps[0]];
    let (input, weights, ends) = (bytes(input_shape.iter().product()), bytes(outputs * taps), bytes(2));
    let zero_points = if is_symmetric { vec![0; outputs] } else { bytes(outputs) };
    let bias: Vec<_> = (0..outputs).map(|_| rng.i32(-9999..9999)).collect();
    // The larger scales take sums beyond what a rounded `i32` holds.
    let largest = rng.choice([0.01, 0.01, 0.01, 1e6]).unwrap();
    let scales: Vec<_> = (0..outputs).map(|_| rng.f32() * largest).collect();
    let (x, y) = (Quantization::new(0.25, ends[0]), Quantization::new(0.5, ends[1]));

    let steps: Vec<_> = input.iter().map(|&byte| i32::from(byte) - i32::from(ends[0])).collect();
    let factors =
        weights.iter().enumerate().map(|(at, &byte)| i32::from(byte) - i32::from(zero_points[at / taps]));
    let sums = case.sums(&steps, &factors.collect::<Vec<_>>(), &bias);
    let byte = |(sum, scale): (&i32, &f32)| {
        ((*sum as f32 * (scale * 0.5)).round_ties_even().clamp(-60.0, 90.0) + f32::from(ends[1])) as i8
    };
    let pixels =
        sums.chunks(outputs).map(|sums| sums.iter().zip(&scales).map(byte).chain(vec![UNTOUCHED; gaps[1]]));
    let expected: Vec<_> = pixels.flatten().collect();

    let input = x.view(TensorRef::new(&input, &input_shape).unwrap().narrow(3, 0..channels).unwrap());
    let builder = || {
        Conv2d::builder(TensorRef::new(&weights, &[outputs, 1, window[0], window[1]]).unwrap())
            .scales(&scales)
            .zero_points(&zero_points)
            .bias(&bias)
            .groups(channels)
            .stride(case.stride)
            .dilation(case.dilation)
            .padding(Padding::symmetric(case.padding))
            .layout(Layout::Nhwc)
    };
    for mut cx in contexts(case.threads) {
        let mut output = Tensor::<i32>::zeros(&[1, height, width, outputs]).unwrap();
        builder().build(&cx).unwrap().run(&mut cx, input, output.view_mut()).unwrap();
        assert!(output.as_slice() == sums, "sums of {case:?} on {cx:?}");

        let mut output = Tensor::zeros(&[1, height, width, outputs + gaps[1]]).unwrap();
        output.as_mut_slice().fill(UNTOUCHED);
        let conv = builder().activation(Activation::clamp(-30.0, 45.0)).build(&cx).unwrap();
        conv.run(&mut cx, input, y.view_mut(output.view_mut().narrow(3, 0..outputs).unwrap())).unwrap();
        assert!(output.as_slice() == expected, "bytes of {case:?} on {cx:?}");
    }
}

#[test]
fn drawn_layers_are_exact() {
    let rng = &mut Rng::with_seed(16);
    for _ in 0..200 {
        let case = Case::draw(rng);
        check(rng, case);
    }
}

#[test]
fn strips_pieces_and_blocks_are_exact() {
    let rng = &mut Rng::with_seed(17);
    for case in [
        Case::plain(144, [3, 61], 3),
        Case::plain(3, [2, 3000], 3),
        Case::plain(700, [3, 4], 5),
        Case::plain(20, [9, 9], 9),
        Case { stride: [2; 2], ..Case::plain(20, [19, 5], 7) },
        Case { stride: [2; 2], ..Case::plain(96, [11, 75], 3) },
        Case { dilation: [2, 400], padding: [2, 400], ..Case::plain(16, [5, 420], 3) },
        Case { threads: 3, ..Case::plain(40, [40, 50], 3) },
        Case { threads: 3, multiplier: 3, ..Case::plain(900, [2, 9], 3) },
    ] {
        check(rng, case);
    }
}

#[test]
fn the_largest_products_do_not_saturate() {
    let (weights, input) = ([-128i8; 70 * 49], [255u8; 49 * 70]);
    for mut cx in contexts(1) {
        let builder = Conv2d::builder(TensorRef::new(&weights, &[70, 1, 7, 7]).unwrap()).groups(70);
        let input = Quantization::new(1.0, 0).view(TensorRef::new(&input, &[1, 7, 7, 70]).unwrap());
        let mut sums = Tensor::<i32>::zeros(&[1, 1, 1, 70]).unwrap();
        builder.layout(Layout::Nhwc).build(&cx).unwrap().run(&mut cx, input, sums.view_mut()).unwrap();
        assert_eq!(sums.as_slice(), [-128 * 255 * 49; 70]);
    }
}
