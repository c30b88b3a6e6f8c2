//! A job on its caller's stack, lent to threads that outlive it.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Mutex;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::{hint, mem, thread};

/// A job, and a count of its calls. The caller keeps it alive until [`wait`](Self::wait) returns.
pub(super) struct Loan<'a> {
    job: &'a (dyn Fn(usize) + Sync),
    /// The calls that have yet to finish.
    pending: AtomicUsize,
    panic: Mutex<Option<Box<dyn Any + Send>>>,
}

impl<'a> Loan<'a> {
    pub fn new(job: &'a (dyn Fn(usize) + Sync), calls: usize) -> Self {
        Self { job, pending: AtomicUsize::new(calls), panic: Mutex::new(None) }
    }

    /// Makes one of the pending calls. It never unwinds.
    ///
    /// # Safety
    /// `loan` is alive, with a pending call that nobody else makes. It may be gone on return.
    pub unsafe fn call(loan: *const Self, index: usize) {
        // SAFETY: the loan outlives its pending calls, and the countdown is the last use of it.
        unsafe {
            debug_assert!((*loan).pending.load(Relaxed) > 0);
            if let Err(payload) = catch_unwind(AssertUnwindSafe(|| ((*loan).job)(index)))
                && let Ok(mut first) = (*loan).panic.lock()
            {
                match *first {
                    None => *first = Some(payload),
                    // Dropping it could panic again, and the countdown must be reached.
                    Some(_) => mem::forget(payload),
                }
            }
            (*loan).pending.fetch_sub(1, Release);
        }
    }

    /// Returns when every call has finished, and passes on the first panic among them.
    pub fn wait(&self) {
        while !spin_until(|| self.pending.load(Acquire) == 0) {
            thread::yield_now();
        }
        if let Some(payload) = self.panic.lock().ok().and_then(|mut first| first.take()) {
            resume_unwind(payload);
        }
    }
}

/// Polls for some microseconds, and tells whether `done` came true.
pub(super) fn spin_until(done: impl Fn() -> bool) -> bool {
    (0..256).any(|_| {
        done() || {
            hint::spin_loop();
            false
        }
    })
}
