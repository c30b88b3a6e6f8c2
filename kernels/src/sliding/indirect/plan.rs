//! Cutting an indirect operator's output into runs, and computing each.

use super::formula::IndirectFormula;
use super::resolve::{resolve_in_place, resolve_to_copies};
use super::tile::{IndirectRun, OUTPUTS};
use super::weights::ChannelWeights;
use crate::base::Arrangement::Interleaved;
use crate::base::tuning::sliding::{INDIRECT_RUN_ENTRIES, indirect_run_elements};
use crate::base::{Activation, Addend, DType, Image, Scratch};
use crate::simd::Target;
use crate::sliding::expected::ExpectedTask;
use crate::sliding::neutral::neutral_pixel;
use crate::stage::{ChannelwiseTask, Epilogue, Piece, Staging, Writer};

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
    /// The number of entries that `outputs` adjacent outputs read. Saturates.
    fn span(&self, outputs: usize) -> usize {
        (outputs - 1).saturating_mul(self.step).saturating_add(self.taps)
    }
}

/// One call of an indirect operator.
#[derive(Clone, Copy, Debug)]
pub struct IndirectPlan<'a> {
    target: Target,
    entries: Entries<'a>,
    formula: IndirectFormula<'a>,
    expected: ExpectedTask,
    epilogue: Epilogue,
    /// The most outputs in a run.
    run: usize,
    stages_input: bool,
}

impl<'a> IndirectPlan<'a> {
    /// The rows, columns and channels at whose multiples the output may be cut into tasks.
    pub const GRAIN: [usize; 3] = [1, 1, ChannelWeights::BLOCK];

    /// For an input and a non-empty output with the types and strides of these.
    pub fn new(
        target: Target,
        entries: Entries<'a>,
        formula: IndirectFormula<'a>,
        [input, output]: [Image<'_>; 2],
        activation: Activation,
    ) -> Self {
        assert!((1..=entries.taps).contains(&entries.step) && entries.taps <= entries.rows.len());
        assert!(!matches!(formula, IndirectFormula::Depthwise(weights) if weights.taps() != entries.taps));
        assert!(!output.is_empty() && input.channels() == output.channels());
        let writer = Writer { reaches_output: output.is(Interleaved), arrangement: Interleaved, adds: false };
        let epilogue = Epilogue::new(target, writer, output.dtype(), false, activation);
        let (stages_input, mut run) = (!input.is(Interleaved), INDIRECT_RUN_ENTRIES / entries.step);
        if stages_input || !epilogue.is_idle() {
            let rows = indirect_run_elements(target.caches()) / output.channels();
            run = run.min(if stages_input { rows / entries.step } else { rows });
        }
        let run = (run / OUTPUTS).clamp(1, (output.height() * output.width()).div_ceil(OUTPUTS)) * OUTPUTS;
        let expected = ExpectedTask::new([input, output], false);
        Self { target, entries, formula, expected, epilogue, run, stages_input }
    }

    /// Roughly the time for a task whose output has the given size.
    pub fn cycles(&self, [height, width, channels]: [usize; 3]) -> f32 {
        let vectors = channels.div_ceil(self.target.lanes()) + 1;
        (height * width) as f32 * vectors as f32 * (self.entries.taps + 2) as f32 / 2.0
    }

    /// The scratch that [`Self::run`] needs. Saturates.
    pub fn scratch_bytes(&self) -> usize {
        let (entries, channels) = (self.entries.span(self.run), self.expected.sizes[1][2]);
        let copies = if self.stages_input { entries } else { 0 };
        let rows = Scratch::bytes_for::<f32>(channels).saturating_mul(copies.saturating_add(1));
        let sums = self.epilogue.scratch_bytes([1, self.run, channels]);
        rows.saturating_add(sums).saturating_add(Scratch::bytes_for::<usize>(entries))
    }

    /// Computes a block, without an addend. Panics if the arguments do not fit the plan.
    pub fn run(&self, task: ChannelwiseTask<'_>, mut scratch: Scratch<'_>) {
        self.expected.check(&task, Self::GRAIN[2]);
        let ChannelwiseTask { input, mut output, origin: [top, left, channel], .. } = task;
        let ([height, width, channels], pitch) = (output.size(), self.expected.sizes[1][1]);
        let input = input.select(channel..channel + channels);
        let neutral = if let IndirectFormula::Max = self.formula { f32::NEG_INFINITY } else { 0.0 };
        let padding =
            neutral_pixel(&mut scratch, self.row_type(input), channels, neutral).expose_provenance();

        // Outputs that share entries share rows, and are best left side by side.
        let stacks = width >= OUTPUTS && self.entries.step == self.entries.taps;
        let stacked = if stacks { height - height % OUTPUTS } else { 0 };
        for (rows, depth) in [(0..stacked, OUTPUTS), (stacked..height, 1)] {
            let first = (top + rows.start) * pitch + left;
            let mut part = output.reborrow().crop(rows, 0..width);
            if part.is_empty() {
                continue;
            }
            if depth == 1 && width == pitch && part.can_flatten() {
                part = part.flatten();
            }
            let staging = Staging { piece: [depth, self.run / depth, channels], epilogue: self.epilogue };
            staging.run(part, Addend::None, None, scratch.reborrow(), &mut |piece, scratch| {
                let origin = [first + piece.origin[0] * pitch + piece.origin[1], channel];
                // SAFETY: `padding` is such a row, in scratch that is not lent again.
                unsafe { self.compute(input, padding, origin, piece, scratch) }
            });
        }
    }

    /// The type of the rows that the tiles read.
    fn row_type(&self, input: Image<'_>) -> DType {
        if self.stages_input { DType::F32 } else { input.dtype() }
    }

    /// Computes the run `piece`, whose first output and channel are `origin`.
    ///
    /// # Safety
    /// `padding` is the address of as many elements of [`Self::row_type`] as the input has channels.
    unsafe fn compute(
        &self,
        input: Image<'_>,
        padding: usize,
        origin: [usize; 2],
        piece: Piece<'_>,
        mut scratch: Scratch<'_>,
    ) {
        let (Piece { output, clamp, .. }, Entries { rows, taps, step }) = (piece, self.entries);
        let (target, [height, width, channels], pitch) =
            (self.target, output.size(), self.expected.sizes[1][1]);
        assert!(input.channels() == channels);
        let span = self.entries.span(width);
        let addresses = scratch.take::<usize>(height * span);
        for (y, addresses) in addresses.chunks_exact_mut(span).enumerate() {
            let entries = &rows[(origin[0] + y * pitch) * step..][..span];
            match self.stages_input {
                true => resolve_to_copies(target, entries, input, padding, addresses, &mut scratch),
                false => resolve_in_place(target, entries, input, padding, addresses),
            }
        }
        let (input_type, steps) = (self.row_type(input), [span, step]);
        let run = IndirectRun { addresses, input_type, taps, steps, origin, pitch, clamp, output };
        // SAFETY: each address is a row of `input`, a copy of one, or `padding`, and `new` has checked the
        // taps of any weights.
        unsafe { run.compute(target, self.formula) };
    }
}
