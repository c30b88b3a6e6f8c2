//! The same patches in several slices of a volume, between the transforms.

use std::ops::Range;

use pulp::{Simd, WithSimd};

use super::matrices::Matrices;
use super::patches::Patches;
use super::small_maps::CompactProduct;
use super::spectrum::{QUAD, Sums, Values};
use super::transform::TransformInput;
use super::{POINTS, WinogradVolumes};
use crate::base::order::conv::MAX_WINOGRAD_DEPTH;
use crate::base::{Axis, Image, Scratch, Window};
use crate::gemm::{BURST, Lookahead, NO_BIAS, Product, Row, Run, STEPS_PER_FETCH, TileState};
use crate::simd::{Kernel, Vouched};
use crate::stage::Sink;

/// The scratch of a block. The values and the sums hold the patches of each slice in turn.
pub(super) struct Block<'a> {
    layer: &'a WinogradVolumes,
    /// As seen from the slices that are read.
    depth: Axis,
    /// The slices that are read, and those that are written.
    slices: [usize; 2],
    /// Those of one slice.
    patches: Patches,
    /// The patches from one slice to the next: whole quads.
    pub pitch: usize,
    values: Values,
    pub sums: Sums,
    zeros: &'a [f32],
    offsets: &'a [isize],
    rows: &'a [Row],
    matrices: Matrices<'a>,
    state: TileState<'a>,
}

impl<'a> Block<'a> {
    pub fn new<'s: 'a>(
        layer: &'a WinogradVolumes,
        depth: Axis,
        slices: [usize; 2],
        patches: Patches,
        scratch: &mut Scratch<'s>,
    ) -> Self {
        let (inputs, pitch) = (layer.inputs, patches.count.next_multiple_of(QUAD));
        let values = Values::new(scratch, slices[0] * pitch, inputs);
        let sums = Sums::new(scratch, slices[1] * pitch, layer.sums_pitch());
        let zeros = scratch.take::<f32>(inputs);
        zeros.fill(0.0);
        let offsets = scratch.take::<isize>(depth.size * inputs);
        for (tap, offsets) in offsets.chunks_exact_mut(inputs).enumerate() {
            for (channel, offset) in offsets.iter_mut().enumerate() {
                *offset = values.offset(tap * depth.dilation * pitch, channel) as isize;
            }
        }
        let rows = scratch.take::<Row>(slices[1] * patches.count);
        for (slice, rows) in rows.chunks_exact_mut(patches.count).enumerate() {
            let first = depth.position(slice, 0).wrapping_mul(values.offset(pitch, 0) as isize);
            for (patch, row) in rows.iter_mut().enumerate() {
                let input = first.wrapping_add(values.offset(patch, 0) as isize);
                *row = [input, sums.offset(slice * pitch + patch) as isize];
            }
        }
        Self {
            layer,
            depth,
            slices,
            patches,
            pitch,
            values,
            sums,
            zeros,
            offsets,
            rows,
            matrices: Matrices::new(&layer.stacked, scratch),
            state: TileState::new(scratch),
        }
    }

    /// Fills the values of `slice`. Panics unless `input` is one group of interleaved `f32`.
    pub fn transform(&mut self, slice: usize, input: Image<'_>, window: Window) {
        assert!(
            slice < self.slices[0] && input.is_interleaved_f32() && input.channels() == self.layer.inputs
        );
        let (Self { patches, zeros, .. }, values) = (&*self, self.values.from(slice * self.pitch));
        let padded = if self.layer.stacked.expands_in_registers() { self.pitch } else { 0 };
        // SAFETY: the input has just been checked, and the values have room for whole quads of each slice.
        let _vouched = unsafe { Vouched::new() };
        TransformInput { input, window, patches: *patches, padded, zeros, values, _vouched }
            .dispatch(self.layer.stacked.target);
    }
}

/// Fills the sums of a block whose values are complete. `weights` start with those of a panel of `pitch`.
pub(super) struct Products<'b, 'a> {
    pub block: &'b mut Block<'a>,
    pub weights: &'b [f32],
    pub pitch: usize,
    pub _vouched: Vouched,
}

impl WithSimd for Products<'_, '_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        if self.block.layer.stacked.expands_in_registers() { self.compact(simd) } else { self.expanded(simd) }
    }
}

impl Products<'_, '_> {
    /// Each tap continues the sums of the slices in which it meets the input.
    #[inline(always)]
    fn compact<S: Simd>(self, simd: S) {
        let Block { layer, depth, slices: [read, written], pitch, values, sums, .. } = *self.block;
        // SAFETY: the sums have room for whole quads of each slice.
        unsafe { sums.at(0, 0).write_bytes(0, sums.offset(written * pitch)) };
        for tap in 0..depth.size {
            let (weights, channels) = (&self.weights[tap * 9 * layer.inputs * self.pitch..], layer.inputs);
            let slices = depth.outputs(tap, written, read);
            if !slices.is_empty() {
                let values = values.from(depth.position(slices.start, tap) as usize * pitch);
                let (sums, patches) = (sums.from(slices.start * pitch), slices.len() * pitch);
                // SAFETY: each of these slices has whole quads of values and of sums.
                let _vouched = unsafe { Vouched::new() };
                CompactProduct { weights, channels, values, sums, patches, resumes: true, _vouched }
                    .run(simd);
            }
        }
    }

    /// Neighbouring slices that have the same taps on the input share a product.
    #[inline(always)]
    fn expanded<S: Simd>(self, simd: S) {
        let Self { block, weights, pitch, .. } = self;
        let Block { layer, depth, slices: [read, written], patches, values, sums, offsets, rows, .. } =
            *block;
        let (inputs, interior) = (layer.inputs, depth.interior(written, read));
        let alike = (0..written)
            .filter(|slice| !interior.contains(slice) || *slice == interior.start)
            .map(|slice| if interior.contains(&slice) { interior.clone() } else { slice..slice + 1 });
        let tiles =
            |slices: &Range<usize>| (slices.len() * patches.count).div_ceil(layer.stacked.tile_height);
        let passes: usize =
            alike.clone().map(|slices| tiles(&slices) * depth.taps(slices.start, read).len()).sum();
        let ahead =
            Lookahead::new(weights.as_ptr(), offsets.len() * pitch, passes * inputs / STEPS_PER_FETCH);
        let each_tap: [Run; MAX_WINOGRAD_DEPTH] =
            std::array::from_fn(|tap| [tap * inputs, (tap + 1) * inputs]);
        for point in 0..POINTS {
            let matrix = block.matrices.next(simd, weights, pitch, point).as_ptr_range();
            block.state.ahead = ahead.starting_at(matrix.end);
            for slices in alike.clone() {
                let taps = depth.taps(slices.start, read);
                let all_taps = [[taps.start * inputs, taps.end * inputs]];
                let product = Product {
                    rows: &rows[slices.start * patches.count..slices.end * patches.count],
                    input: values.at(0, point, 0),
                    offsets,
                    // A burst must not straddle two slices.
                    runs: if inputs.is_multiple_of(BURST) { &all_taps } else { &each_tap[taps] },
                    bursts: true,
                    panel: matrix.start,
                    bias: NO_BIAS.as_ptr(),
                    width: pitch,
                    paired: false,
                    sink: Sink::plain(sums.at(0, point)),
                    quad_stride: 4,
                };
                // SAFETY: the rows and the runs name this point's sums, and its values in slices that are read.
                unsafe { product.compute(simd, &mut block.state) };
            }
        }
    }
}
