//! Transposed convolution, as ordinary convolutions.
//!
//! Tap `t` of input `i` adds to output `i * stride + t * dilation`. Outputs a stride apart, a *phase*, thus
//! meet the same taps, and are an ordinary convolution of the input with those taps in reverse:
//!
//! ```text
//! taps a b c d, stride 2     cell      0         1           2           3
//!                            phase 0   a x0      a x1+c x0   a x2+c x1   c x2
//!                            phase 1   b x0      b x1+d x0   b x2+d x1   d x2
//! ```
//!
//! Phases with equally many taps read the same inputs in each *cell*, so neighbouring ones form a *bundle*:
//! one convolution, with the output channels of each phase in turn. In an interleaved image a cell's phases
//! are adjacent, and a bundle writes them where they belong. Phases without a tap have no bundle.
//!
//! | File | Job |
//! |---|---|
//! | `phases` | Which taps and outputs a phase has, and which phases are bundled |
//! | `bundle` | The convolution of one bundle |
//! | `two_taps` | Winograd's smallest algorithm, for the common windows of twice the stride |
//! | `plan` | Cutting the output into pieces that stay in cache |
//! | `piece` | Running every bundle on a piece |
//! | `weave` | Bringing a bundle's cells to their places |

mod bundle;
mod phases;
mod piece;
mod plan;
mod two_taps;
mod weave;

pub use bundle::{Bundle, BundleKernel};
pub use phases::Phases;
pub use plan::{TransposedCall, TransposedLayer, TransposedPlan};
pub use two_taps::TwoTaps;
