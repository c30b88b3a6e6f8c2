//! A product with a few rows or columns: each of a few lines times each of many.
//!
//! The few lines are copied, and the many are read once, where they lie. Step `k` of a chunk belongs to
//! strand `k % 16`, and each strand is summed in order. The strands are then [joined](super::join).

use std::ops::Range;

use pulp::{Simd, WithSimd};

use super::matrix::Matrix;
use super::operands::Operands;
use super::select::{Few, MatmulKernel};
use super::{dots, strands};
use crate::base::order::STRANDS;
use crate::base::order::matmul::{FEW, THIN_CHUNK, chunk};
use crate::base::tuning::matmul::THIN_COLUMNS;
use crate::base::{DType, MAX_LANES, Scratch, parts};
use crate::simd::{F32s, Kernel, Target};

/// For each of the few lines, its sums with some of the many.
pub(super) type Sums = [[f32; THIN_COLUMNS]; FEW];

/// Lines of one chunk, each followed by zeros up to a whole number of strands.
#[derive(Clone, Copy)]
pub(super) struct FewLines<'a> {
    pub elements: &'a [f32],
    pub count: usize,
    pub pitch: usize,
}

/// The many lines that are copied at a time, if they must be.
const COPIED_LINES: usize = 16;

/// The lengths of the few lines, and of what else `kernel` needs.
#[inline]
fn lens(kernel: MatmulKernel, depth: usize) -> [usize; 2] {
    let pitch = chunk(depth, THIN_CHUNK);
    let spare = match kernel {
        MatmulKernel::Strands => strands::SPARE_LEN,
        MatmulKernel::CopiedDots => COPIED_LINES * Matrix::spare_pitch(pitch),
        _ => 0,
    };
    [FEW * pitch, spare]
}

#[inline]
pub(super) fn scratch_bytes(kernel: MatmulKernel, depth: usize) -> usize {
    lens(kernel, depth).map(Scratch::bytes_for::<f32>).iter().sum::<usize>()
        + 2 * size_of::<Sums>()
        + 4 * MAX_LANES
}

/// Panics if the operands do not lie as `kernel` needs them.
pub(super) fn run(
    target: Target,
    (kernel, side): (MatmulKernel, Few),
    operands: &Operands<'_>,
    mut scratch: Scratch<'_>,
) {
    let (left, depth) = (operands.left(), operands.left().size()[1]);
    let right = operands.right_matrix().part(0..depth, operands.columns()).transposed();
    let (few, many) = if side == Few::Rows { (left, right) } else { (right, left) };
    let [lines, spare] = lens(kernel, depth).map(|len| scratch.take::<f32>(len));
    let sums: &mut Sums = bytemuck::from_bytes_mut(scratch.take(size_of::<Sums>()));
    let turned = scratch.take::<f32>(FEW * THIN_COLUMNS + MAX_LANES);
    let pitch = chunk(depth, THIN_CHUNK);

    // There are more than a few where a batch has been joined.
    for group in parts(few.size()[0], FEW) {
        for block in parts(many.size()[0], THIN_COLUMNS) {
            sums[..group.len()]
                .iter_mut()
                .for_each(|sums| sums[..block.len().next_multiple_of(MAX_LANES)].fill(0.0));
            for steps in parts(depth, pitch) {
                if block.start == 0 || depth > pitch {
                    few.part(group.clone(), steps.clone()).copy_to(target, lines, pitch);
                    let padding = steps.len()..steps.len().next_multiple_of(STRANDS);
                    lines
                        .chunks_mut(pitch)
                        .take(group.len())
                        .for_each(|line| line[padding.clone()].fill(0.0));
                }
                let few = FewLines { elements: lines, count: group.len(), pitch };
                add_products(target, kernel, few, many.part(block.clone(), steps), sums, spare);
            }
            let finish = match side {
                Few::Rows => Finish {
                    operands,
                    sums: sums.as_flattened(),
                    pitch: THIN_COLUMNS,
                    part: [group.clone(), block],
                },
                Few::Columns => {
                    let bytes = bytemuck::cast_slice(&sums[..group.len()]);
                    let sums = Matrix::pitched(bytes, DType::F32, THIN_COLUMNS, block.len());
                    sums.transposed().copy_to(target, turned, group.len());
                    Finish { operands, sums: turned, pitch: group.len(), part: [block, group.clone()] }
                }
            };
            finish.dispatch(target);
        }
    }
}

fn add_products(
    target: Target,
    kernel: MatmulKernel,
    few: FewLines<'_>,
    many: Matrix<'_>,
    sums: &mut Sums,
    spare: &mut [f32],
) {
    match kernel {
        MatmulKernel::Strands => strands::add(target, few, many.transposed(), sums, spare),
        MatmulKernel::CopiedDots => {
            for lines in parts(many.size()[0], COPIED_LINES) {
                let copy = many.part(lines.clone(), 0..many.size()[1]).in_rows_of_f32(target, spare);
                dots::add(target, few, copy, sums, lines.start);
            }
        }
        _ => dots::add(target, few, many, sums, 0),
    }
}

/// Stores the sums of some rows and columns of the output. Panics if it has no such part.
struct Finish<'a> {
    operands: &'a Operands<'a>,
    /// With room to read a whole vector from any of them.
    sums: &'a [f32],
    pitch: usize,
    part: [Range<usize>; 2],
}

impl WithSimd for Finish<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self { operands, sums, pitch, part: [rows, columns] } = self;
        assert!(rows.end <= operands.left().size()[0] && columns.end <= operands.columns().len());
        let (first, lanes, scale) =
            (operands.columns().start + columns.start, S::F32_LANES, operands.scale());
        let biases = operands.biases(first);
        for row in 0..rows.len() {
            let (sums, sink) = (&sums[row * pitch..], operands.sink(rows.start + row, first));
            for vector in 0..columns.len().div_ceil(lanes) {
                let at = vector * lanes;
                let bias = if biases.is_empty() { F32s::zero(simd) } else { F32s::load(simd, &biases[at..]) };
                let sum = F32s::load(simd, &sums[at..]).mul_add(scale, bias);
                // SAFETY: the output has this row, and these columns.
                unsafe { sink.put(at as isize, sum, lanes.min(columns.len() - at)) };
            }
        }
    }
}
