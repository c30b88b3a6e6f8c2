//! Copying pieces of a tile to `f32` in scratch and back, and adding the residual on the way.

use std::ops::Range;

use super::axes::{Axes, Axis, Offsets};
use super::call::{INPUT, OUTPUT, Operand, RESIDUAL, Residual, SCALE};
use super::plan::NormPlan;
use crate::base::{DType, Grid};
use crate::elementwise::{Function, Operator, copy_grid};

/// Some lines of a call, and a range of their elements.
pub(super) struct Piece {
    /// Where the first line starts.
    pub offsets: Offsets,
    pub lines: usize,
    pub along: Range<usize>,
}

impl Operand {
    #[inline]
    pub(super) fn grid(self, offset: isize, strides: [isize; 3]) -> Grid {
        Grid {
            first: self.first.wrapping_offset(offset * self.dtype.size() as isize),
            dtype: self.dtype,
            strides,
        }
    }
}

/// The lines of a piece, over a rectangle of their elements. The last axis of its grids is the one that
/// kernels want adjacent.
struct Part<'a> {
    plan: &'a NormPlan<'a>,
    piece: &'a Piece,
    /// The index of the rectangle's first element, and where that lies within a line.
    start: usize,
    offsets: Offsets,
    rows: Axis,
    row: Axis,
    size: [usize; 3],
}

impl Part<'_> {
    #[inline(always)]
    fn of_tensor(&self, operand: usize) -> Grid {
        let Self { plan, piece, offsets, rows, row, .. } = self;
        let [run, adjacent] = plan.lie.order([plan.lines.strides[operand], row.strides[operand]]);
        plan.call.tensors[operand]
            .grid(piece.offsets[operand] + offsets[operand], [rows.strides[operand], run, adjacent])
    }

    /// For a buffer that starts at the piece.
    #[inline(always)]
    fn of_buffer(&self, buffer: Grid) -> Grid {
        let [run, adjacent] = self.plan.lie.strides(buffer);
        let strides = [self.row.len as isize * buffer.strides[2], run, adjacent];
        Grid { strides, ..buffer.at([0, 0, self.start - self.piece.along.start]) }
    }
}

impl NormPlan<'_> {
    /// The lines of a staging buffer.
    #[inline]
    pub(super) fn buffer(&self, memory: &mut [f32]) -> Grid {
        let [line, element] = self.lie.order([self.pitch as isize, 1]);
        Grid { first: memory.as_mut_ptr().cast(), dtype: DType::F32, strides: [0, line, element] }
    }

    /// Covers `piece` with parts that are grids.
    #[inline(always)]
    fn for_each_part(&self, piece: &Piece, visit: impl Fn(&Part<'_>)) {
        self.call.along.for_each_rectangle(piece.along.clone(), |start, offsets, [rows, row]| {
            let [runs, len] = self.lie.order([piece.lines, row.len]);
            visit(&Part { plan: self, piece, start, offsets, rows, row, size: [rows.len, runs, len] });
        });
    }

    /// Fills `buffers[0]` with a piece of what is normalised. A half type's residual is widened in `buffers[1]`.
    ///
    /// # Safety
    /// The piece is readable, and the buffers that it uses hold it.
    #[inline(never)]
    pub(super) unsafe fn gather(&self, piece: &Piece, buffers: &[Grid; 2]) {
        let (target, add) = (self.target, Operator::new(Function::Add));
        // SAFETY: each call reaches one part of the piece, and of buffers that lie apart from it.
        self.for_each_part(piece, |part| unsafe {
            let (size, source, sums) =
                (part.size, part.of_tensor(self.call.source()), part.of_buffer(buffers[0]));
            if self.call.residual != Residual::Added {
                copy_grid(target, size, source, sums);
            } else if source.dtype == DType::F32 {
                add.run(target, size, &[source, part.of_tensor(RESIDUAL)], &sums);
            } else {
                let terms = part.of_buffer(buffers[1]);
                copy_grid(target, size, source, sums);
                copy_grid(target, size, part.of_tensor(RESIDUAL), terms);
                add.run(target, size, &[sums, terms], &sums);
            }
        });
    }

    /// Copies `results` to a piece of the output.
    ///
    /// # Safety
    /// The piece is writable, and `results` is a buffer that holds it.
    #[inline(never)]
    pub(super) unsafe fn scatter(&self, piece: &Piece, results: Grid) {
        // SAFETY: each call reaches one part of the piece, and of a buffer that lies apart from it.
        self.for_each_part(piece, |part| unsafe {
            copy_grid(self.target, part.size, part.of_buffer(results), part.of_tensor(OUTPUT));
        });
    }

    /// Adds a piece of the input onto the residual.
    ///
    /// # Safety
    /// The piece of the input is readable. That of the residual is writable, and lies apart from it.
    #[inline(never)]
    pub(super) unsafe fn update_residual(&self, piece: &Piece) {
        // SAFETY: each call reaches one part of the piece.
        self.for_each_part(piece, |part| unsafe {
            let (size, input, residual) = (part.size, part.of_tensor(INPUT), part.of_tensor(RESIDUAL));
            Operator::new(Function::Add).run(self.target, size, &[residual, input], &residual);
        });
    }

    /// Applies the activation to lines of `size`.
    ///
    /// # Safety
    /// They are writable `f32`s, which lie as the plan's do.
    #[inline(never)]
    pub(super) unsafe fn activate(&self, size: [usize; 2], lines: Grid) {
        let (function, parameters) = self.call.activation.as_function();
        let ([runs, len], [stride, _]) = (self.lie.order(size), self.lie.strides(lines));
        let grid = Grid { strides: [0, stride, 1], ..lines };
        // SAFETY: the grid is those lines.
        unsafe {
            Operator::with_parameters(function, parameters).run(self.target, [1, runs, len], &[grid], &grid)
        }
    }

    /// The scale or the bias as a run of `f32`s, in `buffer` if the plan has given it one.
    ///
    /// # Safety
    /// The operand is readable for `'s`, and the buffer has the length that the plan asks for.
    #[inline(always)]
    pub(super) unsafe fn parameter<'s>(&self, operand: usize, buffer: &'s mut [f32]) -> Option<&'s [f32]> {
        let parameter = self.call.parameters[operand - SCALE]?;
        if buffer.is_empty() {
            // SAFETY: it is a run of that many `f32`s.
            return Some(unsafe { std::slice::from_raw_parts(parameter.first.cast(), self.parameter_len()) });
        }
        // SAFETY: it is readable, and the buffer holds it.
        unsafe { self.widen_parameter(parameter, operand, buffer) };
        Some(buffer)
    }

    /// # Safety
    /// `parameter` is the call's `operand`, and is readable.
    #[inline(never)]
    unsafe fn widen_parameter(&self, parameter: Operand, operand: usize, buffer: &mut [f32]) {
        let mut channels = Axes::NONE;
        channels.push(self.lines);
        let axes = if self.call.channels.is_some() { &channels } else { &self.call.along };
        axes.for_each_rectangle(0..self.parameter_len(), |start, offsets, [rows, row]: [Axis; 2]| {
            let size = [1, rows.len, row.len];
            let from = parameter.grid(offsets[operand], [0, rows.strides[operand], row.strides[operand]]);
            let to = Grid::dense(buffer[start..][..rows.len * row.len].as_mut_ptr().cast(), DType::F32, size);
            // SAFETY: the grids are one rectangle of the operand, and its part of the buffer.
            unsafe { copy_grid(self.target, size, from, to) }
        });
    }
}
