//! Handing groups of lines to the kernels, a piece at a time, and writing their results.

use std::ops::Range;

use super::exponentials::exponentiate;
use super::folds::{Order, fold};
use super::group::Group;
use super::places::Contest;
use super::totals::Step;
use super::{Line, ReduceKernel, Statistic};
use crate::base::{DType, Grid, MAX_LANES, Scratch, parts};
use crate::elementwise::copy_grid;
use crate::reduce::ordered::pending;
use crate::simd::Target;

/// One call of a reduction. Its grids have one element for each line: the line's first, or its result.
#[derive(Clone, Copy, Debug)]
pub struct ReducePlan {
    pub(super) target: Target,
    pub(super) statistic: Statistic,
    pub(super) line: Line,
    /// The start and the end of the part of each line whose bare total is wanted, if not all of it.
    section: Option<[usize; 2]>,
    kernel: ReduceKernel,
    /// The axes of the grids: that of the outer loop, that of the planes, and that of the lines.
    axes: [usize; 3],
    /// The planes, and the lines of each, that a kernel gets at a time.
    group: [usize; 2],
    /// The elements of a line that a kernel gets at a time.
    piece: usize,
}

/// The lines of one group.
#[derive(Clone, Copy)]
struct Lines {
    size: [usize; 2],
    /// Planes of lines, along their innermost axis.
    input: Grid,
    /// Scratch for a piece of them.
    buffer: Grid,
}

impl ReducePlan {
    /// Panics if `size` is empty, or if the place of an extreme is asked of an empty line.
    pub fn new(target: Target, statistic: Statistic, line: Line, size: [usize; 3], input: Grid) -> Self {
        assert!(!size.contains(&0) && (line.elements() > 0 || !matches!(statistic, Statistic::Place { .. })));
        let (kernel, along) = ReduceKernel::select(target, statistic, &line, size, input);
        let axes = [[1, 2, 0], [0, 2, 1], [0, 1, 2]][along];
        let grid = Grid { strides: [input.strides[axes[1]], input.strides[along], line.step()], ..input };
        let [planes, lines, piece] =
            kernel.group(target, statistic, &line, [size[axes[1]], size[along]], grid);
        Self { target, statistic, line, section: None, kernel, axes, group: [planes, lines], piece }
    }

    /// The kernel that runs.
    #[inline]
    pub fn kernel(&self) -> ReduceKernel {
        self.kernel
    }

    /// The plan for the totals of `range` of each line, which starts on a block.
    pub(super) fn for_section(self, range: Range<usize>) -> Self {
        assert!(range.start < range.end && range.end <= self.line.elements());
        Self { section: Some([range.start, range.end]), ..self }
    }

    /// The number of neighbouring lines that one thread should keep together.
    #[inline]
    pub fn grain(&self) -> usize {
        if self.kernel.in_rows() { 1 } else { 2 * MAX_LANES }
    }

    /// About what one line costs.
    #[inline]
    pub fn cycles(&self) -> f32 {
        let statistic = if self.statistic == Statistic::LogSumExp { 0.8 } else { 0.15 };
        1.0 + self.line.elements() as f32 * if self.kernel.is_staged() { statistic + 0.25 } else { statistic }
    }

    /// The scratch that [`Self::run`] needs.
    #[inline]
    pub fn scratch_bytes(&self) -> usize {
        Scratch::bytes_for::<f32>(self.buffer_len()) + Scratch::bytes_for::<f32>(self.numbers_len())
    }

    /// The lines of a group, up to a whole cache line of totals.
    #[inline]
    fn pitch(&self) -> usize {
        (self.group[0] * self.group[1]).next_multiple_of(MAX_LANES)
    }

    #[inline]
    fn buffer_len(&self) -> usize {
        match self.kernel.in_rows() {
            _ if !self.kernel.is_staged() && self.statistic != Statistic::LogSumExp => 0,
            true => self.group[0] * self.group[1] * self.piece,
            false => self.pitch() * self.piece,
        }
    }

    /// For each line, the totals that wait for a partner, the one being computed, and a peak. Or two
    /// scores and two places, of which one is an `i64`.
    #[inline]
    fn numbers_len(&self) -> usize {
        let depth = self.line.elements().max(1).ilog2() - self.piece.ilog2() + 1;
        self.pitch() * (depth as usize + 2).max(5)
    }

    /// Reduces some lines of the call.
    ///
    /// # Safety
    /// - `size` is not empty.
    /// - The input has the type and the strides that the plan was made for, and its lines are readable.
    /// - The output is writable, meets no element twice, and shares none with the input. It holds `i64`
    ///   for a place, and otherwise a floating-point type.
    pub unsafe fn run(&self, size: [usize; 3], input: Grid, output: Grid, mut scratch: Scratch<'_>) {
        debug_assert_eq!(output.dtype == DType::I64, matches!(self.statistic, Statistic::Place { .. }));
        let buffer = scratch.take::<f32>(self.buffer_len()).as_mut_ptr().cast();
        let numbers = scratch.take::<f32>(self.numbers_len());
        let [a, b, c] = self.axes;
        let reordered =
            |grid: Grid| Grid { strides: [grid.strides[a], grid.strides[b], grid.strides[c]], ..grid };
        let (input, output) = (reordered(input), reordered(output));
        let mut place = [0; 3];
        while place[0] < size[a] {
            let group = [self.group[0].min(size[b] - place[1]), self.group[1].min(size[c] - place[2])];
            let strides = [input.strides[1], input.strides[2], self.line.step()];
            let lines = Lines {
                size: group,
                input: Grid { strides, ..input.at(place) },
                buffer: self.buffer(buffer, group),
            };
            // SAFETY: these are lines of the input and their results, and the buffer holds a piece.
            unsafe {
                match self.statistic {
                    Statistic::Place { smallest, last } => {
                        self.write_places(Contest { smallest, last }, &lines, numbers, output.at(place))
                    }
                    _ => self.write_values(&lines, numbers, output.at(place)),
                }
            }
            place = match place {
                [outer, plane, line] if line + group[1] < size[c] => [outer, plane, line + group[1]],
                [outer, plane, _] if plane + group[0] < size[b] => [outer, plane + group[0], 0],
                [outer, ..] => [outer + 1, 0, 0],
            };
        }
    }

    /// How a piece of planes of lines lies in scratch.
    fn buffer(&self, first: *mut u8, [planes, lines]: [usize; 2]) -> Grid {
        let (width, piece) = (lines as isize, self.piece as isize);
        let strides = match self.kernel.in_rows() {
            true => [width * piece, piece, 1],
            false => [width, 1, (planes * lines).next_multiple_of(MAX_LANES) as isize],
        };
        Grid { first, dtype: DType::F32, strides }
    }

    /// A piece of the lines, where a kernel can read it.
    ///
    /// # Safety
    /// The lines are readable, their buffer is writable, and `piece` is one of the plan's.
    #[inline]
    unsafe fn fetch(&self, lines: &Lines, piece: Range<usize>) -> Group {
        debug_assert!(piece.len() <= self.piece && piece.end <= self.line.elements());
        let size = [lines.size[0], lines.size[1], piece.len()];
        // SAFETY: either grid holds that piece.
        unsafe {
            if self.kernel.is_staged() {
                self.line.gather(self.target, lines.size, piece, lines.input, lines.buffer);
                Group::new(size, lines.buffer, self.kernel.in_rows())
            } else {
                Group::new(size, lines.input.at([0, 0, piece.start]), self.kernel.in_rows())
            }
        }
    }

    /// Folds the terms that `fetch` gives for each piece, into the start of `stack`.
    fn fold_pieces(&self, statistic: Statistic, stack: &mut [f32], fetch: &dyn Fn(Range<usize>) -> Group) {
        let order = Order::of(self.statistic, &self.line);
        let [start, end] = self.section.unwrap_or([0, self.line.elements()]);
        if end - start <= self.piece {
            let group = fetch(start..end);
            return fold(self.target, statistic, order, &group, &mut stack[..group.lines()]);
        }
        let (pitch, pieces) = (self.pitch(), (end - start).div_ceil(self.piece));
        for (index, piece) in parts(end - start, self.piece).enumerate() {
            let (group, places) = (fetch(start + piece.start..start + piece.end), pending(index, pieces));
            fold(self.target, statistic, order, &group, &mut stack[places.end * pitch..][..group.lines()]);
            for place in places.rev() {
                let (earlier, later) = stack[place * pitch..].split_at_mut(pitch);
                Step::joining(statistic, later).apply(self.target, &mut earlier[..group.lines()]);
            }
        }
    }

    /// # Safety
    /// That of [`Self::fetch`], and `output` is writable for one plane of a result for each line.
    unsafe fn write_values(&self, lines: &Lines, numbers: &mut [f32], output: Grid) {
        let Self { target, statistic, .. } = *self;
        let (len, size) = (self.line.elements(), [1, lines.size[0], lines.size[1]]);
        let (count, is_whole) = (size[1] * size[2], len <= self.piece);
        let (peaks, stack) = numbers.split_at_mut(self.pitch());
        let is_direct = is_whole && output.dtype == DType::F32 && output.is_dense(size);
        let stack = if is_direct {
            // SAFETY: a direct output is that many adjacent `f32`s.
            unsafe { std::slice::from_raw_parts_mut(output.first.cast(), count) }
        } else {
            stack
        };
        // SAFETY: `fold_pieces` asks for the plan's pieces.
        let fetch = |piece| unsafe { self.fetch(lines, piece) };
        if len == 0 {
            stack[..count].fill(of_nothing(statistic));
        } else if statistic == Statistic::LogSumExp {
            self.fold_pieces(Statistic::Max, stack, &fetch);
            peaks[..count].copy_from_slice(&stack[..count]);
            // SAFETY: the buffer holds a piece. The search for the peaks has left the last one there.
            self.fold_pieces(Statistic::Sum, stack, &|piece| unsafe {
                let terms = Group::new([size[1], size[2], piece.len()], lines.buffer, self.kernel.in_rows());
                let values = if is_whole && self.kernel.is_staged() { terms } else { fetch(piece) };
                exponentiate(target, &values, &peaks[..count], lines.buffer);
                terms
            });
        } else {
            self.fold_pieces(statistic, stack, &fetch);
        }
        if let Some(step) =
            Step::finishing(statistic, len, peaks).filter(|_| len > 0 && self.section.is_none())
        {
            step.apply(target, &mut stack[..count]);
        }
        if !is_direct {
            // SAFETY: the stack starts with a result for each line.
            unsafe {
                copy_grid(target, size, Grid::dense(stack.as_mut_ptr().cast(), DType::F32, size), output)
            };
        }
    }

    /// # Safety
    /// That of [`Self::write_values`].
    unsafe fn write_places(&self, contest: Contest, lines: &Lines, numbers: &mut [f32], output: Grid) {
        let ([planes, width], mut numbers) = (lines.size, Scratch::new(bytemuck::cast_slice_mut(numbers)));
        let count = planes * width;
        let (best, winners) = (numbers.take::<f32>(count), numbers.take::<i64>(count));
        let (scores, places) = (numbers.take::<f32>(count), numbers.take::<u32>(count));
        for piece in parts(self.line.elements(), self.piece) {
            // SAFETY: this is a piece of the plan's.
            let (start, group) = (piece.start as i64, unsafe { self.fetch(lines, piece) });
            contest.find(self.target, &group, if start == 0 { best } else { scores }, places);
            if start == 0 {
                winners.iter_mut().zip(&*places).for_each(|(winner, &place)| *winner = place.into());
                continue;
            }
            for line in 0..count {
                let wins = contest.prefers(scores[line], best[line]);
                best[line] = if wins { scores[line] } else { best[line] };
                winners[line] = if wins { start + i64::from(places[line]) } else { winners[line] };
            }
        }
        for (plane, winners) in winners.chunks(width).enumerate() {
            let first = output.at([0, plane, 0]).first.cast::<i64>();
            for (line, &winner) in winners.iter().enumerate() {
                // SAFETY: this is the result of that line.
                unsafe { first.offset(line as isize * output.strides[2]).write(winner) };
            }
        }
    }
}

/// The statistic of no elements.
fn of_nothing(statistic: Statistic) -> f32 {
    match statistic {
        Statistic::Mean => f32::NAN,
        Statistic::Max | Statistic::LogSumExp => f32::NEG_INFINITY,
        Statistic::Min => f32::INFINITY,
        _ => 0.0,
    }
}
