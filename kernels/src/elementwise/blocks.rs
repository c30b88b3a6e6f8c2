//! Cutting operands into blocks that fit buffers in the first-level cache.

use std::mem::MaybeUninit;

use crate::base::tuning::elementwise::TRANSPOSED_ROW;
use crate::base::{Grid, MAX_LANES};

/// Room for `LEN` elements of any type.
#[repr(align(64))]
pub(crate) struct BlockBuffer<const LEN: usize>(MaybeUninit<[f32; LEN]>);

impl<const LEN: usize> BlockBuffer<LEN> {
    #[inline(always)]
    pub const fn uninit() -> Self {
        Self(MaybeUninit::uninit())
    }

    #[inline(always)]
    pub fn first(&mut self) -> *mut u8 {
        self.0.as_mut_ptr().cast()
    }
}

/// The largest block of `size` that has at most `capacity` elements and suits these operands.
pub(crate) fn block_size(size: [usize; 3], capacity: usize, inputs: &[Grid], output: &Grid) -> [usize; 3] {
    // How many out of `count` pieces of `each` elements go into a block, in whole vectors if possible.
    let how_many = |count: usize, each: usize| {
        let (fit, whole) = (capacity / each, MAX_LANES >> each.trailing_zeros().min(MAX_LANES.ilog2()));
        if count <= fit || fit < whole { count.min(fit) } else { fit & !(whole - 1) }
    };
    let transposed =
        inputs.iter().chain([output]).any(|grid| grid.strides[1] == 1 && grid.strides[2].abs() > 1);
    let [planes, rows, len] = size;
    // A transposition is fastest on a block that is long both ways.
    let longest = if transposed { capacity / rows.min(capacity / TRANSPOSED_ROW) } else { capacity };
    let block_len = if len <= longest { len } else { longest / MAX_LANES * MAX_LANES };
    let block_rows = how_many(rows, block_len);
    let whole_planes = (block_rows, block_len) == (rows, len) && 4 * rows * len <= capacity;
    [if whole_planes { how_many(planes, rows * len) } else { 1 }, block_rows, block_len]
}

/// The place and the size of each block of `size`, which is not empty.
#[inline]
pub(crate) fn blocks(size: [usize; 3], block: [usize; 3]) -> impl Iterator<Item = ([usize; 3], [usize; 3])> {
    let next = move |&[plane, row, at]: &[usize; 3]| match () {
        _ if at + block[2] < size[2] => Some([plane, row, at + block[2]]),
        _ if row + block[1] < size[1] => Some([plane, row + block[1], 0]),
        _ => (plane + block[0] < size[0]).then_some([plane + block[0], 0, 0]),
    };
    let part = move |place: [usize; 3], axis: usize| block[axis].min(size[axis] - place[axis]);
    std::iter::successors(Some([0; 3]), next).map(move |at| (at, [part(at, 0), part(at, 1), part(at, 2)]))
}
