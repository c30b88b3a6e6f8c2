//! The loop over blocks of patches: transform in, multiply a panel at a time, transform out.

use pulp::{Simd, WithSimd};

use super::compact::CompactProduct;
use super::patches::{Footprint, Patches, patches_in};
use super::spectrum::{QUAD, Sums, Values};
use super::transform::{TransformInput, TransformOutput};
use super::{CACHED_WEIGHTS, POINTS, Winograd};
use crate::base::{Clamp, MAX_LANES, Scratch};
use crate::conv::{ConvTask, Filter};
use crate::gemm::lookahead::{Lookahead, STEPS_PER_FETCH};
use crate::gemm::panels::Panel;
use crate::gemm::product::{NO_BIAS, Product, Row, TileState};
use crate::simd::Kernel;
use crate::stage::Sink;

/// The arguments of [`Winograd::run`], checked, for a window without dilation.
pub(super) struct Blocks<'a, 't, 's> {
    pub winograd: &'a Winograd,
    pub packed: &'a [f32],
    pub task: ConvTask<'t>,
    pub clamp: Clamp,
    pub scratch: Scratch<'s>,
}

impl WithSimd for Blocks<'_, '_, '_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self { winograd, packed, mut task, clamp, mut scratch } = self;
        let Winograd { filter: Filter { inputs, .. }, compact, tile_height, panels } = *winograd;
        let [height, width, channels] = task.output.size();
        let sink = Sink::new(&mut task.output, task.addend, clamp);
        let total = patches_in([height, width]);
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
        let mut state = TileState::new(&mut scratch);

        for first in (0..total).step_by(capacity) {
            let [patches, following] =
                [first, first + capacity].map(|first| Patches::new([height, width], first, capacity));
            let mut upcoming = (packed.len() <= CACHED_WEIGHTS).then(|| {
                let written = Footprint::new(patches, &task.output.view(), None);
                [written, Footprint::new(following, &task.input, Some(&task.window))]
            });
            let mut transformed = None;
            for panel in panels.within(task.first_channel..task.first_channel + channels) {
                let Panel { group, pitch, .. } = panel;
                if transformed.replace(group) != Some(group) {
                    let input = task.input.select(group * inputs..(group + 1) * inputs);
                    let padded = if compact { patches.count.next_multiple_of(QUAD) } else { 0 };
                    TransformInput { input, window: task.window, patches, padded, zeros, values }.call(simd);
                }
                let (bias, weights) = packed[panel.start * winograd.rows()..].split_at(pitch);
                if compact {
                    let weights = &weights[..9 * inputs * pitch];
                    CompactProduct { weights, values, sums, patches: patches.count }.call(simd);
                } else {
                    let (matrix, fetches) =
                        (inputs * pitch, inputs * patches.count.div_ceil(tile_height) / STEPS_PER_FETCH);
                    let per_matrix = Lookahead::new(weights.as_ptr(), matrix, fetches);
                    let piece = fetches.max(1) * MAX_LANES;
                    let per_piece = Lookahead::new(weights.as_ptr(), piece, fetches);
                    for point in 0..POINTS {
                        // Weights that stay in cache leave the lookahead to the images.
                        state.ahead = match upcoming.iter_mut().flatten().find_map(|image| image.next(piece))
                        {
                            Some(pixels) => per_piece.starting_at(pixels),
                            None => per_matrix.starting_at(weights[(point + 1) * matrix..].as_ptr()),
                        };
                        let product = Product {
                            rows: &rows[..patches.count],
                            input: values.at(0, point, 0),
                            offsets,
                            runs: &[[0, inputs]],
                            bursts: true,
                            panel: weights[point * matrix..].as_ptr(),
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
                TransformOutput { sums, bias, channels, patches, sink, strides }.call(simd);
            }
        }
    }
}
