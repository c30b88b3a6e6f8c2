//! What every operator runs with.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use kernlet_kernels as kernels;
use kernlet_kernels::base::Scratch;

use super::executor::Executor;
use super::pool::ThreadPool;
use super::team::Team;
use crate::error::Named;
use crate::selected::Selected;
use crate::{Extension, Result, Target};

/// The target, the threads and the scratch memory that operators run with.
///
/// Scratch grows to what the largest call needs and is then reused, so a warmed-up call allocates
/// nothing. A context serves one call at a time: give each calling thread its own. They can share
/// prepared operators and an [`Executor`].
///
/// `Debug` shows the kernel of the last operator that had several to choose from. Those names may change.
///
/// ```
/// use kernlet::{Context, Target};
///
/// let cx = Context::new();
/// assert_eq!((cx.target(), cx.threads()), (Target::best(), 1));
///
/// let mut cx = Context::new().with_threads(4)?;
/// cx.reserve_scratch(1 << 20)?;
/// assert_eq!(cx.scratch_bytes(), 1 << 20);
/// # Ok::<(), kernlet::Error>(())
/// ```
pub struct Context {
    target: Target,
    kernel_target: kernels::simd::Target,
    team: Team,
    last_kernel: Option<Selected>,
}

impl Context {
    /// The best target, the calling thread alone, and no scratch yet.
    pub fn new() -> Self {
        let target = Target::best();
        let kernel_target = target.for_kernels().unwrap_or(kernels::simd::Target::SCALAR);
        Self { target, kernel_target, team: Team::new(None), last_kernel: None }
    }

    /// Forces a target.
    ///
    /// # Errors
    /// If this CPU or this build lacks it. The message lists the available ones.
    pub fn with_target(self, target: Target) -> Result<Self> {
        Ok(Self { target, kernel_target: target.require()?, ..self })
    }

    /// Runs as on a CPU that lacks `extension`, so that one machine can test or time both ways.
    /// [`with_target`](Self::with_target) turns every extension on again.
    #[must_use]
    pub fn without_extension(self, extension: Extension) -> Self {
        Self { kernel_target: self.kernel_target.without(extension.for_kernels()), ..self }
    }

    /// Whether this CPU has `extension` for the target, and it has not been switched off.
    pub fn uses_extension(&self, extension: Extension) -> bool {
        self.kernel_target.has(extension.for_kernels())
    }

    /// Runs on `threads` threads: the calling one, and a [`ThreadPool`] of this context's own.
    ///
    /// # Errors
    /// Those of [`ThreadPool::new`].
    pub fn with_threads(self, threads: usize) -> Result<Self> {
        Ok(self.with_executor(Arc::new(ThreadPool::new(threads)?)))
    }

    /// Runs on the threads that `executor` lends.
    pub fn with_executor(self, executor: Arc<dyn Executor>) -> Self {
        Self { team: Team::new(Some(executor)), ..self }
    }

    /// The instruction set that operators run on.
    #[inline]
    pub fn target(&self) -> Target {
        self.target
    }

    /// The most threads that an operator uses. Results do not depend on it.
    #[inline]
    pub fn threads(&self) -> usize {
        self.team.len()
    }

    /// The bytes of scratch that the largest of the threads holds.
    pub fn scratch_bytes(&self) -> usize {
        self.team.scratch_bytes()
    }

    /// Gives each thread at least `bytes` of scratch. With the [`scratch_bytes`](Self::scratch_bytes)
    /// of a warmed-up context, even the first call allocates nothing.
    ///
    /// # Errors
    /// If the memory cannot be had.
    pub fn reserve_scratch(&mut self, bytes: usize) -> Result<()> {
        self.team.reserve(self.threads(), bytes).named("Context::reserve_scratch")
    }

    /// Frees the scratch. It grows again on demand.
    pub fn release_scratch(&mut self) {
        self.team.release();
    }

    /// Runs `task` once for each index below `tasks`, spread over the threads. Each call gets a context of
    /// its thread alone, with this target and that thread's scratch.
    ///
    /// An operator shares out its own work, and waits for all of it. This lets a thread take its part through
    /// several operators instead, while the data stays in its cache. It allocates a few bytes for each task.
    ///
    /// ```
    /// use std::sync::Mutex;
    ///
    /// use kernlet::ops::{self, UnaryOp};
    ///
    /// let rows = [[-4.0f32; 8], [9.0; 8]].map(Mutex::new);
    /// kernlet::Context::new().with_threads(2)?.share_out(rows.len(), |cx, index| {
    ///     let mut row = rows[index].lock().unwrap();
    ///     for op in [UnaryOp::Abs, UnaryOp::Sqrt] {
    ///         ops::unary_in_place(cx, op, &mut *row).unwrap();
    ///     }
    /// });
    /// assert_eq!(rows.map(|row| row.into_inner().unwrap()), [[2.0; 8], [3.0; 8]]);
    /// # Ok::<(), kernlet::Error>(())
    /// ```
    pub fn share_out(&mut self, tasks: usize, task: impl Fn(&mut Self, usize) + Sync) {
        let Self { target, kernel_target, .. } = *self;
        self.team.for_each_alone(tasks, &|index, team| {
            let mut alone = Self { target, kernel_target, team, last_kernel: None };
            task(&mut alone, index);
            alone.team
        });
    }

    #[inline]
    pub(crate) fn kernel_target(&self) -> kernels::simd::Target {
        self.kernel_target
    }

    /// Remembers which kernel a call has selected, for `Debug` to show.
    #[inline]
    pub(crate) fn record(&mut self, kernel: Selected) {
        self.last_kernel = Some(kernel);
    }

    /// Runs `task` once for each index below `tasks`, on up to `workers` threads, each time with
    /// `scratch_bytes` of scratch. It can fail only before the first task.
    #[inline]
    pub(crate) fn for_each(
        &mut self,
        workers: usize,
        tasks: usize,
        scratch_bytes: usize,
        task: impl Fn(usize, Scratch<'_>) + Sync,
    ) -> Result<()> {
        self.team.for_each(workers, tasks, scratch_bytes, &task)
    }

    /// [`Self::for_each`] with one range of `0..len`, which is not empty, for each worker.
    #[inline]
    pub(crate) fn for_each_range(
        &mut self,
        workers: usize,
        len: usize,
        scratch_bytes: usize,
        task: impl Fn(Range<usize>, Scratch<'_>) + Sync,
    ) -> Result<()> {
        let each = len.div_ceil(workers);
        self.for_each(workers, len.div_ceil(each), scratch_bytes, |index, scratch| {
            task(index * each..len.min((index + 1) * each), scratch);
        })
    }
}

impl Default for Context {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Context")
            .field("target", &self.target)
            .field("threads", &self.threads())
            .field("scratch_bytes", &self.scratch_bytes())
            .field("last_kernel", &self.last_kernel)
            .finish()
    }
}
