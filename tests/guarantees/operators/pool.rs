//! Max, average and global pooling.

use fastrand::Rng;
use kernlet::ops::{Padding, Pool2d};
use kernlet::{Context, Layout, Result};

use super::formulas::Fused;
use super::{Call, Family, Operand, Operator, boxed, draw_batch, draw_len, for_each_output};
use crate::common::{LAYOUTS, to_nchw};
use crate::geometry::Geometry;
use crate::memory::Placed;
use crate::values::{Expected, TYPES, Type, pick, with_type};

pub const FAMILY: Family = Family { draw, tails, large };

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Max,
    Average,
    CountedAverage,
    GlobalMax,
    GlobalAverage,
}

const KINDS: [Kind; 5] =
    [Kind::Max, Kind::Average, Kind::CountedAverage, Kind::GlobalMax, Kind::GlobalAverage];

#[derive(Clone, Copy, Debug)]
struct Pool {
    kind: Kind,
    element: Type,
    layout: Layout,
    batch: usize,
    /// Spare lanes included, since they are pooled like channels.
    channels: usize,
    geometry: Geometry,
    then: Fused,
}

impl Pool {
    fn new(kind: Kind, element: Type, layout: Layout, channels: usize, mut geometry: Geometry) -> Self {
        if matches!(kind, Kind::GlobalMax | Kind::GlobalAverage) {
            let input = geometry.input.map(|len| len.max(1));
            geometry = Geometry { window: input, ..Geometry::square(input, 1, 1) };
        }
        let channels = if layout == Layout::Nchw4 { channels.next_multiple_of(4) } else { channels };
        Self { kind, element, layout, batch: 1, channels, geometry, then: Fused::NONE }
    }

    fn dims(&self, [height, width]: [usize; 2]) -> [usize; 4] {
        [self.batch, self.channels, height, width]
    }
}

/// The maximum of `values`, or their sum over `divisor`.
pub fn pooled(values: impl Iterator<Item = f64>, divisor: Option<f64>) -> Expected {
    let Some(divisor) = divisor else {
        return Expected::exactly(
            values.fold(f64::NEG_INFINITY, |max, x| if x > max || x.is_nan() { x } else { max }),
        );
    };
    let (sum, magnitude) = values.fold((0.0, 0.0), |(sum, magnitude), x| (sum + x, magnitude + x.abs()));
    Expected::within(sum / divisor, 1e-6, magnitude / divisor + 1e-38)
}

impl Operator for Pool {
    fn inputs(&self) -> Vec<Operand> {
        vec![Operand::images(self.layout, self.dims(self.geometry.input), self.element)]
    }

    fn output(&self) -> Operand {
        Operand::images(self.layout, self.dims(self.geometry.output()), self.element)
    }

    fn build(&self, _: &Context, _: &[Placed<'_>]) -> Result<Call> {
        let Self { kind, element, layout, geometry, then, .. } = *self;
        let builder = match kind {
            Kind::Max => Pool2d::max(geometry.window),
            Kind::Average | Kind::CountedAverage => Pool2d::average(geometry.window),
            Kind::GlobalMax => Pool2d::global_max(),
            Kind::GlobalAverage => Pool2d::global_average(),
        };
        let pool = builder
            .stride(geometry.stride)
            .dilation(geometry.dilation)
            .padding(Padding::explicit(geometry.padding))
            .ceil_mode(geometry.ceil_mode)
            .count_padding(kind == Kind::CountedAverage)
            .layout(layout)
            .activation(then.0)
            .build()?;
        Ok(Box::new(move |cx, x, y| with_type!(element, T => pool.run::<T>(cx, x[0].view(), y.view_mut()))))
    }

    fn reference(&self, inputs: &[Vec<f32>], _: &[f32]) -> Vec<Expected> {
        let geometry @ Geometry { input, padding, .. } = self.geometry;
        let x = to_nchw(&inputs[0], self.layout, self.dims(input));
        let is_counted =
            |tap: &[usize; 2]| (0..2).all(|axis| tap[axis] < padding[axis] + input[axis] + padding[axis + 2]);
        for_each_output(self.layout, self.dims(geometry.output()), |image, channel, pixel| {
            let plane = &x[(image * self.channels + channel) * input[0] * input[1]..];
            let count = match self.kind {
                Kind::Max | Kind::GlobalMax => None,
                Kind::CountedAverage => Some(geometry.padded_taps(pixel).filter(is_counted).count()),
                Kind::Average | Kind::GlobalAverage => Some(geometry.taps(pixel).flatten().count()),
            };
            let values = geometry.taps(pixel).flatten().map(|tap| plane[tap].into());
            self.then.after(pooled(values, count.map(|count| count.max(1) as f64)))
        })
    }
}

/// The windows that have kernels of their own, one that is reduced an axis at a time, and a 1-D one.
fn common_windows(input: [usize; 2]) -> [Geometry; 6] {
    let halving = Geometry { padding: [0; 4], ..Geometry::square(input.map(|len| len + 1), 2, 2) };
    let [a, b, c, d] =
        [(3, 1), (3, 2), (5, 1), (4, 1)].map(|(window, stride)| Geometry::square(input, window, stride));
    [halving, a, b, c, d, Geometry::row(input[1], 4, 3)]
}

fn draw(rng: &mut Rng) -> Box<dyn Operator> {
    let mut geometry = Geometry::random(rng);
    // Ceil mode drops a window that starts past the input, which could leave none.
    geometry.ceil_mode = rng.bool() && !geometry.input.contains(&0);
    if rng.bool() {
        let windows = common_windows([draw_len(rng, 15), draw_len(rng, 36)]);
        geometry = pick(rng, &windows);
    }
    let channels = draw_len(rng, (4000 / (1 + geometry.input[0] * geometry.input[1])).clamp(2, 70));
    let pool = Pool::new(pick(rng, &KINDS), pick(rng, &TYPES), pick(rng, &LAYOUTS), channels, geometry);
    boxed(Pool { batch: draw_batch(rng), then: Fused::draw(rng), ..pool })
}

fn tails(rng: &mut Rng) -> Vec<Box<dyn Operator>> {
    let mut calls = Vec::new();
    for (layout, element) in LAYOUTS.into_iter().flat_map(|layout| TYPES.map(|element| (layout, element))) {
        for len in 1..=35 {
            let (channels, width) = match layout {
                Layout::Nhwc => (len + pick(rng, &[0, 0, 32, 64]), rng.usize(1..6)),
                _ => (rng.usize(1..7), len),
            };
            let windows = common_windows([rng.usize(1..5), width]);
            let sliding = windows.map(|geometry| (pick(rng, &KINDS[..3]), geometry));
            for (kind, geometry) in sliding.into_iter().chain([(pick(rng, &KINDS[3..]), windows[1])]) {
                calls.push(boxed(Pool::new(kind, element, layout, channels, geometry)));
            }
        }
    }
    calls
}

fn large(rng: &mut Rng) -> Vec<Box<dyn Operator>> {
    let geometry = Geometry::square([57, 59], 3, 1);
    let mut pool = |kind, layout| boxed(Pool::new(kind, pick(rng, &TYPES), layout, 37, geometry));
    vec![
        pool(Kind::Max, Layout::Nhwc),
        pool(Kind::Average, Layout::Nchw),
        pool(Kind::GlobalAverage, Layout::Nchw4),
    ]
}
