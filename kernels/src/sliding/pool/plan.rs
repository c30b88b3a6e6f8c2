//! Running a pool with the kernel that was selected for it.

use super::counts::Counts;
use super::group::{GROUP, PoolSweep};
use super::nchw_small::{self, PoolPlanes};
use super::select::PoolKernel;
use super::{any_window, nhwc_3x3_5x5, nhwc_small, overlapping, staged_rows};
use crate::base::Arrangement::{self, Interleaved};
use crate::base::tuning::sliding::POOL_PLANE_CYCLES;
use crate::base::{Axis, Clamp, Image, ImageMut, MAX_LANES, Scratch, Window};
use crate::reduce::{GlobalPool, Max, MaxOfNumbers, Reduction, Sum};
use crate::simd::Target;
use crate::sliding::channelwise::{
    ChannelwiseCall, KernelAccess, Route, SlidingProblem, Sweep, WindowArithmetic,
};
use crate::sliding::expected::ExpectedTask;
use crate::stage::ChannelwiseTask;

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
    layout: Arrangement,
    problem: SlidingProblem,
    method: PoolMethod,
}

#[derive(Clone, Copy, Debug)]
#[allow(clippy::large_enum_variant, reason = "there is one for a call, and a box would allocate")]
enum PoolMethod {
    Global(GlobalPool, ExpectedTask),
    Sliding(SlidingPool),
}

#[derive(Clone, Copy, Debug)]
struct SlidingPool {
    kernel: PoolKernel,
    averages: bool,
    route: Route,
    /// Down the rows and along them.
    counts: [Counts; 2],
}

impl PoolPlan {
    /// Panics if the arguments do not fit together, or if the call has an addend.
    pub fn new(target: Target, pooling: Pooling, call: &ChannelwiseCall<'_>) -> Self {
        call.check(1);
        let (call, is_turned) = (&call.folded(), call.is_column());
        let ChannelwiseCall { window, layout, images: [input, _], has_addend, fusion } = *call;
        let (padding, counted @ [top, left, bottom, right]) = match pooling {
            Pooling::Max => (Max::IDENTITY, [0; 4]),
            Pooling::Average { counted_padding: [top, left, bottom, right] } if is_turned => {
                (Sum::IDENTITY, [left, top, right, bottom])
            }
            Pooling::Average { counted_padding } => (Sum::IDENTITY, counted_padding),
        };
        assert!(!has_addend, "a pool takes no addend");
        assert!(!fusion.activates_input() && fusion.scale_shift.is_none(), "a pool fuses only an activation");
        assert!(counted.iter().all(|&side| side <= Axis::LIMIT), "the counted padding is out of range");
        let kernel = PoolKernel::select(target, call);
        let planes = if kernel == PoolKernel::StagedRows { 1 } else { GROUP };
        let mut problem = SlidingProblem { target, window, multiplier: 1, padding, planes, is_turned };
        let method = match kernel.access() {
            None => {
                let expected = ExpectedTask::new(call.images, false);
                PoolMethod::Global(GlobalPool::new(target, layout, input, fusion.activation), expected)
            }
            Some(access) => {
                if let KernelAccess::Pixels(_) = access {
                    problem.target = target.narrowed_to(input.channels());
                }
                let counts = [
                    Counts::new(window.y, input.height(), [top, bottom]),
                    Counts::new(window.x, input.width(), [left, right]),
                ];
                let (averages, route) = (pooling != Pooling::Max, Route::new(problem, access, call));
                PoolMethod::Sliding(SlidingPool { kernel, averages, route, counts })
            }
        };
        Self { pooling, layout, problem, method }
    }

    /// The kernel that was selected.
    pub fn kernel(&self) -> PoolKernel {
        match &self.method {
            PoolMethod::Global(..) => PoolKernel::Global,
            PoolMethod::Sliding(sliding) => sliding.kernel,
        }
    }

    /// Roughly the time for a task whose output has the given size.
    pub fn cycles(&self, size: [usize; 3]) -> f32 {
        let Window { y, x } = self.problem.window;
        let steps = |axis: Axis| (axis.size / overlapping::tile(axis)) as f32;
        let operations = match self.kernel() {
            PoolKernel::NhwcOverlapping => steps(y) * x.stride as f32 + steps(x) + 4.0,
            PoolKernel::StagedRows => y.size as f32 * x.size.min(x.stride) as f32 + 2.0 * x.size as f32,
            _ => y.size as f32 * x.size.min(x.stride) as f32,
        };
        let planes = if self.layout == Interleaved { 0 } else { size[2] };
        self.problem.cycles(size, operations) + planes as f32 * POOL_PLANE_CYCLES
    }

    /// The scratch that [`Self::run`] needs. Saturates.
    pub fn scratch_bytes(&self) -> usize {
        match &self.method {
            PoolMethod::Global(global, _) => global.scratch_bytes(),
            PoolMethod::Sliding(sliding) => sliding.scratch_bytes(),
        }
    }

    /// Pools a block. Panics if the arguments do not fit the plan.
    pub fn run(&self, task: ChannelwiseTask<'_>, scratch: Scratch<'_>) {
        match &self.method {
            PoolMethod::Global(global, expected) => {
                expected.check(&task, ChannelwiseCall::GRAIN[2]);
                match self.pooling {
                    _ if task.output.is_empty() => {}
                    Pooling::Max => global.run::<Max>(task, scratch),
                    Pooling::Average { .. } => global.run::<Sum>(task, scratch),
                }
            }
            // SAFETY: `new` made the route for this kernel.
            PoolMethod::Sliding(sliding) => unsafe { sliding.route.run(sliding, task, None, scratch) },
        }
    }
}

impl SlidingPool {
    fn scratch_bytes(&self) -> usize {
        let SlidingProblem { target, window, .. } = self.route.problem;
        let [_, width, channels] = self.route.input_size();
        let bytes = match self.kernel {
            PoolKernel::NhwcOverlapping => {
                Scratch::bytes_for::<f32>(overlapping::ring_len(target, window.x, width))
            }
            PoolKernel::StagedRows => staged_rows::scratch_bytes(self.route.staged_row_len()),
            // A neutral pixel.
            _ => Scratch::bytes_for::<f32>(channels.max(MAX_LANES)),
        };
        self.route.scratch_bytes().saturating_add(bytes)
    }

    /// Computes a sweep with `Fast`, or with `Exact` in the general kernel.
    ///
    /// # Safety
    /// The sweep is interleaved, and meets the conditions of [`WindowArithmetic::sweep`].
    unsafe fn pool<Fast: Reduction, Exact: Reduction>(&self, pool: PoolSweep<'_>, scratch: Scratch<'_>) {
        use PoolKernel::*;
        let (target, shape) = (self.route.problem.target, pool.sweep.shape());
        debug_assert!(
            self.kernel.access() != Some(KernelAccess::Planes) && pool.sweep.suits_lanes(target.lanes())
        );
        let (rows, is_small) = (shape.output[0], nhwc_small::fits(target, &shape));
        // SAFETY: the sweep is valid and has the types of the kernel's access, and each guard checks
        // its shape.
        unsafe {
            let stands = match self.kernel {
                NhwcOverlapping => overlapping::run::<Fast>(target, pool, scratch),
                Nhwc3x3 | Nhwc3x3Stride2 | Nhwc5x5 if nhwc_3x3_5x5::fits(target, &shape) => {
                    // One more row does not repay a strip.
                    let in_strips = rows - usize::from(is_small && rows % nhwc_3x3_5x5::STRIP_ROWS == 1);
                    if in_strips < rows {
                        nhwc_small::run::<Fast>(target, pool, in_strips..rows, scratch);
                    }
                    nhwc_3x3_5x5::run::<Fast>(target, pool, in_strips)
                }
                Nhwc3x3 | Nhwc3x3Stride2 | NhwcSmall if is_small => {
                    nhwc_small::run::<Fast>(target, pool, 0..rows, scratch);
                    true
                }
                _ => false,
            };
            // The general kernel also takes a block at an edge that is too small for the kernel of the whole
            // call, and a maximum in which that kernel may have dropped a NaN.
            if !stands {
                any_window::run::<Exact>(target, pool);
            }
        }
    }

    fn counts_from(&self, [y, x, _]: [usize; 3]) -> [Counts; 2] {
        [self.counts[0].from(y), self.counts[1].from(x)]
    }
}

impl WindowArithmetic for SlidingPool {
    unsafe fn sweep(&self, sweep: &Sweep<'_>, scratch: Scratch<'_>) {
        let SlidingProblem { target, window, .. } = self.route.problem;
        let counts @ [across, along] = self.counts_from(sweep.origin);
        let full = along.full_outputs(sweep.along.outputs);
        let pool = PoolSweep { sweep, along, across, full: [full.start, full.len()] };
        // SAFETY: the sweep is passed on as the route made it.
        unsafe {
            match (self.kernel, self.averages) {
                (PoolKernel::StagedRows, true) => {
                    staged_rows::run::<Sum>(target, window, sweep, counts, scratch)
                }
                (PoolKernel::StagedRows, false) => match staged_rows::has_nan(target, sweep) {
                    true => staged_rows::run::<Max>(target, window, sweep, counts, scratch),
                    false => staged_rows::run::<MaxOfNumbers>(target, window, sweep, counts, scratch),
                },
                (_, true) => self.pool::<Sum, Sum>(pool, scratch),
                (_, false) => self.pool::<MaxOfNumbers, Max>(pool, scratch),
            }
        }
    }

    unsafe fn planes(
        &self,
        (input, _): (Image<'_>, [usize; 3]),
        output: ImageMut<'_>,
        origin: [usize; 3],
        clamp: Clamp,
    ) {
        debug_assert!(self.kernel == PoolKernel::NchwSmall && input.size() == self.route.input_size());
        let (Route { problem, arrangement, .. }, [y, x, first]) = (self.route, origin);
        let (input, window) = (input.select(first..first + output.channels()), problem.window.from(y, x));
        let planes =
            PoolPlanes { arrangement, input, output, window, counts: self.counts_from(origin), clamp };
        // SAFETY: `select` has checked the window and the planes of such an input, and the route the layout.
        unsafe {
            match self.averages {
                true => nchw_small::run::<Sum>(problem.target, planes),
                false => nchw_small::run::<Max>(problem.target, planes),
            }
        }
    }
}
