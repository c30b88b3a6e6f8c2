//! Cutting a job into the pieces that a kernel runs fastest.
//!
//! - A long row starts with a short piece, after which no store straddles two cache lines.
//! - An activation that follows the function gets each piece while it is in the first-level cache.
//! - Short rows without gaps run in groups, each as one row of whole vectors.

use super::job::{Holding, Job, Run, Stream};
use crate::base::{CACHE_LINE, MAX_LANES};
use crate::simd::Target;

/// The number of elements from which it pays to start the stores on a cache line.
const ALIGN_FROM: usize = 2048;
/// The number of elements in a piece that an activation follows.
const CACHED_PIECE: usize = 2048;

/// A kernel, and what it takes to call it on a part of a job.
///
/// The unsafe methods require what [`Run`] does, except that a job which streams may start anywhere.
#[derive(Clone, Copy)]
pub(super) struct Pieces {
    pub target: Target,
    pub kernel: Run,
    /// The inputs that the kernel holds, one bit each.
    pub held: usize,
    /// A kernel of one input to run on the output.
    pub then: Option<Run>,
    pub element_bytes: usize,
}

impl Pieces {
    #[inline(always)]
    pub unsafe fn run(&self, job: &Job) {
        let whole = self.then.is_none() && ((job.len < ALIGN_FROM && !job.streams) || self.is_aligned(job));
        // SAFETY: the caller's promise, and a job that streams is aligned. The copy keeps `self` out
        // of memory on the short path.
        unsafe { if whole { (self.kernel)(self.target, job) } else { Self::cut_and_run(&{ *self }, job) } }
    }

    /// Runs up to `group` rows at a time as one. Each input that moves must be readable that far.
    #[inline(never)]
    pub unsafe fn run_grouped(&self, job: &Job, group: usize) {
        let Job { rows, len, .. } = *job;
        let starts_line =
            |&row: &usize| self.skip(job.output, row, 0).first.addr().is_multiple_of(CACHE_LINE);
        let candidates = if rows * len < ALIGN_FROM { 0 } else { rows.min(group).min(MAX_LANES) };
        let mut row = 0;
        let mut together = (0..candidates).find(starts_line).filter(|&lead| lead > 0).unwrap_or(group);
        while row < rows {
            together = together.min(rows - row);
            let groups = if together == group { (rows - row) / group } else { 1 };
            let mut part = self.part(job, [row, 0], [groups, together * len]);
            for stream in part.inputs.iter_mut().chain([&mut part.output]) {
                stream.stride *= together as isize;
            }
            // SAFETY: the caller's promise.
            unsafe { self.run(&part) };
            (row, together) = (row + groups * together, group);
        }
    }

    #[inline(never)]
    unsafe fn cut_and_run(&self, job: &Job) {
        let Job { rows, len, holding, .. } = *job;
        let longest = if self.then.is_some() { CACHED_PIECE } else { usize::MAX };
        // SAFETY: the pieces cover the job, and none starts within a quad or a spread.
        unsafe {
            if len < ALIGN_FROM || matches!(holding, Holding::Spread { .. }) {
                let step = (longest / len.max(1)).clamp(1, rows);
                for row in (0..rows).step_by(step) {
                    self.run_piece(job, [row, 0], [step.min(rows - row), len]);
                }
                return;
            }
            for row in 0..rows {
                let address = self.skip(job.output, row, 0).first.addr();
                let head = address.wrapping_neg() % CACHE_LINE / self.element_bytes;
                let fits = head > 0 && (holding == Holding::One || head.is_multiple_of(4));
                let (mut at, mut step) = (0, if fits { head } else { longest });
                while at < len {
                    let count = step.min(len - at);
                    self.run_piece(job, [row, at], [1, count]);
                    (at, step) = (at + count, longest);
                }
            }
        }
    }

    #[inline(always)]
    unsafe fn run_piece(&self, job: &Job, place: [usize; 2], size: [usize; 2]) {
        let mut piece = self.part(job, place, size);
        piece.streams &= self.then.is_none() && self.is_aligned(&piece);
        // SAFETY: the caller's promise.
        unsafe {
            (self.kernel)(self.target, &piece);
            if let Some(then) = self.then {
                piece.inputs[0] = piece.output;
                if piece.output.stride == piece.len as isize {
                    (piece.rows, piece.len) = (1, piece.rows * piece.len);
                }
                then(self.target, &piece);
            }
        }
    }

    /// Whether each row of the output starts a cache line.
    #[inline(always)]
    fn is_aligned(&self, job: &Job) -> bool {
        let second = self.skip(job.output, usize::from(job.rows > 1), 0);
        (job.output.first.addr() | second.first.addr()).is_multiple_of(CACHE_LINE)
    }

    /// The job that starts with the element `at` of `row`.
    #[inline(always)]
    fn part(&self, job: &Job, [row, at]: [usize; 2], [rows, len]: [usize; 2]) -> Job {
        let input = |index: usize| {
            self.skip(job.inputs[index], row, if self.held >> index & 1 == 1 { 0 } else { at })
        };
        Job {
            rows,
            len,
            inputs: [input(0), input(1), input(2)],
            output: self.skip(job.output, row, at),
            ..*job
        }
    }

    #[inline(always)]
    fn skip(&self, stream: Stream, rows: usize, elements: usize) -> Stream {
        let offset = (rows as isize * stream.stride + elements as isize) * self.element_bytes as isize;
        Stream { first: stream.first.wrapping_offset(offset), ..stream }
    }
}
