//! The form that dynamic quantisation writes, and what its layers take on.

use super::*;
use crate::builder::ints;

const QUANTIZE: &str = "DynamicQuantizeLinear";
const PRODUCT: &str = "MatMulInteger";

fn quantized(g: &mut Builder, x: &str) -> Quantized {
    let bytes = g.node(QUANTIZE, &[x]);
    let names = ["", ".scale", ".zero_point"].map(|suffix| format!("{bytes}{suffix}"));
    g.graph.node.last_mut().unwrap().output = names.to_vec();
    names
}

fn scaled(g: &mut Builder, sums: &str, x: &Quantized, weight_scales: &str) -> String {
    let (sums, scales) = (g.as_floats(sums), g.node("Mul", &[&x[1], weight_scales]));
    g.node("Mul", &[&sums, &scales])
}

/// A layer from 20 features to 24, as ONNX Runtime's quantiser writes it.
fn product(g: &mut Builder, x: &Quantized, weight_scales: &str) -> String {
    let (weights, zero_points) = (g.scrambled(I8, &[20, 24]), g.scrambled(I8, &[24]));
    let sums = g.node(PRODUCT, &[&x[0], &weights, &x[2], &zero_points]);
    scaled(g, &sums, x, weight_scales)
}

/// A graph, and a product of `[2, 11, 24]` in it.
fn layer() -> (Builder, String) {
    let mut g = Builder::new();
    let (x, scales) = (g.input(&[2, 11, 20]), g.exact_scales(&[24], 0.003));
    let x = quantized(&mut g, &x);
    let y = product(&mut g, &x, &scales);
    (g, y)
}

#[test]
fn a_layer_takes_a_bias_a_residual_and_an_activation() {
    for bias in [&[24][..], &[]] {
        for residual in [&[2, 11, 24][..], &[11, 1], &[1, 1, 1, 24], &[3, 2, 1, 1, 24]] {
            let (mut g, y) = layer();
            let (bias, residual) = (g.weights(bias), g.input(residual));
            let y = g.node("Add", &[&bias, &y]);
            let y = g.node("Add", &[&y, &residual]);
            let y = g.node("Gelu", &[&y]);
            g.assert_rewritten(&[&y], &[QUANTIZE, PRODUCT]);
        }
    }
}

#[test]
fn what_a_layer_cannot_do_stays() {
    let (mut g, y) = layer();
    let (activated, bias) = (g.node("Relu", &[&y]), g.weights(&[24]));
    g.assert_rewritten(&[&activated, &y], &[QUANTIZE, PRODUCT, "Relu"]);
    let y = g.node("Add", &[&activated, &bias]);
    g.assert_rewritten(&[&y], &[QUANTIZE, PRODUCT, "Add"]);

    for (shape, largest) in [(&[24][..], -0.01), (&[11, 1], 0.01), (&[1, 1, 1, 1], 0.01)] {
        let (x, scales) = (g.input(&[11, 20]), g.exact_scales(shape, largest));
        let x = quantized(&mut g, &x);
        let y = product(&mut g, &x, &scales);
        g.assert_rewritten(&[&y], &[QUANTIZE, PRODUCT, "Cast", "Mul", "Mul"]);
    }
}

#[test]
fn queries_keys_and_values_share_their_bytes() {
    let mut g = Builder::new();
    let (x, scale, heads) = (g.input(&[2, 11, 20]), g.scalar(0.001), g.list(&[2, 11, 3, 8]));
    let x = quantized(&mut g, &x);
    let [q, k, v] = [[0, 2, 1, 3], [0, 2, 3, 1], [0, 2, 1, 3]].map(|axes| {
        let y = product(&mut g, &x, &scale);
        let y = g.node("Reshape", &[&y, &heads]);
        g.node_with("Transpose", &[&y], [ints("perm", &axes)])
    });
    let scores = g.node("MatMul", &[&q, &k]);
    let weights = g.node("Softmax", &[&scores]);
    let y = g.node("MatMul", &[&weights, &v]);
    let heads = [PRODUCT, "Reshape", "Transpose"].repeat(3);
    g.assert_rewritten(&[&y], &[&[QUANTIZE], &heads[..], &["Attention"]].concat());
}

#[test]
fn a_convolution_takes_the_same_steps() {
    for (scales, bias) in [(&[][..], &[1, 6, 1, 1][..]), (&[6, 1, 1], &[6])] {
        let mut g = Builder::new();
        let (x, weights) = (g.input(&[2, 5, 7, 6]), g.scrambled(U8, &[6, 5, 3, 3]));
        let (x, [_, zero_point]) = (quantized(&mut g, &x), g.encoding(U8, 1.0));
        let sums =
            g.node_with("ConvInteger", &[&x[0], &weights, &x[2], &zero_point], [ints("pads", &[1; 4])]);
        let (scales, bias) = (g.exact_scales(scales, 0.003), g.weights(bias));
        let y = scaled(&mut g, &sums, &x, &scales);
        let y = g.node("Add", &[&y, &bias]);
        let y = g.node("HardSwish", &[&y]);
        g.assert_rewritten(&[&y], &[QUANTIZE, "ConvInteger"]);
    }
}

#[test]
fn onnx_runtimes_fused_products_equal_the_spelled_out_one() {
    let mut g = Builder::new();
    let (floats, scales, bias) = (g.input(&[2, 11, 20]), g.exact_scales(&[24], 0.003), g.weights(&[24]));
    let (x, weights, points) =
        (quantized(&mut g, &floats), g.scrambled(I8, &[20, 24]), g.scrambled(I8, &[24]));
    let sums = g.node(PRODUCT, &[&x[0], &weights, &x[2], &points]);
    let y = scaled(&mut g, &sums, &x, &scales);
    let expected = g.node("Add", &[&y, &bias]);
    for got in [
        g.node("com.microsoft.DynamicQuantizeMatMul", &[&floats, &weights, &scales, &points, &bias]),
        g.node(
            "com.microsoft.MatMulIntegerToFloat",
            &[&x[0], &weights, &x[1], &scales, &x[2], &points, &bias],
        ),
    ] {
        g.assert_equal_numbers(&got, &expected);
    }
}
