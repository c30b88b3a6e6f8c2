//! Functions that compute each element from the elements at the same place, and copies.
//!
//! A function is only its formula on a vector (`functions.rs`). One loop applies any formula to a
//! batch of rows (`driver.rs`), and `cutter.rs` cuts and joins batches for speed. `select.rs` sends
//! operands to one of these:
//!
//! | File | Serves |
//! |---|---|
//! | `in_rows.rs` | Operands that lie in rows, or are constant along them |
//! | `gathered.rs` | Other strides, and broadcasts that have no kernel |
//! | `widened.rs` | Half types that have no kernel for the function |
//! | `copy/` | Copies and conversions |

mod activate;
mod arithmetic;
mod batch;
mod blocks;
mod copy;
mod cutter;
mod driver;
mod functions;
mod gathered;
mod in_rows;
mod operator;
mod packed_f16;
mod select;
mod widened;

pub(crate) use activate::{activate, copy_activated};
#[cfg(feature = "int8")]
pub(crate) use blocks::{BlockBuffer, block_size, blocks};
pub(crate) use copy::copy_grid;
pub use copy::{CopyAxis, cached_piece_bytes, clear_image, copy_axes, copy_image};
pub use functions::Function;
pub use operator::Operator;

pub use crate::base::tuning::elementwise::FILLED_OVER_BYTES;
