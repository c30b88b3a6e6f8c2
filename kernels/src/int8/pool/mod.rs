//! Max and average pools of bytes.
//!
//! ```text
//! maximum = f32(max x - input.zero_point) * (input.scale / output.scale)
//! average = f32(Σ (x - input.zero_point)) * (input.scale / output.scale / count)
//! ```
//!
//! | File | Job |
//! |---|---|
//! | [`plan`] | Selects a kernel, and passes through scratch what it cannot reach |
//! | [`pixels`] | Any window on interleaved pixels |
//! | [`planes`] | A window that is a whole, large plane |
//! | [`windows`] | The arithmetic on a few vectors of windows |

mod pixels;
mod plan;
mod planes;
mod windows;

pub use plan::{PoolCall, PoolKernel, PoolPlan};
