//! Arithmetic on shapes and axes.

use smallvec::{SmallVec, smallvec};

use crate::Result;
use crate::error::ensure;

/// The most axes of a tensor. Arithmetic takes six, as kernlet does.
pub(crate) const MAX_RANK: usize = 8;
/// The most elements of a tensor, so that its size in bytes fits an `isize`.
const MAX_ELEMENTS: usize = isize::MAX as usize / size_of::<i64>();

/// A length, or an axis, for each axis.
pub(crate) type Dims = SmallVec<[usize; 6]>;
pub(crate) type Strides = SmallVec<[isize; 6]>;

/// The number of elements, if `shape` is within the limits.
pub(crate) fn checked_len(shape: &[usize]) -> Result<usize> {
    ensure!(shape.len() <= MAX_RANK, Limit, "a tensor has {} axes, but the limit is {MAX_RANK}", shape.len());
    let bound = shape.iter().fold(1usize, |product, &len| product.saturating_mul(len.max(1)));
    ensure!(bound <= MAX_ELEMENTS, Limit, "shape {shape:?} is beyond the limit of {MAX_ELEMENTS} elements");
    Ok(shape.iter().product())
}

/// Reads the lengths of a shape, which must be within the limits.
pub(crate) fn to_shape(lengths: &[i64]) -> Result<Dims> {
    ensure!(
        lengths.len() <= MAX_RANK,
        Limit,
        "a shape has {} axes, but the limit is {MAX_RANK}",
        lengths.len()
    );
    ensure!(lengths.iter().all(|&len| len >= 0), Invalid, "{lengths:?} is no shape");
    let shape: Dims = lengths.iter().map(|&len| len.try_into().unwrap_or(usize::MAX)).collect();
    checked_len(&shape).map(|_| shape)
}

/// Reads an axis of a tensor of that `rank`. A negative one counts from the end.
pub(crate) fn to_axis(axis: i64, rank: usize) -> Result<usize> {
    let signed = rank as i64;
    ensure!((-signed..signed).contains(&axis), Invalid, "axis {axis} is not among {rank} axes");
    Ok(axis.rem_euclid(signed) as usize)
}

/// The shape that NumPy's broadcasting makes of two.
pub(crate) fn broadcast_shape(a: &[usize], b: &[usize]) -> Result<Dims> {
    let (longer, shorter) = if a.len() >= b.len() { (a, b) } else { (b, a) };
    let mut shape = Dims::from_slice(longer);
    for (len, &other) in shape.iter_mut().rev().zip(shorter.iter().rev()) {
        ensure!(*len == other || *len == 1 || other == 1, Invalid, "shapes {a:?} and {b:?} do not broadcast");
        *len = if *len == 1 { other } else { *len };
    }
    Ok(shape)
}

/// The strides without gaps in which the axes lie in `order`, from the coarsest to the finest.
pub(super) fn dense_strides(shape: &[usize], order: impl DoubleEndedIterator<Item = usize>) -> Strides {
    let (mut strides, mut stride): (Strides, _) = (smallvec![0; shape.len()], 1);
    for axis in order.rev() {
        strides[axis] = stride;
        stride *= shape[axis].max(1) as isize;
    }
    strides
}

/// Whether `axes` has each axis below `rank` once.
pub(super) fn is_permutation(axes: &[usize], rank: usize) -> bool {
    axes.len() == rank && (0..rank).all(|axis| axes.contains(&axis))
}
