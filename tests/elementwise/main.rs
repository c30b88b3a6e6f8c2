//! The elementwise operators and softmax, through the public API.

mod accuracy;
#[path = "../common/mod.rs"]
mod common;
mod judge;
mod shapes;
mod softmax;
mod strided;
mod sweep;
