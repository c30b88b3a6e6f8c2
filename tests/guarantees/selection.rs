//! The targets on offer are those that both the CPU and the build have.

use kernlet::{Context, ErrorKind, Target};

use crate::common::host;

const BEST_FIRST: [Target; 5] = [Target::Avx512, Target::Avx2, Target::Neon, Target::Simd128, Target::Scalar];

/// Asks the standard library, not the one under test.
fn should_have(target: Target) -> bool {
    #[cfg(target_arch = "x86_64")]
    use std::arch::is_x86_feature_detected as has;
    match target {
        #[cfg(target_arch = "x86_64")]
        Target::Avx512 => {
            cfg!(feature = "avx512") && has!("avx512bw") && has!("avx512dq") && has!("avx512vl")
        }
        #[cfg(target_arch = "x86_64")]
        Target::Avx2 => cfg!(feature = "avx2") && has!("avx2") && has!("fma") && has!("f16c"),
        Target::Neon => cfg!(all(target_arch = "aarch64", feature = "neon")),
        Target::Simd128 => cfg!(all(target_family = "wasm", target_feature = "simd128", feature = "simd128")),
        other => other == Target::Scalar,
    }
}

/// The scripts name the target that each of their runs must select in `KERNLET_EXPECTED_TARGET`.
#[test]
fn the_best_target_of_the_cpu_and_the_build_is_selected() {
    let expected: Vec<_> = BEST_FIRST.into_iter().filter(|&target| should_have(target)).collect();
    assert_eq!(Target::available().collect::<Vec<_>>(), expected);
    assert_eq!(Context::new().target(), expected[0]);
    if let Some(name) = host::var("KERNLET_EXPECTED_TARGET") {
        assert_eq!(Context::new().target().to_string(), name);
    }
}

#[test]
fn forcing_any_other_target_is_an_error_that_lists_the_available_ones() {
    let available = Target::available().map(|target| target.to_string()).collect::<Vec<_>>().join(", ");
    for target in BEST_FIRST.into_iter().filter(|&target| !should_have(target)) {
        let error = Context::new().with_target(target).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Target);
        assert!(error.to_string().ends_with(&available), "{error}");
    }
}
