//! Dense, grouped and depthwise convolution of bytes.

use kernlet::ops::int8::Conv2d;
use kernlet::{Context, Layout, Result};

use super::layer::Layer;
use super::{BYTES, tail_lengths, with_byte};
use crate::common::{LAYOUTS, to_nchw};
use crate::memory::Placed;
use crate::operators::conv::draw_geometry;
use crate::operators::depthwise::depthwise_windows;
use crate::operators::geometry::Geometry;
use crate::operators::{Call, Family, Operand, Operator, Role, boxed, draw_batch, draw_len, for_each_output};
use crate::rng::Rng;
use crate::values::{Expected, Type, pick};

pub const DENSE: Family = Family { draw: draw_dense, tails: dense_tails, large: large_dense };
pub const DEPTHWISE: Family = Family { draw: draw_depthwise, tails: depthwise_tails, large: large_depthwise };

#[derive(Clone, Copy, Debug)]
pub struct Conv {
    pub layer: Layer,
    /// Of the input and of the output.
    pub layouts: [Layout; 2],
    pub batch: usize,
    pub groups: usize,
    /// The input and output channels of one group.
    pub channels: [usize; 2],
    pub geometry: Geometry,
}

impl Conv {
    /// Of one image in NHWC, for which the kernels are made.
    pub fn new(layer: Layer, groups: usize, channels: [usize; 2], geometry: Geometry) -> Self {
        Self { layer, layouts: [Layout::Nhwc; 2], batch: 1, groups, channels, geometry }
    }

    /// Draws the layer, and half the time the layouts.
    fn varied(rng: &mut Rng, groups: usize, channels: [usize; 2], geometry: Geometry) -> Self {
        let layouts = if rng.bool() { [Layout::Nhwc; 2] } else { [(); 2].map(|()| pick(rng, &LAYOUTS)) };
        Self { layouts, ..Self::new(Layer::draw(rng), groups, channels, geometry) }
    }

    /// The batch, channels, height and width of the input and of the output.
    fn dims(&self) -> [[usize; 4]; 2] {
        let sizes = [self.geometry.input, self.geometry.output()];
        [0, 1].map(|side| [self.batch, self.groups * self.channels[side], sizes[side][0], sizes[side][1]])
    }

    fn depth(&self) -> usize {
        self.channels[0] * self.geometry.window[0] * self.geometry.window[1]
    }
}

impl Operator for Conv {
    fn inputs(&self) -> Vec<Operand> {
        let (layer, [input, output], [rows, columns]) = (self.layer, self.dims(), self.geometry.window);
        let mut inputs = vec![
            Operand::images(self.layouts[0], input, layer.input.element),
            layer.weights(&[output[1], self.channels[0], rows, columns]),
            Operand::new(&[output[1]], Type::I32, Role::Weights),
        ];
        inputs.extend(
            layer.residual.map(|residual| Operand::images(self.layouts[1], output, residual.element)),
        );
        inputs
    }

    fn output(&self) -> Operand {
        Operand::images(self.layouts[1], self.dims()[1], self.layer.output.element)
    }

    fn may_use_dot_products(&self) -> bool {
        true
    }

    fn is_equal_on_scalar(&self) -> bool {
        !self.layer.is_curved
    }

    fn build(&self, cx: &Context, inputs: &[Placed<'_>]) -> Result<Call> {
        let (layer, window) = (self.layer, self.geometry.window());
        let channels = layer.channels(self.dims()[1][1], self.depth());
        let conv = with_byte!(layer.weight_element, W => {
            let zero_points = channels.typed_zero_points::<W>(&layer);
            let builder = Conv2d::builder(inputs[1].view::<W>())
                .scales(&channels.scales)
                .zero_points(&zero_points)
                .bias(inputs[2].view())
                .groups(self.groups)
                .stride(window.stride)
                .dilation(window.dilation)
                .padding(window.padding)
                .layout(self.layouts[0])
                .output_layout(self.layouts[1])
                .activation(layer.then.activation());
            if layer.has_float_bias { builder.float_bias(&channels.float_bias) } else { builder }.build(cx)?
        });
        assert_eq!(*conv.output_shape(&self.inputs()[0].shape)?, *self.output().shape, "{self:?}");
        Ok(Box::new(move |cx, x, y| {
            with_byte!(layer.input.element, T => {
                let (input, output) = (layer.input.typed::<T>().view(x[0].view()), layer.output.output(y));
                match layer.residual {
                    None => conv.run(cx, input, output),
                    Some(residual) => conv.run_with_residual(cx, input, residual.input(&x[3]), output),
                }
            })
        }))
    }

    fn reference(&self, inputs: &[Vec<f32>], _: &[f32]) -> Vec<Expected> {
        let Self { layer, layouts, channels: [group_inputs, group_outputs], geometry, .. } = *self;
        let [input @ [_, channels, height, width], output @ [_, outputs, rows, columns]] = self.dims();
        let (x, settings) = (to_nchw(&inputs[0], layouts[0], input), layer.channels(outputs, self.depth()));
        let residual = inputs.get(3).map(|residual| to_nchw(residual, layouts[1], output));
        let taps: Vec<Vec<_>> = (0..rows * columns).map(|pixel| geometry.taps(pixel).collect()).collect();
        for_each_output(layouts[1], output, |image, channel, pixel| {
            let filters = inputs[1][channel * self.depth()..][..self.depth()].chunks(taps[pixel].len());
            let mut sum = inputs[2][channel] as i32;
            for (plane, filter) in (image * channels + channel / group_outputs * group_inputs..).zip(filters)
            {
                for (source, weight) in taps[pixel].iter().zip(filter) {
                    let Some(source) = source else { continue };
                    let x = x[plane * height * width + source] - layer.input.zero_point;
                    sum = sum.wrapping_add((x * (weight - settings.zero_points[channel])) as i32);
                }
            }
            let at = (image * outputs + channel) * rows * columns + pixel;
            layer.result(sum, &settings, channel, residual.as_ref().map(|residual| residual[at]))
        })
    }
}

fn draw_dense(rng: &mut Rng) -> Box<dyn Operator> {
    let input = [draw_len(rng, 6), draw_len(rng, 12)];
    let (channels, geometry) = match rng.u8(..3) {
        0 => ([draw_len(rng, 70), draw_len(rng, 70)], Geometry::square(input, 1, pick(rng, &[1, 1, 2]))),
        1 => ([draw_len(rng, 17), draw_len(rng, 40)], Geometry::square(input, 3, rng.usize(1..3))),
        _ => ([rng.usize(1..6), draw_len(rng, 18)], draw_geometry(rng, 200)),
    };
    let groups = pick(rng, &[1, 1, 1, 2, 3]);
    boxed(Conv { batch: draw_batch(rng), ..Conv::varied(rng, groups, channels, geometry) })
}

fn dense_tails(rng: &mut Rng) -> Vec<Box<dyn Operator>> {
    let mut calls = Vec::new();
    for len in tail_lengths() {
        let (few, window) = (rng.usize(2..6), pick(rng, &[1, 3]));
        for (groups, channels, geometry) in [
            (1, [few, len], Geometry::square([1, rng.usize(1..16)], 1, 1)),
            (1, [len, few], Geometry::square([2, 3], 1, 1)),
            (1, [len, few], Geometry::square([2, 3], 3, 1)),
            (1, [4 * few, draw_len(rng, 18)], Geometry::square([1, len], window, 1)),
            (1, [3, draw_len(rng, 18)], Geometry::square([2, len], 3, rng.usize(1..3))),
            (len, [few, few], Geometry::square([1, 3], window, 1)),
        ] {
            let varied = Conv::varied(rng, groups, channels, geometry);
            calls.extend([varied, Conv::new(Layer::draw(rng), groups, channels, geometry)]);
        }
    }
    // Without dot products, these fill enough patches for Winograd's algorithm.
    for (groups, channels, input) in [(1, [18, 5], [7, 8]), (1, [22, 19], [8, 11]), (2, [34, 9], [11, 7])] {
        let geometry = Geometry::square(input, 3, 1);
        let varied = Conv::varied(rng, groups, channels, geometry);
        calls.extend([varied, Conv::new(Layer::draw(rng), groups, channels, geometry)]);
    }
    calls.into_iter().map(boxed).collect()
}

/// Each size with a requantised output in NHWC, and once more with drawn settings.
fn plain_and_varied(rng: &mut Rng, sizes: &[(usize, [usize; 2], Geometry)]) -> Vec<Box<dyn Operator>> {
    let both = |&(groups, channels, geometry)| {
        let byte = pick(rng, &BYTES);
        [
            Conv::new(Layer::ending_in(rng, byte), groups, channels, geometry),
            Conv::varied(rng, groups, channels, geometry),
        ]
    };
    sizes.iter().flat_map(both).map(boxed).collect()
}

fn large_dense(rng: &mut Rng) -> Vec<Box<dyn Operator>> {
    let sizes = [
        (1, [150, 70], Geometry::square([23, 21], 1, 1)),
        (1, [1100, 260], Geometry::square([3, 5], 1, 1)),
        (1, [132, 90], Geometry::square([7, 6], 3, 1)),
        (1, [3, 20], Geometry::square([150, 130], 3, 2)),
        (1, [16, 12], Geometry::square([75, 70], 3, 1)),
        (1, [10, 6], Geometry::row(9000, 3, 1)),
        (5, [8, 8], Geometry::square([45, 47], 3, 2)),
    ];
    plain_and_varied(rng, &sizes)
}

fn draw_depthwise(rng: &mut Rng) -> Box<dyn Operator> {
    let input = [draw_len(rng, 12), draw_len(rng, 20)];
    let windows = depthwise_windows(rng, input);
    let geometry = if rng.u8(..3) > 0 { pick(rng, &windows) } else { draw_geometry(rng, 300) };
    let groups = draw_len(rng, (3000 / (20 + geometry.input[0] * geometry.input[1])).min(140));
    let (groups, multiplier) =
        (groups.next_multiple_of(pick(rng, &[1, 1, 16])), pick(rng, &[1, 1, 1, 1, 2, 3]));
    boxed(Conv { batch: draw_batch(rng), ..Conv::varied(rng, groups, [1, multiplier], geometry) })
}

fn depthwise_tails(rng: &mut Rng) -> Vec<Box<dyn Operator>> {
    let mut calls = Vec::new();
    for len in tail_lengths() {
        for (groups, width) in [(len, draw_len(rng, 9)), (pick(rng, &[3, 8, 16, 24, 32, 64]), 1 + len % 23)] {
            let input = [draw_len(rng, 4), width];
            let windows = depthwise_windows(rng, input);
            for geometry in [windows[0], windows[1], pick(rng, &windows[2..4]), pick(rng, &windows[4..])] {
                calls.push(boxed(Conv::varied(rng, groups, [1, 1], geometry)));
            }
        }
    }
    calls
}

fn large_depthwise(rng: &mut Rng) -> Vec<Box<dyn Operator>> {
    let sizes = [
        (32, [1, 1], Geometry::square([67, 69], 3, 1)),
        (144, [1, 1], Geometry::square([57, 41], 3, 2)),
        (600, [1, 1], Geometry::square([9, 9], 5, 1)),
        (19, [1, 2], Geometry::square([121, 19], 5, 2)),
        (83, [1, 1], Geometry::row(1501, 4, 1)),
    ];
    plain_and_varied(rng, &sizes)
}
