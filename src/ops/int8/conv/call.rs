//! What a convolution hands to an algorithm, once it has checked everything.

use kernlet_kernels::base::{Addend, Scratch, Window};
use kernlet_kernels::conv::Filter;
use kernlet_kernels::int8::{Parameters, Rescaling, Staging, Task};
use kernlet_kernels::simd::Target;

use crate::schedule::Split;
use crate::tensor::{Images, ImagesMut};
use crate::{Context, Result};

/// A layer to prepare. None of its sizes is zero.
pub(super) struct Weights<'a> {
    /// Contiguous, in OHWI order.
    pub values: &'a [u8],
    /// The values are `i8` once they are xored with this.
    pub flip: u8,
    pub filter: Filter,
    pub parameters: Parameters<'a>,
    pub target: Target,
}

/// One call, whose output is not empty.
pub(super) struct Call<'a, 'y> {
    pub input: Images<'a>,
    pub output: &'a mut ImagesMut<'y>,
    pub window: Window,
    pub residual: Addend<Images<'a>>,
    /// The input and output channels of one group.
    pub group: [usize; 2],
    pub parameters: Parameters<'a>,
    pub rescaling: Rescaling,
}

impl Call<'_, '_> {
    pub fn residual(&self) -> Option<&Images<'_>> {
        if let Addend::Tensor(residual) = &self.residual { Some(residual) } else { None }
    }

    /// What the tasks of `split` must copy, for a kernel that is efficient from so many `pixels` on.
    #[inline]
    pub fn staging(&self, target: Target, split: &Split, pixels: usize) -> Staging {
        let images =
            ([self.input.get(0), self.output.get(0)], self.residual().map(|residual| residual.get(0)));
        Staging::new(target, &self.window, images, split.largest(), pixels)
    }

    /// Runs `kernel` on every part of the output, with interleaved images and `scratch_bytes` of scratch.
    pub fn run(
        self,
        cx: &mut Context,
        (split, staging): (Split, Staging),
        scratch_bytes: usize,
        kernel: &(dyn Fn(Task<'_>, Scratch<'_>) + Sync),
    ) -> Result<()> {
        let Self { input, output, window, residual, group: [inputs, outputs], .. } = self;
        split.run(
            cx,
            output,
            scratch_bytes.saturating_add(staging.scratch_bytes()),
            |block, output, scratch| {
                let (input, window) =
                    input.get(block.image).crop_for(&window, block.rows.clone(), block.columns.clone());
                let first_channel = block.channels.start;
                let input = input
                    .select(first_channel / outputs * inputs..block.channels.end.div_ceil(outputs) * inputs);
                let residual =
                    if let Addend::Tensor(residual) = &residual { Some(block.of(residual)) } else { None };
                staging.run(Task { input, window, residual, output, first_channel }, scratch, kernel);
            },
        )
    }
}
