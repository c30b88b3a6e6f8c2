//! Max and average pooling.
//!
//! [`sliding`] pools separably in any arrangement. [`whole`] reduces each plane of a planar image
//! to one value, where a sliding window would fill one lane.

mod sliding;
mod whole;

use pulp::Simd;

use self::whole::Whole;
use crate::channelwise::{Problem, Route};
use crate::simd::{F32s, Vector};
use crate::{Activation, Arrangement, Axis, ChannelwiseTask, Image, Scratch, Target, Window};

/// What a pool makes of a window.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pooling {
    /// The largest value, or NaN if there is one.
    Max,
    /// The sum, divided by the number of taps on the input or within this padding of it.
    Average {
        /// Top, left, bottom and right.
        counted_padding: [usize; 4],
    },
}

/// One call of a pool.
#[derive(Clone, Copy, Debug)]
pub struct PoolPlan {
    pooling: Pooling,
    route: Route,
    whole: Option<Whole>,
}

impl PoolPlan {
    /// For an input and a non-empty output laid out like these, which are in `layout`.
    pub fn new(
        target: Target,
        pooling: Pooling,
        window: Window,
        layout: Arrangement,
        images @ [input, output]: [Image<'_>; 2],
        activation: Activation,
    ) -> Self {
        assert!(input.channels() == output.channels() && !output.is_empty());
        let target = if target.is_available() { target } else { Target::Scalar };
        let padding = if pooling == Pooling::Max { Max::IDENTITY } else { Sum::IDENTITY };
        let problem =
            Problem { target, window, multiplier: 1, padding, planes: sliding::GROUP, unstaged: false };
        let covers = |axis: Axis, len: usize| axis.start == 0 && axis.size == len && axis.extent() == len;
        let is_whole = layout != Arrangement::Interleaved
            && output.size()[..2] == [1, 1]
            && covers(window.y, input.height())
            && covers(window.x, input.width());
        let whole = is_whole.then_some(Whole { arrangement: layout, activation });
        Self { pooling, route: Route::new(problem, layout, images, false, activation), whole }
    }

    /// Roughly the time for a task whose output has the given size.
    pub fn cycles(&self, size: [usize; 3]) -> f32 {
        let Window { y, x } = self.route.problem.window;
        Route::cycles(&self.route.problem, size, y.size * x.size.min(x.stride) + x.size)
    }

    /// The scratch that [`Self::run`] needs. Saturates.
    pub fn scratch_bytes(&self) -> usize {
        match &self.whole {
            Some(_) => Whole::SCRATCH_BYTES,
            None => self.route.scratch_bytes().saturating_add(self.sliding_scratch_bytes()),
        }
    }

    /// Pools a block. Panics if the arguments do not fit the plan.
    pub fn run(&self, task: ChannelwiseTask<'_>, scratch: Scratch<'_>) {
        match &self.whole {
            Some(whole) => whole.run(self.route.problem.target, self.pooling, task, scratch),
            None => self.route.run(self, task, scratch),
        }
    }
}

/// A way to fold values into one.
pub(crate) trait Reduction {
    const IDENTITY: f32;
    /// Whether the result is then divided by the number of values.
    const AVERAGES: bool;
    fn combine<S: Simd>(a: F32s<S>, b: F32s<S>) -> F32s<S>;
}

#[derive(Clone, Copy)]
pub(crate) struct Max;
pub(crate) struct Sum;

impl Reduction for Max {
    const IDENTITY: f32 = f32::NEG_INFINITY;
    const AVERAGES: bool = false;

    #[inline(always)]
    fn combine<S: Simd>(a: F32s<S>, b: F32s<S>) -> F32s<S> {
        b.maximum(a)
    }
}

impl Reduction for Sum {
    const IDENTITY: f32 = 0.0;
    const AVERAGES: bool = true;

    #[inline(always)]
    fn combine<S: Simd>(a: F32s<S>, b: F32s<S>) -> F32s<S> {
        a + b
    }
}
