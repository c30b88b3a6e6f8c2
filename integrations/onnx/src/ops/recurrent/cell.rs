//! One step of each kind of recurrent layer, for some rows of a batch.

use kernlet::ops::{self, Activation, BinaryOp, UnaryOp};
use kernlet::{Context, Result, TensorMut, TensorRef};

use super::weights::Products;

#[derive(Clone, Copy)]
pub(super) enum Cell {
    /// If it `couples_gates`, the forget gate is one minus the input gate.
    Lstm {
        couples_gates: bool,
    },
    /// If it `resets_product`, the reset gate acts after the state's product, as in PyTorch, and else before.
    Gru {
        resets_product: bool,
    },
    Rnn,
}

impl Cell {
    pub fn gates(self) -> usize {
        match self {
            Self::Lstm { .. } => 4,
            Self::Gru { .. } => 3,
            Self::Rnn => 1,
        }
    }

    pub fn default_activations(self) -> &'static [UnaryOp] {
        match self {
            Self::Lstm { .. } => &[UnaryOp::Sigmoid, UnaryOp::Tanh, UnaryOp::Tanh],
            Self::Gru { .. } => &[UnaryOp::Sigmoid, UnaryOp::Tanh],
            Self::Rnn => &[UnaryOp::Tanh],
        }
    }
}

/// What all steps in one direction share.
pub(super) struct Stepper<'a> {
    pub cell: Cell,
    pub size: usize,
    pub products: &'a Products,
    /// As many as the cell has by default.
    pub activations: &'a [UnaryOp],
    pub clip: Option<f32>,
    /// Of an LSTM's input, output and forget gates.
    pub peepholes: Option<&'a [f32]>,
}

/// A matrix with a row for each sequence.
type Rows<'a> = TensorMut<'a, f32>;

impl Stepper<'_> {
    /// Advances the `hidden` state. `gates` has the input's share of each gate, and is used up. `memory` is an
    /// LSTM's cell state, and scratch for a GRU.
    pub fn step(
        &self,
        cx: &mut Context,
        mut gates: Rows<'_>,
        hidden: Rows<'_>,
        memory: Rows<'_>,
    ) -> Result<()> {
        if let Cell::Gru { resets_product } = self.cell {
            return self.gru(cx, resets_product, gates, hidden, memory);
        }
        self.products.state.run_in_place(cx, hidden.view(), gates.view_mut())?;
        if let Cell::Lstm { couples_gates } = self.cell {
            return self.lstm(cx, couples_gates, gates, hidden, memory);
        }
        self.activate(cx, 0, gates.view_mut())?;
        ops::convert(cx, gates.view(), hidden)
    }

    fn lstm(
        &self,
        cx: &mut Context,
        couples_gates: bool,
        gates: Rows<'_>,
        mut hidden: Rows<'_>,
        mut memory: Rows<'_>,
    ) -> Result<()> {
        let (mut gates, mut candidate) = gates.split_at_mut(1, 3 * self.size)?;
        self.activate(cx, 1, candidate.view_mut())?;
        if self.peepholes.is_none() {
            self.activate(cx, 0, gates.view_mut())?;
        }
        let (mut input, rest) = gates.split_at_mut(1, self.size)?;
        let (mut output, mut forget) = rest.split_at_mut(1, self.size)?;
        self.peep(cx, 0, &mut input, memory.view(), &mut hidden)?;
        self.peep(cx, 2, &mut forget, memory.view(), &mut hidden)?;
        if couples_gates {
            ops::sub(cx, TensorRef::scalar(&1.0), input.view(), forget.view_mut())?;
        }
        update(cx, BinaryOp::Mul, &mut candidate, input.view())?;
        ops::mul_add_in_place(cx, memory.view_mut(), forget.view(), candidate.view())?;
        self.peep(cx, 1, &mut output, memory.view(), &mut hidden)?;
        ops::unary(cx, self.activations[2], memory.view(), hidden.view_mut())?;
        update(cx, BinaryOp::Mul, &mut hidden, output.view())
    }

    /// If there are peepholes, adds that of the gate `index` to it, and then activates it.
    fn peep(
        &self,
        cx: &mut Context,
        index: usize,
        gate: &mut Rows<'_>,
        memory: TensorRef<'_, f32>,
        scratch: &mut Rows<'_>,
    ) -> Result<()> {
        let Some(peepholes) = self.peepholes else { return Ok(()) };
        ops::mul(cx, memory, &peepholes[index * self.size..][..self.size], scratch.view_mut())?;
        update(cx, BinaryOp::Add, gate, scratch.view())?;
        self.activate(cx, 0, gate.view_mut())
    }

    fn gru(
        &self,
        cx: &mut Context,
        resets_product: bool,
        gates: Rows<'_>,
        mut hidden: Rows<'_>,
        mut candidate: Rows<'_>,
    ) -> Result<()> {
        let (mut gates, from_input) = gates.split_at_mut(1, 2 * self.size)?;
        self.products.state.run_in_place(cx, hidden.view(), gates.view_mut())?;
        self.activate(cx, 0, gates.view_mut())?;
        let (keep, mut reset) = gates.split_at_mut(1, self.size)?;
        let product = self.products.candidate.as_ref().expect("a GRU's weights have it");
        if resets_product {
            product.run(cx, hidden.view(), candidate.view_mut())?;
            ops::mul_add_in_place(cx, candidate.view_mut(), reset.view(), from_input.view())?;
        } else {
            update(cx, BinaryOp::Mul, &mut reset, hidden.view())?;
            product.run_with_residual(cx, reset.view(), from_input.view(), candidate.view_mut())?;
        }
        self.activate(cx, 1, candidate.view_mut())?;
        update(cx, BinaryOp::Sub, &mut hidden, candidate.view())?;
        ops::mul_add_in_place(cx, hidden, keep.view(), candidate.view())
    }

    /// Clips `gates`, and applies the activation `index`.
    fn activate(&self, cx: &mut Context, index: usize, mut gates: Rows<'_>) -> Result<()> {
        if let Some(bound) = self.clip {
            ops::unary_in_place(cx, UnaryOp::Clamp { min: -bound, max: bound }, gates.view_mut())?;
        }
        ops::unary_in_place(cx, self.activations[index], gates)
    }
}

fn update(cx: &mut Context, op: BinaryOp, a: &mut Rows<'_>, b: TensorRef<'_, f32>) -> Result<()> {
    ops::binary_in_place(cx, op, a.view_mut(), b, Activation::none())
}
