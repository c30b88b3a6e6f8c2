//! Dense and grouped convolution.
//!
//! | File | Runs |
//! |---|---|
//! | [`winograd_3x3`] | 3x3 windows at stride 1, with enough channels |
//! | [`small_groups`] | Groups of four or eight channels |
//! | [`nchw_1x1`] | Pointwise layers from NCHW to NCHW |
//! | [`any_window`] | All others |
//!
//! [`plan`] selects one. All but the small groups feed the matrix product of [`gemm`](crate::gemm).

mod any_window;
mod bands;
mod nchw_1x1;
mod plan;
mod regions;
mod small_groups;
mod task;
mod winograd_3x3;

pub use plan::{ConvPlan, DenseCall, DenseKernel, Preferences};
pub use task::{ConvTask, Filter};
