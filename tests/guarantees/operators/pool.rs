//! Max, average and global pooling.

use kernlet::ops;
use kernlet::{Context, Layout, Result};

use super::formulas::Fused;
use super::geometry::{Geometry, Window};
use super::{
    Call, Family, Operand, Operator, boxed, draw_batch, draw_len, for_each_output, largest, sum_and_magnitude,
};
use crate::common::{LAYOUTS, to_nchw};
use crate::memory::Placed;
use crate::rng::Rng;
use crate::values::{Expected, LAST_STEPS, MOSTLY_F32, TYPES, Type, pick, with_type};

pub const FAMILY: Family = Family { draw, tails, large };

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Max,
    Average,
    CountedAverage,
    GlobalMax,
    GlobalAverage,
}

pub const SLIDING: [Kind; 3] = [Kind::Max, Kind::Average, Kind::CountedAverage];
pub const KINDS: [Kind; 5] =
    [Kind::Max, Kind::Average, Kind::CountedAverage, Kind::GlobalMax, Kind::GlobalAverage];

/// Each kind that has a window, in each layout.
pub fn kinds_and_layouts() -> impl Iterator<Item = (Kind, Layout)> {
    SLIDING.into_iter().flat_map(|kind| LAYOUTS.map(|layout| (kind, layout)))
}

#[derive(Clone, Copy, Debug)]
pub struct Pool {
    pub kind: Kind,
    pub element: Type,
    pub layout: Layout,
    pub batch: usize,
    pub channels: usize,
    pub geometry: Geometry,
    pub then: Fused,
}

impl Pool {
    /// A pool of one `f32` image, without an activation.
    pub fn new(kind: Kind, mut geometry: Geometry, channels: usize, layout: Layout) -> Self {
        if matches!(kind, Kind::GlobalMax | Kind::GlobalAverage) {
            geometry = Geometry::whole(geometry.input.map(|len| len.max(1)));
        }
        Self { kind, element: Type::F32, layout, batch: 1, channels, geometry, then: Fused::NONE }
    }

    pub fn of(self, element: Type) -> Self {
        Self { element, ..self }
    }

    /// Draws the type and the activation.
    pub fn varied(self, rng: &mut Rng) -> Self {
        Self { element: pick(rng, &MOSTLY_F32), then: pick(rng, &Fused::of_each_kind()), ..self }
    }

    fn dims(&self, [height, width]: [usize; 2]) -> [usize; 4] {
        [self.batch, self.channels, height, width]
    }
}

pub fn maximum(values: impl Iterator<Item = f64>) -> Expected {
    Expected::exactly(values.fold(f64::NEG_INFINITY, |max, x| if x > max || x.is_nan() { x } else { max }))
}

/// The sum of `values` over `count`. None of them exceeds `largest` in magnitude.
fn average(values: impl Iterator<Item = f64>, count: usize, largest: f64) -> Expected {
    let ((sum, magnitude), count) = (sum_and_magnitude(values), count.max(1) as f64);
    Expected::within(sum / count, 1e-6, magnitude / count + 1e-38)
        .at_most(2e-7 * largest + LAST_STEPS * (sum / count).abs())
}

impl Operator for Pool {
    fn inputs(&self) -> Vec<Operand> {
        vec![Operand::images(self.layout, self.dims(self.geometry.input), self.element)]
    }

    fn output(&self) -> Operand {
        Operand::images(self.layout, self.dims(self.geometry.output()), self.element)
    }

    fn build(&self, _: &Context, _: &[Placed<'_>]) -> Result<Call> {
        self.build_for(self, self.geometry.window, self.geometry.window())
    }

    fn reference(&self, inputs: &[Vec<f32>], _: &[f32]) -> Vec<Expected> {
        let geometry = self.geometry;
        let (taps, counted) = (|pixel| geometry.taps(pixel), |pixel| geometry.counted_taps(pixel));
        self.reference_for(inputs, [geometry.input, geometry.output()], taps, counted)
    }
}

impl Pool {
    /// Builds `operator`, which has these settings and a `window` of that `size`.
    pub(super) fn build_for<const AXES: usize>(
        &self,
        operator: &dyn Operator,
        size: [usize; AXES],
        window: Window<AXES>,
    ) -> Result<Call> {
        let Self { kind, element, layout, geometry, then, .. } = *self;
        let builder = match kind {
            Kind::Max => ops::Pool::max(size),
            Kind::Average | Kind::CountedAverage => ops::Pool::average(size),
            Kind::GlobalMax => ops::Pool::global_max(),
            Kind::GlobalAverage => ops::Pool::global_average(),
        };
        let pool = builder
            .stride(window.stride)
            .dilation(window.dilation)
            .padding(window.padding)
            .ceil_mode(geometry.ceil_mode)
            .count_padding(kind == Kind::CountedAverage)
            .layout(layout)
            .activation(then.activation())
            .build()?;
        assert_eq!(
            *pool.output_shape(&operator.inputs()[0].shape)?,
            *operator.output().shape,
            "{operator:?}"
        );
        Ok(Box::new(move |cx, x, y| with_type!(element, T => pool.run::<T>(cx, x[0].view(), y.view_mut()))))
    }

    /// The result on an `input` and an `output` of these sizes, from the input pixel under each tap of a
    /// pixel, and from the number of its taps with those on padding.
    pub(super) fn reference_for<Taps: Iterator<Item = Option<usize>>>(
        &self,
        inputs: &[Vec<f32>],
        [input, output]: [[usize; 2]; 2],
        taps: impl Fn(usize) -> Taps,
        counted: impl Fn(usize) -> usize,
    ) -> Vec<Expected> {
        // Spare lanes are pooled like channels.
        let channels = self.channels.next_multiple_of(if self.layout == Layout::Nchw4 { 4 } else { 1 });
        let stored = Self { channels, ..*self };
        let x = to_nchw(&inputs[0], self.layout, stored.dims(input));
        let largest = largest(&to_nchw(&inputs[0], self.layout, self.dims(input)));
        for_each_output(self.layout, stored.dims(output), |image, channel, pixel| {
            let plane = &x[(image * channels + channel) * input[0] * input[1]..];
            let values = taps(pixel).flatten().map(|tap| plane[tap].into());
            self.then.after(match self.kind {
                Kind::Max | Kind::GlobalMax => maximum(values),
                Kind::CountedAverage => average(values, counted(pixel), largest),
                Kind::Average | Kind::GlobalAverage => {
                    average(values, taps(pixel).flatten().count(), largest)
                }
            })
        })
    }
}

/// The windows that have kernels of their own, one that is reduced an axis at a time, and a 1-D one.
pub(super) fn common_windows(input: [usize; 2]) -> [Geometry; 6] {
    let halving = Geometry { padding: [0; 4], ..Geometry::square(input.map(|len| len + 1), 2, 2) };
    let [a, b, c, d] =
        [(3, 1), (3, 2), (5, 1), (4, 1)].map(|(window, stride)| Geometry::square(input, window, stride));
    [halving, a, b, c, d, Geometry::row(input[1], 4, 3)]
}

fn draw(rng: &mut Rng) -> Box<dyn Operator> {
    let mut geometry = Geometry::random_with_ceil_mode(rng);
    if rng.bool() {
        let windows = common_windows([draw_len(rng, 15), draw_len(rng, 36)]);
        geometry = pick(rng, &windows);
    }
    let channels = draw_len(rng, (4000 / (1 + geometry.input[0] * geometry.input[1])).clamp(2, 70));
    let pool = Pool::new(pick(rng, &KINDS), geometry, channels, pick(rng, &LAYOUTS)).of(pick(rng, &TYPES));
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
            // Strips need four rows of outputs.
            let tall = Geometry::square([rng.usize(7..11), width], 3, 2);
            calls.push(boxed(Pool::new(pick(rng, &SLIDING), tall, channels, layout).of(element)));
            let sliding = windows.map(|geometry| (pick(rng, &SLIDING), geometry));
            for (kind, geometry) in sliding.into_iter().chain([(pick(rng, &KINDS[3..]), windows[1])]) {
                calls.push(boxed(Pool::new(kind, geometry, channels, layout).of(element)));
            }
        }
    }
    calls
}

fn large(rng: &mut Rng) -> Vec<Box<dyn Operator>> {
    let mut calls = Vec::new();
    for (kind, layout) in
        [(Kind::Max, Layout::Nhwc), (Kind::Average, Layout::Nchw), (Kind::GlobalAverage, Layout::Nchw4)]
    {
        calls.push(Pool::new(kind, Geometry::square([57, 59], 3, 1), 37, layout).of(pick(rng, &TYPES)));
    }
    // Large images and large windows.
    for (index, (kind, layout)) in kinds_and_layouts().enumerate() {
        let then = Fused::of_each_kind()[index / 2 % 3];
        for geometry in [
            Geometry::square([70, 150], 3, 2),
            Geometry::square([20, 20], 13, 1),
            Geometry::row(9000, 4, 4),
            Geometry::row(3000, 31, 1),
            Geometry::row(400, 300, 7),
            Geometry { stride: [1, 1000], padding: [0, 2000, 0, 2000], ..Geometry::row(40, 3, 1) },
        ] {
            calls.push(Pool { then, ..Pool::new(kind, geometry, 18, layout) });
        }
    }
    // Threads cut these by rows, by channels or by columns.
    for (geometry, channels) in [
        (Geometry::square([90, 75], 3, 1), 70),
        (Geometry::square([9, 9], 5, 1), 2100),
        (Geometry::square([21, 400], 3, 2), 70),
        (Geometry::square([50, 61], 7, 1), 70),
        (Geometry::square([301, 150], 7, 1), 3),
        (Geometry::row(30_000, 3, 1), 16),
        (Geometry::row(30_000, 5, 2), 20),
        (Geometry::whole([30, 30]), 900),
    ] {
        calls.extend(LAYOUTS.map(|layout| Pool::new(Kind::Average, geometry, channels, layout)));
    }
    // Each kernel that slides.
    for (layout, channels, geometry) in [
        (Layout::Nchw, 3, Geometry::square([3, 9], 3, 1)),
        (Layout::Nhwc, 16, Geometry::square([4, 4], 3, 1)),
        (Layout::Nhwc, 16, Geometry::square([4, 4], 5, 1)),
        (Layout::Nhwc, 16, Geometry::square([4, 4], 3, 2)),
        (Layout::Nhwc, 20, Geometry::square([7, 4], 3, 2)),
        (Layout::Nhwc, 16, Geometry::square([4, 4], 7, 1)),
        (Layout::Nhwc, 16, Geometry::square([4, 4], 4, 4)),
        (Layout::Nchw, 3, Geometry::square([3, 9], 7, 1)),
        (Layout::Nhwc, 3, Geometry::row(25, 4, 3)),
    ] {
        calls.extend([Kind::Max, Kind::Average].map(|kind| Pool::new(kind, geometry, channels, layout)));
    }
    calls.into_iter().map(boxed).collect()
}
