//! NumPy's broadcasting.

use super::{Geometry, MAX_RANK, Shape};
use crate::Result;
use crate::error::{Named, ensure};

impl Shape {
    /// The shape of the result of an elementwise operator on operands of shapes `a` and `b`.
    ///
    /// As in NumPy, the shapes are aligned at their last axes, and an axis that is missing or has
    /// length 1 repeats to match the other.
    ///
    /// ```
    /// use kernlet::Shape;
    ///
    /// assert_eq!(Shape::broadcast(&[8, 1, 6], &[7, 1])?, [8, 7, 6]);
    /// assert!(Shape::broadcast(&[2, 3], &[2]).is_err());
    /// # Ok::<(), kernlet::Error>(())
    /// ```
    ///
    /// # Errors
    /// If two aligned axes differ and neither has length 1, or a shape is beyond the limits of
    /// [`Shape::new`].
    pub fn broadcast(a: &[usize], b: &[usize]) -> Result<Self> {
        let shape = Self::new(a).and_then(|a| a.broadcast_with(&Self::new(b)?));
        shape.named("Shape::broadcast")
    }

    /// Whether repeating some axes gives `whole`.
    #[inline]
    pub(crate) fn broadcasts_to(&self, whole: &Self) -> bool {
        let mut pairs = self.iter().rev().zip(whole.iter().rev());
        self.len() <= whole.len() && pairs.all(|(&own, &len)| own == len || own == 1)
    }

    pub(crate) fn broadcast_with(&self, other: &Self) -> Result<Self> {
        let (long, short) = if self.len() >= other.len() { (self, other) } else { (other, self) };
        let mut dims = [1; MAX_RANK];
        for (axis, &a) in long.iter().enumerate() {
            let b = (axis + short.len()).checked_sub(long.len()).map_or(1, |axis| short[axis]);
            ensure!(
                a == b || a == 1 || b == 1,
                Shape,
                "shapes {self:?} and {other:?} do not broadcast: lengths {a} and {b} meet"
            );
            dims[axis] = if a == 1 { b } else { a };
        }
        Self::new(&dims[..long.len()])
    }
}

impl Geometry {
    /// The same elements, repeated along the axes that are missing or have length 1.
    pub fn broadcast_to(&self, shape: &[usize]) -> Result<Self> {
        let (own, shape) = (self.shape(), Shape::new(shape)?);
        ensure!(own.broadcasts_to(&shape), Shape, "shape {own:?} does not broadcast to {shape:?}");
        let strides: [isize; MAX_RANK] = std::array::from_fn(|axis| {
            if axis < shape.len() { self.broadcast_stride(axis, shape.len()) } else { 0 }
        });
        Self::strided(&shape, &strides[..shape.len()])
    }

    /// The stride along `axis` of a shape of `rank` axes that this one broadcasts to.
    #[inline]
    pub fn broadcast_stride(&self, axis: usize, rank: usize) -> isize {
        let own = (axis + self.shape().len()).checked_sub(rank);
        own.filter(|&axis| self.shape()[axis] > 1).map_or(0, |axis| self.strides()[axis])
    }
}
