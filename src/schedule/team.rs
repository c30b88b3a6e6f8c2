//! Handing out tasks and scratch to the threads of an executor that need not be trusted.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};

use kernlet_kernels::base::Scratch;

use super::executor::{Executor, MAX_THREADS};
use super::share::share;
use crate::Result;
use crate::aligned::Aligned;

type Task<'a> = &'a (dyn Fn(usize, Scratch<'_>) + Sync);

/// An executor, and the state of each of its threads.
pub(super) struct Team {
    executor: Option<Arc<dyn Executor>>,
    workers: Vec<Worker>,
}

/// Aligned so that no two workers share a pair of cache lines, which x86 fetches together.
#[derive(Default)]
#[repr(align(128))]
struct Worker {
    /// The number of tasks taken from this worker's share, by itself or by others.
    taken: AtomicUsize,
    scratch: Mutex<Aligned<u8>>,
}

impl Worker {
    /// Scratch has no invariant that a panic could break, so poison means nothing.
    fn scratch(&mut self) -> &mut Aligned<u8> {
        self.scratch.clear_poison();
        self.scratch.get_mut().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Team {
    pub fn new(executor: Option<Arc<dyn Executor>>) -> Self {
        let threads = executor.as_ref().map_or(1, |executor| executor.threads().clamp(1, MAX_THREADS));
        Self { executor, workers: (0..threads).map(|_| Worker::default()).collect() }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.workers.len()
    }

    pub fn scratch_bytes(&self) -> usize {
        let bytes = |worker: &Worker| worker.scratch.lock().unwrap_or_else(PoisonError::into_inner).len();
        self.workers.iter().map(bytes).max().unwrap_or(0)
    }

    pub fn reserve(&mut self, workers: usize, bytes: usize) -> Result<()> {
        for scratch in self.workers[..workers].iter_mut().map(Worker::scratch) {
            if scratch.len() < bytes {
                *scratch = Aligned::zeros(bytes)?;
            }
        }
        Ok(())
    }

    pub fn release(&mut self) {
        self.workers.fill_with(Worker::default);
    }

    /// Runs each task exactly once, whatever the executor does short of panicking.
    pub fn for_each(
        &mut self,
        workers: usize,
        tasks: usize,
        scratch_bytes: usize,
        task: Task<'_>,
    ) -> Result<()> {
        if tasks == 0 {
            return Ok(());
        }
        let count = workers.clamp(1, tasks.min(self.len()));
        self.reserve(count, scratch_bytes)?;
        self.hand_out(count, tasks, |index, scratch| task(index, Scratch::new(scratch)));
        Ok(())
    }

    /// [`Self::for_each`] on all threads. Each task gets a team of its thread alone, and gives it back.
    pub fn for_each_alone(&mut self, tasks: usize, task: &(dyn Fn(usize, Self) -> Self + Sync)) {
        self.hand_out(tasks.clamp(1, self.len()), tasks, |index, scratch| {
            let mut alone = Self::new(None);
            std::mem::swap(alone.workers[0].scratch(), scratch);
            std::mem::swap(task(index, alone).workers[0].scratch(), scratch);
        });
    }

    fn hand_out(&mut self, count: usize, tasks: usize, task: impl Fn(usize, &mut Aligned<u8>) + Sync) {
        let workers = &mut self.workers[..count];
        let Some(executor) = self.executor.as_ref().filter(|_| count > 1) else {
            let scratch = workers[0].scratch();
            return (0..tasks).for_each(|index| task(index, scratch));
        };

        workers.iter_mut().for_each(|worker| *worker.taken.get_mut() = 0);
        let workers = &*workers;
        let job = |me: usize| {
            let Some(Ok(mut scratch)) = workers.get(me).map(|worker| worker.scratch.try_lock()) else {
                return;
            };
            // Own share first: from one layer to the next, a thread then meets the rows it wrote.
            for owner in (me..count).chain(0..me) {
                let (share, taken) = (share(tasks, count, owner), &workers[owner].taken);
                while taken.load(Relaxed) < share.len() {
                    if let Some(index) = share.clone().nth(taken.fetch_add(1, Relaxed)) {
                        task(index, &mut scratch);
                    }
                }
            }
        };
        executor.run(count, &job);
        job(0);
    }
}
