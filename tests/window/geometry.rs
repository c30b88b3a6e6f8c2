//! Windows on images, and the checks that every sliding operator gets.

use kernlet::half::{bf16, f16};
use kernlet::ops::Activation;
use kernlet::{Context, Float, Target};

use crate::common::{contexts, widen};

/// An activation and its definition.
pub type Function = (Activation, fn(f64) -> f64);

pub const ACTIVATIONS: [Function; 3] = [
    (Activation::none(), |x| x),
    (Activation::clamp(-0.25, 0.5), |x| x.clamp(-0.25, 0.5)),
    (Activation::sigmoid(), |x| 1.0 / (1.0 + (-x).exp())),
];

/// An element type, and the relative error of storing a value in it.
pub trait Rounded: Float {
    const ROUNDING: f64;
}

impl Rounded for f32 {
    const ROUNDING: f64 = 3e-7;
}

impl Rounded for f16 {
    const ROUNDING: f64 = 1.0 / 2048.0;
}

impl Rounded for bf16 {
    const ROUNDING: f64 = 1.0 / 256.0;
}

#[derive(Clone, Copy, Debug)]
pub struct Geometry {
    pub input: [usize; 2],
    pub window: [usize; 2],
    pub stride: [usize; 2],
    pub dilation: [usize; 2],
    pub padding: [usize; 4],
    pub ceil_mode: bool,
}

impl Geometry {
    /// A square window, padded by half its size.
    pub fn square(input: [usize; 2], window: usize, stride: usize) -> Self {
        let (padding, window) = ([window / 2; 4], [window; 2]);
        Self { input, window, stride: [stride; 2], dilation: [1; 2], padding, ceil_mode: false }
    }

    /// A window along one row.
    pub fn row(len: usize, window: usize, stride: usize) -> Self {
        let padding = [0, window / 2, 0, window / 2];
        Self { window: [1, window], stride: [1, stride], padding, ..Self::square([1, len], 1, 1) }
    }

    /// Anything small, with inputs that are empty and windows of padding alone.
    pub fn random(rng: &mut fastrand::Rng) -> Self {
        let window = [rng.usize(1..8), rng.usize(1..10)];
        let [stride, dilation] =
            [6, 4].map(|end| [(); 2].map(|()| if rng.bool() { 1 } else { rng.usize(1..end) }));
        let padding = [(); 4].map(|()| rng.usize(0..5));
        let extra = [rng.usize(0..18), if rng.bool() { rng.usize(0..9) } else { rng.usize(0..70) }];
        let input = [0, 1].map(|axis| {
            ((window[axis] - 1) * dilation[axis] + 1 + extra[axis])
                .saturating_sub(padding[axis] + padding[axis + 2])
        });
        Self { input, window, stride, dilation, padding, ceil_mode: false }
    }

    pub fn output(&self) -> [usize; 2] {
        [0, 1].map(|axis| {
            let (end, stride) = (self.padding[axis] + self.input[axis], self.stride[axis]);
            let room = end + self.padding[axis + 2] - (self.window[axis] - 1) * self.dilation[axis] - 1;
            match self.ceil_mode {
                true => room.div_ceil(stride) + usize::from(room.div_ceil(stride) * stride < end),
                false => room / stride + 1,
            }
        })
    }

    /// The row and column of each tap of an output pixel, counted from the padding's corner.
    pub fn padded_taps(&self, pixel: usize) -> impl Iterator<Item = [usize; 2]> {
        let (Self { window, stride, dilation, .. }, width) = (*self, self.output()[1]);
        let corner = [pixel / width * stride[0], pixel % width * stride[1]];
        (0..window[0]).flat_map(move |y| {
            (0..window[1]).map(move |x| [corner[0] + y * dilation[0], corner[1] + x * dilation[1]])
        })
    }

    /// The input pixel under each tap of an output pixel.
    pub fn taps(&self, pixel: usize) -> impl Iterator<Item = Option<usize>> {
        let Self { input: [height, width], padding: [top, left, ..], .. } = *self;
        self.padded_taps(pixel).map(move |[y, x]| {
            let (y, x) = (y.wrapping_sub(top), x.wrapping_sub(left));
            (y < height && x < width).then(|| y * width + x)
        })
    }
}

/// A result in float64, and the error allowed before it is stored.
#[derive(Clone, Copy)]
pub struct Expected {
    pub value: f64,
    pub slack: f64,
}

/// Compares every target with `expected`, and the vector targets with each other.
pub fn check_targets<T: Rounded>(
    case: &dyn std::fmt::Debug,
    expected: &[Expected],
    mut run: impl FnMut(&mut Context) -> Vec<T>,
) {
    let mut first: Option<Vec<f64>> = None;
    for mut cx in contexts() {
        let (output, target) = (widen(&run(&mut cx)), cx.target());
        assert_eq!(output.len(), expected.len(), "{case:?}");
        for (index, (&got, &Expected { value, slack })) in output.iter().zip(expected).enumerate() {
            let close =
                value.is_finite() && (got - value).abs() <= slack + T::ROUNDING * value.abs().max(1e-4);
            assert!(close || same(got, value), "{got} for {value} at {index} on {target}: {case:?}");
        }
        if target != Target::Scalar {
            let first = first.get_or_insert_with(|| output.clone());
            assert!(first.iter().zip(output).all(|(&a, b)| same(a, b)), "{target} differs: {case:?}");
        }
    }
}

/// Checks that the number of threads does not change the values.
pub fn check_threads(case: &dyn std::fmt::Debug, mut run: impl FnMut(&mut Context) -> Vec<f32>) {
    let alone = run(&mut Context::new());
    for threads in [2, 3, 7, 16] {
        assert!(
            run(&mut Context::new().with_threads(threads).unwrap()) == alone,
            "{threads} threads: {case:?}"
        );
    }
}

fn same(a: f64, b: f64) -> bool {
    a == b || a.is_nan() && b.is_nan()
}
