//! The loops over one band, and the scratch that they work in.

use std::ops::Range;

use pulp::{Simd, WithSimd};

use super::products::{Products, Values, whole_tiles};
use super::transforms::{FromPoints, ToPoints};
use super::{POINTS, SIDE, SLICE, TILE};
use crate::base::tuning::int8_conv as tuning;
use crate::base::{Arrangement, MAX_LANES, Scratch, even_part, parts};
use crate::gemm::{MAX_WIDTH, Row};
use crate::int8::dense::{DensePlan, DenseWeights};
use crate::int8::epilogue::{Epilogue, Sums};
use crate::int8::product::Form;
use crate::int8::task::lies_like;
use crate::int8::{Rescaling, Task};
use crate::simd::{I16s, Kernel};

/// The scratch for bands of some patches down and across.
pub(super) struct Room<'a> {
    plan: &'a DensePlan,
    layout: Values,
    /// The band's input, with its padding.
    pixels: &'a mut [i16],
    values: &'a mut [i16],
    weights: &'a mut [i16],
    sums: &'a mut [i32],
    /// A slice of the outputs of a row of patches.
    results: &'a mut [i32],
    /// The offsets in a row of the output.
    offsets: &'a mut [Row],
}

impl<'a> Room<'a> {
    /// The layout of the values, and the lengths of the slices in their order.
    fn sizes(plan: &DensePlan, [down, across]: [usize; 2]) -> (Values, [usize; 3], [usize; 2], usize) {
        let (lanes, filter) = (plan.target.lanes(), plan.filter);
        let (layout, step) = (Values::new(down * across, filter.inputs, lanes), Products::step_len(lanes));
        let pixels = ((TILE * down + 2) * (TILE * across + 2)).saturating_mul(filter.groups * filter.inputs);
        let steps = tuning::winograd_weights(plan.target.caches()) / size_of::<i16>() / step;
        let steps = even_part(plan.tap_steps(), steps, 1);
        (
            layout,
            [pixels.saturating_add(Form::SLACK), POINTS * layout.point, steps * step],
            [whole_tiles(down * across) * POINTS, across * TILE * TILE].map(|len| len * SLICE * lanes),
            across * TILE,
        )
    }

    /// Saturates.
    pub fn bytes(plan: &DensePlan, band: [usize; 2]) -> usize {
        let (_, narrow, wide, offsets) = Self::sizes(plan, band);
        let pieces =
            narrow.map(Scratch::bytes_for::<i16>).into_iter().chain(wide.map(Scratch::bytes_for::<i32>));
        pieces.fold(Scratch::bytes_for::<Row>(offsets), usize::saturating_add)
    }

    pub fn new(plan: &'a DensePlan, band: [usize; 2], mut scratch: Scratch<'a>) -> Self {
        let (layout, narrow, wide, offsets) = Self::sizes(plan, band);
        let [pixels, values, weights] = narrow.map(|len| scratch.take(len));
        let [sums, results] = wide.map(|len| scratch.take(len));
        Self { plan, layout, pixels, values, weights, sums, results, offsets: scratch.take(offsets) }
    }

    /// Computes a band, whose input is cropped to what it reads. Panics unless it fits the room.
    pub fn run(&mut self, weights: DenseWeights<'_>, rescaling: &Rescaling, mut task: Task<'_>) {
        let (plan, size @ [height, width, channels]) = (self.plan, task.output.size());
        assert!(task.output.is(Arrangement::Interleaved));
        assert!(task.residual.is_none_or(|own| lies_like(&own, &task.output.view())));
        let (patches, strides) = ([height, width].map(|len| len.div_ceil(TILE)), task.output.strides());
        let padded = patches.map(|patches| TILE * patches + 2);
        plan.copy_with_padding(&task, rescaling.input, padded, bytemuck::cast_slice_mut(self.pixels));
        for (offsets, x) in self.offsets[..width].iter_mut().zip(0..) {
            *offsets = [0, x * strides.column];
        }
        let channels = task.first_channel..task.first_channel + channels;
        let parameters = weights.parameters.select(channels.clone());
        Band {
            room: self,
            weights,
            epilogue: Epilogue::of_images(
                plan.target,
                parameters,
                rescaling,
                &mut task.output,
                task.residual,
            ),
            zero_point: Form::Pairs.zero_point(rescaling.input),
            pixel: task.input.channels(),
            size: [size[0], size[1]],
            output_row: strides.row,
            channels,
        }
        .dispatch(plan.target);
    }
}

/// A band whose input and offsets are in the room.
struct Band<'b, 'a> {
    room: &'b mut Room<'a>,
    weights: DenseWeights<'b>,
    epilogue: Epilogue<'b>,
    /// What the input's zero point counts in a product.
    zero_point: i32,
    /// The channels of the input.
    pixel: usize,
    /// The height and width of the output, the elements between its rows, and which of the layer's channels it has.
    size: [usize; 2],
    output_row: isize,
    channels: Range<usize>,
}

impl WithSimd for Band<'_, '_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(mut self, simd: S) {
        let (plan, layout, weights, lanes) = (self.room.plan, self.room.layout, self.weights, S::F32_LANES);
        let (patches, steps) = (self.size.map(|len| len.div_ceil(TILE)), plan.tap_steps());
        let (mut first_group, mut last_group, mut start) = (None, None, [0; MAX_WIDTH]);
        for panel in plan.packing.panels.within(self.channels.clone()) {
            let group = panel.group - *first_group.get_or_insert(panel.group);
            if last_group.replace(group) != Some(group) {
                let pixels = &self.room.pixels[group * plan.filter.inputs..];
                ToPoints { pixels, pixel: self.pixel, patches, layout, values: self.room.values }.call(simd);
            }
            weights.start(simd, (plan.taps, &panel), (&[0..3, 0..3], self.zero_point), &mut start);
            let mut ahead = weights.lookahead(&plan.packing, &panel, SIDE * steps * panel.pitch / lanes);
            for columns in parts(panel.channels.len(), SLICE * lanes) {
                let channels = panel.channels.start + columns.start..panel.channels.start + columns.end;
                let (vectors, mut zero_points) = (columns.len().div_ceil(lanes), [[0; 2]; SLICE * MAX_LANES]);
                if let Some(points) = weights.parameters.zero_points {
                    for (pair, &point) in zero_points.iter_mut().zip(&points[channels.clone()]) {
                        *pair = [point as i16; 2];
                    }
                }
                Products {
                    panel: &weights.packed[plan.packing.position(&panel, 0) + 2 * columns.start..],
                    panel_row: 2 * panel.pitch,
                    steps,
                    zero_points: &zero_points.as_flattened()[..vectors * I16s::<S>::LEN],
                    weights: self.room.weights,
                    patches: patches[0] * patches[1],
                    layout,
                    values: self.room.values,
                    sums: self.room.sums,
                    ahead: &mut ahead,
                }
                .run(simd);
                self.finish(simd, &start[columns.start..][..vectors * lanes], channels);
            }
        }
    }
}

impl Band<'_, '_> {
    /// Writes the layer's `channels`, whose sums are in the room and begin at `start`.
    #[inline(always)]
    fn finish<S: Simd>(&mut self, simd: S, start: &[i32], channels: Range<usize>) {
        let (Room { sums, results, offsets, .. }, [height, width]) = (&mut *self.room, self.size);
        let (across, pitch) = (width.div_ceil(TILE), SLICE * S::F32_LANES);
        let channels = channels.start - self.channels.start..channels.end - self.channels.start;
        for (rows, sums) in parts(height, TILE).zip(sums.chunks_exact_mut(across * POINTS * pitch)) {
            FromPoints { sums, start, pixels: results }.call(simd);
            for (y, values) in rows.zip(results.chunks_exact_mut(across * TILE * pitch)) {
                let sums = Sums { values, pitch, rows: &offsets[..width], channels: channels.clone() };
                // SAFETY: the offsets are those of a row of the output, and so of the residual.
                unsafe { self.epilogue.moved(y as isize * self.output_row).finish(simd, sums) };
            }
        }
    }
}
