//! The loop over the strips of a piece.

use std::ops::Range;

use pulp::{Simd, WithSimd};

use super::stack::Stack;
use super::strip::StripLayout;
use super::sweep::{Strip, Sweep, Tables};
use super::weights::{DepthwiseKernel, MAX_BLOCK};
use crate::base::{Image, ImageMut, Window, parts};
use crate::int8::Quantization;
use crate::int8::quantization::Rounding;
use crate::simd::{DotKernel, Kernel, dot_products_take_signed_inputs};

/// A block of the output whose weights stay in the nearest cache.
///
/// Whoever makes one vouches that both images are interleaved and have the channels of the tables, that the
/// output is not empty and suits the rounding, and that the CPU runs the kernel.
pub(super) struct Piece<'a> {
    pub kernel: DepthwiseKernel,
    /// The most stacks under a window.
    pub stacks: usize,
    /// Whether the window moves down by two rows, and later rows of outputs find their first stacks made.
    pub is_ring: bool,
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
        let Self { kernel, stacks, is_ring, input, quantization, window, tables, output, rounding, .. } =
            self;
        let ([height, width, channels], size) = (output.size(), output.dtype().size() as isize);
        let (from, to, depth) = (input.strides(), output.strides(), if DOT { 4 } else { 2 });
        let stack_step = self.stacked.len() / stacks;
        let is_dense = self.has_whole_pixels && [from.column, to.column] == [channels as isize; 2];
        let layout = &StripLayout::new::<S>(window.x, [width, channels], is_dense, stack_step - MAX_BLOCK);
        let (padding, stacked) = (&[quantization.stored_zero_point(); MAX_BLOCK], self.stacked.as_mut_ptr());
        let (flip, ring) = (quantization.flip ^ operand_flip(kernel), stacks * stack_step);
        // Windows this many rows apart differ by one tap, and share their stacks if those have a row to spare.
        let shares = tables.tap_step > tables.pitch && window.y.dilation.is_multiple_of(window.y.stride);
        let apart = if shares { window.y.dilation / window.y.stride } else { height };

        for Range { start: x, end } in parts(width, layout.columns) {
            let mut filled = 0;
            for y in (0..height).step_by(2 * apart).flat_map(|top| top..height.min(top + apart)) {
                let has_partner = y + apart < height;
                // The stacks of a ring count from the first window, and the others from this one.
                let (origin, top) = if is_ring { (0, 2 * y) } else { (y, 0) };
                let bottom = top + window.y.size + usize::from(has_partner);
                let needed = top / depth..bottom.div_ceil(depth);
                let input_row = |tap: usize| {
                    let row = (is_ring || tap < bottom).then(|| window.y.position(origin, tap))?;
                    let first = input.first_byte().wrapping_offset(row.wrapping_mul(from.row));
                    (0..input.height() as isize).contains(&row).then_some(first.cast_const())
                };
                for stack in filled..needed.end {
                    let top = stack * depth;
                    let stack = Stack::<DOT> {
                        layout,
                        rows: [input_row(top), input_row(top + 1), input_row(top + 2), input_row(top + 3)],
                        width: input.width(),
                        pixel_stride: from.column,
                        axis: window.from(y, x).x,
                        outputs: end - x,
                        padding,
                        flip,
                        to: stacked.wrapping_add(stack % stacks * stack_step),
                    };
                    (&stack).call(simd);
                }
                filled = if is_ring { needed.end } else { 0 };
                let first = output
                    .first_byte()
                    .wrapping_offset((y as isize * to.row + x as isize * to.column) * size);
                let weights = tables.weights.wrapping_add(top % depth / 2 * tables.pitch);
                let strip = Strip {
                    layout,
                    tables: Tables { weights, ..tables },
                    stacked,
                    stacks: needed.len(),
                    first_stack: needed.start % stacks * stack_step,
                    stack_step,
                    ring,
                    taps: window.x.size,
                    columns: end - x,
                    rows: [first, first.wrapping_offset(to.row.wrapping_mul(apart as isize * size))],
                    pixel_stride: to.column.wrapping_mul(size),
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
            }
        }
    }
}
