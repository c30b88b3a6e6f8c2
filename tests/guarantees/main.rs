//! The promises of docs/guarantees.md.
//!
//! [`operators`] describes calls, [`memory`] places their tensors beside guard pages, and [`trial`]
//! runs them. [`grids`] lists calls to compare with the float64 references. Each other module holds one
//! promise for every family of calls.

#[cfg(target_family = "wasm")]
#[macro_use]
extern crate wasm_test;

#[path = "../common/mod.rs"]
mod common;

mod allocation;
mod equal_values;
mod grids;
mod guard_pages;
#[cfg(target_pointer_width = "64")]
mod huge;
#[cfg(feature = "int8")]
mod int8_limits;
mod kernels;
mod limits;
mod memory;
mod operators;
mod pages;
mod properties;
mod rng;
mod selection;
mod trial;
mod values;
mod winograd;
