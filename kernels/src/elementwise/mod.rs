//! Functions that compute each element from the elements at the same place.
//!
//! A function is only its formula on a vector (`functions.rs`). One loop applies any formula to
//! rows (`driver.rs`). `rows.rs` finds such rows in the operands, and `pieces.rs` cuts and joins them
//! for speed. Operands that lie in no such rows go through small buffers (`blocks.rs`).

mod blocks;
mod driver;
mod functions;
mod grid;
mod job;
mod method;
mod operator;
#[cfg(any(all(target_arch = "x86_64", feature = "avx512"), all(target_arch = "aarch64", feature = "neon")))]
mod packed;
mod pieces;
mod rows;

pub use functions::Function;
pub use grid::Grid;
pub use operator::Operator;
