//! What pooling and depthwise convolution share: each output channel reads one input channel.
//!
//! An [`Operator`] computes a [`Sweep`], which describes vectors by their strides alone. The lanes
//! are channels in an interleaved image, and neighbouring pixels in a planar one, which [`planes`]
//! first copies to padded rows. A [`Route`] picks between the two, and cuts the work into pieces
//! that stay in cache wherever it passes through scratch.

mod planes;
mod repeat;
mod route;
mod sweep;

pub use route::Route;
pub(crate) use sweep::{Direction, Sweep};

use crate::base::{Clamp, Image, ImageMut, Scratch, Window};
use crate::simd::Target;

/// One image's problem, whatever the operator.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Problem {
    pub target: Target,
    pub window: Window,
    /// The output channels that read each input channel.
    pub multiplier: usize,
    /// A value that leaves a result as it is.
    pub padding: f32,
    /// The planes that the operator works on at once.
    pub planes: usize,
    /// Whether the operator reads the input's planes where they lie, in [`Operator::planes`].
    pub unstaged: bool,
}

/// The arithmetic on a window.
pub(crate) trait Operator {
    /// Computes every output of `sweep`.
    ///
    /// # Safety
    /// The inputs that `sweep` describes are readable and its outputs writable. `target` is
    /// available, and `sweep` was made for its lane count.
    unsafe fn sweep(&self, target: Target, sweep: &Sweep<'_>, scratch: Scratch<'_>);

    /// Computes the block `output`, which starts at `origin`, from the whole `input`.
    ///
    /// # Safety
    /// The problem is [unstaged](Problem::unstaged), the input is laid out as the route was told,
    /// and the output is in the route's arrangement, with the input's type or as f32.
    unsafe fn planes(&self, _input: Image<'_>, _output: ImageMut<'_>, _origin: [usize; 3], _clamp: Clamp) {
        unreachable!("the operator's planes are staged")
    }
}
