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

/// The same address, to which a loop adds constants with `add`.
///
/// A WebAssembly load has room for a constant only if the sum cannot wrap. The compiler forgets that of an address
/// that moves in equal steps, and then adds each constant with an instruction of its own.
#[inline(always)]
pub(crate) fn anchored<T>(address: *const T) -> *const T {
    if cfg!(target_arch = "wasm32") {
        std::ptr::with_exposed_provenance(address.expose_provenance() ^ unknown_zero())
    } else {
        address
    }
}

/// False, which the compiler cannot tell in WebAssembly. A `break` behind it keeps a loop's steps in their order.
///
/// Otherwise each sum is taken through all steps of a turn before the next one starts. The operands of those steps
/// then fill the registers, and the sums move to the stack.
#[inline(always)]
pub(crate) fn never() -> bool {
    cfg!(target_arch = "wasm32") && unknown_zero() != 0
}

/// Stands in for inline assembly, which stable Rust lacks for WebAssembly.
#[inline(always)]
fn unknown_zero() -> usize {
    static ZERO: usize = 0;
    // SAFETY: the static is readable.
    unsafe { (&raw const ZERO).read_volatile() }
}

/// Marks its branch as the rare one, so that the other follows its test without a jump.
#[cold]
#[inline(always)]
pub(crate) fn seldom() {}
