//! Bringing the images of a call to its kernel, through scratch where it cannot reach them.

mod pieces;

use std::ops::Range;

use super::call::ChannelwiseCall;
use super::padded_rows::{PaddedRows, has_rows};
use super::problem::{KernelAccess, KernelTypes, SlidingProblem, WindowArithmetic, is_sparse};
use super::repeat::repeat_channels;
use super::sweep::Sweep;
use super::zip::zip_channels;
use crate::base::Arrangement::{self, Interleaved, Planar};
use crate::base::{Activation, Axis, DType, Image, ImageMut, MAX_LANES, ScaleShift, Scratch, Window};
use crate::sliding::expected::ExpectedTask;
use crate::stage::{ChannelwiseTask, Epilogue, Piece, Staging, Writer, stage_input, stage_taps};

/// How the tasks of one call reach their images.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Route {
    pub problem: SlidingProblem,
    pub arrangement: Arrangement,
    access: KernelAccess,
    input_activation: Activation,
    expected: ExpectedTask,
    staging: Staging,
    stages_input: bool,
    /// Whether the even and the odd channels of a layer with a multiplier of two are computed apart, from the
    /// input as it is. Zipping them costs less than repeating the inputs.
    zips: bool,
    /// The elements of scratch for a piece of the input, or for half of those outputs.
    input_len: usize,
}

impl Route {
    /// For a call that has been [checked](ChannelwiseCall::check) and [folded](ChannelwiseCall::folded).
    pub fn new(problem: SlidingProblem, access: KernelAccess, call: &ChannelwiseCall<'_>) -> Self {
        let ChannelwiseCall { layout, images: [input, output], has_addend, fusion, .. } = *call;
        let arrangement = if let KernelAccess::Pixels(_) = access { Interleaved } else { layout };
        let epilogue = |reaches_output| {
            let writer = Writer { reaches_output, arrangement, adds: false };
            Epilogue::new(problem.target, writer, output.dtype(), has_addend, fusion)
        };
        let (reads_f32, writes_f32) = (input.dtype() == DType::F32, output.dtype() == DType::F32);
        // An activated input is read from a copy in `f32`.
        let is_plain = !fusion.activates_input();
        let same_type = is_plain && input.dtype() == output.dtype();
        let doubles = problem.multiplier == 2 && matches!(access, KernelAccess::Pixels(_));
        let zips = doubles
            && is_plain
            && !problem.target.is_scalar()
            && input.is_interleaved_f32()
            && input.channels() >= MAX_LANES;
        let (stages_input, reaches_output) = match access {
            _ if zips => (false, output.is_interleaved_f32()),
            KernelAccess::Planes => (!is_plain, has_rows(&output, layout) && (same_type || writes_f32)),
            KernelAccess::StagedRows => (true, has_rows(&output, layout)),
            KernelAccess::Pixels(types) => {
                let (reads, writes) =
                    (is_plain && input.is(Interleaved) && problem.multiplier == 1, output.is(Interleaved));
                match types {
                    // Scalar code converts slowly, so it does that once for each input.
                    KernelTypes::Any if !problem.target.is_scalar() => (!reads, writes),
                    KernelTypes::Any | KernelTypes::F32Input => (!(reads && reads_f32), writes),
                    KernelTypes::Same if same_type && reads && !epilogue(writes).is_staged() => (false, true),
                    KernelTypes::Same | KernelTypes::F32 => (!(reads && reads_f32), writes && writes_f32),
                }
            }
        };
        let staging = Staging { piece: output.size(), epilogue: epilogue(reaches_output) };
        let expected = ExpectedTask::new(call.images, has_addend);
        let mut route = Self {
            problem,
            arrangement,
            access,
            input_activation: fusion.input_activation,
            expected,
            staging,
            stages_input,
            zips,
            input_len: 0,
        };
        if stages_input || zips || !staging.epilogue.is_idle() {
            route.cut_into_pieces(input.is(Interleaved));
        }
        route
    }

    /// The size of the whole input.
    pub fn input_size(&self) -> [usize; 3] {
        self.expected.sizes[0]
    }

    fn lines(&self) -> usize {
        match self.access {
            KernelAccess::Pixels(_) => Sweep::interleaved_lines(&self.problem.window, self.input_size()[0]),
            _ => self.problem.window.x.size,
        }
    }

    /// The scratch that [`Self::run`] needs beside the kernel's. Saturates.
    pub fn scratch_bytes(&self) -> usize {
        let copies = if self.problem.multiplier == 1 { 1 } else { 2 };
        let input = Scratch::bytes_for::<f32>(self.input_len).saturating_mul(copies);
        input
            .saturating_add(self.staging.scratch_bytes())
            .saturating_add(Scratch::bytes_for::<isize>(self.lines()))
    }

    /// Runs `task`, with the scale and shift of the call. Panics if it does not fit the route.
    ///
    /// # Safety
    /// This is the route of `arithmetic`, as [`Self::new`] made it.
    pub unsafe fn run(
        &self,
        arithmetic: &dyn WindowArithmetic,
        task: ChannelwiseTask<'_>,
        scale_shift: Option<ScaleShift<'_>>,
        mut scratch: Scratch<'_>,
    ) {
        let task = if self.problem.is_turned { turn(task) } else { task };
        self.expected.check(&task, ChannelwiseCall::GRAIN[2]);
        let ChannelwiseTask { input, addend, mut output, origin: [top, left, first] } = task;
        // A last, partial quad is handled as single planes.
        let whole = output.channels() - output.channels() % self.arrangement.unit();
        for (channels, arrangement) in [(0..whole, self.arrangement), (whole..output.channels(), Planar)] {
            let (part, mut staging) = (output.reborrow().select(channels.clone()), self.staging);
            if part.is_empty() {
                continue;
            }
            if arrangement != self.arrangement {
                staging.epilogue = staging.epilogue.staged_as(arrangement);
            }
            let addend = addend.map(|all| all.select(channels.clone()));
            let scale_shift = scale_shift.map(|all| all.select(first + channels.start..first + channels.end));
            staging.run(part, addend, scale_shift, scratch.reborrow(), &mut |mut piece, scratch| {
                let [y, x, channel] = piece.origin;
                piece.origin = [top + y, left + x, first + channels.start + channel];
                // SAFETY: the task has been checked, and `staging` hands out its blocks as `new` arranged.
                unsafe { self.compute(arithmetic, arrangement, input, piece, scratch) }
            });
        }
    }

    /// Computes `piece`, whose output is in `arrangement`, from the whole `input`.
    ///
    /// # Safety
    /// - This is the route of `arithmetic`, and `input` is like the call's.
    /// - The piece is a block of the call's output that is not empty, with a type that the access allows.
    unsafe fn compute(
        &self,
        arithmetic: &dyn WindowArithmetic,
        arrangement: Arrangement,
        input: Image<'_>,
        piece: Piece<'_>,
        mut scratch: Scratch<'_>,
    ) {
        let Piece { origin: origin @ [y, x, first], mut output, clamp, .. } = piece;
        let (SlidingProblem { target, multiplier, .. }, [height, width, channels]) =
            (self.problem, output.size());
        debug_assert!(input.size() == self.input_size() && !output.is_empty());
        let (activation, sources) =
            (self.input_activation, first / multiplier..(first + channels).div_ceil(multiplier));
        if self.access == KernelAccess::Planes {
            // Images with equal strides can still start at different lanes of a quad.
            assert!(
                arrangement == self.arrangement && input.is(arrangement) && output.is(arrangement),
                "the task's images are unlike the plan's"
            );
            let mut input = (input, [0; 3]);
            if self.stages_input {
                let [rows, columns] =
                    plane_part(input.0, &self.problem.window, [y..y + height, x..x + width]);
                let corner = [rows.start, columns.start, sources.start];
                let part = input.0.crop(rows, columns).select(sources);
                input = (stage_input(target, part, (arrangement, activation), &mut scratch), corner);
            }
            // SAFETY: the layout has just been checked, and `new` stages an output of any other type.
            return unsafe { arithmetic.planes(input, output, origin, clamp) };
        }
        let (input, window) = input.crop_for(&self.problem.window, y..y + height, x..x + width);
        let input = input.select(sources);
        let (lanes, lines) = (target.lanes(), scratch.take::<isize>(self.lines()));
        if self.zips {
            let size = [height, width, input.channels()];
            let mut halves =
                [(); 2].map(|()| ImageMut::dense(scratch.take::<f32>(self.input_len), size, Interleaved));
            for (parity, half) in halves.iter_mut().enumerate() {
                let sweep = Sweep::interleaved(lanes, input, &window, half, (origin, clamp), lines);
                // SAFETY: the sweep describes the input and `half`, which are `f32` and still borrowed.
                unsafe { arithmetic.sweep(&Sweep { parity: Some(parity), ..sweep }, scratch.reborrow()) };
            }
            return zip_channels(target, halves.map(ImageMut::into_shared), output);
        }
        let sweep = if self.access == KernelAccess::StagedRows {
            let rows = PaddedRows::new(arrangement, lanes, window, input.height(), output.size());
            let memory = scratch.take::<f32>(self.input_len);
            rows.fill(&self.problem, input, first, memory);
            rows.activate(target, activation, [input.height(), input.width()], memory);
            rows.sweep(memory, &mut output, (origin, clamp), lines)
        } else {
            let (mut input, window) = match self.stages_input {
                true if is_sparse(&window) => {
                    let copy = (Interleaved, activation, self.problem.padding);
                    stage_taps(target, (input, window), [height, width], copy, &mut scratch)
                }
                true if multiplier == 1 || !input.is_interleaved_f32() || activation != Activation::NONE => {
                    (stage_input(target, input, (Interleaved, activation), &mut scratch), window)
                }
                _ => (input, window),
            };
            if multiplier > 1 {
                let size = [input.height(), input.width(), channels];
                let mut repeated = ImageMut::dense(scratch.take::<f32>(self.input_len), size, Interleaved);
                repeat_channels(target, input, first, multiplier, repeated.reborrow());
                input = repeated.into_shared();
            }
            Sweep::interleaved(lanes, input, &window, &mut output, (origin, clamp), lines)
        };
        // SAFETY: the sweep describes the input or its copy, and `output`, which are still borrowed.
        unsafe { arithmetic.sweep(&sweep, scratch) }
    }
}

/// The rows and columns of `input` that `outputs` read, and enough more for a kernel of planes.
fn plane_part(input: Image<'_>, window: &Window, [rows, columns]: [Range<usize>; 2]) -> [Range<usize>; 2] {
    let part = |axis: Axis, outputs, len: usize, fewest: usize| {
        let (read, fewest) = (axis.crop(outputs, len).0, fewest.min(len));
        let start = read.start.min(len - fewest);
        start..read.end.max(start + fewest)
    };
    [part(window.y, rows, input.height(), 1), part(window.x, columns, input.width(), MAX_LANES)]
}

/// The same task, on the transposes of its images.
fn turn(task: ChannelwiseTask<'_>) -> ChannelwiseTask<'_> {
    let ChannelwiseTask { input, addend, output, origin: [y, x, channel] } = task;
    let addend = addend.map(|addend| addend.transposed());
    ChannelwiseTask {
        input: input.transposed(),
        addend,
        output: output.transposed(),
        origin: [x, y, channel],
    }
}
