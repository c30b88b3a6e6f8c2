//! Convolution and pooling of volumes: a call on images, and a depth.
//!
//! In every layout a volume lies in memory as an image does that has the rows of all its slices.

use kernlet::ops::Padding;
use kernlet::{Context, Layout, Result};

use super::conv::{Conv, Values, draw_geometry, draw_storage, storages};
use super::formulas::Fused;
use super::geometry::{Geometry, Window};
use super::pool::{KINDS, Kind, Pool};
use super::{Call, Family, Operand, Operator, Role, boxed, draw_batch, draw_len};
use crate::common::LAYOUTS;
use crate::memory::Placed;
use crate::rng::Rng;
use crate::values::{Expected, Type, pick};

pub const FAMILY: Family = Family { draw, tails, large };

/// A window through the slices.
#[derive(Clone, Copy, Debug)]
pub struct Depth {
    pub input: usize,
    pub window: usize,
    pub stride: usize,
    pub dilation: usize,
    pub padding: [usize; 2],
}

impl Depth {
    /// Padded by half its size.
    pub fn new(input: usize, window: usize, stride: usize) -> Self {
        Self { input, window, stride, dilation: 1, padding: [window / 2; 2] }
    }

    /// Anything small, with inputs that are empty and windows of padding alone.
    fn random(rng: &mut Rng) -> Self {
        let (window, [stride, dilation]) = (rng.usize(1..5), [(); 2].map(|()| pick(rng, &[1, 1, 2, 3])));
        let padding = [(); 2].map(|()| pick(rng, &[0, 0, 1, 2, 3]));
        let input = ((window - 1) * dilation + 1 + rng.usize(..4)).saturating_sub(padding[0] + padding[1]);
        Self { input, window, stride, dilation, padding }
    }

    /// This window along a row of slices.
    fn geometry(self, ceil_mode: bool) -> Geometry {
        let Self { input, window, stride, dilation, padding: [front, back] } = self;
        let (dilation, padding) = ([1, dilation], [0, front, 0, back]);
        Geometry { dilation, padding, ceil_mode, ..Geometry::row(input, window, stride) }
    }
}

/// A window on a volume.
#[derive(Clone, Copy)]
struct Solid {
    depth: Geometry,
    slice: Geometry,
}

impl Solid {
    fn new(depth: Depth, slice: Geometry) -> Self {
        Self { depth: depth.geometry(slice.ceil_mode), slice }
    }

    fn each_axis(&self, values: impl Fn(&Geometry) -> [usize; 2]) -> [usize; 3] {
        let ([_, depth], [height, width]) = (values(&self.depth), values(&self.slice));
        [depth, height, width]
    }

    /// The input's and the output's.
    fn sizes(&self) -> [[usize; 3]; 2] {
        [self.each_axis(|geometry| geometry.input), self.each_axis(Geometry::output)]
    }

    fn window(&self) -> Window<3> {
        let [before, after] =
            [0, 2].map(|at| self.each_axis(|axis| [axis.padding[at], axis.padding[at + 1]]));
        let (stride, dilation) = (self.each_axis(|axis| axis.stride), self.each_axis(|axis| axis.dilation));
        Window { stride, dilation, padding: Padding::sides(before, after) }
    }

    /// The slice of an output voxel, and its pixel there.
    fn locate(&self, voxel: usize) -> [usize; 2] {
        let area: usize = self.slice.output().iter().product();
        [voxel / area, voxel % area]
    }

    /// The input voxel under each tap of an output voxel.
    fn taps(&self, voxel: usize) -> impl Iterator<Item = Option<usize>> {
        let ([slice, pixel], area) = (self.locate(voxel), self.slice.input[0] * self.slice.input[1]);
        (self.depth.taps(slice))
            .flat_map(move |slice| self.slice.taps(pixel).map(move |pixel| Some(slice? * area + pixel?)))
    }
}

fn volumes(
    layout: Layout,
    [batch, channels]: [usize; 2],
    [depth, height, width]: [usize; 3],
    element: Type,
) -> Operand {
    let mut operand = Operand::images(layout, [batch, channels, height, width], element);
    operand.shape.insert(if layout == Layout::Nhwc { 1 } else { 2 }, depth);
    operand
}

#[derive(Clone, Copy, Debug)]
pub struct Conv3d(pub Depth, pub Conv);

impl Conv3d {
    fn solid(&self) -> Solid {
        Solid::new(self.0, self.1.geometry())
    }

    /// The input or the output.
    fn operand(&self, side: usize) -> Operand {
        let Conv { layouts, batch, groups, channels, element, .. } = self.1;
        volumes(layouts[side], [batch, groups * channels[side]], self.solid().sizes()[side], element)
    }
}

impl Operator for Conv3d {
    fn inputs(&self) -> Vec<Operand> {
        let mut inputs = self.1.inputs();
        inputs[0] = self.operand(0);
        inputs[1].shape.insert(2, self.0.window);
        if let Some(residual) = inputs.get_mut(3).filter(|operand| operand.role == Role::Batch) {
            *residual = self.output();
        }
        inputs
    }

    fn output(&self) -> Operand {
        self.operand(1)
    }

    fn is_in_place(&self) -> bool {
        self.1.is_in_place()
    }

    fn build(&self, cx: &Context, inputs: &[Placed<'_>]) -> Result<Call> {
        // A hint that keeps a layer to Winograd's algorithm holds for the depth too.
        let depth = if self.1.hint == Conv::WINOGRAD.hint { 64 } else { self.0.input };
        let hint = self.1.hint.map(|[height, width]| [depth, height, width]);
        self.1.build_for(self, cx, inputs, (self.solid().window(), hint))
    }

    fn reference(&self, inputs: &[Vec<f32>], old: &[f32]) -> Vec<Expected> {
        let (solid, Conv { batch, groups, channels, .. }) = (self.solid(), self.1);
        let dims = [0, 1].map(|side| {
            let [depth, height, width] = solid.sizes()[side];
            [batch, groups * channels[side], depth * height, width]
        });
        let filter = |output: usize, input: usize| (output * channels[0] + input) * self.0.window;
        self.1.expected(dims, (inputs, old), filter, |voxel| solid.taps(voxel).enumerate())
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Pool3d(Depth, Pool);

impl Pool3d {
    pub fn new(mut depth: Depth, mut pool: Pool) -> Self {
        if matches!(pool.kind, Kind::GlobalMax | Kind::GlobalAverage) {
            depth = Depth { padding: [0; 2], ..Depth::new(depth.input.max(1), depth.input.max(1), 1) };
        }
        // Ceil mode drops a window that starts past the input, which could leave none.
        pool.geometry.ceil_mode &= depth.input > 0;
        Self(depth, pool)
    }

    fn solid(&self) -> Solid {
        Solid::new(self.0, self.1.geometry)
    }

    /// The input or the output.
    fn operand(&self, side: usize) -> Operand {
        let Pool { layout, batch, channels, element, .. } = self.1;
        volumes(layout, [batch, channels], self.solid().sizes()[side], element)
    }
}

impl Operator for Pool3d {
    fn inputs(&self) -> Vec<Operand> {
        vec![self.operand(0)]
    }

    fn output(&self) -> Operand {
        self.operand(1)
    }

    fn build(&self, _: &Context, _: &[Placed<'_>]) -> Result<Call> {
        self.1.build_for(self, self.solid().each_axis(|axis| axis.window), self.solid().window())
    }

    fn reference(&self, inputs: &[Vec<f32>], _: &[f32]) -> Vec<Expected> {
        let solid = self.solid();
        let sizes = solid.sizes().map(|[depth, height, width]| [depth * height, width]);
        let counted = |voxel| {
            let [slice, pixel] = solid.locate(voxel);
            solid.depth.counted_taps(slice) * solid.slice.counted_taps(pixel)
        };
        self.1.reference_for(inputs, sizes, |voxel| solid.taps(voxel), counted)
    }
}

/// Mostly the windows of real networks.
fn draw_window(rng: &mut Rng, width: usize) -> (Depth, Geometry) {
    let (input, stride) = ([draw_len(rng, 5), width], pick(rng, &[1, 1, 2]));
    let depth = if rng.bool() { Depth::new(rng.usize(1..5), 3, stride) } else { Depth::random(rng) };
    match rng.u8(..5) {
        0 => (depth, draw_geometry(rng, 80)),
        1 => (depth, Geometry::square(input, 1, stride)),
        _ => (depth, Geometry::square(input, 3, stride)),
    }
}

fn draw(rng: &mut Rng) -> Box<dyn Operator> {
    let (storage @ (layout, element), batch, width) = (draw_storage(rng), draw_batch(rng), draw_len(rng, 12));
    let (mut depth, mut slice) = draw_window(rng, width);
    let (groups, channels) = match rng.u8(..10) {
        0 => {
            let (channels, input) =
                ([rng.usize(26..33), rng.usize(26..33)], [draw_len(rng, 5), draw_len(rng, 5)]);
            let conv = Conv::winograd(rng, storage, channels, Geometry::square(input, 3, 1));
            return boxed(Conv3d(depth, Conv { batch: batch.min(1), ..conv }));
        }
        1..4 => {
            slice.ceil_mode = rng.bool() && !slice.input.contains(&0);
            depth.input += rng.usize(..3);
            let pool = Pool::new(pick(rng, &KINDS), slice, draw_len(rng, 36), layout).of(element);
            return boxed(Pool3d::new(depth, Pool { batch, then: Fused::draw(rng), ..pool }));
        }
        4..7 => (draw_len(rng, 24), [1, pick(rng, &[1, 1, 1, 2, 3])]),
        7 => (2, [4, pick(rng, &[3, 4])]),
        _ => (1, [draw_len(rng, 7), draw_len(rng, 20)]),
    };
    boxed(Conv3d(depth, Conv { batch, groups, ..Conv::new(rng, storage, channels, slice) }))
}

fn tails(rng: &mut Rng) -> Vec<Box<dyn Operator>> {
    let mut calls = Vec::new();
    for storage @ (layout, element) in storages() {
        for len in [1, 3, 6, 15, 17] {
            let (depth, slice) = draw_window(rng, len);
            let pool = Pool::new(pick(rng, &KINDS), slice, len, layout).of(element);
            calls.push(boxed(Pool3d::new(depth, pool)));
            calls.push(boxed(Conv3d(depth, Conv { groups: len, ..Conv::new(rng, storage, [1, 1], slice) })));
            calls.push(boxed(Conv3d(depth, Conv::new(rng, storage, [len.min(5), len], slice))));
        }
        let (channels, input) = ([rng.usize(26..33), rng.usize(26..33)], [rng.usize(1..6), rng.usize(1..6)]);
        let conv = Conv::winograd(rng, storage, channels, Geometry::square(input, 3, 1));
        calls.push(boxed(Conv3d(Depth::new(2, 3, 1), conv)));
    }
    calls
}

fn large(rng: &mut Rng) -> Vec<Box<dyn Operator>> {
    let (three, nchw) = (|slices| Depth::new(slices, 3, 1), [Layout::Nchw; 2]);
    let winograd = Conv { channels: [26, 28], ..Conv::WINOGRAD };
    let convolutions = [
        // Several slabs, several blocks in a slice, and several panels.
        Conv3d(three(17), Conv { input: [5, 3], ..winograd }),
        Conv3d(three(2), Conv { input: [5, 37], layouts: nchw, ..winograd.of(Type::F16) }),
        Conv3d(three(2), Conv { channels: [28, 70], ..winograd.fully_fused(Values::PerChannel) }),
        // Several bands, in one pass and tap by tap, and a batch of volumes that are batches of images.
        Conv3d(
            three(2),
            Conv { input: [40, 45], channels: [1, 40], ..Conv::POINTWISE.square(2, 1) }.varied(rng),
        ),
        Conv3d(
            Depth { dilation: 5, ..three(9) },
            Conv { input: [40, 45], channels: [1, 40], ..Conv::POINTWISE.square(2, 1) }.varied(rng),
        ),
        Conv3d(
            three(6),
            Conv { input: [9, 11], channels: [20, 24], batch: 2, layouts: nchw, ..Conv::POINTWISE },
        ),
        // Several pieces.
        Conv3d(three(17), Conv { input: [1, 66], groups: 9, ..Conv::DEPTHWISE }),
        Conv3d(
            three(2),
            Conv { input: [45, 70], groups: 2, channels: [1, 2], ..Conv::DEPTHWISE.fully_fused(Values::One) },
        ),
        Conv3d(
            three(2),
            Conv { input: [21, 25], groups: 35, ..Conv::DEPTHWISE.fully_fused(Values::PerChannel) },
        ),
        Conv3d(three(2), Conv { input: [21, 25], groups: 35, layouts: nchw, ..Conv::DEPTHWISE }),
    ];
    let pools = LAYOUTS.map(|layout| {
        let pool = Pool::new(Kind::Average, Geometry::square([41, 45], 2, 2), 35, layout);
        boxed(Pool3d::new(Depth::new(2, 3, 2), pool.varied(rng)))
    });
    let slabs =
        Pool3d::new(three(18), Pool::new(Kind::Max, Geometry::square([3, 9], 3, 1), 20, Layout::Nhwc));
    convolutions.into_iter().map(boxed).chain(pools).chain([boxed(slabs)]).collect()
}
