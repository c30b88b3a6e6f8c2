//! The lengths of a tensor's axes.

use std::fmt;
use std::ops::Deref;

use crate::Result;
use crate::error::ensure;

/// The most axes that a tensor has.
pub(crate) const MAX_RANK: usize = 6;
/// The most elements that a tensor has, so that its size in bytes fits an `isize`.
const MAX_ELEMENTS: usize = isize::MAX as usize / 4;

/// The lengths of up to six axes, held without allocation. It dereferences to `[usize]`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Shape {
    /// Zero beyond `rank`, which lets equality be derived.
    dims: [usize; MAX_RANK],
    rank: usize,
    elements: usize,
}

impl Shape {
    /// Checks and copies `dims`.
    ///
    /// # Errors
    /// If there are more than six axes, or if those that are not empty multiply to more than
    /// `isize::MAX / 4`.
    #[inline]
    pub fn new(dims: &[usize]) -> Result<Self> {
        let rank = dims.len();
        ensure!(rank <= MAX_RANK, TooLarge, "shape {dims:?} has {rank} axes, but the limit is {MAX_RANK}");
        let bound = dims.iter().fold(1usize, |product, &len| product.saturating_mul(len.max(1)));
        ensure!(
            bound <= MAX_ELEMENTS,
            TooLarge,
            "shape {dims:?} is beyond the limit of {MAX_ELEMENTS} elements"
        );
        Ok(Self::of_checked(dims))
    }

    /// For `dims` that are known to be within the limits.
    #[inline]
    pub(crate) fn of_checked(dims: &[usize]) -> Self {
        let padded = std::array::from_fn(|axis| dims.get(axis).copied().unwrap_or(0));
        Self { dims: padded, rank: dims.len(), elements: dims.iter().product() }
    }

    /// Sets the length of `axis`, which was at least `len`.
    #[inline]
    pub(super) fn shorten(&mut self, axis: usize, len: usize) {
        self.dims[axis] = len;
        self.elements = self.iter().product();
    }

    /// These axes, and then at most [`MAX_RANK`] more.
    #[inline]
    pub(crate) fn followed_by(&self, last: &[usize]) -> Result<Self> {
        let (mut dims, rank) = ([0; 2 * MAX_RANK], self.len() + last.len());
        dims[..self.len()].copy_from_slice(self);
        dims[self.len()..rank].copy_from_slice(last);
        Self::new(&dims[..rank])
    }

    /// `==` as separate comparisons, which fold away where the compiler knows the shapes.
    #[inline(always)]
    pub(crate) fn equals(&self, other: &Self) -> bool {
        let same = |axis: usize| self.dims[axis] == other.dims[axis];
        self.rank == other.rank
            && same(0)
            && (self.rank < 2 || (same(1) && same(2) && same(3) && same(4) && same(5)))
    }

    /// The product of the lengths: 1 for no axes.
    #[inline]
    pub fn elements(&self) -> usize {
        self.elements
    }
}

impl Deref for Shape {
    type Target = [usize];

    #[inline]
    fn deref(&self) -> &[usize] {
        &self.dims[..self.rank]
    }
}

impl AsRef<[usize]> for Shape {
    fn as_ref(&self) -> &[usize] {
        self
    }
}

impl PartialEq<[usize]> for Shape {
    fn eq(&self, other: &[usize]) -> bool {
        **self == *other
    }
}

impl<const RANK: usize> PartialEq<[usize; RANK]> for Shape {
    fn eq(&self, other: &[usize; RANK]) -> bool {
        **self == *other
    }
}

impl fmt::Debug for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(f)
    }
}
