//! Checking a linear layer's call, and cutting it into tasks.

use kernlet_kernels::base::{Activation, Addend, Axis, Window};
use kernlet_kernels::int8::{LinearKernel, Rescaling, Staging, Task};

use super::weights::Weights;
use crate::error::ensure;
use crate::ops::int8::{Input, Output};
use crate::ops::linear::shape_for;
use crate::ops::matmul::batch::{images, len_at, one_of};
use crate::schedule::Split;
use crate::selected::Selected;
use crate::tensor::{AnyMut, AnyRef, Fold};
use crate::{Context, Result, Shape};

pub(super) struct Layer {
    pub weights: Weights,
    pub activation: Activation,
    pub has_integer_bias: bool,
}

impl Layer {
    pub fn output_shape(&self, input: &[usize]) -> Result<Shape> {
        shape_for(self.weights.plan.size(), input)
    }

    pub fn run(
        &self,
        cx: &mut Context,
        input: Input<'_>,
        residual: Option<Input<'_>>,
        output: Output<'_>,
    ) -> Result<()> {
        let (shape, expected) = (output.tensor.shape(), self.output_shape(input.tensor.shape())?);
        ensure!(*shape == expected, Shape, "output has shape {shape:?}, but must have {expected:?}");
        if input.tensor.dtype().is_float() {
            self.check_takes_floats(&output)?;
        }
        let has_float_bias = self.weights.values().parameters.float_bias.is_some();
        let rescaling = output.rescaling(&input, residual.as_ref(), self.activation, has_float_bias)?;
        if expected.elements() == 0 {
            return Ok(());
        }
        let (mut input, mut output) = (input.tensor, output.tensor);
        let mut residual = residual.map(|residual| residual.tensor);
        if expected.len() != 2
            && input.is_contiguous()
            && output.is_contiguous()
            && residual.is_none_or(|own| own.is_contiguous())
        {
            let [inputs, outputs] = self.weights.plan.size();
            let rows = expected[..expected.len() - 1].iter().product();
            (input, output) = (input.reshape(&[rows, inputs])?, output.reshape(&[rows, outputs])?);
            residual = residual.map(|residual| residual.reshape(&[rows, outputs])).transpose()?;
        }
        self.run_batch(cx, &rescaling, (input, residual), output)
    }

    fn check_takes_floats(&self, output: &Output<'_>) -> Result<()> {
        let (dtype, [inputs, _]) = (output.tensor.dtype(), self.weights.plan.size());
        ensure!(dtype.is_float(), Argument, "an input of floats needs an output of floats, not of {dtype:?}");
        ensure!(
            !self.has_integer_bias,
            Argument,
            "a bias of i32 counts steps of a quantised input, so an input of floats needs `float_bias` instead"
        );
        ensure!(
            self.weights.sums_fit,
            Argument,
            "the sums over {inputs} input features could overflow an i32, so the layer takes no input of floats"
        );
        Ok(())
    }

    /// Axes of length 1 drop out, three others fit a batch of images, and the rest are loops.
    fn run_batch(
        &self,
        cx: &mut Context,
        rescaling: &Rescaling,
        (input, residual): (AnyRef<'_>, Option<AnyRef<'_>>),
        mut output: AnyMut<'_>,
    ) -> Result<()> {
        let shape = *output.shape();
        let mut long = (2..shape.len()).filter(|&back| len_at(&shape, back) > 1);
        let axes = [long.next(), long.next()];
        let Some(back) = long.next() else {
            return self.run_images(cx, rescaling, axes, (input, residual), output);
        };
        (0..len_at(&shape, back)).try_for_each(|at| {
            let residual = residual.map(|residual| one_of(residual, back, at)).transpose()?;
            let inputs = (one_of(input, back, at)?, residual);
            self.run_batch(cx, rescaling, inputs, one_of(output.reborrow(), back, at)?)
        })
    }

    /// The batch is long on no other than the `axes`, which count from the last, the inner one first.
    fn run_images(
        &self,
        cx: &mut Context,
        rescaling: &Rescaling,
        axes: [Option<usize>; 2],
        (input, residual): (AnyRef<'_>, Option<AnyRef<'_>>),
        output: AnyMut<'_>,
    ) -> Result<()> {
        let (mut input, mut output) = (images(input, axes)?, images(output, axes)?);
        let mut residual = residual.map_or(Ok(Addend::None), |own| images(own, axes).map(Addend::Tensor))?;
        for fold in [Fold::RowsIntoColumns, Fold::BatchIntoRows, Fold::RowsIntoColumns] {
            fold.apply(&mut input, &mut output, &mut residual, || true);
        }
        let residual = if let Addend::Tensor(residual) = &residual { Some(residual) } else { None };

        let (plan, weights) = (&self.weights.plan, self.weights.values());
        let window = Window { y: Axis::POINT, x: Axis::POINT };
        let split = Split::new(cx, &output, [1, 1, plan.grain()], |size| plan.cycles(size));
        let first = ([input.get(0), output.get(0)], residual.map(|residual| residual.get(0)));
        let staging = Staging::new(plan.target(), &window, first, split.largest(), plan.fewest_rows());
        let scratch_bytes = plan.scratch_bytes(staging.largest()).saturating_add(staging.scratch_bytes());
        cx.record(Selected::Int8Linear(LinearKernel::select(staging.largest()[1])));
        split.run(cx, &mut output, scratch_bytes, |block, output, scratch| {
            let input = input.get(block.image).crop(block.rows.clone(), block.columns.clone());
            let residual = residual.map(|residual| block.of(residual));
            let task = Task { input, window, residual, output, first_channel: block.channels.start };
            staging.run(task, scratch, &|task, scratch| plan.run(weights, rescaling, task, scratch));
        })
    }
}
