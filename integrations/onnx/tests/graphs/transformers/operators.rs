//! What ONNX's node tests leave out.

use kernlet_onnx::{ErrorKind, Model};

use crate::builder::*;

#[test]
fn an_old_softmax_spans_all_later_axes() {
    let mut g = Builder::new();
    g.opset = 11;
    let x = g.floats(&[2, 2, 2], &[1.0; 8]);
    let y = g.node("Softmax", &[&x]);
    assert_eq!(g.floats_of(&y), (vec![2, 2, 2], vec![0.25; 8]));
}

#[test]
fn integers_are_multiplied_and_reduced() {
    let mut g = Builder::new();
    let (a, b) = (g.integers(&[2, 1, 2], &[1, 2, 3, 4]), g.integers(&[2, 2], &[5, 6, -7, 8]));
    let product = g.node("MatMul", &[&a, &b]);
    let cases = [
        ("Identity", &[-9.0, 22.0, -13.0, 50.0][..]),
        ("ReduceProd", &[117.0, 1100.0]),
        ("ReduceMin", &[-13.0, 22.0]),
        ("ArgMax", &[0.0, 1.0]),
    ];
    for (op_type, expected) in cases {
        let y = g.node_with(op_type, &[&product], [ints("axes", &[0])]);
        let y = g.cast_to(&y, F32);
        assert_eq!(g.floats_of(&y).1, expected, "{op_type}");
    }
}

#[test]
fn einsum_takes_diagonals_sums_and_broadcasts() {
    let mut g = Builder::new();
    let (a, b) = (g.floats(&[2, 2], &[1.0, 2.0, 3.0, 4.0]), g.floats(&[1, 2], &[10.0, 100.0]));
    let cases = [
        ("ij,kj->ki", &[1, 2][..], &[210.0, 430.0][..]),
        ("ii,ki->i", &[2], &[10.0, 400.0]),
        ("...j,...j", &[2], &[210.0, 430.0]),
        ("ij,kl->", &[], &[1100.0]),
    ];
    for (equation, shape, expected) in cases {
        let y = g.node_with("Einsum", &[&a, &b], [text("equation", equation)]);
        assert_eq!(g.floats_of(&y), (shape.into(), expected.into()), "{equation}");
    }
}

#[test]
fn a_huge_repeated_tensor_meets_the_memory_limit() {
    for (op_type, operands) in [("ReduceSum", 1), ("ArgMax", 1), ("MatMul", 2)] {
        let mut g = Builder::new();
        let (x, shape) = (g.input(&[1]), g.list(&[1 << 27]));
        let huge = g.node("Expand", &[&x, &shape]);
        let y = g.node(op_type, &vec![&*huge; operands]);
        let model = Model::options().memory_limit(1 << 20).from_bytes(g.to_bytes(&[&y])).unwrap();
        assert_eq!(g.run(&model).unwrap_err().kind(), ErrorKind::Limit, "{op_type}");
    }
}
