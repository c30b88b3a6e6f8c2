//! Running a depthwise convolution with the kernel that was selected for it.

use super::any_window_tile::Segment;
use super::planes::DepthwisePlanes;
use super::select::DepthwiseKernel;
use super::weights::{DepthwiseFilter, SweepWeights};
use super::{any_window, nchw_1d, nchw_3x3_5x5, nhwc_1d, nhwc_3x3, nhwc_3x3_tiles};
use crate::base::{Arrangement, Clamp, Image, ImageMut, ScaleShift, Scratch};
use crate::simd::Target;
use crate::sliding::channelwise::{
    ChannelwiseCall, KernelAccess, Route, SlidingProblem, Sweep, VectorLanes, WindowArithmetic,
};
use crate::stage::ChannelwiseTask;

/// One call of a depthwise convolution.
#[derive(Clone, Copy, Debug)]
pub struct DepthwisePlan<'a> {
    kernel: DepthwiseKernel,
    packed: &'a [f32],
    pitch: usize,
    route: Route,
}

impl<'a> DepthwisePlan<'a> {
    /// Panics if the arguments do not fit together.
    pub fn new(
        target: Target,
        filter: &DepthwiseFilter,
        packed: &'a [f32],
        call: &ChannelwiseCall<'_>,
    ) -> Self {
        let DepthwiseFilter { channels, multiplier, taps } = *filter;
        call.check(multiplier);
        assert!(
            (call.images[1].channels(), call.window.taps(), packed.len())
                == (channels, taps, filter.packed_len()),
            "the filter is not the call's"
        );
        let (call, is_turned) = (&call.folded(), call.is_column());
        let kernel = DepthwiseKernel::select(target, call, multiplier);
        let access = kernel.access();
        let narrows =
            matches!(access, KernelAccess::Pixels(_)) && kernel != DepthwiseKernel::Nhwc3x3FewChannels;
        let target = if narrows { target.narrowed_to(channels) } else { target };
        let planes = if kernel == DepthwiseKernel::Nchw1d { nchw_1d::PLANES } else { 1 };
        let problem =
            SlidingProblem { target, window: call.window, multiplier, padding: 0.0, planes, is_turned };
        Self { kernel, packed, pitch: filter.pitch(), route: Route::new(problem, access, call) }
    }

    /// The same call of another layer. Panics unless that has the same filter.
    pub(in crate::sliding) fn with_weights(&self, packed: &'a [f32]) -> Self {
        assert!(packed.len() == self.packed.len());
        Self { packed, ..*self }
    }

    /// The kernel that was selected.
    pub fn kernel(&self) -> DepthwiseKernel {
        self.kernel
    }

    /// Roughly the time for a task whose output has the given size.
    pub fn cycles(&self, size: [usize; 3]) -> f32 {
        self.route.problem.cycles(size, self.route.problem.window.taps() as f32 + 2.0)
    }

    /// The scratch that [`Self::run`] needs. Saturates.
    pub fn scratch_bytes(&self) -> usize {
        let segments = Scratch::bytes_for::<Segment>(self.route.problem.window.taps());
        self.route.scratch_bytes().saturating_add(segments)
    }

    /// Convolves a block, with the scale and shift of the call. Panics if the arguments do not fit the plan.
    pub fn run(&self, task: ChannelwiseTask<'_>, scale_shift: Option<ScaleShift<'_>>, scratch: Scratch<'_>) {
        // SAFETY: `new` made the route for this plan's kernel.
        unsafe { self.route.run(self, task, scale_shift, scratch) }
    }

    /// The weights from channel `first` on, for vectors of `channels`, to be read row by row.
    fn weights(&self, first: usize, channels: usize) -> SweepWeights {
        let (SlidingProblem { window, is_turned, .. }, bias) =
            (self.route.problem, self.packed[first..].as_ptr());
        let [along, across] =
            if is_turned { [window.y.size, 1] } else { [1, window.x.size] }.map(|taps| taps * self.pitch);
        SweepWeights { bias, taps: bias.wrapping_add(self.pitch), along, across, channels, period: 1 }
    }
}

impl WindowArithmetic for DepthwisePlan<'_> {
    unsafe fn sweep(&self, sweep: &Sweep<'_>, mut scratch: Scratch<'_>) {
        use DepthwiseKernel::*;
        let SlidingProblem { target, window, .. } = self.route.problem;
        debug_assert!(self.kernel.access() != KernelAccess::Planes && sweep.suits_lanes(target.lanes()));
        let weights = match sweep.lanes {
            VectorLanes::Channels => {
                let (first, inputs) = (sweep.origin[2], self.route.input_size()[2]);
                let by_parity = |parity| self.packed.len() / 2 + parity * inputs + first / 2;
                self.weights(sweep.parity.map_or(first, by_parity), target.lanes())
            }
            VectorLanes::Row { unit } if self.route.arrangement == Arrangement::Interleaved => {
                SweepWeights { period: unit, ..self.weights(0, target.lanes()).transposed() }
            }
            VectorLanes::Row { unit } => self.weights(sweep.origin[2], unit).transposed(),
        };
        let (shape, segments) = (sweep.shape(), scratch.take(window.taps()));
        // SAFETY: the sweep is valid and has the types of the kernel's access. It is a block of the output,
        // so these are its weights, and each guard checks its shape.
        unsafe {
            match self.kernel {
                Nhwc3x3 | Nhwc3x3Prefetching | Nhwc3x3FewChannels if nhwc_3x3::fits(target, &shape) => {
                    nhwc_3x3::run(target, sweep, weights, self.kernel == Nhwc3x3Prefetching)
                }
                Nhwc3x3Tiles if nhwc_3x3_tiles::fits(target, &shape) => {
                    nhwc_3x3_tiles::run(target, sweep, weights)
                }
                Nhwc1d if nhwc_1d::fits(target, &shape) => nhwc_1d::run(target, sweep, weights),
                StagedRows1d => any_window::run_along_rows(target, sweep, weights, segments),
                StagedRowsInOrder => any_window::run_row_by_row(target, sweep, weights, segments),
                // A block at an edge can be too narrow or too shallow for the kernel of the whole call. The
                // general kernel then takes it, and sums in the same order.
                _ => any_window::run(target, sweep, weights, segments),
            }
        }
    }

    unsafe fn planes(
        &self,
        (input, corner): (Image<'_>, [usize; 3]),
        output: ImageMut<'_>,
        origin: [usize; 3],
        clamp: Clamp,
    ) {
        debug_assert!(
            self.kernel.access() == KernelAccess::Planes
                && (0..3).all(|axis| corner[axis] + input.size()[axis] <= self.route.input_size()[axis])
        );
        let (SlidingProblem { target, window, multiplier, .. }, [y, x, first]) = (self.route.problem, origin);
        let (mut window, weights) = (window.from(y, x), self.weights(first, self.route.arrangement.unit()));
        window.y.start -= corner[0] as isize;
        window.x.start -= corner[1] as isize;
        let first = first - corner[2] * multiplier;
        let planes = DepthwisePlanes { input, output, window, first, multiplier, weights, clamp };
        // SAFETY: `select` has checked the window and the rows of such an input for this kernel, and the
        // route has checked the layout and the types.
        unsafe {
            match self.kernel {
                DepthwiseKernel::Nchw1d => nchw_1d::run(target, planes),
                kernel => nchw_3x3_5x5::run(target, planes, kernel == DepthwiseKernel::Nchw3x3ShortRows),
            }
        }
    }
}
