//! The elementwise operators and softmax, through the public API.

#[cfg(target_family = "wasm")]
#[macro_use]
extern crate wasm_test;

mod accuracy;
#[path = "../common/mod.rs"]
mod common;
mod judge;
mod shapes;
mod softmax;
mod strided;
mod sweep;
