//! products.

use crate::Result;
use crate::env::Env;
use crate::graph::Graph;

pub(super) fn apply(_: &mut Graph, _: &mut Env<'_>) -> Result<()> {
    Ok(())
}
