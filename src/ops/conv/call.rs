//! What a convolution hands to an algorithm, once it has checked everything.

use kernlet_kernels::base::{Addend, Axis, Fusion, Window};
use kernlet_kernels::simd::Target;

use crate::Layout;
use crate::ops::window::WindowSpec;
use crate::tensor::{Fold, Images, ImagesMut};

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
    /// The likely depth, height and width of the input.
    pub size_hint: Option<[usize; 3]>,
    pub direct_only: bool,
    pub target: Target,
}

/// One call, whose output is not empty. All of its tensors have one element type.
pub(super) struct Convolution<'a, 'y> {
    pub input: Images<'a>,
    pub output: &'a mut ImagesMut<'y>,
    pub window: Window,
    pub addend: Addend<Images<'a>>,
    pub fusion: Fusion<'a>,
}

impl Convolution<'_, '_> {
    /// [`fold_images`] for this call.
    #[inline]
    pub fn fold(&mut self) {
        fold_images(&self.window, &mut self.input, self.output, &mut self.addend);
    }
}

/// Where the window does not tell them apart, makes one axis of the batch, the rows and the columns,
/// as far as the strides allow. A kernel then sees many small images as a large one.
#[inline]
pub(crate) fn fold_images(
    window: &Window,
    input: &mut Images<'_>,
    output: &mut ImagesMut<'_>,
    addend: &mut Addend<Images<'_>>,
) {
    let [read, written] = [input.size(), output.size()];
    let is_plain = |axis: usize, window: Axis| window == Axis::POINT && read[axis] == written[axis];
    let folds: &[Fold] = match (is_plain(0, window.y), is_plain(1, window.x)) {
        (true, true) => &[Fold::RowsIntoColumns, Fold::BatchIntoRows, Fold::RowsIntoColumns],
        (true, false) => &[Fold::BatchIntoRows],
        (false, true) => &[Fold::BatchIntoColumns],
        (false, false) => &[],
    };
    for &fold in folds {
        fold.apply(input, output, addend, || true);
    }
}
