//! One image of any layout: height by width by channels.

use std::marker::PhantomData;
use std::ops::Range;

use super::{DType, Element, RowsMut, Window};

/// An image to read.
pub type Image<'a> = ImageView<&'a ()>;
/// An image to read and write.
pub type ImageMut<'a> = ImageView<&'a mut ()>;

/// Distances in elements. Channels come in quads, runs of four, so that one description covers
/// NCHW4 as well as the layouts where a quad is simply four lane steps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ImageStrides {
    /// From a pixel to the one below it.
    pub row: isize,
    /// From a pixel to the next in its row.
    pub column: isize,
    /// From a channel to the one four further on.
    pub quad: isize,
    /// From a channel to the next in its quad.
    pub lane: isize,
}

impl ImageStrides {
    /// Strides with one distance between all neighbouring channels.
    #[inline]
    pub fn uniform(row: isize, column: isize, channel: isize) -> Self {
        Self { row, column, quad: channel.wrapping_mul(4), lane: channel }
    }
}

/// Which elements of an image are adjacent in memory. An image can have several, or none.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arrangement {
    /// A pixel's channels, as in NHWC.
    Interleaved,
    /// One channel's values along a row, as in NCHW.
    Planar,
    /// One whole quad's values along a row, as in NCHW4.
    Quads,
}

impl Arrangement {
    /// The channels in one plane.
    #[inline(always)]
    pub fn unit(self) -> usize {
        if self == Self::Quads { 4 } else { 1 }
    }
}

/// A strided image.
#[derive(Clone, Copy, Debug)]
pub struct ImageView<Borrow> {
    /// Lane 0 of the first pixel's first quad, which precedes the view if `phase` is not 0.
    origin: *mut u8,
    dtype: DType,
    height: usize,
    width: usize,
    channels: usize,
    strides: ImageStrides,
    /// The lane that holds channel 0.
    phase: usize,
    borrow: PhantomData<Borrow>,
}

// SAFETY: a view acts as a reference of the kind `Borrow` to plain numbers.
unsafe impl<Borrow: Send> Send for ImageView<Borrow> {}
// SAFETY: as above.
unsafe impl<Borrow: Sync> Sync for ImageView<Borrow> {}

impl<Borrow> ImageView<Borrow> {
    /// Views an image whose first element is at `first`.
    ///
    /// # Safety
    /// The elements are aligned, initialised, of type `dtype`, within one allocation, and borrowed
    /// as `Borrow` says. In an exclusive view no two of them coincide.
    #[inline]
    pub unsafe fn from_raw_parts(
        first: *mut u8,
        dtype: DType,
        [height, width, channels]: [usize; 3],
        strides: ImageStrides,
    ) -> Self {
        Self { origin: first, dtype, height, width, channels, strides, phase: 0, borrow: PhantomData }
    }

    /// The type of the elements.
    #[inline(always)]
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// The number of rows.
    #[inline(always)]
    pub fn height(&self) -> usize {
        self.height
    }

    /// The number of pixels in a row.
    #[inline(always)]
    pub fn width(&self) -> usize {
        self.width
    }

    /// The number of channels.
    #[inline(always)]
    pub fn channels(&self) -> usize {
        self.channels
    }

    /// Height, width and channels.
    #[inline(always)]
    pub fn size(&self) -> [usize; 3] {
        [self.height, self.width, self.channels]
    }

    /// The distances between elements.
    #[inline(always)]
    pub fn strides(&self) -> ImageStrides {
        self.strides
    }

    /// Whether the image has no elements.
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.height == 0 || self.width == 0 || self.channels == 0
    }

    /// Whether the elements that `arrangement` names are adjacent.
    #[inline]
    pub fn is(&self, arrangement: Arrangement) -> bool {
        let ImageStrides { column, quad, lane, .. } = self.strides;
        match arrangement {
            Arrangement::Interleaved => {
                self.channels <= 1 || lane == 1 && (quad == 4 || self.phase + self.channels <= 4)
            }
            Arrangement::Planar => column == 1 || self.width <= 1,
            Arrangement::Quads => {
                let whole = self.phase == 0 && self.channels.is_multiple_of(4);
                whole && lane == 1 && (column == 4 || self.width <= 1)
            }
        }
    }

    /// Whether the image is interleaved f32, which every kernel can reach where it lies.
    #[inline]
    pub fn is_interleaved_f32(&self) -> bool {
        self.dtype == DType::F32 && self.is(Arrangement::Interleaved)
    }

    /// Whether each element lies at the same offset as in `other`, and has the same type.
    #[inline]
    pub fn is_laid_out_like(&self, other: &Image<'_>) -> bool {
        (self.dtype, self.size(), self.strides, self.phase)
            == (other.dtype, other.size(), other.strides, other.phase)
    }

    /// The distance from a pixel's first channel to its channel `channel`.
    #[inline(always)]
    pub fn channel_offset(&self, channel: usize) -> isize {
        let (quad, lane) = ((channel + self.phase) / 4, (channel + self.phase) % 4);
        let within = (lane as isize - self.phase as isize).wrapping_mul(self.strides.lane);
        (quad as isize).wrapping_mul(self.strides.quad).wrapping_add(within)
    }

    /// The address of an element, which may lie outside the view. Panics if `T` is not the
    /// element type.
    #[inline(always)]
    pub fn address<T: Element>(&self, y: usize, x: usize, channel: usize) -> *const T {
        assert!(T::DTYPE == self.dtype);
        self.byte_address(y, x, channel + self.phase).cast()
    }

    /// The address of the first element, whatever its type.
    #[inline(always)]
    pub fn first_byte(&self) -> *mut u8 {
        self.byte_address(0, 0, self.phase)
    }

    #[inline(always)]
    fn byte_address(&self, y: usize, x: usize, slot: usize) -> *mut u8 {
        let ImageStrides { row, column, quad, lane } = self.strides;
        let step = |count: usize, stride: isize| (count as isize).wrapping_mul(stride);
        let pixel = step(y, row).wrapping_add(step(x, column));
        let offset = pixel.wrapping_add(step(slot / 4, quad)).wrapping_add(step(slot % 4, lane));
        self.origin.wrapping_offset(step(self.dtype.size(), offset))
    }

    /// A rectangle of the image. Panics if it reaches outside.
    #[inline]
    pub fn crop(self, rows: Range<usize>, columns: Range<usize>) -> Self {
        assert!(rows.start <= rows.end && rows.end <= self.height);
        assert!(columns.start <= columns.end && columns.end <= self.width);
        let origin = self.byte_address(rows.start, columns.start, 0);
        Self { origin, height: rows.len(), width: columns.len(), ..self }
    }

    /// The part of the image that `window` reads for a rectangle of its outputs, and the window as
    /// seen from that part.
    #[inline]
    pub fn crop_for(self, window: &Window, rows: Range<usize>, columns: Range<usize>) -> (Self, Window) {
        let (rows, y) = window.y.crop(rows, self.height);
        let (columns, x) = window.x.crop(columns, self.width);
        (self.crop(rows, columns), Window { y, x })
    }

    /// A range of channels. Panics if it reaches outside.
    #[inline]
    pub fn select(self, channels: Range<usize>) -> Self {
        assert!(channels.start <= channels.end && channels.end <= self.channels);
        let slot = self.phase + channels.start;
        let uniform = self.strides.quad == self.strides.lane.wrapping_mul(4);
        let phase = if uniform { 0 } else { slot % 4 };
        Self { origin: self.byte_address(0, 0, slot - phase), channels: channels.len(), phase, ..self }
    }

    /// Every `rows`th row and every `columns`th column, from the first on.
    #[inline]
    pub fn step_by(self, rows: usize, columns: usize) -> Self {
        let row = self.strides.row.wrapping_mul(rows as isize);
        let column = self.strides.column.wrapping_mul(columns as isize);
        let (height, width) = (self.height.div_ceil(rows), self.width.div_ceil(columns));
        Self { height, width, strides: ImageStrides { row, column, ..self.strides }, ..self }
    }

    /// The pixels from `first` on that lie `steps` apart, down and across. There may be none.
    #[inline]
    pub fn lattice(self, first: [usize; 2], steps: [usize; 2]) -> Self {
        let (height, width) = (self.height, self.width);
        self.crop(first[0].min(height)..height, first[1].min(width)..width).step_by(steps[0], steps[1])
    }

    /// The same pixels, with rows and columns swapped.
    #[inline]
    pub fn transposed(self) -> Self {
        let strides = ImageStrides { row: self.strides.column, column: self.strides.row, ..self.strides };
        Self { height: self.width, width: self.height, strides, ..self }
    }

    /// Whether each row starts where the one before would continue, so that [`Self::flatten`] works.
    #[inline]
    pub fn can_flatten(&self) -> bool {
        let ImageStrides { row, column, .. } = self.strides;
        self.height == 1 || self.width == 1 || row == column.wrapping_mul(self.width as isize)
    }

    /// All pixels as one row. Panics unless [`Self::can_flatten`].
    #[inline]
    pub fn flatten(mut self) -> Self {
        assert!(self.can_flatten());
        if self.width == 1 && self.height > 1 {
            self.strides.column = self.strides.row;
        }
        Self { height: 1, width: self.height * self.width, ..self }
    }

    /// A shared view of the same elements.
    #[inline(always)]
    pub fn view(&self) -> Image<'_> {
        // SAFETY: the result borrows `self`.
        unsafe { self.alias(0) }
    }

    /// Another view of the same shape, `offset` elements further on.
    ///
    /// # Safety
    /// That of [`Self::from_raw_parts`], for the elements that the result is used to reach.
    #[inline(always)]
    pub unsafe fn alias<Other>(&self, offset: isize) -> ImageView<Other> {
        let Self { dtype, height, width, channels, strides, phase, .. } = *self;
        let origin = self.origin.wrapping_offset(offset.wrapping_mul(dtype.size() as isize));
        ImageView { origin, dtype, height, width, channels, strides, phase, borrow: PhantomData }
    }
}

impl ImageStrides {
    #[inline]
    pub(crate) fn dense(size: [usize; 3], arrangement: Arrangement) -> Self {
        let [height, width, channels] = size.map(|len| len as isize);
        match arrangement {
            Arrangement::Interleaved => Self::uniform(width * channels, channels, 1),
            Arrangement::Planar => Self::uniform(width, 1, height * width),
            Arrangement::Quads => Self { row: 4 * width, column: 4, quad: 4 * height * width, lane: 1 },
        }
    }
}

impl<'a> Image<'a> {
    /// [`ImageMut::dense`], for reading.
    #[inline]
    pub fn dense_of<T: Element>(data: &'a [T], size: [usize; 3], arrangement: Arrangement) -> Self {
        assert!(data.len() >= ImageMut::dense_len(size, arrangement));
        let strides = ImageStrides::dense(size, arrangement);
        // SAFETY: these strides reach only the first `dense_len` elements.
        unsafe { Self::from_raw_parts(data.as_ptr().cast_mut().cast(), T::DTYPE, size, strides) }
    }
}

impl<'a> ImageMut<'a> {
    /// The number of elements in a dense image of `size`, counting spare lanes.
    #[inline]
    pub fn dense_len([height, width, channels]: [usize; 3], arrangement: Arrangement) -> usize {
        let unit = arrangement.unit();
        height.saturating_mul(width).saturating_mul(channels.div_ceil(unit).saturating_mul(unit))
    }

    /// Views the start of `data` as a dense image. Panics if `data` is too short.
    #[inline]
    pub fn dense<T: Element>(data: &'a mut [T], size: [usize; 3], arrangement: Arrangement) -> Self {
        assert!(data.len() >= Self::dense_len(size, arrangement));
        let strides = ImageStrides::dense(size, arrangement);
        // SAFETY: these strides give each element its own place among the first `dense_len`.
        unsafe { Self::from_raw_parts(data.as_mut_ptr().cast(), T::DTYPE, size, strides) }
    }

    /// An exclusive view of the same elements, for a shorter time.
    #[inline(always)]
    pub fn reborrow(&mut self) -> ImageMut<'_> {
        // SAFETY: the result borrows `self` exclusively.
        unsafe { self.alias(0) }
    }

    /// Gives up the right to write.
    #[inline(always)]
    pub fn into_shared(self) -> Image<'a> {
        // SAFETY: `self` is consumed.
        unsafe { self.alias(0) }
    }

    /// [`Self::address`], for writing.
    #[inline(always)]
    pub fn address_mut<T: Element>(&mut self, y: usize, x: usize, channel: usize) -> *mut T {
        self.address::<T>(y, x, channel).cast_mut()
    }

    /// Visits every element once, in runs that are as long as the strides allow.
    pub fn for_each_rows(&mut self, mut visit: impl FnMut(RowsMut<'_>)) {
        if self.is_empty() {
            return;
        }
        let image = if self.can_flatten() { self.reborrow().flatten() } else { self.reborrow() };
        let ([height, width, channels], strides) = (image.size(), image.strides);
        let mut emit = |y, channel, count: usize, len: usize, stride: isize| {
            let (count, len) = if stride == len as isize { (1, count * len) } else { (count, len) };
            let first = image.byte_address(y, 0, image.phase + channel);
            // SAFETY: each call below names elements of `image`, which is not used meanwhile.
            visit(unsafe { RowsMut::from_raw_parts(first, image.dtype, count, len, stride) });
        };
        let uniform = strides.quad == strides.lane.wrapping_mul(4);
        for y in 0..height {
            if image.is(Arrangement::Interleaved) {
                emit(y, 0, width, channels, strides.column);
            } else if image.is(Arrangement::Quads) {
                emit(y, 0, channels / 4, 4 * width, strides.quad);
            } else if image.is(Arrangement::Planar) && uniform {
                emit(y, 0, channels, width, strides.lane);
            } else {
                (0..channels).for_each(|channel| emit(y, channel, width, 1, strides.column));
            }
        }
    }
}
