//! `Pool2d`.

use kernlet::half::{bf16, f16};
use kernlet::ops::{Activation, Padding, Pool2d};
use kernlet::{Context, Float, Layout, Tensor, TensorRef};

use crate::common::{LAYOUTS, contexts, from_nchw, poisoned, random, to_nchw, widen};
use crate::geometry::{ACTIVATIONS, Expected, Function, Geometry, Rounded, check_targets, check_threads};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Max,
    Average,
    AverageWithPadding,
}

const KINDS: [Kind; 3] = [Kind::Max, Kind::Average, Kind::AverageWithPadding];

#[derive(Clone, Copy, Debug)]
struct Case {
    kind: Kind,
    geometry: Geometry,
    batch: usize,
    channels: usize,
    layout: Layout,
    activation: Function,
}

impl Case {
    fn new(kind: Kind, geometry: Geometry, channels: usize, layout: Layout) -> Self {
        Self { kind, geometry, batch: 1, channels, layout, activation: ACTIVATIONS[0] }
    }

    fn dims(&self, [height, width]: [usize; 2]) -> [usize; 4] {
        [self.batch, self.channels, height, width]
    }

    fn input<T: Float>(&self) -> Vec<T> {
        let len = self.dims(self.geometry.input).iter().product();
        random(&mut fastrand::Rng::with_seed(len as u64), len)
    }

    fn reference(&self, x: &[f64]) -> Vec<Expected> {
        let Geometry { input, padding, .. } = self.geometry;
        let pixels: usize = self.geometry.output().iter().product();
        let padded =
            |tap: &[usize; 2]| (0..2).all(|axis| tap[axis] < padding[axis] + input[axis] + padding[axis + 2]);
        let output = |index: usize| {
            let (plane, pixel) = (&x[index / pixels * input[0] * input[1]..], index % pixels);
            let values = || self.geometry.taps(pixel).flatten().map(|at| plane[at]);
            let value = match self.kind {
                Kind::Max => values().fold(f64::NEG_INFINITY, |a, b| if a > b || a.is_nan() { a } else { b }),
                Kind::Average => values().sum::<f64>() / values().count().max(1) as f64,
                Kind::AverageWithPadding => {
                    values().sum::<f64>() / self.geometry.padded_taps(pixel).filter(padded).count() as f64
                }
            };
            Expected {
                value: self.activation.1(value),
                slack: if self.kind == Kind::Max { 0.0 } else { 2e-7 },
            }
        };
        (0..self.batch * self.channels * pixels).map(output).collect()
    }

    fn pool(&self) -> Pool2d {
        let Geometry { window, stride, dilation, padding, ceil_mode, .. } = self.geometry;
        (if self.kind == Kind::Max { Pool2d::max(window) } else { Pool2d::average(window) })
            .count_padding(self.kind == Kind::AverageWithPadding)
            .stride(stride)
            .dilation(dilation)
            .padding(Padding::explicit(padding))
            .ceil_mode(ceil_mode)
            .layout(self.layout)
            .activation(self.activation.0)
            .build()
            .unwrap()
    }

    /// Takes and returns values in NCHW order.
    fn run<T: Float>(&self, cx: &mut Context, x: &[T]) -> Vec<T> {
        let (pool, x) = (self.pool(), from_nchw(x, self.layout, self.dims(self.geometry.input)));
        let mut y = poisoned(&pool.output_shape(x.shape()).unwrap());
        pool.run(cx, &x, &mut y).unwrap();
        to_nchw(y.as_slice(), self.layout, self.dims(self.geometry.output()))
    }

    fn check_on<T: Rounded>(&self, x: &[T]) {
        check_targets(self, &self.reference(&widen(x)), |cx| self.run(cx, x));
    }

    fn check<T: Rounded>(&self) {
        self.check_on(&self.input::<T>());
    }

    fn check_in_any_type(&self, rng: &mut fastrand::Rng) {
        match rng.u8(..4) {
            0 => self.check::<f16>(),
            1 => self.check::<bf16>(),
            _ => self.check::<f32>(),
        }
    }
}

fn kinds_and_layouts() -> impl Iterator<Item = (Kind, Layout)> {
    KINDS.into_iter().flat_map(|kind| LAYOUTS.map(|layout| (kind, layout)))
}

fn whole(input: [usize; 2]) -> Geometry {
    Geometry { window: input, ..Geometry::square(input, 1, 1) }
}

#[test]
fn any_window_in_any_layout_and_type() {
    let mut rng = fastrand::Rng::with_seed(1);
    for round in 0..900 {
        let mut geometry = Geometry::random(&mut rng);
        geometry.ceil_mode = rng.bool() && !geometry.input.contains(&0);
        let case = Case::new(KINDS[rng.usize(..3)], geometry, rng.usize(1..36), LAYOUTS[round % 3]);
        let case = Case { batch: rng.usize(1..3), activation: ACTIVATIONS[rng.usize(..3)], ..case };
        case.check_in_any_type(&mut rng);
    }
}

#[test]
fn small_windows_with_uneven_padding() {
    let mut rng = fastrand::Rng::with_seed(3);
    let across = [(1, 1), (2, 1), (3, 1), (3, 1), (5, 1), (7, 1), (9, 1), (2, 2), (3, 2), (4, 4), (5, 4)];
    for round in 0..1500 {
        let (width, step) = across[rng.usize(..across.len())];
        let (height, drop) = if rng.bool() { (width, step) } else { (rng.usize(1..4), rng.usize(1..3)) };
        // At stride 1 the output then has the input's size.
        let (top, left) = (rng.usize(..height), rng.usize(..width));
        let geometry = Geometry {
            window: [height, width],
            stride: [drop, step],
            padding: [top, left, height - 1 - top, width - 1 - left],
            ceil_mode: rng.bool(),
            ..Geometry::square([rng.usize(1..15), rng.usize(1..24) * step], 1, 1)
        };
        let case = Case::new(KINDS[rng.usize(..3)], geometry, rng.usize(1..36), LAYOUTS[round % 3]);
        Case { activation: ACTIVATIONS[rng.usize(..3)], ..case }.check_in_any_type(&mut rng);
    }
}

#[test]
fn the_smallest_windows_with_any_stride_dilation_and_padding() {
    let mut rng = fastrand::Rng::with_seed(4);
    for window in [[1, 2], [1, 3], [2, 2], [3, 3]].repeat(40) {
        let geometry = Geometry {
            window,
            stride: [rng.usize(1..5), rng.usize(1..5)],
            dilation: [rng.usize(1..3), rng.usize(1..3)],
            padding: [(); 4].map(|()| rng.usize(..5)),
            ..Geometry::square([rng.usize(5..9), rng.usize(5..12)], 1, 1)
        };
        Case::new(KINDS[rng.usize(..3)], geometry, rng.usize(16..50), Layout::Nhwc)
            .check_in_any_type(&mut rng);
    }
}

#[test]
fn a_lone_nan_wins_its_windows_wherever_it_lies() {
    for layout in LAYOUTS {
        let squares = [(2, 2), (3, 1), (3, 2), (5, 1), (7, 1)]
            .map(|(size, stride)| Geometry::square([5, 6], size, stride));
        for geometry in squares.into_iter().chain([Geometry::row(30, 2, 2), Geometry::row(30, 3, 2)]) {
            let case = Case::new(Kind::Max, geometry, 20, layout);
            for pixel in 0..30 {
                let mut x = case.input::<f32>();
                x[pixel % 20 * 30 + pixel] = f32::NAN;
                case.check_on(&x);
            }
        }
    }
}

#[test]
fn common_windows_at_every_remainder() {
    for (kind, layout) in kinds_and_layouts() {
        for (window, stride) in [(2, 2), (3, 1), (3, 2), (5, 1)] {
            for (width, channels) in (1..36).zip([3, 8, 16, 17, 40, 64, 83].into_iter().cycle()) {
                Case::new(kind, Geometry::square([1 + width % 7, width], window, stride), channels, layout)
                    .check::<f32>();
            }
        }
    }
}

#[test]
fn large_images_and_windows() {
    let far = Geometry { stride: [1, 1000], padding: [0, 2000, 0, 2000], ..Geometry::row(40, 3, 1) };
    let geometries = [
        Geometry::square([70, 150], 3, 2),
        Geometry::square([20, 20], 13, 1),
        Geometry::row(9000, 4, 4),
        Geometry::row(3000, 31, 1),
        Geometry::row(400, 300, 7),
        far,
    ];
    for (index, (kind, layout)) in kinds_and_layouts().enumerate() {
        for geometry in geometries {
            Case { activation: ACTIVATIONS[index / 2 % 3], ..Case::new(kind, geometry, 18, layout) }
                .check::<f32>();
        }
    }
}

#[test]
fn global_pools_take_the_whole_image() {
    for (kind, layout) in kinds_and_layouts() {
        for (input, channels) in [([1, 1], 5), ([7, 7], 300), ([3, 5], 33), ([40, 53], 6)] {
            let case = Case {
                batch: 2,
                activation: ACTIVATIONS[channels % 3],
                ..Case::new(kind, whole(input), channels, layout)
            };
            case.check::<f32>();
            case.check::<f16>();

            let builder = if kind == Kind::Max { Pool2d::global_max() } else { Pool2d::global_average() };
            let global = builder.layout(layout).activation(case.activation.0).build().unwrap();
            let (mut cx, x) = (Context::new(), case.input::<f32>());
            let mut y = poisoned(&layout.shape(case.dims([1, 1])).unwrap());
            global.run(&mut cx, &from_nchw(&x, layout, case.dims(input)), &mut y).unwrap();
            assert_eq!(to_nchw(y.as_slice(), layout, case.dims([1, 1])), case.run(&mut cx, &x));
        }
    }
}

#[test]
fn nan_and_infinity_stay_within_their_windows() {
    let mut rng = fastrand::Rng::with_seed(2);
    for (kind, layout) in kinds_and_layouts() {
        let squares = [(2, 2), (3, 1), (3, 2), (5, 1), (9, 1)]
            .map(|(size, stride)| Geometry::square([12, 37], size, stride));
        for geometry in squares.into_iter().chain([whole([5, 7])]) {
            let case =
                Case { activation: ACTIVATIONS[rng.usize(..2)], ..Case::new(kind, geometry, 20, layout) };
            let mut x = case.input::<f32>();
            for special in [f32::NAN, -f32::NAN, f32::INFINITY, f32::NEG_INFINITY].repeat(8) {
                let at = rng.usize(..x.len());
                x[at] = special;
            }
            case.check_on(&x);
        }
    }
}

#[test]
fn any_strides_give_the_same_values() {
    for (kind, layout) in kinds_and_layouts() {
        for geometry in [Geometry::square([6, 21], 3, 1), Geometry::square([6, 21], 3, 2), whole([6, 21])] {
            let case = Case::new(kind, geometry, 20, layout);
            let (pool, x) = (case.pool(), from_nchw(&case.input::<f32>(), layout, case.dims(geometry.input)));
            let shape = pool.output_shape(x.shape()).unwrap();
            // Every other element, by way of a last axis that is then cut down to one.
            let doubled: Vec<f32> = x.as_slice().iter().flat_map(|&value| [value, f32::NAN]).collect();
            let spread = |strides: &[isize]| strides.iter().map(|stride| 2 * stride).collect::<Vec<_>>();
            let sparse = TensorRef::with_strides(&doubled, x.shape(), &spread(x.view().strides())).unwrap();
            for mut cx in contexts() {
                let mut dense = poisoned(&shape);
                pool.run(&mut cx, &x, &mut dense).unwrap();
                let mut y = vec![7.0; 2 * dense.as_slice().len()];
                let view = kernlet::TensorMut::with_strides(&mut y, &shape, &spread(dense.view().strides()))
                    .unwrap();
                pool.run(&mut cx, sparse, view).unwrap();
                assert!(
                    y.chunks(2).zip(dense.as_slice()).all(|(pair, &want)| pair == [want, 7.0]),
                    "{case:?}"
                );
            }
        }
    }
}

#[test]
fn threads_do_not_change_the_values() {
    for layout in LAYOUTS {
        for (geometry, channels) in [
            (Geometry::square([90, 75], 3, 1), 70),
            (Geometry::square([9, 9], 5, 1), 2100),
            (Geometry::square([21, 400], 3, 2), 70),
            (Geometry::square([50, 61], 7, 1), 70),
            (Geometry::row(30_000, 3, 1), 16),
            (Geometry::row(30_000, 5, 2), 20),
            (whole([30, 30]), 900),
        ] {
            let case = Case::new(Kind::Average, geometry, channels, layout);
            let x = case.input();
            check_threads(&case, |cx| case.run(cx, &x));
        }
    }
}

#[test]
fn mistakes_are_named() {
    for (builder, cause) in [
        (Pool2d::max([0, 2]), "window is [0, 2]"),
        (Pool2d::average([2, 2]).stride([1, 0]), "stride is [1, 0]"),
        (Pool2d::max([2, 2]).padding(Padding::all(usize::MAX)), "padding"),
        (Pool2d::global_max().padding(Padding::all(1)), "global pool"),
        (Pool2d::max([2, 2]).activation(Activation::clamp(f32::NAN, 1.0)), "NaN"),
    ] {
        let message = builder.build().unwrap_err().to_string();
        assert!(message.starts_with("Pool2d: ") && message.contains(cause), "{message}");
    }

    let (mut cx, mut y) = (Context::new(), poisoned::<f32>(&[1, 2, 2, 2]));
    let (pool, global) = (Pool2d::max([3, 3]).build().unwrap(), Pool2d::global_average().build().unwrap());
    for (pool, shape, cause) in [
        (&pool, &[2, 4, 4][..], "NCHW needs"),
        (&pool, &[1, 2, 2, 4], "does not fit"),
        (&pool, &[1, 2, 5, 4], "must have [1, 2, 3, 2]"),
        (&global, &[1, 2, 0, 4], "no pixels"),
    ] {
        let message = pool.run(&mut cx, &Tensor::zeros(shape).unwrap(), &mut y).unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
    assert!(y.as_slice().iter().all(|value| value.is_nan()));
    pool.run(&mut cx, &poisoned::<f32>(&[0, 2, 4, 4]), &mut poisoned(&[0, 2, 2, 2])).unwrap();
}
