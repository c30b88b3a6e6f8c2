//! Pooling and depthwise convolution over a table that names the input row under each tap.
//!
//! Outputs are computed a run at a time. The run's entries are first turned into addresses, with
//! padding pointing at a row of neutral values, so that the [`tile`]s test nothing.

mod tile;
mod weights;

use std::slice::ChunksExactMut;

use self::tile::{OUTPUTS, Run};
pub use self::weights::ChannelWeights;
use crate::base::Arrangement::Interleaved;
use crate::base::{Activation, DType, Image, ImageMut, Scratch, with_float};
use crate::elementwise::{activate, copy_image};
use crate::simd::Target;
use crate::sliding::neutral::neutral_pixel;
use crate::stage::ChannelwiseTask;

/// The entries of a run, unless one tile needs more.
const RUN_ENTRIES: usize = 512;
/// The elements of a run that passes through scratch, unless one tile needs more.
const RUN_ELEMENTS: usize = 4 << 10;

/// Output `i` reads the `taps` entries from `i * step` on.
#[derive(Clone, Copy, Debug)]
pub struct Entries<'a> {
    /// Pixels of the input, counted along its rows. Any beyond the last is padding.
    pub rows: &'a [u32],
    /// At least 1.
    pub taps: usize,
    /// From 1 to `taps`.
    pub step: usize,
}

impl Entries<'_> {
    /// The number of entries that `outputs` adjacent outputs read.
    fn span(&self, outputs: usize) -> usize {
        (outputs - 1) * self.step + self.taps
    }
}

/// What becomes of the rows that an output reads.
#[derive(Clone, Copy, Debug)]
pub enum Formula<'a> {
    /// Their maximum.
    Max,
    /// Their sum times a multiplier: one for all outputs, or one for each.
    Average(&'a [f32]),
    /// A bias plus their weighted sum.
    Depthwise(ChannelWeights<'a>),
}

/// One call of an indirect operator.
#[derive(Clone, Copy, Debug)]
pub struct IndirectPlan<'a> {
    target: Target,
    entries: Entries<'a>,
    formula: Formula<'a>,
    activation: Activation,
    /// The size of the whole output.
    output: [usize; 3],
    /// The most outputs in a run.
    run: usize,
    stages_input: bool,
    stages_output: bool,
}

impl<'a> IndirectPlan<'a> {
    /// The rows, columns and channels at whose multiples a task may start.
    pub const GRAIN: [usize; 3] = [1, 1, ChannelWeights::BLOCK];

    /// For an input and a non-empty output laid out like these.
    pub fn new(
        target: Target,
        entries: Entries<'a>,
        formula: Formula<'a>,
        [input, output]: [Image<'_>; 2],
        activation: Activation,
    ) -> Self {
        assert!((1..=entries.taps).contains(&entries.step) && entries.taps <= entries.rows.len());
        assert!(!matches!(formula, Formula::Depthwise(weights) if weights.taps() != entries.taps));
        let activates = activation.split().1.is_some();
        let stages_input = !input.is(Interleaved);
        let stages_output = !output.is(Interleaved) || activates && output.dtype() != DType::F32;
        let mut run = RUN_ENTRIES / entries.step;
        if stages_input {
            run = run.min(RUN_ELEMENTS / output.channels() / entries.step);
        } else if stages_output || activates {
            run = run.min(RUN_ELEMENTS / output.channels());
        }
        let run = (run / OUTPUTS).max(1) * OUTPUTS;
        let (run, output) =
            (run.min((output.height() * output.width()).next_multiple_of(OUTPUTS)), output.size());
        Self { target, entries, formula, activation, output, run, stages_input, stages_output }
    }

    /// Roughly the time for a task whose output has the given size.
    pub fn cycles(&self, [height, width, channels]: [usize; 3]) -> f32 {
        let vectors = channels.div_ceil(self.target.lanes()) + 1;
        (height * width) as f32 * vectors as f32 * (self.entries.taps + 2) as f32 / 2.0
    }

    /// The scratch that [`Self::run`] needs. Saturates.
    pub fn scratch_bytes(&self) -> usize {
        let entries = self.entries.span(self.run);
        let rows = [1, usize::from(self.stages_input) * entries, usize::from(self.stages_output) * self.run];
        rows.map(|rows| Scratch::bytes_for::<f32>(rows.saturating_mul(self.output[2])))
            .into_iter()
            .fold(Scratch::bytes_for::<usize>(entries), usize::saturating_add)
    }

    /// Computes a block, without an addend. Panics if the arguments do not fit the plan.
    pub fn run(&self, task: ChannelwiseTask<'_>, mut scratch: Scratch<'_>) {
        let ChannelwiseTask { input, mut output, origin: [top, left, channel], .. } = task;
        let ([height, width, channels], pitch) = (output.size(), self.output[1]);
        let input = input.select(channel..channel + channels);
        let neutral = if let Formula::Max = self.formula { f32::NEG_INFINITY } else { 0.0 };
        let padding = neutral_pixel(&mut scratch, input.dtype(), channels, neutral).expose_provenance();

        // Outputs that share entries share rows, and are best left side by side.
        let stacks = width >= OUTPUTS && self.entries.step == self.entries.taps;
        let stacked = if stacks { height - height % OUTPUTS } else { 0 };
        for (rows, depth) in [(0..stacked, OUTPUTS), (stacked..height, 1)] {
            let first = (top + rows.start) * pitch + left;
            let mut part = output.reborrow().crop(rows, 0..width);
            if depth == 1 && width == pitch && part.can_flatten() {
                part = part.flatten();
            }
            for y in (0..part.height()).step_by(depth) {
                for x in (0..part.width()).step_by(self.run / depth) {
                    let columns = x..part.width().min(x + self.run / depth);
                    let block = part.reborrow().crop(y..y + depth, columns);
                    let origin = [first + y * pitch + x, channel];
                    // SAFETY: `padding` is such a row, in scratch that is not lent again.
                    unsafe { self.compute(input, padding, origin, block, scratch.reborrow()) };
                }
            }
        }
    }

    /// Writes an address of adjacent channels for each of the entries from output `first` on.
    fn resolve(
        &self,
        first: usize,
        input: Image<'_>,
        padding: usize,
        addresses: &mut [usize],
        staged: &mut ChunksExactMut<'_, f32>,
    ) {
        let entries = &self.entries.rows[first * self.entries.step..][..addresses.len()];
        if !self.stages_input && input.can_flatten() {
            assert!(input.is(Interleaved));
            return tile::resolve(self.target, entries, input.flatten(), padding, addresses);
        }
        let (height, width) = (input.height(), input.width());
        for (address, row) in addresses.iter_mut().zip(entries.iter().map(|&row| row as usize)) {
            *address = padding;
            if row < height * width {
                let (y, x) = (row / width, row % width);
                let mut pixel = input.crop(y..y + 1, x..x + 1);
                if let Some(memory) = staged.next() {
                    let mut copy = with_float!(input.dtype(), T => {
                        ImageMut::dense::<T>(bytemuck::cast_slice_mut(memory), pixel.size(), Interleaved)
                    });
                    copy_image(self.target, pixel, copy.reborrow());
                    pixel = copy.into_shared();
                }
                assert!(pixel.is(Interleaved));
                *address = pixel.first_byte().expose_provenance();
            }
        }
    }

    /// Computes the run `output`, whose first output and channel are `origin`.
    ///
    /// # Safety
    /// `padding` is the address of a row like the input's.
    unsafe fn compute(
        &self,
        input: Image<'_>,
        padding: usize,
        origin: [usize; 2],
        mut output: ImageMut<'_>,
        mut scratch: Scratch<'_>,
    ) {
        let (target, size @ [height, width, channels], pitch) = (self.target, output.size(), self.output[1]);
        assert!(input.channels() == channels);
        let span = self.entries.span(width);
        let addresses = scratch.take::<usize>(height * span);
        let staged = scratch.take::<f32>(usize::from(self.stages_input) * addresses.len() * channels);
        let mut staged = staged.chunks_exact_mut(channels);
        for (y, addresses) in addresses.chunks_exact_mut(span).enumerate() {
            self.resolve(origin[0] + y * pitch, input, padding, addresses, &mut staged);
        }

        let (clamp, activation) = self.activation.split();
        let finish = |mut results: ImageMut<'_>| {
            let (input_type, taps, steps) = (input.dtype(), self.entries.taps, [span, self.entries.step]);
            let run =
                Run { addresses, input_type, taps, steps, origin, pitch, clamp, output: results.reborrow() };
            // SAFETY: each address is a row of `input`, a copy of one, or `padding`.
            unsafe { run.compute(target, self.formula) };
            if let Some(activation) = activation {
                activate(target, activation, results);
            }
        };
        if self.stages_output {
            let mut staged =
                ImageMut::dense(scratch.take::<f32>(height * width * channels), size, Interleaved);
            finish(staged.reborrow());
            copy_image(target, staged.view(), output);
        } else {
            finish(output.reborrow());
        }
    }
}
