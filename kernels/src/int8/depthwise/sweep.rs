//! The register tile, and its walk along a strip.
//!
//! A tile is a block of channels, which is four vectors of sums and one of bytes, for a few pixels of one or two
//! rows. Both rows multiply the same stacked words, by their own weights.

use std::hint::black_box;

use pulp::{Simd, WithSimd};

use super::strip::{StripLayout, block_at};
use crate::int8::quantization::Rounding;
use crate::simd::{Bytes, Capable, F32s, I32s, in_register, opaque};

/// What a piece has for each of its channels, repeated for one more block.
#[derive(Clone, Copy)]
pub(super) struct Tables {
    /// Where the sums start.
    pub starts: *const i32,
    /// From a sum to steps of the output. All are below 1.
    pub scales: *const f32,
    pub weights: *const i32,
    /// From a row's weights to those of the row below.
    pub pitch: usize,
    /// From a tap's weights to the next one's.
    pub tap_step: usize,
}

/// One strip of outputs.
///
/// Whoever makes one vouches that the stacks are filled as the layout says, that a block can be read after each,
/// and that the rows have `columns` pixels.
#[derive(Clone, Copy)]
pub(super) struct Strip<'a> {
    pub layout: &'a StripLayout,
    pub tables: Tables,
    pub stacked: *const i32,
    /// The stacks under the window. They lie `stack_step` apart from `first_stack` on, and wrap at `ring` words.
    /// Those of two rows start at the first.
    pub stacks: usize,
    pub first_stack: usize,
    pub stack_step: usize,
    pub ring: usize,
    /// The width of the window.
    pub taps: usize,
    pub columns: usize,
    /// The first pixel of each row of outputs.
    pub rows: [*mut u8; 2],
    /// In bytes.
    pub pixel_stride: isize,
    /// None if the outputs are the sums, as `i32`s.
    pub rounding: Option<Rounding>,
}

/// Computes the first `ROWS` rows of a strip, from quads if `DOT` and otherwise from pairs.
pub(super) struct Sweep<'a, const DOT: bool, const ROWS: usize>(pub &'a Strip<'a>);

/// Where a block of channels lies, for some pixel.
#[derive(Clone, Copy)]
struct Block {
    /// In the tables.
    channel: usize,
    len: usize,
    /// In the first stack.
    window: *const i32,
    /// From there to each vector.
    vectors: [usize; 4],
    /// In the rows, in bytes.
    output: isize,
}

impl<const DOT: bool, const ROWS: usize> WithSimd for Sweep<'_, DOT, ROWS> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        // A copy stays in registers, where stores to the output cannot change it.
        let (strip, layout) = (*self.0, *self.0.layout);
        let (mut first, mut fold) = (0, layout.fold);
        // The columns that do not fill a folded pixel make a shorter one.
        while first < strip.columns {
            fold = fold.min(strip.columns - first);
            let (pixels, len) = ((strip.columns - first) / fold, fold * layout.channels);
            let steps =
                (layout.window_step.wrapping_mul(fold), strip.pixel_stride.wrapping_mul(fold as isize));
            for at in 0..len.div_ceil(Bytes::<S>::LEN) {
                let block = strip.block::<S>(first, at * Bytes::<S>::LEN, len);
                // SAFETY: the strip is valid, and these pixels are among its own.
                unsafe {
                    match const { S::CAPABILITIES.registers / (8 * ROWS) } {
                        4 => Self::walk::<S, 4>(simd, &strip, &layout, block, pixels, steps),
                        2 => Self::walk::<S, 2>(simd, &strip, &layout, block, pixels, steps),
                        _ => Self::walk::<S, 1>(simd, &strip, &layout, block, pixels, steps),
                    }
                }
            }
            first += pixels * fold;
        }
    }
}

impl Strip<'_> {
    /// The block from `at` on, of the `len` channels of the folded pixel that starts at `column`.
    #[inline(always)]
    fn block<S: Simd>(&self, column: usize, at: usize, len: usize) -> Block {
        let StripLayout { channels, window_step, fold, .. } = *self.layout;
        let (lanes, (at, own)) = (S::F32_LANES, block_at::<S>(at, len));
        let (pixel, channel) = if at < channels { (0, at) } else { (at / channels, at % channels) };
        let mut vectors = [at, at + lanes, at + 2 * lanes, at + 3 * lanes];
        if fold > 1 && window_step != channels {
            let (mut window, mut within) = (pixel * window_step, channel);
            for (index, vector) in vectors.iter_mut().enumerate() {
                *vector = window + within;
                // A vector past the end repeats the last one, as no window follows it.
                if (index + 1) * lanes < own {
                    within += lanes;
                    if within == channels {
                        (window, within) = (window + window_step, 0);
                    }
                }
            }
        }
        let size = if self.rounding.is_some() { 1 } else { size_of::<i32>() };
        Block {
            channel,
            len: own,
            window: self.stacked.wrapping_add(column * window_step),
            vectors,
            output: column as isize * self.pixel_stride + (at * size) as isize,
        }
    }
}

impl<const DOT: bool, const ROWS: usize> Sweep<'_, DOT, ROWS> {
    /// Computes `block` for `pixels`, which lie `steps` apart in the stacks and in the output.
    ///
    /// # Safety
    /// Those pixels are among the strip's, and the CPU has dot products if `DOT`.
    #[inline(always)]
    unsafe fn walk<S: Simd, const PIXELS: usize>(
        simd: S,
        strip: &Strip<'_>,
        layout: &StripLayout,
        mut block: Block,
        mut pixels: usize,
        steps: (usize, isize),
    ) {
        while pixels > 0 {
            // SAFETY: each tile takes no more pixels than are left.
            let done = unsafe {
                if const { PIXELS > 1 } && pixels >= PIXELS {
                    Self::tile::<S, PIXELS>(simd, strip, layout, &block, steps)
                } else {
                    Self::tile::<S, 1>(simd, strip, layout, &block, steps)
                }
            };
            block.window = block.window.wrapping_add(steps.0.wrapping_mul(done));
            block.output = block.output.wrapping_add(steps.1.wrapping_mul(done as isize));
            pixels -= done;
        }
    }

    /// Returns `PIXELS`.
    ///
    /// # Safety
    /// That of [`Self::walk`], for so many pixels.
    #[inline(always)]
    #[allow(clippy::needless_range_loop, reason = "constant indices keep the sums in registers")]
    unsafe fn tile<S: Simd, const PIXELS: usize>(
        simd: S,
        strip: &Strip<'_>,
        layout: &StripLayout,
        block: &Block,
        (window_step, output_step): (usize, isize),
    ) -> usize {
        let (lanes, tables) = (S::F32_LANES, strip.tables);
        // SAFETY: the tables and the stacks have a block from each of these places on, and the CPU has dot
        // products if `DOT`.
        unsafe {
            let mut starts = [I32s::zero(simd); 4];
            for vector in 0..4 {
                starts[vector] = I32s::read(simd, tables.starts.add(block.channel + vector * lanes));
            }
            let mut sums = [[starts; PIXELS]; ROWS];
            let (mut weights, mut stack) = (
                tables.weights.add(block.channel),
                block.window.add(if ROWS == 1 { strip.first_stack } else { 0 }),
            );
            let (mut tap, mut taps_left, mut stacks_left) = (stack, strip.taps as isize, strip.stacks);
            loop {
                // The compiler would otherwise keep an offset for each pixel and vector, most of them in memory.
                let mut places = [tap; PIXELS];
                for pixel in 1..PIXELS {
                    let place = places[pixel - 1].add(window_step);
                    places[pixel] = if PIXELS > 2 { in_register(place) } else { place };
                }
                for vector in 0..4 {
                    let mut factors = [I32s::zero(simd); ROWS];
                    for row in 0..ROWS {
                        factors[row] = I32s::read(simd, weights.add(row * tables.pitch + vector * lanes));
                    }
                    for pixel in 0..PIXELS {
                        let words = I32s::read(simd, places[pixel].add(block.vectors[vector]));
                        for row in 0..ROWS {
                            let sum = &mut sums[row][pixel][vector];
                            *sum = if const { DOT } {
                                sum.add_byte_products(
                                    Bytes::from_words(words),
                                    Bytes::from_words(factors[row]),
                                )
                            } else {
                                sum.add_pair_products(words, factors[row]).pinned()
                            };
                        }
                    }
                }
                weights = weights.wrapping_add(tables.tap_step);
                tap = tap.wrapping_offset(opaque(layout.tap_step as isize));
                taps_left = opaque(taps_left - 1);
                if taps_left == 0 {
                    stacks_left -= 1;
                    if stacks_left == 0 {
                        break;
                    }
                    stack = stack.add(strip.stack_step);
                    if ROWS == 1 && stack == block.window.wrapping_add(strip.ring) {
                        stack = block.window;
                    }
                    (tap, taps_left) = (stack, strip.taps as isize);
                }
            }
            let place = |row: usize, pixel: usize| {
                strip.rows[row].offset(block.output + pixel as isize * output_step)
            };
            if let Some(rounding) = strip.rounding {
                let mut scales = [F32s::splat(simd, 0.0); 4];
                for vector in 0..4 {
                    scales[vector] = F32s::read(simd, tables.scales.add(block.channel + vector * lanes));
                }
                for row in 0..ROWS {
                    for pixel in 0..PIXELS {
                        let mut values = scales;
                        for vector in 0..4 {
                            values[vector] = sums[row][pixel][vector].to_f32() * scales[vector];
                        }
                        rounding.bytes_of_small(values).write_partial(place(row, pixel), block.len);
                    }
                }
            } else {
                // The masks of this rarer case would otherwise be made ahead, for every block.
                let len = black_box(block.len);
                for row in 0..ROWS {
                    for pixel in 0..PIXELS {
                        write_sums(sums[row][pixel], place(row, pixel).cast(), len);
                    }
                }
            }
        }
        PIXELS
    }
}

/// # Safety
/// `to` is writable for `len` sums.
#[inline(always)]
unsafe fn write_sums<S: Simd>(sums: [I32s<S>; 4], to: *mut i32, len: usize) {
    let lanes = S::F32_LANES;
    for (index, vector) in sums.into_iter().enumerate() {
        // SAFETY: each write ends at `len` or before.
        unsafe {
            match len.saturating_sub(index * lanes) {
                0 => {}
                left if left < lanes => vector.write_partial(to.add(index * lanes), left),
                _ => vector.write(to.add(index * lanes)),
            }
        }
    }
}
