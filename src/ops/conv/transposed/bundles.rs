//! Packing the weights of a transposed layer as ordinary convolutions.

use kernlet_kernels::base::{CACHE_LINE, Window};
use kernlet_kernels::conv::Problem;
use kernlet_kernels::sliding::DepthwiseFilter;
use kernlet_kernels::transposed::{Bundle, BundleKernel, Phases, TwoTaps};

use crate::aligned::Aligned;
use crate::ops::Padding;
use crate::ops::conv::call::Layer;
use crate::ops::conv::dense::Dense;
use crate::ops::conv::depthwise::Depthwise;
use crate::ops::window::WindowSpec;
use crate::{Error, ErrorKind, Layout, Result};

/// The weights in a cache line.
const LINE: usize = CACHE_LINE / size_of::<f32>();

/// The ordinary convolutions of a layer.
#[derive(Clone)]
pub(super) struct Bundles {
    all: Vec<Forms>,
    /// One block holds all weights, since the parts are often too small for huge pages of their own.
    packed: Aligned<f32>,
}

/// The forms of one bundle.
#[derive(Clone)]
struct Forms {
    phases: [Phases; 2],
    main: Form,
    /// The direct form of a Winograd bundle without a hint, for maps that do not fill its tiles.
    fallback: Option<Form>,
}

/// An algorithm, and where its weights start.
#[derive(Clone)]
struct Form {
    kernel: BundleKernel,
    start: usize,
}

impl Bundles {
    /// For a `layer` whose weights are in IOHW order, and whose `window` slides over the output.
    pub fn new(layer: &Layer<'_>, window: Window) -> Result<Self> {
        let phases = || Phases::bundles(window, layer.groups, layer.out_channels / layer.groups);
        let (mut all, count, mut len) = (Vec::new(), phases().count(), 0usize);
        all.try_reserve_exact(count).map_err(|_| {
            Error::new(ErrorKind::Resources, format_args!("cannot allocate {count} phases of the stride"))
        })?;
        let mut place = |kernel: BundleKernel| {
            let (start, lines) = (len, kernel.packed_len().div_ceil(LINE));
            len = len.saturating_add(lines.saturating_mul(LINE));
            Form { kernel, start }
        };
        for phases in phases() {
            let (main, fallback) = kernels(layer, phases);
            all.push(Forms { phases, main: place(main), fallback: fallback.map(&mut place) });
        }

        let mut packed = Aligned::zeros_in_huge_pages(len)?;
        for Forms { phases: phases @ [y, x], main, fallback } in &all {
            let (weights, mut bias) =
                (gather(layer, *phases)?, Aligned::zeros(y.count * x.count * layer.out_channels)?);
            bias.chunks_mut(layer.out_channels).for_each(|phase| phase.copy_from_slice(layer.bias));
            for Form { kernel, start } in [main].into_iter().chain(fallback) {
                let packed = &mut packed[*start..][..kernel.packed_len()];
                kernel.pack(&weights, &bias, packed, &mut Aligned::zeros(kernel.spare_len())?);
            }
        }
        Ok(Self { all, packed })
    }

    pub fn count(&self) -> usize {
        self.all.len()
    }

    pub fn use_winograd(&self) -> bool {
        self.all.iter().any(|forms| forms.main.kernel.is_winograd())
    }

    /// A bundle in the form that suits an input and an output of these heights and widths.
    pub fn get(&self, index: usize, [input, output]: [[usize; 2]; 2]) -> Bundle<'_> {
        let Forms { phases, main, fallback } = &self.all[index];
        let problem = || {
            let [rows, columns] = [0, 1].map(|axis| phases[axis].cells(0..output[axis], input[axis]));
            let window = Window { y: phases[0].window, x: phases[1].window }.from(rows.start, columns.start);
            Problem { window, input, output: [rows.len().max(1), columns.len().max(1)] }
        };
        let Form { kernel, start } = match (&main.kernel, fallback) {
            (BundleKernel::Dense(plan), Some(direct)) if !plan.beats_direct(&problem()) => direct,
            (BundleKernel::TwoTaps(pairs), Some(direct)) if !pairs.beats_direct(input) => direct,
            _ => main,
        };
        Bundle { phases: *phases, kernel, packed: &self.packed[*start..][..kernel.packed_len()] }
    }
}

/// The main algorithm for these phases, and its fallback.
fn kernels(layer: &Layer<'_>, [y, x]: [Phases; 2]) -> (BundleKernel, Option<BundleKernel>) {
    // A single channel fills more of the dense tile, with its phases.
    if layer.groups > 1 && Depthwise::suits(layer) {
        let (channels, taps) = (layer.out_channels, y.window.size * x.window.size);
        let filter = DepthwiseFilter { channels, multiplier: channels / layer.groups, taps };
        return (BundleKernel::Depthwise(filter), None);
    }
    let spec = WindowSpec {
        dilation: [1, y.window.dilation, x.window.dilation],
        padding: Padding::same_lower(),
        ..WindowSpec::new([y.window.size, x.window.size])
    };
    let allows_winograd = y.is_aligned() && x.is_aligned() && layer.spec.dilation == [1; 3];
    let direct_only = layer.direct_only || !allows_winograd;
    let ordinary = Layer {
        out_channels: y.count * x.count * layer.out_channels,
        spec,
        input_layout: Layout::Nhwc,
        output_layout: Layout::Nhwc,
        direct_only,
        ..*layer
    };
    let (main, fallback) = Dense::plans(&ordinary);
    let Some(pairs) = TwoTaps::new(layer.target, main.filter()).filter(|_| !direct_only) else {
        return (BundleKernel::Dense(main), fallback.map(BundleKernel::Dense));
    };
    let direct = BundleKernel::Dense(Dense::plans(&Layer { direct_only: true, ..ordinary }).0);
    match layer.size_hint.map(|[_, cells @ ..]| cells) {
        None => (BundleKernel::TwoTaps(pairs), Some(direct)),
        Some(cells) if !pairs.beats_direct(cells) => (direct, None),
        Some(cells) if main.is_winograd() && !pairs.beats_tiles(cells) => (BundleKernel::Dense(main), None),
        Some(_) => (BundleKernel::TwoTaps(pairs), None),
    }
}

/// The OIHW weights of the ordinary convolution that has the output channels of each phase in turn.
fn gather(layer: &Layer<'_>, [y, x]: [Phases; 2]) -> Result<Aligned<f32>> {
    let (inputs, outputs) = (layer.in_channels / layer.groups, layer.out_channels / layer.groups);
    let ([_, height, width], taps) = (layer.spec.size, y.window.size * x.window.size);
    let mut gathered = Aligned::zeros(y.count * x.count * layer.out_channels * inputs * taps)?;
    // A few inputs at a time, so that both sides use whole cache lines.
    for first in (0..inputs).step_by(LINE) {
        for channel in 0..layer.out_channels {
            let (group, output) = (channel / outputs, channel % outputs);
            let phases = (0..y.count).flat_map(|down| (0..x.count).map(move |along| [down, along]));
            for (phase, [down, along]) in phases.enumerate() {
                for input in first..inputs.min(first + LINE) {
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
