//! Functions that compute each element from the elements at the same place.
//!
//! A function is only its formula on a vector (`functions.rs`). One loop applies any formula to
//! rows (`driver.rs`). `rows.rs` finds such rows in the operands, and `pieces.rs` cuts and joins them
//! for speed. Operands that lie in no such rows go through small buffers (`blocks.rs`).

mod activate;
mod blocks;
mod copy;
mod driver;
mod functions;
mod job;
mod method;
mod operator;
#[cfg(any(all(target_arch = "x86_64", feature = "avx512"), all(target_arch = "aarch64", feature = "neon")))]
mod packed;
mod pieces;
mod rows;

pub(crate) use activate::activate;
pub use copy::{clear_image, copy_image};
pub use functions::Function;
pub use operator::Operator;
