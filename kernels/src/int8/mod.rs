//! Kernels on 8-bit integers.
//!
//! Sums are exact in `i32`, and the float steps that follow never fuse a multiply with an add. So every target,
//! the scalar one included, gives the same values.
#![allow(dead_code)]

mod convert;
mod layer;
mod quantization;

pub use convert::{convert, range};
pub use layer::{Parameters, Rescaling};
pub use quantization::Quantization;
