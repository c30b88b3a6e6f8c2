//! Pooling of bytes.

use kernlet::ops::int8::Pool2d;
use kernlet::{Context, Layout, Result};

use super::{BYTES, Coding, draw_clamp, tail_lengths, with_byte};
use crate::common::LAYOUTS;
use crate::memory::Placed;
use crate::operators::geometry::Geometry;
use crate::operators::pool::{self, KINDS, Kind, common_windows};
use crate::operators::{Call, Family, Operand, Operator, boxed, draw_batch, draw_len};
use crate::rng::Rng;
use crate::values::{Expected, pick};

pub const FAMILY: Family = Family { draw: draw_pool, tails: pool_tails, large: large_pool };

/// A pool of the numbers that bytes stand for.
#[derive(Clone, Copy, Debug)]
struct Pool {
    pool: pool::Pool,
    /// Of the input and of the output.
    codings: [Coding; 2],
}

impl Pool {
    /// Half of them have one coding for both sides.
    fn new(rng: &mut Rng, kind: Kind, geometry: Geometry, channels: usize, layout: Layout) -> Self {
        let element = pick(rng, &BYTES);
        let codings = [(); 2].map(|()| Coding::draw(rng, element));
        let pool = pool::Pool {
            then: draw_clamp(rng),
            ..pool::Pool::new(kind, geometry, channels, layout).of(element)
        };
        Self { pool, codings: [codings[0], pick(rng, &codings)] }
    }
}

impl Operator for Pool {
    fn inputs(&self) -> Vec<Operand> {
        self.pool.inputs()
    }

    fn output(&self) -> Operand {
        self.pool.output()
    }

    fn is_equal_on_scalar(&self) -> bool {
        true
    }

    fn build(&self, _: &Context, _: &[Placed<'_>]) -> Result<Call> {
        let Self { pool: pool::Pool { kind, element, layout, geometry, then, .. }, codings } = *self;
        let builder = match kind {
            Kind::Max => Pool2d::max(geometry.window),
            Kind::Average | Kind::CountedAverage => Pool2d::average(geometry.window),
            Kind::GlobalMax => Pool2d::global_max(),
            Kind::GlobalAverage => Pool2d::global_average(),
        };
        let pool = builder
            .stride(geometry.stride)
            .dilation(geometry.dilation)
            .padding(geometry.window().padding)
            .ceil_mode(geometry.ceil_mode)
            .count_padding(kind == Kind::CountedAverage)
            .layout(layout)
            .activation(then.activation())
            .build()?;
        assert_eq!(*pool.output_shape(&self.inputs()[0].shape)?, *self.output().shape, "{self:?}");
        Ok(Box::new(move |cx, x, y| {
            with_byte!(element, T => {
                let [from, to] = codings.map(Coding::typed::<T>);
                pool.run(cx, from.view(x[0].view()), to.view_mut(y.view_mut()))
            })
        }))
    }

    fn reference(&self, inputs: &[Vec<f32>], old: &[f32]) -> Vec<Expected> {
        let [from, to] = self.codings;
        let numbers = inputs[0].iter().map(|&byte| from.number(byte) as f32).collect();
        self.pool.reference(&[numbers], old).into_iter().map(|number| to.element_for(number)).collect()
    }
}

fn draw_pool(rng: &mut Rng) -> Box<dyn Operator> {
    let windows = common_windows([draw_len(rng, 12), draw_len(rng, 20)]);
    let geometry = if rng.bool() { pick(rng, &windows) } else { Geometry::random_with_ceil_mode(rng) };
    let channels = draw_len(rng, (3000 / (1 + geometry.input[0] * geometry.input[1])).clamp(2, 140));
    let (kind, layout) = (pick(rng, &KINDS), pick(rng, &LAYOUTS));
    let mut call = Pool::new(rng, kind, geometry, channels, layout);
    call.pool.batch = draw_batch(rng);
    boxed(call)
}

fn pool_tails(rng: &mut Rng) -> Vec<Box<dyn Operator>> {
    let mut calls = Vec::new();
    for (len, layout) in tail_lengths().flat_map(|len| LAYOUTS.map(|layout| (len, layout))) {
        let (channels, width) =
            if layout == Layout::Nhwc { (len, rng.usize(1..6)) } else { (rng.usize(1..7), len) };
        let windows = common_windows([rng.usize(1..5), width]);
        for kind in [Kind::Max, pick(rng, &KINDS[1..3]), pick(rng, &KINDS[3..])] {
            let geometry = pick(rng, &windows);
            calls.push(boxed(Pool::new(rng, kind, geometry, channels, layout)));
        }
    }
    calls
}

fn large_pool(rng: &mut Rng) -> Vec<Box<dyn Operator>> {
    let calls = [
        (Kind::Max, Geometry::square([91, 75], 3, 2), 64, Layout::Nhwc),
        (Kind::Max, Geometry::square([70, 150], 3, 2), 18, Layout::Nchw),
        (Kind::Average, Geometry::square([40, 41], 3, 1), 37, Layout::Nchw4),
        (Kind::Max, Geometry::square([20, 20], 13, 1), 70, Layout::Nhwc),
        // These sums overflow 16 bits.
        (Kind::CountedAverage, Geometry::square([30, 30], 25, 5), 70, Layout::Nhwc),
        (Kind::GlobalAverage, Geometry::whole([30, 30]), 300, Layout::Nhwc),
        (Kind::GlobalAverage, Geometry::whole([200, 201]), 5, Layout::Nchw),
    ];
    calls
        .map(|(kind, geometry, channels, layout)| boxed(Pool::new(rng, kind, geometry, channels, layout)))
        .into()
}
