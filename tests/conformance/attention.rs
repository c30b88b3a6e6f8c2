//! Not written yet.

use kernlet::{Context, Float};

use crate::Result;
use crate::case::Case;
use crate::verdict::Attempt;

pub fn run<T: Float>(_: &mut Context, case: &Case) -> Result<Vec<Attempt>> {
    Err(format!("unknown operator {}", case.op).into())
}
