//! Changes that make a graph faster and keep its results, up to rounding.
//!
//! Each looks at the nodes in order, takes one as the last of its pattern, and searches back from there.

mod activations;
mod arithmetic;
mod attention;
mod bands;
mod constants;
mod convolutions;
mod dynamic;
mod expansion;
mod kept_axes;
mod norms;
mod pattern;
mod products;
mod qdq;
mod shortcut;

use crate::Result;
use crate::env::Env;
use crate::graph::Graph;

type Rewrite = fn(&mut Graph, &mut Env<'_>) -> Result<()>;

/// Patterns are recognised before layers absorb their pieces.
const REWRITES: &[Rewrite] = &[
    qdq::begin,
    constants::apply,
    activations::apply,
    norms::apply,
    attention::apply,
    kept_axes::apply,
    products::apply,
    dynamic::apply,
    qdq::finish,
    convolutions::apply,
    bands::apply,
    arithmetic::apply,
];

pub(crate) fn apply(graph: &mut Graph, env: &mut Env<'_>) -> Result<()> {
    REWRITES.iter().try_for_each(|rewrite| rewrite(graph, env))
}
