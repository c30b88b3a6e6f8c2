//! A single row, which meets each weight once, so the time is that of fetching them. Unlike in a tile,
//! neighbouring steps add to sums of their own, so that none waits for another.
#![allow(clippy::needless_range_loop, reason = "plain counted loops are sure to unroll")]

use std::marker::PhantomData;
use std::ops::Range;

use pulp::{Simd, WithSimd};

use crate::base::CACHE_LINE;
use crate::base::tuning::int8_linear::{CACHED_FETCH_GAP, CACHED_LOOKAHEAD, ONE_ROW_LOOKAHEAD, PARTIAL_SUMS};
use crate::gemm::{Panel, best_vectors};
use crate::int8::epilogue::ScaledRows;
use crate::int8::product::{Fixed, Form, Packing, WORD, with_form};
use crate::simd::{Capable, I32s, prefetch_far};

/// The products of `row`, which is in the form of `packing`, to add to the `sums` of some `outputs`.
pub(super) struct OneRow<'a> {
    pub packing: &'a Packing,
    pub packed: &'a [i8],
    /// Whether they stay in the second-level cache.
    pub is_cached: bool,
    pub row: &'a [u8],
    pub outputs: Range<usize>,
    /// Whole vectors.
    pub sums: &'a mut [i32],
    /// With it, the products are written as floats instead.
    pub floats: Option<&'a ScaledRows<'a>>,
}

impl OneRow<'_> {
    /// # Safety
    /// The weights were packed for the target of `simd`. Any `floats` have a row, and are the outputs in whole vectors.
    #[inline(always)]
    pub unsafe fn add<S: Simd>(self, simd: S) {
        // SAFETY: the form is the target's.
        unsafe { with_form!(S, self.packing.form, F => F::call(simd, InForm::<F>(self, PhantomData))) }
    }
}

/// In the form of its packing.
struct InForm<'a, F>(OneRow<'a>, PhantomData<F>);

impl<F: Fixed> WithSimd for InForm<'_, F> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(mut self, simd: S) {
        let (panels, mut outputs) = (self.0.packing.panels, self.0.outputs.clone());
        // Two streams of weights, far apart, arrive sooner than one.
        if const { !matches!(F::FORM, Form::Bytes) && best_vectors(S::CAPABILITIES) == 2 }
            && panels.width == 2 * S::F32_LANES
        {
            let half = outputs.len() / panels.width / 2 * panels.width;
            let [first, second] =
                [0, half].map(|at| panels.within(outputs.start + at..outputs.start + at + half));
            for (first, second) in first.zip(second) {
                self.add_panels::<S, 2, 2>(simd, [&first, &second]);
            }
            outputs.start += 2 * half;
        }
        for panel in panels.within(outputs) {
            match panel.pitch / S::F32_LANES {
                1 => self.add_panels::<S, 1, 1>(simd, [&panel]),
                2 => self.add_panels::<S, 2, 1>(simd, [&panel]),
                3 => self.add_panels::<S, 3, 1>(simd, [&panel]),
                _ => self.add_panels::<S, 4, 1>(simd, [&panel]),
            }
        }
    }
}

impl<F: Fixed> InForm<'_, F> {
    #[inline(always)]
    fn add_panels<S: Simd, const VECTORS: usize, const PANELS: usize>(
        &mut self,
        simd: S,
        panels: [&Panel; PANELS],
    ) {
        let OneRow { packing, packed, is_cached, row, .. } = self.0;
        let (words, vector) =
            (&row.as_chunks::<WORD>().0[..packing.steps], S::F32_LANES * F::FORM.per_step());
        let mut weights = [packed.as_ptr(); PANELS];
        for p in 0..PANELS {
            weights[p] = packed[packing.position(panels[p], 0)..][..words.len() * VECTORS * vector].as_ptr();
        }
        let mut partial = [[[I32s::zero(simd); VECTORS]; PANELS]; PARTIAL_SUMS];
        let add_step = {
            #[inline(always)]
            // SAFETY: each step is one of the words, the lengths have been checked, and the form proves the extension.
            |sums: &mut [[I32s<S>; VECTORS]; PANELS], step: usize| unsafe {
                let word = I32s::splat(simd, i32::from_ne_bytes(*words.get_unchecked(step)));
                for p in 0..PANELS {
                    for j in 0..VECTORS {
                        let from = weights[p].add((step * VECTORS + j) * vector);
                        sums[p][j] = F::add_products(sums[p][j], word, F::read_weights(simd, from));
                    }
                }
            }
        };
        let (turns, turn_len) = (words.len() / PARTIAL_SUMS, PARTIAL_SUMS * VECTORS * vector);
        for turn in 0..turns {
            for weights in weights {
                let here = weights.wrapping_add(turn * turn_len);
                if F::FORM != Form::Bytes || !is_cached {
                    for line in 0..turn_len.div_ceil(CACHE_LINE) {
                        prefetch_far(here.wrapping_add(ONE_ROW_LOOKAHEAD + line * CACHE_LINE));
                    }
                } else if turn.is_multiple_of((CACHED_FETCH_GAP / turn_len).next_power_of_two()) {
                    prefetch_far(here.wrapping_add(CACHED_LOOKAHEAD));
                }
            }
            for part in 0..PARTIAL_SUMS {
                add_step(&mut partial[part], turn * PARTIAL_SUMS + part);
            }
        }
        for step in PARTIAL_SUMS * turns..words.len() {
            add_step(&mut partial[0], step);
        }
        for p in 0..PANELS {
            let mut totals = partial[0][p];
            for part in 1..PARTIAL_SUMS {
                for j in 0..VECTORS {
                    totals[j] = totals[j] + partial[part][p][j];
                }
            }
            self.finish(totals, panels[p].channels.start - self.0.outputs.start);
        }
    }

    /// Hands on the `totals` of the outputs from `column` on.
    #[inline(always)]
    fn finish<S: Simd, const VECTORS: usize>(&mut self, totals: [I32s<S>; VECTORS], column: usize) {
        let sums = &mut self.0.sums[column..][..VECTORS * S::F32_LANES];
        // SAFETY: the floats have these outputs, and so have the sums.
        unsafe {
            if let Some(floats) = self.0.floats {
                return floats.write(&totals, &floats.rows[0], column);
            }
            for j in 0..VECTORS {
                let to = sums.as_mut_ptr().add(j * S::F32_LANES);
                (I32s::read(totals[j].simd(), to) + totals[j]).write(to);
            }
        }
    }
}
