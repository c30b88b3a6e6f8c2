//! Normalising one tile of lines after another.

use std::ops::Range;

use super::apply::{Lines, apply};
use super::axes::Offsets;
use super::call::{BIAS, OUTPUT, Residual, SCALE, Statistic};
use super::coefficients::{Coefficients, pool};
use super::moments::{Terms, measure};
use super::plan::{NormPlan, Reading};
use super::staging::Piece;
use crate::base::order::norm::BLOCK;
use crate::base::{Activation, Grid, Scratch};
use crate::simd::Kernel;

/// What one thread keeps from tile to tile.
pub(super) struct Worker<'a> {
    plan: &'a NormPlan<'a>,
    shifts: &'a mut [f32],
    /// For each line its sum and its sum of squares, which become its offset and its factor.
    totals: [&'a mut [f32]; 2],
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
}

impl<'a> Worker<'a> {
    /// # Safety
    /// The scale and the bias are readable for `'a`.
    #[inline]
    pub unsafe fn new(plan: &'a NormPlan<'a>, mut scratch: Scratch<'a>) -> Self {
        let [shifts, sums, squares, running, staged, residual, scale, bias] =
            plan.buffer_lens().map(|len| scratch.take::<f32>(len));
        shifts.fill(0.0);
        // SAFETY: the caller vouches for both.
        let parameters = unsafe { [plan.parameter(SCALE, scale), plan.parameter(BIAS, bias)] };
        let (by_line, by_place) =
            if plan.call.channels.is_some() { (parameters, [None; 2]) } else { ([None; 2], parameters) };
        Self {
            plan,
            shifts,
            totals: [sums, squares],
            running: if running.is_empty() { &mut [] } else { bytemuck::cast_slice_mut(running) },
            buffers: [plan.buffer(staged), plan.buffer(residual)],
            by_line,
            by_place,
            share: (1.0 / (plan.len * plan.call.group()) as f64) as f32,
            steps: [plan.call.source(), OUTPUT].map(|operand| plan.call.along.step_of(operand).unwrap_or(0)),
        }
    }

    /// Normalises `lines` of the plan's axis, the first of which starts at `offsets`.
    ///
    /// # Safety
    /// That of [`NormPlan::run`], and the lines are one of its tiles.
    #[inline]
    pub unsafe fn normalize(&mut self, offsets: Offsets, lines: Range<usize>) {
        let (plan, call, count) = (self.plan, self.plan.call, lines.len());
        debug_assert!(count <= plan.tile && count.is_multiple_of(call.group()));
        let whole = Piece { offsets, lines: count, along: 0..plan.len };
        // SAFETY: every step reaches this tile alone, and buffers of the sizes that the plan gave them.
        unsafe {
            if call.residual == Residual::Updated {
                plan.update_residual(&whole);
            }
            let source = match plan.reading {
                Reading::Direct => Some(self.lines_of(call.source(), offsets, self.steps[0])),
                Reading::StagedTile => {
                    plan.gather(&whole, self.buffers);
                    Some(self.buffers[0])
                }
                Reading::StagedPieces => None,
            };
            let tile = Tile { offsets, lines: count, source };
            for shifted in [false, true] {
                self.measure(&tile, shifted);
                if !self.find_coefficients(lines.clone(), shifted) {
                    break;
                }
            }
            self.write(&tile);
        }
    }

    #[inline]
    fn lines_of(&self, operand: usize, offsets: Offsets, step: isize) -> Grid {
        self.plan.call.tensors[operand].grid(offsets[operand], [0, self.plan.lines.strides[operand], step])
    }

    #[inline]
    fn piece(&self, tile: &Tile, [line, at]: [usize; 2], [lines, len]: [usize; 2]) -> Piece {
        Piece { offsets: self.plan.lines.advance(tile.offsets, line), lines, along: at..at + len }
    }

    /// The part of `source` from `start` on, or without one, a copy of that much of the tile.
    ///
    /// # Safety
    /// The tile is readable and has that part, which fits the buffers if it is copied.
    #[inline]
    unsafe fn fetch(&self, tile: &Tile, source: Option<Grid>, start: [usize; 2], size: [usize; 2]) -> Grid {
        if let Some(source) = source {
            return source.at([0, start[0], start[1]]);
        }
        // SAFETY: the caller vouches for the piece and the buffers.
        unsafe { self.plan.gather(&self.piece(tile, start, size), self.buffers) };
        self.buffers[0]
    }

    /// Sets the totals of each line.
    ///
    /// # Safety
    /// The tile is readable.
    #[inline]
    unsafe fn measure(&mut self, tile: &Tile, shifted: bool) {
        let NormPlan { target, call, lie, len, measured, .. } = *self.plan;
        let magnitudes = call.statistic == Statistic::L1;
        for (line, lines) in cuts(tile.lines, measured[0]) {
            let terms = Terms { shifts: (shifted || magnitudes).then(|| &self.shifts[line..]), magnitudes };
            for (at, block) in cuts(len, BLOCK) {
                // SAFETY: this is a piece of the tile, of the size that the plan measures.
                unsafe {
                    let input = self.fetch(tile, tile.source, [line, at], [lines, block]);
                    measure(
                        target,
                        lie,
                        [lines, block],
                        input,
                        terms,
                        self.totals.each_mut().map(|list| &mut list[line..]),
                    );
                }
                if len > BLOCK {
                    let [sums, squares] = self.totals.each_mut().map(|list| &mut list[line..][..lines]);
                    for ((running, sum), square) in self.running.iter_mut().zip(sums).zip(squares) {
                        let before = if at == 0 { [0.0; 2] } else { *running };
                        *running = [before[0] + f64::from(*sum), before[1] + f64::from(*square)];
                        [*sum, *square] = running.map(|total| total as f32);
                    }
                }
            }
        }
    }

    /// Turns the totals into coefficients, and tells whether the lines must be measured again.
    #[inline]
    fn find_coefficients(&mut self, lines: Range<usize>, shifted: bool) -> bool {
        let NormPlan { target, call, .. } = *self.plan;
        if call.group() > 1 {
            self.totals.iter_mut().for_each(|totals| pool(&mut totals[..lines.len()], call.group()));
        }
        let coefficients = Coefficients {
            statistic: call.statistic,
            epsilon: call.epsilon,
            share: self.share,
            lines: lines.len(),
            shifted,
            shifts: self.shifts,
            totals: self.totals.each_mut().map(|list| &mut **list),
            parameters: self.by_line.map(|list| list.map(|list| &list[lines.start..])),
        };
        coefficients.dispatch(target)
    }

    /// # Safety
    /// The tile is readable, and its output is writable.
    #[inline]
    unsafe fn write(&mut self, tile: &Tile) {
        let plan @ &NormPlan { target, call, lie, written, .. } = self.plan;
        let source = tile.source.filter(|source| source.dtype == plan.dtype);
        let ahead = match source {
            Some(source) if plan.reading == Reading::Direct => {
                source.strides[1].wrapping_mul(plan.tile as isize)
            }
            _ => 0,
        };
        for (line, lines) in cuts(tile.lines, written[0]) {
            let coefficients = [&self.shifts[line..], &self.totals[1][line..], &self.totals[0][line..]];
            for (at, len) in cuts(plan.len, written[1]) {
                let (start, size) = ([line, at], [lines, len]);
                let parameters = self.by_place.map(|list| list.map(|list| &list[at..]));
                // SAFETY: this is a piece of the tile, of the size that the plan writes.
                unsafe {
                    let input = self.fetch(tile, source, start, size);
                    let output = match plan.reading {
                        _ if plan.writes_directly => {
                            self.lines_of(OUTPUT, tile.offsets, self.steps[1]).at([0, line, at])
                        }
                        Reading::StagedTile => input,
                        _ => self.buffers[0],
                    };
                    apply(target, Lines { lie, size, input, output, coefficients, parameters, ahead });
                    if call.activation != Activation::NONE {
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

/// The start and the length of each part of `0..len`, in parts of `most`.
#[inline(always)]
fn cuts(len: usize, most: usize) -> impl Iterator<Item = (usize, usize)> {
    let starts = std::iter::successors(Some(0), move |start| Some(start + most));
    starts.take_while(move |&start| start < len).map(move |start| (start, most.min(len - start)))
}
