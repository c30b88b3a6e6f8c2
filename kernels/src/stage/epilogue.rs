//! `output = activation(sums + addend) * scale + shift`, rounded once.
//!
//! A kernel does in registers what it can: always the clamp, and in a dense layer the addend. The rest
//! follows here, in `f32`, while the sums are still in cache.

use super::finish;
use crate::base::{
    Activation, Addend, Arrangement, Clamp, DType, Fusion, Image, ImageMut, ScaleShift, Scratch,
};
use crate::elementwise::copy_image;
use crate::simd::{Target, vectorised};

/// How a kernel stores its sums.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Writer {
    /// Whether it can write this call's output where it lies, in the output's type.
    pub reaches_output: bool,
    /// The arrangement in which it writes `f32` otherwise.
    pub arrangement: Arrangement,
    /// Whether it adds an addend that is laid out like what it writes.
    pub adds: bool,
}

/// What a kernel is asked to compute.
pub(crate) struct Piece<'a> {
    /// Its first row, column and channel, within the output that is being cut.
    pub origin: [usize; 3],
    /// Part of the output, or scratch in the writer's arrangement.
    pub output: ImageMut<'a>,
    /// Laid out like `output`, and none unless the writer [adds](Writer::adds).
    pub addend: Addend<Image<'a>>,
    pub clamp: Clamp,
}

/// What remains to do after a kernel.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Epilogue {
    target: Target,
    arrangement: Arrangement,
    /// Whether the sums pass through scratch.
    staged: bool,
    /// Whether there is an addend that the kernel does not add.
    adds: bool,
    /// The kernel's part of the activation, and the rest.
    clamp: Clamp,
    activation: Activation,
    scales: bool,
}

impl Epilogue {
    /// For an output of type `dtype`.
    pub fn new<'a>(
        target: Target,
        writer: Writer,
        dtype: DType,
        has_addend: bool,
        fusion: impl Into<Fusion<'a>>,
    ) -> Self {
        let Fusion { activation, scale_shift, .. } = fusion.into();
        let (adds, scales) = (has_addend && !writer.adds, scale_shift.is_some());
        let (clamp, activation) = match activation {
            Activation::Clamp(clamp) if !adds => (clamp, Activation::NONE),
            other => (Clamp::NONE, other),
        };
        let would_round_twice = (activation != Activation::NONE || scales) && dtype != DType::F32;
        let staged = !writer.reaches_output || adds || would_round_twice;
        Self { target, arrangement: writer.arrangement, staged, adds, clamp, activation, scales }
    }

    /// The same steps, on sums that pass through scratch in `arrangement`.
    pub fn staged_as(self, arrangement: Arrangement) -> Self {
        Self { arrangement, staged: true, ..self }
    }

    /// Whether the kernel does everything, so that nothing is gained by cutting its output.
    pub fn is_idle(&self) -> bool {
        !self.staged && self.activation == Activation::NONE && !self.scales
    }

    /// Whether the sums pass through scratch.
    pub fn is_staged(&self) -> bool {
        self.staged
    }

    /// Whether a scale and a shift follow the activation.
    pub fn scales(&self) -> bool {
        self.scales
    }

    /// The scratch that [`Self::run`] takes for an output of at most `size`. Saturates.
    pub fn scratch_bytes(&self, size: [usize; 3]) -> usize {
        let images = usize::from(self.staged) + usize::from(self.adds);
        Scratch::bytes_for::<f32>(ImageMut::dense_len(size, self.arrangement)).saturating_mul(images)
    }

    /// Has `kernel` compute `output`, and finishes it.
    pub(super) fn run(
        &self,
        origin: [usize; 3],
        mut output: ImageMut<'_>,
        (addend, scale_shift): (Addend<Image<'_>>, Option<ScaleShift<'_>>),
        mut scratch: Scratch<'_>,
        kernel: &mut dyn FnMut(Piece<'_>, Scratch<'_>),
    ) {
        let (Self { target, arrangement, clamp, activation, .. }, size) = (*self, output.size());
        debug_assert!(self.scales == scale_shift.is_some());
        if !self.staged {
            let addend = self.beside(output.reborrow(), addend);
            kernel(Piece { origin, output: output.reborrow(), addend, clamp }, scratch);
            return finish(target, activation, scale_shift, output);
        }
        let memory = scratch.take::<f32>(ImageMut::dense_len(size, arrangement));
        let mut sums = ImageMut::dense(memory, size, arrangement);
        let addend = if let Addend::Output = addend { Addend::Tensor(output.view()) } else { addend };
        let in_kernel = if self.adds { Addend::None } else { self.beside(sums.reborrow(), addend) };
        kernel(Piece { origin, output: sums, addend: in_kernel, clamp }, scratch.reborrow());
        if let (true, Addend::Tensor(addend)) = (self.adds, addend) {
            let terms = scratch.take::<f32>(memory.len());
            copy_image(target, addend, ImageMut::dense(terms, size, arrangement));
            add(target, memory, terms);
        }
        let mut sums = ImageMut::dense(memory, size, arrangement);
        finish(target, activation, scale_shift, sums.reborrow());
        copy_image(target, sums.view(), output);
    }

    /// An addend that is laid out like `sums`. One that is not goes into them first.
    fn beside<'a>(&self, sums: ImageMut<'_>, addend: Addend<Image<'a>>) -> Addend<Image<'a>> {
        match addend {
            Addend::Tensor(addend) if !addend.is_laid_out_like(&sums.view()) => {
                copy_image(self.target, addend, sums);
                Addend::Output
            }
            addend => addend,
        }
    }
}

fn add(target: Target, sums: &mut [f32], terms: &[f32]) {
    vectorised(
        target,
        #[inline(always)]
        || sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += term),
    );
}
