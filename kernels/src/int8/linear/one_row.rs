//! A single row, which meets each weight once, so the time is that of fetching them. Unlike in a tile,
//! neighbouring steps add to sums of their own, so that none waits for another.
#![allow(clippy::needless_range_loop, reason = "plain counted loops are sure to unroll")]

use std::marker::PhantomData;
use std::ops::Range;

use pulp::{Simd, WithSimd};

use crate::base::CACHE_LINE;
use crate::base::tuning::int8_linear::{ONE_ROW_FETCH_GAP, ONE_ROW_LOOKAHEAD, PARTIAL_SUMS};
use crate::int8::epilogue::ScaledRows;
use crate::int8::product::{Fixed, Form, Packing, WORD, with_form};
use crate::simd::{I32s, prefetch_far};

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
    fn with_simd<S: Simd>(self, simd: S) {
        let OneRow { packing, packed, is_cached, row, outputs, sums, floats } = self.0;
        let words = &row.as_chunks::<WORD>().0[..packing.steps];
        for panel in packing.panels.within(outputs.clone()) {
            let weights =
                (&packed[packing.position(&panel, 0)..packing.position(&panel, packing.steps)], is_cached);
            let column = panel.channels.start - outputs.start;
            let to = (&mut sums[column..][..panel.pitch], floats, column);
            match panel.pitch / S::F32_LANES {
                1 => Self::add_panel::<S, 1>(simd, words, weights, to),
                2 => Self::add_panel::<S, 2>(simd, words, weights, to),
                3 => Self::add_panel::<S, 3>(simd, words, weights, to),
                _ => Self::add_panel::<S, 4>(simd, words, weights, to),
            }
        }
    }
}

impl<F: Fixed> InForm<'_, F> {
    #[inline(always)]
    fn add_panel<S: Simd, const VECTORS: usize>(
        simd: S,
        words: &[[u8; WORD]],
        (weights, is_cached): (&[i8], bool),
        (sums, floats, column): (&mut [i32], Option<&ScaledRows<'_>>, usize),
    ) {
        let (lanes, turns) = (S::F32_LANES, words.len() / PARTIAL_SUMS);
        let vector = lanes * F::FORM.per_step();
        assert!(weights.len() == words.len() * VECTORS * vector && sums.len() == VECTORS * lanes);
        let mut partial = [[I32s::zero(simd); VECTORS]; PARTIAL_SUMS];
        // SAFETY: each step is one of the words, the lengths have been checked, and the form proves the extension.
        unsafe {
            let add_step = {
                #[inline(always)]
                |sums: &mut [I32s<S>; VECTORS], step: usize| {
                    let word = I32s::splat(simd, i32::from_ne_bytes(*words.get_unchecked(step)));
                    for j in 0..VECTORS {
                        let from = weights.as_ptr().add((step * VECTORS + j) * vector);
                        sums[j] = F::add_products(sums[j], word, F::read_weights(simd, from));
                    }
                }
            };
            let turn_len = PARTIAL_SUMS * VECTORS * vector;
            for turn in 0..turns {
                let ahead = weights.as_ptr().wrapping_add(turn * turn_len + ONE_ROW_LOOKAHEAD);
                // Without dot products, the arithmetic leaves time to fetch what may be in cache already.
                if F::FORM != Form::Bytes || !is_cached {
                    for line in 0..turn_len.div_ceil(CACHE_LINE) {
                        prefetch_far(ahead.wrapping_add(line * CACHE_LINE));
                    }
                } else if turn.is_multiple_of((ONE_ROW_FETCH_GAP / turn_len).next_power_of_two()) {
                    prefetch_far(ahead);
                }
                for part in 0..PARTIAL_SUMS {
                    add_step(&mut partial[part], turn * PARTIAL_SUMS + part);
                }
            }
            for step in PARTIAL_SUMS * turns..words.len() {
                add_step(&mut partial[0], step);
            }
            let mut totals = partial[0];
            for part in 1..PARTIAL_SUMS {
                for j in 0..VECTORS {
                    totals[j] = totals[j] + partial[part][j];
                }
            }
            if let Some(floats) = floats {
                return floats.write(&totals, &floats.rows[0], column);
            }
            for j in 0..VECTORS {
                let to = sums.as_mut_ptr().add(j * lanes);
                (I32s::read(simd, to) + totals[j]).write(to);
            }
        }
    }
}
