//! Running a kernel block by block, through buffers that stay in the first-level cache.
//!
//! A buffer gathers a strided input, expands a broadcast one, widens one whose type has no kernel,
//! or collects a strided output. It is filled again only when its source changes, so a scalar or a
//! short repeating row is expanded once.

use std::mem::MaybeUninit;

use super::job::Holding;
use super::{Function, Operator, copy_image, rows};
use crate::base::{DType, Grid, MAX_LANES};
use crate::simd::Target;

/// The most elements in a block.
pub(super) const BLOCK: usize = 1024;
/// The length of a block's rows when an operand is transposed.
const TILE: usize = 32;

/// Rows shorter than this many vectors run faster as one, even if an input must be expanded for it.
const SHORT_ROW: usize = 16;

/// Room for one block.
#[repr(align(64))]
pub(super) struct Buffer(MaybeUninit<[f32; BLOCK]>);

impl Buffer {
    #[inline(always)]
    pub fn uninit() -> Self {
        Self(MaybeUninit::uninit())
    }

    #[inline(always)]
    pub fn first(&mut self) -> *mut u8 {
        self.0.as_mut_ptr().cast()
    }
}

/// # Safety
/// That of [`Operator::run`], on an available target and a size that is not empty.
#[inline(never)]
pub(super) unsafe fn run(
    operator: &Operator,
    target: Target,
    size: [usize; 3],
    inputs: &[Grid],
    output: Grid,
) {
    let repeats = |input: &Grid| input.strides[1] == 0 || input.strides[2] == 0;
    if operator.function == Function::Identity && !(repeats(&inputs[0]) && inputs[0].dtype == output.dtype) {
        // SAFETY: the caller's promise. An input that is the output needs no copy.
        return unsafe {
            if inputs[0] != output {
                copy_strided(target, size, inputs[0], output)
            }
        };
    }
    let pieces_for = |dtype| Some((dtype, operator.pieces(target, dtype, 0, Holding::One)?));
    let (dtype, pieces) =
        pieces_for(output.dtype).or_else(|| pieces_for(DType::F32)).expect("every function has f32 kernels");
    let operator = Operator { streams: false, ..*operator };

    let transposed =
        inputs.iter().chain([&output]).any(|grid| grid.strides[1] == 1 && grid.strides[2].abs() > 1);
    let block = block_size(size, if transposed { TILE } else { BLOCK });
    // Short rows run as one, which only operands without gaps can do where they lie.
    let short = block[2] < SHORT_ROW * target.lanes() && output.is_dense(block);
    let flat = short || block[0] > 1 || block[2] < target.lanes();
    let in_buffer = |grid: &Grid| {
        grid.dtype != dtype || !if flat { grid.is_dense(block) } else { grid.is_dense([1, 1, block[2]]) }
    };
    let buffered: [bool; 3] = std::array::from_fn(|index| inputs.get(index).is_some_and(in_buffer));
    let collects = in_buffer(&output);

    let mut buffers = [Buffer::uninit(), Buffer::uninit(), Buffer::uninit(), Buffer::uninit()];
    let buffers = buffers.each_mut().map(Buffer::first);
    for (buffer, _) in buffers.iter().zip(buffered.into_iter().chain([collects])).filter(|(_, used)| *used) {
        // SAFETY: a block fits the buffer. Views of it then meet only initialised elements.
        unsafe { buffer.cast::<f32>().write_bytes(0, block.iter().product()) };
    }

    // The first element and the size of the block that each input's buffer holds.
    let mut contents = [None; 3];
    let mut place = [0; 3];
    while place[0] < size[0] {
        let part: [usize; 3] = std::array::from_fn(|axis| block[axis].min(size[axis] - place[axis]));
        let result = if collects { Grid::dense(buffers[3], dtype, part) } else { output.at(place) };
        let mut operands = [result; 3];
        // SAFETY: each call reaches one block of the caller's grids, or a buffer, which fits a block.
        unsafe {
            for (index, input) in inputs.iter().enumerate() {
                let source = input.at(place);
                operands[index] =
                    if buffered[index] { Grid::dense(buffers[index], dtype, part) } else { source };
                if buffered[index]
                    && contents[index].replace((source.first, part)) != Some((source.first, part))
                {
                    copy(target, part, source, operands[index]);
                }
            }
            // Unless it runs as one row, a block has one plane.
            let [rows, len] = if flat { [1, part.iter().product()] } else { [part[1], part[2]] };
            pieces.run(&operator.job(rows, len, operands.map(Grid::stream), result.stream()));
            if collects {
                copy(target, part, result, output.at(place));
            }
        }
        for axis in (0..3).rev() {
            place[axis] += block[axis];
            if place[axis] < size[axis] || axis == 0 {
                break;
            }
            place[axis] = 0;
        }
    }
}

/// How many out of `count` pieces of `each` elements go into a block, in whole vectors if possible.
fn how_many(count: usize, each: usize) -> usize {
    let (fit, whole) = (BLOCK / each, MAX_LANES >> each.trailing_zeros().min(MAX_LANES.ilog2()));
    if count <= fit || fit < whole { count.min(fit) } else { fit & !(whole - 1) }
}

/// The largest block of `size` with rows of at most `longest`.
fn block_size([planes, rows, len]: [usize; 3], longest: usize) -> [usize; 3] {
    let block_len = len.min(longest);
    let block_rows = how_many(rows, block_len);
    let whole_planes = (block_rows, block_len) == (rows, len) && 4 * rows * len <= BLOCK;
    [if whole_planes { how_many(planes, rows * len) } else { 1 }, block_rows, block_len]
}

/// Copies between separate grids of any strides and types.
unsafe fn copy(target: Target, size: [usize; 3], from: Grid, to: Grid) {
    let identity = Operator::new(Function::Identity);
    // SAFETY: the caller's promise.
    unsafe {
        if !rows::try_run(&identity, target, size, &[from], &to) {
            copy_strided(target, size, from, to);
        }
    }
}

unsafe fn copy_strided(target: Target, size: [usize; 3], from: Grid, to: Grid) {
    // SAFETY: the caller's promise.
    unsafe { copy_image(target, from.image(size), to.image(size)) }
}
