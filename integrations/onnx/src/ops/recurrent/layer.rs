//! A recurrent layer's settings and operands.

use kernlet::ops::{self, UnaryOp};

use super::cell::{Cell, Stepper};
use super::sequences::{Sequences, lengths};
use super::weights::{Weights, optional};
use crate::ElementType::F32;
use crate::Result;
use crate::env::Env;
use crate::error::{ensure, error};
use crate::file::NodeSpec;
use crate::operator::{Operands, Operator, Results};
use crate::ops::glue::cast;
use crate::value::Value;

struct Layer {
    cell: Cell,
    /// For each direction, whether it goes from the last step to the first.
    is_reverse: &'static [bool],
    /// Those of the first direction, and then those of the second.
    activations: Vec<UnaryOp>,
    clip: Option<f32>,
    is_batch_first: bool,
    hidden_size: Option<i64>,
    has_bias: bool,
    packed: Option<Weights>,
}

pub(super) fn parse(cell: Cell, node: &NodeSpec<'_, '_, '_>) -> Result<Box<dyn Operator>> {
    let directions: [(_, &[bool]); 3] =
        [("forward", &[false]), ("reverse", &[true]), ("bidirectional", &[false, true])];
    let (is_reverse, clip) = (node.choice("direction", &directions)?, node.float("clip")?);
    ensure!(clip.is_none_or(|clip| clip >= 0.0), Invalid, "`clip` is {}", clip.unwrap_or_default());
    Ok(Box::new(Layer {
        cell,
        is_reverse,
        activations: activations(node, cell.default_activations().repeat(is_reverse.len()))?,
        clip,
        is_batch_first: node.flag("layout", false)?,
        hidden_size: node.int("hidden_size")?,
        has_bias: node.has_input(3),
        packed: None,
    }))
}

/// Each activation that has parameters takes the next of them.
fn activations(node: &NodeSpec<'_, '_, '_>, defaults: Vec<UnaryOp>) -> Result<Vec<UnaryOp>> {
    let Some(names) = node.texts("activations")? else { return Ok(defaults) };
    let count = defaults.len();
    ensure!(names.len() >= count, Invalid, "it needs {count} activations, but has {names:?}");
    let mut alphas = node.floats("activation_alpha")?.unwrap_or_default().iter().copied();
    let mut betas = node.floats("activation_beta")?.unwrap_or_default().iter().copied();
    let read = |name: &&str| match &*name.to_ascii_lowercase() {
        "relu" => Ok(UnaryOp::Relu),
        "tanh" => Ok(UnaryOp::Tanh),
        "sigmoid" => Ok(UnaryOp::Sigmoid),
        "softplus" => Ok(UnaryOp::Softplus),
        "elu" => Ok(UnaryOp::Elu { alpha: alphas.next().unwrap_or(1.0) }),
        "leakyrelu" => Ok(UnaryOp::LeakyRelu { alpha: alphas.next().unwrap_or(0.01) }),
        "hardsigmoid" => Ok(UnaryOp::HardSigmoid {
            alpha: alphas.next().unwrap_or(0.2),
            beta: betas.next().unwrap_or(0.5),
        }),
        _ => Err(error!(Unsupported, "the activation {name:?} is not supported")),
    };
    names[..count].iter().map(read).collect()
}

impl Operator for Layer {
    fn prepare(&mut self, env: &mut Env<'_>, constants: &mut Operands, _: Option<&[usize]>) -> Result<()> {
        if (1..3 + usize::from(self.has_bias)).all(|index| constants.get(index).is_some()) {
            let charge = |env: &mut Env<'_>, bytes| env.pool.charge(bytes);
            self.packed = Some(Weights::pack(env, self.cell, self.is_reverse.len(), constants, charge)?);
        }
        Ok(())
    }

    fn run(&self, env: &mut Env<'_>, operands: &mut Operands) -> Result<Results> {
        if let Some(weights) = &self.packed {
            return self.run_with(env, weights, operands);
        }
        // These weights last for one run, so a tensor of their size need only fit within the limit.
        let check =
            |env: &mut Env<'_>, bytes: usize| env.allocate(F32, &[bytes / size_of::<f32>()]).map(drop);
        let weights = Weights::pack(env, self.cell, self.is_reverse.len(), operands, check)?;
        self.run_with(env, &weights, operands)
    }

    fn folds(&self) -> bool {
        false
    }
}

impl Layer {
    fn run_with(&self, env: &mut Env<'_>, weights: &Weights, operands: &mut Operands) -> Result<Results> {
        let (x, &Weights { input_size, hidden_size: size, .. }) = (operands.take(0)?, weights);
        let declared = self.hidden_size.unwrap_or(size as i64);
        ensure!(declared == size as i64, Invalid, "`hidden_size` is {declared}, but the weights have {size}");
        ensure!(
            x.ty().is_float() && x.rank() == 3 && x.shape()[2] == input_size,
            Invalid,
            "the input is {x:?}, but needs floats on three axes, the last of length {input_size}"
        );
        let (ty, x) = (x.ty(), self.swap_batch(cast(env, x, F32)?)?);
        let (steps, batch, directions) = (x.shape()[0], x.shape()[1], self.is_reverse.len());
        let mut sequences = Sequences {
            lengths: lengths(env, operands.optional(4), steps, batch)?,
            hidden: self.initial_state(env, operands, 5, [directions, batch, size])?,
            memory: self.initial_state(env, operands, 6, [directions, batch, size])?,
            gates: env.allocate(F32, &[steps, batch, self.cell.gates() * size])?,
            scratch: env.allocate(F32, &[batch, self.cell.gates() * size])?,
            outputs: env.allocate(F32, &[steps, batch, directions, size])?,
        };
        let peepholes = optional(env, operands, 7, &[directions, 3 * size])?;
        let peepholes = peepholes.as_ref().map(Value::as_slice).transpose()?;
        if env.needs(&sequences.outputs) {
            let activations = self.activations.chunks_exact(self.activations.len() / directions);
            for (direction, (products, activations)) in weights.directions.iter().zip(activations).enumerate()
            {
                products.input.run(env.cx, x.view::<f32>()?, sequences.gates.view_mut()?)?;
                let peepholes = peepholes.map(|all| &all[direction * 3 * size..]);
                let stepper =
                    Stepper { cell: self.cell, size, products, activations, clip: self.clip, peepholes };
                sequences.walk(env.cx, &stepper, direction, self.is_reverse[direction])?;
            }
        }
        let Sequences { hidden, memory, outputs: y, .. } = sequences;
        let y = y.permute(if self.is_batch_first { &[1, 0, 2, 3] } else { &[0, 2, 1, 3] })?;
        let results = [y, self.swap_batch(hidden)?, self.swap_batch(memory)?];
        let count = if matches!(self.cell, Cell::Lstm { .. }) { 3 } else { 2 };
        results.into_iter().take(count).map(|result| cast(env, result, ty)).collect()
    }

    /// A contiguous and writable state of that `shape`, from the input `index` or else of zeros.
    fn initial_state(
        &self,
        env: &mut Env<'_>,
        operands: &mut Operands,
        index: usize,
        shape: [usize; 3],
    ) -> Result<Value> {
        let given = if self.is_batch_first { [shape[1], shape[0], shape[2]] } else { shape };
        match optional(env, operands, index, &given)? {
            Some(state) => env.copy(&self.swap_batch(state)?),
            None => env
                .allocate(F32, &shape)
                .and_then(|state| env.write(state, |cx, state| Ok(ops::fill(cx, 0f32, state)?))),
        }
    }

    /// Turns three axes from the layer's layout into the one with the batch second, or back.
    fn swap_batch(&self, x: Value) -> Result<Value> {
        if self.is_batch_first { x.permute(&[1, 0, 2]) } else { Ok(x) }
    }
}
