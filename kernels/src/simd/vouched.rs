//! The mark of a kernel whose arguments have been vouched for.

use std::marker::PhantomData;

/// `WithSimd::with_simd` is a safe method, so a kernel that trusts its fields must be unsafe to make.
/// Holding one of these makes it so. `T` carries the kernel's type parameters.
pub(crate) struct Vouched<T = ()>(PhantomData<T>);

impl<T> Vouched<T> {
    /// # Safety
    /// The kernel that gets the result meets the conditions that its type states.
    #[inline(always)]
    pub unsafe fn new() -> Self {
        Self(PhantomData)
    }
}
