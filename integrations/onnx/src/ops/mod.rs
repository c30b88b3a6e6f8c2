//! The operators. Each family has a table of ONNX's names, with a function that reads a node's settings.

pub(crate) mod bands;
mod branch;
pub(crate) mod elementwise;
pub(crate) mod glue;
pub(crate) mod quantized;
pub(crate) mod recurrent;
pub(crate) mod spatial;
pub(crate) mod transformer;

use crate::Result;
use crate::env::Env;
use crate::error::ensure;
use crate::file::NodeSpec;
use crate::operator::{Operands, Operator, Results, one};

pub(crate) type Parse = fn(&mut NodeSpec<'_, '_, '_>) -> Result<Box<dyn Operator>>;
pub(crate) type Table = &'static [(&'static str, Parse)];

const PLAIN: Table =
    &[("Constant", constant), ("Identity", |_| Ok(Box::new(Identity))), ("If", branch::parse)];

const FAMILIES: [Table; 7] = [
    PLAIN,
    elementwise::OPERATORS,
    glue::OPERATORS,
    quantized::OPERATORS,
    recurrent::OPERATORS,
    spatial::OPERATORS,
    transformer::OPERATORS,
];

/// The operator called `name`, after its domain unless that is the standard one.
pub(crate) fn find(name: &str) -> Option<(&'static str, Parse)> {
    FAMILIES.into_iter().flatten().copied().find(|&(known, _)| known == name)
}

/// Gives its input. The loader makes such a node a second name of that value.
pub(crate) struct Identity;

impl Operator for Identity {
    fn run(&self, _: &mut Env<'_>, operands: &mut Operands) -> Result<Results> {
        one(operands.take(0)?)
    }
}

fn constant(node: &mut NodeSpec<'_, '_, '_>) -> Result<Box<dyn Operator>> {
    for name in ["value", "value_float", "value_floats", "value_int", "value_ints"] {
        node.promote(name, 0)?;
    }
    ensure!(node.has_input(0), Unsupported, "only dense constants of numbers are supported");
    Ok(Box::new(Identity))
}
