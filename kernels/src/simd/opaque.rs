//! Hiding counters and addresses from the optimiser.

/// Returns `value`, at no cost, without the compiler knowing that it is the same number.
///
/// A loop that counts this way is neither unrolled nor peeled, and its addresses stay sums of a base
/// and the counter. Otherwise each gets a counter of its own, soon more than there are registers.
#[inline(always)]
#[allow(unused_mut)]
pub(crate) fn opaque(mut value: isize) -> isize {
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    // SAFETY: there is no instruction.
    unsafe {
        std::arch::asm!("/* {0} */", inout(reg) value, options(pure, nomem, nostack, preserves_flags));
    }
    value
}

/// The same address, which the compiler no longer takes apart into a base and an index.
#[inline(always)]
pub(crate) fn in_register<T>(address: *const T) -> *const T {
    std::ptr::with_exposed_provenance(opaque(address.expose_provenance() as isize) as usize)
}

/// Marks its branch as the rare one, so that the other follows its test without a jump.
#[cold]
#[inline(always)]
pub(crate) fn seldom() {}
