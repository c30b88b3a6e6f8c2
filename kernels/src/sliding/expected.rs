//! Checking a task against the images that its plan was made for.

use crate::base::{Addend, DType, Image, ImageStrides};
use crate::stage::ChannelwiseTask;

/// What a plan has assumed of its tasks. Arrays hold the input's value, then the whole output's.
#[derive(Clone, Copy, Debug)]
pub(super) struct ExpectedTask {
    pub sizes: [[usize; 3]; 2],
    elements: [(DType, ImageStrides); 2],
    pub has_addend: bool,
}

impl ExpectedTask {
    #[inline]
    pub fn new([input, output]: [Image<'_>; 2], has_addend: bool) -> Self {
        let elements = [(input.dtype(), input.strides()), (output.dtype(), output.strides())];
        Self { sizes: [input.size(), output.size()], elements, has_addend }
    }

    /// Panics unless `task` is a block of such images, cut at multiples of `grain` channels.
    pub fn check(&self, task: &ChannelwiseTask<'_>, grain: usize) {
        let ChannelwiseTask { input, addend, output, origin } = task;
        let (size, whole) = (output.size(), self.sizes[1]);
        assert!(
            input.size() == self.sizes[0]
                && [(input.dtype(), input.strides()), (output.dtype(), output.strides())] == self.elements,
            "the task's images are unlike the plan's"
        );
        assert!(
            (0..3).all(|axis| origin[axis] <= whole[axis] && size[axis] <= whole[axis] - origin[axis])
                && origin[2].is_multiple_of(grain)
                && (size[2].is_multiple_of(grain) || origin[2] + size[2] == whole[2]),
            "the task is no block of the plan's output"
        );
        let fits = match addend {
            Addend::None => !self.has_addend,
            Addend::Output => self.has_addend,
            Addend::Tensor(addend) => self.has_addend && addend.size() == size,
        };
        assert!(fits, "the task's addend is unlike the plan's");
    }
}
