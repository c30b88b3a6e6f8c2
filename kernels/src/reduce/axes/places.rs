//! Finding where each line has its extreme.
//!
//! A row is searched only in the stretch that holds its extreme. Columns carry an index beside their
//! best value, and run backwards if the last of equals is to win.

use pulp::{Simd, WithSimd};

use super::group::Group;
use crate::base::tuning::reduce::SEARCHED_STRETCH;
use crate::base::{DType, parts};
use crate::simd::{F32s, Kernel, Target, Vector, opaque};

/// The kernels count in `f32`, which is exact this far.
pub(super) const LONGEST_PIECE: usize = 1 << 24;

/// Which element of a line wins.
#[derive(Clone, Copy)]
pub(super) struct Contest {
    pub smallest: bool,
    pub last: bool,
}

impl Contest {
    /// Whether the `later` of two scores beats the `earlier`.
    #[inline(always)]
    pub fn prefers(self, later: f32, earlier: f32) -> bool {
        let beats = |a: f32, b: f32| a > b || a.is_nan() && !b.is_nan();
        if self.last { !beats(earlier, later) } else { beats(later, earlier) }
    }

    /// Writes each line's best score and its place. A score is a value, negated if the smallest wins.
    /// Panics unless the lines are `f32`, and have a score and a place each.
    pub fn find(self, target: Target, group: &Group, scores: &mut [f32], places: &mut [u32]) {
        Find(self, &group.flattened(), scores, places).dispatch(target);
    }
}

struct Find<'a>(Contest, &'a Group, &'a mut [f32], &'a mut [u32]);

impl WithSimd for Find<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let (contest, group, scores, places) = (self.0, *self.1, self.2, self.3);
        let [planes, lines, len] = group.size();
        assert!(group.dtype() == DType::F32 && len <= LONGEST_PIECE);
        let search =
            Search { contest, sign: F32s::splat(simd, if contest.smallest { -0.0 } else { 0.0 }), len };
        for plane in 0..planes {
            let (scores, places) =
                (&mut scores[plane * lines..][..lines], &mut places[plane * lines..][..lines]);
            let mut line = 0;
            while line < lines {
                let (first, step) = (group.start::<f32>(plane, line), group.step());
                let (scores, places) = (&mut scores[line..], &mut places[line..]);
                // SAFETY: the plane has a line from `first` on for each score.
                line += unsafe {
                    if group.in_rows() {
                        (scores[0], places[0]) = search.row(first);
                        1
                    } else if const { !S::IS_SCALAR } && scores.len() >= 4 * S::F32_LANES {
                        search.columns::<4>(first, step, scores, places)
                    } else {
                        search.columns::<1>(first, step, scores, places)
                    }
                };
            }
        }
    }
}

#[derive(Clone, Copy)]
struct Search<S: Simd> {
    contest: Contest,
    /// The bits that turn a value into its score.
    sign: F32s<S>,
    len: usize,
}

impl<S: Simd> Search<S> {
    /// # Safety
    /// The length is not zero, and that many elements are readable from `first` on.
    #[inline(always)]
    unsafe fn row(self, first: *const f32) -> (f32, u32) {
        debug_assert!(self.len > 0);
        let (mut best, mut winner) = (f32::NEG_INFINITY, 0..self.len.min(SEARCHED_STRETCH));
        // SAFETY: each stretch lies within the row.
        unsafe {
            for stretch in parts(self.len, SEARCHED_STRETCH) {
                let score = self.best_score(first.add(stretch.start), stretch.len());
                if self.contest.prefers(score, best) {
                    (best, winner) = (score, stretch);
                }
            }
            (best, winner.start as u32 + self.place_of(best, first.add(winner.start), winner.len()))
        }
    }

    /// # Safety
    /// `len` is not zero, and that many elements are readable from `first` on.
    #[inline(always)]
    unsafe fn best_score(self, first: *const f32, len: usize) -> f32 {
        let (simd, lanes, mut at) = (self.sign.simd, S::F32_LANES, 0);
        let mut best = F32s::splat(simd, f32::NEG_INFINITY);
        let worst = best.xor_bits(self.sign);
        // SAFETY: every read is below `len`.
        unsafe {
            while const { !S::IS_SCALAR } && at + 4 * lanes <= len {
                let mut scores = [best; 4];
                for (index, score) in scores.iter_mut().enumerate() {
                    *score = F32s::read(simd, first.add(at + index * lanes)).xor_bits(self.sign);
                }
                best = best.maximum(scores[0].maximum(scores[1]).maximum(scores[2].maximum(scores[3])));
                at = opaque((at + 4 * lanes) as isize) as usize;
            }
            while at < len {
                best = best.maximum(worst.read_over(first.add(at), lanes.min(len - at)).xor_bits(self.sign));
                at += lanes;
            }
        }
        let best = best.fold(
            #[inline(always)]
            |a, b| a.maximum(b),
        );
        best.first_lane()
    }

    /// The place of the first or the last element that has the score `best`, which none beats.
    ///
    /// # Safety
    /// That of [`Self::best_score`].
    #[inline(always)]
    unsafe fn place_of(self, best: f32, first: *const f32, len: usize) -> u32 {
        let (simd, lanes, mut at) = (self.sign.simd, S::F32_LANES, 0);
        // The highest rank wins, so places count downwards if the first is to win.
        let direction = if self.contest.last { 1.0 } else { -1.0 };
        let (best, none) = (F32s::splat(simd, best), F32s::splat(simd, f32::NEG_INFINITY));
        let (mut ranks, mut found) = (F32s::lane_numbers(simd) * direction, none);
        // SAFETY: every read is below `len`.
        unsafe {
            while at + lanes <= len {
                let scores = F32s::read(simd, first.add(at)).xor_bits(self.sign);
                found = F32s::select(best.beats(scores), found, found.at_least(ranks));
                ranks = ranks + direction * lanes as f32;
                at = opaque((at + lanes) as isize) as usize;
            }
            if at < len {
                let scores = F32s::read_partial(simd, first.add(at), len - at).xor_bits(self.sign);
                let ranks = F32s::select(ranks.abs().less(len as f32), ranks, none);
                found = F32s::select(best.beats(scores), found, found.at_least(ranks));
            }
        }
        let rank = found.fold(
            #[inline(always)]
            |a, b| a.at_least(b),
        );
        rank.first_lane().abs() as u32
    }

    /// Searches the columns of `REGISTERS`, and returns their number. A single register may hold fewer.
    ///
    /// # Safety
    /// A column is readable from `first` on for each score, and those fill the registers if they are several.
    #[inline(always)]
    unsafe fn columns<const REGISTERS: usize>(
        self,
        first: *const f32,
        step: isize,
        scores: &mut [f32],
        places: &mut [u32],
    ) -> usize {
        let (simd, lanes) = (self.sign.simd, S::F32_LANES);
        let width = if REGISTERS == 1 { lanes.min(scores.len()) } else { REGISTERS * lanes };
        debug_assert!(0 < width && width <= scores.len());
        let (start, direction) = if self.contest.last { (self.len as isize - 1, -1) } else { (0, 1) };
        // Places are integers in the bits of a vector.
        let mut place = F32s::splat(simd, f32::from_bits(start as u32));
        let (mut best, mut found) = ([F32s::splat(simd, f32::NEG_INFINITY); REGISTERS], [place; REGISTERS]);
        let mut row = first.wrapping_offset(start * step);
        for _ in 0..self.len {
            for i in 0..REGISTERS {
                // SAFETY: these are elements of the columns.
                let values = unsafe {
                    match REGISTERS {
                        1 => F32s::read_partial(simd, row, width),
                        _ => F32s::read(simd, row.add(i * lanes)),
                    }
                };
                let score = values.xor_bits(self.sign);
                let wins = score.beats(best[i]);
                (best[i], found[i]) =
                    (F32s::select(wins, score, best[i]), F32s::select(wins, place, found[i]));
            }
            place = place.add_bits(f32::from_bits(direction as u32));
            row = row.wrapping_offset(opaque(direction * step));
        }
        let places: &mut [f32] = bytemuck::cast_slice_mut(&mut places[..width]);
        for i in 0..REGISTERS {
            best[i].store_partial(&mut scores[i * lanes..width]);
            found[i].store_partial(&mut places[i * lanes..]);
        }
        width
    }
}
