//! The axes that a call reduces, and the shapes that follow from them.

use crate::error::ensure;
use crate::tensor::MAX_RANK;
use crate::{Result, Shape};

/// Whether each axis is reduced.
pub(super) struct Reduced(pub [bool; MAX_RANK]);

impl Reduced {
    #[inline]
    pub fn new(shape: &Shape, axes: &[usize]) -> Result<Self> {
        let mut reduced = [false; MAX_RANK];
        for &axis in axes {
            ensure!(axis < shape.len(), Shape, "shape {shape:?} has no axis {axis}");
            ensure!(!reduced[axis], Argument, "axes {axes:?} name axis {axis} twice");
            reduced[axis] = true;
        }
        Ok(Self(reduced))
    }

    /// Whether `output` is one of the two shapes that `input` is reduced to.
    #[inline]
    pub fn gives(&self, input: &[usize], output: &[usize]) -> bool {
        let (keep_axes, mut rank) = (output.len() == input.len(), 0);
        for (axis, &len) in input.iter().enumerate() {
            if keep_axes || !self.0[axis] {
                if output.get(rank) != Some(if self.0[axis] { &1 } else { &len }) {
                    return false;
                }
                rank += 1;
            }
        }
        rank == output.len()
    }

    /// The elements of the axes before the reduced ones and of those after them, unless some lie between.
    #[inline]
    pub fn around(&self, input: &[usize]) -> Option<[usize; 2]> {
        let (mut kept, mut side) = ([1; 2], 0);
        for (axis, &len) in input.iter().enumerate() {
            match self.0[axis] {
                true if kept[1] > 1 => return None,
                true => side = 1,
                false => kept[side] *= len,
            }
        }
        Some(kept)
    }

    pub fn shape(&self, input: &[usize], keep_axes: bool) -> Shape {
        let (mut dims, mut rank) = ([1; MAX_RANK], 0);
        for (axis, &len) in input.iter().enumerate() {
            dims[rank] = if self.0[axis] { 1 } else { len };
            rank += usize::from(keep_axes || !self.0[axis]);
        }
        Shape::of_checked(&dims[..rank])
    }
}
