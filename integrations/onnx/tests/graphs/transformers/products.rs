//! Matrix products, and what they take on.

use crate::builder::*;

/// A graph, and a product of `[2, 11, 24]` in it.
fn layer() -> (Builder, String) {
    let mut g = Builder::new();
    let x = g.input(&[2, 11, 20]);
    let y = g.with_drawn("MatMul", &x, &[20, 24]);
    (g, y)
}

#[test]
fn a_layer_takes_a_bias_scales_and_an_activation() {
    let (mut g, y) = layer();
    let y = g.with_scalar("Div", &y, 3.0);
    let y = g.with_drawn("Add", &y, &[24]);
    let y = g.with_scalar("Mul", &y, -0.5);
    let y = g.with_drawn("Mul", &y, &[24]);
    let y = g.node("Tanh", &[&y]);
    g.assert_rewritten(&[&y], &["MatMul"]);
}

#[test]
fn a_bias_may_broadcast_in_any_way() {
    for shape in [&[][..], &[1, 1, 1, 24], &[11, 1], &[11, 24], &[3, 1, 1, 24]] {
        let (mut g, y) = layer();
        let y = g.with_drawn("Add", &y, shape);
        let y = g.with_scalar("Mul", &y, 2.0);
        let y = g.node("Relu", &[&y]);
        g.assert_rewritten(&[&y], &["MatMul"]);
    }
}

#[test]
fn a_residual_may_broadcast_and_comes_after_the_activation() {
    for shape in [&[2, 11, 24][..], &[24], &[3, 2, 11, 24]] {
        for activates in [false, true] {
            let (mut g, y) = layer();
            let (y, residual) = (g.with_drawn("Add", &y, &[24]), g.input(shape));
            let y = if activates { g.node("Relu", &[&y]) } else { y };
            let y = g.node("Add", &[&residual, &y]);
            g.assert_rewritten(&[&y], &["MatMul"]);
        }
    }
}

#[test]
fn a_residual_may_be_the_input() {
    let mut g = Builder::new();
    let x = g.input(&[30, 80]);
    let y = g.with_drawn("MatMul", &x, &[80, 80]);
    let y = g.node("Add", &[&y, &x]);
    g.assert_rewritten(&[&y], &["MatMul"]);
}

#[test]
fn an_addend_after_gains_is_not_scaled() {
    let (mut g, y) = layer();
    let y = g.with_drawn("Mul", &y, &[24]);
    let y = g.with_drawn("Add", &y, &[24]);
    g.assert_rewritten(&[&y], &["MatMul"]);
}

#[test]
fn an_activation_reaches_a_gemm_through_a_reshape() {
    let mut g = Builder::new();
    let (x, weights, bias) = (g.input(&[6, 8]), g.weights(&[5, 8]), g.weights(&[5]));
    let y = g.node_with("Gemm", &[&x, &weights, &bias], [int("transB", 1), float("beta", 0.5)]);
    let y = g.reshaped_to(&y, &[2, 3, 5]);
    let y = g.node("Sigmoid", &[&y]);
    g.assert_rewritten(&[&y], &["Gemm", "Reshape"]);
}

#[test]
fn what_a_layer_cannot_do_stays() {
    let (mut g, y) = layer();
    let activated = g.node("Relu", &[&y]);
    g.assert_rewritten(&[&activated, &y], &["MatMul", "Relu"]);
    let scaled = g.with_scalar("Mul", &activated, -1.5);
    g.assert_rewritten(&[&scaled], &["MatMul", "Mul"]);
    for shape in [&[1, 1, 1, 1][..], &[11, 1]] {
        let scaled = g.with_drawn("Mul", &y, shape);
        g.assert_rewritten(&[&scaled], &["MatMul", "Mul"]);
    }
}
