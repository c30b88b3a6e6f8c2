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

impl NormPlan<'_> {
    /// The lines of a staging buffer.
    #[inline]
    pub(super) fn buffer(&self, memory: &mut [f32]) -> Grid {
        let [line, element] = self.lie.order([self.pitch() as isize, 1]);
        Grid { first: memory.as_mut_ptr().cast(), dtype: DType::F32, strides: [0, line, element] }
    }

    /// Covers `piece` with grids whose last axis is the one that kernels want adjacent. `visit` gets their
    /// size, those of the three tensors, and the same part of each of `buffers`, which start at the piece.
    #[inline]
    fn for_each_grid<const BUFFERS: usize>(
        &self,
        piece: &Piece,
        buffers: [Grid; BUFFERS],
        visit: impl Fn([usize; 3], [Grid; 3], [Grid; BUFFERS]),
    ) {
        let ordered = |[plane, line, element]: [isize; 3]| {
            let [run, adjacent] = self.lie.order([line, element]);
            [plane, run, adjacent]
        };
        self.call.along.for_each_rectangle(piece.along.clone(), |start, offsets, [rows, row]| {
            let tensors = [OUTPUT, INPUT, RESIDUAL].map(|at| {
                let strides = ordered([rows.strides[at], self.lines.strides[at], row.strides[at]]);
                self.call.tensors[at].grid(piece.offsets[at] + offsets[at], strides)
            });
            let buffers = buffers.map(|buffer| {
                let [_, line, element] = buffer.strides;
                let strides = ordered([row.len as isize * element, line, element]);
                Grid { strides, ..buffer.at([0, 0, start - piece.along.start]) }
            });
            let [runs, len] = self.lie.order([piece.lines, row.len]);
            visit([rows.len, runs, len], tensors, buffers);
        });
    }

    /// Fills `buffers[0]` with a piece of what is normalised. A half type's residual is widened in `buffers[1]`.
    ///
    /// # Safety
    /// The piece is readable, and the buffers that it uses hold it.
    pub(super) unsafe fn gather(&self, piece: &Piece, buffers: [Grid; 2]) {
        let (target, add) = (self.target, Operator::new(Function::Add));
        // SAFETY: each call reaches one part of the piece, and of buffers that lie apart from it.
        self.for_each_grid(piece, buffers, |size, tensors, [sums, terms]| unsafe {
            if self.call.residual != Residual::Added {
                copy_grid(target, size, tensors[self.call.source()], sums);
            } else if tensors[INPUT].dtype == DType::F32 {
                add.run(target, size, &[tensors[INPUT], tensors[RESIDUAL]], &sums);
            } else {
                copy_grid(target, size, tensors[INPUT], sums);
                copy_grid(target, size, tensors[RESIDUAL], terms);
                add.run(target, size, &[sums, terms], &sums);
            }
        });
    }

    /// Copies `results` to a piece of the output.
    ///
    /// # Safety
    /// The piece is writable, and `results` is a buffer that holds it.
    pub(super) unsafe fn scatter(&self, piece: &Piece, results: Grid) {
        // SAFETY: each call reaches one part of the piece, and of a buffer that lies apart from it.
        self.for_each_grid(piece, [results], |size, tensors, [results]| unsafe {
            copy_grid(self.target, size, results, tensors[OUTPUT]);
        });
    }

    /// Adds a piece of the input onto the residual.
    ///
    /// # Safety
    /// The piece of the input is readable. That of the residual is writable, and lies apart from it.
    pub(super) unsafe fn update_residual(&self, piece: &Piece) {
        // SAFETY: each call reaches one part of the piece.
        self.for_each_grid(piece, [], |size, [_, input, residual], []| unsafe {
            Operator::new(Function::Add).run(self.target, size, &[residual, input], &residual);
        });
    }

    /// Applies the activation to lines of `size`.
    ///
    /// # Safety
    /// They are writable `f32`s, which lie as the plan's do.
    pub(super) unsafe fn activate(&self, size: [usize; 2], lines: Grid) {
        let (function, parameters) = self.call.activation.as_function();
        let ([runs, len], [stride, _]) =
            (self.lie.order(size), self.lie.order([lines.strides[1], lines.strides[2]]));
        let grid = Grid { strides: [0, stride, 1], ..lines };
        // SAFETY: the grid is those lines.
        unsafe {
            Operator::with_parameters(function, parameters).run(self.target, [1, runs, len], &[grid], &grid)
        }
    }

    /// The scale or the bias as a run of `f32`s, in `buffer` if it is not one already.
    ///
    /// # Safety
    /// The operand is readable for `'s`.
    #[inline]
    pub(super) unsafe fn parameter<'s>(&self, operand: usize, buffer: &'s mut [f32]) -> Option<&'s [f32]> {
        let parameter = self.call.parameters[operand - SCALE]?;
        if !self.stages_parameter(operand) {
            // SAFETY: it is a run of that many `f32`s.
            return Some(unsafe { std::slice::from_raw_parts(parameter.first.cast(), self.parameter_len()) });
        }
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
        Some(buffer)
    }
}
