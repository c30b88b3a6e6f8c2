//! A pointwise layer on a single pixel, as in squeeze-and-excitation: a vector times a matrix.
//!
//! Such a call is over before the tables and blocks of [`any_window`](super::any_window) are set up. It
//! reads the same weights and sums in the same order, so it gives the same values.
#![allow(clippy::needless_range_loop, reason = "plain counted loops are sure to unroll")]

use pulp::{Simd, WithSimd};

use super::ConvTask;
use super::any_window::Direct;
use crate::base::order::conv::CHUNK;
use crate::base::{Addend, Clamp, Window};
use crate::gemm::{NO_BIAS, join_pairs, step_factor, tallest};
use crate::simd::{Capable, F32s, Kernel};
use crate::stage::Sink;

/// Whether this module can run `task`.
#[inline]
pub(super) fn fits(task: &ConvTask<'_>) -> bool {
    let (Window { y, x }, output) = (task.window, task.output.view());
    [task.input, output].iter().all(|image| image.size()[..2] == [1, 1] && image.is_interleaved_f32())
        && (y.size, y.start, x.size, x.start) == (1, 0, 1, 0)
        && !matches!(task.addend, Addend::Tensor(addend) if !addend.is_laid_out_like(&output))
}

/// Panics unless the task [`fits`], and has the channels and the window of the filter.
#[inline]
pub(super) fn run(direct: &Direct, packed: &[f32], task: &mut ConvTask<'_>, clamp: Clamp) {
    let (filter, len) = (&direct.filter, task.input.channels());
    assert!(fits(task) && filter.takes(&task.window) && packed.len() == direct.packed_len());
    assert!([len, task.output.channels()] == [filter.inputs, filter.outputs].map(|len| filter.groups * len));
    // SAFETY: the channels of an interleaved pixel are adjacent.
    let input = unsafe { std::slice::from_raw_parts(task.input.address::<f32>(0, 0, 0), len) };
    OnePixel { direct, packed, input, sink: Sink::new(&mut task.output, task.addend, clamp) }
        .dispatch(direct.target);
}

/// The arguments of [`run`], checked.
struct OnePixel<'a> {
    direct: &'a Direct,
    packed: &'a [f32],
    input: &'a [f32],
    sink: Sink,
}

impl WithSimd for OnePixel<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let (inputs, paired) = (self.direct.filter.inputs, self.direct.paired);
        let rows = 1 + (inputs >> usize::from(paired));
        for panel in self.direct.panels.all() {
            let (input, weights) = (
                &self.input[panel.group * inputs..][..inputs],
                &self.packed[panel.start * rows..][..panel.pitch * rows],
            );
            let columns = (self.sink.offset(panel.channels.start as isize), panel.channels.len());
            // SAFETY: the interleaved output has the panel's channels.
            unsafe {
                match (panel.pitch / S::F32_LANES, paired) {
                    (1, false) => multiply::<S, 1, false>(simd, input, weights, columns),
                    (2, false) => multiply::<S, 2, false>(simd, input, weights, columns),
                    (3, false) => multiply::<S, 3, false>(simd, input, weights, columns),
                    (_, false) => multiply::<S, 4, false>(simd, input, weights, columns),
                    (1, true) => multiply::<S, 1, true>(simd, input, weights, columns),
                    (2, true) => multiply::<S, 2, true>(simd, input, weights, columns),
                    (3, true) => multiply::<S, 3, true>(simd, input, weights, columns),
                    (_, true) => multiply::<S, 4, true>(simd, input, weights, columns),
                }
            }
        }
    }
}

/// Multiplies `input` by a `panel` of `VECTORS`, whose first row holds the biases.
///
/// # Safety
/// `sink` has `width` adjacent elements.
#[inline(always)]
unsafe fn multiply<S: Simd, const VECTORS: usize, const PAIRED: bool>(
    simd: S,
    input: &[f32],
    panel: &[f32],
    (sink, width): (Sink, usize),
) {
    if const { tallest(S::CAPABILITIES, VECTORS) == 0 || PAIRED && S::IS_SCALAR } {
        unreachable!("the target has no panel of this width");
    }
    let (lanes, pitch, per_step) = (S::F32_LANES, VECTORS * S::F32_LANES, 1 + usize::from(PAIRED));
    let (mut bias, weights) = panel.split_at(pitch);
    for (index, chunk) in input.chunks(CHUNK).enumerate() {
        let mut sums = [F32s::zero(simd); VECTORS];
        for j in 0..VECTORS {
            sums[j] = F32s::load(simd, &bias[j * lanes..]);
        }
        let rows = weights[index * CHUNK / per_step * pitch..].chunks_exact(pitch);
        for (inputs, row) in chunk.chunks_exact(per_step).zip(rows) {
            let input = if PAIRED {
                // SAFETY: a paired step has two inputs.
                unsafe { F32s::read_pair(simd, inputs.as_ptr()) }
            } else {
                F32s::splat(simd, inputs[0])
            };
            for j in 0..VECTORS {
                let factor = step_factor::<S, VECTORS, PAIRED>(input, j);
                sums[j] = F32s::load(simd, &row[j * lanes..]).mul_add(factor, sums[j]);
            }
        }
        if PAIRED {
            join_pairs(&mut sums);
        }
        let sink = sink.for_chunk(index == 0, (index + 1) * CHUNK >= input.len());
        for j in 0..VECTORS.div_ceil(per_step) {
            // SAFETY: these columns are below `width`.
            unsafe { sink.put((j * lanes) as isize, sums[j], lanes.min(width - j * lanes)) };
        }
        bias = &NO_BIAS;
    }
}
