//! Max and average pooling.
//!
//! | Kernel | Serves |
//! |---|---|
//! | [`whole`] | A window that is the whole image |
//! | [`runs`] | Small windows on NCHW and NCHW4 planes |
//! | [`squares`] | 3x3 and 5x5 at stride 1, on interleaved pixels |
//! | [`pixels`] | Other windows of 1x2, 1x3, 2x2 and 3x3, on interleaved pixels |
//! | [`separable`] | Other windows that overlap by half or more |
//! | [`direct`] | The rest, and a maximum in which `squares` or `separable` met a NaN |
//!
//! The last four take a sweep. For them, planes are interleaved unless they are too few to fill the
//! lanes. The layer alone fixes the order of a sum.

mod counts;
mod direct;
mod group;
mod pixels;
mod runs;
mod separable;
mod squares;

use self::counts::Counts;
use self::group::{GROUP, Job};
use self::runs::Planes;
use crate::base::Arrangement::{self, Interleaved};
use crate::base::{Activation, Axis, Clamp, Image, ImageMut, Scratch, Window};
use crate::reduce::{GlobalPool, Max, MaxOfNumbers, Reduction, Sum};
use crate::simd::Target;
use crate::sliding::channelwise::{Operator, Problem, Route, Sweep};
use crate::stage::ChannelwiseTask;

/// The fewest planes that repay interleaving.
const FEWEST_INTERLEAVED: usize = 12;
/// The cycles that a task spends on the ends of each channel's plane. They make threads take whole
/// planes where those are small, and so keep out of each other's cache lines.
const PLANE_CYCLES: f32 = 48.0;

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
    problem: Problem,
    method: Method,
}

#[derive(Clone, Copy, Debug)]
#[allow(clippy::large_enum_variant, reason = "there is one for a call, and a box would allocate")]
enum Method {
    Whole(GlobalPool),
    Sliding(Sliding),
}

#[derive(Clone, Copy, Debug)]
struct Sliding {
    averages: bool,
    route: Route,
    /// Down the rows and along them.
    counts: [Counts; 2],
    separable: bool,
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
        let padding = if pooling == Pooling::Max { Max::IDENTITY } else { Sum::IDENTITY };
        let problem = Problem { target, window, multiplier: 1, padding, planes: GROUP, unstaged: false };
        let covers = |axis: Axis, len: usize| axis.start == 0 && axis.size == len && axis.extent() == len;
        let is_whole = output.size()[..2] == [1, 1]
            && covers(window.y, input.height())
            && covers(window.x, input.width());
        let method = match is_whole {
            true => Method::Whole(GlobalPool::new(target, layout, input, activation)),
            false => Method::Sliding(Sliding::new(pooling, problem, layout, images, activation)),
        };
        Self { pooling, layout, problem, method }
    }

    /// Roughly the time for a task whose output has the given size.
    pub fn cycles(&self, size: [usize; 3]) -> f32 {
        let Window { y, x } = self.problem.window;
        let operations = match self.method {
            Method::Sliding(Sliding { separable: true, .. }) => {
                y.size / separable::tile(y) * x.stride + x.size / separable::tile(x) + 4
            }
            _ => y.size * x.size.min(x.stride),
        };
        let planes = if self.layout == Interleaved { 0 } else { size[2] };
        Route::cycles(&self.problem, size, operations) + planes as f32 * PLANE_CYCLES
    }

    /// The scratch that [`Self::run`] needs. Saturates.
    pub fn scratch_bytes(&self) -> usize {
        match &self.method {
            Method::Whole(whole) => whole.scratch_bytes(),
            Method::Sliding(sliding) => sliding.scratch_bytes(),
        }
    }

    /// Pools a block. Panics if the arguments do not fit the plan.
    pub fn run(&self, task: ChannelwiseTask<'_>, scratch: Scratch<'_>) {
        match (&self.method, self.pooling) {
            (Method::Whole(whole), Pooling::Max) => whole.run::<Max>(task, scratch),
            (Method::Whole(whole), _) => whole.run::<Sum>(task, scratch),
            (Method::Sliding(sliding), _) => sliding.route.run(sliding, task, scratch),
        }
    }
}

impl Sliding {
    fn new(
        pooling: Pooling,
        mut problem: Problem,
        layout: Arrangement,
        images @ [input, output]: [Image<'_>; 2],
        activation: Activation,
    ) -> Self {
        let Problem { target, window: window @ Window { y, x }, .. } = problem;
        let in_runs = runs::suit(window, layout);
        problem.unstaged = in_runs && runs::reach(target, window, layout, images);
        let arrangement = match !problem.unstaged && (in_runs || input.channels() >= FEWEST_INTERLEAVED) {
            true => Interleaved,
            false => Route::arrangement(&problem, layout, input.width(), output.width()),
        };
        let interleaved = arrangement == Interleaved;
        if interleaved {
            problem.target = target.narrowed_to(input.channels());
        }
        let along = if interleaved { x } else { y };
        let overlaps =
            along.extent() > 2 && along.extent() >= 2 * along.stride || interleaved && separable::tile(y) > 1;
        // Whether their kernels run depends on the target, so a sum must keep to their order.
        let has_own_kernel = in_runs || interleaved && (squares::suit(window) || pixels::suit(window));
        let [top, left, bottom, right] = match pooling {
            Pooling::Max => [0; 4],
            Pooling::Average { counted_padding } => counted_padding,
        };
        Self {
            averages: pooling != Pooling::Max,
            route: Route::in_arrangement(problem, arrangement, images, false, activation),
            counts: [
                Counts::new(y, input.height(), [top, bottom]),
                Counts::new(x, input.width(), [left, right]),
            ],
            separable: overlaps && !has_own_kernel,
        }
    }

    fn scratch_bytes(&self) -> usize {
        let Route { problem: Problem { target, window, .. }, input: [height, width, channels], .. } =
            self.route;
        // A neutral pixel, or a ring.
        let len = match self.route.arrangement {
            _ if !self.separable => channels,
            Interleaved => separable::ring_len(target, window.x, width),
            _ => separable::ring_len(target, window.y, height),
        };
        self.route.scratch_bytes().saturating_add(Scratch::bytes_for::<f32>(len))
    }

    /// Runs a faster kernel than [`direct`]. Returns whether there was one, and it dropped no NaN.
    fn try_faster<R: Reduction>(&self, target: Target, job: Job<'_>, scratch: Scratch<'_>) -> bool {
        if self.separable {
            return separable::run::<R>(target, job, scratch);
        }
        let (rows, by_pixel) = (job.sweep.across.outputs, pixels::fit(target, job.sweep));
        let in_strips = match squares::fit(target, job.sweep) {
            // One more row does not repay a strip.
            true => rows - usize::from(by_pixel && rows % squares::STRIP_ROWS == 1),
            false => 0,
        };
        // SAFETY: each kernel runs only if it fits.
        unsafe {
            if in_strips > 0 && !squares::run::<R>(target, job, in_strips) {
                return false;
            }
            if by_pixel && in_strips < rows {
                pixels::run::<R>(target, job, in_strips..rows, scratch);
            }
        }
        by_pixel || in_strips > 0
    }

    fn counts_from(&self, [y, x, _]: [usize; 3]) -> [Counts; 2] {
        [self.counts[0].from(y), self.counts[1].from(x)]
    }
}

impl Operator for Sliding {
    unsafe fn sweep(&self, target: Target, sweep: &Sweep<'_>, scratch: Scratch<'_>) {
        let [down, right] = self.counts_from(sweep.origin);
        let (along, across) = if sweep.arrangement == Interleaved { (right, down) } else { (down, right) };
        let full = along.full_outputs(sweep.along.outputs);
        let job = Job { sweep, along, across, full: [full.start, full.len()] };
        let stands = match self.averages {
            true => self.try_faster::<Sum>(target, job, scratch),
            false => self.try_faster::<MaxOfNumbers>(target, job, scratch),
        };
        match (stands, self.averages) {
            (true, _) => {}
            (false, true) => direct::run::<Sum>(target, job),
            (false, false) => direct::run::<Max>(target, job),
        }
    }

    unsafe fn planes(&self, input: Image<'_>, output: ImageMut<'_>, origin: [usize; 3], clamp: Clamp) {
        let (Route { problem, arrangement, .. }, [y, x, first]) = (self.route, origin);
        let (input, window) = (input.select(first..first + output.channels()), problem.window.from(y, x));
        let planes = Planes { arrangement, input, output, window, counts: self.counts_from(origin), clamp };
        // SAFETY: the caller's promise, and `new` has checked the window and the input's rows.
        unsafe {
            if self.averages { planes.run::<Sum>(problem.target) } else { planes.run::<Max>(problem.target) }
        }
    }
}
