//! Cutting volumes into tasks.

use kernlet_kernels::base::{Addend, Scratch, VolumeTask};

use super::context::Context;
use super::split::{Block, Split};
use crate::Result;
use crate::tensor::{Volumes, VolumesMut};

/// Each volume is cut into slabs of neighbouring slices, and those are split as images would be.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Slabs {
    split: Split,
    /// The most slices in a slab.
    slices: usize,
}

impl Slabs {
    /// [`Split::new`] for an `output` that is not empty. `cycles` is for a block in each of the `slices`.
    pub fn new(
        cx: &Context,
        output: &VolumesMut<'_>,
        slices: usize,
        grain: [usize; 3],
        cycles: &dyn Fn([usize; 3]) -> f32,
    ) -> Self {
        let first_slices = output.first_slices();
        let count = first_slices.count() * output.depth().div_ceil(slices);
        Self { split: Split::of_images_like(cx, first_slices.get(0), count, grain, cycles), slices }
    }

    /// The greatest height, width and channels of a task.
    pub fn largest(&self) -> [usize; 3] {
        self.split.largest()
    }

    /// Runs `task` on each block of `output`, with `scratch_bytes` of scratch.
    pub fn run(
        &self,
        cx: &mut Context,
        (input, addend): (Volumes<'_>, Addend<Volumes<'_>>),
        output: &mut VolumesMut<'_>,
        scratch_bytes: usize,
        task: &(dyn Fn(VolumeTask<'_>, Scratch<'_>) + Sync),
    ) -> Result<()> {
        let (output, per_volume) = (&*output, output.depth().div_ceil(self.slices));
        self.split.for_each_block(
            cx,
            output.first_slices().count() * per_volume,
            scratch_bytes,
            |block, scratch| {
                let Block { image, rows, columns, channels } = block;
                let (volume, first_slice) = (image / per_volume, image % per_volume * self.slices);
                let origin = [rows.start, columns.start, channels.start];
                let part =
                    [first_slice..output.depth().min(first_slice + self.slices), rows, columns, channels];
                let addend = addend.map(|addend| addend.get(volume).crop(part.clone()));
                // SAFETY: `output` is borrowed exclusively, each block comes once, and the volume is cut down at
                // once to a part that overlaps no other.
                let output = unsafe { output.alias(volume) }.crop(part);
                task(VolumeTask { input: input.get(volume), addend, output, first_slice, origin }, scratch);
            },
        )
    }
}
