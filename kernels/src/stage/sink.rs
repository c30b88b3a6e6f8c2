//! The part of the epilogue that a register tile applies itself.

use pulp::Simd;

use crate::base::{Addend, Clamp, Image, ImageMut};
use crate::simd::F32s;

/// Where finished sums go: `output = clamp(sum + addend)`.
#[derive(Clone, Copy)]
pub(crate) struct Sink {
    pub output: *mut f32,
    /// Laid out like the output, or null.
    pub addend: *const f32,
    pub clamp: Clamp,
}

impl Sink {
    /// Stores sums as they are.
    pub fn plain(output: *mut f32) -> Self {
        Self { output, addend: std::ptr::null(), clamp: Clamp::NONE }
    }

    /// Points at the first element of an f32 output. Panics if the addend is laid out differently.
    pub fn new(output: &mut ImageMut<'_>, addend: Addend<Image<'_>>, clamp: Clamp) -> Self {
        let first = output.address_mut::<f32>(0, 0, 0);
        let addend = match addend {
            Addend::None => std::ptr::null(),
            Addend::Output => first.cast_const(),
            Addend::Tensor(addend) => {
                assert!(addend.is_laid_out_like(&output.view()));
                addend.address(0, 0, 0)
            }
        };
        Self { output: first, addend, clamp }
    }

    #[inline(always)]
    pub fn offset(self, elements: isize) -> Self {
        let addend = if self.addend.is_null() { self.addend } else { self.addend.wrapping_offset(elements) };
        Self { output: self.output.wrapping_offset(elements), addend, ..self }
    }

    /// The sink for one part of a sum that is cut into chunks, which meet in the output.
    #[inline(always)]
    pub fn for_chunk(self, is_first: bool, is_last: bool) -> Self {
        Self {
            output: self.output,
            addend: if is_first { self.addend } else { self.output },
            clamp: if is_last { self.clamp } else { Clamp::NONE },
        }
    }

    /// Finishes the first `len` lanes of `sum`.
    ///
    /// # Safety
    /// `len` is from 1 to the lane count, and the sink holds as many adjacent elements at `offset`.
    #[inline(always)]
    pub unsafe fn put<S: Simd>(self, offset: isize, mut sum: F32s<S>, len: usize) {
        let (simd, whole) = (sum.simd, len == S::F32_LANES);
        debug_assert!((1..=S::F32_LANES).contains(&len));
        // SAFETY: `len` elements are reached in the output, and in an addend that is laid out like it.
        unsafe {
            if !self.addend.is_null() {
                let from = self.addend.offset(offset);
                sum = sum + if whole { F32s::read(simd, from) } else { F32s::read_partial(simd, from, len) };
            }
            let (result, to) = (sum.clamp(self.clamp.min, self.clamp.max), self.output.offset(offset));
            if whole { result.write(to) } else { result.write_partial(to, len) }
        }
    }
}
