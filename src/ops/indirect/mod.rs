//! Pooling and depthwise convolution over an indirection [`Table`].
//!
//! A *row* is one pixel's channels. For each output row, the table names the input row under each
//! tap, or marks the tap as padding. That serves what a sliding window cannot describe, such as a
//! ring buffer or an irregular neighbourhood. For a plain window, [`Pool2d`](super::Pool2d) and
//! [`Conv2d`](super::Conv2d) are faster.
//!
//! The input and the output each have one of these shapes, with the same batch and channels:
//!
//! | Shape | Rows |
//! |---|---|
//! | `[rows, channels]` | A batch of one |
//! | `[batch, rows, channels]` | Every item is read through the same table |
//! | `[batch, height, width, channels]` | Pixel `(y, x)` is row `y * width + x` |
//!
//! Any strides work, and adjacent channels are fast. For an output pixel stride, pass a
//! [channel range](crate::TensorMut::narrow) of a wider tensor. Taps are combined in the table's
//! order, in f32, and NaN propagates.
//!
//! ```
//! use kernlet::ops::Activation;
//! use kernlet::ops::indirect::{self, Table};
//! use kernlet::{Context, Tensor};
//!
//! // Three input rows. The first output reads rows 2 and 0, and the second row 1 alone.
//! let table = Table::new(3, 2, &[Some(2), Some(0), Some(1), None])?;
//! let input = Tensor::from_slice(&[1.0f32, 10.0, 2.0, 20.0, 5.0, 50.0], &[3, 2])?;
//! let mut output = Tensor::zeros(&[2, 2])?;
//!
//! let (mut cx, multipliers) = (Context::new(), table.mean_multipliers());
//! indirect::average_pool(&mut cx, &table, &multipliers, &input, &mut output, Activation::none())?;
//! assert_eq!(output.as_slice(), [3.0, 30.0, 2.0, 20.0]);
//! # Ok::<(), kernlet::Error>(())
//! ```

mod table;
mod weights;

use kernlet_kernels::base::Addend;
use kernlet_kernels::sliding::{IndirectFormula, IndirectPlan};
use kernlet_kernels::stage::ChannelwiseTask;

pub use self::table::{Table, TableBuilder};
pub use self::weights::DepthwiseWeights;
use super::Activation;
use crate::error::{Named, ensure};
use crate::schedule::Split;
use crate::tensor::{AnyMut, AnyRef, AnyView, Images, ImagesMut};
use crate::{Context, Float, Layout, Result, TensorMut, TensorRef};

/// `output = activation(the maximum of the taps)`. An output of padding alone is -inf.
///
/// # Errors
/// If the shapes do not fit [the table and each other](self), if a clamp has a NaN bound, or if
/// scratch cannot be had.
pub fn max_pool<'x, 'y, T: Float>(
    cx: &mut Context,
    table: &Table,
    input: impl Into<TensorRef<'x, T>>,
    output: impl Into<TensorMut<'y, T>>,
    activation: Activation,
) -> Result<()> {
    run(cx, table, IndirectFormula::Max, input.into().any(), output.into().any(), activation)
        .named("indirect::max_pool")
}

/// `output = activation(multiplier * the sum of the taps)`, with padding as zero.
///
/// `multipliers` holds one value for all output rows, such as `[1.0 / 9.0]`, or one for each, such
/// as [`Table::mean_multipliers`].
///
/// # Errors
/// Those of [`max_pool`], or if `multipliers` has another length.
pub fn average_pool<'x, 'y, T: Float>(
    cx: &mut Context,
    table: &Table,
    multipliers: &[f32],
    input: impl Into<TensorRef<'x, T>>,
    output: impl Into<TensorMut<'y, T>>,
    activation: Activation,
) -> Result<()> {
    let (given, outputs) = (multipliers.len(), table.output_rows());
    ensure!(
        given == 1 || given == outputs,
        Shape,
        "indirect::average_pool: there are {given} multipliers, but the table needs 1 or {outputs}"
    );
    run(cx, table, IndirectFormula::Average(multipliers), input.into().any(), output.into().any(), activation)
        .named("indirect::average_pool")
}

/// `output = activation(bias + the sum of each tap times its weight)`, with padding as zero.
///
/// `examples/ring_buffer.rs` streams a causal convolution with it.
///
/// ```
/// use kernlet::ops::indirect::{self, DepthwiseWeights, Table};
/// use kernlet::ops::{Activation, Padding};
/// use kernlet::{Context, Tensor, TensorRef};
///
/// let table = Table::window([1, 2]).padding(Padding::explicit([0, 1, 0, 0])).build([1, 3])?;
/// let weights = DepthwiseWeights::with_bias(TensorRef::new(&[-1.0f32, 1.0], &[1, 2])?, &[0.5f32])?;
/// let input = Tensor::from_slice(&[1.0f32, 4.0, 9.0], &[3, 1])?;
/// let mut output = Tensor::zeros(&[3, 1])?;
/// indirect::depthwise(&mut Context::new(), &table, &weights, &input, &mut output, Activation::relu())?;
/// assert_eq!(output.as_slice(), [1.5, 3.5, 5.5]);
/// # Ok::<(), kernlet::Error>(())
/// ```
///
/// # Errors
/// Those of [`max_pool`], or if the weights have other taps than the table or other channels than
/// the input.
pub fn depthwise<'x, 'y, T: Float>(
    cx: &mut Context,
    table: &Table,
    weights: &DepthwiseWeights,
    input: impl Into<TensorRef<'x, T>>,
    output: impl Into<TensorMut<'y, T>>,
    activation: Activation,
) -> Result<()> {
    let (input, output) = (input.into().any(), output.into().any());
    (weights.packed_for(table, input.shape()))
        .and_then(|weights| run(cx, table, IndirectFormula::Depthwise(weights), input, output, activation))
        .named("indirect::depthwise")
}

fn run(
    cx: &mut Context,
    table: &Table,
    formula: IndirectFormula<'_>,
    input: AnyRef<'_>,
    output: AnyMut<'_>,
    activation: Activation,
) -> Result<()> {
    let activation = activation.checked()?;
    let shapes = [*input.shape(), *output.shape()];
    let (input, input_dims) = as_nhwc("input", input, table.input_rows())?;
    let (output, output_dims) = as_nhwc("output", output, table.output_rows())?;
    ensure!(
        input_dims[..2] == output_dims[..2],
        Shape,
        "input of shape {:?} and output of shape {:?} differ in batch or channels",
        shapes[0],
        shapes[1]
    );
    let input = Images::new("input", input, Layout::Nhwc, input_dims)?;
    let mut output = ImagesMut::new("output", output, Layout::Nhwc, output_dims)?;
    if output.is_empty() {
        return Ok(());
    }
    let images = [input.get(0), output.get(0)];
    let plan = IndirectPlan::new(cx.kernel_target(), table.entries(), formula, images, activation);
    let split = Split::new(cx, &output, IndirectPlan::GRAIN, |size| plan.cycles(size));
    split.run(cx, &mut output, plan.scratch_bytes(), |block, output, scratch| {
        let origin = [block.rows.start, block.columns.start, block.channels.start];
        let task = ChannelwiseTask { input: input.get(block.image), addend: Addend::None, output, origin };
        plan.run(task, scratch);
    })
}

/// The argument `name` with four axes, and its batch, channels, height and width.
fn as_nhwc<B>(name: &str, tensor: AnyView<B>, rows: usize) -> Result<(AnyView<B>, [usize; 4])> {
    let shape = *tensor.shape();
    let nhwc @ [batch, height, width, channels] = match *shape {
        [rows, channels] => [1, 1, rows, channels],
        [batch, rows, channels] => [batch, 1, rows, channels],
        [batch, height, width, channels] => [batch, height, width, channels],
        _ => {
            let message = format_args!("{name} has shape {shape:?}, but needs 2 to 4 axes, channels last");
            return Err(crate::Error::new(crate::ErrorKind::Shape, message));
        }
    };
    let given = height.saturating_mul(width);
    ensure!(given == rows, Shape, "{name} of shape {shape:?} has {given} rows, but the table has {rows}");
    let tensor = if shape.len() == 4 { tensor } else { tensor.reshape(&nhwc)? };
    Ok((tensor, [batch, channels, height, width]))
}
