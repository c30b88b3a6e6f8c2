//! Preparing each node of a graph, and giving each value a slot.

use std::sync::Arc;

use super::Plan;
use super::step::{Source, Step};
use crate::Result;
use crate::env::Env;
use crate::graph::{Graph, Node, ValueId};
use crate::operator::Operands;
use crate::ops::elementwise::{Binary, MulAdd, Unary};
use crate::ops::quantized;
use crate::value::{Pool, Value};

/// The memory that a rehearsal may ask for. It touches little of it.
pub(crate) const REHEARSAL_BYTES: usize = 1 << 30;
/// Of this many bytes in a rehearsal, one counts as work, since few steps compute anything.
const REHEARSAL_DISCOUNT: usize = 32;

/// What is known of a value of the graph.
struct Entry {
    /// Those still to come.
    uses: usize,
    constant: Option<Value>,
    slot: Option<usize>,
    /// The step whose first result it is.
    step: Option<usize>,
    is_link: bool,
}

struct Builder {
    entries: Vec<Entry>,
    /// The rehearsal's values.
    slots: Vec<Option<Value>>,
    free_slots: Vec<usize>,
    steps: Vec<Step>,
    joints: usize,
}

impl Plan {
    /// Prepares each node. `samples` has a tensor for each input whose shape the model fixes.
    ///
    /// The graph is rehearsed on those, so that a layer learns the size of its input before any call. No call
    /// then steers the choice of an algorithm, which would make later results depend on it.
    pub fn new(graph: Graph, env: &mut Env<'_>, mut samples: Vec<Option<Value>>) -> Result<Self> {
        let entry = |id| Entry {
            uses: graph.uses(ValueId(id)),
            constant: None,
            slot: None,
            step: None,
            is_link: false,
        };
        let mut entries: Vec<_> = (0..graph.value_count()).map(entry).collect();
        graph.links.iter().for_each(|id| entries[id.0].is_link = true);
        graph.inputs.iter().enumerate().for_each(|(slot, id)| entries[id.0].slot = Some(slot));
        samples.resize(graph.inputs.len(), None);
        let (outputs, (nodes, constants)) = (graph.outputs().to_vec(), graph.into_parts());
        entries.iter_mut().zip(constants).for_each(|(entry, constant)| entry.constant = constant);

        let mut builder =
            Builder { entries, slots: samples, free_slots: Vec::new(), steps: Vec::new(), joints: 0 };
        let scratch = Pool::reusing(REHEARSAL_BYTES.min(env.pool.room()));
        for mut node in nodes {
            builder.prepare(env, &mut node).map_err(|error| error.at(&node))?;
            let step = builder.place(node);
            builder.rehearse(&step, env, &scratch);
            builder.steps.push(step);
        }
        let outputs = outputs.into_iter().map(|id| builder.source(id)).collect();
        Ok(Self { steps: builder.steps, slots: builder.slots.len(), joints: builder.joints, outputs })
    }
}

impl Builder {
    /// Frees each constant as soon as its last reader has packed it, which keeps the peak of memory low.
    fn prepare(&mut self, env: &mut Env<'_>, node: &mut Node) -> Result<()> {
        let input = node.input(0).and_then(|id| self.slots[self.entries[id.0].slot?].as_ref());
        let mut constants =
            Operands(node.inputs.iter().map(|&id| self.entries[id?.0].constant.clone()).collect());
        let is_pending = |&index: &usize| node.input(index).is_some() && constants.get(index).is_none();
        if node.operator.packs_together().iter().any(is_pending) {
            return Ok(());
        }
        node.operator.prepare(env, &mut constants, input.map(Value::shape))?;
        for (input, left) in node.inputs.iter_mut().zip(constants.0) {
            if let Some(id) = input.take_if(|id| self.entries[id.0].constant.is_some() && left.is_none()) {
                self.source(id);
            }
        }
        Ok(())
    }

    /// A step that cannot be rehearsed, or costs too much, only leaves the shapes after it unknown.
    fn rehearse(&mut self, step: &Step, env: &mut Env<'_>, scratch: &Arc<Pool>) {
        fn cost<'a>(values: impl Iterator<Item = &'a Value>) -> usize {
            values.map(|value| value.bytes() / REHEARSAL_DISCOUNT).fold(1, usize::saturating_add)
        }
        if !env.spend(cost(step.sources.iter().filter_map(|source| source.peek(&self.slots)))) {
            return step.release(&mut self.slots);
        }
        let mut rehearsal = Env { is_rehearsal: true, ..Env::new(env.cx, scratch) };
        let _ = step.run(&mut rehearsal, &mut self.slots, &mut Operands::default(), &mut []);
        let results = step.targets.iter().filter_map(|&slot| self.slots[slot?].as_ref());
        env.allowance = env.allowance.saturating_sub(cost(results));
    }

    fn place(&mut self, node: Node) -> Step {
        let (index, input) = (self.steps.len(), node.input(0).map(|id| &self.entries[id.0]));
        let continues_chain =
            input.is_some_and(|x| x.is_link && x.uses == 1 && x.step.is_some_and(|step| step + 1 == index));
        let joint = (node.kind == "Concat").then(|| self.add_joint(&node));
        let sources = node.inputs.iter().map(|id| id.map_or(Source::Absent, |id| self.source(id))).collect();
        let targets = node.outputs.iter().map(|&id| self.target(id?)).collect();
        if let Some(id) = node.output() {
            self.entries[id.0].step = Some(index);
        }
        Step { node, sources, targets, continues_chain, joint, part: None }
    }

    /// Tells the steps that compute the operands of `concat` where they go, unless another has done so.
    fn add_joint(&mut self, concat: &Node) -> usize {
        for (index, id) in concat.inputs.iter().flatten().enumerate() {
            if let Some(step) =
                self.entries[id.0].step.filter(|&step| takes_any_strides(&self.steps[step].node))
            {
                self.steps[step].part.get_or_insert((self.joints, index));
            }
        }
        self.joints += 1;
        self.joints - 1
    }

    /// Counts one use of `id` off.
    fn source(&mut self, id: ValueId) -> Source {
        let entry = &mut self.entries[id.0];
        entry.uses -= 1;
        let constant = if entry.uses == 0 { entry.constant.take() } else { entry.constant.clone() };
        match (constant, entry.slot) {
            (Some(constant), _) => Source::Constant(Box::new(constant)),
            (None, Some(slot)) if entry.uses == 0 => {
                self.free_slots.push(slot);
                Source::LastUse(slot)
            }
            (None, slot) => slot.map_or(Source::Absent, Source::Slot),
        }
    }

    /// A slot for `id`, if anything reads it.
    fn target(&mut self, id: ValueId) -> Option<usize> {
        let entry = Some(&mut self.entries[id.0]).filter(|entry| entry.uses > 0)?;
        entry.slot = self.free_slots.pop().or_else(|| {
            self.slots.push(None);
            Some(self.slots.len() - 1)
        });
        entry.slot
    }
}

/// Whether all that `node` allocates in an order of its choice is left to kernlet, and so may have gaps.
fn takes_any_strides(node: &Node) -> bool {
    matches!(node.kind, "Conv" | "ConvTranspose" | "Resize" | "Upsample" | "MaxPool" | "AveragePool")
        || node.op::<Unary>().is_some()
        || node.op::<Binary>().is_some()
        || node.op::<MulAdd>().is_some()
        || node.op::<quantized::Layer>().is_some()
        || node.op::<quantized::Arithmetic>().is_some()
        || node.op::<quantized::Pool>().is_some()
        || node.op::<quantized::Quantize>().is_some()
}
