//! The promises of docs/guarantees.md.
//!
//! [`operators`] describes calls, [`memory`] places their tensors beside guard pages, and [`trial`]
//! runs them. Each other module holds one promise for all of those calls.

#[path = "../common/mod.rs"]
mod common;
#[path = "../window/geometry.rs"]
#[allow(dead_code, reason = "only the geometry is used")]
mod geometry;

mod allocation;
mod equal_values;
mod guard_pages;
mod huge;
mod limits;
mod memory;
mod operators;
mod properties;
mod selection;
mod trial;
mod values;
