//! What every node of a graph does.

use std::any::Any;

use smallvec::{SmallVec, smallvec};

use crate::Result;
use crate::env::Env;
use crate::error::error;
use crate::value::Value;

/// A node's results. Those that the node does not name may be left off the end.
pub(crate) type Results = SmallVec<[Value; 1]>;

/// A node's operation and settings. Rewrites recognise it by its type.
pub(crate) trait Operator: Any + Send + Sync {
    /// Computes the results. It must refuse, and never panic on, operands of any type, shape and value.
    fn run(&self, env: &mut Env<'_>, operands: &mut Operands) -> Result<Results>;

    /// Does once what need not wait for a run, such as packing weights. The operands that it takes from
    /// `constants` are absent from every run. `input` is the first operand's shape, if the model fixes that.
    fn prepare(
        &mut self,
        env: &mut Env<'_>,
        constants: &mut Operands,
        input: Option<&[usize]>,
    ) -> Result<()> {
        let _ = (env, constants, input);
        Ok(())
    }

    /// The operands that are packed as one. Nothing is prepared while one of them is left to the run.
    fn packs_together(&self) -> &'static [usize] {
        &[]
    }

    /// Whether constant operands make the results constant, at a cost that their sizes bound.
    fn folds(&self) -> bool {
        true
    }
}

/// An operator of one result that no rewrite looks into.
pub(crate) fn from_fn(
    run: impl Fn(&mut Env<'_>, &mut Operands) -> Result<Value> + Send + Sync + 'static,
) -> Result<Box<dyn Operator>> {
    struct Function<F>(F);

    impl<F: Fn(&mut Env<'_>, &mut Operands) -> Result<Value> + Send + Sync + 'static> Operator for Function<F> {
        fn run(&self, env: &mut Env<'_>, operands: &mut Operands) -> Result<Results> {
            one(self.0(env, operands)?)
        }
    }

    Ok(Box::new(Function(run)))
}

pub(crate) fn one(result: Value) -> Result<Results> {
    Ok(smallvec![result])
}

/// A node's operands. One that no later node reads may be [writable](Value::is_writable).
#[derive(Default)]
pub(crate) struct Operands(pub Vec<Option<Value>>);

impl Operands {
    pub fn get(&self, index: usize) -> Option<&Value> {
        self.0.get(index)?.as_ref()
    }

    pub fn optional(&mut self, index: usize) -> Option<Value> {
        self.0.get_mut(index)?.take()
    }

    pub fn take(&mut self, index: usize) -> Result<Value> {
        self.optional(index).ok_or_else(|| error!(Invalid, "input {index} is missing"))
    }

    /// Takes every operand. There is at least one, and none is absent.
    pub fn take_all(&mut self) -> Result<Vec<Value>> {
        (0..self.0.len().max(1)).map(|index| self.take(index)).collect()
    }
}
