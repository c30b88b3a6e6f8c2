//! The arithmetic of the indirect operators.

use pulp::Simd;

use super::weights::ChannelWeights;
use crate::reduce::{Max, Reduction, Sum};
use crate::simd::F32s;

/// What becomes of the rows that an output reads.
#[derive(Clone, Copy, Debug)]
pub enum IndirectFormula<'a> {
    /// Their maximum.
    Max,
    /// Their sum times a multiplier: one for all outputs, or one for each.
    Average(&'a [f32]),
    /// A bias plus their weighted sum.
    Depthwise(ChannelWeights<'a>),
}

/// The arithmetic of an [`IndirectFormula`].
pub(super) trait TapFold: Copy {
    /// How the results of passes combine.
    type Reduction: Reduction;

    /// The packed weights from the bias of `channel` on, if there are any.
    #[inline(always)]
    fn weights(self, _channel: usize) -> *const f32 {
        std::ptr::null()
    }

    /// # Safety
    /// `bias` is a vector of the weights, if there are any.
    unsafe fn start<S: Simd>(simd: S, bias: *const f32) -> F32s<S>;

    /// # Safety
    /// `weight` is a vector of the weights, if there are any.
    unsafe fn add<S: Simd>(total: F32s<S>, value: F32s<S>, weight: *const f32) -> F32s<S>;

    #[inline(always)]
    fn multiplier(self, _output: usize) -> f32 {
        1.0
    }
}

impl TapFold for Max {
    type Reduction = Max;

    #[inline(always)]
    unsafe fn start<S: Simd>(simd: S, _: *const f32) -> F32s<S> {
        F32s::splat(simd, Max::IDENTITY)
    }

    #[inline(always)]
    unsafe fn add<S: Simd>(total: F32s<S>, value: F32s<S>, _: *const f32) -> F32s<S> {
        Max::combine(total, value)
    }
}

/// The multipliers of an average.
impl TapFold for &[f32] {
    type Reduction = Sum;

    #[inline(always)]
    unsafe fn start<S: Simd>(simd: S, _: *const f32) -> F32s<S> {
        F32s::zero(simd)
    }

    #[inline(always)]
    unsafe fn add<S: Simd>(total: F32s<S>, value: F32s<S>, _: *const f32) -> F32s<S> {
        total + value
    }

    #[inline(always)]
    fn multiplier(self, output: usize) -> f32 {
        self[if self.len() == 1 { 0 } else { output }]
    }
}

impl TapFold for ChannelWeights<'_> {
    type Reduction = Sum;

    #[inline(always)]
    fn weights(self, channel: usize) -> *const f32 {
        self.of(channel).as_ptr()
    }

    #[inline(always)]
    unsafe fn start<S: Simd>(simd: S, bias: *const f32) -> F32s<S> {
        // SAFETY: there are weights, so `bias` is a vector of them.
        unsafe { F32s::read(simd, bias) }
    }

    #[inline(always)]
    unsafe fn add<S: Simd>(total: F32s<S>, value: F32s<S>, weight: *const f32) -> F32s<S> {
        // SAFETY: there are weights, so `weight` is a vector of them.
        value.mul_add(unsafe { F32s::read(value.simd, weight) }, total)
    }
}
