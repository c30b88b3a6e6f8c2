//! Viewing `ndarray` arrays without a copy.

use ndarray::{ArrayView, ArrayViewMut, Dimension};

use super::{TensorMut, TensorRef};
use crate::{Error, Item, Result};

/// Views an array of any strides. Needs the `ndarray-0_17` feature, and fails beyond six axes.
///
/// ```
/// use kernlet::TensorRef;
/// use ndarray::{array, s};
///
/// let matrix = array![[1.0f32, 2.0], [3.0, 4.0]];
/// let mirrored = TensorRef::try_from(matrix.slice(s![.., ..;-1]))?;
/// assert_eq!(mirrored.to_vec()?, [2.0, 1.0, 4.0, 3.0]);
/// # Ok::<(), kernlet::Error>(())
/// ```
impl<'a, T: Item, D: Dimension> TryFrom<ArrayView<'a, T, D>> for TensorRef<'a, T> {
    type Error = Error;

    fn try_from(array: ArrayView<'a, T, D>) -> Result<Self> {
        // SAFETY: an array view borrows these elements for `'a`, and points to its first one.
        unsafe { Self::from_raw_parts(array.as_ptr(), array.shape(), array.strides()) }
    }
}

/// Views an array of any strides. Needs the `ndarray-0_17` feature, and fails beyond six axes.
///
/// ```
/// use kernlet::ops::Pool2d;
/// use kernlet::{Context, TensorMut, TensorRef};
/// use ndarray::{Array4, ArrayD};
///
/// let pool = Pool2d::max([2, 2]).stride([2, 2]).build()?;
/// let x = Array4::from_shape_fn((1, 3, 4, 4), |(_, _, row, column)| (row * column) as f32);
/// let mut y = ArrayD::zeros(&*pool.output_shape(x.shape())?);
/// pool.run(&mut Context::new(), TensorRef::try_from(x.view())?, TensorMut::try_from(y.view_mut())?)?;
/// assert_eq!(y[[0, 2, 1, 1]], 9.0);
/// # Ok::<(), kernlet::Error>(())
/// ```
impl<'a, T: Item, D: Dimension> TryFrom<ArrayViewMut<'a, T, D>> for TensorMut<'a, T> {
    type Error = Error;

    fn try_from(mut array: ArrayViewMut<'a, T, D>) -> Result<Self> {
        let first = array.as_mut_ptr();
        // SAFETY: the array view borrows these elements exclusively for `'a`, and is consumed.
        unsafe { Self::from_raw_parts(first, array.shape(), array.strides()) }
    }
}
