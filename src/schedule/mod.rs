//! Running an operator on several threads.
//!
//! `split` cuts images into tasks, `slabs` volumes, and `walk` elementwise operands. A [`Context`] hands
//! the tasks to its `team`, which runs them on an [`Executor`].

mod context;
mod executor;
mod loan;
mod pool;
#[cfg(feature = "rayon")]
mod rayon;
mod share;
mod slabs;
mod split;
mod team;
mod walk;

pub use context::Context;
pub use executor::Executor;
pub use pool::ThreadPool;
#[cfg(feature = "rayon")]
pub use rayon::Rayon;
pub(crate) use share::workers_for;
pub(crate) use slabs::Slabs;
pub(crate) use split::Split;
