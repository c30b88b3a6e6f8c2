//! A thread pool that starts a job within a microsecond.
//!
//! Each thread watches a mailbox of its own. A caller posts its job to the idle ones, does its own
//! part, and takes back what no thread has started, so it never waits for a thread to wake up.

use std::sync::Arc;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{AcqRel, Relaxed, Release};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};
use std::{fmt, mem, process, ptr};

use super::executor::{Executor, MAX_THREADS};
use super::loan::{Loan, spin_until};
use crate::error::ensure;
use crate::{Error, ErrorKind, Result};

/// How long a thread waits for the next job before it sleeps. Waking takes longer than a small layer.
const STAY_AWAKE: Duration = Duration::from_micros(500);

/// What a mailbox holds when it does not point to a [`Loan`].
const IDLE: *mut () = ptr::null_mut();
const BUSY: *mut () = ptr::without_provenance_mut(1);
const QUIT: *mut () = ptr::without_provenance_mut(2);

/// An [`Executor`] made for the short jobs of inference.
///
/// Its threads spin for half a millisecond after a job, then sleep, and end when the pool is
/// dropped. Several contexts can share one pool, and use whichever threads are idle.
///
/// The child of a `fork` has none of the threads. On Linux it computes on the calling thread alone,
/// and may drop the pool.
pub struct ThreadPool {
    helpers: Vec<(Arc<Mailbox>, JoinHandle<()>)>,
    /// The process that the threads belong to.
    process: Option<u32>,
}

#[repr(align(128))]
struct Mailbox(AtomicPtr<()>);

impl ThreadPool {
    /// A pool of `threads`, counting the caller: it starts one fewer.
    ///
    /// # Errors
    /// If `threads` is 0 or above 1024, or if the system refuses a thread.
    pub fn new(threads: usize) -> Result<Self> {
        ensure!(
            (1..=MAX_THREADS).contains(&threads),
            Argument,
            "ThreadPool: threads is {threads}, but must be from 1 to {MAX_THREADS}"
        );
        let mut pool = Self { helpers: Vec::new(), process: current_process() };
        for index in 1..threads {
            let mailbox = Arc::new(Mailbox(AtomicPtr::new(IDLE)));
            let watched = Arc::clone(&mailbox);
            let thread = thread::Builder::new().name(format!("kernlet-{index}"));
            let handle = thread.spawn(move || serve(&watched.0, index)).map_err(|cause| {
                Error::new(
                    ErrorKind::Resources,
                    format_args!("ThreadPool: cannot start thread {index}: {cause}"),
                )
            })?;
            pool.helpers.push((mailbox, handle));
        }
        Ok(pool)
    }
}

impl Executor for ThreadPool {
    fn threads(&self) -> usize {
        self.helpers.len() + 1
    }

    fn run(&self, workers: usize, job: &(dyn Fn(usize) + Sync)) {
        let loan = Loan::new(job, workers);
        let letter = ptr::from_ref(&loan).cast_mut().cast();
        let helpers = || (1..workers).zip(&self.helpers);
        let mut posted = [0u64; MAX_THREADS / 64];
        for (index, (mailbox, handle)) in helpers() {
            if mailbox.0.compare_exchange(IDLE, letter, Release, Relaxed).is_ok() {
                posted[index / 64] |= 1 << (index % 64);
                handle.thread().unpark();
            }
        }
        for index in 0..workers {
            let started_elsewhere = (1..self.threads()).contains(&index) && {
                let mailbox = &self.helpers[index - 1].0.0;
                posted[index / 64] >> (index % 64) & 1 == 1
                    && (mailbox.load(Relaxed) != letter
                        || mailbox.compare_exchange(letter, IDLE, Relaxed, Relaxed).is_err())
            };
            if !started_elsewhere {
                // SAFETY: the call was never posted, or has been taken back.
                unsafe { Loan::call(&loan, index) };
            }
        }
        loan.wait();
    }
}

/// The life of a pool's thread.
fn serve(mailbox: &AtomicPtr<()>, index: usize) {
    loop {
        let mut idle_since = None;
        while !spin_until(|| mailbox.load(Relaxed) != IDLE) {
            if idle_since.get_or_insert_with(Instant::now).elapsed() < STAY_AWAKE {
                thread::yield_now();
            } else {
                thread::park();
                idle_since = None;
            }
        }
        let seen = mailbox.load(Relaxed);
        if seen == QUIT {
            return;
        }
        // The loan that was seen may have ended, and the next one have its address. Only the pointer
        // that the exchange returns is valid for that one.
        if seen != IDLE
            && let Ok(letter) = mailbox.compare_exchange(seen, BUSY, AcqRel, Relaxed)
        {
            // SAFETY: the letter is a loan whose caller cannot take this call back any more, and waits for it.
            unsafe { Loan::call(letter.cast(), index) };
            // This fails if the pool has been dropped meanwhile.
            let _ = mailbox.compare_exchange(BUSY, IDLE, Relaxed, Relaxed);
        }
    }
}

/// Only Unix forks, and some other systems have no process numbers.
fn current_process() -> Option<u32> {
    cfg!(unix).then(process::id)
}

impl Drop for ThreadPool {
    fn drop(&mut self) {
        if self.process != current_process() {
            // These are the parent's threads, which can be neither joined nor detached here.
            return self.helpers.drain(..).for_each(|(_, handle)| mem::forget(handle));
        }
        for (mailbox, handle) in self.helpers.drain(..) {
            mailbox.0.store(QUIT, Relaxed);
            handle.thread().unpark();
            // The thread catches every panic of a job, so there is nothing to report.
            let _ = handle.join();
        }
    }
}

impl fmt::Debug for ThreadPool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ThreadPool").field("threads", &self.threads()).finish()
    }
}
