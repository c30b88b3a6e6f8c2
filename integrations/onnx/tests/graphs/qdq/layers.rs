//! Convolutions and products, and what they take on.

use super::*;
use crate::builder::{float, ints};

const CONV: &str = "QLinearConv";
const MATMUL: &str = "QLinearMatMul";

impl Builder {
    fn integer_bias(&mut self, channels: usize, input_scale: f32, value: impl Fn(i32) -> i32) -> String {
        let values = self.whole_numbers(I32, &[channels], value);
        let scales = self.channel_scales(channels, input_scale);
        self.node_with(DQ, &[&values, &scales], [int("axis", 0)])
    }
}

#[test]
fn layers_pass_bytes_on() {
    for (encoding, weight_type) in [(FINE, I8), (FINE, U8), (SIGNED, I8), (SIGNED, U8)] {
        let mut b = Builder::new();
        let x = b.rounded_input(&[2, 3, 7, 6], encoding);
        let weights = b.byte_weights(weight_type, &[4, 3, 3, 3], 0);
        let bias = b.integer_bias(4, encoding.1, |i| 3000 * i - 4000);
        let y =
            b.node_with("Conv", &[&x, &weights, &bias], [ints("pads", &[1; 4]), ints("strides", &[2, 1])]);
        let y = b.node("Relu", &[&y]);
        let y = b.rounded(&y, COARSE);
        let weights = b.byte_weights(weight_type, &[4, 1, 3, 3], 0);
        let y = b.node_with("Conv", &[&y, &weights], [int("group", 4)]);
        let y = b.rounded(&y, encoding);
        b.assert_rewritten(&[&y], &[Q, CONV, CONV, DQ]);
    }
}

#[test]
fn any_constant_bias_is_kept() {
    let biases: [fn(&mut Builder) -> String; 3] = [
        |b| b.weights(&[4]),
        |b| b.integer_bias(4, 8.0 * FINE.1, |i| 500 * i - 700),
        |b| b.integer_bias(4, FINE.1, |i| [i32::MAX, i32::MIN][i as usize % 2]),
    ];
    for bias in biases {
        let mut b = Builder::new();
        let x = b.rounded_input(&[1, 3, 9], FINE);
        let (weights, bias) = (b.byte_weights(I8, &[4, 3, 2], 0), bias(&mut b));
        let y = b.node("Conv", &[&x, &weights, &bias]);
        b.assert_rewritten(&[&y], &[Q, CONV]);
    }
}

#[test]
fn products_take_their_weights_either_way_round() {
    for axis in [0, 1] {
        let mut b = Builder::new();
        let x = b.rounded_input(&[3, 6], FINE);
        let (weights, bias) = (b.byte_weights(I8, &[6, 6], axis), b.integer_bias(6, FINE.1, |i| 999 * i));
        let y = b.node_with("Gemm", &[&x, &weights, &bias], [int("transB", 1 - axis as i64)]);
        let y = b.rounded(&y, COARSE);
        b.assert_rewritten(&[&y], &[Q, MATMUL, DQ]);
    }
}

#[test]
fn weights_may_be_quantised_and_turned_in_the_graph() {
    let mut b = Builder::new();
    let (x, weights) = (b.input(&[2, 3, 6]), b.weights(&[5, 6]));
    let x = b.convert(Q, &x, FINE);
    let x = b.node_with("Cast", &[&x], [int("to", U8.into())]);
    let x = b.convert(DQ, &x, FINE);
    let weights = b.rounded(&weights, Encoding(I8, 1.0 / 256.0, 0));
    let (weights, bias) = (b.node("Transpose", &[&weights]), b.weights(&[5]));
    let y = b.node("MatMul", &[&x, &weights]);
    let y = b.node("Add", &[&bias, &y]);
    b.assert_rewritten(&[&y], &[Q, MATMUL]);
}

#[test]
fn other_weights_are_multiplied_as_floats() {
    for (axis, alpha) in [(0, 1.0), (1, -2.0)] {
        let mut b = Builder::new();
        let (x, weights) = (b.rounded_input(&[3, 6], FINE), b.byte_weights(I8, &[6, 6], axis));
        let y = b.node_with("Gemm", &[&x, &weights], [float("alpha", alpha)]);
        b.assert_rewritten(&[&y], &[Q, DQ, "Gemm"]);
    }
}

#[test]
fn zero_points_may_be_left_out() {
    let mut b = Builder::new();
    let (x, scale) = (b.input(&[1, 4, 3, 3]), b.scalar(FINE.1));
    let x = b.node(Q, &[&x, &scale]);
    let x = b.node(DQ, &[&x, &scale]);
    let y = b.byte_conv(&x);
    let y = b.node(Q, &[&y, &scale]);
    let y = b.node(DQ, &[&y, &scale]);
    b.assert_rewritten(&[&y], &[Q, CONV, DQ]);
}

#[test]
fn an_unrounded_sum_is_a_residual() {
    for (output, operators) in [(COARSE, &[Q, CONV, DQ][..]), (SIGNED, &[Q, CONV, Q, DQ])] {
        let mut b = Builder::new();
        let x = b.rounded_input(&[1, 4, 5, 3], FINE);
        let y = b.byte_conv(&x);
        let y = b.node("Add", &[&x, &y]);
        let y = b.node("Relu", &[&y]);
        let y = b.rounded(&y, output);
        b.assert_rewritten(&[&y], operators);
    }
}

#[test]
fn a_saturation_before_a_sum_is_kept() {
    let mut b = Builder::new();
    let x = b.rounded_input(&[1, 4, 5, 3], FINE);
    let y = b.byte_conv(&x);
    let y = b.rounded(&y, Encoding(U8, 1.0 / 64.0, 0));
    let y = b.node("Add", &[&x, &y]);
    let y = b.rounded(&y, COARSE);
    b.assert_rewritten(&[&y], &[Q, CONV, "QLinearAdd", DQ]);
}

#[test]
fn other_activations_run_in_floats() {
    let mut b = Builder::new();
    let x = b.rounded_input(&[1, 4, 5, 3], FINE);
    let y = b.byte_conv(&x);
    let y = b.node_with("LeakyRelu", &[&y], [float("alpha", 0.25)]);
    let y = b.rounded(&y, FINE);
    b.assert_rewritten(&[&y], &[Q, CONV, Q, DQ]);
}

#[test]
fn a_clamp_between_equal_encodings_goes_into_the_layer() {
    for (output, operators) in [(FINE, &[Q, CONV, DQ][..]), (COARSE, &[Q, CONV, "Lookup", DQ])] {
        let mut b = Builder::new();
        let x = b.rounded_input(&[1, 4, 5, 3], FINE);
        let y = b.byte_conv(&x);
        let (y, min, max) = (b.rounded(&y, FINE), b.scalar(-0.3), b.scalar(1.1));
        let y = b.node("Clip", &[&y, &min, &max]);
        let y = b.rounded(&y, output);
        b.assert_rewritten(&[&y], operators);
    }
}
