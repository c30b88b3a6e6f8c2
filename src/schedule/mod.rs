//! Running an operator on several threads.
//!
//! `split` cuts images into tasks, and `walk` cuts elementwise operands. A [`Context`] hands the
//! tasks to its `team`, which runs them on an [`Executor`].

mod context;
mod executor;
mod loan;
mod pool;
#[cfg(feature = "rayon")]
mod rayon;
mod share;
mod split;
mod team;
mod walk;

pub use context::Context;
pub use executor::Executor;
pub use pool::ThreadPool;
#[cfg(feature = "rayon")]
pub use rayon::Rayon;
pub(crate) use share::workers_for;
pub(crate) use split::Split;
