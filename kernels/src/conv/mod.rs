//! Dense and grouped convolution.
//!
//! One matrix [`product`], on one register [`tile`], does nearly all the arithmetic. [`direct`] feeds it an image's
//! windows, [`planar`] the planes of an NCHW image, and [`winograd`] transformed 6x6 patches.
//! Small groups have a tile of their own ([`diagonal`]).
//! [`bands`] converts whatever they cannot reach in place, a cache-sized part at a time.

mod bands;
mod diagonal;
mod direct;
mod lookahead;
mod panels;
mod plan;
mod planar;
mod product;
mod regions;
mod tile;
mod winograd;

pub use bands::Bands;
pub use plan::{ConvPlan, Preferences};

use pulp::Simd;

use crate::simd::F32s;
use crate::{Arrangement, Clamp, DType, Image, ImageMut, Window};

/// The shape of a convolution's weights.
#[derive(Clone, Copy, Debug)]
pub struct Filter {
    /// The number of groups.
    pub groups: usize,
    /// The input channels of one group.
    pub inputs: usize,
    /// The output channels of one group.
    pub outputs: usize,
    /// The window. Where it starts does not matter.
    pub window: Window,
}

impl Filter {
    /// The number of weights behind one output.
    fn depth(&self) -> usize {
        self.inputs * self.window.taps()
    }
}

/// What is added to a convolution's sums before the activation.
#[derive(Clone, Copy, Debug)]
pub enum Addend<T> {
    /// Nothing.
    None,
    /// Something of the output's shape.
    Tensor(T),
    /// The output's own contents.
    Output,
}

impl<T> Addend<T> {
    /// Transforms the tensor, if there is one.
    #[inline]
    pub fn map<'a, U>(&'a self, transform: impl FnOnce(&'a T) -> U) -> Addend<U> {
        match self {
            Self::None => Addend::None,
            Self::Tensor(tensor) => Addend::Tensor(transform(tensor)),
            Self::Output => Addend::Output,
        }
    }
}

/// A convolution of one image, or a block of one.
pub struct ConvTask<'a> {
    /// All input channels.
    pub input: Image<'a>,
    /// The window, as seen from `input`.
    pub window: Window,
    /// Of the output's size.
    pub addend: Addend<Image<'a>>,
    /// The output channels from `first_channel` on.
    pub output: ImageMut<'a>,
    /// A multiple of the plan's grain.
    pub first_channel: usize,
}

impl Image<'_> {
    /// Whether every kernel can read or write the image where it lies.
    fn is_interleaved_f32(&self) -> bool {
        self.dtype() == DType::F32 && self.is(Arrangement::Interleaved)
    }
}

/// Where finished sums go: `output = clamp(sum + addend)`.
#[derive(Clone, Copy)]
struct Sink {
    output: *mut f32,
    /// Laid out like the output, or null.
    addend: *const f32,
    clamp: Clamp,
}

impl Sink {
    /// Stores sums as they are.
    fn plain(output: *mut f32) -> Self {
        Self { output, addend: std::ptr::null(), clamp: Clamp::NONE }
    }

    /// Points at the first element of an f32 output. Panics if the addend is laid out differently.
    fn new(output: &mut ImageMut<'_>, addend: Addend<Image<'_>>, clamp: Clamp) -> Self {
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
    fn offset(self, elements: isize) -> Self {
        let addend = if self.addend.is_null() { self.addend } else { self.addend.wrapping_offset(elements) };
        Self { output: self.output.wrapping_offset(elements), addend, ..self }
    }

    /// The sink for one part of a sum that is cut into chunks, which meet in the output.
    #[inline(always)]
    fn for_chunk(self, is_first: bool, is_last: bool) -> Self {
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
    unsafe fn put<S: Simd>(self, offset: isize, mut sum: F32s<S>, len: usize) {
        let (simd, whole) = (sum.simd, len == S::F32_LANES);
        // SAFETY: the caller's promise.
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

/// The size of the parts when `len` is cut into as few as `limit` allows, evenly, at multiples of `grain`.
pub(crate) fn even_part(len: usize, limit: usize, grain: usize) -> usize {
    let units = len.div_ceil(grain).max(1);
    units.div_ceil(units.div_ceil((limit / grain).max(1))) * grain
}
