//! Copying a band of the input into the form of the products.

use pulp::{Simd, WithSimd};

use super::DensePlan;
use crate::base::{Arrangement, Axis, DType, Image, ImageStrides, Window};
use crate::int8::product::{Feed, Form};
use crate::int8::{Quantization, Task};
use crate::simd::Kernel;

impl DensePlan {
    /// Copies the input of `task`, which is cropped to what it reads. Gives the copy, whose channels are bytes
    /// even if its inputs are wider, and the window on it. Panics unless `memory` holds it and [`Form::SLACK`].
    ///
    /// A pointwise layer may leave the copy to its tiles, through a feed that is valid as long as the task and the copy.
    pub(super) fn copy_input<'a>(
        &self,
        task @ Task { input, window, output, .. }: &Task<'_>,
        quantization: Quantization,
        memory: &'a mut [u8],
    ) -> (Image<'a>, Window, Option<Feed>) {
        let (form, [height, width, channels]) = (self.packing.form, input.size());
        let (x, width, margin) = if self.joins_taps {
            let span = window.x.span(output.width());
            (Axis { size: 1, start: 0, ..window.x }, span, margin(window.x, span))
        } else {
            (window.x, width, 0)
        };
        let size = [height, width, channels * form.input_size()];
        assert!(height * width * size[2] + Form::SLACK <= memory.len());
        assert!(input.dtype().is_byte() && input.is(Arrangement::Interleaved));
        if form.has_bytes() && !form.is_that_of(quantization) && !self.joins_taps && reads_in_order(task) {
            let (to, strides) = (memory.as_mut_ptr(), ImageStrides::dense(size, Arrangement::Interleaved));
            // SAFETY: the input's pixels are adjacent, and `memory` holds them.
            return unsafe {
                let feed = Feed::new(input.first_byte(), to, [height * width, channels]);
                (Image::from_raw_parts(to, DType::U8, size, strides), *window, Some(feed))
            };
        }
        Conversion { form, input: *input, quantization, margins: [0, margin], size: [height, width], memory }
            .dispatch(self.target);
        (Image::dense_of(memory, size, Arrangement::Interleaved), Window { x, ..*window }, None)
    }

    /// Copies the cropped input of `task` into so many rows and columns, which start where its first window does.
    /// Panics unless `memory` holds them and [`Form::SLACK`].
    pub(super) fn copy_with_padding(
        &self,
        Task { input, window, .. }: &Task<'_>,
        quantization: Quantization,
        size: [usize; 2],
        memory: &mut [u8],
    ) {
        let margins = [margin(window.y, size[0]), margin(window.x, size[1])];
        Conversion { form: self.packing.form, input: *input, quantization, margins, size, memory }
            .dispatch(self.target);
    }
}

/// The padding at the start of the first `span` inputs along an axis.
fn margin(axis: Axis, span: usize) -> usize {
    (-axis.start).clamp(0, span as isize) as usize
}

/// Whether the input's pixels are adjacent, and each output reads just the one in its own place.
fn reads_in_order(Task { input, window, output, .. }: &Task<'_>) -> bool {
    let ([height, width, channels], strides) = (input.size(), input.strides());
    *window == Window::POINT
        && [output.height(), output.width()] == [height, width]
        && strides.column == channels as isize
        && (height == 1 || strides.row == (width * channels) as isize)
}

/// A copy of so many rows and columns. The input starts after the `margins`, and the rest is padding.
struct Conversion<'a> {
    form: Form,
    input: Image<'a>,
    quantization: Quantization,
    margins: [usize; 2],
    size: [usize; 2],
    memory: &'a mut [u8],
}

impl WithSimd for Conversion<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        match self.form {
            Form::Bytes | Form::SmallBytes => self.copy(simd, Form::Bytes),
            Form::Pairs => self.copy(simd, Form::Pairs),
        }
    }
}

impl Conversion<'_> {
    #[inline(always)]
    fn copy<S: Simd>(self, simd: S, form: Form) {
        let Self { input, quantization, margins: [top, margin], size: [rows, width], memory, .. } = self;
        let ([height, columns, channels], strides) = (input.size(), input.strides());
        let (pieces, len) =
            if strides.column == channels as isize { (1, columns * channels) } else { (columns, channels) };
        let (pixel, zero_point) = (channels * form.input_size(), form.zero_point(quantization));
        assert!(input.dtype().is_byte() && input.is(Arrangement::Interleaved));
        assert!(top + height <= rows && margin + columns <= width);
        assert!(rows * width * pixel + Form::SLACK <= memory.len());
        pad(form, zero_point, &mut memory[..top * width * pixel]);
        for y in 0..height {
            let row = &mut memory[(top + y) * width * pixel..];
            pad(form, zero_point, &mut row[..margin * pixel]);
            for x in 0..pieces {
                let from = input
                    .first_byte()
                    .wrapping_offset(y as isize * strides.row + x as isize * strides.column);
                // SAFETY: these are adjacent elements of the input. What passes their end in the copy falls on
                // what is written later, or on the slack.
                unsafe {
                    form.convert(
                        simd,
                        from,
                        quantization.flip,
                        row.as_mut_ptr().add((margin + x) * pixel),
                        len,
                    )
                };
            }
            pad(form, zero_point, &mut row[(margin + columns) * pixel..width * pixel]);
        }
        pad(form, zero_point, &mut memory[(top + height) * width * pixel..rows * width * pixel]);
    }
}

#[inline(always)]
fn pad(form: Form, zero_point: i32, padding: &mut [u8]) {
    match form {
        _ if padding.is_empty() => {}
        Form::Bytes | Form::SmallBytes => padding.fill(zero_point as u8),
        Form::Pairs => padding.as_chunks_mut().0.fill((zero_point as i16).to_ne_bytes()),
    }
}
