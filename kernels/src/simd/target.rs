//! The instruction sets that kernels are compiled for, and the extensions that some CPUs add.

use super::Capabilities;
use crate::base::tuning::Caches;

/// An instruction set of this build.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Isa {
    /// x86-64 with AVX-512 F, BW, CD, DQ and VL.
    #[cfg(all(target_arch = "x86_64", feature = "avx512"))]
    Avx512,
    /// x86-64 with AVX2, FMA and F16C.
    #[cfg(all(target_arch = "x86_64", feature = "avx2"))]
    Avx2,
    /// AArch64.
    #[cfg(all(target_arch = "aarch64", feature = "neon"))]
    Neon,
    /// WebAssembly with 128-bit SIMD, which has no fused multiply-add.
    #[cfg(all(target_arch = "wasm32", target_feature = "simd128", feature = "simd128"))]
    Simd128,
    /// One lane, and no fused multiply-add.
    Scalar,
}

/// Instructions that only some CPUs with an instruction set have. They change speed and no value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extension {
    /// AVX512-FP16, or NEON's `fp16`.
    F16Arithmetic,
    /// Sums of four products of bytes: AVX512-VNNI, AVX-VNNI, or NEON's `dotprod`.
    DotProduct,
}

/// What kernels run on. Holding one proves that this CPU has its instruction set and extensions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Target {
    isa: Isa,
    /// A bit for each [`Extension`].
    extensions: u8,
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

impl Isa {
    /// Those of this build, best first.
    const ALL: &[Self] = &[
        #[cfg(all(target_arch = "x86_64", feature = "avx512"))]
        Self::Avx512,
        #[cfg(all(target_arch = "x86_64", feature = "avx2"))]
        Self::Avx2,
        #[cfg(all(target_arch = "aarch64", feature = "neon"))]
        Self::Neon,
        #[cfg(all(target_arch = "wasm32", target_feature = "simd128", feature = "simd128"))]
        Self::Simd128,
        Self::Scalar,
    ];

    /// Every engine that loads a module with SIMD can run `Simd128`, so such a build may leave the scalar
    /// kernels out of its download.
    pub(super) const HAS_SCALAR: bool = !cfg!(all(
        kernlet_simd128_only,
        target_arch = "wasm32",
        target_feature = "simd128",
        feature = "simd128"
    ));

    /// Its name, and whether this CPU has it.
    #[inline]
    fn probe(self) -> (&'static str, bool) {
        match self {
            #[cfg(all(target_arch = "x86_64", feature = "avx512"))]
            Self::Avx512 => ("avx512", pulp::x86::V4::is_available()),
            #[cfg(all(target_arch = "x86_64", feature = "avx2"))]
            Self::Avx2 => ("avx2", Avx2::is_available()),
            #[cfg(all(target_arch = "aarch64", feature = "neon"))]
            Self::Neon => ("neon", pulp::aarch64::Neon::is_available()),
            // An engine without it refuses the whole module.
            #[cfg(all(target_arch = "wasm32", target_feature = "simd128", feature = "simd128"))]
            Self::Simd128 => ("simd128", true),
            Self::Scalar => ("scalar", Self::HAS_SCALAR),
        }
    }

    /// Whether this CPU has `extension` for it.
    fn offers(self, extension: Extension) -> bool {
        match (self, extension) {
            #[cfg(all(target_arch = "x86_64", feature = "avx512"))]
            (Self::Avx512, Extension::F16Arithmetic) => is_x86_feature_detected!("avx512fp16"),
            #[cfg(all(target_arch = "x86_64", feature = "avx512"))]
            (Self::Avx512, Extension::DotProduct) => is_x86_feature_detected!("avx512vnni"),
            #[cfg(all(target_arch = "x86_64", feature = "avx2"))]
            (Self::Avx2, Extension::F16Arithmetic) => false,
            #[cfg(all(target_arch = "x86_64", feature = "avx2"))]
            (Self::Avx2, Extension::DotProduct) => is_x86_feature_detected!("avxvnni"),
            #[cfg(all(target_arch = "aarch64", feature = "neon"))]
            (Self::Neon, Extension::DotProduct) => std::arch::is_aarch64_feature_detected!("dotprod"),
            #[cfg(all(target_arch = "aarch64", feature = "neon"))]
            (Self::Neon, Extension::F16Arithmetic) => std::arch::is_aarch64_feature_detected!("fp16"),
            #[cfg(all(target_arch = "wasm32", target_feature = "simd128", feature = "simd128"))]
            (Self::Simd128, _) => false,
            (Self::Scalar, _) => false,
        }
    }
}

impl Target {
    /// The target that every CPU has.
    pub const SCALAR: Self = Self { isa: Isa::Scalar, extensions: 0 };

    /// The targets of this build that this CPU has, best first, each with all of its extensions.
    pub fn available() -> impl Iterator<Item = Self> {
        Isa::ALL.iter().filter(|isa| isa.probe().1).map(|&isa| {
            let offered = [Extension::F16Arithmetic, Extension::DotProduct]
                .into_iter()
                .filter(|&extension| isa.offers(extension));
            Self { isa, extensions: offered.map(|extension| 1 << extension as u8).sum() }
        })
    }

    /// The name of the instruction set, which is also that of its Cargo feature.
    pub fn name(self) -> &'static str {
        self.isa.probe().0
    }

    /// Whether kernels may use `extension`.
    #[inline(always)]
    pub fn has(self, extension: Extension) -> bool {
        self.extensions >> extension as u8 & 1 == 1
    }

    /// The same target, as it is on a CPU that lacks `extension`.
    pub fn without(self, extension: Extension) -> Self {
        Self { extensions: self.extensions & !(1 << extension as u8), ..self }
    }

    /// Whether a vector is one number.
    #[inline(always)]
    pub fn is_scalar(self) -> bool {
        self.isa == Isa::Scalar
    }

    /// Whether a sum may take an order that the scalar target has no kernel for. Without fused multiply-add it
    /// may not, so that the values are the scalar target's.
    #[inline]
    pub(crate) fn may_sum_across_lanes(self) -> bool {
        self.capabilities().fused_multiply_add
    }

    #[inline(always)]
    pub(super) fn isa(self) -> Isa {
        self.isa
    }

    #[inline(always)]
    pub(crate) fn capabilities(self) -> Capabilities {
        self.isa.capabilities()
    }

    /// The number of `f32`s in a vector.
    #[inline(always)]
    pub(crate) fn lanes(self) -> usize {
        self.capabilities().lanes
    }

    /// The sizes of this CPU's caches.
    #[inline]
    pub(crate) fn caches(self) -> Caches {
        super::caches::of_this_cpu()
    }

    /// A target that gives equal values, and wastes less of a vector that has only `lanes` to fill.
    #[inline]
    #[allow(unused_variables, reason = "only x86 has two widths")]
    pub(crate) fn narrowed_to(self, lanes: usize) -> Self {
        #[cfg(all(target_arch = "x86_64", feature = "avx512", feature = "avx2"))]
        if self.isa == Isa::Avx512 && (8..16).contains(&lanes) && Avx2::is_available() {
            return Self { isa: Isa::Avx2, extensions: 0 };
        }
        self
    }
}
