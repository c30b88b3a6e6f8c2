//! The loop over blocks of patches: transform in, multiply a panel at a time, transform out.

use pulp::{Simd, WithSimd};

use super::matrices::Matrices;
use super::patches::{Footprint, Patches, patches_in, tilings};
use super::small_maps::CompactProduct;
use super::spectrum::{QUAD, Sums, Values};
use super::transform::{TransformInput, TransformOutput};
use super::{POINTS, Winograd};
use crate::base::{Clamp, MAX_LANES, Scratch};
use crate::conv::{ConvTask, Filter};
use crate::gemm::{Lookahead, NO_BIAS, Panel, Product, Row, STEPS_PER_FETCH, TileState};
use crate::simd::{Kernel, Vouched};
use crate::stage::Sink;

/// Panics unless the images fit the filter, and are interleaved f32.
pub(super) fn run(
    winograd: &Winograd,
    packed: &[f32],
    task: ConvTask<'_>,
    clamp: Clamp,
    scratch: Scratch<'_>,
) {
    assert!(packed.len() == winograd.packed_len());
    assert!(task.input.is_interleaved_f32() && task.output.is_interleaved_f32());
    Blocks { winograd, packed, task, clamp, scratch }.dispatch(winograd.target);
}

/// The arguments of [`run`], checked.
struct Blocks<'a, 't, 's> {
    winograd: &'a Winograd,
    packed: &'a [f32],
    task: ConvTask<'t>,
    clamp: Clamp,
    scratch: Scratch<'s>,
}

impl WithSimd for Blocks<'_, '_, '_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self { winograd, packed, mut task, clamp, mut scratch } = self;
        let Winograd { filter: Filter { inputs, .. }, tile_height, panels, .. } = *winograd;
        let in_registers = winograd.expands_in_registers();
        let [height, width, channels] = task.output.size();
        let sink = Sink::new(&mut task.output, task.addend, clamp);
        let tilings = tilings(&task.window, [height, width]);
        let total = patches_in(tilings);
        let capacity = winograd.even_block(total);

        let values = Values::new(&mut scratch, capacity, inputs);
        let sums = Sums::new(&mut scratch, capacity, panels.vectors() * S::F32_LANES);
        let zeros = scratch.take::<f32>(inputs);
        zeros.fill(0.0);
        let (offsets, rows) = (scratch.take::<isize>(inputs), scratch.take::<Row>(capacity));
        offsets
            .iter_mut()
            .zip(0..)
            .for_each(|(offset, channel)| *offset = values.offset(0, channel) as isize);
        for (patch, row) in rows.iter_mut().enumerate() {
            *row = [values.offset(patch, 0) as isize, sums.offset(patch) as isize];
        }
        let (mut matrices, mut state) = (Matrices::new(winograd, &mut scratch), TileState::new(&mut scratch));

        for first in (0..total).step_by(capacity) {
            let [patches, following] =
                [first, first + capacity].map(|first| Patches::new(tilings, first, capacity));
            let mut upcoming = winograd.are_cached(packed.len()).then(|| {
                let written = Footprint::new(patches, &task.output.view(), None);
                [written, Footprint::new(following, &task.input, Some(&task.window))]
            });
            let mut transformed = None;
            for panel in panels.within(task.first_channel..task.first_channel + channels) {
                let Panel { group, pitch, .. } = panel;
                if transformed.replace(group) != Some(group) {
                    let input = task.input.select(group * inputs..(group + 1) * inputs);
                    let padded = if in_registers { patches.count.next_multiple_of(QUAD) } else { 0 };
                    // SAFETY: the input is interleaved f32, and the values have room for whole quads of a block.
                    let _vouched = unsafe { Vouched::new() };
                    TransformInput { input, window: task.window, patches, padded, zeros, values, _vouched }
                        .call(simd);
                }
                let (bias, weights) = packed[panel.start * winograd.rows()..].split_at(pitch);
                if in_registers {
                    // SAFETY: the values have just been filled up to whole quads, and the sums are as many.
                    let _vouched = unsafe { Vouched::new() };
                    CompactProduct {
                        weights,
                        channels: inputs,
                        values,
                        sums,
                        patches: patches.count,
                        resumes: false,
                        _vouched,
                    }
                    .run(simd);
                } else {
                    let fetches = inputs * patches.count.div_ceil(tile_height) / STEPS_PER_FETCH;
                    let per_matrix = Lookahead::new(weights.as_ptr(), inputs * pitch, fetches);
                    let piece = fetches.max(1) * MAX_LANES;
                    let per_piece = Lookahead::new(weights.as_ptr(), piece, fetches);
                    for point in 0..POINTS {
                        let matrix = matrices.next(simd, weights, pitch, point).as_ptr_range();
                        // Weights that stay in cache leave the lookahead to the images.
                        state.ahead = match upcoming.iter_mut().flatten().find_map(|image| image.next(piece))
                        {
                            Some(pixels) => per_piece.starting_at(pixels),
                            None => per_matrix.starting_at(matrix.end),
                        };
                        let product = Product {
                            rows: &rows[..patches.count],
                            input: values.at(0, point, 0),
                            offsets,
                            runs: &[[0, inputs]],
                            bursts: true,
                            panel: matrix.start,
                            bias: NO_BIAS.as_ptr(),
                            width: pitch,
                            paired: false,
                            sink: Sink::plain(sums.at(0, point)),
                            quad_stride: 4,
                        };
                        // SAFETY: the rows and offsets name this point's values and sums.
                        unsafe { product.compute(simd, &mut state) };
                    }
                }
                let sink = sink.offset((panel.channels.start - task.first_channel) as isize);
                let (strides, channels) = (task.output.strides(), panel.channels.len());
                // SAFETY: the sums are complete, and the sink starts at the panel's channels of the output.
                let _vouched = unsafe { Vouched::new() };
                TransformOutput { sums, bias, channels, patches, sink, strides, _vouched }.call(simd);
            }
        }
    }
}
