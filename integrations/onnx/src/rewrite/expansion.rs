//! Multiplying out a few nodes of arithmetic on one value.
//!
//! Exporters write one formula in many orders. They all have the same coefficients.

use kernlet::ops::{Activation, BinaryOp, UnaryOp};

use crate::ElementType;
use crate::graph::{Graph, Node, ValueId};
use crate::ops::elementwise::{Binary, Unary};
use crate::value::Value;

/// No activation takes more nodes, and the bound keeps the rewrite linear.
const MOST_NODES: usize = 12;

/// The coefficients of 1, `x`, `x²` and `x³`.
pub(super) type Polynomial = [f32; 4];
/// The polynomial that stands alone, and the one that multiplies the gate.
pub(super) type Terms = [Polynomial; 2];

/// What a walk back from a node has met.
pub(super) struct Expansion<'a> {
    graph: &'a Graph,
    /// The variable. Unless it is given, it is the first value that has several readers.
    pub x: Option<ValueId>,
    /// The one function among the nodes, and its argument.
    pub gate: Option<(UnaryOp, Polynomial)>,
    /// The most axes of a constant.
    pub rank: usize,
    /// The relative error of a product of two constants.
    tolerance: f32,
    nodes: usize,
}

impl<'a> Expansion<'a> {
    /// Stands for the gate of mish, which is two nodes.
    pub const TANH_OF_SOFTPLUS: UnaryOp = UnaryOp::Clamp { min: f32::INFINITY, max: f32::NEG_INFINITY };

    pub fn new(graph: &'a Graph, x: Option<ValueId>) -> Self {
        Self { graph, x, gate: None, rank: 0, tolerance: 1e-5, nodes: 0 }
    }

    /// Whether the coefficients that were `found` are the `known` ones, as the constants' type rounds them.
    pub fn agree(&self, found: &[f32], known: &[f32]) -> bool {
        found.iter().zip(known).all(|(found, known)| (found - known).abs() <= self.tolerance * known.abs())
    }

    pub fn of_node(&mut self, node: &Node) -> Option<Terms> {
        self.nodes += 1;
        if self.nodes > MOST_NODES {
            return None;
        }
        if let Some(&Unary(op)) = node.op() {
            return self.of_gate(op, node.input(0)?);
        }
        let op = node.op::<Binary>().filter(|binary| binary.activation == Activation::none())?.op;
        let [a, b] = node.as_binary(op)?;
        let a = self.of_value(a)?;
        match op {
            BinaryOp::Add => self.of_value(b).map(|b| sum(a, b)),
            BinaryOp::Mul => product(a, self.of_value(b)?),
            BinaryOp::Div => product(a, number(self.constant(b)?.float().ok()?.recip())),
            BinaryOp::Pow => {
                let exponent = self.constant(b)?;
                match exponent.float().or_else(|_| exponent.integer().map(|n| n as f32)).ok()? {
                    2.0 => product(a, a),
                    3.0 => product(a, product(a, a)?),
                    _ => None,
                }
            }
            _ => None,
        }
    }

    fn of_value(&mut self, value: ValueId) -> Option<Terms> {
        if self.graph.constant(value).is_some() {
            return self.constant(value)?.float().ok().map(number);
        }
        match self.graph.sole_producer(value) {
            Some((_, node)) if self.x != Some(value) => self.of_node(node),
            _ => (*self.x.get_or_insert(value) == value).then_some([[0.0, 1.0, 0.0, 0.0], [0.0; 4]]),
        }
    }

    fn of_gate(&mut self, op: UnaryOp, input: ValueId) -> Option<Terms> {
        let softplus = self.graph.sole_producer(input).and(self.graph.unary(input, UnaryOp::Softplus));
        let (op, input) = match (op, softplus) {
            (UnaryOp::Tanh, Some(input)) => (Self::TANH_OF_SOFTPLUS, input),
            (Self::TANH_OF_SOFTPLUS, _) => return None,
            _ => (op, input),
        };
        let [argument, _] = self.of_value(input)?;
        self.gate.replace((op, argument)).is_none().then_some([[0.0; 4], [1.0, 0.0, 0.0, 0.0]])
    }

    /// A constant of one element.
    fn constant(&mut self, value: ValueId) -> Option<&'a Value> {
        let constant = self.graph.constant(value).filter(|constant| constant.len() == 1)?;
        self.rank = self.rank.max(constant.rank());
        self.tolerance = match constant.ty() {
            ElementType::F16 => 1e-3,
            ElementType::Bf16 => 8e-3,
            _ => self.tolerance,
        };
        Some(constant)
    }
}

fn number(value: f32) -> Terms {
    [[value, 0.0, 0.0, 0.0], [0.0; 4]]
}

fn sum(mut a: Terms, b: Terms) -> Terms {
    a.as_flattened_mut().iter_mut().zip(b.as_flattened()).for_each(|(a, b)| *a += b);
    a
}

/// None if a power is too high.
fn product(a: Terms, b: Terms) -> Option<Terms> {
    let nonzero = |terms: Terms| {
        (0..2)
            .flat_map(move |gates| (0..4).map(move |xs| (gates, xs, terms[gates][xs])))
            .filter(|t| t.2 != 0.0)
    };
    let mut terms = number(0.0);
    for (a_gates, a_xs, a) in nonzero(a) {
        for (b_gates, b_xs, b) in nonzero(b) {
            *terms.get_mut(a_gates + b_gates)?.get_mut(a_xs + b_xs)? += a * b;
        }
    }
    Some(terms)
}
