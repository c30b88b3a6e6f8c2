//! Padding, and the operators that move each element to a new place: block shuffles and permutations.

use kernlet::ops::{self, BlockOrder, DepthToSpace, PadMode, SpaceToDepth};
use kernlet::{Context, Element, Layout, Result};

use super::{Call, Family, Operand, Operator, Role, boxed, draw_batch, draw_len, for_each_output};
use crate::common::{LAYOUTS, to_nchw};
use crate::memory::Placed;
use crate::rng::Rng;
use crate::values::{Expected, MOSTLY_F32, TYPES, Type, pick, with_element, with_type};

pub const FAMILY: Family = Family { draw, tails, large };

pub const MODES: [PadMode<f32>; 4] =
    [PadMode::Constant(-1.5), PadMode::Reflect, PadMode::Edge, PadMode::Wrap];
pub const ORDERS: [BlockOrder; 2] = [BlockOrder::DepthColumnRow, BlockOrder::ColumnRowDepth];

/// Calls `result` on each index of `shape`, in row-major order.
fn for_each_index(shape: &[usize], result: impl Fn(&[usize]) -> f32) -> Vec<Expected> {
    let mut index = vec![0; shape.len()];
    let at = |mut position: usize| {
        for (place, len) in index.iter_mut().zip(shape).rev() {
            (*place, position) = (position % len, position / len);
        }
        Expected::exactly(result(&index).into())
    };
    (0..shape.iter().product()).map(at).collect()
}

#[derive(Clone, Debug)]
pub struct Pad {
    pub element: Type,
    pub shape: Vec<usize>,
    pub pads: Vec<[isize; 2]>,
    pub mode: PadMode<f32>,
}

impl Pad {
    fn operand(&self, shape: &[usize]) -> Operand {
        let role = if self.pads.first() == Some(&[0, 0]) { Role::Batch } else { Role::Whole };
        Operand::new(shape, self.element, role)
    }

    /// The place along `axis` of the input that the output has `at`, unless that is a constant.
    fn source(&self, axis: usize, at: usize) -> Option<usize> {
        let (len, [before, after]) = (self.shape[axis] as isize, self.pads[axis]);
        let (place, first, last) = (at as isize - before, -before.min(0), len - 1 + after.min(0));
        Some(match self.mode {
            _ if (first..=last).contains(&place) => place,
            PadMode::Reflect => 2 * place.clamp(first, last) - place,
            PadMode::Edge => place.clamp(first, last),
            PadMode::Wrap => first + (place - first).rem_euclid(last + 1 - first),
            _ => return None,
        } as usize)
    }
}

impl Operator for Pad {
    fn inputs(&self) -> Vec<Operand> {
        vec![self.operand(&self.shape)]
    }

    fn output(&self) -> Operand {
        let padded =
            |(&len, [before, after]): (&usize, &[isize; 2])| (len as isize + before + after) as usize;
        self.operand(&self.shape.iter().zip(&self.pads).map(padded).collect::<Vec<_>>())
    }

    fn build(&self, _: &Context, _: &[Placed<'_>]) -> Result<Call> {
        fn typed<T: Element>(element: Type, mode: PadMode<f32>) -> PadMode<T> {
            match mode {
                PadMode::Constant(value) => PadMode::Constant(element.typed(value)),
                PadMode::Reflect => PadMode::Reflect,
                PadMode::Edge => PadMode::Edge,
                _ => PadMode::Wrap,
            }
        }
        let Self { element, pads, mode, .. } = self.clone();
        Ok(Box::new(
            move |cx, x, y| with_element!(element, T => ops::pad::<T>(cx, x[0].view(), &pads, typed(element, mode), y.view_mut())),
        ))
    }

    fn reference(&self, inputs: &[Vec<f32>], _: &[f32]) -> Vec<Expected> {
        for_each_index(&self.output().shape, |index| {
            let step =
                |offset, axis: usize| Some(offset * self.shape[axis] + self.source(axis, index[axis])?);
            match ((0..index.len()).try_fold(0, step), self.mode) {
                (None, PadMode::Constant(value)) => value,
                (offset, _) => inputs[0][offset.unwrap()],
            }
        })
    }
}

/// `DepthToSpace`, or its inverse.
#[derive(Clone, Copy, Debug)]
pub struct BlockShuffle {
    pub element: Type,
    pub layout: Layout,
    pub order: BlockOrder,
    pub block: usize,
    pub inverse: bool,
    /// The batch, the fewer channels, and the lesser height and width.
    pub dims: [usize; 4],
}

impl BlockShuffle {
    /// Those of the input and of the output.
    fn both_dims(&self) -> [[usize; 4]; 2] {
        let ([n, c, h, w], b) = (self.dims, self.block);
        let (deep, wide) = ([n, c * b * b, h, w], [n, c, h * b, w * b]);
        if self.inverse { [wide, deep] } else { [deep, wide] }
    }
}

impl Operator for BlockShuffle {
    fn inputs(&self) -> Vec<Operand> {
        vec![Operand::images(self.layout, self.both_dims()[0], self.element)]
    }

    fn output(&self) -> Operand {
        Operand::images(self.layout, self.both_dims()[1], self.element)
    }

    fn build(&self, _: &Context, _: &[Placed<'_>]) -> Result<Call> {
        let Self { element, layout, order, block, inverse, dims } = *self;
        let shuffle = DepthToSpace::new(block).order(order).layout(layout).channels(dims[1] * block * block);
        let unshuffle = SpaceToDepth::new(block).order(order).layout(layout).channels(dims[1]);
        Ok(Box::new(move |cx, x, y| match inverse {
            false => with_element!(element, T => shuffle.run::<T>(cx, x[0].view(), y.view_mut())),
            true => with_element!(element, T => unshuffle.run::<T>(cx, x[0].view(), y.view_mut())),
        }))
    }

    fn reference(&self, inputs: &[Vec<f32>], _: &[f32]) -> Vec<Expected> {
        let ([from, to], [_, channels, ..], b) = (self.both_dims(), self.dims, self.block);
        let (x, depth_first) = (to_nchw(&inputs[0], self.layout, from), self.order == ORDERS[0]);
        for_each_output(self.layout, to, |image, k, pixel| {
            let (row, column) = (pixel / to[3], pixel % to[3]);
            let [channel, row, column] = if self.inverse {
                let (c, place) =
                    if depth_first { (k % channels, k / channels) } else { (k / (b * b), k % (b * b)) };
                [c, row * b + place / b, column * b + place % b]
            } else {
                let place = row % b * b + column % b;
                [if depth_first { place * channels + k } else { k * b * b + place }, row / b, column / b]
            };
            Expected::exactly(x[((image * from[1] + channel) * from[2] + row) * from[3] + column].into())
        })
    }
}

/// `convert` from a permuted view.
#[derive(Clone, Debug)]
pub struct Permute {
    /// Those of the input and of the output.
    pub elements: [Type; 2],
    pub shape: Vec<usize>,
    pub axes: Vec<usize>,
}

impl Permute {
    pub fn new(element: Type, shape: &[usize], axes: &[usize]) -> Self {
        Self { elements: [element; 2], shape: shape.to_vec(), axes: axes.to_vec() }
    }
}

impl Operator for Permute {
    fn inputs(&self) -> Vec<Operand> {
        vec![Operand::new(&self.shape, self.elements[0], Role::Whole)]
    }

    fn output(&self) -> Operand {
        let shape: Vec<_> = self.axes.iter().map(|&axis| self.shape[axis]).collect();
        Operand::new(&shape, self.elements[1], Role::Whole)
    }

    fn build(&self, _: &Context, _: &[Placed<'_>]) -> Result<Call> {
        let Self { elements: [from, to], axes, .. } = self.clone();
        Ok(Box::new(
            move |cx, x, y| with_element!(from, A => with_element!(to, B => ops::convert::<A, B>(cx, x[0].view().permute(&axes)?, y.view_mut()))),
        ))
    }

    fn reference(&self, inputs: &[Vec<f32>], _: &[f32]) -> Vec<Expected> {
        let strides: Vec<usize> =
            self.axes.iter().map(|&axis| self.shape[axis + 1..].iter().product()).collect();
        for_each_index(&self.output().shape, |index| {
            let offset: usize = index.iter().zip(&strides).map(|(at, stride)| at * stride).sum();
            self.elements[1].round(inputs[0][offset])
        })
    }
}

fn draw(rng: &mut Rng) -> Box<dyn Operator> {
    match rng.u8(..3) {
        0 => boxed(draw_pad(rng)),
        1 => boxed(draw_permute(rng)),
        _ => boxed(BlockShuffle {
            element: pick(rng, &MOSTLY_F32),
            layout: pick(rng, &LAYOUTS),
            order: pick(rng, &ORDERS),
            block: rng.usize(1..=4),
            inverse: rng.bool(),
            dims: [draw_batch(rng), draw_len(rng, 18), draw_len(rng, 2), draw_len(rng, 18)],
        }),
    }
}

/// Up to six lengths in any order, whose product is at most `elements`.
fn draw_shape(rng: &mut Rng, mut elements: usize) -> Vec<usize> {
    let len = |_| {
        let len = draw_len(rng, elements.min(40));
        elements /= len;
        len
    };
    let mut shape: Vec<_> = (0..6).map(len).collect();
    shape.truncate(rng.usize(..=6));
    rng.shuffle(&mut shape);
    shape
}

pub fn draw_pad(rng: &mut Rng) -> Pad {
    let (shape, mode) = (draw_shape(rng, 200), pick(rng, &MODES));
    let reach = if shape.len() > 3 { 2 } else { 7 };
    let pads = |&len: &usize| {
        let (len, [before, after]) = (len as isize, [(); 2].map(|()| rng.isize(-reach / 2..=reach)));
        let kept = len + before.min(0) + after.min(0);
        let is_valid = match mode {
            PadMode::Constant(_) => len + before + after >= 0,
            PadMode::Reflect => kept > before.max(after).max(0),
            _ => kept > 0,
        };
        if is_valid && rng.u8(..3) > 0 { [before, after] } else { [0, 0] }
    };
    let pads = shape.iter().map(pads).collect();
    Pad { element: pick(rng, &TYPES), shape, pads, mode }
}

pub fn draw_permute(rng: &mut Rng) -> Permute {
    let (shape, from) = (draw_shape(rng, 3000), pick(rng, &MOSTLY_F32));
    let mut axes: Vec<_> = (0..shape.len()).collect();
    rng.shuffle(&mut axes);
    Permute { elements: [from, if rng.u8(..4) == 0 { pick(rng, &TYPES) } else { from }], shape, axes }
}

fn tails(rng: &mut Rng) -> Vec<Box<dyn Operator>> {
    let mut calls = Vec::new();
    for element in [Type::F32, Type::F16] {
        for len in 1..=35 {
            let (mode, other) = (MODES[len % 4], pick(rng, &[2, 3, 4, 9, 17, 33]));
            let pads = vec![[0, 0], [(len as isize - 1).min(2), (len as isize - 1).min(1)]];
            calls.push(boxed(Pad { element, shape: vec![other, len], pads, mode }));
            calls.extend(
                [[len, other], [other, len]].map(|shape| boxed(Permute::new(element, &shape, &[1, 0]))),
            );
        }
    }
    calls
}

fn large(_: &mut Rng) -> Vec<Box<dyn Operator>> {
    let (element, pads) = (Type::F32, vec![[1, 0], [2, 1], [1, 3]]);
    let (layout, order) = (Layout::Nhwc, BlockOrder::ColumnRowDepth);
    vec![
        boxed(Pad { element, shape: vec![18, 70, 67], pads, mode: PadMode::Reflect }),
        boxed(BlockShuffle { element, layout, order, block: 3, inverse: false, dims: [1, 20, 21, 22] }),
    ]
}
