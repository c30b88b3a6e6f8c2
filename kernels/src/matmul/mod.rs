//! Products of two matrices, of which the right one may be a linear layer's packed weights.
//!
//! A batch of matrices is an [`Image`](crate::base::Image): each row of pixels is a matrix, whose rows
//! are the pixels and whose columns are their channels.
//!
//! | File | Serves |
//! |---|---|
//! | `plan.rs` | Every call: it selects a kernel, and finishes its sums |
//! | `tiles.rs` | Products with many rows and columns, in the register tiles of `gemm` |
//! | `streamed.rs` | A few rows times packed weights of any type |
//! | `thin.rs` | Other products with a few rows or columns, through `dots.rs` or `strands.rs` |
//! | `weights.rs` | Packing a linear layer's weights |

mod dots;
pub(crate) mod join;
mod matrix;
mod operands;
mod plan;
mod select;
mod strands;
mod streamed;
mod thin;
mod tiles;
mod weights;

pub use operands::Right;
pub use plan::{MatmulCall, MatmulPlan, MatmulTask};
pub use select::MatmulKernel;
pub use weights::WeightLayout;
