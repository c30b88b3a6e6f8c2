//! How a run of output columns and its stacks lie in memory.

use pulp::Simd;

use crate::base::Axis;
use crate::base::tuning::int8_depthwise::{BUSY_LANES_PER_IDLE, FEWEST_COLUMNS};
use crate::simd::{Bytes, Capable};

/// The layout that all strips of a piece share. Distances are in words of the stacks.
#[derive(Clone, Copy, Debug)]
pub(super) struct StripLayout {
    pub channels: usize,
    /// The most output columns in a strip.
    pub columns: usize,
    /// The pixels that count as one, so that their channels fill whole vectors. If there are several,
    /// no gaps lie between the pixels of the input, of the stacks or of the output.
    pub fold: usize,
    /// Whether each tap has its own copy of its inputs, since the windows read little of what they span.
    pub by_tap: bool,
    /// From a stacked pixel to the next.
    pub pitch: usize,
    /// From a tap to the next.
    pub tap_step: usize,
    /// From a window to the next.
    pub window_step: usize,
}

impl StripLayout {
    /// For `width` outputs of `channels`, and stacks of `capacity` words, which hold a window's taps at least.
    /// `is_dense` says that the input and the output have whole pixels without gaps.
    #[inline(always)]
    pub fn new<S: Simd>(axis: Axis, [width, channels]: [usize; 2], is_dense: bool, capacity: usize) -> Self {
        let block = Bytes::<S>::LEN;
        // The most columns whose span fits, unless copying by tap is less work.
        let spanned = |pitch: usize| {
            let columns = ((capacity / pitch).checked_sub(axis.extent())? / axis.stride + 1).min(width);
            (axis.span(columns) <= axis.size * columns).then_some(columns)
        };
        // With a stride, neighbouring windows lie apart, so no vector of words may span two.
        let can_fold = is_dense && (axis.stride == 1 || channels.is_multiple_of(S::F32_LANES));
        let fold = if can_fold { pixels_to_fill(channels, block) } else { 1 };
        // A strip needs several folded pixels, to repay setting up each of their blocks.
        let most_folded = |columns: usize| if columns < width { columns / FEWEST_COLUMNS } else { columns };
        let (fold, pitch) = match spanned(channels).map(most_folded) {
            Some(most) if fold > 1 && most > 1 => (fold.min(most), channels),
            _ => (1, channels.next_multiple_of(block)),
        };
        let (by_tap, most) =
            spanned(pitch).map_or_else(|| (true, capacity / pitch / axis.size), |most| (false, most));
        // Whole tiles, if there is room for them.
        let grain = [4 * fold, 2 * fold].into_iter().find(|&grain| grain <= most).unwrap_or(fold);
        let columns = if most >= width { width } else { most - most % grain };
        let [tap_step, window_step] = if by_tap { [columns, 1] } else { [axis.dilation, axis.stride] };
        Self {
            channels,
            columns,
            fold,
            by_tap,
            pitch,
            tap_step: tap_step.wrapping_mul(pitch),
            window_step: window_step.wrapping_mul(pitch),
        }
    }
}

/// The fewest pixels that leave few lanes idle. Four that leave none are better than three, as they stay aligned.
#[inline(always)]
fn pixels_to_fill(channels: usize, block: usize) -> usize {
    let idle = |pixels: usize| (pixels * channels).next_multiple_of(block) - pixels * channels;
    let is_full = |pixels: usize| idle(pixels) * BUSY_LANES_PER_IDLE <= pixels * channels;
    let fewest = (1..block).find(|&pixels| is_full(pixels)).unwrap_or(block);
    if fewest == 3 && idle(4) == 0 { 4 } else { fewest }
}

/// The start and the length of the vector that covers a run of `len` bytes from `at` on. Where masks are dear,
/// the last one overlaps the one before.
#[inline(always)]
pub(super) fn block_at<S: Simd>(at: usize, len: usize) -> (usize, usize) {
    let block = Bytes::<S>::LEN;
    if !S::CAPABILITIES.cheap_masks && len >= block {
        (at.min(len - block), block)
    } else {
        (at, block.min(len - at))
    }
}
