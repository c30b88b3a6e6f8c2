//! Pooling and depthwise convolution over a table that names the input row under each tap.
//!
//! Outputs are computed a run at a time. The run's entries are first turned into addresses, with
//! padding pointing at a row of neutral values, so that the [`tile`]s test nothing.

mod tile;
mod weights;

use std::ops::Range;

use self::tile::Run;
pub use self::weights::ChannelWeights;
use crate::Arrangement::Interleaved;
use crate::element::with_element;
use crate::{Activation, ChannelwiseTask, DType, Element, Image, ImageMut, Scratch, Target};
use crate::{activate, copy_image};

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
        let run = (run / tile::OUTPUTS).max(1) * tile::OUTPUTS;
        let (run, output) = (run.min(output.height() * output.width()), output.size());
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
    pub fn run(&self, task: ChannelwiseTask<'_>, scratch: Scratch<'_>) {
        with_element!(task.input.dtype(), T => self.run_as::<T>(task, scratch));
    }

    fn run_as<T: Element>(&self, task: ChannelwiseTask<'_>, mut scratch: Scratch<'_>) {
        let ChannelwiseTask { input, mut output, origin: [top, left, channel], .. } = task;
        let input = input.select(channel..channel + output.channels());
        if output.width() == self.output[1] && output.can_flatten() {
            output = output.flatten();
        }
        let padding = scratch.take::<T>(output.channels());
        padding.fill(T::narrow(if let Formula::Max = self.formula { f32::NEG_INFINITY } else { 0.0 }));

        for y in 0..output.height() {
            for x in (0..output.width()).step_by(self.run) {
                let mut scratch = scratch.reborrow();
                let (first, len) = ((top + y) * self.output[1] + left + x, self.run.min(output.width() - x));
                let addresses = self.resolve(first..first + len, input, padding, &mut scratch);
                let output = output.reborrow().crop(y..y + 1, x..x + len);
                // SAFETY: each address is a row of `input`, of `scratch` or `padding`.
                unsafe { self.compute::<T>(addresses, [first, channel], output, scratch) };
            }
        }
    }

    /// The address of adjacent channels for each entry that `outputs` read.
    fn resolve<'s, T: Element>(
        &self,
        outputs: Range<usize>,
        input: Image<'_>,
        padding: &[T],
        scratch: &mut Scratch<'s>,
    ) -> &'s [usize] {
        let entries = &self.entries.rows[outputs.start * self.entries.step..];
        let addresses = scratch.take::<usize>(self.entries.span(outputs.len()));
        let (entries, padding) = (&entries[..addresses.len()], padding.as_ptr().expose_provenance());
        let [height, width, channels] = input.size();
        if !self.stages_input && input.can_flatten() {
            assert!(input.is(Interleaved));
            tile::resolve::<T>(self.target, entries, input.flatten(), padding, addresses);
            return addresses;
        }
        let staged = scratch.take::<T>(usize::from(self.stages_input) * entries.len() * channels);
        let mut staged = staged.chunks_exact_mut(channels);
        for (address, row) in addresses.iter_mut().zip(entries.iter().map(|&row| row as usize)) {
            *address = padding;
            if row < height * width {
                let (y, x) = (row / width, row % width);
                let mut pixel = input.crop(y..y + 1, x..x + 1);
                if let Some(memory) = staged.next() {
                    let mut copy = ImageMut::dense(memory, pixel.size(), Interleaved);
                    copy_image(self.target, pixel, copy.reborrow());
                    pixel = copy.into_shared();
                }
                assert!(pixel.is(Interleaved));
                *address = pixel.address::<T>(0, 0, 0).expose_provenance();
            }
        }
        addresses
    }

    /// Computes the one row of `output`, whose first output and channel are `origin`.
    ///
    /// # Safety
    /// Each address is readable for as many elements as `output` has channels.
    unsafe fn compute<T: Element>(
        &self,
        addresses: &[usize],
        origin: [usize; 2],
        mut output: ImageMut<'_>,
        mut scratch: Scratch<'_>,
    ) {
        let (target, size, (clamp, activation)) = (self.target, output.size(), self.activation.split());
        let finish = |mut results: ImageMut<'_>| {
            let Entries { taps, step, .. } = self.entries;
            let run = Run { addresses, taps, step, origin, clamp, output: results.reborrow() };
            // SAFETY: the caller's promise.
            unsafe { run.compute::<T>(target, self.formula) };
            if let Some(activation) = activation {
                activate(target, activation, results);
            }
        };
        if self.stages_output {
            let mut staged = ImageMut::dense(scratch.take::<f32>(size[1] * size[2]), size, Interleaved);
            finish(staged.reborrow());
            copy_image(target, staged.view(), output);
        } else {
            finish(output.reborrow());
        }
    }
}
