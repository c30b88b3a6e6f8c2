//! Pointwise convolution from NCHW to NCHW, with nothing transposed.
//!
//! The tile's operands swap roles: its rows are output channels, whose weights are broadcast, and
//! its panel is a copy of a few vectors of each input plane. A row of ones picks up the bias. The
//! weights and the order of each sum are those of [`any_window`](super::any_window), and so are the values.

use pulp::{Simd, WithSimd};

use super::any_window::Direct;
use super::{ConvTask, Filter};
use crate::base::Arrangement::{Interleaved, Planar};
use crate::base::order::conv::CHUNK;
use crate::base::tuning::conv as tuning;
use crate::base::{Axis, Clamp, DType, Image, Scratch};
use crate::gemm::{MAX_WIDTH, NO_BIAS, Product, Row, TileState, best_vectors};
use crate::simd::{Capable, F32s, Kernel};
use crate::stage::Sink;

/// Whether the filter is one that this module can run.
pub(super) fn fits(filter: &Filter) -> bool {
    [filter.window.y, filter.window.x].iter().all(|axis| (axis.size, axis.stride) == (1, 1))
}

fn can_reach(image: &Image<'_>) -> bool {
    image.dtype() == DType::F32 && image.is(Planar) && !image.is(Interleaved)
}

/// Whether the images can be reached, and idle lanes cost less than transposing, in tasks of `size`.
pub(super) fn pays(direct: &Direct, images: &[Image<'_>; 2], size: [usize; 2]) -> bool {
    // Equal sizes rule out padding.
    let reachable = images.iter().all(can_reach) && images[0].size()[..2] == images[1].size()[..2];
    if !reachable || !fits(&direct.filter) || direct.paired {
        return false;
    }
    let (lanes, cached) = (direct.target.lanes(), tuning::cached_weights(direct.target.caches()));
    let Filter { inputs, outputs, .. } = direct.filter;
    let flat = images.iter().all(|image| image.can_flatten() && image.width() == size[1]);
    let pixels = if flat { size[0] * size[1] } else { size[1] };
    let transposing = 16.0 / inputs as f32 + 16.0 / outputs as f32;
    direct.packed_len() <= 2 * cached
        && (pixels.next_multiple_of(lanes) as f32) < pixels as f32 * (1.0 + transposing)
}

pub(super) fn scratch_bytes(filter: &Filter) -> usize {
    let steps = 1 + filter.inputs;
    Scratch::bytes_for::<f32>(steps * MAX_WIDTH)
        + Scratch::bytes_for::<isize>(steps)
        + Scratch::bytes_for::<Row>(MAX_WIDTH)
        + TileState::SCRATCH_BYTES
}

/// Panics unless [`pays`] would accept the images.
pub(super) fn run(direct: &Direct, packed: &[f32], task: ConvTask<'_>, clamp: Clamp, scratch: Scratch<'_>) {
    let (input, output) = (task.input, task.output.view());
    let reachable = |image: &Image<'_>| image.dtype() == DType::F32 && image.is(Planar);
    assert!(packed.len() == direct.packed_len() && fits(&direct.filter) && !direct.paired);
    assert!(reachable(&input) && reachable(&output) && input.size()[..2] == output.size()[..2]);
    assert!(matches!([task.window.y, task.window.x], [Axis { start: 0, .. }, Axis { start: 0, .. }]));
    PlanarPointwise { direct, packed, task, clamp, scratch }.dispatch(direct.target);
}

/// The arguments of [`run`], checked.
struct PlanarPointwise<'a, 't, 's> {
    direct: &'a Direct,
    packed: &'a [f32],
    task: ConvTask<'t>,
    clamp: Clamp,
    scratch: Scratch<'s>,
}

impl WithSimd for PlanarPointwise<'_, '_, '_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self { direct, packed, mut task, clamp, mut scratch } = self;
        let (inputs, steps) = (direct.filter.inputs, 1 + direct.filter.inputs);
        let sink = Sink::new(&mut task.output, task.addend, clamp);
        let (mut input, mut output) = (task.input, task.output.view());
        if input.can_flatten() && output.can_flatten() && input.width() > 1 {
            (input, output) = (input.flatten(), output.flatten());
        }
        let copy = scratch.take::<f32>(steps * MAX_WIDTH);
        let (offsets, rows) = (scratch.take::<isize>(steps), scratch.take::<Row>(MAX_WIDTH));
        let mut state = TileState::new(&mut scratch);
        let mut offsets_pitch = 0;

        let [height, len, channels] = output.size();
        let vectors = len.div_ceil(S::F32_LANES);
        let parts = vectors.div_ceil(best_vectors(S::CAPABILITIES));
        for (y, part) in (0..height).flat_map(|y| (0..parts).map(move |part| (y, part))) {
            // The product passes 2^32 on a plane of 640 by 640.
            let start = |part: usize| (part as u64 * vectors as u64 / parts as u64) as usize * S::F32_LANES;
            let [x, end] = [start(part), start(part + 1)];
            let (pitch, width) = (end - x, end.min(len) - x);
            let mut copied = None;
            for panel in direct.panels.within(task.first_channel..task.first_channel + channels) {
                if copied.replace(panel.group) != Some(panel.group) {
                    let planes = input.select(panel.group * inputs..(panel.group + 1) * inputs);
                    copy_planes(simd, planes.crop(y..y + 1, x..x + width), &mut copy[..steps * pitch], pitch);
                }
                if std::mem::replace(&mut offsets_pitch, panel.pitch) != panel.pitch {
                    offsets
                        .iter_mut()
                        .zip(0..)
                        .for_each(|(offset, step)| *offset = step * panel.pitch as isize);
                }
                let rows = &mut rows[..panel.channels.len()];
                for (column, (row, channel)) in rows.iter_mut().zip(panel.channels.clone()).enumerate() {
                    *row = [column as isize, output.channel_offset(channel - task.first_channel)];
                }
                let sink = sink.offset(y as isize * output.strides().row + x as isize);
                for first in (1..steps).step_by(CHUNK) {
                    let (is_first, end) = (first == 1, steps.min(first + CHUNK));
                    let product = Product {
                        rows,
                        input: packed[panel.start * steps..].as_ptr(),
                        offsets,
                        runs: &[[first - usize::from(is_first), end]],
                        bursts: false,
                        panel: copy.as_ptr(),
                        bias: NO_BIAS.as_ptr(),
                        width,
                        paired: false,
                        sink: sink.for_chunk(is_first, end == steps),
                        quad_stride: 4,
                    };
                    // SAFETY: the rows and offsets name the panel's weights, and `width` pixels of
                    // its output planes.
                    unsafe { product.compute(simd, &mut state) };
                }
            }
        }
    }
}

/// Fills `to` with a row of ones and then a row for each plane of a one-row planar image.
#[inline(always)]
fn copy_planes<S: Simd>(simd: S, planes: Image<'_>, to: &mut [f32], pitch: usize) {
    let (ones, rows) = to.split_at_mut(pitch);
    ones.fill(1.0);
    for (channel, row) in rows.chunks_exact_mut(pitch).enumerate() {
        // SAFETY: a plane's row is contiguous, and `channel` counts the planes.
        let from =
            unsafe { std::slice::from_raw_parts(planes.address::<f32>(0, 0, channel), planes.width()) };
        let (whole, last) = row.split_at_mut(pitch - S::F32_LANES);
        for (to, from) in whole.chunks_exact_mut(S::F32_LANES).zip(from.chunks_exact(S::F32_LANES)) {
            F32s::load(simd, from).store(to);
        }
        F32s::load_partial(simd, &from[whole.len()..]).store(last);
    }
}
