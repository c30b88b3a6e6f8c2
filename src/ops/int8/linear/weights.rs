//! Quantising and packing a linear layer's weights.

use kernlet_kernels::base::DType;
use kernlet_kernels::int8::{LinearPlan, LinearWeights, are_small, favours_small_weights, quantize_weights};
use kernlet_kernels::simd::Target;

use crate::aligned::Aligned;
use crate::error::ensure;
use crate::ops::elementwise::copy_alone;
use crate::ops::int8::parameters::Parameters;
use crate::tensor::AnyRef;
use crate::{Item, Result, Tensor, TensorMut};

/// The rows that are read at a time. Transposed ones then take whole cache lines.
const SLAB_ROWS: usize = 64;

pub(super) struct Weights {
    pub plan: LinearPlan,
    /// Whether no input can make a sum of products overflow.
    pub sums_fit: bool,
    packed: Aligned<i8>,
    totals: Aligned<i32>,
    parameters: Parameters,
}

impl Weights {
    /// Packs a matrix of bytes that has at least one row.
    pub fn new(target: Target, weights: AnyRef<'_>, parameters: Parameters) -> Result<Self> {
        let (outputs, inputs) = (weights.shape()[0], weights.shape()[1]);
        let is_small = favours_small_weights(target)
            && in_slabs_of_bytes(target, weights, SLAB_ROWS, |_, rows, flip| are_small(rows, flip))?;
        let (plan, zero_points) =
            (LinearPlan::new(target, [inputs, outputs], is_small), parameters.values().zero_points);
        let (mut packed, mut totals) =
            (Aligned::zeros_in_huge_pages(plan.packed_len())?, Aligned::zeros(outputs)?);
        let mut sums_fit = true;
        in_slabs_of_bytes(target, weights, plan.grain(), |first, rows, flip| {
            sums_fit &= plan.pack(first, (rows, flip), zero_points, (&mut packed, &mut totals));
            true
        })?;
        Ok(Self { plan, sums_fit, packed, totals, parameters })
    }

    /// The form that kernels take.
    #[inline]
    pub fn values(&self) -> LinearWeights<'_> {
        LinearWeights { packed: &self.packed, totals: &self.totals, parameters: self.parameters.values() }
    }
}

/// The bytes for a matrix of floats, and the scale of each row.
pub(super) fn quantize(target: Target, weights: AnyRef<'_>) -> Result<(Tensor<i8>, Tensor<f32>)> {
    let (outputs, inputs) = (weights.shape()[0], weights.shape()[1]);
    let (mut bytes, mut scales) = (Tensor::zeros(&[outputs, inputs])?, Tensor::zeros(&[outputs])?);
    in_slabs(target, weights, SLAB_ROWS, |first, rows| {
        for (output, row) in (first..).zip(rows.chunks_exact(inputs)) {
            let scale = quantize_weights(target, row, &mut bytes.as_mut_slice()[output * inputs..][..inputs]);
            ensure!(scale.is_some(), Argument, "the weights of output {output} are not all finite");
            scales.as_mut_slice()[output] = scale.unwrap_or_default();
        }
        Ok(true)
    })?;
    Ok((bytes, scales))
}

/// [`in_slabs`] for bytes of either type, which are `i8` once they are xored with the last argument.
fn in_slabs_of_bytes(
    target: Target,
    matrix: AnyRef<'_>,
    rows: usize,
    mut visit: impl FnMut(usize, &[u8], u8) -> bool,
) -> Result<bool> {
    match matrix.dtype() {
        DType::U8 => in_slabs(target, matrix, rows, |first, rows| Ok(visit(first, rows, 0x80))),
        _ => in_slabs(target, matrix, rows, |first, rows: &[i8]| {
            Ok(visit(first, bytemuck::cast_slice(rows), 0))
        }),
    }
}

/// Visits contiguous copies of so many `rows` of a matrix at a time, each with the number of its first, for as long
/// as `visit` gives true. Returns whether it always did. An empty matrix has none.
fn in_slabs<T: Item>(
    target: Target,
    matrix: AnyRef<'_>,
    rows: usize,
    mut visit: impl FnMut(usize, &[T]) -> Result<bool>,
) -> Result<bool> {
    let (height, width) = (matrix.shape()[0], matrix.shape()[1]);
    let mut memory = Tensor::<T>::zeros(&[rows.min(height), width])?;
    for first in (0..if width == 0 { 0 } else { height }).step_by(rows) {
        let part = matrix.part(0, first..height.min(first + rows));
        let slab = &mut memory.as_mut_slice()[..part.shape().elements()];
        copy_alone(target, part, TensorMut::new(slab, part.shape())?.any());
        if !visit(first, slab)? {
            return Ok(false);
        }
    }
    Ok(true)
}
