//! Winograd's F(4x4, 3x3): 36 products for each 4x4 outputs, where direct convolution takes 144.
//!
//! A block of 6x6 input patches is transformed into 36 matrices, one for each interpolation point.
//! Each is multiplied by that point's weights, a panel at a time, and the results are transformed
//! back while they are in cache.
//!
//! Transformed weights are four times as large. Where they would come from memory and serve few
//! patches, they stay compact and are expanded in registers ([`compact`]), to the same values.

mod compact;
mod transform;
mod weights;

use pulp::{Simd, WithSimd};

use self::compact::CompactProduct;
use self::transform::{Patches, Spectrum, TransformInput, TransformOutput};
use super::direct::Direct;
use super::panels::{Panel, Panels};
use super::tile::{Lookahead, NO_BIAS, Product, Row, TileState, tallest};
use super::{ConvTask, Filter, Sink, even_part};
use crate::simd::{Kernel, MAX_LANES};
use crate::{Arrangement, Clamp, DType, Image, Scratch, Target};

/// The height and width of a patch's outputs.
pub(super) const SIDE: usize = 4;
/// The interpolation points of a patch.
const POINTS: usize = 36;
/// The most transformed weights that are taken to stay in the second-level cache.
const CACHED_WEIGHTS: usize = 160 << 10;

/// The packed weights hold, for each panel, a row of biases, and then either a row for each point
/// and input channel or, if compact, nine rows for each input channel.
#[derive(Clone, Copy, Debug)]
pub(super) struct Winograd {
    filter: Filter,
    compact: bool,
    pub panels: Panels,
}

fn patches_in([height, width]: [usize; 2]) -> usize {
    height.div_ceil(SIDE).saturating_mul(width.div_ceil(SIDE))
}

impl Winograd {
    /// Whether this clearly beats direct convolution. The answer is the same on every target.
    pub fn pays(filter: &Filter, output_size: Option<[usize; 2]>) -> bool {
        let plain = [filter.window.y, filter.window.x].map(|axis| (axis.size, axis.stride, axis.dilation));
        let [height, width] = output_size.unwrap_or([SIDE * 4; 2]);
        let [inputs, outputs] = [filter.inputs, filter.outputs].map(|channels| channels.div_ceil(16) as f32);
        let per_patch = 22.0 * filter.inputs as f32 * outputs + 150.0 * (inputs + outputs);
        let per_pixel = Direct::cycles_per_pixel(filter, true).min(Direct::cycles_per_pixel(filter, false));
        let patches = patches_in([height, width]).max(compact::NARROW);
        plain == [(3, 1, 1); 2] && patches as f32 * per_patch < 0.8 * height as f32 * width as f32 * per_pixel
    }

    pub fn new(filter: Filter, lanes: usize, output_size: Option<[usize; 2]>) -> Self {
        let weights = POINTS.saturating_mul(filter.inputs).saturating_mul(filter.outputs);
        // Networks halve their maps as they double their channels.
        let patches = output_size.map_or((POINTS << 20) / weights, patches_in);
        // A vector of weights arrives in the time of about twice as many products as it has lanes.
        let compact = lanes > 1 && weights > CACHED_WEIGHTS && patches <= tune("CP", 2 * lanes - 1);
        let panels = match compact {
            true => Panels::of_vectors(&filter, lanes, false, 1),
            false if tune("PV", 0) > 0 => Panels::of_vectors(&filter, lanes, false, tune("PV", 0)),
            false => Panels::new(&filter, lanes, false),
        };
        Self { filter, compact, panels }
    }

    /// The packed rows of one panel.
    fn rows(&self) -> usize {
        self.filter.inputs.saturating_mul(if self.compact { 9 } else { POINTS }).saturating_add(1)
    }

    pub fn packed_len(&self) -> usize {
        self.panels.total_pitch().saturating_mul(self.rows())
    }

    /// Packs OIHW `weights`.
    pub fn pack(&self, weights: &[f32], bias: &[f32], packed: &mut [f32]) {
        let (inputs, windows) = (self.filter.inputs, weights.as_chunks::<9>().0);
        for panel in self.panels.all() {
            let (biases, rows) = packed[panel.start * self.rows()..].split_at_mut(panel.pitch);
            biases[..panel.channels.len()].copy_from_slice(&bias[panel.channels.clone()]);
            for input in 0..inputs {
                for (column, channel) in panel.channels.clone().enumerate() {
                    let basis = weights::basis(&windows[channel * inputs + input]);
                    let mut put = |row: usize, value: f32| rows[row * panel.pitch + column] = value;
                    if self.compact {
                        (9 * input..).zip(basis.as_flattened()).for_each(|(row, &value)| put(row, value));
                    } else {
                        let points = weights::expand(&basis);
                        (0..POINTS)
                            .for_each(|point| put(point * inputs + input, points[point / 6][point % 6]));
                    }
                }
            }
        }
    }

    /// Whether `image` can be read or written where it lies.
    pub fn can_reach(image: &Image<'_>) -> bool {
        image.dtype() == DType::F32 && image.is(Arrangement::Interleaved)
    }

    /// Roughly the lane operations for an output of the given size.
    pub fn operations(&self, [height, width, channels]: [usize; 3]) -> f32 {
        let inputs = (channels.div_ceil(self.filter.outputs) * self.filter.inputs) as f32;
        let per_output = (POINTS * self.filter.inputs) as f32 + 300.0;
        patches_in([height, width]) as f32 * (channels as f32 * per_output + 300.0 * inputs)
    }

    /// The most patches in a block: few, to leave the cache to the weights, unless those overflow it.
    fn block_patches(&self) -> usize {
        if tune("BP", 0) > 0 {
            return tune("BP", 0);
        }
        match self.packed_len() / self.filter.groups {
            _ if self.compact => 16,
            ..=CACHED_WEIGHTS => 12,
            _ => 56,
        }
    }

    pub fn block_pixels(&self) -> usize {
        self.block_patches() * SIDE * SIDE
    }

    pub fn scratch_bytes(&self) -> usize {
        let (inputs, patches) = (self.filter.inputs, self.block_patches());
        Scratch::bytes_for::<f32>(Spectrum::len(patches, inputs))
            + Scratch::bytes_for::<f32>(Spectrum::len(patches, self.panels.width))
            + Scratch::bytes_for::<f32>(inputs)
            + Scratch::bytes_for::<isize>(inputs)
            + Scratch::bytes_for::<Row>(patches)
            + TileState::SCRATCH_BYTES
    }

    /// Panics unless the images fit the filter, and can be reached where they lie.
    pub fn run(
        &self,
        target: Target,
        packed: &[f32],
        task: ConvTask<'_>,
        clamp: Clamp,
        scratch: Scratch<'_>,
    ) {
        assert!(packed.len() == self.packed_len());
        assert!(Self::can_reach(&task.input) && Self::can_reach(&task.output.view()));
        Convolve { winograd: self, packed, task, clamp, scratch }.dispatch(target);
    }
}

/// The arguments of [`Winograd::run`], checked.
struct Convolve<'a, 't, 's> {
    winograd: &'a Winograd,
    packed: &'a [f32],
    task: ConvTask<'t>,
    clamp: Clamp,
    scratch: Scratch<'s>,
}

impl WithSimd for Convolve<'_, '_, '_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self { winograd, packed, mut task, clamp, mut scratch } = self;
        let Winograd { filter: Filter { inputs, .. }, compact, panels } = *winograd;
        let [height, width, channels] = task.output.size();
        let sink = Sink::new(&mut task.output, task.addend, clamp);
        let total = patches_in([height, width]);
        let capacity = even_part(total, winograd.block_patches(), if compact { compact::NARROW } else { 1 });

        let values = Spectrum::new(&mut scratch, capacity, inputs, MAX_LANES);
        let pitch = panels.vectors() * S::F32_LANES;
        let sums = Spectrum::new(&mut scratch, capacity, pitch, pitch);
        let zeros = scratch.take::<f32>(inputs);
        zeros.fill(0.0);
        let offsets = scratch.take::<isize>(inputs);
        offsets
            .iter_mut()
            .enumerate()
            .for_each(|(channel, offset)| *offset = values.channel(channel) as isize);
        let rows = scratch.take::<Row>(capacity);
        rows.iter_mut()
            .zip(0..)
            .for_each(|(row, patch)| *row = [MAX_LANES, pitch].map(|step| patch * step as isize));
        let mut state = TileState::new(&mut scratch);

        for first in (0..total).step_by(capacity) {
            let patches = Patches { first, count: capacity.min(total - first), size: [height, width] };
            let mut transformed = None;
            for panel in panels.within(task.first_channel..task.first_channel + channels) {
                let Panel { group, pitch, .. } = panel;
                if transformed.replace(group) != Some(group) {
                    let input = task.input.select(group * inputs..(group + 1) * inputs);
                    let padded = if compact { patches.count.next_multiple_of(compact::NARROW) } else { 0 };
                    TransformInput { input, window: task.window, patches, padded, zeros, values }.call(simd);
                }
                let (bias, weights) = packed[panel.start * winograd.rows()..].split_at(pitch);
                if compact {
                    CompactProduct {
                        weights: &weights[..9 * inputs * pitch],
                        values,
                        sums,
                        patches: patches.count,
                    }
                    .call(simd);
                } else {
                    let (matrix, tiles) =
                        (inputs * pitch, patches.count.div_ceil(tallest(S::F32_LANES, panels.vectors())));
                    let per_matrix = Lookahead::new(weights.as_ptr(), matrix, inputs * tiles);
                    for point in 0..POINTS {
                        state.ahead = per_matrix.starting_at(weights[(point + 1) * matrix..].as_ptr());
                        let product = Product {
                            rows: &rows[..patches.count],
                            input: values.point(point),
                            offsets,
                            runs: &[[0, inputs]],
                            panel: weights[point * matrix..].as_ptr(),
                            bias: NO_BIAS.as_ptr(),
                            width: pitch,
                            paired: false,
                            sink: Sink::plain(sums.point(point)),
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

pub(crate) fn tune(name: &str, default: usize) -> usize {
    static KNOBS: std::sync::OnceLock<Vec<(String, usize)>> = std::sync::OnceLock::new();
    let knobs = KNOBS.get_or_init(|| {
        std::env::vars()
            .filter_map(|(k, v)| Some((k.strip_prefix("K_")?.to_string(), v.parse().ok()?)))
            .collect()
    });
    knobs.iter().find(|(k, _)| k == name).map_or(default, |(_, v)| *v)
}
