//! Convolutions and linear layers on bytes.

use kernlet::ops::{Activation, int8};
use kernlet::{Tensor, TensorRef};

use super::{Checked, check, check_arrangements};
use crate::common::contexts;
use crate::memory::Arrangement::{Backwards, Pitched, Planar, Spread};
use crate::operators::conv::Values;
use crate::operators::geometry::Geometry;
use crate::operators::int8::conv::Conv;
use crate::operators::int8::layer::Layer;
use crate::operators::int8::linear::Linear;
use crate::operators::int8::{BYTES, Coding};
use crate::rng::Rng;
use crate::trial::Trial;
use crate::values::Type;

/// Bytes, sums and floats.
const OUTPUTS: [Type; 3] = [Type::U8, Type::I32, Type::F32];

/// A call for each kind of kernel. The sums of the deep ones pass 2^24 at the extremes.
fn of_each_kind(layer: Layer) -> [Trial; 8] {
    let conv = |groups, channels, window, stride| {
        Conv::new(layer, groups, channels, Geometry::square([4, 5], window, stride)).trial()
    };
    let linear = |rows| Linear { layer, rows: [1, rows], features: [601, 19] }.trial();
    [
        conv(1, [601, 5], 1, 1),
        conv(1, [68, 5], 3, 1),
        conv(1, [3, 17], 7, 2),
        conv(80, [1, 1], 3, 1),
        conv(19, [1, 1], 3, 2),
        conv(19, [1, 1], 5, 1),
        linear(1),
        linear(9),
    ]
}

/// A pair of products of 255 and -128 overflows the `i16` in which some instructions would add them. One of
/// 255 and 64 is the largest that does not.
#[test]
fn sums_of_extreme_bytes_are_exact() {
    let ends = |element: Type| [f32::NEG_INFINITY, f32::INFINITY].map(|end| element.round(end));
    for (input, weight_element) in BYTES.into_iter().flat_map(|input| BYTES.map(|weights| (input, weights))) {
        let [lowest, highest] = ends(input);
        for (x, zero_point, zero_points) in
            [(highest, lowest, Values::None), (lowest, highest, Values::PerChannel)]
        {
            let input = Coding { zero_point, ..Coding::plain(input) };
            for mut trial in of_each_kind(Layer { input, weight_element, zero_points, ..Layer::SUMS }) {
                trial.values[1].fill(x);
                let middle = ends(weight_element)[0] + 128.0;
                for weight in [-128.0, -65.0, -64.0, 64.0, 65.0, 127.0].map(|weight| middle + weight) {
                    trial.values[2].fill(weight);
                    check(&trial);
                }
            }
        }
    }
}

#[test]
fn products_around_the_tiles() {
    let rng = &mut Rng::with_seed(1);
    for outputs in [1, 4, 8, 15, 16, 17, 24, 32, 33, 48, 63, 64, 65, 80, 96, 129] {
        for rows in (1..=17).chain([24, 25, 29]) {
            let features = [rng.usize(1..20), outputs];
            Linear { layer: Layer::draw(rng), rows: [1, rows], features }.check();
            Conv::new(Layer::draw(rng), 1, features, Geometry::square([1, rows], 1 + rows % 2 * 2, 1))
                .check();
        }
    }
}

#[test]
fn depthwise_windows_around_the_tiles() {
    let rng = &mut Rng::with_seed(2);
    for groups in [4, 8, 16, 17, 32, 48, 64, 65, 96] {
        for (window, stride) in [(3, 1), (3, 2), (5, 1), (5, 2)] {
            for width in 1..=11 {
                let geometry = Geometry::square([rng.usize(1..6), width], window, stride);
                Conv::new(Layer::draw(rng), groups, [1, 1], geometry).check();
            }
        }
    }
}

#[test]
fn each_kind_of_output_with_the_strides_that_callers_have() {
    let rng = &mut Rng::with_seed(3);
    for output in OUTPUTS {
        let layer = Layer::ending_in(rng, output);
        let layer = Layer { residual: (output != Type::I32).then_some(layer.output), ..layer };
        for trial in &of_each_kind(layer) {
            check(trial);
            check_arrangements(trial, &[Spread, Pitched(1), Planar, Backwards]);
        }
    }
}

/// Plain floats are finished in registers, and those with a clamp in memory. Of the two layers, one has weights that
/// stay in any cache while its rows do not, and the other has weights that overflow it.
#[test]
fn floats_do_not_depend_on_how_rows_are_fetched_and_finished() -> kernlet::Result<()> {
    let rng = &mut Rng::with_seed(6);
    for [rows, inputs, outputs] in [[300, 50, 2080], [25, 1030, 2096]] {
        let weights = Tensor::from_fn(&[outputs, inputs], |_| rng.i8(..))?;
        let [scales, bias] = [(); 2].map(|()| (0..outputs).map(|_| 0.5 + rng.f32()).collect::<Vec<_>>());
        let x = Tensor::from_fn(&[rows, inputs], |_| rng.f32() - 0.3)?;
        for mut cx in contexts() {
            let builder = || int8::Linear::builder(&weights).scales(&scales).float_bias(&bias);
            let plain = builder().build(&cx)?;
            let clamped = builder().activation(Activation::clamp(f32::MIN, f32::MAX)).build(&cx)?;
            let [mut expected, mut y] = [(); 2].map(|()| Tensor::<f32>::zeros(&[rows, outputs]).unwrap());
            clamped.run(&mut cx, &x, &mut expected)?;
            plain.run(&mut cx, &x, &mut y)?;
            assert!(y.as_slice() == expected.as_slice(), "{}", cx.target());

            let mut first = Tensor::<f32>::zeros(&[outputs])?;
            plain.run(&mut cx, TensorRef::new(&x.as_slice()[..inputs], &[inputs])?, &mut first)?;
            assert!(first.as_slice() == &expected.as_slice()[..outputs], "one row on {}", cx.target());
        }
    }
    Ok(())
}
