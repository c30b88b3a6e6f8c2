//! Every elementwise function: its formula, its cost, and the kernels that are compiled for it.

use half::{bf16, f16};

use super::arithmetic::Formula;
use super::batch::BatchKernel;
use super::driver::run;
use crate::base::{Element, Float};
use crate::math;
use crate::simd::Vector;

/// Declares [`Function`] and the table of its kernels. A row reads
/// `Name(inputs; parameters) [cycles; more kernels] => formula`.
///
/// `cycles` is the rough time for 16 elements. Every function has a kernel for `f32` rows. Each further
/// one costs build time, and is named by the inputs that it holds in a register for a whole row, one
/// bit each:
///
/// - `f32`, `f16` and `bf16` list them by type. Without one, a broadcast is expanded in memory
///   (`gathered.rs`), and a half type is widened there (`widened.rs`).
/// - `spread` lists those for `f32` that take many short rows as one.
macro_rules! functions {
    ($($Name:ident($($input:ident),+ $(; $($parameter:ident),+)?) [$cycles:literal $(; $kind:ident $($held:literal),+)*]
        => $formula:expr,)+) => {
        /// A function of one, two or three elements.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[allow(missing_docs)]
        pub enum Function {
            $($Name,)+
        }

        $(
            struct $Name;

            impl Formula for $Name {
                const INPUTS: usize = [$(stringify!($input)),+].len();
                const CYCLES: u8 = $cycles;

                #[inline(always)]
                fn apply<V: Vector, T: Float>([$($input,)+ ..]: [V; 3], [$($($parameter,)+)? ..]: [V; 2]) -> V {
                    $formula
                }
            }
        )+

        pub(super) static TABLE: [Entry; [$($cycles),+].len()] = [$({
            let mut entry = Entry {
                inputs: $Name::INPUTS,
                cycles: $cycles,
                kernels: [[None; 3]; HELD_SETS],
                spreading: [None; HELD_SETS],
            };
            add_kernel!(entry, $Name, f32 0);
            $($(add_kernel!(entry, $Name, $kind $held);)+)*
            entry
        },)+];
    };
}

macro_rules! add_kernel {
    ($entry:ident, $Name:ident, spread $held:literal) => {
        $entry.spreading[$held] = Some(run::<$Name, f32, $held, true>)
    };
    ($entry:ident, $Name:ident, $T:ident $held:literal) => {
        $entry.kernels[$held][<$T>::DTYPE as usize] = Some(run::<$Name, $T, $held, false>)
    };
}

/// The sets of up to three inputs that leave one moving.
const HELD_SETS: usize = 7;

/// What is known about one [`Function`].
pub(super) struct Entry {
    pub inputs: usize,
    pub cycles: u8,
    /// By the inputs that they hold, and then by type.
    pub kernels: [[Option<BatchKernel>; 3]; HELD_SETS],
    pub spreading: [Option<BatchKernel>; HELD_SETS],
}

functions! {
    // This only moves bits. It expands broadcasts, and streams large copies and fills. Without any operation,
    // NEON's vectors would be copied as bytes, by way of the stack.
    Identity(x) [1; f32 0b1; spread 0b1] => x.or_bits(0.0),
    Abs(x) [1] => x.abs(),
    Neg(x) [1] => -x,
    Floor(x) [2] => x.floor(),
    Ceil(x) [2] => x.ceil(),
    Round(x) [2] => x.round(),
    Sqrt(x) [19] => x.sqrt(),
    Rsqrt(x) [30] => x.constant(1.0) / x.sqrt(),
    Reciprocal(x) [11] => x.constant(1.0) / x,
    Clamp(x; min, max) [1; f16 0; bf16 0] => x.clamp(min, max),
    LeakyRelu(x; alpha) [2; f16 0] => math::leaky_relu(x, alpha),
    Elu(x; alpha) [8] => math::elu(x, alpha),
    HardSigmoid(x; alpha, beta) [2] => math::hard_sigmoid(x, alpha, beta),
    HardSwish(x) [3; f16 0] => math::hard_swish(x),
    Exp(x) [7] => math::exp(x),
    Log(x) [9] => math::log(x),
    Erf(x) [11] => math::erf(x),
    Sigmoid(x) [11] => math::sigmoid(x),
    Tanh(x) [11] => math::tanh(x),
    FastTanh(x) [11] => math::fast_tanh(x),
    Gelu(x) [8] => math::gelu(x),
    GeluTanh(x) [8] => math::gelu_tanh(x),
    Swish(x) [11] => math::swish(x),
    Softplus(x) [12] => math::softplus(x),
    Mish(x) [13] => math::mish(x),
    Sin(x) [9] => math::sin(x),
    Cos(x) [10] => math::cos(x),

    Add(a, b) [1; f32 0b10; spread 0b10; f16 0, 0b10; bf16 0, 0b10] => a + b,
    Sub(a, b) [1; f32 0b01, 0b10; spread 0b10; f16 0; bf16 0] => a - b,
    Mul(a, b) [1; f32 0b10; spread 0b10; f16 0, 0b10; bf16 0, 0b10] => a * b,
    Div(a, b) [11; f32 0b10; f16 0] => a / b,
    Min(a, b) [2; f32 0b10; f16 0] => a.minimum(b),
    Max(a, b) [2; f32 0b10; f16 0] => a.maximum(b),
    SquaredDifference(a, b) [1; f32 0b10; f16 0] => (a - b) * (a - b),
    Prelu(x, slope) [2; f32 0b10] => math::leaky_relu(x, slope),
    FloorDiv(a, b) [11] => math::floor_div(a, b),
    FloorMod(a, b) [14] => math::floor_mod(a, b),
    Fmod(a, b) [14; f16 0] => math::fmod(a, b),
    Pow(x, y) [30; f16 0] => math::pow::<V, T>(x, y),
    // `Pow` hands its common scalar exponents to this.
    CommonPow(x, y) [8; f32 0b10] => math::common_pow(x, y, x),
    Atan2(y, x) [15; f16 0] => math::atan2(y, x),
    AddSigmoid(a, b) [11; f32 0b10] => math::sigmoid(a + b),
    AddTanh(a, b) [11; f32 0b10] => math::tanh(a + b),

    MulAdd(a, b, c) [1; f32 0b100, 0b110; spread 0b110; f16 0] => a.mul_add(b, c),
    // A convolution's activation, scale and shift.
    HardSwishMulAdd(x, scale, shift) [3; f32 0b110] => math::hard_swish(x).mul_add(scale, shift),
}

impl Function {
    #[inline(always)]
    pub(super) fn entry(self) -> &'static Entry {
        &TABLE[self as usize]
    }

    /// Whether the first two inputs can trade places.
    #[inline(always)]
    pub(super) fn commutes(self) -> bool {
        use Function::*;
        matches!(self, Add | Mul | Min | Max | SquaredDifference | AddSigmoid | AddTanh | MulAdd)
    }
}
