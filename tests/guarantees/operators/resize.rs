//! Resizing and adaptive pools.

use kernlet::ops::{self, Coordinates, Interpolation, Rounding};
use kernlet::{Context, Layout, Result};

use super::pool::maximum;
use super::{
    Call, Family, Operand, Operator, boxed, draw_batch, draw_len, for_each_output, sum_and_magnitude,
};
use crate::common::{LAYOUTS, to_nchw};
use crate::memory::Placed;
use crate::rng::Rng;
use crate::values::{Expected, MOSTLY_F32, TYPES, Type, pick, with_type};

pub const FAMILY: Family = Family { draw, tails, large };

pub const COORDINATES: [Coordinates; 5] = [
    Coordinates::HalfPixel,
    Coordinates::HalfPixelSymmetric,
    Coordinates::PytorchHalfPixel,
    Coordinates::AlignCorners,
    Coordinates::Asymmetric,
];
pub const ROUNDINGS: [Rounding; 4] = [Rounding::HalfDown, Rounding::HalfUp, Rounding::Floor, Rounding::Ceil];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Method {
    Nearest(Rounding),
    /// Linear, or cubic with a coefficient.
    Weighted {
        cubic: Option<f32>,
        antialias: bool,
        exclude_outside: bool,
    },
    AveragePool,
    MaxPool,
}

impl Method {
    pub const NEAREST: Self = Self::Nearest(Rounding::HalfUp);
    pub const LINEAR: Self = Self::Weighted { cubic: None, antialias: false, exclude_outside: false };
    pub const CUBIC: Self = Self::Weighted { cubic: Some(-0.75), antialias: false, exclude_outside: false };
    pub const PILLOW: Self = Self::Weighted { cubic: Some(-0.5), antialias: true, exclude_outside: true };
    pub const EACH: [Self; 6] =
        [Self::NEAREST, Self::LINEAR, Self::CUBIC, Self::PILLOW, Self::AveragePool, Self::MaxPool];
}

#[derive(Clone, Copy, Debug)]
pub struct Resize {
    pub method: Method,
    pub coordinates: Coordinates,
    pub element: Type,
    pub layout: Layout,
    pub batch: usize,
    pub channels: usize,
    pub input: [usize; 2],
    pub output: [usize; 2],
    /// Scales in eighths, which are given in place of the output's size.
    pub eighths: Option<[usize; 2]>,
}

impl Resize {
    /// One `f32` image, with half-pixel centres.
    pub fn new(
        method: Method,
        layout: Layout,
        channels: usize,
        input: [usize; 2],
        output: [usize; 2],
    ) -> Self {
        let (coordinates, element) = (Coordinates::HalfPixel, Type::F32);
        Self { method, coordinates, element, layout, batch: 1, channels, input, output, eighths: None }
    }

    pub fn of(self, element: Type) -> Self {
        Self { element, ..self }
    }

    pub fn scaled_by(self, eighths: [usize; 2]) -> Self {
        Self {
            output: [0, 1].map(|axis| self.input[axis] * eighths[axis] / 8),
            eighths: Some(eighths),
            ..self
        }
    }

    fn dims(&self, [height, width]: [usize; 2]) -> [usize; 4] {
        [self.batch, self.channels, height, width]
    }

    /// The scale along `axis`, as a fraction.
    fn scale(&self, axis: usize) -> [i64; 2] {
        self.eighths
            .map_or([self.output[axis], self.input[axis]], |eighths| [eighths[axis], 8])
            .map(|n| n as i64)
    }

    /// Where output `i` lies along `axis`, as a fraction.
    fn position(&self, axis: usize, i: i64) -> [i64; 2] {
        let ([p, q], n, m) = (self.scale(axis), self.input[axis] as i64, self.output[axis] as i64);
        match self.coordinates {
            Coordinates::PytorchHalfPixel | Coordinates::AlignCorners if m == 1 => [0, 1],
            Coordinates::AlignCorners => [i * (n - 1), m - 1],
            Coordinates::Asymmetric => [i * q, p],
            Coordinates::HalfPixelSymmetric => [(2 * i + 1 - m) * q + (n - 1) * p, 2 * p],
            _ => [(2 * i + 1) * q - p, 2 * p],
        }
    }

    /// The inputs of output `i` along `axis`, with their weights, none of which is zero.
    fn taps(&self, axis: usize, i: usize) -> Vec<(usize, f64)> {
        let (n, m, [x, unit]) = (self.input[axis], self.output[axis], self.position(axis, i as i64));
        let inside = |j: i64| j.clamp(0, n as i64 - 1) as usize;
        let (below, rest) = (x.div_euclid(unit), x.rem_euclid(unit));
        let mut taps: Vec<(usize, f64)> = Vec::new();
        match self.method {
            Method::AveragePool | Method::MaxPool => {
                taps.extend((i * n / m..((i + 1) * n).div_ceil(m)).map(|j| (j, 1.0)));
            }
            Method::Nearest(rounding) => {
                let goes_up = match rounding {
                    Rounding::HalfDown => 2 * rest > unit,
                    Rounding::HalfUp => 2 * rest >= unit,
                    Rounding::Floor => false,
                    _ => rest > 0,
                };
                taps.push((inside(below + i64::from(goes_up)), 1.0));
            }
            Method::Weighted { cubic, antialias, exclude_outside } => {
                let [p, q] = Some(self.scale(axis)).filter(|[p, q]| antialias && p < q).unwrap_or([1, 1]);
                let reach = 2 * q / p + 2;
                for j in
                    (below - reach..=below + reach).filter(|&j| !exclude_outside || inside(j) as i64 == j)
                {
                    let weight = curve(cubic, ((j * unit - x).abs() * p) as f64 / (unit * q) as f64);
                    match taps.last_mut() {
                        Some((last, merged)) if *last == inside(j) => *merged += weight,
                        _ => taps.push((inside(j), weight)),
                    }
                }
            }
        }
        let total: f64 = taps.iter().map(|tap| tap.1).sum();
        taps.into_iter().filter(|tap| tap.1 != 0.0).map(|(j, weight)| (j, weight / total)).collect()
    }
}

/// The triangle, or Keys's cubic, at a distance of `t`.
fn curve(cubic: Option<f32>, t: f64) -> f64 {
    match cubic.map(f64::from) {
        None => (1.0 - t).max(0.0),
        Some(a) if t <= 1.0 => (a + 2.0) * t.powi(3) - (a + 3.0) * t * t + 1.0,
        Some(a) if t < 2.0 => a * (t.powi(3) - 5.0 * t * t + 8.0 * t - 4.0),
        Some(_) => 0.0,
    }
}

impl Operator for Resize {
    fn inputs(&self) -> Vec<Operand> {
        vec![Operand::images(self.layout, self.dims(self.input), self.element)]
    }

    fn output(&self) -> Operand {
        Operand::images(self.layout, self.dims(self.output), self.element)
    }

    fn build(&self, _: &Context, _: &[Placed<'_>]) -> Result<Call> {
        let Self { element, layout, output, .. } = *self;
        let builder = match self.eighths {
            Some(eighths) => ops::Resize2d::by_scale(eighths.map(|eighths| eighths as f32 / 8.0)),
            None => ops::Resize2d::to_size(output),
        };
        let builder = match self.method {
            Method::Nearest(rounding) => builder.interpolation(Interpolation::Nearest).rounding(rounding),
            Method::Weighted { cubic, antialias, exclude_outside } => builder
                .interpolation(if cubic.is_some() { Interpolation::Cubic } else { Interpolation::Linear })
                .cubic_coefficient(cubic.unwrap_or(0.0))
                .antialias(antialias)
                .exclude_outside(exclude_outside),
            kind => {
                let start = if kind == Method::MaxPool {
                    ops::AdaptivePool2d::max
                } else {
                    ops::AdaptivePool2d::average
                };
                let pool = start(output).layout(layout).build()?;
                return Ok(Box::new(
                    move |cx, x, y| with_type!(element, T => pool.run::<T>(cx, x[0].view(), y.view_mut())),
                ));
            }
        };
        let resize = builder.coordinates(self.coordinates).layout(layout).build()?;
        Ok(Box::new(move |cx, x, y| with_type!(element, T => resize.run::<T>(cx, x[0].view(), y.view_mut()))))
    }

    fn reference(&self, inputs: &[Vec<f32>], _: &[f32]) -> Vec<Expected> {
        // Spare lanes are resampled like channels.
        let channels = self.channels.next_multiple_of(if self.layout == Layout::Nchw4 { 4 } else { 1 });
        let (stored, [height, width]) = (Self { channels, ..*self }, self.input);
        let x = to_nchw(&inputs[0], self.layout, stored.dims(self.input));
        let [rows, columns] =
            [0, 1].map(|axis| (0..self.output[axis]).map(|i| self.taps(axis, i)).collect::<Vec<_>>());
        for_each_output(self.layout, stored.dims(self.output), |image, channel, pixel| {
            let plane = &x[(image * channels + channel) * height * width..];
            let (down, across) = (&rows[pixel / self.output[1]], &columns[pixel % self.output[1]]);
            let terms = down.iter().flat_map(|&(y, a)| {
                across.iter().map(move |&(x, b)| (f64::from(plane[y * width + x]), a * b))
            });
            match self.method {
                Method::MaxPool | Method::Nearest(_) => maximum(terms.map(|term| term.0)),
                _ => {
                    let (sum, magnitude) = sum_and_magnitude(terms.map(|(value, weight)| value * weight));
                    Expected::within(sum, 1e-6, magnitude + 1e-37)
                }
            }
        })
    }
}

fn draw(rng: &mut Rng) -> Box<dyn Operator> {
    let method = match rng.u8(..8) {
        0 => Method::AveragePool,
        1 => Method::MaxPool,
        2 | 3 => Method::Nearest(pick(rng, &ROUNDINGS)),
        _ => Method::Weighted {
            cubic: pick(rng, &[None, None, Some(-0.75), Some(-0.5)]),
            antialias: rng.bool(),
            exclude_outside: rng.bool(),
        },
    };
    let [input, output] = [(); 2].map(|_| [draw_len(rng, 14), draw_len(rng, 40)]);
    let channels = draw_len(rng, (2000 / (input[0] * input[1]).max(output[0] * output[1])).clamp(4, 70));
    let call = Resize::new(method, pick(rng, &LAYOUTS), channels, input, output).of(pick(rng, &MOSTLY_F32));
    let call = Resize { batch: draw_batch(rng), coordinates: pick(rng, &COORDINATES), ..call };
    boxed(if rng.u8(..3) == 0 { call.scaled_by([rng.usize(2..20), rng.usize(1..20)]) } else { call })
}

fn tails(rng: &mut Rng) -> Vec<Box<dyn Operator>> {
    let mut calls = Vec::new();
    for (layout, element) in LAYOUTS.into_iter().flat_map(|layout| TYPES.map(|element| (layout, element))) {
        for len in 1..=35 {
            let (channels, width) = match layout {
                Layout::Nhwc => (len + pick(rng, &[0, 0, 64]), rng.usize(1..6)),
                _ => (rng.usize(1..4), len),
            };
            let sizes = [[rng.usize(1..5), width], [rng.usize(1..5), rng.usize(1..=2 * width)]];
            for (method, from) in
                [(Method::NEAREST, rng.usize(..2)), (pick(rng, &Method::EACH[1..]), rng.usize(..2))]
            {
                calls.push(boxed(
                    Resize::new(method, layout, channels, sizes[from], sizes[1 - from]).of(element),
                ));
            }
        }
    }
    calls
}

/// Threads and pieces cut these by rows, by columns and by channels.
fn large(_: &mut Rng) -> Vec<Box<dyn Operator>> {
    let calls = [
        Resize::new(Method::LINEAR, Layout::Nhwc, 3, [70, 700], [41, 450]),
        Resize::new(Method::LINEAR, Layout::Nchw, 21, [17, 33], [65, 70]).of(Type::F16),
        Resize::new(Method::CUBIC, Layout::Nhwc, 300, [6, 7], [17, 19]),
        Resize::new(Method::NEAREST, Layout::Nhwc, 24, [20, 20], [80, 80]).of(Type::Bf16),
        Resize::new(Method::PILLOW, Layout::Nchw4, 7, [90, 100], [13, 30]),
        Resize::new(Method::MaxPool, Layout::Nchw, 600, [13, 13], [3, 3]),
        Resize { batch: 2, ..Resize::new(Method::LINEAR, Layout::Nchw, 1, [1, 9000], [1, 20_001]) },
    ];
    calls.into_iter().map(boxed).collect()
}
