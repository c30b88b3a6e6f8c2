//! The one way into every kernel of matrix products.

use super::matrix::Matrix;
use super::operands::{Operands, Right};
use super::select::{Few, MatmulKernel, select};
use super::tiles::Blocks;
use super::{streamed, thin};
use crate::base::Arrangement::Interleaved;
use crate::base::tuning::matmul::finished_piece;
use crate::base::{Addend, DType, Fusion, Image, ImageMut, ScaleShift, Scratch, even_part};
use crate::gemm::{Panels, ROW_GRAIN};
use crate::simd::Target;
use crate::stage::{Epilogue, Piece, Staging, Writer};

/// What the size of one product decides.
#[derive(Clone, Copy, Debug)]
pub struct MatmulPlan {
    target: Target,
    depth: usize,
    panels: Panels,
    few: Option<Few>,
}

/// How the tasks of one call run.
#[derive(Clone, Copy, Debug)]
pub struct MatmulCall<'a> {
    /// The selected kernel.
    pub kernel: MatmulKernel,
    staging: Staging,
    scale_shift: Option<ScaleShift<'a>>,
    blocks: Blocks,
    /// Whether a kernel cannot read the left operand where it lies.
    copies_left: bool,
}

/// A block of the output, and its operands.
pub struct MatmulTask<'a> {
    /// The block's matrices and rows.
    pub left: Image<'a>,
    /// The block's matrices.
    pub right: Right<'a>,
    /// Of the block's size.
    pub addend: Addend<Image<'a>>,
    /// The block.
    pub output: ImageMut<'a>,
    /// The block's first column: a multiple of the plan's grain.
    pub first_column: usize,
}

impl MatmulPlan {
    /// For left matrices of `rows`. A call may join several, and gives the same values.
    /// Packed weights bring their own target.
    #[inline]
    pub fn new(target: Target, rows: usize, right: Right<'_>) -> Self {
        let (target, depth, panels) = match right {
            Right::Matrices(image, _) => {
                (target, image.width(), Panels::new([1, image.channels()], target, false))
            }
            Right::Weights(layout, _) => (layout.target(), layout.size()[0], layout.panels()),
        };
        Self { target, depth, panels, few: Few::of(rows, right) }
    }

    /// The matrices, rows and columns at whose multiples a task may start.
    #[inline]
    pub fn grain(&self) -> [usize; 3] {
        [1, ROW_GRAIN, self.panels.grain()]
    }

    /// Roughly the time for a task whose output has the given size.
    pub fn cycles(&self, size: [usize; 3]) -> f32 {
        let [matrices, rows, columns] = size.map(|len| len as f32);
        let per_step = rows * columns / (2 * self.target.lanes()) as f32 + (rows + columns) / 4.0;
        matrices * (self.depth as f32 * per_step + rows * columns / 4.0)
    }

    /// Prepares a call on operands like these, in tasks with outputs of at most `largest`.
    #[inline]
    pub fn call<'a>(
        &self,
        (left, right): (Image<'_>, Right<'_>),
        output: Image<'_>,
        largest: [usize; 3],
        fusion: Fusion<'a>,
    ) -> MatmulCall<'a> {
        assert!(!fusion.activates_input());
        let writer =
            Writer { reaches_output: output.is_interleaved_f32(), arrangement: Interleaved, adds: true };
        let epilogue = Epilogue::new(self.target, writer, output.dtype(), true, fusion);
        let [_, mut rows, mut columns] = largest;
        let copies_left = !(left.dtype() == DType::F32 && Matrix::of(left, 0).lies_in_rows());
        let blocks = Blocks::new(self.target, [rows, self.depth, columns], self.panels.grain(), copies_left);
        if !epilogue.is_idle() {
            let room = finished_piece(self.target.caches());
            columns = columns.min(even_part(columns, (room / rows).max(256), self.panels.grain()));
            rows = rows.min(even_part(rows, room / columns, ROW_GRAIN));
        }
        MatmulCall {
            kernel: select(self.few, rows, left, right),
            staging: Staging { piece: [1, rows, columns], epilogue },
            scale_shift: fusion.scale_shift,
            blocks,
            copies_left,
        }
    }

    /// The scratch that [`Self::run`] needs. Saturates.
    #[inline]
    pub fn scratch_bytes(&self, call: &MatmulCall<'_>) -> usize {
        let kernel = match call.kernel {
            MatmulKernel::Tiles => call.blocks.scratch_bytes(),
            MatmulKernel::Streamed => streamed::scratch_bytes(self.depth, call.copies_left),
            kernel => thin::scratch_bytes(kernel, self.depth),
        };
        kernel.saturating_add(call.staging.scratch_bytes())
    }

    /// Multiplies. Panics if the arguments do not fit the plan.
    pub fn run(&self, call: &MatmulCall<'_>, task: MatmulTask<'_>, scratch: Scratch<'_>) {
        let MatmulTask { left, right, addend, output, first_column } = task;
        assert!(left.channels() == self.depth);
        let scale_shift =
            call.scale_shift.map(|all| all.select(first_column..first_column + output.channels()));
        call.staging.run(output, addend, scale_shift, scratch, &mut |piece, scratch| {
            let Piece { origin: [index, top, column], mut output, addend, clamp } = piece;
            let left = Matrix::of(left, index).part(top..top + output.width(), 0..self.depth);
            let operands =
                Operands::new(left, (right, index), first_column + column, (&mut output, addend, clamp));
            match (self.few, call.kernel) {
                (Some(few), kernel) => thin::run(self.target, (kernel, few), &operands, scratch),
                (_, MatmulKernel::Streamed) => streamed::run(&operands, call.copies_left, scratch),
                _ => call.blocks.run(self.target, self.panels, &operands, scratch),
            }
        });
    }
}
