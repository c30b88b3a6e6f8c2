//! Functions of one or two tensors of bytes.
//!
//! Operands that lie in rows, or are constant along them, are taken where they are. Other strides, and rows that
//! would leave many lanes empty, pass through buffers block by block.

mod formulas;

use pulp::{Simd, WithSimd};

pub use self::formulas::Operands;
use crate::base::tuning::elementwise::{MANY_ROWS, STRIDED_BLOCK};
use crate::base::{Grid, MAX_VECTOR_BYTES};
use crate::elementwise::{BlockBuffer, block_size, blocks, copy_grid};
use crate::simd::{ByteTable, Bytes, Kernel, Target};

/// What one call computes.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub enum Bytewise<'a> {
    Sum(Operands),
    Product(Operands),
    /// The entry for the bits of the first input. The second is read, and ignored.
    Lookup(&'a [u8; 256]),
}

impl Bytewise<'_> {
    /// The rough time for one element.
    pub fn cycles(target: Target) -> f32 {
        6.0 / target.lanes() as f32
    }

    /// Computes every element of `size`, which is planes, rows and the length of a row.
    ///
    /// # Safety
    /// - `size` is not empty, and the grids hold bytes.
    /// - The inputs are readable. The output is writable, meets no element twice, and shares none with them.
    pub unsafe fn run(&self, target: Target, size: [usize; 3], inputs: [Grid; 2], output: Grid) {
        debug_assert!(!size.contains(&0) && output.dtype.is_byte());
        debug_assert!(inputs.iter().all(|input| input.dtype.is_byte()));
        let [planes, rows, len] = size;
        let in_rows = output.strides[2] == 1 && inputs.iter().all(|input| matches!(input.strides[2], 0 | 1));
        let fills_lanes = 3 * len >= 2 * len.next_multiple_of(4 * target.lanes());
        if in_rows && (fills_lanes || planes * rows < MANY_ROWS) {
            InRows { function: self, size, inputs, output }.dispatch(target);
        } else {
            // SAFETY: it asks the same of the operands.
            unsafe { self.run_gathered(target, size, inputs, output) }
        }
    }

    /// Runs each block as one row. A buffer is filled again only when its source changes.
    ///
    /// # Safety
    /// That of [`Self::run`].
    #[inline(never)]
    unsafe fn run_gathered(&self, target: Target, size: [usize; 3], inputs: [Grid; 2], output: Grid) {
        let mut buffers = [const { BlockBuffer::<STRIDED_BLOCK>::uninit() }; 3];
        let buffers = buffers.each_mut().map(BlockBuffer::first);
        let mut contents = [None; 2];
        for (place, part) in
            blocks(size, block_size(size, size_of::<f32>() * STRIDED_BLOCK, &inputs, &output))
        {
            let grids = [inputs[0], inputs[1], output].map(|grid| grid.at(place));
            let dense @ [a, b, results] = [0, 1, 2].map(|index| {
                let first = if grids[index].is_dense(part) { grids[index].first } else { buffers[index] };
                Grid::dense(first, grids[index].dtype, part)
            });
            for index in 0..2 {
                let wanted = (grids[index].first, part);
                if dense[index].first == buffers[index] && contents[index].replace(wanted) != Some(wanted) {
                    // SAFETY: this is a block of the input, which the buffer fits.
                    unsafe { copy_grid(target, part, grids[index], dense[index]) };
                }
            }
            let size = [1, 1, part.iter().product()];
            InRows { function: self, size, inputs: [a, b], output: results }.dispatch(target);
            if results.first == buffers[2] {
                // SAFETY: this is a block of the output, and the buffer has just been written.
                unsafe { copy_grid(target, part, results, grids[2]) };
            }
        }
    }
}

/// Operands of [`Bytewise::run`] whose strides along a row are 1, or for an input 0.
struct InRows<'a> {
    function: &'a Bytewise<'a>,
    size: [usize; 3],
    inputs: [Grid; 2],
    output: Grid,
}

impl WithSimd for InRows<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        match *self.function {
            Bytewise::Sum(operands) => self.apply(
                simd,
                #[inline(always)]
                |a, b| operands.sum(a, b),
            ),
            Bytewise::Product(operands) => self.apply(
                simd,
                #[inline(always)]
                |a, b| operands.product(a, b),
            ),
            Bytewise::Lookup(entries) => {
                let table = ByteTable::new(simd, entries);
                self.apply(
                    simd,
                    #[inline(always)]
                    |a, _| table.of(a),
                )
            }
        }
    }
}

impl InRows<'_> {
    #[inline(always)]
    fn apply<S: Simd>(self, simd: S, formula: impl Fn(Bytes<S>, Bytes<S>) -> Bytes<S>) {
        let Self { size: [planes, rows, len], inputs, output, .. } = self;
        let (whole, rest) = (len / Bytes::<S>::LEN, len % Bytes::<S>::LEN);
        let [a_step, b_step] = inputs.map(|input| input.strides[2] as usize * Bytes::<S>::LEN);
        let mut held = [[0; MAX_VECTOR_BYTES]; 2];
        for plane in 0..planes {
            for row in 0..rows {
                let place = [plane, row, 0];
                let mut to = output.at(place).first;
                // SAFETY: each pointer stays within its row, or on a vector of the byte that its row repeats.
                unsafe {
                    let mut a = row_start(simd, inputs[0].at(place), &mut held[0]);
                    let mut b = row_start(simd, inputs[1].at(place), &mut held[1]);
                    for _ in 0..whole {
                        formula(Bytes::read(simd, a), Bytes::read(simd, b)).write(to);
                        (a, b, to) = (a.add(a_step), b.add(b_step), to.add(Bytes::<S>::LEN));
                    }
                    if rest > 0 {
                        let (a, b) = (Bytes::read_partial(simd, a, rest), Bytes::read_partial(simd, b, rest));
                        formula(a, b).write_partial(to, rest);
                    }
                }
            }
        }
    }
}

/// Where to read the first row of `grid`: in place, or if it is constant, from a vector in `held`.
///
/// # Safety
/// The grid's first byte is readable.
#[inline(always)]
unsafe fn row_start<S: Simd>(simd: S, grid: Grid, held: &mut [u8; MAX_VECTOR_BYTES]) -> *const u8 {
    if grid.strides[2] != 0 {
        return grid.first;
    }
    // SAFETY: the byte is readable, and the array holds a vector.
    unsafe { Bytes::splat(simd, grid.first.read()).write(held.as_mut_ptr()) };
    held.as_ptr()
}
