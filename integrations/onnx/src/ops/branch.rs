//! `If`.

use std::ops::Range;

use crate::Result;
use crate::env::Env;
use crate::file::NodeSpec;
use crate::operator::{Operands, Operator, Results};
use crate::plan::Plan;

/// The branches for false and for true, each with the operands that are its inputs.
struct If([(Plan, Range<usize>); 2]);

pub(super) fn parse(node: &mut NodeSpec<'_, '_, '_>) -> Result<Box<dyn Operator>> {
    Ok(Box::new(If([node.graph("else_branch")?, node.graph("then_branch")?])))
}

impl Operator for If {
    fn run(&self, env: &mut Env<'_>, operands: &mut Operands) -> Result<Results> {
        let (plan, inputs) = &self.0[usize::from(operands.take(0)?.item::<bool>()?)];
        let inputs = inputs.clone().map(|index| operands.take(index)).collect::<Result<_>>()?;
        // The other branch's inputs would keep this one from working in place.
        operands.0.clear();
        Ok(plan.run(env, inputs, &mut [], None)?.into())
    }

    fn folds(&self) -> bool {
        false
    }
}
