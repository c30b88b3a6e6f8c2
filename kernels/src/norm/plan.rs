//! Cutting a call into tiles of lines, and deciding what passes through scratch.

use std::ops::Range;

use super::axes::Axis;
use super::call::{BIAS, NormCall, OUTPUT, Residual, SCALE};
use super::select::{Lie, NormKernel, select};
use super::tile::Worker;
use crate::base::order::norm::BLOCK;
use crate::base::tuning::norm::{MOST_LINES, MOST_STAGED, TILE, TILE_COLUMNS, TILE_ROWS};
use crate::base::{Activation, DType, MAX_LANES, Scratch};
use crate::simd::Target;

/// How the lines that are measured reach the kernels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Reading {
    /// They are read where they lie.
    Direct,
    /// A tile is copied into scratch once.
    StagedTile,
    /// Each pass copies one piece of a tile after another.
    StagedPieces,
}

/// One call of a normalisation. A size is a number of lines and a length.
#[derive(Debug)]
pub struct NormPlan<'a> {
    pub(super) target: Target,
    pub(super) call: &'a NormCall,
    /// The axis that tiles are cut from.
    pub(super) lines: Axis,
    pub(super) lie: Lie,
    pub(super) len: usize,
    /// The lines in a tile, which are whole groups.
    pub(super) tile: usize,
    /// The size of the pieces in which a tile is measured, and of those in which it is written.
    pub(super) measured: [usize; 2],
    pub(super) written: [usize; 2],
    pub(super) reading: Reading,
    /// Whether results are written where they belong, and the type that the kernel then reads and writes.
    pub(super) writes_directly: bool,
    pub(super) dtype: DType,
    /// The size of the staging buffer.
    pub(super) staged: [usize; 2],
}

impl<'a> NormPlan<'a> {
    /// Plans at least a tile for each of `workers`, if the call allows. Panics unless the tensors have one type.
    pub fn new(target: Target, call: &'a mut NormCall, workers: usize) -> Self {
        let (lines, lie) = select(call);
        let (len, dtype) = (call.along.elements(), call.tensors[OUTPUT].dtype);
        assert!(call.tensors.iter().all(|tensor| tensor.dtype == dtype));
        let reaches = |operand: usize| {
            let lies_right = call.along.step_of(operand).is_some_and(|step| match lie {
                Lie::Rows => step == 1,
                Lie::Columns => lines.strides[operand] == 1,
            });
            lies_right && (dtype == DType::F32 || !target.is_scalar())
        };
        let tile = tile_lines(call, lie, [lines.len, len], workers);
        let (measured, written) = match lie {
            Lie::Rows => {
                let rows = tile.min((TILE / len).max(1).next_multiple_of(TILE_ROWS));
                ([rows, len.min(BLOCK)], [rows, len.min(BLOCK.max(4 * TILE / rows / BLOCK * BLOCK))])
            }
            Lie::Columns => {
                let columns = tile.min(MOST_LINES);
                (
                    [columns, len.min(BLOCK)],
                    [columns, len.min((2 * TILE / columns).next_multiple_of(TILE_ROWS))],
                )
            }
        };
        let reading = match reaches(call.source()) && call.residual != Residual::Added {
            true => Reading::Direct,
            false if tile * len <= MOST_STAGED => Reading::StagedTile,
            false => Reading::StagedPieces,
        };
        // A half type is rounded once, so it takes a kernel that does everything, or none.
        let is_one_step = reading == Reading::Direct && call.activation == Activation::NONE;
        let writes_directly = reaches(OUTPUT) && (dtype == DType::F32 || is_one_step);
        let staged = match reading {
            Reading::Direct if writes_directly => [0, 0],
            Reading::Direct => written,
            Reading::StagedTile => [tile, len],
            Reading::StagedPieces => [written[0], measured[1].max(written[1])],
        };
        let dtype = if writes_directly { dtype } else { DType::F32 };
        Self {
            target,
            call,
            lines,
            lie,
            len,
            tile,
            measured,
            written,
            reading,
            writes_directly,
            dtype,
            staged,
        }
    }

    /// The kernel that runs.
    #[inline]
    pub fn kernel(&self) -> NormKernel {
        NormKernel::new(self.lie, self.staged[0] > 0)
    }

    /// The number of tiles, which are independent.
    #[inline]
    pub fn tiles(&self) -> usize {
        self.call.across.elements() * self.lines.len.div_ceil(self.tile)
    }

    /// The scratch that [`Self::run`] needs. Saturates.
    #[inline]
    pub fn scratch_bytes(&self) -> usize {
        self.buffer_lens().into_iter().map(Scratch::bytes_for::<f32>).fold(0, usize::saturating_add)
    }

    /// The `f32`s for: three lists with a number for each line, the totals of a line's blocks, staged
    /// lines, their staged residual, the scale and the bias.
    #[inline]
    pub(super) fn buffer_lens(&self) -> [usize; 8] {
        let list = self.tile + MAX_LANES;
        let blocks = if self.len > BLOCK { 4 * self.measured[0] } else { 0 };
        let staged = self.lie.order(self.staged)[0] * self.pitch();
        let widens_residual =
            self.call.residual == Residual::Added && self.call.tensors[OUTPUT].dtype != DType::F32;
        let parameter = |operand| if self.stages_parameter(operand) { self.parameter_len() } else { 0 };
        [
            list,
            list,
            list,
            blocks,
            staged,
            staged * usize::from(widens_residual),
            parameter(SCALE),
            parameter(BIAS),
        ]
    }

    /// The distance between runs in the staging buffer. Unless they are short, each starts on a cache line.
    #[inline]
    pub(super) fn pitch(&self) -> usize {
        let run = self.lie.order(self.staged)[1];
        if run < TILE_COLUMNS { run } else { run.next_multiple_of(MAX_LANES) }
    }

    #[inline]
    pub(super) fn parameter_len(&self) -> usize {
        if self.call.channels.is_some() { self.lines.len } else { self.len }
    }

    /// Whether the scale or the bias is given, and is not a run of `f32`s.
    #[inline]
    pub(super) fn stages_parameter(&self, operand: usize) -> bool {
        self.call.parameters[operand - SCALE].is_some_and(|parameter| {
            let step = match self.call.channels {
                Some(_) => Some(self.lines.strides[operand]),
                None => self.call.along.step_of(operand),
            };
            parameter.dtype != DType::F32 || step != Some(1)
        })
    }

    /// Computes some of the [tiles](Self::tiles). Panics if there are not so many.
    ///
    /// # Safety
    /// - Over the call's axes, every operand is readable. The output, and a residual that is updated, are
    ///   writable and meet no element twice, and nothing else touches those tiles of them.
    /// - What is written shares no memory with another operand, but that the input may be the output if
    ///   there is no residual.
    pub unsafe fn run(&self, tiles: Range<usize>, scratch: Scratch<'_>) {
        assert!(tiles.end <= self.tiles());
        // SAFETY: the caller vouches for the operands, and the loop names each of these tiles once.
        unsafe {
            let mut worker = Worker::new(self, scratch);
            let per_plane = self.lines.len.div_ceil(self.tile);
            let (mut plane, mut line) = (tiles.start / per_plane, tiles.start % per_plane * self.tile);
            for _ in tiles {
                let end = self.lines.len.min(line + self.tile);
                worker.normalize(self.lines.advance(self.call.across.offsets_of(plane), line), line..end);
                (plane, line) = if end == self.lines.len { (plane + 1, 0) } else { (plane, end) };
            }
        }
    }
}

/// The lines in a tile: whole groups, which fill the kernel's registers if a few of them can.
#[inline]
fn tile_lines(call: &NormCall, lie: Lie, [lines, len]: [usize; 2], workers: usize) -> usize {
    let (least, grain) = if lie == Lie::Rows { (TILE_ROWS, TILE_ROWS) } else { (TILE_COLUMNS, MAX_LANES) };
    let mut wanted = (TILE / len).clamp(least, MOST_LINES);
    let mut step = call.group() * (grain >> call.group().trailing_zeros()).max(1);
    if workers > 1 {
        let each = lines.div_ceil(workers.div_ceil(call.across.elements()));
        wanted = wanted.min(each);
        if step > each.max(grain) || lie == Lie::Rows && step > each {
            step = call.group();
        }
    }
    wanted.next_multiple_of(step).min(lines)
}
