//! Stacking rows of the input: a word gets one channel of one column, from four rows or from two.

use pulp::{Simd, WithSimd};

use super::strip::{StripLayout, block_at};
use super::weights::MAX_BLOCK;
use crate::base::Axis;
use crate::simd::{Bytes, I32s};

/// One stack of a strip, of quads if `DOT` and otherwise of pairs.
///
/// Whoever makes one vouches that each row has `width` pixels of the layout's channels, and that `to` has room
/// for the strip and one more block.
pub(super) struct Stack<'a, const DOT: bool> {
    pub layout: &'a StripLayout,
    /// The first pixel of each row, or none for a row of padding.
    pub rows: [Option<*const u8>; 4],
    pub width: usize,
    pub pixel_stride: isize,
    /// As seen from the strip's first output.
    pub axis: Axis,
    pub outputs: usize,
    /// The input's zero point as it is stored, repeated.
    pub padding: &'a [u8; MAX_BLOCK],
    /// The bits that turn a stored byte into an operand.
    pub flip: u8,
    pub to: *mut i32,
}

impl<const DOT: bool> WithSimd for &Stack<'_, DOT> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Stack { layout, axis, outputs, .. } = *self;
        let (copies, step, len) =
            if layout.by_tap { (axis.size, axis.stride, outputs) } else { (1, 1, axis.span(outputs)) };
        for tap in 0..copies {
            let columns = Axis { size: len, stride: 1, dilation: step, start: axis.position(0, tap) };
            // SAFETY: the layout has `len` pixels for each copy.
            unsafe { self.copy(simd, columns, self.to.add(tap * layout.tap_step)) };
        }
    }
}

impl<const DOT: bool> Stack<'_, DOT> {
    /// Stacks the pixels under the taps of `columns`, and may spoil a block after them.
    ///
    /// # Safety
    /// `to` has room for that.
    #[inline(always)]
    unsafe fn copy<S: Simd>(&self, simd: S, columns: Axis, to: *mut i32) {
        let StripLayout { channels, pitch, fold, .. } = *self.layout;
        let (present, block) = (columns.taps(0, self.width), Bytes::<S>::LEN);
        let first = columns.position(0, present.start).wrapping_mul(self.pixel_stride);
        // SAFETY: the taps that are present lie in the rows, and each block lies in its run.
        unsafe {
            self.pad(simd, to, present.start * pitch);
            let inside = to.add(present.start * pitch);
            if fold > 1 {
                let len = present.len() * channels;
                self.blocks(simd, [first, block as isize], len / block, block, (inside, block));
                if !len.is_multiple_of(block) {
                    let (at, rest) = block_at::<S>(len - len % block, len);
                    self.blocks(simd, [first + at as isize, 0], 1, rest, (inside.add(at), 0));
                }
            } else {
                let step = self.pixel_stride.wrapping_mul(columns.dilation as isize);
                for at in 0..channels.div_ceil(block) {
                    let (at, len) = block_at::<S>(at * block, channels);
                    self.blocks(
                        simd,
                        [first.wrapping_add(at as isize), step],
                        present.len(),
                        len,
                        (inside.add(at), pitch),
                    );
                }
            }
            self.pad(simd, to.add(present.end * pitch), (columns.size - present.end) * pitch);
        }
    }

    /// Writes `len` words of padding, rounded up to whole vectors.
    ///
    /// # Safety
    /// `to` has room for those.
    #[inline(always)]
    unsafe fn pad<S: Simd>(&self, simd: S, to: *mut i32, len: usize) {
        let operand = self.padding[0] ^ self.flip;
        let word = if DOT { i32::from_ne_bytes([operand; 4]) } else { i32::from(operand) * 0x1_0001 };
        for vector in 0..len.div_ceil(S::F32_LANES) {
            // SAFETY: the caller has room.
            unsafe { I32s::splat(simd, word).write(to.add(vector * S::F32_LANES)) };
        }
    }

    /// Stacks `count` blocks of `len` bytes, which lie from `first` on and `step` apart in each row.
    ///
    /// # Safety
    /// Those are readable, and `to` has room for a whole block at each of its steps.
    #[inline(always)]
    unsafe fn blocks<S: Simd>(
        &self,
        simd: S,
        [first, step]: [isize; 2],
        count: usize,
        len: usize,
        (to, to_step): (*mut i32, usize),
    ) {
        let mut rows = [(self.padding.as_ptr(), 0); 4];
        for (cursor, row) in rows.iter_mut().zip(self.rows) {
            if let Some(row) = row {
                *cursor = (row.wrapping_offset(first), step);
            }
        }
        // SAFETY: the caller names blocks of the rows and of the stack, and the padding is a whole block.
        unsafe {
            // A masked load takes a turn of the units that shuffle.
            if len == Bytes::<S>::LEN {
                self.interleave(
                    simd,
                    rows,
                    count,
                    (to, to_step),
                    #[inline(always)]
                    |from| Bytes::read(simd, from),
                );
            } else {
                self.interleave(
                    simd,
                    rows,
                    count,
                    (to, to_step),
                    #[inline(always)]
                    |from| Bytes::read_partial(simd, from, len),
                );
            }
        }
    }

    /// # Safety
    /// That of [`Self::blocks`], whose bytes `read` loads.
    #[inline(always)]
    unsafe fn interleave<S: Simd>(
        &self,
        simd: S,
        mut rows: [(*const u8, isize); 4],
        count: usize,
        (mut to, to_step): (*mut i32, usize),
        read: impl Fn(*const u8) -> Bytes<S>,
    ) {
        let flip = Bytes::splat(simd, self.flip);
        for _ in 0..count {
            let [a, b] = [read(rows[0].0).xor(flip), read(rows[1].0).xor(flip)];
            let words = if const { DOT } {
                Bytes::quads([a, b, read(rows[2].0).xor(flip), read(rows[3].0).xor(flip)])
            } else {
                Bytes::pairs([a, b])
            };
            for (index, vector) in words.into_iter().enumerate() {
                // SAFETY: the caller has room for a block at each step.
                unsafe { vector.write(to.add(index * S::F32_LANES)) };
            }
            for (from, step) in &mut rows {
                *from = from.wrapping_offset(*step);
            }
            to = to.wrapping_add(to_step);
        }
    }
}
