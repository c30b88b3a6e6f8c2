//! Questions about how a value is computed, from which patterns are built.

use kernlet::ops::{Activation, BinaryOp, UnaryOp};

use crate::ElementType;
use crate::graph::{Graph, Node, ValueId};
use crate::ops::elementwise::{Binary, Unary};
use crate::ops::glue::Cast;

impl Node {
    /// The operands, if this is `op` of two, with no activation.
    pub(super) fn as_binary(&self, op: BinaryOp) -> Option<[ValueId; 2]> {
        self.op::<Binary>().filter(|binary| binary.op == op && binary.activation == Activation::none())?;
        let [a, b] = self.inputs[..].try_into().ok()?;
        Some([a?, b?])
    }
}

impl Graph {
    /// The operands of `value`, if it is `op` of two.
    pub(super) fn binary(&self, value: ValueId, op: BinaryOp) -> Option<[ValueId; 2]> {
        self.producer(value)?.1.as_binary(op)
    }

    /// The operand of `value`, if it is `op` of one.
    pub(super) fn unary(&self, value: ValueId, op: UnaryOp) -> Option<ValueId> {
        let (_, node) = self.producer(value)?;
        node.op::<Unary>().filter(|unary| unary.0 == op).and(node.input(0))
    }

    /// The operand of `value` and its new type, if it is a cast to floats.
    pub(super) fn cast(&self, value: ValueId) -> Option<(ValueId, ElementType)> {
        let (_, node) = self.producer(value)?;
        node.input(0).zip(node.op::<Cast>().map(|cast| cast.0).filter(|ty| ty.is_float()))
    }

    /// The number, if `value` is a constant of one float. Its axes, of length 1, may still broadcast.
    pub(super) fn scalar(&self, value: ValueId) -> Option<f32> {
        self.constant(value).filter(|constant| constant.len() == 1 && constant.ty().is_float())?.float().ok()
    }
}

/// What `find` makes of the operands of a commutative operator, in one order or else in the other.
pub(super) fn either_way<R>([a, b]: [ValueId; 2], find: impl Fn(ValueId, ValueId) -> Option<R>) -> Option<R> {
    find(a, b).or_else(|| find(b, a))
}
