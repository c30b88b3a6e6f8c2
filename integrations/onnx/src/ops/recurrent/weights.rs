//! A recurrent layer's weights, packed.

use std::ops::Range;

use kernlet::ops::Linear;

use super::cell::Cell;
use crate::env::Env;
use crate::error::{ensure, error};
use crate::operator::Operands;
use crate::ops::glue::cast;
use crate::value::Value;
use crate::{ElementType, Result};

/// Packing rounds the number of output features up to a multiple of at most this.
const PANEL_FEATURES: usize = 64;

pub(super) struct Weights {
    pub input_size: usize,
    pub hidden_size: usize,
    pub directions: Vec<Products>,
}

/// The products of one direction, each with its bias.
pub(super) struct Products {
    /// From the input to all gates.
    pub input: Linear,
    /// From the state to all gates, but for the one below.
    pub state: Linear,
    /// From the state to a GRU's candidate, if that must wait for the reset gate.
    pub candidate: Option<Linear>,
}

impl Weights {
    /// Takes the inputs `W`, `R` and `B`. `reserve` hears of the bytes that packing them needs.
    pub fn pack(
        env: &mut Env<'_>,
        cell: Cell,
        directions: usize,
        operands: &mut Operands,
        reserve: impl FnOnce(&mut Env<'_>, usize) -> Result<()>,
    ) -> Result<Self> {
        let (w, r) = (operands.take(1)?, operands.take(2)?);
        let (&[.., input_size], &[.., hidden_size]) = (w.shape(), r.shape()) else {
            return Err(error!(Invalid, "the weights {w:?} and {r:?} need three axes"));
        };
        let width = cell.gates() * hidden_size;
        ensure!(
            w.shape() == [directions, width, input_size] && r.shape() == [directions, width, hidden_size],
            Invalid,
            "the weights {w:?} and {r:?} are not those of {directions} directions with {} gates",
            cell.gates()
        );
        let row_bytes = (width + 2 * PANEL_FEATURES).saturating_mul(directions * size_of::<f32>());
        reserve(env, row_bytes.saturating_mul(input_size + hidden_size + 2))?;
        let bias = optional(env, operands, 3, &[directions, 2 * width])?;
        let (w, r) = (cast(env, w, ElementType::F32)?, cast(env, r, ElementType::F32)?);

        let pack = |direction: usize| {
            let linear = |weights: &Value, rows: Range<usize>, first_bias: usize| -> Result<Linear> {
                let shape = [rows.len(), weights.shape()[2]];
                let weights = weights.view::<f32>()?.narrow(0, direction..direction + 1)?;
                let mut builder = Linear::builder(weights.narrow(1, rows.clone())?.reshape(&shape)?);
                if let Some(bias) = &bias {
                    builder =
                        builder.bias(&bias.as_slice::<f32>()?[2 * width * direction + first_bias..][rows]);
                }
                Ok(builder.build(env.cx)?)
            };
            let early =
                if matches!(cell, Cell::Gru { resets_product: false }) { width - hidden_size } else { width };
            Ok(Products {
                input: linear(&w, 0..width, 0)?,
                state: linear(&r, 0..early, width)?,
                candidate: (early < width).then(|| linear(&r, early..width, width)).transpose()?,
            })
        };
        Ok(Self { input_size, hidden_size, directions: (0..directions).map(pack).collect::<Result<_>>()? })
    }
}

/// The input `index`, if it is there, as a contiguous tensor of `f32`. It must have `shape`.
pub(super) fn optional(
    env: &mut Env<'_>,
    operands: &mut Operands,
    index: usize,
    shape: &[usize],
) -> Result<Option<Value>> {
    let Some(value) = operands.optional(index) else { return Ok(None) };
    ensure!(value.shape() == shape, Invalid, "input {index} is {value:?}, but must have shape {shape:?}");
    cast(env, value, ElementType::F32).and_then(|value| env.contiguous(value)).map(Some)
}
