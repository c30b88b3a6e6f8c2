//! Running a model.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use kernlet::Context;

use crate::env::Env;
use crate::error::{ensure, error};
use crate::graph::Node;
use crate::plan::{Joints, Observer};
use crate::value::{Pool, Value};
use crate::{ErrorKind, Input, Model, Output, Outputs, Port, Result};

/// Runs a [`Model`], one call at a time. It holds the threads, and buffers that its calls reuse.
///
/// A result depends on the inputs alone: not on earlier calls, nor on the number of threads. Random operators
/// without a `seed` are the exception.
pub struct Runner {
    model: Model,
    cx: Context,
    pool: Arc<Pool>,
    output_pool: Arc<Pool>,
    joints: Box<Joints>,
}

/// The time that a node took in one run.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct NodeTime {
    /// The node's name in the file, or else that of its first output.
    pub name: String,
    /// As in [`Model::operators`].
    pub operator: String,
    /// Of the node's first output.
    pub shape: Vec<usize>,
    /// From reading its inputs to storing its outputs.
    pub time: Duration,
}

impl Runner {
    pub(crate) fn new(model: Model, cx: Context) -> Self {
        let pool = Pool::reusing(model.0.memory_limit);
        // A joint takes its memory early, so a second run could exceed a limit that the first has kept to.
        let joints = if pool.has_limit() { 0 } else { model.0.plan.joint_count() };
        Self { output_pool: pool.for_outputs(), pool, joints: (0..joints).map(|_| None).collect(), model, cx }
    }

    /// Computes the outputs from a tensor for each of the model's inputs, by name and in any order.
    ///
    /// # Errors
    /// If an input is missing, unknown, repeated, or of another type or shape than the model declares, if a
    /// node's operands do not fit together, or if the memory cannot be had. The runner stays usable.
    pub fn run<'a>(
        &mut self,
        inputs: impl IntoIterator<Item = (impl AsRef<str>, impl Into<Input<'a>>)>,
    ) -> Result<Outputs> {
        let inputs = self.in_order(inputs)?;
        self.run_timed(&inputs, None)
    }

    /// [`run`](Self::run), with the time of each node.
    ///
    /// # Errors
    /// Those of [`run`](Self::run), or if there is no clock, as on `wasm32-unknown-unknown`.
    pub fn profile<'a>(
        &mut self,
        inputs: impl IntoIterator<Item = (impl AsRef<str>, impl Into<Input<'a>>)>,
    ) -> Result<(Outputs, Vec<NodeTime>)> {
        let has_clock = cfg!(not(all(target_family = "wasm", target_os = "unknown")));
        ensure!(has_clock, Unsupported, "a profile needs a clock, and this platform has none");
        let (inputs, mut times) = (self.in_order(inputs)?, Vec::new());
        Ok((self.run_timed(&inputs, Some(&mut times))?, times))
    }

    fn in_order<'a>(
        &self,
        inputs: impl IntoIterator<Item = (impl AsRef<str>, impl Into<Input<'a>>)>,
    ) -> Result<Vec<Option<Input<'a>>>> {
        let ports = self.model.inputs();
        let mut ordered = vec![None; ports.len()];
        for (name, input) in inputs {
            let (name, names) = (name.as_ref(), || ports.iter().map(Port::name).collect::<Vec<_>>());
            let index = ports.iter().position(|port| port.name == name);
            let index =
                index.ok_or_else(|| error!(Input, "the model has no input {name:?}, but {:?}", names()))?;
            ensure!(ordered[index].replace(input.into()).is_none(), Input, "input {name:?} is given twice");
        }
        Ok(ordered)
    }

    fn run_timed(
        &mut self,
        inputs: &[Option<Input<'_>>],
        mut times: Option<&mut Vec<NodeTime>>,
    ) -> Result<Outputs> {
        let keeps_memory = self.pool.bytes() > 0;
        match self.attempt(inputs, times.as_deref_mut()) {
            // What earlier runs have left counts towards the limit, and is gone now.
            Err(error) if keeps_memory && error.kind() == ErrorKind::Limit => self.attempt(inputs, times),
            outputs => outputs,
        }
    }

    /// A failure leaves the runner as if it were new.
    fn attempt(
        &mut self,
        inputs: &[Option<Input<'_>>],
        times: Option<&mut Vec<NodeTime>>,
    ) -> Result<Outputs> {
        let mut record = times.map(|times| {
            times.clear();
            |node: &Node, shape: &[usize], time| {
                times.push(NodeTime {
                    name: node.name.clone(),
                    operator: node.kind.to_owned(),
                    shape: shape.into(),
                    time,
                });
            }
        });
        let values = self.compute(inputs, record.as_mut().map(|record| record as Observer<'_>));
        let outputs = values.and_then(|values| self.hand_over(values));
        let pools = [&*self.pool, &*self.output_pool];
        if outputs.is_ok() {
            pools.into_iter().for_each(Pool::end_run);
        } else {
            self.joints.fill_with(|| None);
            pools.into_iter().for_each(Pool::clear);
        }
        outputs
    }

    fn compute(
        &mut self,
        inputs: &[Option<Input<'_>>],
        observer: Option<Observer<'_>>,
    ) -> Result<Vec<Value>> {
        let (model, env) = (&*self.model.0, &mut Env::new(&mut self.cx, &self.pool));
        let copy = |(input, port): (&Option<Input<'_>>, &Port)| {
            input
                .ok_or_else(|| error!(Input, "the model takes input {port}, but got none"))?
                .to_value(env, port)
        };
        let inputs = inputs.iter().zip(&model.inputs).map(copy).collect::<Result<_>>()?;
        model.plan.run(env, inputs, &mut self.joints, observer)
    }

    /// Outputs may live long. Unless they are much of the run's memory, a copy keeps them from holding it all.
    fn hand_over(&mut self, values: Vec<Value>) -> Result<Outputs> {
        let are_small =
            values.iter().map(Value::bytes).fold(0, usize::saturating_add) < self.pool.bytes() / 4;
        let env = &mut Env::new(&mut self.cx, &self.output_pool);
        let finish = |(value, port): (Value, &Port)| {
            let copy = (are_small && value.is_in_arena()).then(|| env.copy(&value).ok()).flatten();
            let value = copy.map_or_else(|| env.contiguous(value), Ok)?;
            Ok(Output { name: port.name().into(), value })
        };
        values.into_iter().zip(self.model.outputs()).map(finish).collect::<Result<_>>().map(Outputs)
    }
}

impl fmt::Debug for Runner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Runner")
            .field("model", &self.model)
            .field("context", &self.cx)
            .finish_non_exhaustive()
    }
}
