//! Packing the weights of a transposed layer as ordinary convolutions.

use kernlet_kernels::base::Window;
use kernlet_kernels::conv::Problem;
use kernlet_kernels::sliding::DepthwiseFilter;
use kernlet_kernels::transposed::{Bundle, BundleKernel, Phases};

use crate::aligned::Aligned;
use crate::ops::Padding;
use crate::ops::conv::call::Layer;
use crate::ops::conv::dense::Dense;
use crate::ops::conv::depthwise::Depthwise;
use crate::ops::window::WindowSpec;
use crate::{Error, ErrorKind, Layout, Result};

/// The input channels whose weights are gathered together, so that both sides use whole cache lines.
const GATHERED_INPUTS: usize = 16;

/// The weights of some phases of the stride.
#[derive(Clone)]
pub(super) struct PackedBundle {
    phases: [Phases; 2],
    weights: Weights,
}

#[derive(Clone)]
enum Weights {
    Dense(Dense),
    Depthwise(DepthwiseFilter, Aligned<f32>),
}

impl PackedBundle {
    /// All bundles of a `layer` whose weights are in IOHW order, and whose `window` slides over the output.
    pub fn all(layer: &Layer<'_>, window: Window) -> Result<Vec<Self>> {
        let all = || Phases::bundles(window, layer.groups, layer.out_channels / layer.groups);
        let (mut bundles, count) = (Vec::new(), all().count());
        bundles.try_reserve_exact(count).map_err(|_| {
            Error::new(ErrorKind::Resources, format_args!("cannot allocate {count} phases of the stride"))
        })?;
        for phases in all() {
            bundles.push(Self::new(layer, phases)?);
        }
        Ok(bundles)
    }

    fn new(layer: &Layer<'_>, phases @ [y, x]: [Phases; 2]) -> Result<Self> {
        let (weights, mut bias) =
            (gather(layer, phases)?, Aligned::zeros(y.count * x.count * layer.out_channels)?);
        bias.chunks_mut(layer.out_channels).for_each(|phase| phase.copy_from_slice(layer.bias));
        // A single channel fills more of the dense tile, with its phases.
        if layer.groups > 1 && Depthwise::suits(layer) {
            let (channels, taps) = (layer.out_channels, y.window.size * x.window.size);
            let filter = DepthwiseFilter { channels, multiplier: channels / layer.groups, taps };
            let mut packed = Aligned::zeros(filter.packed_len())?;
            filter.pack(&weights, &bias, &mut packed);
            return Ok(Self { phases, weights: Weights::Depthwise(filter, packed) });
        }
        let spec = WindowSpec {
            dilation: [1, y.window.dilation, x.window.dilation],
            padding: Padding::same_lower(),
            ..WindowSpec::new([y.window.size, x.window.size])
        };
        let allows_winograd = y.is_aligned() && x.is_aligned() && layer.spec.dilation == [1; 3];
        let dense = Dense::new(&Layer {
            weights: &weights,
            bias: &bias,
            out_channels: bias.len(),
            spec,
            input_layout: Layout::Nhwc,
            output_layout: Layout::Nhwc,
            direct_only: layer.direct_only || !allows_winograd,
            ..*layer
        })?;
        Ok(Self { phases, weights: Weights::Dense(dense) })
    }

    pub fn is_winograd(&self) -> bool {
        matches!(&self.weights, Weights::Dense(dense) if dense.is_winograd())
    }

    /// The form that suits an input and an output of these heights and widths.
    pub fn for_sizes(&self, [input, output]: [[usize; 2]; 2]) -> Bundle<'_> {
        let (kernel, packed) = match &self.weights {
            Weights::Depthwise(filter, packed) => (BundleKernel::Depthwise(*filter), &packed[..]),
            Weights::Dense(dense) => {
                let (plan, packed) = dense.form_for(|| {
                    let [rows, columns] =
                        [0, 1].map(|axis| self.phases[axis].cells(0..output[axis], input[axis]));
                    let window = Window { y: self.phases[0].window, x: self.phases[1].window };
                    let window = window.from(rows.start, columns.start);
                    Problem { window, input, output: [rows.len().max(1), columns.len().max(1)] }
                });
                (BundleKernel::Dense(plan), packed)
            }
        };
        Bundle { phases: self.phases, kernel, packed }
    }
}

/// The OIHW weights of the ordinary convolution that has the output channels of each phase in turn.
fn gather(layer: &Layer<'_>, [y, x]: [Phases; 2]) -> Result<Aligned<f32>> {
    let (inputs, outputs) = (layer.in_channels / layer.groups, layer.out_channels / layer.groups);
    let ([_, height, width], taps) = (layer.spec.size, y.window.size * x.window.size);
    let mut gathered = Aligned::zeros(y.count * x.count * layer.out_channels * inputs * taps)?;
    for first in (0..inputs).step_by(GATHERED_INPUTS) {
        for channel in 0..layer.out_channels {
            let (group, output) = (channel / outputs, channel % outputs);
            let phases = (0..y.count).flat_map(|down| (0..x.count).map(move |along| [down, along]));
            for (phase, [down, along]) in phases.enumerate() {
                for input in first..inputs.min(first + GATHERED_INPUTS) {
                    let from =
                        &layer.weights[((group * inputs + input) * outputs + output) * height * width..];
                    let to =
                        &mut gathered[((phase * layer.out_channels + channel) * inputs + input) * taps..];
                    for row in 0..y.window.size {
                        for column in 0..x.window.size {
                            to[row * x.window.size + column] =
                                from[y.tap(down, row) * width + x.tap(along, column)];
                        }
                    }
                }
            }
        }
    }
    Ok(gathered)
}
