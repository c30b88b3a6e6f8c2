//! Turning the scores of one group into weights.

use pulp::{Simd, WithSimd};

use super::weight::weight;
use super::{Line, registers};
use crate::base::order::attention::STRIP;
use crate::math::tanh;
use crate::simd::{Capable, F32s, Kernel, Pair, Target, Vector};

/// Scores are taken four lines at a time, and each place in such a chunk has a sum of its own.
pub(super) const CHUNK: usize = 4 * STRIP;

type Four<S> = Pair<Pair<F32s<S>>>;

/// What turns sums into results. The largest weight is 1, so a total below that is of no key at all, and
/// its sums are zero.
#[inline(always)]
pub(super) fn reciprocal<S: Simd>(total: F32s<S>) -> F32s<S> {
    F32s::splat(total.simd, 1.0) / total.at_least(1.0)
}

/// What a group knows of the blocks so far.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Running {
    /// Never -inf, so that subtracting it from a hidden score gives no NaN.
    pub largest: Line,
    /// The sum of the weights.
    pub total: Line,
    /// What the last block has done to the weights before it.
    pub factor: Line,
}

// SAFETY: the fields are arrays of `f32`, with no padding between them.
unsafe impl bytemuck::Zeroable for Running {}
// SAFETY: as above.
unsafe impl bytemuck::Pod for Running {}

impl Running {
    pub const START: Self = Self { largest: [f32::MIN; STRIP], total: [0.0; STRIP], factor: [0.0; STRIP] };
}

/// The whole chunks that hold the first `len` scores, with hidden ones after those.
#[inline(always)]
fn padded<S: Simd>(simd: S, scores: &mut [Line], len: usize) -> &mut [[f32; CHUNK]] {
    let chunks = &mut scores.as_flattened_mut().as_chunks_mut().0[..len.div_ceil(CHUNK)];
    if let Some(last) = chunks.get_mut(len / CHUNK) {
        let hidden = F32s::splat(simd, f32::NEG_INFINITY);
        for register in 0..CHUNK / S::F32_LANES {
            let at = register * S::F32_LANES;
            let kept = (len % CHUNK).saturating_sub(at).min(S::F32_LANES);
            F32s::load(simd, &last[at..]).splice(kept, hidden).store(&mut last[at..]);
        }
    }
    chunks
}

#[inline(always)]
fn load<V: Vector>(simd: V::Simd, from: &[f32]) -> V {
    // SAFETY: the slice has just been cut to one vector.
    unsafe { V::read(simd, from[..V::LANES].as_ptr()) }
}

#[inline(always)]
fn store<V: Vector>(vector: V, to: &mut [f32]) {
    // SAFETY: the slice has just been cut to one vector.
    unsafe { vector.write(to[..V::LANES].as_mut_ptr()) }
}

/// The register at `at` in each line of a chunk.
#[inline(always)]
fn across_lines<S: Simd>(simd: S, chunk: &[f32; CHUNK], at: usize) -> [F32s<S>; 4] {
    let (a, b) = (F32s::load(simd, &chunk[at..]), F32s::load(simd, &chunk[STRIP + at..]));
    [a, b, F32s::load(simd, &chunk[2 * STRIP + at..]), F32s::load(simd, &chunk[3 * STRIP + at..])]
}

/// Replaces the first `len` scores with `cap * tanh(score / cap)`.
pub(super) fn soften(target: Target, scores: &mut [Line], len: usize, cap: f32) {
    struct Soften<'a>(&'a mut [Line], usize, f32);

    impl WithSimd for Soften<'_> {
        type Output = ();

        #[inline(always)]
        fn with_simd<S: Simd>(self, simd: S) {
            let Self(scores, len, cap) = self;
            for four in padded(simd, scores, len).as_flattened_mut().chunks_exact_mut(Four::<S>::LANES) {
                store(tanh(load::<Four<S>>(simd, four) * (1.0 / cap)) * cap, four);
            }
        }
    }
    Soften(scores, len, cap).dispatch(target);
}

/// Replaces the first `len` scores with their weights, and brings `running` up to date.
pub(super) struct Weigh<'a> {
    pub scores: &'a mut [Line],
    pub len: usize,
    pub running: &'a mut Running,
    /// Whether all lanes belong to one query, and so share their largest score.
    pub is_one_query: bool,
}

impl WithSimd for Weigh<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self { scores, len, running, is_one_query } = self;
        let chunks = padded(simd, scores, len);
        let largest = largest_scores(simd, chunks, &running.largest, is_one_query);

        // Four exponentials at once would spill.
        let totals = if const { S::CAPABILITIES.costly_copies } {
            weigh_chunks::<Pair<F32s<S>>>(simd, chunks, largest)
        } else {
            weigh_chunks::<Four<S>>(simd, chunks, largest)
        };

        for at in registers::<S>() {
            let factor = weight(F32s::load(simd, &running.largest[at..]) - F32s::load(simd, &largest[at..]));
            let [a, b, c, d] = across_lines(simd, &totals, at);
            let total = F32s::load(simd, &running.total[at..]).mul_add(factor, (a + b) + (c + d));
            total.store(&mut running.total[at..]);
            factor.store(&mut running.factor[at..]);
        }
        running.largest = largest;
    }
}

/// Replaces scores with their weights, and returns the sum at each place of a chunk.
#[inline(always)]
fn weigh_chunks<V: Vector>(simd: V::Simd, chunks: &mut [[f32; CHUNK]], largest: Line) -> [f32; CHUNK] {
    let (repeated, mut totals) = ([largest; CHUNK / STRIP], [0.0; CHUNK]);
    for part in 0..CHUNK / V::LANES {
        let at = part * V::LANES;
        let largest: V = load(simd, &repeated.as_flattened()[at..]);
        let mut total = largest.constant(0.0);
        for chunk in chunks.iter_mut() {
            let weights = weight(load::<V>(simd, &chunk[at..]) - largest);
            store(weights, &mut chunk[at..]);
            total = total + weights;
        }
        store(total, &mut totals[at..]);
    }
    totals
}

/// A NaN need not win here: it spreads through the total.
#[inline(always)]
fn largest_scores<S: Simd>(simd: S, chunks: &[[f32; CHUNK]], before: &Line, is_one_query: bool) -> Line {
    let (mut largest, mut overall) = ([0.0; STRIP], F32s::splat(simd, f32::MIN));
    for at in registers::<S>() {
        let mut maxima = [F32s::load(simd, &before[at..]); 4];
        for chunk in chunks {
            let [a, b, c, d] = across_lines(simd, chunk, at);
            maxima =
                [maxima[0].at_least(a), maxima[1].at_least(b), maxima[2].at_least(c), maxima[3].at_least(d)];
        }
        let [a, b, c, d] = maxima;
        let maximum = a.at_least(b).at_least(c.at_least(d));
        maximum.store(&mut largest[at..]);
        overall = overall.at_least(maximum);
    }
    if is_one_query {
        let overall = overall.fold(
            #[inline(always)]
            |a, b| a.at_least(b),
        );
        for register in largest.chunks_exact_mut(S::F32_LANES) {
            overall.store(register);
        }
    }
    largest
}
