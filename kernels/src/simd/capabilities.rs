//! What each instruction set can do. Kernels ask this, and never infer it from the lane count.

use pulp::Simd;

use super::Isa;

/// The facts that shape a kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Capabilities {
    /// The `f32`s in a register.
    pub lanes: usize,
    /// The vector registers.
    pub registers: usize,
    /// Whether a multiply-add is sure to round once.
    pub fused_multiply_add: bool,
    /// Whether loading or storing part of a vector, of any type, costs no more than a whole one.
    pub cheap_masks: bool,
    /// Whether a load of `f32`s can leave out any lanes.
    pub masked_loads: bool,
    /// Whether a multiply-add can broadcast an operand from memory.
    pub broadcast_operands: bool,
    /// Whether a product can take a factor from any lane of a register, of which there are then four.
    pub lane_operands: bool,
    /// Whether a multiply-add always overwrites its addend, while copying a vector to another register or to
    /// the stack takes a multiply-add's turn.
    pub costly_copies: bool,
    /// Whether a maximum or a minimum keeps a NaN in either operand.
    pub bounds_keep_nan: bool,
    /// Whether a store can bypass the caches.
    pub streaming_stores: bool,
    /// Whether every unaligned load straddles two cache lines, so that moving lanes is faster.
    pub line_wide: bool,
    /// Whether products of bytes whose pair sums saturate are used, where they cannot. AVX-512 has them too, but
    /// seldom lacks dot products.
    pub small_byte_products: bool,
}

impl Isa {
    #[inline(always)]
    pub(super) const fn capabilities(self) -> Capabilities {
        match self {
            #[cfg(all(target_arch = "x86_64", feature = "avx512"))]
            Self::Avx512 => Capabilities {
                lanes: 16,
                registers: 32,
                fused_multiply_add: true,
                cheap_masks: true,
                masked_loads: true,
                broadcast_operands: true,
                lane_operands: false,
                costly_copies: false,
                bounds_keep_nan: false,
                streaming_stores: true,
                line_wide: true,
                small_byte_products: false,
            },
            #[cfg(all(target_arch = "x86_64", feature = "avx2"))]
            Self::Avx2 => Capabilities {
                lanes: 8,
                registers: 16,
                fused_multiply_add: true,
                cheap_masks: false,
                masked_loads: true,
                broadcast_operands: false,
                lane_operands: false,
                costly_copies: false,
                bounds_keep_nan: false,
                streaming_stores: true,
                line_wide: false,
                small_byte_products: true,
            },
            #[cfg(all(target_arch = "aarch64", feature = "neon"))]
            Self::Neon => Capabilities {
                lanes: 4,
                registers: 32,
                fused_multiply_add: true,
                cheap_masks: false,
                masked_loads: false,
                broadcast_operands: false,
                lane_operands: true,
                costly_copies: true,
                bounds_keep_nan: true,
                streaming_stores: false,
                line_wide: false,
                small_byte_products: false,
            },
            // An engine chooses the instructions, so this describes the poorer of its hosts, x86.
            #[cfg(all(target_arch = "wasm32", target_feature = "simd128", feature = "simd128"))]
            Self::Simd128 => Capabilities {
                lanes: 4,
                registers: 16,
                fused_multiply_add: false,
                cheap_masks: false,
                masked_loads: false,
                broadcast_operands: false,
                lane_operands: false,
                costly_copies: false,
                bounds_keep_nan: false,
                streaming_stores: false,
                line_wide: false,
                small_byte_products: false,
            },
            Self::Scalar => Capabilities {
                lanes: 1,
                registers: 16,
                fused_multiply_add: false,
                cheap_masks: false,
                masked_loads: false,
                broadcast_operands: false,
                lane_operands: false,
                costly_copies: false,
                bounds_keep_nan: false,
                streaming_stores: false,
                line_wide: false,
                small_byte_products: false,
            },
        }
    }
}

/// What a kernel knows of its pulp token at compile time.
pub(crate) trait Capable: Simd {
    /// For `per_target!` alone.
    const ISA: Isa;
    const CAPABILITIES: Capabilities = Self::ISA.capabilities();
}

/// `WithSimd` gives a kernel any token, so this must cover them all. One that is not listed here
/// stops the build.
impl<S: Simd> Capable for S {
    const ISA: Isa = match (S::IS_SCALAR, size_of::<S::f32s>()) {
        (true, _) => Isa::Scalar,
        #[cfg(all(target_arch = "x86_64", feature = "avx512"))]
        (_, 64) => Isa::Avx512,
        #[cfg(all(target_arch = "x86_64", feature = "avx2"))]
        (_, 32) => Isa::Avx2,
        #[cfg(all(target_arch = "aarch64", feature = "neon"))]
        (_, 16) => Isa::Neon,
        #[cfg(all(target_arch = "wasm32", target_feature = "simd128", feature = "simd128"))]
        (_, 16) => Isa::Simd128,
        _ => panic!("this pulp token belongs to no instruction set of `Isa`"),
    };
}
