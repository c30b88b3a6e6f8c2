//! Cutting a batch into the pieces that a kernel runs fastest.
//!
//! - A long row starts with a short piece, after which no store straddles two cache lines.
//! - An activation that follows the function gets each piece while it is in the first-level cache.
//! - Short rows without gaps run in groups, each as one row of whole vectors.

use super::batch::{BatchKernel, Holding, RowBatch, Stream};
use crate::base::tuning::elementwise::{ALIGN_FROM, activated_piece};
use crate::base::{CACHE_LINE, MAX_LANES};
use crate::simd::Target;

/// A kernel, and what it takes to call it on a part of a batch.
#[derive(Clone, Copy)]
pub(super) struct BatchCutter {
    pub target: Target,
    pub kernel: BatchKernel,
    /// The inputs that the kernel holds, one bit each.
    pub held: usize,
    /// A kernel of one input to run on the output.
    pub then: Option<BatchKernel>,
    pub element_bytes: usize,
}

impl BatchCutter {
    /// # Safety
    /// That of [`BatchKernel`] for both kernels, except that a batch which streams may start anywhere.
    #[inline(always)]
    pub unsafe fn run(&self, batch: &RowBatch) {
        debug_assert!(batch.rows > 0);
        let whole =
            self.then.is_none() && ((batch.len < ALIGN_FROM && !batch.streams) || self.is_aligned(batch));
        // SAFETY: a batch that streams reaches the kernel whole only if it is aligned. The copy keeps
        // `self` out of memory on the short path.
        unsafe {
            if whole { (self.kernel)(self.target, batch) } else { Self::cut_and_run(&{ *self }, batch) }
        }
    }

    /// Runs up to `group` rows at a time as one.
    ///
    /// # Safety
    /// - That of [`Self::run`], for rows that are `group` times as long.
    /// - The output has no gaps, and `group` is not zero.
    #[inline(never)]
    pub unsafe fn run_grouped(&self, batch: &RowBatch, group: usize) {
        let RowBatch { rows, len, .. } = *batch;
        debug_assert!(group > 0 && batch.output.stride == len as isize);
        let starts_line =
            |&row: &usize| self.skip(batch.output, row, 0).first.addr().is_multiple_of(CACHE_LINE);
        let candidates = if rows * len < ALIGN_FROM { 0 } else { rows.min(group).min(MAX_LANES) };
        let mut row = 0;
        let mut together = (0..candidates).find(starts_line).filter(|&lead| lead > 0).unwrap_or(group);
        while row < rows {
            together = together.min(rows - row);
            let groups = if together == group { (rows - row) / group } else { 1 };
            let mut part = self.part(batch, [row, 0], [groups, together * len]);
            for stream in part.inputs.iter_mut().chain([&mut part.output]) {
                stream.stride *= together as isize;
            }
            // SAFETY: the part is the next rows of the batch, at most `group` of them to a row.
            unsafe { self.run(&part) };
            (row, together) = (row + groups * together, group);
        }
    }

    /// # Safety
    /// That of [`Self::run`].
    #[inline(never)]
    unsafe fn cut_and_run(&self, batch: &RowBatch) {
        debug_assert!(batch.rows > 0);
        let RowBatch { rows, len, holding, .. } = *batch;
        let longest = if self.then.is_some() { activated_piece(self.target.caches()) } else { usize::MAX };
        // SAFETY: the pieces cover the batch, and none starts within a quad or a spread.
        unsafe {
            if len < ALIGN_FROM || matches!(holding, Holding::Spread { .. }) {
                let step = (longest / len.max(1)).clamp(1, rows);
                for row in (0..rows).step_by(step) {
                    self.run_piece(batch, [row, 0], [step.min(rows - row), len]);
                }
                return;
            }
            for row in 0..rows {
                let address = self.skip(batch.output, row, 0).first.addr();
                let head = address.wrapping_neg() % CACHE_LINE / self.element_bytes;
                let fits = head > 0 && (holding == Holding::One || head.is_multiple_of(4));
                let (mut at, mut step) = (0, if fits { head } else { longest });
                while at < len {
                    let count = step.min(len - at);
                    self.run_piece(batch, [row, at], [1, count]);
                    (at, step) = (at + count, longest);
                }
            }
        }
    }

    /// # Safety
    /// - That of [`Self::run`].
    /// - The piece lies within the batch, and starts within no quad or spread.
    #[inline(always)]
    unsafe fn run_piece(&self, batch: &RowBatch, place: [usize; 2], size: [usize; 2]) {
        debug_assert!(place[0] + size[0] <= batch.rows && place[1] + size[1] <= batch.len);
        let mut piece = self.part(batch, place, size);
        piece.streams &= self.then.is_none() && self.is_aligned(&piece);
        // SAFETY: the piece streams only if it is aligned, and the second kernel works in place on it.
        unsafe {
            (self.kernel)(self.target, &piece);
            if let Some(then) = self.then {
                (piece.inputs[0], piece.holding) = (piece.output, Holding::One);
                if piece.output.stride == piece.len as isize {
                    (piece.rows, piece.len) = (1, piece.rows * piece.len);
                }
                then(self.target, &piece);
            }
        }
    }

    /// Whether each row of the output starts a cache line.
    #[inline(always)]
    fn is_aligned(&self, batch: &RowBatch) -> bool {
        let second = self.skip(batch.output, usize::from(batch.rows > 1), 0);
        (batch.output.first.addr() | second.first.addr()).is_multiple_of(CACHE_LINE)
    }

    /// The batch that starts with the element `at` of `row`.
    #[inline(always)]
    fn part(&self, batch: &RowBatch, [row, at]: [usize; 2], [rows, len]: [usize; 2]) -> RowBatch {
        let input = |index: usize| {
            self.skip(batch.inputs[index], row, if self.held >> index & 1 == 1 { 0 } else { at })
        };
        RowBatch {
            rows,
            len,
            inputs: [input(0), input(1), input(2)],
            output: self.skip(batch.output, row, at),
            ..*batch
        }
    }

    #[inline(always)]
    fn skip(&self, stream: Stream, rows: usize, elements: usize) -> Stream {
        let offset = (rows as isize * stream.stride + elements as isize) * self.element_bytes as isize;
        Stream { first: stream.first.wrapping_offset(offset), ..stream }
    }
}
