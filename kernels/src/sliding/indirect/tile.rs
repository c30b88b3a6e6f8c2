//! The register tile: a few outputs by a few vectors of channels.
//!
//! The tile stays in registers while the taps go by. An address is loaded once for all of its
//! vectors, and a weight once for all of its outputs. Where the output has rows, a tile is a column
//! of them and moves along: under a sliding window, most of its inputs are then still in the
//! first-level cache from the tile before.

use std::ops::Range;

use pulp::{Simd, WithSimd};

use super::{ChannelWeights, Formula};
use crate::base::{Arrangement, Clamp, DType, Float, Image, ImageMut, with_float};
use crate::reduce::{Max, Reduction, Sum};
use crate::simd::{Capable, F32s, Kernel, Target, opaque};

/// The outputs in a whole tile.
pub(super) const OUTPUTS: usize = 4;
/// The taps that are summed apart from the others, which keeps the error of a long table small.
/// Only a tile of one output has the registers for a second pass.
const PASS: usize = 64;
/// The channels that pass along a run together. Their weights and one tile's inputs fit in the
/// first-level cache.
const CHANNELS: usize = 3 * ChannelWeights::BLOCK;

/// Writes the address of each entry's pixel in the one row of `input`, or else `padding`.
pub(super) fn resolve(
    target: Target,
    entries: &[u32],
    input: Image<'_>,
    padding: usize,
    addresses: &mut [usize],
) {
    let (first, rows) = (input.first_byte().expose_provenance(), input.width());
    let stride = (input.strides().column as usize).wrapping_mul(input.dtype().size());
    Resolve { entries, first, stride, rows, padding, addresses }.dispatch(target);
}

struct Resolve<'a> {
    entries: &'a [u32],
    first: usize,
    stride: usize,
    rows: usize,
    padding: usize,
    addresses: &'a mut [usize],
}

impl WithSimd for Resolve<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, _: S) {
        let Self { entries, first, stride, rows, padding, addresses } = self;
        for (address, &row) in addresses.iter_mut().zip(entries) {
            let row = row as usize;
            *address = if row < rows { first.wrapping_add(row.wrapping_mul(stride)) } else { padding };
        }
    }
}

/// A block of outputs, and the addresses of the rows that they read.
pub(super) struct Run<'a> {
    pub addresses: &'a [usize],
    pub input_type: DType,
    pub taps: usize,
    /// The distance in `addresses` from an output to the one below it, and to the next in its row.
    pub steps: [usize; 2],
    /// The first output and the first channel, within the whole output.
    pub origin: [usize; 2],
    /// The width of the whole output.
    pub pitch: usize,
    pub clamp: Clamp,
    /// Interleaved, with one row or [`OUTPUTS`] of them.
    pub output: ImageMut<'a>,
}

impl Run<'_> {
    /// # Safety
    /// Each address is readable for as many elements of `input_type` as the output has channels.
    pub unsafe fn compute(self, target: Target, formula: Formula<'_>) {
        let ([height, width, _], [down, along]) = (self.output.size(), self.steps);
        assert!(self.output.is(Arrangement::Interleaved) && matches!(height, 1 | OUTPUTS));
        assert!(self.origin[1].is_multiple_of(ChannelWeights::BLOCK));
        assert!(self.addresses.len() == (height - 1) * down + (width - 1) * along + self.taps);
        match formula {
            Formula::Max => Tiles { run: self, fold: Max }.dispatch(target),
            Formula::Average(multipliers) => Tiles { run: self, fold: multipliers }.dispatch(target),
            Formula::Depthwise(weights) => Tiles { run: self, fold: weights }.dispatch(target),
        }
    }

    /// How far an output lies from the one `y` rows above it and `x` columns before it.
    #[inline(always)]
    fn place(&self, y: usize, x: usize) -> Place {
        let strides = self.output.strides();
        Place {
            entry: y * self.steps[0] + x * self.steps[1],
            index: y * self.pitch + x,
            element: y as isize * strides.row + x as isize * strides.column,
        }
    }
}

/// An output's offset in the addresses, in the multipliers, and in memory.
#[derive(Clone, Copy)]
struct Place {
    entry: usize,
    index: usize,
    element: isize,
}

/// The outputs and channels of a tile.
#[derive(Clone, Copy)]
struct Tile {
    first: Place,
    /// From each output to the next.
    step: Place,
    channel: usize,
    /// The lanes that exist in the last vector.
    width: usize,
}

/// Whether the last of `vectors` may be partial. Only AVX-512 has masks that cost next to nothing.
const fn ends_in_part<S: Simd>(vectors: usize) -> bool {
    vectors == 1 || S::F32_LANES == 16
}

/// The arithmetic of a [`Formula`].
trait Fold: Copy {
    /// How the results of passes combine.
    type Reduction: Reduction;

    /// The packed weights from the bias of `channel` on, if there are any.
    #[inline(always)]
    fn weights(self, _channel: usize) -> *const f32 {
        std::ptr::null()
    }

    /// # Safety
    /// `bias` is a vector of the weights, if there are any.
    unsafe fn start<S: Simd>(simd: S, bias: *const f32) -> F32s<S>;

    /// # Safety
    /// `weight` is a vector of the weights, if there are any.
    unsafe fn add<S: Simd>(total: F32s<S>, value: F32s<S>, weight: *const f32) -> F32s<S>;

    #[inline(always)]
    fn multiplier(self, _output: usize) -> f32 {
        1.0
    }
}

impl Fold for Max {
    type Reduction = Max;

    #[inline(always)]
    unsafe fn start<S: Simd>(simd: S, _: *const f32) -> F32s<S> {
        F32s::splat(simd, Max::IDENTITY)
    }

    #[inline(always)]
    unsafe fn add<S: Simd>(total: F32s<S>, value: F32s<S>, _: *const f32) -> F32s<S> {
        Max::combine(total, value)
    }
}

/// The multipliers of an average.
impl Fold for &[f32] {
    type Reduction = Sum;

    #[inline(always)]
    unsafe fn start<S: Simd>(simd: S, _: *const f32) -> F32s<S> {
        F32s::zero(simd)
    }

    #[inline(always)]
    unsafe fn add<S: Simd>(total: F32s<S>, value: F32s<S>, _: *const f32) -> F32s<S> {
        total + value
    }

    #[inline(always)]
    fn multiplier(self, output: usize) -> f32 {
        self[if self.len() == 1 { 0 } else { output }]
    }
}

impl Fold for ChannelWeights<'_> {
    type Reduction = Sum;

    #[inline(always)]
    fn weights(self, channel: usize) -> *const f32 {
        self.of(channel).as_ptr()
    }

    #[inline(always)]
    unsafe fn start<S: Simd>(simd: S, bias: *const f32) -> F32s<S> {
        // SAFETY: the caller's promise.
        unsafe { F32s::read(simd, bias) }
    }

    #[inline(always)]
    unsafe fn add<S: Simd>(total: F32s<S>, value: F32s<S>, weight: *const f32) -> F32s<S> {
        // SAFETY: the caller's promise.
        value.mul_add(unsafe { F32s::read(value.simd, weight) }, total)
    }
}

/// Made only under the conditions of [`Run::compute`].
struct Tiles<'a, F> {
    run: Run<'a>,
    fold: F,
}

impl<F: Fold> WithSimd for Tiles<'_, F> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let [height, width, channels] = self.run.output.size();
        let (step, columns) =
            if height == 1 { (self.run.place(0, 1), OUTPUTS) } else { (self.run.place(1, 0), 1) };
        let tiled = if S::IS_SCALAR || self.run.taps > PASS { 0 } else { width - width % columns };
        let mut first = 0;
        while first < channels {
            let (part, mut x) = (first..channels.min(first + CHANNELS), 0);
            // SAFETY: each call names outputs and channels of the run.
            unsafe {
                while x < tiled {
                    self.all_channels::<S, OUTPUTS>(simd, self.run.place(0, x), step, &part);
                    x += columns;
                }
                for y in 0..height {
                    for x in tiled..width {
                        self.all_channels::<S, 1>(simd, self.run.place(y, x), step, &part);
                    }
                }
            }
            first += CHANNELS;
        }
    }
}

impl<F: Fold> Tiles<'_, F> {
    /// # Safety
    /// The run has `N` outputs from `first` on, `step` apart, and `channels`, which start with a block.
    #[inline(always)]
    unsafe fn all_channels<S: Simd, const N: usize>(
        &self,
        simd: S,
        first: Place,
        step: Place,
        channels: &Range<usize>,
    ) {
        let mut tile = Tile { first, step, channel: channels.start, width: 0 };
        // SAFETY: the caller's promise, and wider tiles come first.
        unsafe {
            if !S::IS_SCALAR && (N == 1 || S::CAPABILITIES.registers >= 32) {
                self.advance::<S, N, 4>(simd, &mut tile, channels.end);
            }
            if N > 1 {
                self.advance::<S, N, 2>(simd, &mut tile, channels.end);
            }
            self.advance::<S, N, 1>(simd, &mut tile, channels.end);
        }
    }

    /// Computes tiles of `V` vectors for as long as they fit before channel `end`, and moves `tile` past them.
    ///
    /// # Safety
    /// The run has those outputs and channels, and `tile` starts at a multiple of `V` vectors.
    #[inline(always)]
    unsafe fn advance<S: Simd, const N: usize, const V: usize>(&self, simd: S, tile: &mut Tile, end: usize) {
        let lanes = S::F32_LANES;
        let (before_last, fewest) = ((V - 1) * lanes, if ends_in_part::<S>(V) { 1 } else { lanes });
        while tile.channel + before_last + fewest <= end {
            tile.width = lanes.min(end - tile.channel - before_last);
            // SAFETY: the caller's promise, and the tile ends within the channels.
            unsafe { self.compute::<S, N, V>(simd, *tile) };
            tile.channel = opaque((tile.channel + V * lanes) as isize) as usize;
        }
    }

    /// Computes `N` outputs by `V` vectors.
    ///
    /// # Safety
    /// The run has those outputs and channels, and the tile starts at a multiple of `V` vectors.
    #[inline(always)]
    unsafe fn compute<S: Simd, const N: usize, const V: usize>(&self, simd: S, tile: Tile) {
        let Run { taps, origin, clamp, .. } = self.run;
        let bias = self.fold.weights(origin[1] + tile.channel);
        let identity = [[F32s::splat(simd, F::Reduction::IDENTITY); V]; N];
        let (mut totals, mut pass, mut tap) = (identity, identity, 0);
        // SAFETY: the caller's promise, and a block of weights holds whole tiles.
        unsafe {
            for pass in &mut pass {
                for (v, total) in pass.iter_mut().enumerate() {
                    *total = F::start(simd, bias.wrapping_add(v * S::F32_LANES));
                }
            }
            while tap < taps {
                let part = tap..taps.min(tap + PASS);
                with_float!(self.run.input_type, T => self.add_taps::<S, T, N, V>(&mut pass, tile, part, bias));
                if N > 1 {
                    totals = pass;
                    break;
                }
                for (total, value) in totals[0].iter_mut().zip(pass[0]) {
                    *total = F::Reduction::combine(*total, value);
                }
                (pass, tap) = (identity, tap + PASS);
            }
        }
        for (n, totals) in totals.iter_mut().enumerate() {
            let multiplier = self.fold.multiplier(origin[0] + tile.first.index + n * tile.step.index);
            for total in totals {
                *total = *total * multiplier;
            }
        }
        if clamp != Clamp::NONE {
            for total in totals.as_flattened_mut() {
                *total = total.clamp(clamp.min, clamp.max);
            }
        }
        // SAFETY: the caller's promise.
        with_float!(self.run.output.dtype(), T => unsafe { self.store::<S, T, N, V>(totals, tile) });
    }

    /// # Safety
    /// That of [`Self::compute`], for some of the taps and the tile's `bias`. The input's type is `T`.
    #[inline(always)]
    unsafe fn add_taps<S: Simd, T: Float, const N: usize, const V: usize>(
        &self,
        totals: &mut [[F32s<S>; V]; N],
        tile: Tile,
        taps: Range<usize>,
        bias: *const f32,
    ) {
        for tap in taps {
            let weights = bias.wrapping_add((1 + tap) * ChannelWeights::BLOCK);
            for (n, totals) in totals.iter_mut().enumerate() {
                // SAFETY: the caller's promise.
                unsafe {
                    let address =
                        self.run.addresses.get_unchecked(tile.first.entry + n * tile.step.entry + tap);
                    let row = std::ptr::with_exposed_provenance::<T>(*address).add(tile.channel);
                    for (v, total) in totals.iter_mut().enumerate() {
                        let value = match v + 1 == V && ends_in_part::<S>(V) {
                            true => F32s::read_partial(total.simd, row.add(v * S::F32_LANES), tile.width),
                            false => F32s::read(total.simd, row.add(v * S::F32_LANES)),
                        };
                        *total = F::add(*total, value, weights.wrapping_add(v * S::F32_LANES));
                    }
                }
            }
        }
    }

    /// # Safety
    /// That of [`Self::compute`]. The output's type is `T`.
    #[inline(always)]
    unsafe fn store<S: Simd, T: Float, const N: usize, const V: usize>(
        &self,
        results: [[F32s<S>; V]; N],
        tile: Tile,
    ) {
        let first = self.run.output.first_byte().cast::<T>().wrapping_add(tile.channel);
        for (n, results) in (0..).zip(results) {
            let row = first.wrapping_offset(tile.first.element + n * tile.step.element);
            for (v, result) in results.into_iter().enumerate() {
                let to = row.wrapping_add(v * S::F32_LANES);
                // SAFETY: the caller's promise.
                unsafe {
                    if v + 1 == V && ends_in_part::<S>(V) {
                        result.write_partial(to, tile.width)
                    } else {
                        result.write(to)
                    }
                }
            }
        }
    }
}
