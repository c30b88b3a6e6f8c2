//! The sum of two quantised tensors.

use kernlet_kernels::int8::Addition;

use super::quantization::{check_output_scale, check_scale, clamp_of};
use super::{Byte, Input, Output, QuantizedMut, QuantizedRef};
use crate::error::Named;
use crate::ops::Activation;
use crate::ops::elementwise::check_shapes;
use crate::tensor::Walk;
use crate::{Context, Result};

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
    run(cx, [a.into(), b.into()], activation, output.into()).named("int8::add")
}

fn run(cx: &mut Context, [a, b]: [Input<'_>; 2], activation: Activation, output: Output<'_>) -> Result<()> {
    let inputs = [a.tensor, b.tensor];
    check_shapes(&inputs, &output.tensor)?;
    check_scale("a", a.quantization.scale)?;
    check_scale("b", b.quantization.scale)?;
    check_output_scale(output.quantization.scale)?;
    let clamp = clamp_of(activation.checked()?)?;
    if output.tensor.shape().elements() == 0 {
        return Ok(());
    }
    let (target, addition) =
        (cx.kernel_target(), Addition::new([a.quantization, b.quantization], output.quantization, clamp));
    Walk::new(&output.tensor, &inputs, None).for_each(cx, Addition::cycles(target), 0, |size, grids, _| {
        // SAFETY: each task has its own part of the output, which is borrowed exclusively.
        unsafe { addition.run(target, size, [grids[1], grids[2]], grids[0]) }
    })
}
