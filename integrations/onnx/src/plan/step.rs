//! A node, with the places of its operands and its results.

use super::Joints;
use crate::Result;
use crate::env::Env;
use crate::error::{ensure, error};
use crate::graph::Node;
use crate::operator::{Operands, Results, one};
use crate::value::{Joint, Value};

pub(super) struct Step {
    pub node: Node,
    pub sources: Vec<Source>,
    /// The slot of each output that is read.
    pub targets: Vec<Option<usize>>,
    /// Whether the result of the step before can reach this one in bands of rows.
    pub continues_chain: bool,
    /// The joint of a concatenation.
    pub joint: Option<usize>,
    /// The joint that the result goes into, and as which part.
    pub part: Option<(usize, usize)>,
}

pub(super) enum Source {
    Absent,
    Constant(Box<Value>),
    Slot(usize),
    /// The last reader gets the value itself, and with it the right to overwrite it.
    LastUse(usize),
}

impl Source {
    pub fn peek<'a>(&'a self, slots: &'a [Option<Value>]) -> Option<&'a Value> {
        match self {
            Self::Absent => None,
            Self::Constant(value) => Some(value),
            Self::Slot(slot) | Self::LastUse(slot) => slots[*slot].as_ref(),
        }
    }

    pub fn read(&self, slots: &mut [Option<Value>]) -> Option<Value> {
        match *self {
            Self::LastUse(slot) => slots[slot].take(),
            _ => self.peek(slots).cloned(),
        }
    }
}

impl Step {
    pub fn run(
        &self,
        env: &mut Env<'_>,
        slots: &mut [Option<Value>],
        operands: &mut Operands,
        joints: &mut Joints,
    ) -> Result<()> {
        operands.0.extend(self.sources.iter().map(|source| source.read(slots)));
        let is_there =
            |(source, operand): (_, &Option<_>)| operand.is_some() || matches!(source, &Source::Absent);
        ensure!(self.sources.iter().zip(&operands.0).all(is_there), Invalid, "an input has no value");
        let results = match self.joint.and_then(|joint| joints.get_mut(joint)) {
            Some(joint) if joint.is_some() || Joint::may_pay(&operands.0) => {
                self.join(env, operands, joint)?
            }
            _ => self.node.operator.run(env, operands)?,
        };
        operands.0.clear();
        self.store(slots, results)
    }

    /// Finds the parts of a concatenation in place. Or else copies them, and remembers how they lay.
    fn join(
        &self,
        env: &mut Env<'_>,
        operands: &mut Operands,
        joint: &mut Option<Box<Joint>>,
    ) -> Result<Results> {
        let parts: Vec<_> = operands.0.iter().flatten().cloned().collect();
        if let Some(joint) = joint
            && let Some(whole) = joint.finish(env.cx, &parts)?
        {
            return one(whole);
        }
        let may_pay = Joint::may_pay(&operands.0);
        let results = self.node.operator.run(env, operands)?;
        *joint =
            results.first().filter(|_| may_pay).and_then(|whole| Joint::like(whole, &parts)).map(Box::new);
        Ok(results)
    }

    /// Lets the result that `compute` allocates be its part of a concatenation.
    pub fn writing_into<R>(
        &self,
        joints: &mut Joints,
        env: &mut Env<'_>,
        compute: impl FnOnce(&mut Env<'_>, &mut Joints) -> R,
    ) -> R {
        let Some((joint, index)) = self.part.filter(|&(joint, _)| joint < joints.len()) else {
            return compute(env, joints);
        };
        env.destination = joints[joint].take().map(|joint| (joint, index));
        let result = compute(env, joints);
        joints[joint] = env.destination.take().map(|(joint, _)| joint);
        result
    }

    /// Drops the values that end here, in place of a run.
    pub fn release(&self, slots: &mut [Option<Value>]) {
        self.sources.iter().for_each(|source| drop(source.read(slots)));
    }

    pub fn store(&self, slots: &mut [Option<Value>], results: impl IntoIterator<Item = Value>) -> Result<()> {
        let mut results = results.into_iter();
        for (index, target) in self.targets.iter().enumerate() {
            let result = results.next();
            if let Some(slot) = *target {
                slots[slot] =
                    Some(result.ok_or_else(|| error!(Unsupported, "output {index} is not supported"))?);
            }
        }
        Ok(())
    }

    /// The first result, just after the step has run.
    pub fn result<'a>(&self, slots: &'a [Option<Value>]) -> Option<&'a Value> {
        slots[(*self.targets.first()?)?].as_ref()
    }
}
