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

/// Some adjacent sequences at one step. Each slice has a row for each of them.
pub(super) struct Rows<'a> {
    pub count: usize,
    /// The input's share of each gate. The step uses it up.
    pub gates: &'a mut [f32],
    pub hidden: &'a mut [f32],
    /// An LSTM's cell state, and scratch for a GRU.
    pub memory: &'a mut [f32],
    /// At least as long as `gates`.
    pub scratch: &'a mut [f32],
}

impl Stepper<'_> {
    /// Advances the state. Products take all rows at once. The gates go row by row, since kernlet's operators
    /// start far sooner on slices than on strided views.
    pub fn step(&self, cx: &mut Context, rows: Rows<'_>) -> Result<()> {
        if let Cell::Gru { .. } = self.cell {
            return self.gru(cx, rows);
        }
        let Rows { count, gates, hidden, memory, .. } = rows;
        let (size, width) = (self.size, self.cell.gates() * self.size);
        let state = TensorRef::new(hidden, &[count, size])?;
        self.products.state.run_in_place(cx, state, TensorMut::new(gates, &[count, width])?)?;
        let Cell::Lstm { couples_gates } = self.cell else {
            hidden.copy_from_slice(gates);
            return self.activate(cx, 0, hidden);
        };
        let states = hidden.chunks_exact_mut(size).zip(memory.chunks_exact_mut(size));
        let mut rows = gates.chunks_exact_mut(width).zip(states);
        rows.try_for_each(|(gates, (hidden, memory))| self.lstm(cx, couples_gates, gates, hidden, memory))
    }

    fn lstm(
        &self,
        cx: &mut Context,
        couples_gates: bool,
        gates: &mut [f32],
        hidden: &mut [f32],
        memory: &mut [f32],
    ) -> Result<()> {
        let (gates, candidate) = gates.split_at_mut(3 * self.size);
        self.activate(cx, 1, candidate)?;
        if self.peepholes.is_none() {
            self.activate(cx, 0, gates)?;
        }
        let [input, output, forget] = thirds(gates);
        self.peep(cx, 0, input, memory, hidden)?;
        self.peep(cx, 2, forget, memory, hidden)?;
        if couples_gates {
            ops::sub(cx, TensorRef::scalar(&1.0), &*input, &mut *forget)?;
        }
        update(cx, BinaryOp::Mul, candidate, input)?;
        ops::mul_add_in_place(cx, &mut *memory, &*forget, &*candidate)?;
        self.peep(cx, 1, output, memory, hidden)?;
        ops::unary(cx, self.activations[2], &*memory, &mut *hidden)?;
        update(cx, BinaryOp::Mul, hidden, output)
    }

    /// If there are peepholes, adds that of the gate `index` to it, and then activates it.
    fn peep(
        &self,
        cx: &mut Context,
        index: usize,
        gate: &mut [f32],
        memory: &[f32],
        scratch: &mut [f32],
    ) -> Result<()> {
        let Some(peepholes) = self.peepholes else { return Ok(()) };
        ops::mul(cx, memory, &peepholes[index * self.size..][..self.size], &mut *scratch)?;
        update(cx, BinaryOp::Add, gate, scratch)?;
        self.activate(cx, 0, gate)
    }

    fn gru(&self, cx: &mut Context, Rows { count, gates, hidden, memory, scratch }: Rows<'_>) -> Result<()> {
        let (size, Products { state, candidate, .. }) = (self.size, self.products);
        let width = if candidate.is_some() { 2 * size } else { 3 * size };
        let from_state = TensorMut::new(&mut scratch[..count * width], &[count, width])?;
        state.run(cx, TensorRef::new(hidden, &[count, size])?, from_state)?;
        for (row, gates) in gates.chunks_exact_mut(3 * size).enumerate() {
            let ((early, from_state), own) =
                (scratch[row * width..].split_at(2 * size), row * size..(row + 1) * size);
            update(cx, BinaryOp::Add, &mut gates[..2 * size], early)?;
            self.activate(cx, 0, &mut gates[..2 * size])?;
            let to_reset = if candidate.is_some() { &hidden[own.clone()] } else { &from_state[..size] };
            ops::mul(cx, &gates[size..2 * size], to_reset, &mut memory[own])?;
        }
        let from_state = match candidate {
            Some(product) => {
                let (shape, output) = ([count, size], &mut scratch[..count * size]);
                product.run(cx, TensorRef::new(memory, &shape)?, TensorMut::new(output, &shape)?)?;
                output
            }
            None => memory,
        };
        let states = hidden.chunks_exact_mut(size).zip(from_state.chunks_exact(size));
        for ([keep, _, candidate], (hidden, from_state)) in
            gates.chunks_exact_mut(3 * size).map(thirds).zip(states)
        {
            update(cx, BinaryOp::Add, candidate, from_state)?;
            self.activate(cx, 1, candidate)?;
            update(cx, BinaryOp::Sub, hidden, candidate)?;
            ops::mul_add_in_place(cx, hidden, &*keep, &*candidate)?;
        }
        Ok(())
    }

    /// Clips `gates`, and applies the activation `index`.
    fn activate(&self, cx: &mut Context, index: usize, gates: &mut [f32]) -> Result<()> {
        if let Some(bound) = self.clip {
            ops::unary_in_place(cx, UnaryOp::Clamp { min: -bound, max: bound }, &mut *gates)?;
        }
        ops::unary_in_place(cx, self.activations[index], gates)
    }
}

fn thirds(gates: &mut [f32]) -> [&mut [f32]; 3] {
    let (first, rest) = gates.split_at_mut(gates.len() / 3);
    let (second, third) = rest.split_at_mut(first.len());
    [first, second, third]
}

fn update(cx: &mut Context, op: BinaryOp, a: &mut [f32], b: &[f32]) -> Result<()> {
    ops::binary_in_place(cx, op, a, b, Activation::none())
}
