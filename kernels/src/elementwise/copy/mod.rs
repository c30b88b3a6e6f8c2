//! Copying into another arrangement or element type.
//!
//! Within one type a copy moves bits, by the size of an element. Only a conversion reads numbers.
//!
//! | File | Serves |
//! |---|---|
//! | `runs.rs` | Runs of adjacent elements on both sides |
//! | `transpose.rs` | Two sides that are adjacent along different axes |
//! | `weave.rs` | The same, where one of those has two to four elements |
//! | `byte_tiles.rs`, `byte_weave.rs` | Those two for bytes, of which a lane holds four |
//! | `quads.rs` | NHWC into NCHW4, and back |
//! | `strided.rs` | Any strides, a small tile or one element at a time, and fills |

#[cfg(feature = "int8")]
mod byte_tiles;
#[cfg(feature = "int8")]
mod byte_weave;
mod format;
mod nest;
mod quads;
mod register_block;
mod runs;
mod select;
mod strided;
mod transfer;
mod transpose;
mod transposition;
mod weave;

pub use nest::CopyAxis;
pub(crate) use select::copy_grid;
pub use select::{copy_axes, copy_image};
pub use strided::clear_image;

use crate::base::tuning::elementwise::revisited_bytes;
use crate::simd::Target;

/// The bytes to copy at a time, if another pass is to find them in a cache.
#[inline]
pub fn cached_piece_bytes(target: Target) -> usize {
    revisited_bytes(target.caches())
}
