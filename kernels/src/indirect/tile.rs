//! The register tile: a few outputs by a few vectors of channels.
//!
//! The tile stays in registers while the taps go by. An address is loaded once for all of its
//! vectors, and a weight once for all of its outputs. Where the addresses show that neighbouring
//! outputs read the same rows, as under a 3x3 window or in a ring buffer, those are loaded once too.

use std::marker::PhantomData;
use std::ops::Range;

use pulp::{Simd, WithSimd};

use super::{ChannelWeights, Formula};
use crate::pool::{Max, Reduction, Sum};
use crate::simd::{F32s, Kernel};
use crate::{Arrangement, Clamp, DType, Element, Image, ImageMut, Target};

/// A multiple of the outputs in a tile, on every target.
pub(super) const OUTPUTS: usize = 4;
/// The taps that are summed apart from the others, which keeps the error of a long table small.
/// Only a tile of one output has the registers for a second pass.
const PASS: usize = 64;
/// The taps in a row of the commonest windows.
const TRIPLE: usize = 3;

/// Writes the address of each entry's pixel in the one row of `input`, or else `padding`.
pub(super) fn resolve<T: Element>(
    target: Target,
    entries: &[u32],
    input: Image<'_>,
    padding: usize,
    addresses: &mut [usize],
) {
    let (first, rows) = (input.address::<T>(0, 0, 0).expose_provenance(), input.width());
    let stride = (input.strides().column as usize).wrapping_mul(size_of::<T>());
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

/// Adjacent outputs, and the addresses of the rows that they read.
pub(super) struct Run<'a> {
    pub addresses: &'a [usize],
    pub taps: usize,
    pub step: usize,
    /// The first output and the first channel, within the whole output.
    pub origin: [usize; 2],
    pub clamp: Clamp,
    /// One interleaved row, of f32 or of the input's type.
    pub output: ImageMut<'a>,
}

impl Run<'_> {
    /// The number of taps by which every [`TRIPLE`] moves from each output to the next, in the tile
    /// that starts at `output`. It is 0 unless that is 1 or 2.
    #[inline(always)]
    fn shift(&self, output: usize) -> usize {
        let (step, triples) = (self.step, self.taps / TRIPLE);
        let addresses = &self.addresses[output * step..];
        let mut differences = [0; 2];
        for n in 1..OUTPUTS {
            let [before, after] = [n - 1, n].map(
                #[inline(always)]
                |n| &addresses[n * step..].as_chunks::<TRIPLE>().0[..triples],
            );
            for (before, after) in before.iter().zip(after) {
                differences[0] |= before[1] ^ after[0] | before[2] ^ after[1];
                differences[1] |= before[2] ^ after[0];
            }
        }
        differences.iter().position(|&bits| bits == 0).map_or(0, |index| index + 1)
    }

    /// # Safety
    /// Each address is readable for as many elements as the output has channels.
    pub unsafe fn compute<T: Element>(self, target: Target, formula: Formula<'_>) {
        assert!(self.output.is(Arrangement::Interleaved) && self.output.height() == 1);
        assert!(self.origin[1].is_multiple_of(ChannelWeights::BLOCK));
        assert!(self.addresses.len() == (self.output.width() - 1) * self.step + self.taps);
        let element = PhantomData::<T>;
        match formula {
            Formula::Max => Tiles { run: self, fold: Max, element }.dispatch(target),
            Formula::Average(multipliers) => Tiles { run: self, fold: multipliers, element }.dispatch(target),
            Formula::Depthwise(weights) => Tiles { run: self, fold: weights, element }.dispatch(target),
        }
    }
}

/// A tile's view of a run's addresses.
#[derive(Clone, Copy)]
struct Entries {
    first: *const usize,
    step: usize,
    channel: usize,
    /// The lanes that exist, in a tile of one vector.
    width: usize,
}

impl Entries {
    /// Reads vector `v` of `V` under `tap` of output `n`.
    ///
    /// # Safety
    /// The tile has them.
    #[inline(always)]
    unsafe fn read<S: Simd, T: Element, const V: usize>(
        self,
        simd: S,
        n: usize,
        tap: usize,
        v: usize,
    ) -> F32s<S> {
        // SAFETY: the caller's promise.
        unsafe {
            let row = std::ptr::with_exposed_provenance::<T>(*self.first.add(n * self.step + tap));
            let from = row.add(self.channel + v * S::F32_LANES);
            if V == 1 { F32s::read_partial(simd, from, self.width) } else { F32s::read(simd, from) }
        }
    }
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
struct Tiles<'a, F, T> {
    run: Run<'a>,
    fold: F,
    element: PhantomData<T>,
}

impl<F: Fold, T: Element> WithSimd for Tiles<'_, F, T> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(mut self, simd: S) {
        let (outputs, mut output) = (self.run.output.width(), 0);
        // SAFETY: each call names outputs of the run.
        unsafe {
            while !S::IS_SCALAR && self.run.taps <= PASS && output + OUTPUTS <= outputs {
                self.all_channels::<S, OUTPUTS>(simd, output);
                output += OUTPUTS;
            }
            for output in output..outputs {
                self.all_channels::<S, 1>(simd, output);
            }
        }
    }
}

impl<F: Fold, T: Element> Tiles<'_, F, T> {
    /// # Safety
    /// The run has `N` outputs from `output` on.
    #[inline(always)]
    unsafe fn all_channels<S: Simd, const N: usize>(&mut self, simd: S, output: usize) {
        let (channels, lanes, mut channel) = (self.run.output.channels(), S::F32_LANES, 0);
        let shift = if N > 1 { self.run.shift(output) } else { 0 };
        // SAFETY: the caller's promise, and each tile starts at a multiple of its width and ends
        // within the channels.
        unsafe {
            while (N == 1 || S::REGISTER_COUNT >= 32) && channel + 4 * lanes <= channels {
                self.tile::<S, N, 4>(simd, output, channel, lanes, shift);
                channel += 4 * lanes;
            }
            while N > 1 && channel + 2 * lanes <= channels {
                self.tile::<S, N, 2>(simd, output, channel, lanes, shift);
                channel += 2 * lanes;
            }
            while channel < channels {
                self.tile::<S, N, 1>(simd, output, channel, lanes.min(channels - channel), shift);
                channel += lanes;
            }
        }
    }

    /// Computes `N` outputs by `V` vectors, of which `width` lanes exist: all, unless `V` is 1.
    ///
    /// # Safety
    /// The run has those outputs and channels, and `channel` is a multiple of `V` vectors. `shift`
    /// is 0 or the outputs' [`Run::shift`].
    #[inline(always)]
    unsafe fn tile<S: Simd, const N: usize, const V: usize>(
        &mut self,
        simd: S,
        output: usize,
        channel: usize,
        width: usize,
        shift: usize,
    ) {
        let (Run { addresses, taps, step, origin, clamp, .. }, lanes) = (&self.run, S::F32_LANES);
        let weights = self.fold.weights(origin[1] + channel);
        let mut totals = [[F32s::zero(simd); V]; N];
        // SAFETY: the outputs' addresses are readable at these channels, and a block of weights
        // holds whole tiles.
        unsafe {
            for totals in &mut totals {
                for (v, total) in totals.iter_mut().enumerate() {
                    *total = F::start(simd, weights.wrapping_add(v * lanes));
                }
            }
            let entries =
                Entries { first: addresses.as_ptr().add(output * step), step: *step, channel, width };
            let (mut tap, weights) = (0, weights.wrapping_add(ChannelWeights::BLOCK));
            while N > 1 && shift != 0 && tap + TRIPLE <= *taps {
                match shift {
                    1 => Self::add_triple::<S, N, V, 1>(&mut totals, entries, tap, weights),
                    _ => Self::add_triple::<S, N, V, 2>(&mut totals, entries, tap, weights),
                }
                tap += TRIPLE;
            }
            Self::add_taps(&mut totals, entries, tap..PASS.min(*taps), weights);
            tap = PASS;
            while N == 1 && tap < *taps {
                let mut pass = [[F32s::splat(simd, F::Reduction::IDENTITY); V]; N];
                Self::add_taps(&mut pass, entries, tap..(tap + PASS).min(*taps), weights);
                for (total, value) in totals[0].iter_mut().zip(pass[0]) {
                    *total = F::Reduction::combine(*total, value);
                }
                tap += PASS;
            }
        }
        for (n, totals) in totals.iter_mut().enumerate() {
            let multiplier = self.fold.multiplier(origin[0] + output + n);
            for total in totals {
                *total = *total * multiplier;
            }
        }
        if *clamp != Clamp::NONE {
            for total in totals.as_flattened_mut() {
                *total = total.clamp(clamp.min, clamp.max);
            }
        }
        // SAFETY: the caller's promise.
        unsafe {
            if T::DTYPE == DType::F32 || self.run.output.dtype() == DType::F32 {
                self.store::<S, f32, N, V>(totals, output, channel, width);
            } else {
                self.store::<S, T, N, V>(totals, output, channel, width);
            }
        }
    }

    /// # Safety
    /// That of [`Self::tile`], for its entries, some of its taps, and the weights of tap 0.
    #[inline(always)]
    unsafe fn add_taps<S: Simd, const N: usize, const V: usize>(
        totals: &mut [[F32s<S>; V]; N],
        entries: Entries,
        taps: Range<usize>,
        weights: *const f32,
    ) {
        for tap in taps {
            for (n, totals) in totals.iter_mut().enumerate() {
                for (v, total) in totals.iter_mut().enumerate() {
                    let weight = weights.wrapping_add(tap * ChannelWeights::BLOCK + v * S::F32_LANES);
                    // SAFETY: the caller's promise.
                    *total =
                        unsafe { F::add(*total, entries.read::<S, T, V>(total.simd, n, tap, v), weight) };
                }
            }
        }
    }

    /// [`Self::add_taps`] for a [`TRIPLE`] from `first` on, which each output shifts by `SHIFT`.
    ///
    /// # Safety
    /// That of [`Self::add_taps`].
    #[inline(always)]
    unsafe fn add_triple<S: Simd, const N: usize, const V: usize, const SHIFT: usize>(
        totals: &mut [[F32s<S>; V]; N],
        entries: Entries,
        first: usize,
        weights: *const f32,
    ) {
        let simd = totals[0][0].simd;
        for v in 0..V {
            let mut values = [F32s::zero(simd); TRIPLE];
            for (n, totals) in totals.iter_mut().enumerate() {
                for tap in 0..TRIPLE {
                    let weight =
                        weights.wrapping_add((first + tap) * ChannelWeights::BLOCK + v * S::F32_LANES);
                    // SAFETY: the caller's promise.
                    unsafe {
                        values[tap] = match n > 0 && tap + SHIFT < TRIPLE {
                            true => values[tap + SHIFT],
                            false => entries.read::<S, T, V>(simd, n, first + tap, v),
                        };
                        totals[v] = F::add(totals[v], values[tap], weight);
                    }
                }
            }
        }
    }

    /// # Safety
    /// That of [`Self::tile`].
    #[inline(always)]
    unsafe fn store<S: Simd, U: Element, const N: usize, const V: usize>(
        &mut self,
        results: [[F32s<S>; V]; N],
        output: usize,
        channel: usize,
        width: usize,
    ) {
        let (first, stride) = (self.run.output.address_mut::<U>(0, 0, 0), self.run.output.strides().column);
        for (n, results) in results.into_iter().enumerate() {
            for (v, result) in results.into_iter().enumerate() {
                // SAFETY: the caller's promise.
                unsafe {
                    let to = first.offset((output + n) as isize * stride).add(channel + v * S::F32_LANES);
                    if V == 1 { result.write_partial(to, width) } else { result.write(to) }
                }
            }
        }
    }
}
