//! Every operator behind one trait. A family that is listed here is held to every promise.

mod conv;
mod elementwise;
mod formulas;
mod indirect;
mod layout;
mod pool;
mod softmax;

use std::fmt::Debug;

pub use elementwise::Elementwise;
use fastrand::Rng;
use kernlet::{Context, Layout, Result};

use crate::memory::Placed;
use crate::values::{Expected, Type};

pub const FAMILIES: [Family; 8] = [
    elementwise::FAMILY,
    softmax::FAMILY,
    layout::FAMILY,
    conv::DENSE,
    conv::DEPTHWISE,
    conv::LINEAR,
    pool::FAMILY,
    indirect::FAMILY,
];

pub struct Family {
    /// A small call with arbitrary settings.
    pub draw: fn(&mut Rng) -> Box<dyn Operator>,
    /// Calls that end on every remainder of a vector and a tile, in every type and layout.
    pub tails: fn(&mut Rng) -> Vec<Box<dyn Operator>>,
    /// Calls with enough work for several threads, and for several blocks of scratch.
    pub large: fn(&mut Rng) -> Vec<Box<dyn Operator>>,
}

/// An operator that is ready to run on inputs and an output.
pub type Call = Box<dyn Fn(&mut Context, &[Placed<'_>], &mut Placed<'_>) -> Result<()>>;

/// An operator with its settings and the shapes of its operands.
pub trait Operator: Debug {
    fn inputs(&self) -> Vec<Operand>;
    fn output(&self) -> Operand;
    /// Does what comes before a run, such as packing weights. The call takes any batch size.
    fn build(&self, cx: &Context, inputs: &[Placed<'_>]) -> Result<Call>;
    /// The result in float64, from the inputs and the output's old values. All are in row-major order.
    fn reference(&self, inputs: &[Vec<f32>], old: &[f32]) -> Vec<Expected>;
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    /// The first axis is a batch of items that do not affect each other.
    Batch,
    /// Anything else that is read or written during a run.
    Whole,
    /// Finite values that the operator packs.
    Weights,
}

#[derive(Clone, Debug)]
pub struct Operand {
    pub shape: Vec<usize>,
    pub element: Type,
    pub role: Role,
}

impl Operand {
    fn new(shape: &[usize], element: Type, role: Role) -> Self {
        Self { shape: shape.to_vec(), element, role }
    }

    fn images(layout: Layout, dims: [usize; 4], element: Type) -> Self {
        Self::new(&layout.shape(dims).unwrap(), element, Role::Batch)
    }
}

pub fn boxed(operator: impl Operator + 'static) -> Box<dyn Operator> {
    Box::new(operator)
}

/// A length that is short more often than long.
fn draw_len(rng: &mut Rng, longest: usize) -> usize {
    let limit = if rng.bool() { longest.min(6) } else { longest };
    rng.usize(1..=limit)
}

/// Mostly one or a few, and sometimes none.
fn draw_batch(rng: &mut Rng) -> usize {
    if rng.u8(..30) == 0 { 0 } else { rng.usize(1..4) }
}

/// The results for images of `dims`, in the order of `layout`, from a function of the image, the
/// channel and the pixel. Spare lanes are zero.
fn for_each_output(
    layout: Layout,
    dims @ [_, channels, height, width]: [usize; 4],
    result: impl Fn(usize, usize, usize) -> Expected,
) -> Vec<Expected> {
    let (plane, quads) = (height * width, channels.div_ceil(4));
    let at = |index: usize| {
        let (image, channel, pixel) = match layout {
            Layout::Nchw => (index / plane / channels, index / plane % channels, index % plane),
            Layout::Nhwc => (index / channels / plane, index % channels, index / channels % plane),
            _ => (index / 4 / plane / quads, index / 4 / plane % quads * 4 + index % 4, index / 4 % plane),
        };
        if channel < channels { result(image, channel, pixel) } else { Expected::exactly(0.0) }
    };
    (0..layout.shape(dims).unwrap().elements()).map(at).collect()
}
