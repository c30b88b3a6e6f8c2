//! Borrowing rayon's threads.
//!
//! A job in rayon's queue cannot be taken back, so the queued jobs borrow nothing. Each is a
//! *visitor* to a board on which callers post their calls. A caller takes back what no visitor has
//! started, and a visitor that comes late finds the board empty, or serves a later caller.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::{fmt, ptr};

use super::executor::Executor;
use super::loan::Loan;

/// An [`Executor`] on a rayon pool. Needs the `rayon` feature.
///
/// The calling thread works too, and waits only for threads that have begun their part. While the
/// pool is busy, it finishes alone.
///
/// Rayon allocates for each job that it queues, so a call that asks its threads for help allocates
/// even when warmed up. [`ThreadPool`](crate::ThreadPool) does not. A `Rayon` and its clones keep
/// at most one job in the queue for each thread of the pool. While those wait, calls queue and
/// allocate nothing more. A job that starts after its call has ended returns at once.
///
/// ```
/// use std::sync::Arc;
///
/// let cx = kernlet::Context::new().with_executor(Arc::new(kernlet::Rayon::global()));
/// assert!(cx.threads() >= 1);
/// ```
#[derive(Clone)]
pub struct Rayon {
    pool: Option<Arc<rayon_core::ThreadPool>>,
    board: Arc<Board>,
}

impl Rayon {
    /// Rayon's global pool, or the pool that the calling thread belongs to.
    pub fn global() -> Self {
        Self { pool: None, board: Arc::default() }
    }

    /// A given `rayon::ThreadPool`.
    pub fn new(pool: Arc<rayon_core::ThreadPool>) -> Self {
        Self { pool: Some(pool), board: Arc::default() }
    }

    fn queue_visitor(&self) {
        let board = Arc::clone(&self.board);
        match &self.pool {
            Some(pool) => pool.spawn(move || board.visit()),
            None => rayon_core::spawn(move || board.visit()),
        }
    }
}

impl Executor for Rayon {
    fn threads(&self) -> usize {
        self.pool.as_ref().map_or_else(rayon_core::current_num_threads, |pool| pool.current_num_threads())
    }

    fn run(&self, workers: usize, job: &(dyn Fn(usize) + Sync)) {
        if workers == 0 {
            return;
        }
        let threads = self.threads();
        // Queueing is part of call 0, so that a panic of rayon's also waits for the other calls.
        let queue_and_work = |index: usize| {
            if index == 0 {
                (0..self.board.invite(threads)).for_each(|_| self.queue_visitor());
            }
            job(index);
        };
        let loan = Loan::new(&queue_and_work, workers);
        let address = ptr::from_ref(&loan).cast();
        self.board.lock().calls.extend((1..workers).map(|index| Call { loan: address, index }));
        // SAFETY: call 0 is never posted.
        unsafe { Loan::call(&loan, 0) };
        while let Some(call) = self.board.take(|call| call.loan == address) {
            // SAFETY: the call has left the board, so no visitor makes it.
            unsafe { Loan::call(&loan, call.index) };
        }
        loan.wait();
    }
}

impl fmt::Debug for Rayon {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Rayon").field("pool", &self.pool).finish()
    }
}

#[derive(Default)]
struct Board(Mutex<Postings>);

#[derive(Default)]
struct Postings {
    /// The calls that nobody has started.
    calls: Vec<Call>,
    /// The visitors in rayon's queue.
    queued: usize,
}

/// A pending call of a [`Loan`], whose caller waits until it has been made.
struct Call {
    loan: *const (),
    index: usize,
}

// SAFETY: it acts as a shared reference to a loan, which is `Sync`.
unsafe impl Send for Call {}

impl Board {
    /// No job runs under the lock, so poison means nothing.
    fn lock(&self) -> MutexGuard<'_, Postings> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The number of visitors to queue, so that each call has one as far as the threads go.
    fn invite(&self, threads: usize) -> usize {
        let mut postings = self.lock();
        let missing = postings.calls.len().min(threads).saturating_sub(postings.queued);
        postings.queued += missing;
        missing
    }

    fn take(&self, wanted: impl Fn(&Call) -> bool) -> Option<Call> {
        let calls = &mut self.lock().calls;
        calls.iter().rposition(wanted).map(|position| calls.remove(position))
    }

    fn visit(&self) {
        self.lock().queued -= 1;
        while let Some(call) = self.take(|_| true) {
            // SAFETY: the call has left the board, so its caller cannot take it back, and waits for it.
            unsafe { Loan::call(call.loan.cast(), call.index) };
        }
    }
}
