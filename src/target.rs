//! The instruction sets that the kernels run on.

use std::fmt;
use std::str::FromStr;

use kernlet_kernels as kernels;

use crate::{Error, ErrorKind, Result};

/// An instruction set. [`Context::new`](crate::Context::new) picks the best one at run time.
///
/// ```
/// use kernlet::{Context, Target};
///
/// let target: Target = "scalar".parse()?;
/// assert!(Target::available().any(|available| available == target));
/// assert_eq!(Context::new().with_target(target)?.target().to_string(), "scalar");
/// # Ok::<(), kernlet::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Target {
    /// Portable code without fused multiply-add. Always available, unless a WebAssembly module is built with
    /// `--cfg kernlet_simd128_only`.
    Scalar,
    /// x86-64 with AVX2, FMA and F16C. Needs the `avx2` feature.
    Avx2,
    /// x86-64 with AVX-512 F, BW, CD, DQ and VL. Needs the `avx512` feature.
    Avx512,
    /// AArch64. Needs the `neon` feature.
    Neon,
    /// WebAssembly with 128-bit SIMD. Needs the `simd128` feature, and `-C target-feature=+simd128`, since a
    /// module cannot ask its engine.
    ///
    /// It has no fused multiply-add, and gives the values of [`Scalar`](Self::Scalar). A build with
    /// `+relaxed-simd` lets the engine fuse: the error bounds hold, but the last bits depend on the machine.
    Simd128,
}

impl Target {
    const BEST_FIRST: [Self; 5] = [Self::Avx512, Self::Avx2, Self::Neon, Self::Simd128, Self::Scalar];

    /// The fastest target that both this CPU and this build have.
    pub fn best() -> Self {
        Self::available().next().unwrap_or(Self::Scalar)
    }

    /// The targets that both this CPU and this build have, best first.
    pub fn available() -> impl Iterator<Item = Self> + Clone {
        Self::BEST_FIRST.into_iter().filter(|target| target.is_available())
    }

    /// Whether both this CPU and this build have the target.
    pub fn is_available(self) -> bool {
        self.for_kernels().is_some()
    }

    /// What the kernels take, with every extension that this CPU has for it.
    pub(crate) fn for_kernels(self) -> Option<kernels::simd::Target> {
        kernels::simd::Target::available().find(|target| target.name() == self.name())
    }

    pub(crate) fn require(self) -> Result<kernels::simd::Target> {
        self.for_kernels().ok_or_else(|| {
            let available = list(Self::available());
            let message =
                format_args!("target {self} is missing from this CPU or this build, which have {available}");
            Error::new(ErrorKind::Target, message)
        })
    }

    fn name(self) -> &'static str {
        match self {
            Self::Scalar => "scalar",
            Self::Avx2 => "avx2",
            Self::Avx512 => "avx512",
            Self::Neon => "neon",
            Self::Simd128 => "simd128",
        }
    }
}

fn list(targets: impl Iterator<Item = Target>) -> String {
    targets.map(Target::name).collect::<Vec<_>>().join(", ")
}

/// Instructions that only some CPUs of a [`Target`] have. They change speed and never a value.
///
/// ```
/// use kernlet::{Context, Extension};
///
/// let cx = Context::new().without_extension(Extension::F16Arithmetic);
/// assert!(!cx.uses_extension(Extension::F16Arithmetic));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Extension {
    /// Arithmetic on `f16` without widening: AVX512-FP16, or NEON's `fp16`.
    F16Arithmetic,
    /// Sums of four products of bytes, for the `int8` operators: AVX512-VNNI, AVX-VNNI, or NEON's `dotprod`.
    DotProduct,
}

impl Extension {
    pub(crate) fn for_kernels(self) -> kernels::simd::Extension {
        match self {
            Self::F16Arithmetic => kernels::simd::Extension::F16Arithmetic,
            Self::DotProduct => kernels::simd::Extension::DotProduct,
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// Parses `scalar`, `avx2`, `avx512`, `neon` or `simd128`, available or not. Case and hyphens do not matter.
impl FromStr for Target {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let name = text.trim().replace('-', "").to_ascii_lowercase();
        Self::BEST_FIRST.into_iter().find(|target| target.name() == name).ok_or_else(|| {
            let available = list(Self::available());
            Error::new(ErrorKind::Argument, format_args!("unknown target {text:?}; available: {available}"))
        })
    }
}
