//! One call: its kernel, its pieces, and what passes through scratch before and after them.

use pulp::{Simd, WithSimd};

use super::piece::{Piece, operand_flip};
use super::sweep::Tables;
use super::weights::{DepthwiseFilter, DepthwiseKernel, MAX_BLOCK};
use crate::base::Arrangement::Interleaved;
use crate::base::tuning::int8_depthwise as tuning;
use crate::base::{DType, Image, ImageStrides, MAX_LANES, Scratch, Window, even_part, parts};
use crate::elementwise::copy_image;
use crate::gemm::Row;
use crate::int8::epilogue::{Epilogue, Sums};
use crate::int8::quantization::Rounding;
use crate::int8::staging::interleaved;
use crate::int8::task::{Task, band, lies_like};
use crate::int8::{Parameters, Rescaling};
use crate::simd::{Extension, Kernel, Target, vectorised};

/// A layer's constants.
#[derive(Clone, Copy)]
pub struct DepthwiseWeights<'a> {
    /// Their shape.
    pub filter: DepthwiseFilter,
    /// What [`DepthwiseFilter::pack`] has filled.
    pub packed: &'a [i32],
    /// For all channels.
    pub parameters: Parameters<'a>,
    /// The largest of the parameters' scales.
    pub largest_scale: f32,
}

/// One call of a depthwise convolution.
pub struct DepthwisePlan<'a> {
    target: Target,
    weights: DepthwiseWeights<'a>,
    kernel: DepthwiseKernel,
    window: Window,
    rescaling: Rescaling,
    /// Present if tiles can make the output's bytes. Otherwise their sums go through the general epilogue.
    rounding: Option<Rounding>,
    /// The most channels of a piece.
    piece: usize,
    /// The words of all stacks.
    stacked: usize,
}

/// The tables of a task's channels, and the memory for its stacks.
struct Workspace<'a> {
    starts: &'a [i32],
    scales: &'a [f32],
    stacked: &'a mut [i32],
}

impl<'a> DepthwisePlan<'a> {
    /// Blocks start at multiples of this.
    pub const GRAIN: [usize; 3] = [2, 1, MAX_BLOCK];
    /// The kernel is efficient from so many pixels on.
    pub const FEWEST_PIXELS: usize = tuning::FEWEST_PIXELS;

    /// For a call into `output`. Panics if the arguments do not fit together.
    pub fn new(
        target: Target,
        weights: DepthwiseWeights<'a>,
        window: Window,
        rescaling: Rescaling,
        (output, has_residual): (Image<'_>, bool),
    ) -> Self {
        let filter = weights.filter;
        assert!(filter.size == [window.y.size, window.x.size] && weights.packed.len() == filter.packed_len());
        let kernel = DepthwiseKernel::select(target, &filter);
        let is_plain = output.dtype().is_byte() && !has_residual && weights.parameters.float_bias.is_none();
        // No sum then overflows as it is rounded.
        let shrinks = weights.largest_scale * (rescaling.input.scale / rescaling.output.scale) < 1.0;
        let rounding =
            (is_plain && shrinks).then(|| Rounding::new(rescaling.output, rescaling.activation.split().0));

        let (stacks, word) = (filter.stacks(kernel), size_of::<i32>());
        let room = tuning::stacks(target.caches()) / word / stacks;
        let fewest = tuning::FEWEST_COLUMNS.min(output.width());
        let fewest = window.x.span(fewest).min(window.x.size * fewest).max(window.x.size);
        let most = (tuning::weights(target.caches()) / word / filter.tables(kernel)).min(room / fewest);
        let limit = if filter.channels <= most + MAX_BLOCK { most + 2 * MAX_BLOCK } else { most + MAX_BLOCK };
        let piece = even_part(filter.channels, limit, MAX_BLOCK);
        let stack = room.max(fewest.saturating_mul(piece)) / MAX_BLOCK + 1;
        let stacked = stack.saturating_mul(MAX_BLOCK).saturating_mul(stacks);
        Self { target, weights, kernel, window, rescaling, rounding, piece, stacked }
    }

    /// The kernel that was selected.
    pub fn kernel(&self) -> DepthwiseKernel {
        self.kernel
    }

    /// Roughly the time for a task whose output has the given size.
    pub fn cycles(&self, [height, width, channels]: [usize; 3]) -> f32 {
        let (stacks, Window { x, .. }) = (self.weights.filter.stacks(self.kernel), self.window);
        let stacked = x.span(width).min(x.size.saturating_mul(width)) as f32;
        let per_row =
            stacks as f32 * (2.0 * stacked + (x.size as f32) * width as f32 / 2.0) + 3.0 * width as f32;
        (height + 1) as f32 * channels.div_ceil(self.target.lanes()) as f32 * per_row
    }

    /// The scratch for tasks on an input of at most this size, whose outputs are at most `largest`. Saturates.
    pub fn scratch_bytes(&self, input: [usize; 3], largest: [usize; 3]) -> usize {
        let [repeated, sums, rows] = self.band_memory(input, largest);
        let table = Scratch::bytes_for::<i32>(largest[2] + MAX_BLOCK);
        let banded = [
            Scratch::bytes_for::<u8>(repeated),
            Scratch::bytes_for::<i32>(sums),
            Scratch::bytes_for::<Row>(rows),
        ];
        banded
            .into_iter()
            .chain([table; 2])
            .fold(Scratch::bytes_for::<i32>(self.stacked), usize::saturating_add)
    }

    /// The height and width of the bands, if the inputs are repeated or the sums are kept.
    fn band(&self, [height, width, channels]: [usize; 3]) -> Option<[usize; 2]> {
        let repeated = if self.weights.filter.multiplier > 1 { channels } else { 0 };
        let sums = if self.rounding.is_none() { channels * size_of::<i32>() } else { 0 };
        let cut = || band(self.target, &self.window, [height, width], [repeated, sums], Self::FEWEST_PIXELS);
        // Rows come in pairs.
        (repeated + sums > 0).then(cut).map(|[rows, columns]| [rows.next_multiple_of(2), columns])
    }

    /// The bytes of a band's repeated inputs, its sums, and its pixels that the epilogue is given.
    fn band_memory(&self, input: [usize; 3], largest: [usize; 3]) -> [usize; 3] {
        let Some([height, width]) = self.band(largest) else { return [0; 3] };
        let (Window { y, x }, multiplier) = (self.window, self.weights.filter.multiplier);
        let read =
            if multiplier > 1 { y.span(height).min(input[0]) * x.span(width).min(input[1]) } else { 0 };
        let pixels = if self.rounding.is_none() { height * width } else { 0 };
        let pitch = largest[2].next_multiple_of(MAX_LANES);
        [read.saturating_mul(largest[2] + 2 * multiplier), pixels.saturating_mul(pitch), pixels]
    }

    /// Convolves a task of interleaved images, whose output is at most `largest`. Panics if it does not fit the plan.
    pub fn run(&self, (task, largest): (Task<'_>, [usize; 3]), mut scratch: Scratch<'_>) {
        let (DepthwiseFilter { multiplier, size, .. }, first) = (self.weights.filter, task.first_channel);
        let channels = first..first + task.output.channels();
        assert!(task.input.channels() == channels.end.div_ceil(multiplier) - first / multiplier);
        assert!(
            channels.end <= self.weights.filter.channels && size == [task.window.y.size, task.window.x.size]
        );
        assert!(task.input.dtype().is_byte() && task.input.is(Interleaved) && task.output.is(Interleaved));
        assert!(task.residual.is_none_or(|residual| lies_like(&residual, &task.output.view())));
        assert!(self.rounding.is_none() || task.output.dtype().is_byte());
        if task.output.is_empty() {
            return;
        }
        let parameters = self.weights.parameters.select(channels.clone());
        let mut workspace = self.workspace(parameters, first, &mut scratch);
        let Some(band) = self.band(largest) else { return self.pieces(task, &mut workspace) };

        let [repeated, sums, rows] = self.band_memory(task.input.size(), largest);
        let (repeated, sums, rows) =
            (scratch.take::<u8>(repeated), scratch.take::<i32>(sums), scratch.take::<Row>(rows));
        task.for_each_band(band, |mut task| {
            let offset = first % multiplier;
            let input = match multiplier {
                1 => task.input,
                _ => self.repeat(task.input, repeated).select(offset..offset + channels.len()),
            };
            if self.rounding.is_some() {
                return self.pieces(Task { input, ..task }, &mut workspace);
            }
            let ([height, width, len], strides) = (task.output.size(), task.output.strides());
            let pitch = len.next_multiple_of(MAX_LANES);
            let output = interleaved(bytemuck::cast_slice_mut(sums), DType::I32, [height, width, pitch]);
            self.pieces(Task { input, output: output.select(0..len), ..task }, &mut workspace);

            let rows = &mut rows[..height * width];
            for (y, row) in rows.chunks_mut(width).enumerate() {
                let offset = |x: usize| y as isize * strides.row + x as isize * strides.column;
                row.iter_mut().enumerate().for_each(|(x, pixel)| pixel[1] = offset(x));
            }
            let epilogue = Epilogue::of_images(
                self.target,
                parameters,
                &self.rescaling,
                &mut task.output,
                task.residual,
            );
            Finish(&epilogue, Sums { values: sums, pitch, rows, channels: 0..len }).dispatch(self.target);
        });
    }

    /// For the channels of `parameters`, which are those from `first` on.
    fn workspace<'s>(
        &self,
        parameters: Parameters<'_>,
        first: usize,
        scratch: &mut Scratch<'s>,
    ) -> Workspace<'s> {
        let (Rescaling { input, output, .. }, len) = (self.rescaling, parameters.bias.len());
        let (starts, scales) = (scratch.take::<i32>(len + MAX_BLOCK), scratch.take::<f32>(len + MAX_BLOCK));
        let zero_point = i32::from(input.zero_point) - i32::from(operand_flip(self.kernel));
        let (totals, ratio) = (&self.weights.packed[first..first + len], input.scale / output.scale);
        vectorised(
            self.target,
            #[inline(always)]
            || {
                for ((start, bias), total) in starts.iter_mut().zip(parameters.bias).zip(totals) {
                    *start = bias.wrapping_sub(zero_point.wrapping_mul(*total));
                }
                for (scale, own) in scales.iter_mut().zip(parameters.scales) {
                    *scale = own * ratio;
                }
            },
        );
        for again in parts(MAX_BLOCK, len) {
            starts.copy_within(..again.len(), len + again.start);
            scales.copy_within(..again.len(), len + again.start);
        }
        Workspace { starts, scales, stacked: scratch.take(self.stacked) }
    }

    /// Copies `input` to `memory`, with each channel once for each output that reads it.
    fn repeat<'m>(&self, input: Image<'_>, memory: &'m mut [u8]) -> Image<'m> {
        let ([height, width, channels], multiplier) = (input.size(), self.weights.filter.multiplier);
        let (dtype, size) = (input.dtype(), [width, channels, multiplier]);
        let row_len = width * channels * multiplier;
        for y in 0..height {
            let (first, stride) = (input.crop(y..y + 1, 0..width).first_byte(), input.strides().column);
            // SAFETY: these are the elements of one row, each seen several times.
            let row =
                unsafe { Image::from_raw_parts(first, dtype, size, ImageStrides::uniform(stride, 1, 0)) };
            copy_image(self.target, row, interleaved(&mut memory[y * row_len..], dtype, size));
        }
        interleaved(memory, dtype, [height, width, channels * multiplier]).into_shared()
    }

    /// Convolves an input that has a channel for each of the output's, into bytes or into sums.
    fn pieces(&self, task: Task<'_>, workspace: &mut Workspace<'_>) {
        let Task { input, window, mut output, first_channel, .. } = task;
        let (DepthwiseWeights { filter, packed, .. }, kernel) = (self.weights, self.kernel);
        let (pitch, first) = (filter.pitch(), filter.first_table(kernel) * filter.pitch() + first_channel);
        for channels in parts(output.channels(), self.piece) {
            let tables = Tables {
                starts: workspace.starts[channels.start..].as_ptr(),
                scales: workspace.scales[channels.start..].as_ptr(),
                weights: packed[first + channels.start..].as_ptr(),
                pitch,
                tap_step: pitch * filter.output_rows(kernel),
            };
            Piece {
                kernel,
                stacks: filter.stacks(kernel),
                is_ring: filter.is_ring(kernel),
                input: input.select(channels.clone()),
                quantization: self.rescaling.input,
                window,
                tables,
                has_whole_pixels: channels.len() == filter.channels,
                stacked: workspace.stacked,
                output: output.reborrow().select(channels),
                rounding: self.rounding,
            }
            .dispatch(self.target);
        }
    }
}

impl DepthwiseKernel {
    fn select(target: Target, filter: &DepthwiseFilter) -> Self {
        if target.has(Extension::DotProduct) && !filter.has_zero_points { Self::Quads } else { Self::Pairs }
    }
}

/// [`Epilogue::finish`], with its conditions.
struct Finish<'a>(&'a Epilogue<'a>, Sums<'a>);

impl WithSimd for Finish<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        // SAFETY: the rows are the pixels of the output, and the residual lies like it.
        unsafe { self.0.finish(simd, self.1) }
    }
}
