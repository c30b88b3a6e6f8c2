//! The instruction sets that kernels are compiled for.

/// An instruction set. A kernel asked to run on one that is not available runs as scalar code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    /// One lane, and no fused multiply-add.
    Scalar,
    /// x86-64 with AVX2, FMA and F16C.
    Avx2,
    /// x86-64 with AVX-512 F, BW, CD, DQ and VL.
    Avx512,
    /// AArch64.
    Neon,
}

#[cfg(all(target_arch = "x86_64", feature = "avx2"))]
pulp::simd_type! {
    /// The features of pulp's `V3`, and F16C.
    pub(super) struct Avx2 {
        sse: "sse",
        sse2: "sse2",
        fxsr: "fxsr",
        sse3: "sse3",
        ssse3: "ssse3",
        sse4_1: "sse4.1",
        sse4_2: "sse4.2",
        popcnt: "popcnt",
        avx: "avx",
        avx2: "avx2",
        bmi1: "bmi1",
        bmi2: "bmi2",
        fma: "fma",
        lzcnt: "lzcnt",
        f16c: "f16c",
    }
}

impl Target {
    /// Whether both this build and this CPU have the target.
    #[inline]
    pub fn is_available(self) -> bool {
        match self {
            #[cfg(all(target_arch = "x86_64", feature = "avx512"))]
            Target::Avx512 => pulp::x86::V4::is_available(),
            #[cfg(all(target_arch = "x86_64", feature = "avx2"))]
            Target::Avx2 => Avx2::is_available(),
            #[cfg(all(target_arch = "aarch64", feature = "neon"))]
            Target::Neon => pulp::aarch64::Neon::is_available(),
            other => other == Target::Scalar,
        }
    }

    /// The available targets, best first.
    pub fn available() -> impl Iterator<Item = Target> {
        let all = [Target::Avx512, Target::Avx2, Target::Neon, Target::Scalar];
        all.into_iter().filter(|target| target.is_available())
    }

    /// A target that gives equal values, and wastes less of a vector that has only `lanes` to fill.
    #[inline]
    pub(crate) fn narrowed_to(self, lanes: usize) -> Self {
        let narrower = self == Target::Avx512 && lanes < self.lanes() && Target::Avx2.is_available();
        if narrower && lanes >= Target::Avx2.lanes() { Target::Avx2 } else { self }
    }

    /// The number of `f32`s in a vector.
    #[inline]
    pub const fn lanes(self) -> usize {
        match self {
            Target::Scalar => 1,
            Target::Neon => 4,
            Target::Avx2 => 8,
            Target::Avx512 => 16,
        }
    }
}
