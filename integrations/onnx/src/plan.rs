//! A graph that is ready to run: a list of steps, each of which knows the values that end with it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::Result;
use crate::env::Env;
use crate::error::error;
use crate::graph::{Graph, Node, ValueId};
use crate::operator::Operands;
use crate::value::{Pool, Value};

/// The memory that a rehearsal may ask for. It touches little of it.
pub(crate) const REHEARSAL_BYTES: usize = 1 << 30;
/// Of this many bytes in a rehearsal, one counts as work, since few steps compute anything.
const REHEARSAL_DISCOUNT: usize = 32;

pub(crate) struct Plan {
    steps: Vec<Step>,
    constants: Vec<Option<Value>>,
    inputs: Vec<ValueId>,
    outputs: Vec<ValueId>,
}

struct Step {
    node: Node,
    /// For each input, whether nothing reads it later.
    is_last_use: Vec<bool>,
    /// For each output, whether anything reads it.
    is_used: Vec<bool>,
}

/// Hears of each node that has run, of its first result and of its time.
pub(crate) type Observer<'a> = &'a mut dyn FnMut(&Node, Option<&Value>, Duration);

impl Plan {
    /// Prepares each node. `samples` has a tensor for each input whose shape the model fixes.
    ///
    /// The graph is rehearsed on those, so that a layer learns the size of its input before any call. No call
    /// then steers the choice of an algorithm, which would make later results depend on it.
    pub fn new(graph: Graph, env: &mut Env<'_>, samples: Vec<Option<Value>>) -> Result<Self> {
        let (inputs, outputs) = (graph.inputs.clone(), graph.outputs().to_vec());
        let mut uses: Vec<_> = (0..graph.value_count()).map(|id| graph.uses(ValueId(id))).collect();
        let (nodes, constants) = graph.into_parts();
        let mut plan = Self { steps: Vec::new(), constants, inputs, outputs };
        let mut values = vec![None; uses.len()];
        plan.inputs.iter().zip(samples).for_each(|(id, sample)| values[id.0] = sample);
        let (mut constant_uses, scratch) =
            (uses.clone(), Pool::reusing(REHEARSAL_BYTES.min(env.pool.room())));
        for mut node in nodes {
            let input = node.input(0).and_then(|id| values[id.0].as_ref()).map(Value::shape);
            plan.prepare(env, &mut node, input, &mut constant_uses).map_err(|error| error.at(&node))?;
            let is_last_use =
                node.inputs.iter().map(|id| id.is_some_and(|id| spend(&mut uses, id))).collect();
            let is_used = node.outputs.iter().map(|id| id.is_some_and(|id| uses[id.0] > 0)).collect();
            let step = Step { node, is_last_use, is_used };
            plan.rehearse(&step, env, &scratch, &mut values);
            plan.steps.push(step);
        }
        Ok(plan)
    }

    /// A step that cannot be rehearsed, or costs too much, only leaves the shapes after it unknown.
    fn rehearse(&self, step: &Step, env: &mut Env<'_>, scratch: &Arc<Pool>, values: &mut [Option<Value>]) {
        let cost = |values: &[Option<Value>], ids: &[Option<ValueId>]| {
            let known =
                ids.iter().flatten().filter_map(|id| values[id.0].as_ref().or(self.constants[id.0].as_ref()));
            known.map(|value| value.bytes() / REHEARSAL_DISCOUNT).fold(1, usize::saturating_add)
        };
        if env.spend(cost(values, &step.node.inputs)) {
            let mut rehearsal = Env { is_rehearsal: true, ..Env::new(env.cx, scratch) };
            let _ = self.run_step(step, &mut rehearsal, values, &mut Operands::default());
            env.allowance = env.allowance.saturating_sub(cost(values, &step.node.outputs));
        }
    }

    /// Frees each constant as soon as its last reader has packed it, which keeps the peak of memory low.
    fn prepare(
        &mut self,
        env: &mut Env<'_>,
        node: &mut Node,
        input: Option<&[usize]>,
        uses: &mut [usize],
    ) -> Result<()> {
        let mut constants = Operands(node.inputs.iter().map(|&id| self.constants[id?.0].clone()).collect());
        node.operator.prepare(env, &mut constants, input)?;
        for (input, left) in node.inputs.iter_mut().zip(constants.0) {
            if let Some(id) = input.take_if(|id| self.constants[id.0].is_some() && left.is_none())
                && spend(uses, id)
            {
                self.constants[id.0] = None;
            }
        }
        Ok(())
    }

    pub fn nodes(&self) -> impl Iterator<Item = &Node> {
        self.steps.iter().map(|step| &step.node)
    }

    /// Computes the graph's outputs from a value for each of its inputs.
    pub fn run(
        &self,
        env: &mut Env<'_>,
        inputs: Vec<Value>,
        mut observer: Option<Observer<'_>>,
    ) -> Result<Vec<Value>> {
        let (mut values, mut operands) = (vec![None; self.constants.len()], Operands::default());
        self.inputs.iter().zip(inputs).for_each(|(id, input)| values[id.0] = Some(input));
        for step in &self.steps {
            let start = observer.is_some().then(Instant::now);
            self.run_step(step, env, &mut values, &mut operands).map_err(|error| error.at(&step.node))?;
            if let (Some(observer), Some(start)) = (&mut observer, start) {
                observer(
                    &step.node,
                    step.node.output().and_then(|id| values[id.0].as_ref()),
                    start.elapsed(),
                );
            }
        }
        self.outputs.iter().map(|&id| self.read(&mut values, id, false)).collect()
    }

    fn run_step(
        &self,
        step: &Step,
        env: &mut Env<'_>,
        values: &mut [Option<Value>],
        operands: &mut Operands,
    ) -> Result<()> {
        for (id, &is_last_use) in step.node.inputs.iter().zip(&step.is_last_use) {
            operands.0.push(id.map(|id| self.read(values, id, is_last_use)).transpose()?);
        }
        let mut results = step.node.operator.run(env, operands)?.into_iter();
        operands.0.clear();
        for (index, (id, &is_used)) in step.node.outputs.iter().zip(&step.is_used).enumerate() {
            let result = results.next();
            if let (Some(id), true) = (id, is_used) {
                values[id.0] =
                    Some(result.ok_or_else(|| error!(Unsupported, "output {index} is not supported"))?);
            }
        }
        Ok(())
    }

    /// The last reader gets the value itself, and with it the right to overwrite it.
    fn read(&self, values: &mut [Option<Value>], id: ValueId, is_last_use: bool) -> Result<Value> {
        let value = if is_last_use { values[id.0].take() } else { values[id.0].clone() };
        value.or_else(|| self.constants[id.0].clone()).ok_or_else(|| error!(Invalid, "an input has no value"))
    }
}

/// Counts one use of `id` off, and returns whether it was the last.
fn spend(uses: &mut [usize], id: ValueId) -> bool {
    uses[id.0] -= 1;
    uses[id.0] == 0
}
