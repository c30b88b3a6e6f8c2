//! Softmax: find the largest value, sum the exponentials of the differences from it, and scale.
//!
//! The kernels take `f32` lines as rows or as columns. Other lines pass through scratch. Both sum in
//! the order of `ordered.rs`, so the choice changes no value.

mod columns;
mod form;
mod plan;
mod rows;
mod select;

pub use form::SoftmaxForm;
pub use plan::SoftmaxPlan;
pub use select::SoftmaxKernel;
