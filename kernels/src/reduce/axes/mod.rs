//! Reducing any set of axes.
//!
//! The elements behind one result form a line, in row-major order (`line.rs`). Lines go to a kernel in
//! groups, and long ones in pieces whose results are joined (`plan.rs`). A group lies as rows or as
//! columns, or is copied into scratch so that it does (`select.rs`). Threads share the lines, or if
//! those are few, sections of them (`sections.rs`). None of that changes a value.
//!
//! | File | Computes |
//! |---|---|
//! | `rows.rs`, `columns.rs` | The sums and the extremes that `folds.rs` lists |
//! | `exponentials.rs` | The terms of log-sum-exp |
//! | `places.rs` | Where the extremes are |
//! | `totals.rs` | The steps on one number for each line |

mod columns;
mod exponentials;
mod folds;
mod group;
mod line;
mod places;
mod plan;
mod rows;
mod sections;
mod select;
mod totals;

pub use line::Line;
pub use plan::ReducePlan;
pub use sections::Sections;
pub use select::ReduceKernel;

/// What is computed of each line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Statistic {
    /// `Σ x`.
    Sum,
    /// `Σ x / n`.
    Mean,
    /// The largest value, or NaN if there is one.
    Max,
    /// The smallest value, or NaN if there is one.
    Min,
    /// `Σ x²`.
    SumOfSquares,
    /// `Σ |x|`.
    L1,
    /// `sqrt(Σ x²)`.
    L2,
    /// `log(Σ exp(x))`.
    LogSumExp,
    /// The index of an extreme, as an `i64`. NaN beats every number.
    Place {
        /// Whether the smallest value wins, and not the largest.
        smallest: bool,
        /// Whether the last of equals wins, and not the first.
        last: bool,
    },
}
