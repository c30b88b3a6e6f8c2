//! Passing a layer's images through scratch, unless they are interleaved. Its kernels then see only
//! interleaved images, and a residual that has the strides of the output.

use super::task::{Task, band, lies_like};
use crate::base::Arrangement::Interleaved;
use crate::base::{DType, Image, ImageMut, ImageStrides, Scratch, Window};
use crate::elementwise::copy_image;
use crate::simd::Target;

/// What the tasks of one call copy.
#[derive(Clone, Copy, Debug)]
pub struct Staging {
    target: Target,
    band: [usize; 3],
    /// The bytes of scratch for the input, the residual and the output. Those with none stay where they lie.
    bytes: [usize; 3],
}

impl Staging {
    /// For tasks on images like these, whose outputs are at most `largest`. The kernel is efficient from
    /// so many `pixels` on.
    #[inline]
    pub fn new(
        target: Target,
        window: &Window,
        ([input, output], residual): ([Image<'_>; 2], Option<Image<'_>>),
        largest @ [height, width, channels]: [usize; 3],
        pixels: usize,
    ) -> Self {
        let reads = input.is(Interleaved);
        let writes = output.is(Interleaved) && residual.is_none_or(|own| lies_like(&own, &output));
        if reads && writes {
            return Self { target, band: largest, bytes: [0; 3] };
        }
        let per_input = if reads { 0 } else { input.channels().saturating_mul(input.dtype().size()) };
        let [per_residual, per_output] = [residual, Some(output)]
            .map(|image| image.filter(|_| !writes).map_or(0, |image| channels * image.dtype().size()));
        let [height, width] =
            band(target, window, [height, width], [per_input, per_residual + per_output], pixels);
        let read = window.y.span(height).min(input.height()) * window.x.span(width).min(input.width());
        // An empty input still has to be seen as interleaved.
        let bytes = [(read.max(1), per_input), (height * width, per_residual), (height * width, per_output)];
        Self {
            target,
            band: [height, width, channels],
            bytes: bytes.map(|(pixels, each)| pixels.saturating_mul(each)),
        }
    }

    /// The largest output that the kernel is given.
    #[inline]
    pub fn largest(&self) -> [usize; 3] {
        self.band
    }

    /// The scratch that [`Self::run`] takes beside the kernel's. Saturates.
    #[inline]
    pub fn scratch_bytes(&self) -> usize {
        self.bytes.iter().fold(0, |sum, &bytes| sum.saturating_add(Scratch::bytes_for::<u8>(bytes)))
    }

    /// Has `kernel` compute `task`, a band at a time if anything is copied.
    pub fn run(&self, task: Task<'_>, mut scratch: Scratch<'_>, kernel: &dyn Fn(Task<'_>, Scratch<'_>)) {
        if self.bytes == [0; 3] {
            return kernel(task, scratch);
        }
        let [inputs, residuals, outputs] = self.bytes.map(|bytes| scratch.take::<u8>(bytes));
        task.for_each_band([self.band[0], self.band[1]], |task| {
            let input = if inputs.is_empty() { task.input } else { self.copy(task.input, inputs) };
            if outputs.is_empty() {
                return kernel(Task { input, ..task }, scratch.reborrow());
            }
            let residual = task.residual.map(|residual| self.copy(residual, residuals));
            let mut staged = interleaved(outputs, task.output.dtype(), task.output.size());
            kernel(Task { input, residual, output: staged.reborrow(), ..task }, scratch.reborrow());
            copy_image(self.target, staged.view(), task.output);
        });
    }

    fn copy<'a>(&self, image: Image<'_>, memory: &'a mut [u8]) -> Image<'a> {
        let mut copy = interleaved(memory, image.dtype(), image.size());
        copy_image(self.target, image, copy.reborrow());
        copy.into_shared()
    }
}

/// [`ImageMut::dense`] for a type that is known only now. Panics if `memory` is too short, or not aligned.
pub(super) fn interleaved(memory: &mut [u8], dtype: DType, size: [usize; 3]) -> ImageMut<'_> {
    assert!(ImageMut::dense_len(size, Interleaved) <= memory.len() / dtype.size());
    assert!(dtype != DType::Bool && memory.as_ptr().addr().is_multiple_of(dtype.size()));
    // SAFETY: these strides give each element its own place in `memory`, and any bits are a number.
    unsafe {
        ImageMut::from_raw_parts(memory.as_mut_ptr(), dtype, size, ImageStrides::dense(size, Interleaved))
    }
}
