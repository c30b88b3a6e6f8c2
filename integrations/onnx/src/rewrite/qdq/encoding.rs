//! The conversions that rewrites look for: those of bytes, with one constant scale and zero point.

use std::ops::RangeInclusive;

use kernlet::ops::{Activation, UnaryOp};

use crate::ElementType;
use crate::graph::{Graph, Node, ValueId};
use crate::ops::elementwise::Unary;
use crate::ops::quantized::{Dequantize, Quantize};

/// With such scales every byte survives the way to a float and back, and so does a product of two.
const SCALES: RangeInclusive<f32> = 1e-15..=1e15;

/// What a tensor's bytes stand for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Encoding {
    pub ty: ElementType,
    scale_bits: u32,
    zero_point: i64,
}

impl Encoding {
    pub fn read(graph: &Graph, scale: ValueId, zero_point: ValueId) -> Option<Self> {
        let (scale, zero_point) = (graph.constant(scale)?, graph.constant(zero_point)?);
        Some(Self {
            ty: Some(zero_point.ty()).filter(|ty| ty.is_byte() && scale.ty() == ElementType::F32)?,
            scale_bits: scale.float().ok().filter(|scale| SCALES.contains(scale))?.to_bits(),
            zero_point: zero_point.integer().ok()?,
        })
    }

    pub fn scale(self) -> f32 {
        f32::from_bits(self.scale_bits)
    }
}

/// A `QuantizeLinear` or a `DequantizeLinear`.
#[derive(Clone, Copy)]
pub(super) struct Conversion {
    pub input: ValueId,
    pub scale: ValueId,
    pub zero_point: ValueId,
    pub encoding: Encoding,
}

impl Conversion {
    pub fn to_bytes(graph: &Graph, node: &Node) -> Option<Self> {
        node.op::<Quantize>().and_then(|_| Self::read(graph, node))
    }

    /// The conversion that gives the floats `value`. They may have any number of readers.
    pub fn giving(graph: &Graph, value: ValueId) -> Option<Self> {
        Self::read(graph, dequantizer(graph, value)?)
    }

    fn read(graph: &Graph, node: &Node) -> Option<Self> {
        let (input, scale, zero_point) = (node.input(0)?, node.input(1)?, node.input(2)?);
        Some(Self { input, scale, zero_point, encoding: Encoding::read(graph, scale, zero_point)? })
    }

    /// The input as an operand of a quantised operator.
    pub fn operand(self) -> [Option<ValueId>; 3] {
        [self.input, self.scale, self.zero_point].map(Some)
    }

    /// The operands that tell such an operator what to write.
    pub fn output(self) -> [Option<ValueId>; 2] {
        [self.scale, self.zero_point].map(Some)
    }
}

/// The `DequantizeLinear` that gives `value` as `f32`, with a constant scale and not by blocks.
pub(super) fn dequantizer(graph: &Graph, value: ValueId) -> Option<&Node> {
    let (_, node) = graph.producer(value)?;
    let Dequantize { spread, ty } = node.op()?;
    let types = [*ty, Some(graph.constant(node.input(1)?)?.ty())];
    (spread.block == 0 && types.iter().flatten().all(|&ty| ty == ElementType::F32)).then_some(node)
}

/// Whether an operator that writes bytes can apply `activation`.
pub(super) fn is_clamp(activation: Activation) -> bool {
    matches!(activation.into(), UnaryOp::Relu | UnaryOp::Clamp { .. })
}

/// The operand and the function, if `value` is a clamp's result and has one reader.
pub(super) fn clamped(graph: &Graph, value: ValueId) -> Option<(ValueId, Activation)> {
    let (_, node) = graph.sole_producer(value)?;
    node.input(0).zip(node.op::<Unary>()?.activation().filter(|&activation| is_clamp(activation)))
}
