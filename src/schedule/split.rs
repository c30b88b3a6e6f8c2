//! Cutting an operator's output into tasks.

use std::ops::Range;

use kernlet_kernels::base::{Arrangement, Image, ImageMut, Scratch};

use super::context::Context;
use super::share::{share, workers_for};
use crate::Result;
use crate::tensor::{Images, ImagesMut};

/// Longer tasks are cut again, so that a thread which falls behind can be relieved.
const MAX_CYCLES_PER_TASK: f32 = 1_000_000.0;

/// Cutting channels also makes the next layer fetch its input from every other thread's cache.
const CHANNEL_CUT_COST: f32 = 1.2;
/// A cut through a plane leaves a cache line there that two threads write.
const CYCLES_PER_CUT_PLANE: f32 = 200.0;

/// One task's part of a batch of images.
#[derive(Clone, Debug)]
pub(crate) struct Block {
    pub image: usize,
    pub rows: Range<usize>,
    pub columns: Range<usize>,
    pub channels: Range<usize>,
}

impl Block {
    /// The same part of other images.
    #[inline]
    pub fn of<'a>(&self, images: &'a Images<'_>) -> Image<'a> {
        images.get(self.image).crop(self.rows.clone(), self.columns.clone()).select(self.channels.clone())
    }
}

/// A grid of blocks over each image of a batch. Arrays hold rows, columns and channels.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Split {
    workers: usize,
    size: [usize; 3],
    grain: [usize; 3],
    parts: [usize; 3],
}

impl Split {
    /// Chooses the grid over `output` that finishes soonest. Blocks start at multiples of `grain`.
    ///
    /// `cycles` estimates the time for a block of a given size. What it charges for data that
    /// blocks share, such as weights or overlapping windows, steers the choice of axis. Rows win ties.
    #[inline]
    pub fn new(
        cx: &Context,
        output: &ImagesMut<'_>,
        grain: [usize; 3],
        cycles: impl Fn([usize; 3]) -> f32,
    ) -> Self {
        let whole = Self { workers: 1, size: output.size(), grain, parts: [1; 3] };
        if cx.threads() == 1 || output.is_empty() {
            whole
        } else {
            Self::of_images_like(cx, output.get(0), output.count(), grain, &cycles)
        }
    }

    /// [`Self::new`] for a `batch` of images like `first`.
    pub(super) fn of_images_like(
        cx: &Context,
        first: Image<'_>,
        batch: usize,
        grain: [usize; 3],
        cycles: &dyn Fn([usize; 3]) -> f32,
    ) -> Self {
        let (size, threads) = (first.size(), cx.threads());
        let whole = Self { workers: 1, size, grain, parts: [1; 3] };
        let total = batch as f32 * cycles(size);
        let workers = workers_for(total, threads);
        if workers == 1 || batch >= 8 * workers {
            return Self { workers, ..whole };
        }

        // The fewest blocks an image that give each worker the same number.
        let even = (1..workers).find(|parts| (parts * batch).is_multiple_of(workers)).unwrap_or(workers);
        let cuts = ((total / (even * batch) as f32 / MAX_CYCLES_PER_TASK) as usize).clamp(1, 4);
        let divisors = |n: usize| (1..=n).rev().filter(move |&d| n.is_multiple_of(d));
        let planes_per_channel = match first {
            image if image.is(Arrangement::Interleaved) => 0.0,
            image if image.strides().lane == 1 => 0.25,
            _ => 1.0,
        };
        let mut best = (f32::INFINITY, whole);
        for (blocks, allowance) in [(even * cuts, 1.0), (even, 1.03)] {
            for rows in divisors(blocks) {
                for channels in divisors(blocks / rows) {
                    let wanted = [rows, blocks / rows / channels, channels];
                    let parts = [0, 1, 2].map(|axis| wanted[axis].min(size[axis].div_ceil(grain[axis])));
                    let split = Self { workers, parts, ..whole };
                    let rounds = (batch * split.blocks()).div_ceil(workers);
                    let allowance = allowance * if parts[2] > 1 { CHANNEL_CUT_COST } else { 1.0 };
                    let block = split.largest();
                    let cut_planes =
                        if block[..2] == size[..2] { 0.0 } else { block[2] as f32 * planes_per_channel };
                    let time =
                        rounds as f32 * (cycles(block) + cut_planes * CYCLES_PER_CUT_PLANE) * allowance;
                    if time < best.0 {
                        best = (time, split);
                    }
                }
            }
        }
        best.1
    }

    /// Whether each image is one block.
    #[inline]
    pub fn is_whole(&self) -> bool {
        self.blocks() == 1
    }

    /// The size of the largest block.
    #[inline]
    pub fn largest(&self) -> [usize; 3] {
        [0, 1, 2].map(|axis| self.range(axis, 0).len())
    }

    fn blocks(&self) -> usize {
        self.parts.iter().product()
    }

    #[inline]
    fn range(&self, axis: usize, part: usize) -> Range<usize> {
        let (size, grain) = (self.size[axis], self.grain[axis]);
        if self.parts[axis] == 1 {
            return 0..size;
        }
        let units = share(size.div_ceil(grain), self.parts[axis], part);
        units.start * grain..size.min(units.end * grain)
    }

    /// Runs `task` on each block of `output`, with `scratch_bytes` of scratch.
    pub fn run(
        &self,
        cx: &mut Context,
        output: &mut ImagesMut<'_>,
        scratch_bytes: usize,
        task: impl Fn(Block, ImageMut<'_>, Scratch<'_>) + Sync,
    ) -> Result<()> {
        let (output, batch) = (&*output, if output.is_empty() { 0 } else { output.count() });
        self.for_each_block(cx, batch, scratch_bytes, |block, scratch| {
            // SAFETY: `output` is borrowed exclusively, each block comes once, and the image is cut
            // down at once to a block that overlaps no other.
            let image = unsafe { output.alias(block.image) };
            let part = image.crop(block.rows.clone(), block.columns.clone()).select(block.channels.clone());
            task(block, part, scratch);
        })
    }

    /// Runs `task` once on each block of a `batch` of images.
    #[inline]
    pub(super) fn for_each_block(
        &self,
        cx: &mut Context,
        batch: usize,
        scratch_bytes: usize,
        task: impl Fn(Block, Scratch<'_>) + Sync,
    ) -> Result<()> {
        let [rows, columns, channels] = self.parts;
        cx.for_each(self.workers, batch * self.blocks(), scratch_bytes, |index, scratch| {
            // Most calls have one block an image, and a small one would notice the divisions.
            let [image, row, column, channel] = match self.is_whole() {
                true => [index, 0, 0, 0],
                false => [
                    index / channels / columns / rows,
                    index / channels / columns % rows,
                    index / channels % columns,
                    index % channels,
                ],
            };
            let block = Block {
                image,
                rows: self.range(0, row),
                columns: self.range(1, column),
                channels: self.range(2, channel),
            };
            task(block, scratch);
        })
    }
}
