//! Sums, products and tables of bytes.

use kernlet_kernels::int8::{Bytewise, Operands};

use super::quantization::{check_output_scale, check_scale, clamp_of};
use super::{Byte, Input, Output, QuantizedMut, QuantizedRef};
use crate::error::Named;
use crate::ops::Activation;
use crate::ops::elementwise::check_shapes;
use crate::tensor::{AnyMut, AnyRef, Walk};
use crate::{Context, Result, TensorMut, TensorRef};

/// `output = activation(a + b)` on the numbers that the bytes stand for, with NumPy's broadcasting.
///
/// Each input is scaled to the output's steps in `f32`, and their sum is rounded once.
///
/// ```
/// use kernlet::Context;
/// use kernlet::ops::Activation;
/// use kernlet::ops::int8::{self, Quantization};
///
/// // relu([-4, 0, 4] + 1), in steps of 0.25.
/// let a = Quantization::new(0.5, 128u8).view(&[120, 128, 136]);
/// let b = Quantization::new(1.0, 0u8).view(&[1]);
/// let mut sums = [0; 3];
/// int8::add(&mut Context::new(), a, b, Activation::relu(), Quantization::new(0.25, 10).view_mut(&mut sums))?;
/// assert_eq!(sums, [10, 14, 30]);
/// # Ok::<(), kernlet::Error>(())
/// ```
///
/// # Errors
/// If the inputs do not broadcast to the output's shape, if a scale is negative or not finite, if the output's
/// is 0, or if the activation is not a clamp or has a NaN bound.
pub fn add<T: Byte>(
    cx: &mut Context,
    a: QuantizedRef<'_, T>,
    b: QuantizedRef<'_, T>,
    activation: Activation,
    output: QuantizedMut<'_, T>,
) -> Result<()> {
    combine(cx, Bytewise::Sum, [a.into(), b.into()], activation, output.into()).named("int8::add")
}

/// `output = activation(a * b)` on the numbers that the bytes stand for, with NumPy's broadcasting.
///
/// The product of the bytes is exact. It is scaled to the output's steps in `f32`, and rounded once.
///
/// # Errors
/// As [`add`].
pub fn mul<T: Byte>(
    cx: &mut Context,
    a: QuantizedRef<'_, T>,
    b: QuantizedRef<'_, T>,
    activation: Activation,
    output: QuantizedMut<'_, T>,
) -> Result<()> {
    combine(cx, Bytewise::Product, [a.into(), b.into()], activation, output.into()).named("int8::mul")
}

/// `output = table[input as u8]`. Any function of one quantised tensor is such a table.
///
/// ```
/// use kernlet::Context;
/// use kernlet::ops::int8;
///
/// let magnitudes = std::array::from_fn(|bits| (bits as i8).unsigned_abs());
/// let mut output = [0; 3];
/// int8::lookup(&mut Context::new(), &[-128i8, -3, 5], &magnitudes, &mut output)?;
/// assert_eq!(output, [128, 3, 5]);
/// # Ok::<(), kernlet::Error>(())
/// ```
///
/// # Errors
/// If the shapes differ.
pub fn lookup<'x, 'y, X: Byte, Y: Byte>(
    cx: &mut Context,
    input: impl Into<TensorRef<'x, X>>,
    table: &[Y; 256],
    output: impl Into<TensorMut<'y, Y>>,
) -> Result<()> {
    let (input, output) = (input.into().any(), output.into().any());
    check_shapes(&[input], &output)
        .and_then(|()| run(cx, Bytewise::Lookup(bytemuck::cast_ref(table)), [input; 2], output))
        .named("int8::lookup")
}

fn combine(
    cx: &mut Context,
    function: fn(Operands) -> Bytewise<'static>,
    [a, b]: [Input<'_>; 2],
    activation: Activation,
    output: Output<'_>,
) -> Result<()> {
    check_shapes(&[a.tensor, b.tensor], &output.tensor)?;
    check_scale("a", a.quantization.scale)?;
    check_scale("b", b.quantization.scale)?;
    check_output_scale(output.quantization.scale)?;
    let clamp = clamp_of(activation.checked()?)?;
    let operands = Operands::new([a.quantization, b.quantization], output.quantization, clamp);
    run(cx, function(operands), [a.tensor, b.tensor], output.tensor)
}

/// The `inputs` broadcast to the `output`.
fn run(cx: &mut Context, function: Bytewise<'_>, inputs: [AnyRef<'_>; 2], output: AnyMut<'_>) -> Result<()> {
    if output.shape().elements() == 0 {
        return Ok(());
    }
    let target = cx.kernel_target();
    Walk::new(&output, &inputs, None).for_each(cx, Bytewise::cycles(target), 0, |size, grids, _| {
        // SAFETY: each task has its own part of the output, which is borrowed exclusively.
        unsafe { function.run(target, size, [grids[1], grids[2]], grids[0]) }
    })
}
