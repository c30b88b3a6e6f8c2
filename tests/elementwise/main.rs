//! The elementwise operators and softmax, through the public API.

mod accuracy;
mod bounds;
#[path = "../common/mod.rs"]
mod common;
mod functions;
mod shapes;
mod softmax;
mod strided;
mod sweep;
