//! Asking the CPU for the sizes of its caches.

use std::sync::LazyLock;

use crate::base::tuning::Caches;

/// Asked once, as a virtual machine takes microseconds to answer.
#[inline]
pub(super) fn of_this_cpu() -> Caches {
    static CACHES: LazyLock<Caches> = LazyLock::new(|| ask().unwrap_or(Caches::TYPICAL).within_reason());
    *CACHES
}

#[cfg(all(target_arch = "x86_64", not(miri)))]
fn ask() -> Option<Caches> {
    let bytes = |level: u8| {
        let mut caches = raw_cpuid::CpuId::new().get_cache_parameters()?;
        let cache =
            caches.find(|c| c.level() == level && c.cache_type() != raw_cpuid::CacheType::Instruction)?;
        Some(
            cache.associativity()
                * cache.physical_line_partitions()
                * cache.coherency_line_size()
                * cache.sets(),
        )
    };
    let overlap_stores = raw_cpuid::CpuId::new().get_vendor_info()?.as_str() == "AuthenticAMD";
    Some(Caches { l1: bytes(1)?, l2: bytes(2)?, l3: bytes(3).unwrap_or(0), overlap_stores })
}

/// Elsewhere only the operating system knows.
#[cfg(not(all(target_arch = "x86_64", not(miri))))]
fn ask() -> Option<Caches> {
    None
}
