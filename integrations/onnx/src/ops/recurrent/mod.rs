//! `LSTM`, `GRU` and `RNN`. They compute in `f32`, whatever the type of their tensors.

mod cell;
mod layer;
mod sequences;
mod weights;

use self::cell::Cell;
use self::layer::parse;

pub(super) const OPERATORS: super::Table = &[
    ("LSTM", |node| parse(Cell::Lstm { couples_gates: node.flag("input_forget", false)? }, node)),
    ("GRU", |node| parse(Cell::Gru { resets_product: node.flag("linear_before_reset", false)? }, node)),
    ("RNN", |node| parse(Cell::Rnn, node)),
];
