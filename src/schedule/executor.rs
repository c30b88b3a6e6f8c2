//! The interface to threads.

/// The most threads that a context uses.
pub(super) const MAX_THREADS: usize = 1024;

/// Threads that a host runtime lends to a [`Context`](crate::Context).
///
/// Neither memory safety nor results depend on the implementation. The calls of one `job` share a
/// queue, so a repeated call finds it empty, and the calling thread finishes whatever is left.
///
/// ```
/// use std::sync::Arc;
///
/// use kernlet::{Context, Executor};
///
/// struct Scoped(usize);
///
/// impl Executor for Scoped {
///     fn threads(&self) -> usize {
///         self.0
///     }
///
///     fn run(&self, workers: usize, job: &(dyn Fn(usize) + Sync)) {
///         std::thread::scope(|scope| {
///             for worker in 1..workers {
///                 scope.spawn(move || job(worker));
///             }
///             job(0);
///         });
///     }
/// }
///
/// assert_eq!(Context::new().with_executor(Arc::new(Scoped(4))).threads(), 4);
/// ```
pub trait Executor: Send + Sync {
    /// The number of threads that can work at once. A context asks once, and uses at most 1024.
    fn threads(&self) -> usize;

    /// Calls `job` with each index below `workers`, in parallel, and returns when all are done.
    /// Giving an index to the same thread every time keeps its data in that core's cache.
    fn run(&self, workers: usize, job: &(dyn Fn(usize) + Sync));
}
