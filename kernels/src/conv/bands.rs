//! Running a convolution on a cache-sized part of the image at a time.
//!
//! The kernels work on interleaved f32 and apply a clamp. Other layouts and types pass through
//! scratch on their way in or out, and other activations follow while the part is still in cache.

use super::ConvTask;
use crate::base::Arrangement::Interleaved;
use crate::base::{Activation, Addend, Clamp, ImageMut, Scratch, Window, even_part};
use crate::elementwise::{activate, copy_image};
use crate::simd::Target;

/// The elements of a band's input and output together, unless the kernel asks for more pixels.
const BAND_ELEMENTS: usize = 48 << 10;

/// How the tasks of one call are cut into bands.
#[derive(Clone, Copy, Debug)]
pub struct Bands {
    /// A band's greatest height and width.
    size: [usize; 2],
    /// Those of a task.
    pub(super) largest: [usize; 2],
    /// The elements of scratch for each side, if it passes through.
    input: Option<usize>,
    output: Option<usize>,
    /// Whether the kernel takes planes as they are.
    pub(super) planar: bool,
    activation: Activation,
}

/// What decides the size of a band.
pub(super) struct Demand {
    /// The whole input, and the largest block of the output.
    pub input: [usize; 3],
    pub output: [usize; 3],
    pub window: Window,
    pub stage_input: bool,
    pub stage_output: bool,
    pub planar: bool,
    pub activation: Activation,
    /// The fewest pixels on which the kernel is efficient.
    pub pixels: usize,
    /// Bands start at multiples of this height and width.
    pub grain: [usize; 2],
}

impl Bands {
    pub(super) fn new(demand: Demand) -> Self {
        let Demand { input, output: [height, width, channels], window, planar, activation, grain, .. } =
            demand;
        let largest = [height, width];
        if !demand.stage_input && !demand.stage_output && activation.split().1.is_none() {
            return Self { size: [usize::MAX; 2], largest, input: None, output: None, planar, activation };
        }
        let inputs = input[2].saturating_mul(window.y.stride).saturating_mul(window.x.stride);
        let per_pixel = channels.saturating_add(if demand.stage_input { inputs } else { 0 });
        let pixels = demand.pixels.max(BAND_ELEMENTS / per_pixel.max(1));
        // Neighbouring bands convert the rows they share twice.
        let fewest_rows = if demand.stage_input { 4 * (window.y.extent() - 1) / window.y.stride } else { 1 };
        let rows = even_part(height, fewest_rows.min(16).max(pixels / width.max(1)), grain[0]);
        let columns = even_part(width, (2 * pixels / rows).max(16), grain[1]);

        let [rows_read, columns_read] =
            [(window.y, rows, input[0]), (window.x, columns, input[1])].map(|(axis, outputs, len)| {
                (outputs - 1).saturating_mul(axis.stride).saturating_add(axis.extent()).min(len)
            });
        let len = |size| ImageMut::dense_len(size, Interleaved);
        Self {
            size: [rows, columns],
            largest,
            input: demand.stage_input.then(|| len([rows_read, columns_read, input[2]])),
            output: demand.stage_output.then(|| len([rows.min(height), columns.min(width), channels])),
            planar,
            activation,
        }
    }

    pub(super) fn scratch_bytes(&self) -> usize {
        let bytes = |len: Option<usize>| Scratch::bytes_for::<f32>(len.unwrap_or(0));
        bytes(self.input).saturating_add(bytes(self.output))
    }

    /// Calls `kernel` for each band of `task`, with images that it can reach and a clamp.
    pub(super) fn run(
        &self,
        target: Target,
        mut task: ConvTask<'_>,
        mut scratch: Scratch<'_>,
        kernel: &dyn Fn(ConvTask<'_>, Clamp, Scratch<'_>),
    ) {
        let (clamp, activation) = self.activation.split();
        let mut staged_input = self.input.map(|len| scratch.take::<f32>(len));
        let mut staged_output = self.output.map(|len| scratch.take::<f32>(len));
        let cut = |len: usize, part: usize| {
            (0..len).step_by(part).map(move |at| at..len.min(at.saturating_add(part)))
        };
        let [height, width, _] = task.output.size();

        for rows in cut(height, self.size[0]) {
            for columns in cut(width, self.size[1]) {
                let (mut input, window) = task.input.crop_for(&task.window, rows.clone(), columns.clone());
                if let Some(memory) = &mut staged_input {
                    let mut staged = ImageMut::dense(memory, input.size(), Interleaved);
                    copy_image(target, input, staged.reborrow());
                    input = staged.into_shared();
                }
                let mut addend = task.addend.map(|addend| addend.crop(rows.clone(), columns.clone()));
                let band = task.output.reborrow().crop(rows.clone(), columns);
                let (mut output, destination) = match &mut staged_output {
                    Some(memory) => (ImageMut::dense(memory, band.size(), Interleaved), Some(band)),
                    None => (band, None),
                };
                let misplaced = match addend {
                    Addend::None => None,
                    Addend::Tensor(addend) => {
                        Some(addend).filter(|addend| !addend.is_laid_out_like(&output.view()))
                    }
                    Addend::Output => destination.as_ref().map(ImageMut::view),
                };
                if let Some(misplaced) = misplaced {
                    copy_image(target, misplaced, output.reborrow());
                    addend = Addend::Output;
                }

                let first_channel = task.first_channel;
                kernel(
                    ConvTask { input, window, addend, output: output.reborrow(), first_channel },
                    clamp,
                    scratch.reborrow(),
                );
                if let Some(activation) = activation {
                    activate(target, activation, output.reborrow());
                }
                if let Some(destination) = destination {
                    copy_image(target, output.view(), destination);
                }
            }
        }
    }
}
