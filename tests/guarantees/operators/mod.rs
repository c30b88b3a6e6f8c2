//! Every operator behind one trait. A family that is listed here is held to every promise.

pub mod attention;
pub mod conv;
pub mod dense;
mod depthwise;
mod elementwise;
pub mod formulas;
pub mod geometry;
pub mod indirect;
#[cfg(feature = "int8")]
pub mod int8;
pub mod layout;
pub mod linear;
pub mod matmul;
pub mod norm;
pub mod pad;
pub mod pool;
pub mod reduce;
pub mod resize;
pub mod rotary;
mod softmax;
pub mod transposed;
pub mod volume;

use std::fmt::Debug;

pub use elementwise::Elementwise;
use kernlet::{Context, Layout, Result};

use crate::memory::Placed;
use crate::rng::Rng;
use crate::values::{Expected, Type};

/// Each group draws from a generator of its own, so that a feature leaves the others' calls as they are.
pub const GROUPS: &[&[Family]] = &[
    &FLOAT_FAMILIES,
    #[cfg(feature = "int8")]
    &int8::FAMILIES,
];

pub fn families() -> impl Iterator<Item = &'static Family> {
    GROUPS.iter().copied().flatten()
}

const FLOAT_FAMILIES: [Family; 17] = [
    elementwise::FAMILY,
    softmax::FAMILY,
    layout::FAMILY,
    dense::FAMILY,
    depthwise::FAMILY,
    linear::FAMILY,
    pool::FAMILY,
    matmul::FAMILY,
    attention::FAMILY,
    norm::FAMILY,
    reduce::FAMILY,
    rotary::FAMILY,
    indirect::FAMILY,
    transposed::FAMILY,
    volume::FAMILY,
    resize::FAMILY,
    pad::FAMILY,
];

pub struct Family {
    /// A small call with arbitrary settings.
    pub draw: fn(&mut Rng) -> Box<dyn Operator>,
    /// Calls that end on every remainder of a vector and a tile, in every type and layout.
    pub tails: fn(&mut Rng) -> Vec<Box<dyn Operator>>,
    /// Calls with enough work for several threads or several blocks of scratch, and those that reach a
    /// kernel which only large sizes select.
    pub large: fn(&mut Rng) -> Vec<Box<dyn Operator>>,
}

/// An operator that is ready to run on inputs and an output.
pub type Call = Box<dyn Fn(&mut Context, &[Placed<'_>], &mut Placed<'_>) -> Result<()>>;

/// An operator with its settings and the shapes of its operands.
pub trait Operator: Debug {
    fn inputs(&self) -> Vec<Operand>;
    fn output(&self) -> Operand;
    /// Whether the call reads its output's old values.
    fn is_in_place(&self) -> bool {
        false
    }
    /// Whether dot products of bytes may serve the call, which then runs both with and without them.
    fn may_use_dot_products(&self) -> bool {
        false
    }
    /// Whether the scalar target gives the same values as the others.
    fn is_equal_on_scalar(&self) -> bool {
        false
    }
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
    /// How many lanes of the last quad of an NCHW4 image hold no channel.
    spare_lanes: usize,
    /// Whether its bytes stay within 64 of the middle of their range.
    is_small: bool,
}

impl Operand {
    fn new(shape: &[usize], element: Type, role: Role) -> Self {
        Self { shape: shape.to_vec(), element, role, spare_lanes: 0, is_small: false }
    }

    fn images(layout: Layout, dims: [usize; 4], element: Type) -> Self {
        let spare_lanes = if layout == Layout::Nchw4 { dims[1].next_multiple_of(4) - dims[1] } else { 0 };
        Self { spare_lanes, ..Self::new(&layout.shape(dims).unwrap(), element, Role::Batch) }
    }

    /// Values within ±4, or weights whose products with those lie within ±1. Spare lanes of floats are NaN.
    pub fn draw(&self, rng: &mut Rng, specials: usize) -> Vec<f32> {
        let (range, specials) = if self.role == Role::Weights { (0.25, 0) } else { (4.0, specials) };
        let mut values = self.element.draw(rng, self.shape.iter().product(), range, specials);
        if self.is_small {
            let middle = self.element.round(f32::NEG_INFINITY) + 128.0;
            values.iter_mut().for_each(|value| *value = middle + ((*value - middle) / 2.0).round());
        }
        if self.spare_lanes > 0 && !self.element.is_byte() && !values.is_empty() {
            let (quads, plane) = (self.shape[1], self.shape[2..].iter().product());
            let spare = self.element.round(f32::NAN);
            for last_quad in values.chunks_mut(plane).skip(quads - 1).step_by(quads) {
                last_quad.chunks_mut(4).for_each(|pixel| pixel[4 - self.spare_lanes..].fill(spare));
            }
        }
        values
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

/// The sum of `terms`, and the sum of their magnitudes.
fn sum_and_magnitude(terms: impl Iterator<Item = f64>) -> (f64, f64) {
    terms.fold((0.0, 0.0), |(sum, magnitude), term| (sum + term, magnitude + term.abs()))
}

/// The largest magnitude, which is infinite if a value is NaN.
fn largest(values: &[f32]) -> f64 {
    values.iter().map(|x| if x.is_nan() { f32::INFINITY } else { x.abs() }).fold(0.0, f32::max).into()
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

/// The element of an input of `shape` that element `index` of an `output` reads, by broadcasting.
fn broadcast_source(shape: &[usize], output: &[usize], mut index: usize) -> usize {
    let (mut source, mut stride) = (0, 1);
    for (len, output_len) in shape.iter().rev().zip(output.iter().rev()) {
        source += index % output_len % len * stride;
        (index, stride) = (index / output_len, stride * len);
    }
    source
}
