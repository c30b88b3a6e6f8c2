//! What a convolution takes from the nodes around it, and what it must leave.

use crate::builder::{Builder, int, ints, text};

/// A graph, its input, and a layer's output of shape `[2, 6, 5, 6]`.
fn start() -> (Builder, String, String) {
    let mut g = Builder::new();
    let x = g.input(&[2, 4, 5, 6]);
    let y = g.padded_layer(&x);
    (g, x, y)
}

#[test]
fn scales_and_shifts_fold_before_and_after_the_activation() {
    let (mut g, _, mut y) = start();
    for activation in ["HardSwish", "Identity"] {
        y = g.batch_norm(&y, 6);
        y = g.with_weights("Mul", &y, &[6, 1, 1]);
        y = g.with_weights("Add", &y, &[1, 6, 1, 1]);
        y = g.with_scalar("Div", &y, 3.0);
        y = g.with_weights("Sub", &y, &[1]);
        let minuend = g.weights(&[6, 1, 1]);
        y = g.node("Sub", &[&minuend, &y]);
        y = g.node(activation, &[&y]);
        g.assert_rewritten(&[&y], &["Conv"]);
    }
    let y = g.node("Relu", &[&y]);
    g.assert_rewritten(&[&y], &["Conv", "Relu"]);
}

#[test]
fn batch_norm_folds_into_grouped_layers_of_every_kind() {
    for (kind, axes) in [("Conv", 1), ("Conv", 2), ("Conv", 3), ("ConvTranspose", 1), ("ConvTranspose", 2)] {
        let mut g = Builder::new();
        let channels = if kind == "Conv" { [6, 2] } else { [4, 3] };
        let x = g.input(&[2, 4, 5, 6, 7][..2 + axes]);
        let weights = g.weights(&[&channels, &[3, 2, 3][..axes]].concat());
        let y = g.node_with(kind, &[&x, &weights], [int("group", 2), ints("strides", &[2; 3][..axes])]);
        let y = g.batch_norm(&y, 6);
        let y = g.node("Relu", &[&y]);
        g.assert_rewritten(&[&y], &[kind]);
    }
}

#[test]
fn other_arithmetic_stays() {
    for shape in [&[6][..], &[5, 1], &[2, 6, 1, 1], &[1, 1, 6, 1, 1], &[1; 5]] {
        let (mut g, _, y) = start();
        let y = g.with_weights("Mul", &y, shape);
        g.assert_rewritten(&[&y], &["Conv", "Mul"]);
    }
    let (mut g, x, y) = start();
    let (one, positive) = (g.scalar(1.0), g.node("Sigmoid", &[&y]));
    let reciprocal = g.node("Div", &[&one, &positive]);
    g.assert_rewritten(&[&reciprocal], &["Conv", "Div"]);

    let single = g.plain_layer(&x, &[1, 4, 1, 1]);
    let widened = g.with_weights("Mul", &single, &[6, 1, 1]);
    g.assert_rewritten(&[&widened], &["Conv", "Mul"]);
}

#[test]
fn a_result_with_a_second_reader_stays() {
    let (mut g, _, y) = start();
    let (normalised, activated, doubled) =
        (g.batch_norm(&y, 6), g.node("Relu", &[&y]), g.node("Add", &[&y, &y]));
    g.assert_rewritten(&[&y, &normalised], &["Conv", "BatchNormalization"]);
    g.assert_rewritten(&[&y, &activated], &["Conv", "Relu"]);
    g.assert_rewritten(&[&doubled], &["Conv", "Add"]);
}

#[test]
fn a_residual_is_overwritten_only_by_its_last_reader() {
    let (mut g, x, shortcut) = start();
    let y = g.padded_layer(&x);
    let y = g.node("Add", &[&y, &shortcut]);
    let y = g.node("Relu", &[&y]);
    g.assert_rewritten(&[&y], &["Conv", "Conv"]);
    g.assert_rewritten(&[&y, &shortcut], &["Conv", "Conv"]);

    let y = g.plain_layer(&shortcut, &[6, 6, 1, 1]);
    let y = g.node("Add", &[&shortcut, &y]);
    let y = g.batch_norm(&y, 6);
    g.assert_rewritten(&[&y], &["Conv", "Conv"]);
}

#[test]
fn a_residual_broadcasts_either_way() {
    for shape in [&[1, 1, 3, 1][..], &[3, 1], &[], &[2, 5, 3, 4], &[2, 3, 1, 1, 2]] {
        for activation in ["Identity", "Tanh"] {
            let mut g = Builder::new();
            let (x, residual) = (g.input(&[1, 4, 5, 3]), g.input(shape));
            let y = g.plain_layer(&x, &[1, 4, 3, 3]);
            let y = g.node("Add", &[&residual, &y]);
            let y = g.node(activation, &[&y]);
            g.assert_rewritten(&[&y], &["Conv"]);
        }
    }
}

#[test]
fn a_sum_after_the_activation_or_after_a_crop_stays() {
    let (mut g, x, y) = start();
    let (other, y) = (g.input(&[2, 6, 5, 6]), g.node("Relu", &[&y]));
    let y = g.node("Add", &[&y, &other]);
    g.assert_rewritten(&[&y], &["Conv", "Add"]);

    let weights = g.weights(&[4, 6, 3, 3]);
    let y = g.node_with("ConvTranspose", &[&x, &weights], [ints("output_shape", &[5, 6])]);
    let y = g.node("Add", &[&y, &other]);
    g.assert_rewritten(&[&y], &["ConvTranspose", "Add"]);
}

#[test]
fn the_next_layer_computes_the_same_with_a_scale_and_a_shift_before_it() {
    for (groups, padding) in [(1, 0), (2, 0), (6, 0), (1, 1)] {
        let (mut g, _, y) = start();
        let y = g.node("Relu", &[&y]);
        let (y, weights) = (g.batch_norm(&y, 6), g.weights(&[12, 6 / groups, 2, 3]));
        let y =
            g.node_with("Conv", &[&y, &weights], [int("group", groups as i64), ints("pads", &[padding; 4])]);
        let y = g.batch_norm(&y, 12);
        g.assert_rewritten(&[&y], &["Conv", "Conv"]);
    }
}

#[test]
fn an_activation_of_the_input_fuses_and_spares_the_residual() {
    let mut g = Builder::new();
    let x = g.input(&[1, 4, 5, 6]);
    let (activated, weights) = (g.node("Sigmoid", &[&x]), g.weights(&[4, 4, 3, 3]));
    let y = g.node_with("Conv", &[&activated, &weights], [ints("pads", &[1; 4])]);
    g.assert_rewritten(&[&y], &["Sigmoid", "Conv"]);
    let y = g.node("Add", &[&y, &x]);
    g.assert_rewritten(&[&y], &["Conv"]);
    g.assert_rewritten(&[&y, &activated], &["Sigmoid", "Conv"]);
}

#[test]
fn only_zeros_around_the_pixels_fold_into_the_padding() {
    let spatial = [0, 0, 1, 2, 0, 0, 0, 3];
    let cases = [
        (spatial, "constant", 0.0, true),
        (spatial, "constant", 1.0, false),
        (spatial, "reflect", 0.0, false),
        ([0, 0, -1, 2, 0, 0, 0, 3], "constant", 0.0, false),
        ([1, 0, 1, 2, 0, 0, 0, 3], "constant", 0.0, false),
    ];
    for (pads, mode, value, folds) in cases {
        let mut g = Builder::new();
        let (x, pads, value) = (g.input(&[1, 4, 5, 6]), g.list(&pads), g.scalar(value));
        let x = g.node_with("Pad", &[&x, &pads, &value], [text("mode", mode)]);
        let y = g.padded_layer(&x);
        g.assert_rewritten(&[&y], if folds { &["Conv"] } else { &["Pad", "Conv"] });
    }
}

#[test]
fn a_gate_takes_its_shortcut() {
    let (mut g, _, x) = start();
    let means = g.node("GlobalAveragePool", &[&x]);
    let gate = g.plain_layer(&means, &[6, 6, 1, 1]);
    let gate = g.node("HardSigmoid", &[&gate]);
    let gated = g.node("Mul", &[&gate, &x]);
    let y = g.node("Add", &[&x, &gated]);
    g.assert_rewritten(&[&y], &["Conv", "GlobalAveragePool", "Conv", "Mul"]);
    g.assert_rewritten(&[&y, &gate], &["Conv", "GlobalAveragePool", "Conv", "MulAdd"]);

    let other = g.input(&[2, 6, 5, 6]);
    let y = g.node("Add", &[&other, &gated]);
    g.assert_rewritten(&[&y], &["Conv", "GlobalAveragePool", "Conv", "MulAdd"]);
}

#[test]
fn a_sum_reads_a_coarse_map_without_enlarging_it() {
    let modes = [
        ("asymmetric", "floor", true),
        ("half_pixel", "round_prefer_floor", true),
        ("asymmetric", "ceil", false),
    ];
    for (coordinates, rounding, fuses) in modes {
        // The second scale is no whole number, though it gives the same lengths as the first.
        for (size, scales) in [([2, 3], [3.0, 2.0]), ([2, 3], [3.4, 2.3]), ([4, 4], [1.5, 1.5])] {
            let mut g = Builder::new();
            let (x, coarse) = (g.input(&[2, 4, 6, 6]), g.input(&[2, 16, size[0], size[1]]));
            let (fine, scales) =
                (g.plain_layer(&x, &[16, 4, 1, 1]), g.floats(&[4], &[1.0, 1.0, scales[0], scales[1]]));
            let fine = g.node("Relu", &[&fine]);
            let attributes =
                [text("coordinate_transformation_mode", coordinates), text("nearest_mode", rounding)];
            let resized = g.node_with("Resize", &[&coarse, "", &scales], attributes);
            let y = g.node("Add", &[&resized, &fine]);
            g.assert_rewritten(
                &[&y],
                if fuses { &["Conv", "UpsampledSum"] } else { &["Conv", "Resize", "Add"] },
            );
            g.assert_rewritten(&[&y, &resized], &["Conv", "Resize", "Add"]);
            for shape in [[2, 16, 1, 1], [1, 1, 6, 6]].iter().filter(|_| fuses) {
                let factor = g.input(shape);
                let product = g.node("Mul", &[&factor, &fine]);
                let y = g.node("Add", &[&product, &resized]);
                g.assert_rewritten(&[&y], &["Conv", "UpsampledSum"]);
            }
        }
    }
}

#[test]
fn pointwise_layers_merge_unless_they_make_a_bottleneck() {
    for (middle, taps, between, layers) in
        [(8, 1, "Identity", 1), (2, 1, "Identity", 2), (8, 2, "Identity", 2), (8, 1, "Relu", 2)]
    {
        let mut g = Builder::new();
        let x = g.input(&[2, 5, 3, 4]);
        let y = g.plain_layer(&x, &[middle, 5, 1, taps]);
        let y = g.batch_norm(&y, middle);
        let hidden = g.node(between, &[&y]);
        let y = g.plain_layer(&hidden, &[6, middle, 1, 1]);
        let y = g.batch_norm(&y, 6);
        g.assert_rewritten(&[&y], &["Conv"; 2][..layers]);
        g.assert_rewritten(&[&y, &hidden], &["Conv"; 2]);
    }
}

#[test]
fn a_mean_is_taken_before_a_pointwise_layer_that_widens() {
    let cases =
        [("GlobalAveragePool", 8, true), ("GlobalAveragePool", 3, false), ("GlobalMaxPool", 8, false)];
    for (pool, middle, moves) in cases {
        let mut g = Builder::new();
        let x = g.input(&[2, 5, 3, 4]);
        let wide = g.plain_layer(&x, &[middle, 5, 1, 1]);
        let wide = g.batch_norm(&wide, middle);
        let pooled = g.node(pool, &[&wide]);
        let y = g.plain_layer(&pooled, &[6, middle, 1, 1]);
        let all = ["Conv", pool, "Conv"];
        g.assert_rewritten(&[&y], &all[usize::from(moves)..]);
        g.assert_rewritten(&[&y, &wide], &all);
        g.assert_rewritten(&[&y, &pooled], &all);
    }
}
