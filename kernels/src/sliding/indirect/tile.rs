//! The register tile: a few outputs by a few vectors of channels.
//!
//! The tile stays in registers while the taps go by. An address is loaded once for all of its
//! vectors, and a weight once for all of its outputs. Where the output has rows, a tile is a column
//! of them and moves along: under a sliding window, most of its inputs are then still in the
//! first-level cache from the tile before.

use std::ops::Range;

use pulp::{Simd, WithSimd};

use super::formula::{IndirectFormula, TapFold};
use super::weights::ChannelWeights;
use crate::base::order::sliding::INDIRECT_PASS_TAPS;
use crate::base::tuning::sliding::indirect_channel_blocks;
use crate::base::{Arrangement, Clamp, DType, Float, ImageMut, with_float};
use crate::reduce::{Max, Reduction};
use crate::simd::{Capable, F32s, Kernel, Target, Vouched, opaque};

/// The outputs in a whole tile.
pub(super) const OUTPUTS: usize = 4;

/// A block of outputs, and the addresses of the rows that they read.
pub(super) struct IndirectRun<'a> {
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

impl IndirectRun<'_> {
    /// # Safety
    /// - Each address is readable for as many elements of `input_type` as the output has channels.
    /// - The formula's weights, if it has any, have the run's taps.
    pub unsafe fn compute(self, target: Target, formula: IndirectFormula<'_>) {
        let ([height, width, _], [down, along]) = (self.output.size(), self.steps);
        assert!(self.output.is(Arrangement::Interleaved) && matches!(height, 1 | OUTPUTS));
        assert!(self.origin[1].is_multiple_of(ChannelWeights::BLOCK));
        assert!(self.addresses.len() == (height - 1) * down + (width - 1) * along + self.taps);
        debug_assert!(!matches!(formula, IndirectFormula::Depthwise(weights) if weights.taps() != self.taps));
        let (run, together) = (self, indirect_channel_blocks(target.caches()) * ChannelWeights::BLOCK);
        // SAFETY: the run's shape has just been asserted, and the other conditions are this function's.
        let _vouched = unsafe { Vouched::new() };
        match formula {
            IndirectFormula::Max => IndirectTiles { run, fold: Max, together, _vouched }.dispatch(target),
            IndirectFormula::Average(fold) => {
                IndirectTiles { run, fold, together, _vouched }.dispatch(target)
            }
            IndirectFormula::Depthwise(fold) => {
                IndirectTiles { run, fold, together, _vouched }.dispatch(target)
            }
        }
    }

    /// How far an output lies from the one `y` rows above it and `x` columns before it.
    #[inline(always)]
    fn place(&self, y: usize, x: usize) -> OutputPlace {
        let strides = self.output.strides();
        OutputPlace {
            entry: y * self.steps[0] + x * self.steps[1],
            index: y * self.pitch + x,
            element: y as isize * strides.row + x as isize * strides.column,
        }
    }
}

/// An output's offset in the addresses, in the multipliers, and in memory.
#[derive(Clone, Copy)]
struct OutputPlace {
    entry: usize,
    index: usize,
    element: isize,
}

/// The outputs and channels of a tile.
#[derive(Clone, Copy)]
struct IndirectTile {
    first: OutputPlace,
    /// From each output to the next.
    step: OutputPlace,
    channel: usize,
    /// The lanes that exist in the last vector.
    width: usize,
}

/// Whether the last of `vectors` may be partial.
const fn ends_in_part<S: Simd>(vectors: usize) -> bool {
    vectors == 1 || S::CAPABILITIES.cheap_masks
}

/// Whether a tile is compiled for `f32` alone. The half types make do with a row or a column of vectors.
const fn is_f32_only(outputs: usize, vectors: usize) -> bool {
    outputs > 1 && vectors > 1
}

/// Under the conditions that [`IndirectRun::compute`] states and asserts.
struct IndirectTiles<'a, F> {
    run: IndirectRun<'a>,
    fold: F,
    /// The channels that pass along the run together, in whole blocks.
    together: usize,
    _vouched: Vouched,
}

impl<F: TapFold> WithSimd for IndirectTiles<'_, F> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let [height, width, channels] = self.run.output.size();
        let (step, columns) =
            if height == 1 { (self.run.place(0, 1), OUTPUTS) } else { (self.run.place(1, 0), 1) };
        // Only a tile of one output has the registers for a second pass.
        let tiled =
            if S::IS_SCALAR || self.run.taps > INDIRECT_PASS_TAPS { 0 } else { width - width % columns };
        let mut first = 0;
        while first < channels {
            let (part, mut x) = (first..channels.min(first + self.together), 0);
            // SAFETY: each call names outputs and channels of the run.
            unsafe {
                while const { !S::IS_SCALAR } && x < tiled {
                    self.all_channels::<S, OUTPUTS>(simd, self.run.place(0, x), step, &part);
                    x += columns;
                }
                for y in 0..height {
                    for x in tiled..width {
                        self.all_channels::<S, 1>(simd, self.run.place(y, x), step, &part);
                    }
                }
            }
            first += self.together;
        }
    }
}

impl<F: TapFold> IndirectTiles<'_, F> {
    /// # Safety
    /// The run has `N` outputs from `first` on, `step` apart, and `channels`, which start with a block.
    #[inline(always)]
    unsafe fn all_channels<S: Simd, const N: usize>(
        &self,
        simd: S,
        first: OutputPlace,
        step: OutputPlace,
        channels: &Range<usize>,
    ) {
        debug_assert!(
            channels.start.is_multiple_of(ChannelWeights::BLOCK)
                && channels.end <= self.run.output.channels()
        );
        let is_f32 = [self.run.input_type, self.run.output.dtype()] == [DType::F32; 2];
        let mut tile = IndirectTile { first, step, channel: channels.start, width: 0 };
        // SAFETY: wider tiles come first, so each starts at a multiple of its width, and the types are
        // tested.
        unsafe {
            if const { !S::IS_SCALAR && (N == 1 || S::CAPABILITIES.registers >= 32) }
                && (is_f32 || !is_f32_only(N, 4))
            {
                self.advance::<S, N, 4>(simd, &mut tile, channels.end);
            }
            if const { N > 1 } && is_f32 {
                self.advance::<S, N, 2>(simd, &mut tile, channels.end);
            }
            self.advance::<S, N, 1>(simd, &mut tile, channels.end);
        }
    }

    /// Computes tiles of `V` vectors for as long as they fit before channel `end`, and moves `tile`
    /// past them.
    ///
    /// # Safety
    /// - The run has those outputs and channels, and `tile` starts at a multiple of `V` vectors.
    /// - Both of its types are `f32` if the tile [is for that alone](is_f32_only).
    #[inline(always)]
    unsafe fn advance<S: Simd, const N: usize, const V: usize>(
        &self,
        simd: S,
        tile: &mut IndirectTile,
        end: usize,
    ) {
        debug_assert!(end <= self.run.output.channels());
        let lanes = S::F32_LANES;
        let (before_last, fewest) = ((V - 1) * lanes, if ends_in_part::<S>(V) { 1 } else { lanes });
        while tile.channel + before_last + fewest <= end {
            tile.width = lanes.min(end - tile.channel - before_last);
            // SAFETY: the tile ends within the channels, and moves on by its own width.
            unsafe { self.compute::<S, N, V>(simd, *tile) };
            tile.channel = opaque((tile.channel + V * lanes) as isize) as usize;
        }
    }

    /// Computes `N` outputs by `V` vectors.
    ///
    /// # Safety
    /// - The run has those outputs and channels, and the tile starts at a multiple of `V` vectors.
    /// - Both of its types are `f32` if the tile [is for that alone](is_f32_only).
    #[inline(always)]
    unsafe fn compute<S: Simd, const N: usize, const V: usize>(&self, simd: S, tile: IndirectTile) {
        debug_assert!(tile.channel.is_multiple_of(V * S::F32_LANES));
        debug_assert!(tile.channel + (V - 1) * S::F32_LANES + tile.width <= self.run.output.channels());
        let IndirectRun { taps, origin, clamp, .. } = self.run;
        let bias = self.fold.weights(origin[1] + tile.channel);
        let identity = [[F32s::splat(simd, F::Reduction::IDENTITY); V]; N];
        let (mut totals, mut pass, mut tap) = (identity, identity, 0);
        // SAFETY: the tile and its taps are the run's, and a block of weights holds whole tiles.
        unsafe {
            for pass in &mut pass {
                for (v, total) in pass.iter_mut().enumerate() {
                    *total = F::start(simd, bias.wrapping_add(v * S::F32_LANES));
                }
            }
            while tap < taps {
                let part = tap..taps.min(tap + INDIRECT_PASS_TAPS);
                if const { is_f32_only(N, V) } {
                    self.add_taps::<S, f32, N, V>(&mut pass, tile, part, bias);
                } else {
                    with_float!(self.run.input_type, T => {
                        self.add_taps::<S, T, N, V>(&mut pass, tile, part, bias)
                    });
                }
                if const { N > 1 } {
                    totals = pass;
                    break;
                }
                for (total, value) in totals[0].iter_mut().zip(pass[0]) {
                    *total = F::Reduction::combine(*total, value);
                }
                (pass, tap) = (identity, tap + INDIRECT_PASS_TAPS);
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
        // SAFETY: the tile is the run's, and each side has the output's type.
        unsafe {
            if const { is_f32_only(N, V) } {
                self.store::<S, f32, N, V>(totals, tile);
            } else {
                with_float!(self.run.output.dtype(), T => self.store::<S, T, N, V>(totals, tile));
            }
        }
    }

    /// # Safety
    /// The run has the tile and the taps, its input is of `T`, and `bias` is the tile's if there are weights.
    #[inline(always)]
    unsafe fn add_taps<S: Simd, T: Float, const N: usize, const V: usize>(
        &self,
        totals: &mut [[F32s<S>; V]; N],
        tile: IndirectTile,
        taps: Range<usize>,
        bias: *const f32,
    ) {
        debug_assert!(self.run.input_type == T::DTYPE && taps.end <= self.run.taps);
        debug_assert!(tile.first.entry + (N - 1) * tile.step.entry + taps.end <= self.run.addresses.len());
        for tap in taps {
            let weights = bias.wrapping_add((1 + tap) * ChannelWeights::BLOCK);
            for (n, totals) in totals.iter_mut().enumerate() {
                // SAFETY: each output has an entry for this tap, whose row has the tile's channels.
                unsafe {
                    let address =
                        self.run.addresses.get_unchecked(tile.first.entry + n * tile.step.entry + tap);
                    let row = std::ptr::with_exposed_provenance::<T>(*address).add(tile.channel);
                    for (v, total) in totals.iter_mut().enumerate() {
                        let from = row.add(v * S::F32_LANES);
                        let value = if const { V == 1 } || const { ends_in_part::<S>(V) } && v + 1 == V {
                            F32s::read_partial(total.simd, from, tile.width)
                        } else {
                            F32s::read(total.simd, from)
                        };
                        *total = F::add(*total, value, weights.wrapping_add(v * S::F32_LANES));
                    }
                }
            }
        }
    }

    /// # Safety
    /// The run has the tile, and its output is of `T`.
    #[inline(always)]
    unsafe fn store<S: Simd, T: Float, const N: usize, const V: usize>(
        &self,
        results: [[F32s<S>; V]; N],
        tile: IndirectTile,
    ) {
        debug_assert!(self.run.output.dtype() == T::DTYPE);
        let first = self.run.output.first_byte().cast::<T>().wrapping_add(tile.channel);
        for (n, results) in (0..).zip(results) {
            let row = first.wrapping_offset(tile.first.element + n * tile.step.element);
            for (v, result) in results.into_iter().enumerate() {
                let to = row.wrapping_add(v * S::F32_LANES);
                // SAFETY: the output has this vector, or `width` lanes of the last one.
                unsafe {
                    if const { V == 1 } || const { ends_in_part::<S>(V) } && v + 1 == V {
                        result.write_partial(to, tile.width)
                    } else {
                        result.write(to)
                    }
                }
            }
        }
    }
}
