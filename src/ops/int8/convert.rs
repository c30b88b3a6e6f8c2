//! Between floats and the bytes that stand for them.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use kernlet_kernels as kernels;
use kernlet_kernels::base::DType;

use super::quantization::{check_output_scale, check_scale};
use super::{Byte, Quantization, QuantizedMut, QuantizedRef};
use crate::error::{Named, ensure};
use crate::tensor::{AnyMut, AnyRef, MAX_RANK, Walk};
use crate::{Context, Float, Result, TensorMut, TensorRef};

/// The rough time for one element, to convert it and to find the range.
const CONVERSION_CYCLES: f32 = 0.3;
const RANGE_CYCLES: f32 = 0.15;

/// Writes `round(x / scale) + zero_point`, as ONNX's `QuantizeLinear` does. The `f32` quotient is rounded to
/// nearest even, the result saturates, and NaN gives the zero point.
///
/// The views may have any strides, so the same call can turn an NCHW image into channels-last bytes.
///
/// ```
/// use kernlet::Context;
/// use kernlet::ops::int8::{self, Quantization};
///
/// let (mut cx, quantization) = (Context::new(), Quantization::new(0.5, 10u8));
/// let (mut bytes, mut floats) = ([0; 3], [0.0f32; 3]);
/// int8::quantize(&mut cx, &[-1.0f32, 1.25, 1e3], quantization.view_mut(&mut bytes))?;
/// assert_eq!(bytes, [8, 12, 255]);
/// int8::dequantize(&mut cx, quantization.view(&bytes), &mut floats)?;
/// assert_eq!(floats, [-1.0, 1.0, 122.5]);
/// # Ok::<(), kernlet::Error>(())
/// ```
///
/// # Errors
/// If the shapes differ, or the scale is not finite and above 0.
pub fn quantize<'x, F: Float, T: Byte>(
    cx: &mut Context,
    input: impl Into<TensorRef<'x, F>>,
    output: QuantizedMut<'_, T>,
) -> Result<()> {
    let (scale, zero_point) = (output.quantization.scale(), output.quantization.zero_point());
    per_tensor(cx, input.into().any(), scale, TensorRef::scalar(&zero_point).any(), output.tensor.any())
        .named("int8::quantize")
}

/// Writes `(q - zero_point) * scale`, as ONNX's `DequantizeLinear` does. It is computed in `f32`.
///
/// # Errors
/// If the shapes differ, or the scale is negative or not finite.
pub fn dequantize<'y, T: Byte, F: Float>(
    cx: &mut Context,
    input: QuantizedRef<'_, T>,
    output: impl Into<TensorMut<'y, F>>,
) -> Result<()> {
    let (scale, zero_point) = (input.quantization.scale(), input.quantization.zero_point());
    per_tensor(cx, input.tensor.any(), scale, TensorRef::scalar(&zero_point).any(), output.into().any())
        .named("int8::dequantize")
}

/// [`quantize`] with a scale and a zero point for each place along `axis`.
///
/// # Errors
/// - Those of [`quantize`].
/// - If the input lacks `axis`, or `scales` or `zero_points` has another length than it.
pub fn quantize_per_axis<'x, 'y, F: Float, T: Byte>(
    cx: &mut Context,
    input: impl Into<TensorRef<'x, F>>,
    axis: usize,
    scales: &[f32],
    zero_points: &[T],
    output: impl Into<TensorMut<'y, T>>,
) -> Result<()> {
    per_axis(cx, input.into().any(), axis, scales, TensorRef::from(zero_points).any(), output.into().any())
        .named("int8::quantize_per_axis")
}

/// [`dequantize`] with a scale and a zero point for each place along `axis`.
///
/// # Errors
/// - Those of [`dequantize`].
/// - If the input lacks `axis`, or `scales` or `zero_points` has another length than it.
pub fn dequantize_per_axis<'x, 'y, T: Byte, F: Float>(
    cx: &mut Context,
    input: impl Into<TensorRef<'x, T>>,
    axis: usize,
    scales: &[f32],
    zero_points: &[T],
    output: impl Into<TensorMut<'y, F>>,
) -> Result<()> {
    per_axis(cx, input.into().any(), axis, scales, TensorRef::from(zero_points).any(), output.into().any())
        .named("int8::dequantize_per_axis")
}

/// [`quantize`] over the range of 0 and the input's own values, as ONNX's `DynamicQuantizeLinear` does. Returns
/// what the bytes stand for: a scale of `(max - min) / 255`, and a zero point of `round(-min / scale)`.
///
/// NaN does not count towards the range. An input that has only zeros, or is empty, gets a scale of 1.
///
/// # Errors
/// If the shapes differ, or the input holds an infinity, which no scale can reach.
pub fn quantize_dynamic<'x, 'y, F: Float>(
    cx: &mut Context,
    input: impl Into<TensorRef<'x, F>>,
    output: impl Into<TensorMut<'y, u8>>,
) -> Result<Quantization<u8>> {
    dynamic(cx, input.into().any(), output.into().any()).named("int8::quantize_dynamic")
}

/// [`convert`](crate::ops::convert) between two types, of which one at least is a byte.
pub(crate) fn convert_bytes(cx: &mut Context, input: AnyRef<'_>, output: AnyMut<'_>) -> Result<()> {
    let is_signed = [input.dtype(), output.dtype()].contains(&DType::I8);
    let zero = if is_signed { TensorRef::scalar(&0i8).any() } else { TensorRef::scalar(&0u8).any() };
    per_tensor(cx, input, 1.0, zero, output).named("convert")
}

fn per_tensor(
    cx: &mut Context,
    input: AnyRef<'_>,
    scale: f32,
    zero_point: AnyRef<'_>,
    output: AnyMut<'_>,
) -> Result<()> {
    check(&input, &[scale], &output)?;
    run(cx, [input, TensorRef::scalar(&scale).any(), zero_point], output)
}

fn per_axis(
    cx: &mut Context,
    input: AnyRef<'_>,
    axis: usize,
    scales: &[f32],
    zero_points: AnyRef<'_>,
    output: AnyMut<'_>,
) -> Result<()> {
    let shape = *input.shape();
    ensure!(axis < shape.len(), Shape, "the input has shape {shape:?}, which has no axis {axis}");
    for (name, len) in [("scales", scales.len()), ("zero_points", zero_points.shape().elements())] {
        ensure!(
            len == shape[axis],
            Shape,
            "{name} has {len} values, but needs one for each place along axis {axis} of shape {shape:?}"
        );
    }
    check(&input, scales, &output)?;
    let mut dims = [1; MAX_RANK];
    dims[0] = shape[axis];
    let dims = &dims[..shape.len() - axis];
    run(cx, [input, TensorRef::new(scales, dims)?.any(), zero_points.reshape(dims)?], output)
}

fn dynamic(cx: &mut Context, input: AnyRef<'_>, output: AnyMut<'_>) -> Result<Quantization<u8>> {
    check(&input, &[], &output)?;
    let [min, max] = range(cx, input)?;
    ensure!(
        min.is_finite() && max.is_finite(),
        Argument,
        "the input ranges from {min} to {max}, but must be finite"
    );
    let scale = match max - min {
        0.0 => 1.0,
        f32::INFINITY => max / 255.0 - min / 255.0,
        width => (width / 255.0).max(f32::from_bits(1)),
    };
    let zero_point = (-min / scale).round_ties_even() as u8;
    per_tensor(cx, input, scale, TensorRef::scalar(&zero_point).any(), output)?;
    Ok(Quantization::new(scale, zero_point))
}

/// The least and the greatest of 0 and the numbers of `input`.
fn range(cx: &mut Context, input: AnyRef<'_>) -> Result<[f32; 2]> {
    // The bits of magnitudes have the order of their numbers.
    let (target, magnitudes) = (cx.kernel_target(), [AtomicU32::new(0), AtomicU32::new(0)]);
    if input.shape().elements() > 0 {
        // SAFETY: a walk only computes addresses, and nothing is written through them.
        let walk = Walk::new(&unsafe { input.alias() }, &[], None);
        walk.for_each(cx, RANGE_CYCLES, 0, |size, grids, _| {
            // SAFETY: the grid is a part of the input.
            let bounds = unsafe { kernels::int8::range(target, size, grids[0]) };
            for (magnitude, bound) in magnitudes.iter().zip(bounds) {
                magnitude.fetch_max(bound.abs().to_bits(), Relaxed);
            }
        })?;
    }
    let [below, above] = magnitudes.map(|bits| f32::from_bits(bits.into_inner()));
    Ok([-below, above])
}

fn check(input: &AnyRef<'_>, scales: &[f32], output: &AnyMut<'_>) -> Result<()> {
    let (shape, wanted) = (output.shape(), input.shape());
    ensure!(shape == wanted, Shape, "the output has shape {shape:?}, but the input has {wanted:?}");
    // This loop has no exit, so it runs in vectors.
    if scales.iter().fold(true, |all, &scale| all & (scale > 0.0) & scale.is_finite()) {
        return Ok(());
    }
    match output.dtype().is_byte() {
        true => scales.iter().try_for_each(|&scale| check_output_scale(scale)),
        false => scales.iter().try_for_each(|&scale| check_scale("input", scale)),
    }
}

/// The `inputs` are the tensor, which has the output's shape, and scales and zero points that broadcast to it.
fn run(cx: &mut Context, inputs: [AnyRef<'_>; 3], output: AnyMut<'_>) -> Result<()> {
    if output.shape().elements() == 0 {
        return Ok(());
    }
    let target = cx.kernel_target();
    Walk::new(&output, &inputs, None).for_each(cx, CONVERSION_CYCLES, 0, |size, grids, _| {
        // SAFETY: each task has its own part of the output, which is borrowed exclusively.
        unsafe { kernels::int8::convert(target, size, grids) }
    })
}
