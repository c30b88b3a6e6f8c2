//! Joining images of `f32` into a slice of the output.
//!
//! ```text
//! for piece in slice:                  its terms stay in cache
//!     total = term(0) + term(1) + ...  pairwise, so that the error does not grow with the depth
//!     piece = epilogue(total)
//! ```

use crate::base::Arrangement::{self, Interleaved};
use crate::base::tuning::sliding::{FEWEST_PIECE_ROWS, MOST_PIECE_CHANNELS, term_len};
use crate::base::{
    Activation, Addend, DType, Fusion, Image, ImageMut, ImageStrides, MAX_LANES, ScaleShift, Scratch,
    even_part,
};
use crate::elementwise::{copy_activated, copy_image};
use crate::reduce::{Reduction, join};
use crate::simd::{Target, vectorised};
use crate::sliding::ChannelwiseCall;
use crate::stage::finish;

/// Fills an image with the term of a number.
pub(super) type Term<'a> = &'a mut dyn FnMut(usize, ImageMut<'_>, Scratch<'_>);

/// How the slices of one call are cut and finished.
#[derive(Clone, Copy, Debug)]
pub(super) struct Terms {
    pub target: Target,
    arrangement: Arrangement,
    /// The greatest size of a piece. A smaller one has the same strides.
    pub piece: [usize; 3],
    /// The totals that wait for a partner, with the term being computed.
    places: usize,
    activation: Activation,
}

/// A piece of one slice of the output.
pub(super) struct SliceTask<'a> {
    pub addend: Addend<Image<'a>>,
    pub output: ImageMut<'a>,
    /// The number of terms, without the addend.
    pub terms: usize,
    /// The factor of their total.
    pub scale: f32,
    /// For the channels of the piece.
    pub scale_shift: Option<ScaleShift<'a>>,
}

impl Terms {
    /// For up to `most` terms and an addend, in slices like the output of `call`.
    pub fn new(target: Target, call: &ChannelwiseCall<'_>, most: usize) -> Self {
        let ([height, width, channels], len) = (call.images[1].size(), term_len(target.caches()));
        let fewest = channels.min(if call.layout == Interleaved { MOST_PIECE_CHANNELS } else { MAX_LANES });
        let columns = even_part(width, len / (fewest * height.min(FEWEST_PIECE_ROWS)), MAX_LANES).min(width);
        let rows = even_part(height, len / (fewest * columns), FEWEST_PIECE_ROWS).min(height);
        let most_channels = (len / (rows * columns)).max(fewest.next_multiple_of(MAX_LANES));
        let piece = [rows, columns, even_part(channels, most_channels, MAX_LANES).min(channels)];
        Self {
            target,
            arrangement: call.layout,
            piece,
            places: (most + 1).ilog2() as usize + 1,
            activation: call.fusion.activation,
        }
    }

    /// Plans the kernel that computes the terms, whose outputs differ from those of `call`.
    pub fn plan<Plan>(
        &self,
        call: &ChannelwiseCall<'_>,
        plan: impl FnOnce(&ChannelwiseCall<'_>) -> Plan,
    ) -> Plan {
        let (first, strides) =
            (std::ptr::dangling_mut::<f32>(), ImageStrides::dense(self.piece, self.arrangement));
        // SAFETY: no element is reached. A plan takes only the size, the type and the strides of its images.
        let output =
            unsafe { Image::from_raw_parts(first.cast(), DType::F32, call.images[1].size(), strides) };
        let fusion = Fusion { input_activation: call.fusion.input_activation, ..Activation::NONE.into() };
        plan(&ChannelwiseCall { images: [call.images[0], output], has_addend: false, fusion, ..*call })
    }

    /// The distance between places: whole cache lines.
    pub fn pitch(&self) -> usize {
        ImageMut::dense_len(self.piece, self.arrangement).next_multiple_of(MAX_LANES)
    }

    /// The scratch that [`Self::run`] takes beside that of the terms.
    pub fn scratch_bytes(&self) -> usize {
        Scratch::bytes_for::<f32>(self.places * self.pitch())
    }

    /// Roughly the time for a block of `size` with so many `terms`, of which one takes `cycles`.
    pub fn cycles(&self, size: [usize; 3], terms: usize, cycles: f32) -> f32 {
        let elements: f32 = size.iter().map(|&len| len as f32).product();
        terms.max(1) as f32 * (cycles + elements / 4.0)
    }

    pub fn run<R: Reduction>(&self, task: SliceTask<'_>, mut scratch: Scratch<'_>, term: Term<'_>) {
        let SliceTask { addend, output, terms, scale, scale_shift } = task;
        let (target, size, stack) =
            (self.target, output.size(), scratch.take::<f32>(self.places * self.pitch()));
        let addend = match addend {
            Addend::None => None,
            Addend::Output => Some(output.view()),
            Addend::Tensor(addend) => Some(addend),
        };
        let total =
            self.total::<R>(
                stack,
                terms + usize::from(addend.is_some()),
                &mut |index, memory| match addend {
                    Some(addend) if index == terms => copy_image(target, addend, self.image(memory, size)),
                    _ => term(index, self.image(memory, size), scratch.reborrow()),
                },
            );
        if scale != 1.0 {
            multiply(target, total, scale);
        }
        let mut total = self.image(total, size);
        if scale_shift.is_none() && output.dtype() == DType::F32 {
            copy_activated(target, self.activation, total.view(), output);
        } else {
            finish(target, self.activation, scale_shift, total.reborrow());
            copy_image(target, total.view(), output);
        }
    }

    /// Views a place as a term of that size.
    pub fn image<'m>(&self, memory: &'m mut [f32], [height, width, channels]: [usize; 3]) -> ImageMut<'m> {
        ImageMut::dense(memory, self.piece, self.arrangement).crop(0..height, 0..width).select(0..channels)
    }

    /// Joins `count` terms, each of which `fill` writes to a place of the `stack`.
    fn total<'m, R: Reduction>(
        &self,
        stack: &'m mut [f32],
        count: usize,
        fill: &mut dyn FnMut(usize, &mut [f32]),
    ) -> &'m mut [f32] {
        let pitch = self.pitch();
        if count == 0 {
            stack[..pitch].fill(R::IDENTITY);
        }
        for index in 0..count {
            // As in a binary counter, a total waits for each bit of the index.
            let place = index.count_ones() as usize;
            fill(index, &mut stack[place * pitch..][..pitch]);
            let joins = if index + 1 == count { place } else { index.trailing_ones() as usize };
            for place in (place - joins..place).rev() {
                join::<R>(self.target, &mut stack[place * pitch..][..2 * pitch]);
            }
        }
        &mut stack[..pitch]
    }
}

fn multiply(target: Target, values: &mut [f32], factor: f32) {
    vectorised(
        target,
        #[inline(always)]
        move || values.iter_mut().for_each(|value| *value *= factor),
    );
}
