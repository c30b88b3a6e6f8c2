//! The error bound of Winograd's algorithm, held to each patch's own inputs.

use fastrand::Rng;
use kernlet::ops::Conv2d;
use kernlet::{Layout, Tensor};

use crate::common::contexts;
use crate::operators::Operator;
use crate::operators::conv::Conv;

const OUTPUTS: usize = 32;
/// Three by three patches, with no padding.
const SIDE: usize = 14;

/// The largest error of any target, as a share of `Σ|w| * max|x|` over its filter and its patch.
///
/// `weight` and `input` are given a channel, and a tap or a pixel.
fn worst_share(
    channels: usize,
    mut weight: impl FnMut(usize, usize, usize) -> f32,
    mut input: impl FnMut(usize, usize) -> f32,
) -> f64 {
    let weights = Tensor::from_fn(&[OUTPUTS, channels, 3, 3], |at| {
        weight(at / 9 / channels, at / 9 % channels, at % 9)
    })
    .unwrap();
    let x = Tensor::from_fn(&[1, channels, SIDE, SIDE], |at| input(at / (SIDE * SIDE), at % (SIDE * SIDE)))
        .unwrap();
    let call = Conv {
        layouts: [Layout::Nchw; 2],
        channels: [channels, OUTPUTS],
        input: [SIDE; 2],
        padding: [0; 4],
        ..Conv::WINOGRAD
    };
    let operands = [x.as_slice().to_vec(), weights.as_slice().to_vec(), vec![0.0; OUTPUTS]];
    let exact = call.reference(&operands, &[0.0; OUTPUTS * 144]);
    let scales: Vec<f64> = (0..OUTPUTS * 9)
        .map(|index| {
            let (filter, [top, left]) = (index / 9, [index % 9 / 3 * 4, index % 3 * 4]);
            let patch =
                x.view().narrow(2, top..top + 6).and_then(|rows| rows.narrow(3, left..left + 6)).unwrap();
            let filter = weights.view().narrow(0, filter..filter + 1).unwrap();
            f64::from(
                filter.iter().map(f32::abs).sum::<f32>() * patch.iter().map(f32::abs).fold(0.0, f32::max),
            )
        })
        .collect();
    let mut worst = 0.0f64;
    for mut cx in contexts() {
        let conv = Conv2d::builder(&weights).input_size_hint([SIDE; 2]).build(&cx).unwrap();
        assert!(conv.uses_winograd());
        let mut y = Tensor::zeros(&[1, OUTPUTS, 12, 12]).unwrap();
        conv.run(&mut cx, &x, &mut y).unwrap();
        for (at, (&got, exact)) in y.as_slice().iter().zip(&exact).enumerate() {
            let patch = at / 144 * 9 + at % 144 / 48 * 3 + at % 12 / 4;
            assert!(got.is_finite());
            worst = worst.max((f64::from(got) - exact.value).abs() / scales[patch]);
        }
    }
    worst
}

/// A plane whose magnitude grows ten thousandfold from corner to corner.
fn plane(rng: &mut Rng) -> Vec<f32> {
    (0..SIDE * SIDE)
        .map(|at| (rng.f32() * 2.0 - 1.0) * 1.43f32.powi((at / SIDE + at % SIDE) as i32))
        .collect()
}

#[test]
fn on_unrelated_channels() {
    let mut rng = Rng::with_seed(1);
    for channels in [16, 64, 512] {
        let planes: Vec<_> = (0..channels).map(|_| plane(&mut rng)).collect();
        let share = worst_share(channels, |_, _, _| rng.f32() - 0.5, |channel, pixel| planes[channel][pixel]);
        assert!(share < 1e-5, "{share:e} with {channels} channels");
    }
}

#[test]
fn on_copies_of_one_plane() {
    let mut rng = Rng::with_seed(2);
    for channels in [16, 64, 512] {
        let taps: Vec<_> = (0..OUTPUTS * 9).map(|_| rng.f32() - 0.5).collect();
        let signs: Vec<_> = plane(&mut rng).into_iter().map(|x| 0.9f32.copysign(x)).collect();
        for plane in [plane(&mut rng), signs] {
            let share =
                worst_share(channels, |output, _, tap| taps[9 * output + tap], |_, pixel| plane[pixel]);
            assert!(share < 1e-5 * (channels + 24) as f64, "{share:e} with {channels} channels");
        }
    }
}
