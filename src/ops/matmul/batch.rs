//! Running a batch of matrix products, for [`MatMul`](super::MatMul) and [`Linear`](crate::ops::Linear).

use kernlet_kernels::base::{Addend, Fusion};
use kernlet_kernels::matmul::{MatmulPlan, MatmulTask, Right, WeightLayout};

use crate::schedule::Split;
use crate::selected::Selected;
use crate::tensor::{AnyMut, AnyRef, AnyView, Batch, Fold, Images};
use crate::{Context, Layout, Result};

/// The right operand.
#[derive(Clone, Copy)]
pub(in crate::ops) enum Factor<'a, Tensor = AnyRef<'a>> {
    /// A matrix for each of the left operand's, and a scale.
    Matrices(Tensor, f32),
    Weights(&'a WeightLayout, &'a [u8]),
}

/// `output = left * right + addend`, and what is fused after that. Its tensors end in the two axes of a matrix, and their
/// batches broadcast to the output's.
#[derive(Clone, Copy)]
pub(in crate::ops) struct Multiplication<'a> {
    pub left: AnyRef<'a>,
    pub right: Factor<'a>,
    pub addend: Addend<AnyRef<'a>>,
    pub fusion: Fusion<'a>,
}

impl<'a> Multiplication<'a> {
    /// `output` is not empty.
    pub fn run(&self, cx: &mut Context, mut output: AnyMut<'_>) -> Result<()> {
        // Axes of length 1 drop out, two others fit a batch of images, and the rest are loops.
        let shape = *output.shape();
        let mut long = (2..shape.len()).filter(|&back| len_at(&shape, back) > 1);
        let axes = [long.next(), long.next()];
        let Some(back) = long.next() else { return self.run_images(cx, axes, output) };
        (0..len_at(&shape, back)).try_for_each(|at| {
            let (right, addend) = self.others(|tensor| one_of(tensor, back, at))?;
            let part = Self { left: one_of(self.left, back, at)?, right, addend, ..*self };
            part.run(cx, one_of(output.reborrow(), back, at)?)
        })
    }

    /// The right operand and the addend, with each tensor transformed.
    #[inline]
    fn others<T>(&self, transform: impl Fn(AnyRef<'a>) -> Result<T>) -> Result<(Factor<'a, T>, Addend<T>)> {
        let right = match self.right {
            Factor::Matrices(tensor, scale) => Factor::Matrices(transform(tensor)?, scale),
            Factor::Weights(layout, packed) => Factor::Weights(layout, packed),
        };
        let addend = match self.addend {
            Addend::None => Addend::None,
            Addend::Output => Addend::Output,
            Addend::Tensor(tensor) => Addend::Tensor(transform(tensor)?),
        };
        Ok((right, addend))
    }

    /// The batch is long on no other than the `axes`, which count from the last, the inner one first.
    fn run_images(&self, cx: &mut Context, axes: [Option<usize>; 2], output: AnyMut<'_>) -> Result<()> {
        let mut output = images(output, axes)?;
        let (count, height) = (output.count(), output.size()[0]);
        let operand = |tensor| Ok(images(tensor, axes)?.repeated_to(count, height));
        let (mut left, (mut right, mut addend)) = (operand(self.left)?, self.others(operand)?);
        // The plan comes first, so that no value depends on the batch or the strides.
        let plan = MatmulPlan::new(cx.kernel_target(), left.size()[1], right.of(0, 0..1));

        for fold in [Fold::RowsIntoColumns, Fold::BatchIntoRows, Fold::RowsIntoColumns] {
            fold.apply(&mut left, &mut output, &mut addend, || right.follow(fold));
        }

        let split = Split::new(cx, &output, plan.grain(), |size| plan.cycles(size));
        let call = plan.call((left.get(0), right.of(0, 0..1)), output.get(0), split.largest(), self.fusion);
        cx.record(Selected::Matmul(call.kernel));
        split.run(cx, &mut output, plan.scratch_bytes(&call), |block, output, scratch| {
            let task = MatmulTask {
                left: left.get(block.image).crop(block.rows.clone(), block.columns.clone()),
                right: right.of(block.image, block.rows.clone()),
                addend: addend.map(|addend| block.of(addend)),
                output,
                first_column: block.channels.start,
            };
            plan.run(&call, task, scratch);
        })
    }
}

impl Factor<'_, Images<'_>> {
    /// What kernels take for some `matrices` of an image.
    #[inline]
    fn of(&self, image: usize, matrices: std::ops::Range<usize>) -> Right<'_> {
        match *self {
            Self::Matrices(ref all, scale) => {
                Right::Matrices(all.get(image).crop(matrices, 0..all.size()[1]), scale)
            }
            Self::Weights(layout, packed) => Right::Weights(layout, packed),
        }
    }

    /// Adapts to a fold of the other tensors, if it can. Matrices that share their right operand become one.
    #[inline]
    fn follow(&mut self, fold: Fold) -> bool {
        let Self::Matrices(all, _) = self else { return true };
        if fold == Fold::RowsIntoColumns {
            return all.drop_repeated_rows();
        }
        all.can_fold(fold).then(|| all.fold(fold)).is_some()
    }
}

/// The length of the axis that is `back` before the last, which is 1 if there is none.
#[inline]
pub(in crate::ops) fn len_at(shape: &[usize], back: usize) -> usize {
    shape.iter().rev().nth(back).map_or(1, |&len| len)
}

/// What a tensor broadcasts to index `at` of that axis.
pub(in crate::ops) fn one_of<Borrow>(
    tensor: AnyView<Borrow>,
    back: usize,
    at: usize,
) -> Result<AnyView<Borrow>> {
    let rank = tensor.shape().len();
    if len_at(tensor.shape(), back) == 1 { Ok(tensor) } else { tensor.narrow(rank - 1 - back, at..at + 1) }
}

#[inline]
pub(in crate::ops) fn images<Borrow>(
    tensor: AnyView<Borrow>,
    [inner, outer]: [Option<usize>; 2],
) -> Result<Batch<Borrow>> {
    let dims @ [count, height, rows, columns] =
        [outer, inner, Some(1), Some(0)].map(|back| back.map_or(1, |back| len_at(tensor.shape(), back)));
    Batch::new("a matrix", tensor.reshape(&dims)?, Layout::Nhwc, [count, columns, height, rows])
}
