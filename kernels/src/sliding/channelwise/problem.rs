//! What a family of kernels tells its route.

use super::sweep::Sweep;
use crate::base::order::sliding::GREATEST_DENSE_GAP;
use crate::base::{Clamp, Image, ImageMut, Scratch, Window};
use crate::simd::Target;
use crate::stage::staged_taps_size;

/// One image's problem, whatever the arithmetic.
#[derive(Clone, Copy, Debug)]
pub(crate) struct SlidingProblem {
    pub target: Target,
    pub window: Window,
    /// The output channels that read each input channel.
    pub multiplier: usize,
    /// A value that leaves a result as it is.
    pub padding: f32,
    /// The planes that the kernel works on at once.
    pub planes: usize,
    /// Whether the window lies on the transpose of each task's images.
    pub is_turned: bool,
}

impl SlidingProblem {
    /// Roughly the time for a block of `size`, at `operations` for each vector of the output.
    pub fn cycles(&self, [height, width, channels]: [usize; 3], operations: f32) -> f32 {
        let Self { window, target, .. } = self;
        let outputs = if self.is_turned { [width, height] } else { [height, width] };
        let inputs = staged_taps_size(window, [usize::MAX; 2], outputs);
        let [read, written] = [inputs, outputs].map(|[rows, columns]| rows as f32 * columns as f32);
        let vectors = channels as f32 / target.lanes() as f32;
        vectors * (written * operations / 2.0 + (read + written) * target.lanes() as f32 / 16.0)
    }
}

/// Whether `window` reads so little of what it spans that a staged input holds only its taps.
pub(crate) fn is_sparse(window: &Window) -> bool {
    [window.y, window.x].iter().any(|axis| {
        axis.size > 1 && axis.dilation > GREATEST_DENSE_GAP || axis.stride > GREATEST_DENSE_GAP * axis.size
    })
}

/// How a kernel needs its images.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum KernelAccess {
    /// As interleaved sweeps.
    Pixels(KernelTypes),
    /// As sweeps over padded rows of `f32` in the call's layout, with an output of any type.
    StagedRows,
    /// As the input's own planes, with an output of the input's type or of `f32`.
    Planes,
}

/// The element types that a kernel is compiled for. The route converts the others in scratch.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum KernelTypes {
    Any,
    /// Any one type for both images.
    Same,
    /// An input of `f32`, and an output of any type.
    F32Input,
    F32,
}

/// The arithmetic on a window.
pub(crate) trait WindowArithmetic {
    /// Computes every output of `sweep`.
    ///
    /// # Safety
    /// - The sweep is [valid](Sweep#validity) for the lanes of the route's target.
    /// - It is a block of the route's output, or the channels of one [parity](Sweep::parity) in a block.
    /// - It has the arrangement and the types of the route's access.
    unsafe fn sweep(&self, sweep: &Sweep<'_>, scratch: Scratch<'_>);

    /// Computes the block `output`, which starts at `origin`, from an `input` and the place in the
    /// call's at which that starts.
    ///
    /// # Safety
    /// - The route's access is [`KernelAccess::Planes`], and both images are in the call's layout.
    /// - The input has the size, the type and the strides of the call's. If the call activates it, it is
    ///   instead a copy in `f32` of all that the block reads, with a row or more, and as wide as the
    ///   call's or as a vector.
    /// - The output is a block of the call's that is not empty, and has the input's type or is `f32`.
    unsafe fn planes(
        &self,
        input: (Image<'_>, [usize; 3]),
        output: ImageMut<'_>,
        origin: [usize; 3],
        clamp: Clamp,
    );
}
