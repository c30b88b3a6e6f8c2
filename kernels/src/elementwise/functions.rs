//! Every elementwise function: its formula, its cost, and the kernels that are compiled for it.

use super::driver::{Kernels, kernels};
use super::job::{Holding, Run};
use super::method::Formula;
use crate::base::{DType, Float};
use crate::math;
use crate::simd::{Target, Vector};

/// Declares [`Function`] and the table of its kernels. A row reads
/// `Name(inputs; parameters) [cycles; forms] => formula`.
///
/// `cycles` is the rough time for 16 elements. A form is a set of inputs, one bit each, that a
/// kernel holds in a register for a whole row. Any other broadcast is expanded in memory first.
macro_rules! functions {
    ($($Name:ident($($input:ident),+ $(; $($parameter:ident),+)?) [$cycles:literal $(; $($form:literal),+)?]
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
            #[allow(unused_mut)]
            let mut forms = [Some(kernels::<$Name, 0>()), None, None, None, None, None, None];
            $($(forms[$form] = Some(kernels::<$Name, $form>());)+)?
            Entry { inputs: $Name::INPUTS, cycles: $cycles, forms }
        },)+];
    };
}

/// What is known about one [`Function`].
pub(super) struct Entry {
    pub inputs: usize,
    pub cycles: u8,
    forms: [Option<Kernels>; 7],
}

functions! {
    Identity(x) [1; 0b1] => x,
    Abs(x) [1] => x.abs(),
    Neg(x) [1] => -x,
    Floor(x) [2] => x.floor(),
    Ceil(x) [2] => x.ceil(),
    Round(x) [2] => x.round(),
    Sqrt(x) [19] => x.sqrt(),
    Reciprocal(x) [11] => x.constant(1.0) / x,
    Clamp(x; min, max) [1] => x.clamp(min, max),
    LeakyRelu(x; alpha) [2] => math::leaky_relu(x, alpha),
    Elu(x; alpha) [8] => math::elu(x, alpha),
    HardSigmoid(x; alpha, beta) [2] => math::hard_sigmoid(x, alpha, beta),
    HardSwish(x) [3] => math::hard_swish(x),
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

    Add(a, b) [1; 0b10] => a + b,
    Sub(a, b) [1; 0b01, 0b10] => a - b,
    Mul(a, b) [1; 0b10] => a * b,
    Div(a, b) [11; 0b01, 0b10] => a / b,
    Min(a, b) [2; 0b10] => a.minimum(b),
    Max(a, b) [2; 0b10] => a.maximum(b),
    SquaredDifference(a, b) [1; 0b10] => (a - b) * (a - b),
    Prelu(x, slope) [2; 0b10] => math::leaky_relu(x, slope),
    FloorDiv(a, b) [11] => math::floor_div(a, b),
    FloorMod(a, b) [14] => math::floor_mod(a, b),
    Fmod(a, b) [14] => math::fmod(a, b),
    Pow(x, y) [30] => math::pow::<V, T>(x, y),
    Atan2(y, x) [15] => math::atan2(y, x),
    AddSigmoid(a, b) [11; 0b10] => math::sigmoid(a + b),
    AddTanh(a, b) [11; 0b10] => math::tanh(a + b),

    MulAdd(a, b, c) [1; 0b100, 0b110] => a.mul_add(b, c),
}

impl Function {
    #[inline(always)]
    pub(super) fn entry(self) -> &'static Entry {
        &TABLE[self as usize]
    }

    /// The kernel for an available target that holds the inputs whose bits are set in `held`, if
    /// there is one. For `f32` and no held input there always is.
    ///
    /// The scalar target has none for the half types. It converts them one by one, so widening a
    /// block first costs it little, and saves a quarter of this module's code.
    #[inline(always)]
    #[allow(unused_variables, reason = "only packed kernels depend on the holding")]
    pub(super) fn kernel(self, target: Target, dtype: DType, held: usize, holding: Holding) -> Option<Run> {
        if dtype != DType::F32 && target.is_scalar() {
            return None;
        }
        #[cfg(any(
            all(target_arch = "x86_64", feature = "avx512"),
            all(target_arch = "aarch64", feature = "neon")
        ))]
        if dtype == DType::F16
            && !matches!(holding, Holding::Spread { .. })
            && let Some(kernel) = super::packed::kernel(self, target, held)
        {
            return Some(kernel);
        }
        Some(self.entry().forms.get(held)?.as_ref()?[dtype as usize])
    }

    /// Whether the first two inputs can trade places.
    #[inline(always)]
    pub(super) fn commutes(self) -> bool {
        use Function::*;
        matches!(self, Add | Mul | Min | Max | SquaredDifference | AddSigmoid | AddTanh | MulAdd)
    }
}
