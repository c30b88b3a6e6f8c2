//! `ops::indirect`.

use kernlet::half::{bf16, f16};
use kernlet::ops::indirect::{self, DepthwiseWeights, Table};
use kernlet::ops::{Activation, Padding};
use kernlet::{Context, ErrorKind, Float, Tensor, TensorMut, TensorRef};

use crate::common::{contexts, poisoned, random, widen};
use crate::geometry::{ACTIVATIONS, Expected, Function, Geometry, Rounded, check_targets, check_threads};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Max,
    Quarter,
    Mean,
    Depthwise,
}

const KINDS: [Kind; 4] = [Kind::Max, Kind::Quarter, Kind::Mean, Kind::Depthwise];

/// A table, and the taps that each of its outputs should read.
#[derive(Clone)]
struct Taps(Table, Vec<Vec<Option<usize>>>);

impl Taps {
    fn random(rng: &mut fastrand::Rng, outputs: usize, taps: usize) -> Self {
        let (rows, step) = (rng.usize(0..40), if rng.bool() { taps } else { rng.usize(1..=taps) });
        let entry = |_| (rows > 0 && rng.u8(..5) > 0).then(|| rng.usize(..rows));
        let entries: Vec<_> = (0..(outputs - 1) * step + taps).map(entry).collect();
        let table = Table::with_step(rows, taps, step, &entries).unwrap();
        Self(table, entries.windows(taps).step_by(step).map(<[_]>::to_vec).collect())
    }

    fn of(geometry: Geometry) -> Self {
        let Geometry { input, window, stride, dilation, padding, ceil_mode } = geometry;
        let builder = Table::window(window).stride(stride).dilation(dilation).ceil_mode(ceil_mode);
        let table = builder.padding(Padding::explicit(padding)).build(input).unwrap();
        assert_eq!(table.output_size(), geometry.output());
        let taps = (0..table.output_rows()).map(|pixel| geometry.taps(pixel).collect()).collect();
        Self(table, taps)
    }
}

impl std::fmt::Debug for Taps {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(f)
    }
}

#[derive(Debug)]
struct Case {
    kind: Kind,
    taps: Taps,
    batch: usize,
    channels: usize,
    activation: Function,
}

impl Case {
    fn new(kind: Kind, taps: Taps, channels: usize) -> Self {
        Self { kind, taps, batch: 1, channels, activation: ACTIVATIONS[0] }
    }

    fn input<T: Float>(&self) -> Vec<T> {
        random(&mut fastrand::Rng::with_seed(1), self.batch * self.taps.0.input_rows() * self.channels)
    }

    /// The weights and the bias.
    fn parameters(&self) -> [Vec<f32>; 2] {
        let mut rng = fastrand::Rng::with_seed(2);
        [self.taps.0.taps(), 1].map(|each| random(&mut rng, self.channels * each))
    }

    fn reference(&self, x: &[f64]) -> Vec<Expected> {
        let (Taps(table, taps), channels) = (&self.taps, self.channels);
        let [weights, bias] = self.parameters().map(|values| widen(&values));
        let output = |index: usize| {
            let (item, row, c) =
                (index / channels / taps.len(), index / channels % taps.len(), index % channels);
            let value = |row: usize| x[(item * table.input_rows() + row) * channels + c];
            let values = || taps[row].iter().flatten().map(|&row| value(row));
            let terms: Vec<f64> = match self.kind {
                Kind::Max => {
                    vec![values().fold(f64::NEG_INFINITY, |a, b| if a > b || a.is_nan() { a } else { b })]
                }
                Kind::Quarter => values().map(|x| x / 4.0).collect(),
                Kind::Mean => values().map(|x| x / values().count() as f64).collect(),
                Kind::Depthwise => {
                    let products = taps[row].iter().zip(&weights[c * table.taps()..]);
                    products.map(|(row, weight)| row.map_or(0.0, value) * weight).chain([bias[c]]).collect()
                }
            };
            let size: f64 = terms.iter().map(|term| term.abs()).filter(|term| term.is_finite()).sum();
            let slack = if self.kind == Kind::Max { 0.0 } else { 3e-7 * size };
            Expected { value: self.activation.1(terms.iter().sum()), slack }
        };
        (0..self.batch * taps.len() * channels).map(output).collect()
    }

    fn run_on<T: Float>(&self, cx: &mut Context, x: TensorRef<T>, y: TensorMut<T>) {
        let (table, activation) = (&self.taps.0, self.activation.0);
        match self.kind {
            Kind::Max => indirect::max_pool(cx, table, x, y, activation),
            Kind::Quarter => indirect::average_pool(cx, table, &[0.25], x, y, activation),
            Kind::Mean => indirect::average_pool(cx, table, &table.mean_multipliers(), x, y, activation),
            Kind::Depthwise => {
                let [weights, bias] = self.parameters();
                let weights = TensorRef::new(&weights, &[self.channels, table.taps()]).unwrap();
                let weights = DepthwiseWeights::with_bias(weights, &bias).unwrap();
                indirect::depthwise(cx, table, &weights, x, y, activation)
            }
        }
        .unwrap();
    }

    fn run<T: Float>(&self, cx: &mut Context, x: &[T]) -> Vec<T> {
        let x = TensorRef::new(x, &[self.batch, self.taps.0.input_rows(), self.channels]).unwrap();
        let [height, width] = self.taps.0.output_size();
        let mut y = poisoned(&[self.batch, height, width, self.channels]);
        self.run_on(cx, x, y.view_mut());
        y.as_slice().to_vec()
    }

    fn check_on<T: Rounded>(&self, x: &[T]) {
        check_targets(self, &self.reference(&widen(x)), |cx| self.run(cx, x));
    }

    fn check_in_any_type(&self, rng: &mut fastrand::Rng) {
        match rng.u8(..4) {
            0 => self.check_on(&self.input::<f16>()),
            1 => self.check_on(&self.input::<bf16>()),
            _ => self.check_on(&self.input::<f32>()),
        }
    }
}

#[test]
fn any_table_at_every_channel_count() {
    let mut rng = fastrand::Rng::with_seed(3);
    for (channels, kind) in (1..=150).flat_map(|channels| KINDS.map(|kind| (channels, kind))) {
        let (outputs, taps) = (rng.usize(1..14), rng.usize(1..30));
        let case = Case::new(kind, Taps::random(&mut rng, outputs, taps), channels);
        Case { batch: rng.usize(1..3), activation: ACTIVATIONS[rng.usize(..3)], ..case }
            .check_in_any_type(&mut rng);
    }
}

#[test]
fn long_tables_and_wide_rows() {
    let mut rng = fastrand::Rng::with_seed(4);
    for (outputs, taps, channels) in [(1500, 3, 20), (6, 700, 9), (9, 5, 4200)] {
        for (kind, activation) in KINDS.into_iter().flat_map(|kind| ACTIVATIONS.map(|f| (kind, f))) {
            Case { activation, ..Case::new(kind, Taps::random(&mut rng, outputs, taps), channels) }
                .check_in_any_type(&mut rng);
        }
    }
}

#[test]
fn any_window() {
    let mut rng = fastrand::Rng::with_seed(5);
    for round in 0..200 {
        let mut geometry = Geometry::random(&mut rng);
        geometry.ceil_mode = rng.bool() && !geometry.input.contains(&0);
        Case::new(KINDS[round % 4], Taps::of(geometry), rng.usize(1..6)).check_in_any_type(&mut rng);
    }
}

#[test]
fn images_of_every_height_with_few_and_many_channels() {
    let mut rng = fastrand::Rng::with_seed(7);
    for (height, kind) in (3..10).flat_map(|height| KINDS.map(|kind| (height, kind))) {
        for (width, window, channels) in [(17, 3, rng.usize(1..70)), (4, 3, rng.usize(190..400)), (5, 9, 20)]
        {
            let case = Case::new(kind, Taps::of(Geometry::square([height, width], window, 1)), channels);
            Case { activation: ACTIVATIONS[rng.usize(..3)], ..case }.check_in_any_type(&mut rng);
        }
    }
}

#[test]
fn nan_and_infinity_reach_only_the_outputs_that_read_them() {
    let mut rng = fastrand::Rng::with_seed(6);
    for kind in KINDS {
        let case = Case::new(kind, Taps::of(Geometry::square([6, 7], 3, 1)), 70);
        let mut x = case.input::<f32>();
        for special in [f32::NAN, -f32::NAN, f32::INFINITY, f32::NEG_INFINITY].repeat(30) {
            let at = rng.usize(..x.len());
            x[at] = special;
        }
        case.check_on(&x);
        Case { activation: ACTIVATIONS[1], ..case }.check_on(&x);
    }
}

#[test]
fn any_strides_give_the_same_values_and_leave_gaps_alone() {
    let shape = [2, 5, 6, 20];
    // A pixel stride, a row pitch, planes, and every axis backwards.
    let layouts = [[750, 150, 25, 1], [700, 140, 20, 1], [600, 6, 1, 30], [-600, -120, -20, -1]];
    let lay_out = |values: &[f32], strides: [isize; 4]| {
        let (mut memory, back) = (vec![7.0; 1500], if strides[0] < 0 { 1199 } else { 0 });
        for (i, &value) in (0..).zip(values) {
            let index = [i / 600, i / 120 % 5, i / 20 % 6, i % 20];
            memory[(back + (0..4).map(|axis| index[axis] * strides[axis]).sum::<isize>()) as usize] = value;
        }
        memory
    };
    for (kind, activation) in KINDS.into_iter().zip(ACTIVATIONS.into_iter().cycle()) {
        let case =
            Case { batch: 2, activation, ..Case::new(kind, Taps::of(Geometry::square([5, 6], 3, 1)), 20) };
        for mut cx in contexts() {
            let expected = case.run(&mut cx, &case.input::<f32>());
            for (from, to) in layouts.into_iter().flat_map(|from| layouts.map(|to| (from, to))) {
                let (x, mut y) = (lay_out(&case.input(), from), vec![7.0; 1500]);
                let input = TensorRef::with_strides(&x, &shape, &from).unwrap();
                case.run_on(&mut cx, input, TensorMut::with_strides(&mut y, &shape, &to).unwrap());
                assert!(y == lay_out(&expected, to), "from {from:?} to {to:?}: {case:?}");
            }
        }
    }
}

#[test]
fn threads_do_not_change_the_values() {
    for (geometry, channels) in
        [(Geometry::square([60, 45], 3, 1), 70), (Geometry::square([3, 3], 9, 1), 9000)]
    {
        for kind in KINDS {
            let case = Case::new(kind, Taps::of(geometry), channels);
            let (x, [height, width]) = (case.input::<f32>(), geometry.input);
            let x = TensorRef::new(&x, &[1, height, width, channels]).unwrap();
            check_threads(&case, |cx| {
                let mut y = poisoned(x.shape());
                case.run_on(cx, x, y.view_mut());
                y.as_slice().to_vec()
            });
        }
    }
}

#[test]
fn mistakes_in_a_table_are_named() {
    let two = [Some(0), Some(4)];
    for (table, kind, cause) in [
        (Table::new(5, 0, &two), ErrorKind::Argument, "taps is 0"),
        (Table::with_step(5, 2, 0, &two), ErrorKind::Argument, "step is 0"),
        (Table::with_step(5, 1, 2, &two), ErrorKind::Argument, "step is 2"),
        (Table::new(5, 3, &two), ErrorKind::Shape, "2 entries"),
        (Table::new(5, 2, &[None; 5]), ErrorKind::Shape, "5 entries"),
        (Table::new(4, 2, &two), ErrorKind::Argument, "entry 1 is row 4, but there are 4"),
        (Table::new(usize::MAX, 2, &two), ErrorKind::TooLarge, "limit is 4294967295"),
        (Table::window([0, 1]).build([4, 4]), ErrorKind::Argument, "window is [0, 1]"),
        (Table::window([5, 1]).build([4, 4]), ErrorKind::Shape, "does not fit"),
        (Table::window([1, 1]).build([usize::MAX; 2]), ErrorKind::TooLarge, ""),
        (Table::window([1 << 24; 2]).padding(Padding::all(1 << 24)).build([1, 1]), ErrorKind::Resources, ""),
    ] {
        let (error, name) = (table.unwrap_err(), "indirect::Table: ");
        let message = error.to_string();
        assert!(error.kind() == kind && message.starts_with(name) && message.contains(cause), "{error:?}");
    }
}

#[test]
fn mistakes_in_a_call_are_named() {
    let (mut cx, table, none) = (Context::new(), Table::new(3, 2, &[None; 4]).unwrap(), Activation::none());
    let zeros = |shape: &[usize]| Tensor::<f32>::zeros(shape).unwrap();
    let weights = |shape: &[usize]| DepthwiseWeights::new(&zeros(shape));
    let (x, mut y) = (zeros(&[3, 5]), poisoned::<f32>(&[2, 5]));
    for (result, cause) in [
        (indirect::max_pool(&mut cx, &table, &zeros(&[15]), &mut y, none), "2 to 4 axes"),
        (indirect::max_pool(&mut cx, &table, &zeros(&[4, 5]), &mut y, none), "4 rows, but the table has 3"),
        (indirect::max_pool(&mut cx, &table, &x, &mut zeros(&[3, 5]), none), "3 rows, but the table has 2"),
        (indirect::max_pool(&mut cx, &table, &zeros(&[3, 4]), &mut y, none), "batch or channels"),
        (indirect::max_pool(&mut cx, &table, &zeros(&[2, 3, 5]), &mut y, none), "batch or channels"),
        (indirect::max_pool(&mut cx, &table, &x, &mut y, Activation::clamp(0.0, f32::NAN)), "NaN"),
        (indirect::average_pool(&mut cx, &table, &[1.0; 3], &x, &mut y, none), "3 multipliers"),
        (indirect::depthwise(&mut cx, &table, &weights(&[5, 3]).unwrap(), &x, &mut y, none), "3 taps"),
        (indirect::depthwise(&mut cx, &table, &weights(&[4, 2]).unwrap(), &x, &mut y, none), "4 channels"),
        (weights(&[5]).map(drop), "shape [5]"),
        (weights(&[5, 0]).map(drop), "shape [5, 0]"),
        (DepthwiseWeights::with_bias(&x, &zeros(&[5])).map(drop), "must have [3]"),
    ] {
        let message = result.unwrap_err().to_string();
        assert!(message.starts_with("indirect::") && message.contains(cause), "{message}");
    }
    assert!(y.as_slice().iter().all(|value| value.is_nan()));
    for [batch, channels] in [[0, 5], [1, 0]] {
        let mut empty = zeros(&[batch, 2, channels]);
        indirect::max_pool(&mut cx, &table, &zeros(&[batch, 3, channels]), &mut empty, none).unwrap();
    }
}
