//! Cutting a call into tiles of lines, and deciding what passes through scratch.

use std::ops::Range;

use super::axes::Axis;
use super::call::{BIAS, INPUT, NormCall, OUTPUT, RESIDUAL, Residual, SCALE};
use super::select::{Lie, NormKernel, select};
use super::tile::Worker;
use crate::base::order::norm::BLOCK;
use crate::base::tuning::norm::{
    ALIGNING_ROWS, COLUMN_TILE, MOST_LINES, MOST_STAGED, TILE, TILE_COLUMNS, TILE_ROWS,
};
use crate::base::{Activation, CACHE_LINE, DType, MAX_LANES, Scratch};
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

/// The lengths of what a thread takes from scratch.
#[derive(Debug)]
pub(super) struct BufferLens {
    /// Each of three lists with a number for each line of a tile.
    pub list: usize,
    /// The pairs of `f64`s in which blocks are added.
    pub running: usize,
    pub staged: usize,
    pub residual: usize,
    /// The scale and the bias, where they are copied.
    pub parameters: [usize; 2],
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
    tiles_per_plane: usize,
    /// The lines that are measured at a time, block by block.
    pub(super) measured: usize,
    /// The size of the pieces in which a tile is written.
    pub(super) written: [usize; 2],
    pub(super) reading: Reading,
    pub(super) activates: bool,
    /// Whether results are written where they belong, and the type that the kernel reads and writes.
    pub(super) writes_directly: bool,
    pub(super) dtype: DType,
    /// The distance between runs in the staging buffer.
    pub(super) pitch: usize,
    pub(super) buffers: BufferLens,
}

impl<'a> NormPlan<'a> {
    /// Plans at least a tile for each of `workers`, if the call allows. Panics unless the tensors have one type.
    pub fn new(target: Target, call: &'a mut NormCall, workers: usize) -> Self {
        let (lines, lie) = select(call);
        let (len, dtype) = (call.along.elements(), call.tensors[OUTPUT].dtype);
        assert!(call.tensors[INPUT].dtype == dtype && call.tensors[RESIDUAL].dtype == dtype);
        let reaches = |operand: usize| {
            let lies_right = call
                .along
                .step_of(operand)
                .is_some_and(|step| lie.order([lines.strides[operand], step])[1] == 1);
            lies_right && (dtype == DType::F32 || !target.is_scalar())
        };
        let reads_directly = reaches(call.source()) && call.residual != Residual::Added;
        let tile = tile_lines(call, lie, reads_directly, [lines.len, len], workers);
        let written = piece_size(lie, [tile, len]);
        let reading = match reads_directly {
            true => Reading::Direct,
            false if tile * len <= MOST_STAGED => Reading::StagedTile,
            false => Reading::StagedPieces,
        };
        // A half type is rounded once, so it takes a kernel that does everything, or none.
        let activates = call.activation != Activation::NONE;
        let writes_directly = reaches(OUTPUT) && (dtype == DType::F32 || reads_directly && !activates);
        let [runs, run] = lie.order(match reading {
            Reading::Direct if writes_directly => [0, 0],
            Reading::Direct => written,
            Reading::StagedTile => [tile, len],
            Reading::StagedPieces => [written[0], written[1].max(len.min(BLOCK))],
        });
        // Unless they are short, runs start on a cache line.
        let pitch = if run < TILE_COLUMNS { run } else { run.next_multiple_of(MAX_LANES) };
        // Rows load the parameters again and again, which takes twice as long across cache lines.
        let aligns = lie == Lie::Rows && call.channels.is_none() && lines.len >= ALIGNING_ROWS;
        let parameter = |operand: usize| {
            let (step, len) = match call.channels {
                Some(_) => (Some(lines.strides[operand]), lines.len),
                None => (call.along.step_of(operand), len),
            };
            match call.parameters[operand - SCALE] {
                Some(parameter) if parameter.dtype != DType::F32 || step != Some(1) => len,
                Some(parameter)
                    if aligns && len <= MOST_STAGED && !parameter.first.addr().is_multiple_of(CACHE_LINE) =>
                {
                    len
                }
                _ => 0,
            }
        };
        let buffers = BufferLens {
            list: tile + MAX_LANES,
            running: if len > BLOCK { written[0] } else { 0 },
            staged: runs * pitch,
            residual: if call.residual == Residual::Added && dtype != DType::F32 { runs * pitch } else { 0 },
            parameters: [parameter(SCALE), parameter(BIAS)],
        };
        Self {
            target,
            call,
            lines,
            lie,
            len,
            tile,
            tiles_per_plane: lines.len.div_ceil(tile),
            measured: if len <= BLOCK && reading != Reading::StagedPieces { tile } else { written[0] },
            written: if runs == 0 && !activates { [tile, len] } else { written },
            reading,
            activates,
            writes_directly,
            dtype: if writes_directly { dtype } else { DType::F32 },
            pitch,
            buffers,
        }
    }

    /// The kernel that runs.
    #[inline]
    pub fn kernel(&self) -> NormKernel {
        NormKernel::new(self.lie, self.buffers.staged > 0)
    }

    /// The number of tiles, which are independent.
    #[inline]
    pub fn tiles(&self) -> usize {
        self.call.across.elements() * self.tiles_per_plane
    }

    /// The scratch that [`Self::run`] needs. Saturates.
    #[inline]
    pub fn scratch_bytes(&self) -> usize {
        let BufferLens { list, running, staged, residual, parameters: [scale, bias] } = self.buffers;
        let mut bytes = Scratch::bytes_for::<[f64; 2]>(running);
        for len in [list, list, list, staged, residual, scale, bias] {
            bytes = bytes.saturating_add(Scratch::bytes_for::<f32>(len));
        }
        bytes
    }

    #[inline]
    pub(super) fn parameter_len(&self) -> usize {
        if self.call.channels.is_some() { self.lines.len } else { self.len }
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
            let per_plane = self.tiles_per_plane;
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
fn tile_lines(
    call: &NormCall,
    lie: Lie,
    reads_directly: bool,
    [lines, len]: [usize; 2],
    workers: usize,
) -> usize {
    let (mut wanted, grain) = match lie {
        Lie::Rows if len <= TILE / MAX_LANES / 2 => (TILE / len, MAX_LANES),
        Lie::Rows => ((TILE / len).max(1), TILE_ROWS),
        // Reading whole pixels twice is faster than reading parts of them once.
        Lie::Columns if reads_directly && call.channels.is_some() => (MOST_LINES, MAX_LANES),
        Lie::Columns if reads_directly => ((COLUMN_TILE / len).max(2 * TILE_COLUMNS), TILE_COLUMNS),
        Lie::Columns => ((TILE / len).max(TILE_COLUMNS), MAX_LANES),
    };
    let mut step = call.group() * (grain >> call.group().trailing_zeros()).max(1);
    if workers > 1 {
        let each = lines.div_ceil(workers.div_ceil(call.across.elements()));
        wanted = wanted.min(each);
        // Threads must not share the cache lines of columns.
        if step > if lie == Lie::Rows { each } else { each.max(grain) } {
            step = call.group();
        }
    }
    wanted.min(MOST_LINES).next_multiple_of(step).min(lines)
}

/// The size of a piece of a tile that stays in the first-level cache.
#[inline]
fn piece_size(lie: Lie, [tile, len]: [usize; 2]) -> [usize; 2] {
    match lie {
        Lie::Rows => {
            let rows = tile.min((TILE / len).max(1).next_multiple_of(TILE_ROWS));
            [rows, len.min(BLOCK.max(TILE / rows))]
        }
        Lie::Columns => {
            let columns = tile.min(MOST_LINES);
            [columns, len.min((TILE / columns).max(1).next_multiple_of(TILE_ROWS))]
        }
    }
}
