//! Copying into another arrangement or element type.
//!
//! Within one type a copy moves bits, by the size of an element. Only a conversion reads numbers.
//!
//! | File | Serves |
//! |---|---|
//! | `runs.rs` | Runs of adjacent elements on both sides |
//! | `rearrange.rs` | One dense arrangement into another |
//! | `strided.rs` | Any strides, a small tile or one element at a time, and fills |

mod format;
mod lane_matrix;
mod rearrange;
mod runs;
mod select;
mod strided;
mod transfer;

pub(crate) use select::copy_grid;
pub use select::copy_image;
pub use strided::clear_image;

use crate::base::tuning::elementwise::revisited_bytes;
use crate::simd::Target;

/// The bytes to copy at a time, if another pass is to find them in a cache.
#[inline]
pub fn cached_piece_bytes(target: Target) -> usize {
    revisited_bytes(target.caches())
}
