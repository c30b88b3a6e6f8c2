//! The error bound of Winograd's algorithm, held to the inputs of each patch or tile.

use kernlet::ops::Conv2d;
use kernlet::{Layout, Tensor};

use crate::common::contexts;
use crate::kernels::last_kernel;
use crate::operators::Operator;
use crate::operators::conv::Conv;
use crate::rng::Rng;

const OUTPUTS: usize = 64;
/// The height and width of the output: two patches each way.
const SIDE: usize = 8;

/// A window without padding, and the fewest channels with which it uses Winograd's algorithm.
#[derive(Clone, Copy, Debug)]
struct Form {
    window: [usize; 2],
    stride: usize,
    channels: usize,
}

/// Both axes, and along one axis each number of points, several pieces, and stride 2.
const FORMS: [Form; 7] = [
    Form { window: [3, 3], stride: 1, channels: 16 },
    Form { window: [1, 3], stride: 1, channels: 96 },
    Form { window: [4, 1], stride: 1, channels: 64 },
    Form { window: [1, 5], stride: 1, channels: 48 },
    Form { window: [1, 11], stride: 1, channels: 32 },
    Form { window: [5, 5], stride: 1, channels: 16 },
    Form { window: [3, 3], stride: 2, channels: 256 },
];

impl Form {
    /// The inputs under `outputs` adjacent windows along `axis`.
    fn span(self, axis: usize, outputs: usize) -> usize {
        (outputs - 1) * self.stride + self.window[axis]
    }

    /// A plane whose magnitude grows ten thousandfold from corner to corner.
    fn plane(self, rng: &mut Rng) -> Vec<f32> {
        let [height, width] = [0, 1].map(|axis| self.span(axis, SIDE));
        let growth = |at: usize| 1e4f32.powf((at / width + at % width) as f32 / (height + width - 2) as f32);
        (0..height * width).map(|at| (rng.f32() * 2.0 - 1.0) * growth(at)).collect()
    }

    /// The largest error of any target, as a share of `Σ|w| * max|x|` over its filter and its patch or tile.
    ///
    /// `weight` is given an output channel and a tap, and `input` a channel and a pixel.
    fn worst_share(
        self,
        mut weight: impl FnMut(usize, usize) -> f32,
        mut input: impl FnMut(usize, usize) -> f32,
    ) -> f64 {
        let (Self { window: window @ [rows, columns], stride, channels }, size) =
            (self, [0, 1].map(|axis| self.span(axis, SIDE)));
        let (taps, pixels) = (rows * columns, size[0] * size[1]);
        let weights = Tensor::from_fn(&[OUTPUTS, channels, rows, columns], |at| {
            weight(at / taps / channels, at % taps)
        })
        .unwrap();
        let x =
            Tensor::from_fn(&[1, channels, size[0], size[1]], |at| input(at / pixels, at % pixels)).unwrap();
        let call = Conv {
            layouts: [Layout::Nchw; 2],
            channels: [channels, OUTPUTS],
            input: size,
            window,
            stride: [stride; 2],
            padding: [0; 4],
            ..Conv::WINOGRAD
        };
        let operands = [x.as_slice().to_vec(), weights.as_slice().to_vec(), vec![0.0; OUTPUTS]];
        let exact = call.reference(&operands, &[0.0; OUTPUTS * SIDE * SIDE]);
        let sums: Vec<f32> = weights
            .as_slice()
            .chunks(channels * taps)
            .map(|filter| filter.iter().map(|w| w.abs()).sum())
            .collect();

        let mut worst = 0.0f64;
        for mut cx in contexts() {
            let conv =
                Conv2d::builder(&weights).stride([stride; 2]).input_size_hint([256; 2]).build(&cx).unwrap();
            let mut y = Tensor::zeros(&[1, OUTPUTS, SIDE, SIDE]).unwrap();
            conv.run(&mut cx, &x, &mut y).unwrap();
            let tile = match last_kernel(&cx).unwrap().as_str() {
                "Dense(Winograd3x3)" => [4, 4],
                "Dense(WinogradRows)" => [1, 4],
                "Dense(WinogradColumns)" => [4, 1],
                other => panic!("{self:?} ran as {other}"),
            };
            let largest_input = |pixel: usize| {
                let read = |axis: usize, output: usize| {
                    let first = (output - output % tile[axis]) * stride;
                    first..first + self.span(axis, tile[axis])
                };
                let inputs = x
                    .view()
                    .narrow(2, read(0, pixel / SIDE))
                    .and_then(|rows| rows.narrow(3, read(1, pixel % SIDE)));
                inputs.unwrap().iter().map(f32::abs).fold(0.0, f32::max)
            };
            let largest: Vec<f32> = (0..SIDE * SIDE).map(largest_input).collect();
            for (at, (&got, exact)) in y.as_slice().iter().zip(&exact).enumerate() {
                assert!(got.is_finite());
                let scale = sums[at / largest.len()] * largest[at % largest.len()];
                worst = worst.max((f64::from(got) - exact.value).abs() / f64::from(scale));
            }
        }
        worst
    }
}

/// Each form with few channels and with many.
fn forms() -> impl Iterator<Item = Form> {
    FORMS
        .into_iter()
        .flat_map(|form| [form, Form { channels: if form.stride == 1 { 512 } else { 320 }, ..form }])
}

#[test]
fn on_unrelated_channels() {
    let mut rng = Rng::with_seed(1);
    for form in forms() {
        let planes: Vec<_> = (0..form.channels).map(|_| form.plane(&mut rng)).collect();
        let share = form.worst_share(|_, _| rng.f32() - 0.5, |channel, pixel| planes[channel][pixel]);
        assert!(share < 1e-5, "{share:e} for {form:?}");
    }
}

#[test]
fn on_copies_of_one_plane() {
    let mut rng = Rng::with_seed(2);
    for form in forms() {
        let taps: Vec<[f32; 25]> = (0..OUTPUTS).map(|_| [(); _].map(|()| rng.f32() - 0.5)).collect();
        let signs: Vec<_> = form.plane(&mut rng).into_iter().map(|x| 0.9f32.copysign(x)).collect();
        for plane in [form.plane(&mut rng), signs] {
            let share = form.worst_share(|output, tap| taps[output][tap], |_, pixel| plane[pixel]);
            assert!(share < 1e-5 * (form.channels + 24) as f64, "{share:e} for {form:?}");
        }
    }
}
