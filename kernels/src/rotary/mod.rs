//! Rotary position embedding: each pair of a head's elements turns by an angle of its token.
//!
//! `plan.rs` takes a few tokens at a time, finds their rows of the tables, and hands all of their heads to
//! the loop in `rotate.rs`. Tables and heads that it cannot read pass through scratch.

mod plan;
mod rotate;

pub use plan::{Heads, Positions, RotaryPlan};
pub use rotate::Pairing;
