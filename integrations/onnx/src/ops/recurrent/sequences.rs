//! The walk along a batch of sequences.

use kernlet::Context;

use super::cell::{Rows, Stepper};
use crate::env::Env;
use crate::error::{ensure, error};
use crate::value::Value;
use crate::{ElementType, Result};

/// The tensors of a run. All are contiguous, and all but the lengths are writable.
pub(super) struct Sequences {
    pub lengths: Value,
    /// `[directions, batch, size]`.
    pub hidden: Value,
    /// The same shape.
    pub memory: Value,
    /// `[steps, batch, gates · size]`, with the input's share of each gate in the direction to be walked.
    pub gates: Value,
    /// Room for the gates of one step.
    pub scratch: Value,
    /// `[steps, batch, directions, size]`. Exporters go on to join the directions, which is then a view.
    pub outputs: Value,
}

impl Sequences {
    /// Takes every step in one `direction`. Beyond its length a sequence keeps its state, and gives zeros.
    pub fn walk(
        &mut self,
        cx: &mut Context,
        stepper: &Stepper<'_>,
        direction: usize,
        is_reverse: bool,
    ) -> Result<()> {
        let [steps, batch, directions, size] = std::array::from_fn(|axis| self.outputs.shape()[axis]);
        let (width, lengths) = (self.gates.shape()[2], self.lengths.as_slice::<i64>()?);
        let (gates, outputs) = (self.gates.as_mut_slice()?, self.outputs.as_mut_slice()?);
        let hidden = &mut self.hidden.as_mut_slice()?[direction * batch * size..];
        let memory = &mut self.memory.as_mut_slice()?[direction * batch * size..];
        let scratch = self.scratch.as_mut_slice()?;
        for count in 0..steps {
            let step = if is_reverse { steps - 1 - count } else { count };
            let (is_live, mut first) = (|length: i64| length > step as i64, 0);
            for group in lengths.chunk_by(|&a, &b| is_live(a) == is_live(b)) {
                let (rows, is_live) = (group.len(), is_live(group[0]));
                if is_live {
                    let own = first * size..(first + rows) * size;
                    let (hidden, memory) = (&mut hidden[own.clone()], &mut memory[own]);
                    let gates = &mut gates[(step * batch + first) * width..][..rows * width];
                    stepper.step(cx, Rows { count: rows, gates, hidden, memory, scratch })?;
                }
                for row in first..first + rows {
                    let output =
                        &mut outputs[((step * batch + row) * directions + direction) * size..][..size];
                    match is_live {
                        true => output.copy_from_slice(&hidden[row * size..][..size]),
                        false => output.fill(0.0),
                    }
                }
                first += rows;
            }
        }
        Ok(())
    }
}

/// The number of steps in each sequence, contiguous.
pub(super) fn lengths(env: &mut Env<'_>, given: Option<Value>, steps: usize, batch: usize) -> Result<Value> {
    let Some(given) = given else {
        let mut lengths = env.allocate(ElementType::I64, &[batch])?;
        lengths.as_mut_slice()?.fill(steps as i64);
        return Ok(lengths);
    };
    ensure!(
        given.shape() == [batch],
        Invalid,
        "the lengths are {given:?}, but the batch has {batch} sequences"
    );
    let lengths = env.contiguous(given)?;
    match lengths.as_slice::<i64>()?.iter().find(|length| !(0..=steps as i64).contains(length)) {
        Some(length) => {
            Err(error!(Invalid, "a sequence has a length of {length}, but there are {steps} steps"))
        }
        None => Ok(lengths),
    }
}
