//! Two taps along a row, with three products for two outputs. This smallest form of Winograd's algorithm
//! transforms little, and makes the weights only half as large again, so it pays where tiles of four do not.
//!
//! ```text
//! even = a x0 + b x1 = (a + b) x1 + a (x0 - x1)
//! odd  = a x1 + b x2 = (a + b) x1 - b (x1 - x2)
//! ```
//!
//! Each product is a direct layer of one column. The shared one goes into the even outputs, where the other
//! two take it as their addend, so nothing is left to transform back.

use pulp::{Simd, WithSimd};

use crate::base::Arrangement::Interleaved;
use crate::base::order::conv as model;
use crate::base::{Addend, Axis, Clamp, Image, ImageMut, Scratch, Window};
use crate::conv::{ConvPlan, ConvTask, Filter, Preferences, Sequel, Stretch};
use crate::simd::{F32s, Kernel, Target};

/// The packed weights hold the shared product with the bias, and then those of the odd and the even outputs.
#[derive(Clone, Copy)]
pub struct TwoTaps {
    target: Target,
    /// Of one product.
    filter: Filter,
    pub(super) product: ConvPlan,
}

impl TwoTaps {
    /// The factors of the two taps in each product.
    const FACTORS: [[f32; 2]; 3] = [[1.0, 1.0], [0.0, -1.0], [1.0, 0.0]];

    /// None unless the window is one or two rows of two neighbouring taps at stride 1, with enough channels.
    pub fn new(target: Target, filter: Filter) -> Option<Self> {
        let Window { y, x: Axis { size: 2, stride: 1, dilation: 1, .. } } = filter.window else {
            return None;
        };
        if y.size > 2 || !model::suits_pairs(y.size * filter.inputs, filter.outputs) {
            return None;
        }
        let filter = Filter { window: Window { y, x: Axis { stride: 2, ..Axis::POINT } }, ..filter };
        let product =
            ConvPlan::new(target, filter, Preferences { problem: None, direct_only: true, planar: false });
        Some(Self { target, filter, product })
    }

    /// Whether this is faster than direct convolution, for an output of this height and width.
    pub fn beats_direct(&self, output: [usize; 2]) -> bool {
        model::repays_pairs(output)
    }

    /// The same against Winograd's tiles of four.
    pub fn beats_tiles(&self, [height, width]: [usize; 2]) -> bool {
        let Filter { inputs, outputs, window, .. } = self.filter;
        !model::tiles_beat_pairs(window.y.size * inputs, outputs, height.saturating_mul(width))
    }

    pub(super) fn packed_len(&self) -> usize {
        self.product.packed_len().saturating_mul(Self::FACTORS.len())
    }

    /// The elements that [`Self::pack`] needs for one product's weights and a bias of zeros.
    pub(super) fn spare_len(&self) -> usize {
        let Filter { groups, inputs, outputs, window } = self.filter;
        groups * outputs * (inputs * window.y.size + 1)
    }

    /// Packs OIHW `weights` into zeroed memory. `spare` starts as zeros too.
    pub(super) fn pack(&self, weights: &[f32], bias: &[f32], packed: &mut [f32], spare: &mut [f32]) {
        let (no_bias, combined) = spare.split_at_mut(bias.len());
        let products = packed.chunks_exact_mut(self.product.packed_len()).zip([bias, no_bias, no_bias]);
        for ((packed, bias), [first, second]) in products.zip(Self::FACTORS) {
            for (weight, [a, b]) in combined.iter_mut().zip(weights.as_chunks().0) {
                *weight = first * a + second * b;
            }
            self.product.pack(combined, bias, packed, &mut []);
        }
    }

    fn weights<'a>(&self, packed: &'a [f32], product: usize) -> &'a [f32] {
        &packed[product * self.product.packed_len()..][..self.product.packed_len()]
    }

    /// The weights that `product` starts with, for the output channels from `first_channel` on.
    pub(super) fn first_pass(&self, packed: &[f32], product: usize, first_channel: usize) -> Stretch {
        self.product.first_pass(self.weights(packed, product), first_channel)
    }

    /// For an input of at most `height`, and the `largest` output. Saturates.
    pub(super) fn scratch_bytes(&self, height: usize, largest: [usize; 2]) -> usize {
        let size = [height, largest[1], self.filter.groups * self.filter.inputs];
        Scratch::bytes_for::<f32>(ImageMut::dense_len(size, Interleaved))
            .saturating_add(self.product.interleaved_scratch_bytes(largest))
    }

    /// Panics unless the images are interleaved `f32` and fit the filter, and there is no addend.
    pub(super) fn run(
        &self,
        packed: &[f32],
        task: ConvTask<'_>,
        (clamp, sequel): (Clamp, &mut Sequel),
        mut scratch: Scratch<'_>,
    ) {
        let ConvTask { input, window: Window { y, x }, addend, mut output, first_channel } = task;
        assert!(matches!(addend, Addend::None));
        let [height, width, _] = output.size();
        let size = [input.height(), width, input.channels()];
        let memory = scratch.take::<f32>(ImageMut::dense_len(size, Interleaved));
        Differences { input, start: x.start, to: ImageMut::dense(memory, size, Interleaved) }
            .dispatch(self.target);
        let differences = Image::dense_of(memory, size, Interleaved);

        let after_all = sequel.weights;
        let mut multiply = |product: usize, (input, start), addend, output: ImageMut<'_>, clamp| {
            sequel.weights = match product + 1 {
                next if next < Self::FACTORS.len() => self.first_pass(packed, next, first_channel),
                _ => after_all,
            };
            let window = Window { y, x: Axis { start, ..self.filter.window.x } };
            let (task, weights) =
                (ConvTask { input, window, addend, output, first_channel }, self.weights(packed, product));
            self.product.run_interleaved(weights, task, [height, width], (clamp, sequel), scratch.reborrow());
        };
        // SAFETY: the view is cut down to even columns, and is read only while the odd ones are written.
        let shared: Image<'_> = unsafe { output.alias(0) };
        let shared = Addend::Tensor(shared.step_by(1, 2).crop(0..height, 0..width / 2));
        multiply(0, (input, x.start + 1), Addend::None, output.reborrow().step_by(1, 2), Clamp::NONE);
        if width > 1 {
            multiply(1, (differences, 1), shared, output.reborrow().lattice([0, 1], [1, 2]), clamp);
        }
        multiply(2, (differences, 0), Addend::Output, output.step_by(1, 2), clamp);
    }
}

/// Fills `to` with each pixel of `input` from column `start` on, less the next one. Padding is zero.
struct Differences<'a> {
    input: Image<'a>,
    start: isize,
    to: ImageMut<'a>,
}

impl WithSimd for Differences<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self { input, start, mut to } = self;
        let ([height, width, channels], lanes) = (to.size(), S::F32_LANES);
        assert!(input.is_interleaved_f32() && to.is_interleaved_f32());
        assert!([input.height(), input.channels()] == [height, channels]);
        let whole = channels / lanes * lanes;
        for y in 0..height {
            let (row, step) = (input.address::<f32>(y, 0, 0), input.strides().column);
            let pixel = |x: isize| {
                ((x as usize) < input.width()).then_some(row.wrapping_offset(x.wrapping_mul(step)))
            };
            for column in 0..width {
                let (x, to) = (start + column as isize, to.address_mut::<f32>(y, column, 0));
                let (pixels, mut at) = ([pixel(x), pixel(x + 1)], 0);
                // SAFETY: each pixel lies in its image, and only its `channels` adjacent elements are reached.
                unsafe {
                    if let [Some(left), Some(right)] = pixels {
                        while at < whole {
                            (F32s::read(simd, left.add(at)) - F32s::read(simd, right.add(at)))
                                .write(to.add(at));
                            at += lanes;
                        }
                    }
                    while at < channels {
                        let (len, mut terms) = (lanes.min(channels - at), [F32s::zero(simd); 2]);
                        for side in [0, 1] {
                            if let Some(pixel) = pixels[side] {
                                terms[side] = F32s::read_partial(simd, pixel.add(at), len);
                            }
                        }
                        (terms[0] - terms[1]).write_partial(to.add(at), len);
                        at += lanes;
                    }
                }
            }
        }
    }
}
