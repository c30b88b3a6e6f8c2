//! Addition and pooling of bytes.

use kernlet::ops::int8::{self, Pool2d};
use kernlet::{Context, Layout, Result};

use super::{BYTES, Coding, draw_clamp, tail_lengths, with_byte};
use crate::common::LAYOUTS;
use crate::memory::Placed;
use crate::operators::formulas::Fused;
use crate::operators::geometry::Geometry;
use crate::operators::pool::{self, KINDS, Kind, common_windows};
use crate::operators::{
    Call, Family, Operand, Operator, Role, boxed, broadcast_source, draw_batch, draw_len,
};
use crate::rng::Rng;
use crate::values::{Expected, pick};

pub const ADD: Family = Family { draw: draw_add, tails: add_tails, large: large_add };
pub const POOL: Family = Family { draw: draw_pool, tails: pool_tails, large: large_pool };

#[derive(Clone, Copy, Debug)]
struct Add {
    /// Those of both terms and of their sum.
    codings: [Coding; 3],
    shapes: [[usize; 3]; 3],
    then: Fused,
}

impl Add {
    /// Each term repeats along the axes whose bit is set in its mask. No bit is set in both.
    fn new(rng: &mut Rng, shape: [usize; 3], [a, b]: [u8; 2]) -> Self {
        let element = pick(rng, &BYTES);
        let repeating = |mask: u8| [0, 1, 2].map(|axis| if mask >> axis & 1 == 1 { 1 } else { shape[axis] });
        let codings = [(); 3].map(|()| Coding::draw(rng, element));
        Self { codings, shapes: [a, b, 0].map(repeating), then: draw_clamp(rng) }
    }

    fn operand(&self, index: usize) -> Operand {
        let role = if self.shapes[index][0] == self.shapes[2][0] { Role::Batch } else { Role::Whole };
        Operand::new(&self.shapes[index], self.codings[index].element, role)
    }
}

impl Operator for Add {
    fn inputs(&self) -> Vec<Operand> {
        vec![self.operand(0), self.operand(1)]
    }

    fn output(&self) -> Operand {
        self.operand(2)
    }

    fn is_equal_on_scalar(&self) -> bool {
        true
    }

    fn build(&self, _: &Context, _: &[Placed<'_>]) -> Result<Call> {
        let Self { codings, then, .. } = *self;
        Ok(Box::new(move |cx, x, y| {
            with_byte!(codings[0].element, T => {
                let [a, b, sum] = codings.map(Coding::typed::<T>);
                int8::add(cx, a.view(x[0].view()), b.view(x[1].view()), then.activation(), sum.view_mut(y.view_mut()))
            })
        }))
    }

    fn reference(&self, inputs: &[Vec<f32>], _: &[f32]) -> Vec<Expected> {
        let Self { codings, shapes, then } = *self;
        let result = |at: usize| {
            let term = |side: usize| {
                codings[side].number(inputs[side][broadcast_source(&shapes[side], &shapes[2], at)])
            };
            codings[2].element_for(then.after(Expected::exactly(term(0) + term(1))))
        };
        (0..shapes[2].iter().product()).map(result).collect()
    }
}

fn draw_add(rng: &mut Rng) -> Box<dyn Operator> {
    let shape = [draw_batch(rng), draw_len(rng, 20), draw_len(rng, 100)];
    let [a, b] = [(); 2].map(|()| if rng.bool() { 0 } else { rng.u8(..8) });
    boxed(Add::new(rng, shape, [a, b & !a]))
}

fn add_tails(rng: &mut Rng) -> Vec<Box<dyn Operator>> {
    let cases = tail_lengths().flat_map(|len| [[0, 0], [0, 2], [4, 0]].map(|masks| (len, masks)));
    cases.map(|(len, masks)| boxed(Add::new(rng, [1, 1 + len % 3, len], masks))).collect()
}

fn large_add(rng: &mut Rng) -> Vec<Box<dyn Operator>> {
    [[0, 0], [0, 3]].map(|masks| boxed(Add::new(rng, [2, 1531, 131], masks))).into()
}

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
