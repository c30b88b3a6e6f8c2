//! A thread pool that starts a job within a microsecond.
//!
//! Each thread watches a mailbox of its own. A caller posts its job to the idle ones, does its own
//! part, and takes back what no thread has started, so it never waits for a thread to wake up.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicUsize};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};
use std::{fmt, ptr};

use super::executor::{Executor, MAX_THREADS};
use crate::error::ensure;
use crate::{Error, ErrorKind, Result};

/// How long a thread waits for the next job before it sleeps. Waking takes longer than a small layer.
const STAY_AWAKE: Duration = Duration::from_micros(500);

/// What a mailbox holds when it does not point to a job.
const IDLE: *mut () = ptr::null_mut();
const BUSY: *mut () = ptr::without_provenance_mut(1);
const QUIT: *mut () = ptr::without_provenance_mut(2);

/// An [`Executor`] made for the short jobs of inference.
///
/// Its threads spin for half a millisecond after a job, then sleep, and end when the pool is
/// dropped. Several contexts can share one pool, and use whichever threads are idle.
pub struct ThreadPool {
    helpers: Vec<(Arc<Mailbox>, JoinHandle<()>)>,
}

#[repr(align(128))]
struct Mailbox(AtomicPtr<()>);

struct Job<'a> {
    work: &'a (dyn Fn(usize) + Sync),
    /// The calls that have yet to finish. The job lives until there are none.
    pending: AtomicUsize,
    panic: Mutex<Option<Box<dyn Any + Send>>>,
}

impl Job<'_> {
    /// Makes one of the pending calls.
    ///
    /// # Safety
    /// `job` is alive, with a pending call that nobody else makes. It may be gone on return.
    unsafe fn call(job: *const Self, index: usize) {
        // SAFETY: the job outlives its pending calls, and the countdown is the last use of it.
        unsafe {
            if let Err(payload) = catch_unwind(AssertUnwindSafe(|| ((*job).work)(index)))
                && let Ok(mut first) = (*job).panic.lock()
            {
                match *first {
                    None => *first = Some(payload),
                    // Dropping it could panic again, and the countdown must be reached.
                    Some(_) => std::mem::forget(payload),
                }
            }
            (*job).pending.fetch_sub(1, Release);
        }
    }
}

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
        let mut pool = Self { helpers: Vec::new() };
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

    fn run(&self, workers: usize, work: &(dyn Fn(usize) + Sync)) {
        let job = Job { work, pending: AtomicUsize::new(workers), panic: Mutex::new(None) };
        let letter = ptr::from_ref(&job).cast_mut().cast();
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
                unsafe { Job::call(&job, index) };
            }
        }
        while !spin_until(|| job.pending.load(Acquire) == 0) {
            thread::yield_now();
        }
        if let Ok(Some(payload)) = job.panic.into_inner() {
            resume_unwind(payload);
        }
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
        let letter = mailbox.load(Relaxed);
        if letter == QUIT {
            return;
        }
        if letter != IDLE && mailbox.compare_exchange(letter, BUSY, AcqRel, Relaxed).is_ok() {
            // SAFETY: the letter is a job whose caller now cannot take this call back, and waits for it.
            unsafe { Job::call(letter.cast(), index) };
            // This fails if the pool has been dropped meanwhile.
            let _ = mailbox.compare_exchange(BUSY, IDLE, Relaxed, Relaxed);
        }
    }
}

/// Polls for some microseconds, and tells whether `done` came true.
fn spin_until(done: impl Fn() -> bool) -> bool {
    (0..256).any(|_| {
        done() || {
            std::hint::spin_loop();
            false
        }
    })
}

impl Drop for ThreadPool {
    fn drop(&mut self) {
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
