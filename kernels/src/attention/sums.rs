//! The running sums of a panel.
//!
//! After each span of keys they move into `f64`, so that their error does not grow with the length.

use pulp::{Simd, WithSimd};

use super::softmax::Running;
use super::weight::weight;
use super::{Line, registers};
use crate::base::Scratch;
use crate::base::order::attention::{FEW_QUERIES, PANEL, SPAN, STRIP};
use crate::simd::{F32s, Kernel, Target};

type WideLine = [f64; STRIP];

const MOST_GROUPS: usize = if FEW_QUERIES > PANEL / STRIP { FEW_QUERIES } else { PANEL / STRIP };

pub(super) struct Sums<'a> {
    /// For each group.
    pub running: &'a mut [Running],
    /// The sums of the weighted values, group after group. A kernel sets them in its first block.
    pub lines: &'a mut [Line],
    /// For each group, the largest score when its sums last moved.
    earlier_largest: &'a mut [Line],
    /// For each group, the total and then the lines of the earlier spans.
    earlier: &'a mut [WideLine],
    has_earlier: bool,
}

impl<'a> Sums<'a> {
    /// The scratch for `lines` in all groups together. Saturates.
    pub fn bytes(lines: usize, keys: usize) -> usize {
        let earlier = if keys > SPAN { lines.saturating_add(MOST_GROUPS) } else { 0 };
        (Scratch::bytes_for::<Running>(MOST_GROUPS) + Scratch::bytes_for::<Line>(MOST_GROUPS))
            .saturating_add(Scratch::bytes_for::<Line>(lines))
            .saturating_add(Scratch::bytes_for::<WideLine>(earlier))
    }

    /// For `groups` of `lines` each.
    #[inline]
    pub fn new(groups: usize, lines: usize, keys: usize, mut scratch: Scratch<'a>) -> Self {
        let running = scratch.take(groups);
        running.fill(Running::START);
        Self {
            running,
            lines: scratch.take(groups * lines),
            earlier_largest: scratch.take(groups),
            earlier: scratch.take(if keys > SPAN { groups * (lines + 1) } else { 0 }),
            has_earlier: false,
        }
    }

    /// Comes before the block that starts at `key`.
    #[inline]
    pub fn begin_block(&mut self, target: Target, key: usize) {
        if key > 0 && key.is_multiple_of(SPAN) {
            EndSpan { sums: self, is_last: false }.dispatch(target);
        }
    }

    /// Makes the totals and the lines those of all keys.
    #[inline]
    pub fn finish(&mut self, target: Target) {
        if self.has_earlier {
            EndSpan { sums: self, is_last: true }.dispatch(target);
        }
    }
}

/// Adds the sums to the earlier ones. They then start again from zero, or after the last span hold the whole.
struct EndSpan<'a, 'b> {
    sums: &'a mut Sums<'b>,
    is_last: bool,
}

impl WithSimd for EndSpan<'_, '_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Sums { running, lines, earlier_largest, earlier, has_earlier } = self.sums;
        if !std::mem::replace(has_earlier, true) {
            earlier_largest.fill(Running::START.largest);
            earlier.fill([0.0; STRIP]);
        }
        let count = lines.len() / running.len();
        for (group, running) in running.iter_mut().enumerate() {
            let before = std::mem::replace(&mut earlier_largest[group], running.largest);
            let mut factor = [0.0; STRIP];
            for at in registers::<S>() {
                let difference = F32s::load(simd, &before[at..]) - F32s::load(simd, &running.largest[at..]);
                weight(difference).store(&mut factor[at..]);
            }
            for (index, earlier) in
                earlier[group * (count + 1)..(group + 1) * (count + 1)].iter_mut().enumerate()
            {
                let line =
                    if index == 0 { &mut running.total } else { &mut lines[group * count + index - 1] };
                let (mut whole, mut next) = (*earlier, [0.0; STRIP]);
                for lane in 0..STRIP {
                    whole[lane] = whole[lane] * f64::from(factor[lane]) + f64::from(line[lane]);
                    next[lane] = if self.is_last { whole[lane] as f32 } else { 0.0 };
                }
                (*earlier, *line) = (whole, next);
            }
        }
    }
}
