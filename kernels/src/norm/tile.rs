//! Normalising one tile of lines after another.

use std::ops::Range;

use super::apply::{Lines, apply};
use super::axes::Offsets;
use super::call::{BIAS, OUTPUT, Residual, SCALE, Statistic};
use super::coefficients::{Coefficients, Totals};
use super::moments::{Terms, measure};
use super::plan::{NormPlan, Reading};
use super::select::Lie;
use super::staging::Piece;
use crate::base::order::norm::BLOCK;
use crate::base::{Grid, MAX_LANES, Scratch};
use crate::simd::Kernel;

/// What one thread keeps from tile to tile.
pub(super) struct Worker<'a> {
    plan: &'a NormPlan<'a>,
    shifts: &'a mut [f32],
    totals: Totals<'a>,
    /// The totals so far of lines that have several blocks.
    running: &'a mut [[f64; 2]],
    buffers: [Grid; 2],
    /// The scale and the bias: for each channel, or else for each place along a line.
    by_line: [Option<&'a [f32]>; 2],
    by_place: [Option<&'a [f32]>; 2],
    share: f32,
    /// The distances along a line of the source and of the output, where they are reached directly.
    steps: [isize; 2],
}

/// Lines that are normalised together.
struct Tile {
    offsets: Offsets,
    lines: usize,
    /// What is measured, if all of it lies where kernels can read it.
    source: Option<Grid>,
    /// Whether one of the shifts is not zero.
    shifted: bool,
}

impl<'a> Worker<'a> {
    /// # Safety
    /// The scale and the bias are readable for `'a`.
    #[inline(always)]
    pub unsafe fn new(plan: &'a NormPlan<'a>, mut scratch: Scratch<'a>) -> Self {
        let (lens, call) = (&plan.buffers, plan.call);
        let (shifts, sums, squares) =
            (scratch.take(lens.list), scratch.take(lens.list), scratch.take(lens.list));
        if call.statistic != Statistic::Deviation {
            shifts.fill(0.0);
        }
        // SAFETY: the caller vouches for both.
        let parameters = unsafe {
            [
                plan.parameter(SCALE, scratch.take(lens.parameters[0])),
                plan.parameter(BIAS, scratch.take(lens.parameters[1])),
            ]
        };
        let (by_line, by_place) =
            if call.channels.is_some() { (parameters, [None; 2]) } else { ([None; 2], parameters) };
        Self {
            plan,
            shifts,
            totals: Totals { sums, squares },
            running: scratch.take(lens.running),
            buffers: [plan.buffer(scratch.take(lens.staged)), plan.buffer(scratch.take(lens.residual))],
            by_line,
            by_place,
            share: (1.0 / (plan.len * call.group()) as f64) as f32,
            steps: [call.along.step_of(call.source()).unwrap_or(0), call.along.step_of(OUTPUT).unwrap_or(0)],
        }
    }

    /// Normalises `lines` of the plan's axis, the first of which starts at `offsets`.
    ///
    /// # Safety
    /// That of [`NormPlan::run`], and the lines are one of its tiles.
    #[inline(always)]
    pub unsafe fn normalize(&mut self, offsets: Offsets, lines: Range<usize>) {
        let (plan, call, count) = (self.plan, self.plan.call, lines.len());
        debug_assert!(count <= plan.tile && count.is_multiple_of(call.group()));
        let whole = || Piece { offsets, lines: count, along: 0..plan.len };
        // SAFETY: every step reaches this tile alone, and buffers of the sizes that the plan gave them.
        unsafe {
            if call.residual == Residual::Updated {
                plan.update_residual(&whole());
            }
            let source = match plan.reading {
                Reading::Direct => Some(self.lines_of(call.source(), &offsets, self.steps[0])),
                Reading::StagedTile => {
                    plan.gather(&whole(), &self.buffers);
                    Some(self.buffers[0])
                }
                Reading::StagedPieces => None,
            };
            let mut tile = Tile { offsets, lines: count, source, shifted: false };
            loop {
                self.measure(&tile);
                if !self.find_coefficients(&tile, lines.start) {
                    break self.write(&tile);
                }
                tile.shifted = true;
            }
        }
    }

    #[inline(always)]
    fn lines_of(&self, operand: usize, offsets: &Offsets, step: isize) -> Grid {
        self.plan.call.tensors[operand].grid(offsets[operand], [0, self.plan.lines.strides[operand], step])
    }

    #[inline(always)]
    fn piece(&self, tile: &Tile, [line, at]: [usize; 2], [lines, len]: [usize; 2]) -> Piece {
        Piece { offsets: self.plan.lines.advance(tile.offsets, line), lines, along: at..at + len }
    }

    /// The part of `source` from `start` on, or without one, a copy of that much of the tile.
    ///
    /// # Safety
    /// The tile is readable and has that part, which fits the buffers if it is copied.
    #[inline(always)]
    unsafe fn fetch(&self, tile: &Tile, source: Option<Grid>, start: [usize; 2], size: [usize; 2]) -> Grid {
        if let Some(source) = source {
            return source.at([0, start[0], start[1]]);
        }
        // SAFETY: the caller vouches for the piece and the buffers.
        unsafe { self.plan.gather(&self.piece(tile, start, size), &self.buffers) };
        self.buffers[0]
    }

    /// Sets the totals of each line.
    ///
    /// # Safety
    /// The tile is readable.
    #[inline(always)]
    unsafe fn measure(&mut self, tile: &Tile) {
        let NormPlan { target, call, lie, len, measured, .. } = *self.plan;
        let magnitudes = call.statistic == Statistic::L1;
        for (line, lines) in Cuts::of(0..tile.lines, measured) {
            let terms =
                Terms { shifts: (tile.shifted || magnitudes).then(|| &self.shifts[line..]), magnitudes };
            let mut done = 0;
            if len > BLOCK {
                self.running[..lines].fill([0.0; 2]);
                if let (1, Lie::Rows, Some(source)) = (lines, lie, tile.source) {
                    // The last block is left to the loop below.
                    done = (len - 1) / BLOCK * BLOCK;
                    // SAFETY: these are blocks of one row of the tile.
                    self.running[0] =
                        unsafe { self.measure_blocks(source.at([0, line, 0]), done / BLOCK, terms) };
                }
            }
            for (at, block) in Cuts::of(done..len, BLOCK) {
                // SAFETY: this is a piece of the tile, of the size that the plan measures.
                unsafe {
                    let input = self.fetch(tile, tile.source, [line, at], [lines, block]);
                    measure(target, lie, [lines, block], input, terms, self.totals.from(line));
                }
                if len > BLOCK {
                    self.totals.from(line).accumulate(&mut self.running[..lines]);
                }
            }
        }
    }

    /// The totals of the first blocks of one row. Taken as rows of their own, they fill the kernel's registers.
    ///
    /// # Safety
    /// The row is readable for that many blocks.
    #[inline(never)]
    unsafe fn measure_blocks(&self, row: Grid, blocks: usize, terms: Terms<'_>) -> [f64; 2] {
        let shifts = terms.shifts.map(|shifts| [shifts[0]; MAX_LANES]);
        let terms = Terms { shifts: shifts.as_ref().map(|shifts| &shifts[..]), ..terms };
        let (mut sums, mut squares, mut total) = ([0.0; MAX_LANES], [0.0; MAX_LANES], [0.0; 2]);
        for (first, count) in Cuts::of(0..blocks, MAX_LANES) {
            let rows = Grid { strides: [0, BLOCK as isize, 1], ..row }.at([0, first, 0]);
            let totals = Totals { sums: &mut sums, squares: &mut squares };
            // SAFETY: these are some of the caller's blocks.
            unsafe { measure(self.plan.target, Lie::Rows, [count, BLOCK], rows, terms, totals) };
            for block in 0..count {
                total = [total[0] + f64::from(sums[block]), total[1] + f64::from(squares[block])];
            }
        }
        total
    }

    /// Turns the totals into coefficients, and tells whether the lines must be measured again.
    #[inline(always)]
    fn find_coefficients(&mut self, tile: &Tile, first: usize) -> bool {
        let NormPlan { target, call, .. } = *self.plan;
        if call.group() > 1 {
            self.totals.pool(tile.lines, call.group());
        }
        let mut coefficients = Coefficients {
            statistic: call.statistic,
            epsilon: call.epsilon,
            share: self.share,
            lines: tile.lines,
            shifted: tile.shifted,
            shifts: self.shifts,
            totals: self.totals.from(0),
            scales: rest(self.by_line[0], first),
            biases: rest(self.by_line[1], first),
        };
        (&mut coefficients).dispatch(target)
    }

    /// # Safety
    /// The tile is readable, and its output is writable.
    #[inline(always)]
    unsafe fn write(&self, tile: &Tile) {
        let plan @ &NormPlan { target, call, lie, written, .. } = self.plan;
        let source = tile.source.filter(|source| source.dtype == plan.dtype);
        let (has_shifts, has_offsets) =
            (tile.shifted, call.statistic == Statistic::Deviation || self.by_line[1].is_some());
        for (line, lines) in Cuts::of(0..tile.lines, written[0]) {
            let (shifts, factors, offsets) =
                (&self.shifts[line..], &self.totals.squares[line..], &self.totals.sums[line..]);
            for (at, len) in Cuts::of(0..plan.len, written[1]) {
                let (start, size) = ([line, at], [lines, len]);
                let (scales, biases) = (rest(self.by_place[0], at), rest(self.by_place[1], at));
                // SAFETY: this is a piece of the tile, of the size that the plan writes.
                unsafe {
                    let input = self.fetch(tile, source, start, size);
                    let output = match plan.reading {
                        _ if plan.writes_directly => {
                            self.lines_of(OUTPUT, &tile.offsets, self.steps[1]).at([0, line, at])
                        }
                        Reading::StagedTile => input,
                        _ => self.buffers[0],
                    };
                    apply(
                        target,
                        Lines {
                            lie,
                            size,
                            input,
                            output,
                            shifts,
                            factors,
                            offsets,
                            has_shifts,
                            has_offsets,
                            scales,
                            biases,
                        },
                    );
                    if plan.activates {
                        plan.activate(size, output);
                    }
                    if !plan.writes_directly {
                        plan.scatter(&self.piece(tile, start, size), output);
                    }
                }
            }
        }
    }
}

#[inline(always)]
fn rest(list: Option<&[f32]>, first: usize) -> Option<&[f32]> {
    Some(&list?[first..])
}

/// The start and the length of each part of a range. Unlike `step_by`, it costs no division.
struct Cuts {
    left: Range<usize>,
    most: usize,
}

impl Cuts {
    #[inline(always)]
    fn of(left: Range<usize>, most: usize) -> Self {
        Self { left, most }
    }
}

impl Iterator for Cuts {
    type Item = (usize, usize);

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        let (start, len) = (self.left.start, self.most.min(self.left.end - self.left.start));
        self.left.start += len;
        (len > 0).then_some((start, len))
    }
}
