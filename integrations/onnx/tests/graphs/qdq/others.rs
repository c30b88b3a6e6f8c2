//! Sums, pools and operators that move bytes.

use super::*;
use crate::builder::{int, ints};

#[test]
fn sums_of_one_type_add_bytes() {
    for (encoding, operators) in
        [(COARSE, &[Q, Q, "QLinearAdd", DQ][..]), (SIGNED, &[Q, DQ, Q, DQ, "Add", Q, DQ])]
    {
        let mut b = Builder::new();
        let (x, row) = (b.rounded_input(&[3, 20], FINE), b.rounded_input(&[20], encoding));
        let y = b.node("Add", &[&row, &x]);
        let y = b.node("Relu", &[&y]);
        let y = b.rounded(&y, FINE);
        b.assert_rewritten(&[&y], operators);
    }
}

#[test]
fn squeeze_and_excitation_stay_bytes() {
    let mut b = Builder::new();
    let x = b.rounded_input(&[2, 20, 4, 8], FINE);
    let mean = b.node_with("ReduceMean", &[&x], [ints("axes", &[-1, 2])]);
    let mean = b.rounded(&mean, FINE);
    let y = b.node("Mul", &[&x, &mean]);
    let y = b.rounded(&y, COARSE);
    b.assert_rewritten(&[&y], &[Q, "QLinearPool", "QLinearMul", DQ]);
}

#[test]
fn a_mean_of_bytes_may_have_any_two_axes() {
    for (shape, axes) in [(&[2, 4, 2, 8][..], [2, 3]), (&[2, 4, 2, 8], [1, 2]), (&[2, 4, 2, 8, 3], [2, 3])] {
        for keeps_axes in [0, 1] {
            let mut b = Builder::new();
            let x = b.rounded_input(shape, FINE);
            let mean = b.node_with("ReduceMean", &[&x], [ints("axes", &axes), int("keepdims", keeps_axes)]);
            let y = b.rounded(&mean, FINE);
            b.assert_rewritten(&[&y], &[Q, "QLinearPool", DQ]);
        }
    }
}

#[test]
fn a_sum_of_bytes_may_have_eight_axes() {
    let mut b = Builder::new();
    let (x, row) = (b.input(&[6, 20]), b.rounded_input(&[5], COARSE));
    let shape = b.list(&[2, 1, 3, 1, 2, 2, 1, 5]);
    let x = b.node("Reshape", &[&x, &shape]);
    let x = b.rounded(&x, FINE);
    let y = b.node("Add", &[&x, &row]);
    let y = b.rounded(&y, COARSE);
    b.assert_rewritten(&[&y], &[Q, "Reshape", Q, "QLinearAdd", DQ]);
}

#[test]
fn pools_read_bytes() {
    for op_type in ["MaxPool", "AveragePool", "GlobalMaxPool", "GlobalAveragePool"] {
        for output in [FINE, COARSE] {
            let mut b = Builder::new();
            let x = b.rounded_input(&[2, 5, 4, 4], FINE);
            let y = b.node_with(op_type, &[&x], [ints("kernel_shape", &[2, 2])]);
            let y = b.rounded(&y, output);
            b.assert_rewritten(&[&y], &[Q, "QLinearPool", DQ]);
        }
    }
}

#[test]
fn bytes_are_moved_and_padded_with_their_zero() {
    let mut b = Builder::new();
    let (x, pads) = (b.rounded_input(&[2, 3, 4], FINE), b.list(&[0, 1, 2, 0, 0, 1]));
    let y = [("Pad", &[&pads[..]][..]), ("Transpose", &[]), ("Flatten", &[])].into_iter().fold(
        x,
        |x, (op_type, rest)| {
            let y = b.node(op_type, &[&[&x[..]], rest].concat());
            b.rounded(&y, FINE)
        },
    );
    b.assert_rewritten(&[&y], &[Q, "Pad", "Transpose", "Flatten", DQ]);
}

#[test]
fn a_concatenation_needs_one_encoding() {
    for (encoding, operators) in
        [(FINE, &[Q, Q, "Concat", DQ][..]), (COARSE, &[Q, DQ, Q, DQ, "Concat", Q, DQ])]
    {
        let mut b = Builder::new();
        let parts = [FINE, encoding].map(|encoding| b.rounded_input(&[2, 3], encoding));
        let y = b.node_with("Concat", &[&parts[0], &parts[1]], [int("axis", 1)]);
        let y = b.rounded(&y, FINE);
        b.assert_rewritten(&[&y], operators);
    }
}

#[test]
fn floats_that_something_reads_are_still_computed() {
    let mut b = Builder::new();
    let x = b.rounded_input(&[1, 4, 2, 3], FINE);
    let (sums, turned) = (b.byte_conv(&x), b.node("Transpose", &[&x]));
    let [y, z] = [&sums, &turned].map(|floats| b.rounded(floats, FINE));
    b.assert_rewritten(&[&sums, &turned, &y, &z], &[Q, DQ, "QLinearConv", "Transpose", Q, DQ, Q, DQ]);
}

#[test]
fn a_shape_is_read_from_the_bytes() {
    let mut b = Builder::new();
    let x = b.rounded_input(&[2, 3], FINE);
    let shape = b.node("Shape", &[&x]);
    let y = b.node("Reshape", &[&x, &shape]);
    let y = b.rounded(&y, FINE);
    b.assert_rewritten(&[&y], &[Q, "Shape", "Reshape", DQ]);
}

#[test]
fn a_tensor_is_quantised_once_for_each_encoding() {
    let mut b = Builder::new();
    let x = b.input(&[1, 4, 2, 3]);
    let [once, again, other] = [FINE, FINE, COARSE].map(|encoding| b.rounded(&x, encoding));
    let twice = b.rounded(&again, FINE);
    let layers = [once, twice, other].map(|x| b.byte_conv(&x));
    b.assert_rewritten(&layers.each_ref().map(String::as_str), &[&[Q; 2][..], &["QLinearConv"; 3]].concat());
}

#[test]
fn functions_of_one_tensor_become_a_table() {
    for (from, to) in [(FINE, COARSE), (FINE, SIGNED), (SIGNED, FINE), (SIGNED, SIGNED)] {
        let mut b = Builder::new();
        let x = b.rounded_input(&[2, 4, 9, 7], from);
        let x = b.byte_conv(&x);
        let x = b.rounded(&x, from);
        let gate = b.node("Sigmoid", &[&x]);
        let gate = b.rounded(&gate, Encoding(U8, 1.0 / 256.0, 0));
        let y = b.node("Mul", &[&x, &gate]);
        let y = b.with_scalar("Sub", &y, 0.3);
        let y = b.rounded(&y, to);
        b.assert_rewritten(&[&y], &[Q, "QLinearConv", "Lookup", DQ]);
    }
}

#[test]
fn a_table_has_one_argument() {
    let mut b = Builder::new();
    let ([x, z], row) = ([(); 2].map(|()| b.rounded_input(&[3, 256], FINE)), b.weights(&[256]));
    let [y, w] = [z, row].map(|factor| {
        let product = b.node("Mul", &[&x, &factor]);
        b.rounded(&product, COARSE)
    });
    b.assert_rewritten(&[&y, &w], &[Q, DQ, Q, "QLinearMul", DQ, "Mul", Q, DQ]);
}
