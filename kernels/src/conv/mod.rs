//! Dense and grouped convolution.
//!
//! | File | Runs |
//! |---|---|
//! | `winograd_3x3` | 3x3 windows at stride 1, with enough channels |
//! | `winograd_1d` | Other windows with enough channels, and 3x3 ones on small or thin maps |
//! | `small_groups` | Groups of four or eight channels |
//! | `few_outputs` | Layers of a few output channels |
//! | `nchw_1x1` | Pointwise layers from NCHW to NCHW |
//! | `one_pixel` | Pointwise layers on a single pixel |
//! | `any_window` | All others |
//!
//! `choice` weighs them for a layer, and `plan` is the one way into them. Most feed the matrix
//! product of `gemm`. `volume` adds a depth to them.

mod algorithm;
mod any_window;
mod bands;
mod choice;
mod few_outputs;
mod nchw_1x1;
mod one_pixel;
mod plan;
pub(crate) mod regions;
mod small_groups;
mod task;
mod tiling;
mod upcoming;
mod volume;
mod winograd_1d;
mod winograd_3x3;

pub use algorithm::DenseKernel;
pub(crate) use bands::Demand;
pub use choice::Preferences;
pub use plan::{ConvPlan, DenseCall};
pub use task::{ConvTask, Filter, Problem};
pub(crate) use upcoming::{Sequel, Stretch};
pub use volume::{VolumeCall, VolumePlan, VolumeProblem};
