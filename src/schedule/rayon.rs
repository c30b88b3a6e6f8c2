//! Borrowing rayon's threads.

use std::sync::Arc;

use super::executor::Executor;

/// An [`Executor`] on a rayon pool. Needs the `rayon` feature.
///
/// ```
/// use std::sync::Arc;
///
/// let cx = kernlet::Context::new().with_executor(Arc::new(kernlet::Rayon::global()));
/// assert!(cx.threads() >= 1);
/// ```
#[derive(Clone, Debug)]
pub struct Rayon {
    pool: Option<Arc<rayon_core::ThreadPool>>,
}

impl Rayon {
    /// Rayon's global pool, or the pool that the calling thread belongs to.
    pub fn global() -> Self {
        Self { pool: None }
    }

    /// A given `rayon::ThreadPool`.
    pub fn new(pool: Arc<rayon_core::ThreadPool>) -> Self {
        Self { pool: Some(pool) }
    }
}

impl Executor for Rayon {
    fn threads(&self) -> usize {
        self.pool.as_ref().map_or_else(rayon_core::current_num_threads, |pool| pool.current_num_threads())
    }

    fn run(&self, workers: usize, job: &(dyn Fn(usize) + Sync)) {
        // The calling thread works too, which hides the time that rayon's threads take to wake.
        match &self.pool {
            Some(pool) => pool.in_place_scope(|scope| spread(scope, workers, job)),
            None => rayon_core::in_place_scope(|scope| spread(scope, workers, job)),
        }
    }
}

fn spread<'a>(scope: &rayon_core::Scope<'a>, workers: usize, job: &'a (dyn Fn(usize) + Sync)) {
    (1..workers).for_each(|index| scope.spawn(move |_| job(index)));
    (0..workers.min(1)).for_each(job);
}
