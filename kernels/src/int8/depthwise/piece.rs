//! The loop over the strips of a piece.

use pulp::{Simd, WithSimd};

use super::stack::Stack;
use super::strip::StripLayout;
use super::sweep::{Strip, Sweep, Tables};
use super::weights::{DepthwiseKernel, MAX_BLOCK};
use crate::base::{Axis, Image, ImageMut, Window};
use crate::int8::Quantization;
use crate::int8::quantization::Rounding;
use crate::simd::{DotKernel, Kernel, dot_products_take_signed_inputs};

/// A block of the output whose weights stay in the nearest cache.
///
/// Whoever makes one vouches that both images are interleaved and have the channels of the tables, that the
/// output is not empty and suits the rounding, and that the CPU runs the kernel.
pub(super) struct Piece<'a> {
    pub kernel: DepthwiseKernel,
    pub input: Image<'a>,
    pub quantization: Quantization,
    /// As seen from the piece's first output.
    pub window: Window,
    pub tables: Tables,
    /// Whether the piece has all of the layer's channels, so that the tables start again after its last.
    pub has_whole_pixels: bool,
    /// An equal share for each stack, which holds a window's taps and one more block at least.
    pub stacked: &'a mut [i32],
    pub output: ImageMut<'a>,
    pub rounding: Option<Rounding>,
}

/// The bits that turn a `u8` into an operand of `kernel`.
#[inline(always)]
pub(super) fn operand_flip(kernel: DepthwiseKernel) -> u8 {
    if kernel == DepthwiseKernel::Quads && dot_products_take_signed_inputs() { 0x80 } else { 0 }
}

impl WithSimd for Piece<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        if const { !S::IS_SCALAR } && self.kernel == DepthwiseKernel::Quads {
            self.strips::<S, true>(simd);
        } else {
            self.strips::<S, false>(simd);
        }
    }
}

impl Piece<'_> {
    #[inline(always)]
    fn strips<S: Simd, const DOT: bool>(self, simd: S) {
        let Self { kernel, input, quantization, window, tables, output, rounding, .. } = self;
        let ([height, width, channels], size) = (output.size(), output.dtype().size() as isize);
        let (from, to, depth) = (input.strides(), output.strides(), kernel.rows());
        let stacks = window.y.size.div_ceil(depth);
        let stack_step = self.stacked.len() / stacks;
        let is_dense = self.has_whole_pixels && [from.column, to.column] == [channels as isize; 2];
        let layout = &StripLayout::new::<S>(window.x, [width, channels], is_dense, stack_step - MAX_BLOCK);
        let (padding, stacked) = (&[quantization.stored_zero_point(); MAX_BLOCK], self.stacked.as_mut_ptr());
        let flip = quantization.flip ^ operand_flip(kernel);
        // Windows this many rows apart differ by one tap, and share their stacks if those have a row to spare.
        let shares = tables.tap_step > tables.pitch && window.y.dilation.is_multiple_of(window.y.stride);
        let apart = if shares { window.y.dilation / window.y.stride } else { height };

        for y in (0..height).step_by(2 * apart).flat_map(|top| top..height.min(top + apart)) {
            let has_partner = y + apart < height;
            let input_row = |tap: usize| {
                let row =
                    (tap < window.y.size + usize::from(has_partner)).then(|| window.y.position(y, tap))?;
                let is_inside = (0..input.height() as isize).contains(&row);
                is_inside.then(|| input.first_byte().wrapping_offset(row.wrapping_mul(from.row)).cast_const())
            };
            let mut x = 0;
            while x < width {
                let columns = layout.columns.min(width - x);
                for stack in 0..stacks {
                    let top = stack * depth;
                    let stack = Stack::<DOT> {
                        layout,
                        rows: [input_row(top), input_row(top + 1), input_row(top + 2), input_row(top + 3)],
                        width: input.width(),
                        pixel_stride: from.column,
                        axis: Axis { start: window.x.position(x, 0), ..window.x },
                        outputs: columns,
                        padding,
                        flip,
                        to: stacked.wrapping_add(stack * stack_step),
                    };
                    (&stack).call(simd);
                }
                let first = output
                    .first_byte()
                    .wrapping_offset((y as isize * to.row + x as isize * to.column) * size);
                let rows = [first, first.wrapping_offset(to.row.wrapping_mul(apart as isize * size))];
                let (taps, pixel_stride) = (window.x.size, to.column.wrapping_mul(size));
                let strip = Strip {
                    layout,
                    tables,
                    stacked,
                    stacks,
                    stack_step,
                    taps,
                    columns,
                    rows,
                    pixel_stride,
                    rounding,
                };
                // SAFETY: the CPU runs the kernel.
                unsafe {
                    if has_partner {
                        Sweep::<DOT, 2>(&strip).call_with::<S, DOT>(simd);
                    } else {
                        Sweep::<DOT, 1>(&strip).call_with::<S, DOT>(simd);
                    }
                }
                x += columns;
            }
        }
    }
}
