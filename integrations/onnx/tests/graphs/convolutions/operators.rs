//! The forms that ONNX's node tests leave out.

use kernlet_onnx::{ErrorKind, Model};

use crate::builder::{Builder, F32, I64, int, ints, text};

/// Requires that two values of the graph have one shape, and elements within `tolerance` of each other.
#[track_caller]
fn assert_close(g: &Builder, values: [&str; 2], tolerance: f32) {
    let outputs = g.run(&g.load(&values).unwrap()).unwrap();
    assert_eq!(outputs[0].shape(), outputs[1].shape());
    let [a, b] = [0, 1].map(|index| outputs[index].as_slice::<f32>().unwrap());
    assert!(a.iter().zip(b).all(|(a, b)| (a - b).abs() <= tolerance), "{a:?} is not {b:?}");
}

#[test]
fn integers_are_padded_as_floats_are() {
    let wide = [
        ("constant", [9, 1, -1, 7]),
        ("edge", [9, 1, -1, 7]),
        ("wrap", [9, 1, -1, 7]),
        ("reflect", [1, 3, -1, 2]),
    ];
    for (mode, pads) in wide {
        let mut g = Builder::new();
        let (x, pads) = (g.input(&[3, 4]), g.list(&pads));
        let integers = g.node_with("Cast", &[&x], [int("to", I64.into())]);
        let floats = g.node_with("Cast", &[&integers], [int("to", F32.into())]);
        let [integers, floats] =
            [integers, floats].map(|x| g.node_with("Pad", &[&x, &pads], [text("mode", mode)]));
        let integers = g.node_with("Cast", &[&integers], [int("to", F32.into())]);
        assert_close(&g, [&integers, &floats], 0.0);
    }
}

#[test]
fn any_axes_resize_as_they_do_one_at_a_time() {
    for scales in
        [&[2.0, 0.5, 1.0, 1.0][..], &[1.0, 2.0, 1.5, 1.0], &[1.0, 1.0, 2.0, 2.0, 0.5], &[1.5, 2.0], &[3.0]]
    {
        let mut g = Builder::new();
        let x = g.input(&[2, 6, 4, 3, 4][..scales.len()]);
        let mut resize = |x: &str, scales: &[f32], axes: &[i64]| {
            let scales = g.floats(&[scales.len()], scales);
            g.node_with("Resize", &[x, "", &scales], [text("mode", "linear"), ints("axes", axes)])
        };
        let together = resize(&x, scales, &[0, 1, 2, 3, 4][..scales.len()]);
        let in_turn = scales.iter().zip(0..).fold(x, |x, (&scale, axis)| resize(&x, &[scale], &[axis]));
        assert_close(&g, [&together, &in_turn], 1e-5);
    }
}

#[test]
fn a_kept_aspect_ratio_rounds_the_length_and_not_the_scale() {
    let mut g = Builder::new();
    let (x, sizes) = (g.floats(&[2, 4], &[0.0, 0.0, 0.0, 0.0, 6.0, 6.0, 6.0, 6.0]), g.list(&[1, 3]));
    let attributes = [text("mode", "linear"), text("keep_aspect_ratio_policy", "not_smaller")];
    let y = g.node_with("Resize", &[&x, "", "", &sizes], attributes);
    let expected = g.floats(&[2, 3], &[1.0, 1.0, 1.0, 6.0, 6.0, 6.0]);
    assert_close(&g, [&y, &expected], 1e-5);
}

#[test]
fn an_output_shape_implies_the_padding() {
    for (rule, pads) in [("NOTSET", [2, 1, 1, 1]), ("SAME_UPPER", [1, 1, 2, 1])] {
        let mut g = Builder::new();
        let (x, weights, strides) =
            (g.input(&[1, 2, 4, 5]), g.weights(&[2, 3, 4, 3]), ints("strides", &[2, 2]));
        let attributes = [strides.clone(), text("auto_pad", rule), ints("output_shape", &[7, 9])];
        let shaped = g.node_with("ConvTranspose", &[&x, &weights], attributes);
        let padded = g.node_with("ConvTranspose", &[&x, &weights], [strides, ints("pads", &pads)]);
        assert_close(&g, [&shaped, &padded], 1e-5);
    }
}

#[test]
fn weights_and_a_bias_may_come_with_each_run() {
    let mut g = Builder::new();
    let (x, weights, bias) = (g.input(&[1, 2, 4, 5]), g.input(&[3, 2, 2, 2]), g.input(&[3]));
    let constant_weights = g.inputs[1].1.clone();
    let constant_weights = g.floats(constant_weights.shape(), constant_weights.as_slice());
    let constant_bias = g.inputs[2].1.clone();
    let constant_bias = g.floats(&[3], constant_bias.as_slice());
    let expected = g.node("Conv", &[&x, &constant_weights, &constant_bias]);
    for (weights, bias) in [(&weights, &bias), (&constant_weights, &bias), (&weights, &constant_bias)] {
        let y = g.node("Conv", &[&x, weights, bias]);
        assert_close(&g, [&y, &expected], 0.0);
    }
}

#[test]
fn an_empty_batch_passes_through() {
    let mut g = Builder::new();
    let x = g.input(&[0, 4, 5, 6]);
    let y = g.padded_layer(&x);
    let y = g.node_with("MaxPool", &[&y], [ints("kernel_shape", &[2, 2])]);
    let y = g.batch_norm(&y, 6);
    assert_eq!(g.run(&g.load(&[&y]).unwrap()).unwrap()[0].shape(), [0, 6, 4, 5]);
}

#[test]
fn settings_that_do_not_suit_the_weights_are_refused_at_load() {
    let cases = [
        (int("group", 4), "make no 4 groups"),
        (ints("strides", &[0, 1]), "`strides` has [0, 1]"),
        (ints("strides", &[1]), "the window has 1 axes"),
        (ints("pads", &[1, 1, 1]), "`pads` is for 2 axes"),
        (ints("dilations", &[1, i64::MAX]), "`dilations` has"),
        (ints("kernel_shape", &[3, 2]), "`kernel_shape` is [3, 2]"),
    ];
    for (attribute, cause) in cases {
        let mut g = Builder::new();
        let (x, weights) = (g.input(&[1, 4, 5, 6]), g.weights(&[6, 4, 3, 3]));
        let y = g.node_with("Conv", &[&x, &weights], [attribute]);
        let error = g.load(&[&y]).unwrap_err();
        assert!(error.kind() == ErrorKind::Invalid && error.to_string().contains(cause), "{error}");
    }
}

#[test]
fn packed_weights_count_towards_the_memory_limit() {
    let mut g = Builder::new();
    let (x, one, shape) = (g.input(&[1, 512, 1, 1]), g.scalar(1.0), g.list(&[512, 512, 1, 1]));
    let weights = g.node("Expand", &[&one, &shape]);
    let y = g.node("Conv", &[&x, &weights]);
    let error = Model::options().memory_limit(1 << 19).from_bytes(g.to_bytes(&[&y])).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Limit);
}

#[test]
fn a_transposed_layer_refuses_an_input_without_pixels() {
    let mut g = Builder::new();
    let (x, weights) = (g.input(&[0, 2, 0]), g.weights(&[2, 3, 2]));
    let y =
        g.node_with("ConvTranspose", &[&x, &weights], [ints("strides", &[4]), ints("output_shape", &[1])]);
    assert_eq!(g.run(&g.load(&[&y]).unwrap()).unwrap_err().kind(), ErrorKind::Invalid);
}
