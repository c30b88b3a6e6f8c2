//! Selecting a pool's kernel, and passing through scratch what it cannot reach.

use super::pixels::{self, Pixels};
use super::planes;
use super::windows::{Formula, Outcome};
use crate::base::Arrangement::{Interleaved, Planar};
use crate::base::tuning::sliding::SHORTEST_POOLED_BYTE_ROW;
use crate::base::{Axis, Clamp, DType, Image, ImageMut, MAX_VECTOR_BYTES, Scratch, Window, even_part, parts};
use crate::elementwise::{cached_piece_bytes, copy_image};
use crate::int8::Quantization;
use crate::simd::Target;
use crate::sliding::{Counts, Pooling};

/// One call of a pool.
#[derive(Clone, Copy, Debug)]
pub struct PoolCall<'a> {
    /// What becomes of a window.
    pub pooling: Pooling,
    /// The window on the input.
    pub window: Window,
    /// An input, and an output that is not empty. Each task's have their types and strides.
    pub images: [Image<'a>; 2],
    /// Of the input and of the output.
    pub quantizations: [Quantization; 2],
    /// Bounds on the results.
    pub clamp: Clamp,
}

/// The kernels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PoolKernel {
    /// Interleaved pixels, a window at a time.
    Pixels,
    /// The same for large maxima that overlap: down the columns, and then along the rows.
    TwoPasses,
    /// A window that is a whole, large plane.
    Planes,
}

impl PoolKernel {
    fn select(outcome: Outcome, call: &PoolCall<'_>) -> Self {
        let (Window { y, x }, [input, output]) = (call.window, call.images);
        let covers = |axis: Axis, len| axis.taps(0, len).len() == len;
        let is_global = output.size()[..2] == [1, 1] && covers(y, input.height()) && covers(x, input.width());
        let plane = as_one_row(input);
        // A pass through scratch costs as much as a few taps.
        let taps_in_two_passes = y.size.saturating_add(4).saturating_mul(x.stride).saturating_add(x.size);
        if is_global && !input.is_empty() && plane.is(Planar) && plane.width() >= SHORTEST_POOLED_BYTE_ROW {
            Self::Planes
        } else if outcome == Outcome::GreatestByte
            && x.span(output.width()) <= output.width().saturating_mul(4).saturating_mul(x.stride)
            && taps_in_two_passes < call.window.taps()
        {
            Self::TwoPasses
        } else {
            Self::Pixels
        }
    }
}

/// How to run a [`PoolCall`].
#[derive(Clone, Copy, Debug)]
pub struct PoolPlan {
    target: Target,
    kernel: PoolKernel,
    formula: Formula,
    window: Window,
    counts: [Counts; 2],
    /// Those of the call's input and output.
    sizes: [[usize; 3]; 2],
    /// Whether the input and the output pass through scratch.
    stages: [bool; 2],
    /// The most of the output that is computed at a time.
    piece: [usize; 3],
}

impl PoolPlan {
    /// The most bytes whose sum is sure to be exact.
    pub const LONGEST_SUM: usize = 1 << 23;

    /// Panics if the arguments do not fit together.
    pub fn new(target: Target, call: &PoolCall<'_>) -> Self {
        let PoolCall { pooling, window, images: [input, output], quantizations, clamp } = *call;
        let counted @ [top, left, bottom, right] = match pooling {
            Pooling::Max => [0; 4],
            Pooling::Average { counted_padding } => counted_padding,
        };
        assert!(!output.is_empty() && input.channels() == output.channels());
        assert!(window.y.is_in_range(output.height()) && window.x.is_in_range(output.width()));
        assert!(counted.iter().all(|&side| side <= Axis::LIMIT), "the counted padding is out of range");
        let formula = Formula::new(pooling != Pooling::Max, quantizations, clamp);
        let mut plan = Self {
            target,
            kernel: PoolKernel::select(formula.outcome, call),
            formula,
            window,
            counts: [
                Counts::new(window.y, input.height(), [top, bottom]),
                Counts::new(window.x, input.width(), [left, right]),
            ],
            sizes: [input.size(), output.size()],
            stages: [!has_whole_vectors(target, input), !output.is(Interleaved)],
            piece: output.size(),
        };
        plan.shrink_piece();
        plan
    }

    /// Cuts the piece until its scratch stays in cache, or its windows overlap the next one's too much.
    fn shrink_piece(&mut self) {
        let least_outputs = |axis: Axis| (2 * axis.extent()).div_ceil(axis.stride);
        let least_channels = if self.stages[0] { MAX_VECTOR_BYTES } else { self.piece[2] };
        let cuts = [
            (2, least_channels, MAX_VECTOR_BYTES),
            (0, least_outputs(self.window.y), 1),
            (1, least_outputs(self.window.x).max(MAX_VECTOR_BYTES), 1),
        ];
        for (axis, least, grain) in cuts {
            while self.piece[axis] > least && self.scratch_bytes() > cached_piece_bytes(self.target) {
                self.piece[axis] = even_part(self.piece[axis], self.piece[axis].div_ceil(2), grain);
            }
        }
    }

    /// The kernel that was selected.
    pub fn kernel(&self) -> PoolKernel {
        self.kernel
    }

    /// The rows, columns and channels at whose multiples the output may be cut into tasks.
    pub fn grain(&self) -> [usize; 3] {
        let channels = self.sizes[1][2];
        match self.kernel {
            PoolKernel::Planes => [1, 1, 4],
            _ if self.stages[0] || channels.is_multiple_of(MAX_VECTOR_BYTES) => [1, 1, MAX_VECTOR_BYTES],
            // The last block would lack a whole vector.
            _ => [1, 1, channels],
        }
    }

    /// Roughly the time for a task whose output has the given size.
    pub fn cycles(&self, size: [usize; 3]) -> f32 {
        let [read, written] =
            [self.read_for(size), size].map(|[rows, columns, _]| rows as f32 * columns as f32);
        let [rows, columns, _] = self.read_for([1; 3]).map(|len| len as f32);
        let arithmetic = match (self.kernel, self.formula.outcome) {
            (PoolKernel::TwoPasses, _) => rows * self.window.x.stride as f32 + columns,
            (_, Outcome::Average) => 3.0 * rows * columns + 16.0,
            _ => rows * columns,
        };
        let moves = if self.stages.contains(&true) { 8.0 } else { 2.0 };
        size[2].div_ceil(4 * self.target.lanes()) as f32 * (written * arithmetic + (read + written) * moves)
    }

    /// The most of the input that a part of the output spans.
    fn read_for(&self, [rows, columns, channels]: [usize; 3]) -> [usize; 3] {
        let [height, width, _] = self.sizes[0];
        [self.window.y.span(rows).min(height), self.window.x.span(columns).min(width), channels]
    }

    /// The scratch that [`Self::run`] needs. Saturates.
    pub fn scratch_bytes(&self) -> usize {
        let read @ [_, columns, channels] = self.read_for(self.piece);
        let images = [
            (self.stages[0], read),
            (self.stages[1], self.piece),
            (self.kernel == PoolKernel::TwoPasses, [self.piece[0], columns, channels]),
        ];
        let needed = images.into_iter().filter(|&(is_used, _)| is_used && self.kernel != PoolKernel::Planes);
        needed.map(|(_, size)| Scratch::bytes_for::<u8>(staged_len(size))).fold(0, usize::saturating_add)
    }

    /// Pools the block `output`, which starts at `origin`, from the whole `input`. Panics if the arguments do
    /// not fit the plan.
    pub fn run(
        &self,
        input: Image<'_>,
        mut output: ImageMut<'_>,
        origin: [usize; 3],
        mut scratch: Scratch<'_>,
    ) {
        let size = output.size();
        assert!(
            input.size() == self.sizes[0]
                && (0..3).all(|axis| origin[axis] + size[axis] <= self.sizes[1][axis])
        );
        let input = input.select(origin[2]..origin[2] + size[2]);
        if self.kernel == PoolKernel::Planes {
            let divisor = self.counts[0].of(0) as f32 * self.counts[1].of(0) as f32;
            return planes::run(self.target, self.formula, divisor, as_one_row(input), output);
        }
        for channels in parts(size[2], self.piece[2]) {
            for rows in parts(size[0], self.piece[0]) {
                for columns in parts(size[1], self.piece[1]) {
                    let (y, x) = (origin[0] + rows.start, origin[1] + columns.start);
                    let (input, window) =
                        input.crop_for(&self.window, y..y + rows.len(), x..x + columns.len());
                    let piece = Pixels {
                        formula: self.formula,
                        window,
                        counts: [self.counts[0].from(y), self.counts[1].from(x)],
                        input: input.select(channels.clone()),
                        output: output.reborrow().crop(rows.clone(), columns).select(channels.clone()),
                    };
                    self.run_piece(piece, scratch.reborrow());
                }
            }
        }
    }

    fn run_piece(&self, piece: Pixels<'_>, mut scratch: Scratch<'_>) {
        let Pixels { formula, mut window, counts, mut input, mut output } = piece;
        let (target, dtype) = (self.target, input.dtype());
        if self.stages[0] {
            let mut copy = staged(&mut scratch, dtype, input.size());
            copy_image(target, input, copy.reborrow());
            input = copy.into_shared();
        } else {
            assert!(has_whole_vectors(target, input));
        }
        let pool = |window, input: Image<'_>, output: ImageMut<'_>| {
            // SAFETY: `new` has checked the window, and the input has just been checked or is in scratch.
            unsafe { pixels::run(target, Pixels { formula, window, counts, input, output }) }
        };
        if self.kernel == PoolKernel::TwoPasses && !input.is_empty() {
            let mut maxima = staged(&mut scratch, dtype, [output.height(), input.width(), input.channels()]);
            pool(Window { x: Axis::POINT, ..window }, input, maxima.reborrow());
            (input, window.y) = (maxima.into_shared(), Axis::POINT);
        }
        if self.stages[1] {
            let mut results = staged(&mut scratch, output.dtype(), output.size());
            pool(window, input, results.reborrow());
            copy_image(target, results.view(), output);
        } else {
            pool(window, input, output.reborrow());
        }
    }
}

fn as_one_row(image: Image<'_>) -> Image<'_> {
    if image.can_flatten() { image.flatten() } else { image }
}

/// Whether a vector can be read at each pixel.
fn has_whole_vectors(target: Target, image: Image<'_>) -> bool {
    image.is(Interleaved) && image.channels() >= 4 * target.lanes()
}

/// With room to read a vector at the last pixel.
fn staged_len(size: [usize; 3]) -> usize {
    ImageMut::dense_len(size, Interleaved).saturating_add(MAX_VECTOR_BYTES)
}

fn staged<'a>(scratch: &mut Scratch<'a>, dtype: DType, size: [usize; 3]) -> ImageMut<'a> {
    match dtype {
        DType::I8 => ImageMut::dense(scratch.take::<i8>(staged_len(size)), size, Interleaved),
        _ => ImageMut::dense(scratch.take::<u8>(staged_len(size)), size, Interleaved),
    }
}
