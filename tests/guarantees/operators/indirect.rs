//! Pooling and depthwise convolution over an indirection table.

use kernlet::ops::Padding;
use kernlet::ops::indirect::{self, DepthwiseWeights, Table};
use kernlet::{Context, Result};

use super::formulas::Fused;
use super::geometry::Geometry;
use super::pool::maximum;
use super::{Call, Family, Operand, Operator, Role, boxed, draw_batch, draw_len, sum_and_magnitude};
use crate::allocation::never_refused;
use crate::memory::Placed;
use crate::rng::Rng;
use crate::values::{Expected, LAST_STEPS, MOSTLY_F32, TYPES, Type, pick, with_type};

pub const FAMILY: Family = Family { draw, tails, large };

/// The bound on a sum's error, as a share of the sum of its terms' magnitudes.
const SUM_BOUND: f64 = 3e-7;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Max,
    /// An average with one multiplier for all rows.
    Quarter,
    /// An average with an arbitrary multiplier for each output row.
    Scaled,
    /// An average with the table's own multipliers.
    Mean,
    Depthwise,
}

pub const KINDS: [Kind; 5] = [Kind::Max, Kind::Quarter, Kind::Scaled, Kind::Mean, Kind::Depthwise];

/// Where a table's entries come from.
#[derive(Clone, Copy, Debug)]
pub enum Taps {
    /// `rows` are those of the input and of the output.
    Drawn {
        rows: [usize; 2],
        taps: usize,
        step: usize,
        seed: u64,
    },
    Window(Geometry),
}

impl Taps {
    pub fn drawn(rng: &mut Rng, rows: [usize; 2], taps: usize) -> Self {
        let step = if rng.bool() { taps } else { rng.usize(1..=taps) };
        Self::Drawn { rows, taps, step, seed: rng.u64(..) }
    }

    /// The axes that hold the rows of the input and of the output.
    fn axes(self) -> [Vec<usize>; 2] {
        match self {
            Self::Drawn { rows, .. } => rows.map(|rows| vec![rows]),
            Self::Window(geometry) => [geometry.input, geometry.output()].map(Vec::from),
        }
    }

    /// The taps of an output row, and the distance in the entries to those of the next.
    fn count_and_step(self) -> (usize, usize) {
        match self {
            Self::Drawn { taps, step, .. } => (taps, step),
            Self::Window(Geometry { window: [height, width], .. }) => (height * width, height * width),
        }
    }

    fn entries(self) -> Vec<Option<usize>> {
        match self {
            Self::Drawn { rows: [inputs, outputs], taps, step, seed } => {
                let rng = &mut Rng::with_seed(seed);
                // The first and the last row, which lie at the guard pages, are drawn most often.
                let entry = |_| {
                    let (last, any) = (inputs.checked_sub(1)?, Some(rng.usize(..inputs)));
                    pick(rng, &[None, Some(0), Some(last), any, any, any])
                };
                (0..(outputs - 1) * step + taps).map(entry).collect()
            }
            Self::Window(geometry) => {
                (0..geometry.output().iter().product()).flat_map(|pixel| geometry.taps(pixel)).collect()
            }
        }
    }

    fn table(self) -> Result<Table> {
        match self {
            Self::Drawn { rows, taps, step, .. } => {
                Table::with_step(rows[0], taps, step, &never_refused(|| self.entries()))
            }
            Self::Window(geometry @ Geometry { input, window, stride, dilation, padding, ceil_mode }) => {
                let builder = Table::window(window).stride(stride).dilation(dilation).ceil_mode(ceil_mode);
                let table = builder.padding(Padding::explicit(padding)).build(input)?;
                assert_eq!(table.output_size(), geometry.output());
                Ok(table)
            }
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Indirect {
    pub kind: Kind,
    pub element: Type,
    pub weight_element: Type,
    pub batch: usize,
    pub taps: Taps,
    pub channels: usize,
    pub then: Fused,
}

impl Indirect {
    /// A call on one `f32` item, without an activation.
    pub fn new(kind: Kind, taps: Taps, channels: usize) -> Self {
        Self {
            kind,
            element: Type::F32,
            weight_element: Type::F32,
            batch: 1,
            taps,
            channels,
            then: Fused::NONE,
        }
    }

    /// Draws the type and the activation.
    pub fn varied(self, rng: &mut Rng) -> Self {
        Self { element: pick(rng, &MOSTLY_F32), then: pick(rng, &Fused::of_each_kind()), ..self }
    }

    fn drawn(rng: &mut Rng, kind: Kind, element: Type, rows: [usize; 2], channels: usize) -> Self {
        let count = if rng.bool() { pick(rng, &[4, 9, 25]) } else { draw_len(rng, 30) };
        let taps = Taps::drawn(rng, rows, count);
        Self { element, weight_element: element, then: Fused::draw(rng), ..Self::new(kind, taps, channels) }
    }

    fn rows(&self, axes: &[usize]) -> Operand {
        Operand::new(&[&[self.batch], axes, &[self.channels]].concat(), self.element, Role::Batch)
    }
}

/// What [`Kind::Scaled`] divides an output row by.
fn divisor(row: usize) -> f32 {
    (1 + row % 7) as f32
}

impl Operator for Indirect {
    fn inputs(&self) -> Vec<Operand> {
        let mut inputs = vec![self.rows(&self.taps.axes()[0])];
        if self.kind == Kind::Depthwise {
            inputs.push(Operand::new(
                &[self.channels, self.taps.count_and_step().0],
                self.weight_element,
                Role::Weights,
            ));
            inputs.push(Operand::new(&[self.channels], Type::F32, Role::Weights));
        }
        inputs
    }

    fn output(&self) -> Operand {
        self.rows(&self.taps.axes()[1])
    }

    fn build(&self, _: &Context, inputs: &[Placed<'_>]) -> Result<Call> {
        let Self { kind, element, weight_element, .. } = *self;
        let (table, then) = (self.taps.table()?, self.then.activation());
        let multipliers = never_refused(|| match kind {
            Kind::Scaled => (0..table.output_rows()).map(|row| divisor(row).recip()).collect(),
            Kind::Mean => table.mean_multipliers(),
            _ => vec![0.25],
        });
        let pack = || with_type!(weight_element, W => DepthwiseWeights::with_bias(inputs[1].view::<W>(), inputs[2].view::<f32>()));
        let weights = (kind == Kind::Depthwise).then(pack).transpose()?;
        Ok(Box::new(move |cx, x, y| {
            with_type!(element, T => {
                let (x, y) = (x[0].view::<T>(), y.view_mut::<T>());
                match (&weights, kind) {
                    (Some(weights), _) => indirect::depthwise(cx, &table, weights, x, y, then),
                    (None, Kind::Max) => indirect::max_pool(cx, &table, x, y, then),
                    (None, _) => indirect::average_pool(cx, &table, &multipliers, x, y, then),
                }
            })
        }))
    }

    fn reference(&self, inputs: &[Vec<f32>], old: &[f32]) -> Vec<Expected> {
        let (channels, entries, (taps, step)) =
            (self.channels, self.taps.entries(), self.taps.count_and_step());
        let rows = self.taps.axes().map(|axes| axes.iter().product::<usize>());
        let result = |index: usize| {
            let (item, row, channel) =
                (index / channels / rows[1], index / channels % rows[1], index % channels);
            let read = |source: usize| f64::from(inputs[0][(item * rows[0] + source) * channels + channel]);
            let values = || entries[row * step..][..taps].iter().map(|entry| entry.map(read));
            let over = |divisor: f64| sum_and_magnitude(values().flatten().map(|x| x / divisor));
            let (sum, magnitude) = match self.kind {
                Kind::Max => return maximum(values().flatten()),
                Kind::Quarter => over(4.0),
                Kind::Scaled => over(divisor(row).into()),
                Kind::Mean => over(values().flatten().count() as f64),
                Kind::Depthwise => {
                    let products = values()
                        .zip(&inputs[1][channel * taps..])
                        .flat_map(|(x, &w)| Some(x? * f64::from(w)));
                    sum_and_magnitude(products.chain([inputs[2][channel].into()]))
                }
            };
            Expected::within(sum, 1.0, SUM_BOUND * (magnitude + 1e-38) + LAST_STEPS * sum.abs())
        };
        (0..old.len()).map(|index| self.then.after(result(index))).collect()
    }
}

/// One kind for each kernel.
const KERNELS: [Kind; 3] = [Kind::Max, Kind::Scaled, Kind::Depthwise];

fn draw(rng: &mut Rng) -> Box<dyn Operator> {
    let (kind, element) = (pick(rng, &KERNELS), pick(rng, &TYPES));
    let (rows, channels) = ([draw_len(rng, 30), draw_len(rng, 20)], draw_len(rng, 100));
    boxed(Indirect { batch: draw_batch(rng), ..Indirect::drawn(rng, kind, element, rows, channels) })
}

fn tails(rng: &mut Rng) -> Vec<Box<dyn Operator>> {
    let mut calls = Vec::new();
    for channels in (1..=70).chain([127, 129, 143]) {
        for (kind, element) in KERNELS.into_iter().flat_map(|kind| TYPES.map(|element| (kind, element))) {
            let rows = [rng.usize(1..4), rng.usize(1..10)];
            calls.push(boxed(Indirect::drawn(rng, kind, element, rows, channels)));
        }
    }
    calls
}

fn large(rng: &mut Rng) -> Vec<Box<dyn Operator>> {
    let mut calls = Vec::new();
    for (kind, element) in KERNELS.into_iter().zip(TYPES) {
        calls.push(Indirect::drawn(rng, kind, element, [500, 901], 83));
    }
    for kind in [Kind::Max, Kind::Quarter, Kind::Mean, Kind::Depthwise] {
        // Long tables, many taps and wide rows.
        for (outputs, taps, channels) in [(1500, 3, 20), (6, 700, 9), (9, 5, 4200)] {
            for then in Fused::of_each_kind() {
                let rows = [rng.usize(1..40), outputs];
                calls.push(Indirect {
                    then,
                    ..Indirect::new(kind, Taps::drawn(rng, rows, taps), channels).varied(rng)
                });
            }
        }
        // Threads cut these by rows and by channels.
        for (input, window, channels) in [([60, 45], 3, 70), ([3, 3], 9, 9000)] {
            calls.push(Indirect::new(kind, Taps::Window(Geometry::square(input, window, 1)), channels));
        }
    }
    calls.into_iter().map(boxed).collect()
}
