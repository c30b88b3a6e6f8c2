//! What a family of kernels tells its route.

use super::sweep::Sweep;
use crate::base::{Clamp, Image, ImageMut, Scratch, Window};
use crate::simd::Target;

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
}

impl SlidingProblem {
    /// Roughly the time for a block of `size`, at `operations` for each vector of the output.
    pub fn cycles(&self, [height, width, channels]: [usize; 3], operations: f32) -> f32 {
        let Self { window, target, .. } = self;
        let vectors = channels.div_ceil(target.lanes()) as f32;
        let [read, written] = [[window.y.span(height), window.x.span(width)], [height, width]]
            .map(|[rows, columns]| rows as f32 * columns as f32);
        vectors * (written * operations / 2.0 + (read + written) * target.lanes() as f32 / 16.0)
    }
}

/// How a kernel needs its images.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum KernelAccess {
    /// As interleaved sweeps.
    Pixels(KernelTypes),
    /// As sweeps over padded rows of `f32` in the call's layout, with an output of any type.
    StagedPlanes,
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
    /// - It is a block of the route's output, and has the arrangement and the types of the route's access.
    unsafe fn sweep(&self, sweep: &Sweep<'_>, scratch: Scratch<'_>);

    /// Computes the block `output`, which starts at `origin`, from the whole `input`.
    ///
    /// # Safety
    /// - The route's access is [`KernelAccess::Planes`], and both images are in the call's layout.
    /// - The input has the size, the type and the strides of the call's.
    /// - The output is a block of the call's that is not empty, and has the input's type or is `f32`.
    unsafe fn planes(&self, input: Image<'_>, output: ImageMut<'_>, origin: [usize; 3], clamp: Clamp);
}
