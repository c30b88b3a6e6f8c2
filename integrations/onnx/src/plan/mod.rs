//! A graph that is ready to run: a list of steps, each of which knows the values that end with it.

mod build;
mod step;

use std::time::{Duration, Instant};

pub(crate) use build::REHEARSAL_BYTES;

use self::step::{Source, Step};
use crate::Result;
use crate::env::Env;
use crate::error::error;
use crate::graph::Node;
use crate::operator::Operands;
use crate::ops::bands::Chain;
use crate::ops::spatial::Conv;
use crate::value::{Joint, Value};

/// Values wait for their readers in slots, which later ones reuse. The inputs start in the first.
pub(crate) struct Plan {
    steps: Vec<Step>,
    slots: usize,
    joints: usize,
    outputs: Vec<Source>,
}

/// Hears of each node that has run, of the shape of its first result and of its time.
pub(crate) type Observer<'a> = &'a mut dyn FnMut(&Node, &[usize], Duration);

/// What a runner remembers of each concatenation. Those beyond the end of the list always copy.
pub(crate) type Joints = [Option<Box<Joint>>];

impl Plan {
    pub fn nodes(&self) -> impl Iterator<Item = &Node> {
        self.steps.iter().map(|step| &step.node)
    }

    pub fn joint_count(&self) -> usize {
        self.joints
    }

    /// Computes the graph's outputs from a value for each of its inputs.
    pub fn run(
        &self,
        env: &mut Env<'_>,
        inputs: Vec<Value>,
        joints: &mut Joints,
        mut observer: Option<Observer<'_>>,
    ) -> Result<Vec<Value>> {
        let (mut slots, mut operands) = (Vec::from_iter(inputs.into_iter().map(Some)), Operands::default());
        slots.resize(self.slots, None);
        let mut rest = &self.steps[..];
        while let Some(first) = rest.first() {
            let (start, chain) = (observer.is_some().then(Instant::now), find_chain(rest, &slots, env));
            let steps;
            (steps, rest) = rest.split_at(chain.as_ref().map_or(1, Chain::len));
            let last = &steps[steps.len() - 1];
            let Some(chain) = chain else {
                first
                    .writing_into(joints, env, |env, joints| {
                        first.run(env, &mut slots, &mut operands, joints)
                    })
                    .map_err(|error| error.at(&first.node))?;
                if let (Some(observer), Some(start)) = (&mut observer, start) {
                    observer(&first.node, first.result(&slots).map_or(&[], Value::shape), start.elapsed());
                }
                continue;
            };
            let (result, shares) = last
                .writing_into(joints, env, |env, _| chain.run(env, start.is_some()))
                .map_err(|error| error.at(&last.node))?;
            if let (Some(observer), Some(time)) = (&mut observer, start.map(|start| start.elapsed())) {
                for ((step, shape), share) in steps.iter().zip(chain.shapes()).zip(shares) {
                    observer(&step.node, shape, time.mul_f64(share));
                }
            }
            steps.iter().for_each(|step| step.release(&mut slots));
            last.store(&mut slots, [result])?;
        }
        let read = |source: &Source| {
            source.read(&mut slots).ok_or_else(|| error!(Invalid, "an output has no value"))
        };
        self.outputs.iter().map(read).collect()
    }
}

/// The first few `steps`, if they are faster in bands.
fn find_chain<'a>(steps: &'a [Step], slots: &[Option<Value>], env: &Env<'_>) -> Option<Chain<'a>> {
    if env.is_rehearsal || !steps.get(1)?.continues_chain {
        return None;
    }
    let linked = steps[..1].iter().chain(steps[1..].iter().take_while(|step| step.continues_chain));
    let layers = linked.map_while(|step| {
        let residual = step.sources.get(Conv::RESIDUAL);
        Some((step.node.op()?, residual.and_then(|source| source.peek(slots))))
    });
    Chain::new(steps[0].sources.first()?.peek(slots)?, env.cx.threads(), layers)
}
