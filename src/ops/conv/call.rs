//! What [`Conv2d`](super::Conv2d) hands to an algorithm, once it has checked everything.

use kernlet_kernels::base::{Activation, Addend, Window};
use kernlet_kernels::simd::Target;

use crate::Layout;
use crate::ops::window::WindowSpec;
use crate::tensor::{Images, ImagesMut};

/// A layer to prepare. None of its sizes is zero.
pub(super) struct Layer<'a> {
    /// Contiguous, in OIHW order.
    pub weights: &'a [f32],
    /// One for each output channel.
    pub bias: &'a [f32],
    pub in_channels: usize,
    pub out_channels: usize,
    pub groups: usize,
    pub spec: WindowSpec,
    pub input_layout: Layout,
    pub output_layout: Layout,
    /// The likely height and width of the input.
    pub size_hint: Option<[usize; 2]>,
    pub direct_only: bool,
    pub target: Target,
}

/// One call, whose output is not empty. All of its tensors have one element type.
pub(super) struct Convolution<'a, 'y> {
    pub input: Images<'a>,
    pub output: &'a mut ImagesMut<'y>,
    pub window: Window,
    pub addend: Addend<Images<'a>>,
    pub activation: Activation,
}
