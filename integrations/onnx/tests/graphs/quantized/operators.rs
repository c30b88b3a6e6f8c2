//! Every scale is a power of two, so that the float operators are exact.

use super::*;
use crate::builder::{float, ints};
use crate::proto::AttributeProto;

fn names<'a>(groups: &[&'a [String]]) -> Vec<&'a str> {
    groups.iter().copied().flatten().map(String::as_str).collect()
}

/// Requires that `got` is the floats `expected` in the encoding `output`.
#[track_caller]
fn assert_quantizes(g: &mut Builder, got: &str, expected: &str, [scale, zero_point]: &[String; 2]) {
    let expected = g.node("QuantizeLinear", &[expected, scale, zero_point]);
    g.assert_equal_numbers(got, &expected);
}

#[test]
fn a_convolution_has_a_scale_for_each_channel() {
    for (ty, weight_type, groups, window) in
        [(U8, I8, 1, &[3, 2][..]), (I8, U8, 6, &[3, 3]), (U8, U8, 2, &[4])]
    {
        let mut g = Builder::new();
        let x = g.bytes_input(ty, &[2, 6, 7, 9][..2 + window.len()], 0.03125);
        let weights = g.scrambled(weight_type, &[&[6, 6 / groups], window].concat());
        let w = [weights, g.exact_scales(&[6], 0.0625), g.scrambled(weight_type, &[6])];
        let (output, bias) = (g.encoding(ty, 1.0), g.scrambled(I32, &[6]));
        let settings = [int("group", groups as i64), ints("pads", &[1, 0, 2, 1][..2 * window.len()])];
        let got = g.node_with(
            "QLinearConv",
            &names(&[&x, &w, &output, std::slice::from_ref(&bias)]),
            settings.clone(),
        );

        let (x_floats, bias_scale) = (g.spelled_out(&x), g.node("Mul", &[&x[1], &w[1]]));
        let w_floats = g.node_with("DequantizeLinear", &names(&[&w]), [int("axis", 0)]);
        let bias = g.node_with("DequantizeLinear", &[&bias, &bias_scale], [int("axis", 0)]);
        let expected = g.node_with("Conv", &[&x_floats, &w_floats, &bias], settings);
        assert_quantizes(&mut g, &got, &expected, &output);
    }
}

#[test]
fn products_broadcast_with_their_zero_points() {
    let cases: [[&[usize]; 4]; 7] = [
        [&[2, 5, 9], &[], &[9, 7], &[7]],
        [&[2, 5, 9], &[2, 5, 1], &[9, 7], &[]],
        [&[3, 1, 5, 9], &[5, 1], &[2, 9, 7], &[2, 1, 7]],
        [&[9], &[], &[2, 1, 9, 7], &[1]],
        [&[2, 5, 9], &[], &[9], &[]],
        [&[5, 9], &[], &[1, 1, 9, 7], &[7]],
        [&[9], &[], &[9, 7], &[]],
    ];
    for [a, a_points, b, b_points] in cases {
        for is_constant in [false, true] {
            let mut g = Builder::new();
            let ([a, ..], one) = (g.bytes_input(U8, a, 0.03), g.scalar(1.0));
            let b = if is_constant { g.scrambled(I8, b) } else { g.bytes_input(I8, b, 0.03)[0].clone() };
            let (a_points, b_points) = (g.scrambled(U8, a_points), g.scrambled(I8, b_points));
            let got = g.node("MatMulInteger", &[&a, &b, &a_points, &b_points]);
            let [a, b] = [[a, one.clone(), a_points], [b, one, b_points]].map(|x| g.spelled_out(&x));
            let expected = g.node("MatMul", &[&a, &b]);
            g.assert_equal_numbers(&got, &expected);
        }
    }
}

#[test]
fn a_list_of_zero_points_is_for_the_rows() {
    let mut g = Builder::new();
    let ([a, ..], b, points) =
        (g.bytes_input(U8, &[4, 4], 0.03), g.scrambled(I8, &[4, 4]), g.scrambled(U8, &[4]));
    let shape = g.list(&[4, 1]);
    let column = g.node("Reshape", &[&points, &shape]);
    let [got, expected] = [points, column].map(|points| g.node("MatMulInteger", &[&a, &b, &points]));
    g.assert_equal_numbers(&got, &expected);
}

#[test]
fn a_gemm_gives_bytes_or_floats() {
    let mut g = Builder::new();
    let (a, b) = (g.bytes_input(U8, &[9, 5], 0.03125), g.scrambled(I8, &[7, 9]));
    let b = [b, g.exact_scales(&[7], 0.0625), g.scrambled(I8, &[7])];
    let (bias, output) = ([g.scrambled(I32, &[7])], g.encoding(U8, 0.5));
    let settings = [int("transA", 1), int("transB", 1), float("alpha", 0.5)];
    let [floats, bytes] = [&[][..], &output]
        .map(|output| g.node_with("com.microsoft.QGemm", &names(&[&a, &b, &bias, output]), settings.clone()));

    let (a_floats, bias_scale) = (g.spelled_out(&a), g.node("Mul", &[&a[1], &b[1]]));
    let b_floats = g.node_with("DequantizeLinear", &names(&[&b]), [int("axis", 0)]);
    let bias = g.node_with("DequantizeLinear", &[&bias[0], &bias_scale], [int("axis", 0)]);
    let expected =
        g.node_with("Gemm", &[&a_floats, &b_floats, &bias], [&settings[..], &[float("beta", 0.5)]].concat());
    g.assert_equal_numbers(&floats, &expected);
    assert_quantizes(&mut g, &bytes, &expected, &output);
}

#[test]
fn onnx_runtimes_operators_follow_those_of_floats() {
    let pool = [ints("kernel_shape", &[2, 2]), ints("strides", &[1, 2])];
    let cases: [(&str, usize, &[AttributeProto], f32); 8] = [
        ("Add", 2, &[], 0.0625),
        ("Mul", 2, &[], 0.125),
        ("Concat", 2, &[int("axis", 1)], 0.03125),
        ("Sigmoid", 1, &[], 0.015625),
        ("LeakyRelu", 1, &[float("alpha", 0.25)], 0.0625),
        ("Softmax", 1, &[int("axis", 2), int("opset", 13)], 0.015625),
        ("AveragePool", 1, &pool, 0.015625),
        ("GlobalAveragePool", 1, &[], 0.015625),
    ];
    for ((name, count, settings, scale), ty) in cases.into_iter().flat_map(|case| [(case, U8), (case, I8)]) {
        let mut g = Builder::new();
        let inputs = [g.bytes_input(ty, &[2, 5, 4, 8], 0.03125), g.bytes_input(ty, &[2, 1, 4, 8], 0.0625)];
        let (inputs, output) = (&inputs[..count], g.encoding(ty, scale));
        let mut groups = [inputs.as_flattened(), &output];
        groups.rotate_left(usize::from(name == "Concat"));
        let got = g.node_with(&format!("com.microsoft.QLinear{name}"), &names(&groups), settings);
        let floats: Vec<_> = inputs.iter().map(|x| g.spelled_out(x)).collect();
        let expected = g.node_with(name, &names(&[&floats]), settings);
        assert_quantizes(&mut g, &got, &expected, &output);
    }
}

#[test]
fn a_pool_may_have_its_channels_last() {
    let mut g = Builder::new();
    let (mut x, output) = (g.bytes_input(U8, &[2, 3, 4, 5], 0.03), g.encoding(U8, 0.01));
    let name = "com.microsoft.QLinearGlobalAveragePool";
    let got = g.node_with(name, &names(&[&x, &output]), [int("channels_last", 1)]);
    x[0] = g.node_with("Transpose", &[&x[0]], [ints("perm", &[0, 3, 1, 2])]);
    let planes = g.node(name, &names(&[&x, &output]));
    let expected = g.node_with("Transpose", &[&planes], [ints("perm", &[0, 2, 3, 1])]);
    g.assert_equal_numbers(&got, &expected);
}

#[test]
fn operands_that_do_not_fit_are_named() {
    let mut g = Builder::new();
    let ([a, scale, zero_point], b) = (g.bytes_input(U8, &[5, 9], 0.03), g.scrambled(I8, &[9, 7]));
    let (floats, few, few_signed) = (g.input(&[5, 9]), g.scrambled(U8, &[3]), g.scrambled(I8, &[3]));
    let cases: [(&str, &[&str], &str); 7] = [
        ("MatMulInteger", &[&floats, &b], "must hold u8 or i8"),
        ("MatMulInteger", &[&b, &b], "needs rows of 9"),
        ("MatMulInteger", &[&a, &b, &few], "do not fit u8[5, 9]"),
        ("MatMulInteger", &[&a, &b, &zero_point, &few_signed], "each of 7 outputs"),
        ("QLinearMatMul", &[&a, &scale, &zero_point, &b], "a scale is missing"),
        ("QuantizeLinear", &[&floats, &scale, &few], "needs [9]"),
        ("DequantizeLinear", &[&b, &scale, &zero_point], "has a zero point of u8"),
    ];
    for (name, inputs, cause) in cases {
        let mut g = g.clone();
        let y = g.node(name, inputs);
        let error = g.load(&[&y]).and_then(|model| g.run(&model)).unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
}
