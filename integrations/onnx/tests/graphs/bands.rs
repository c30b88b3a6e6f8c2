//! Chains of large convolutions, which run in bands of rows.

use kernlet_onnx::Model;
use kernlet_onnx::kernlet::Context;

use crate::builder::{Builder, int, ints, text};
use crate::proto::AttributeProto;

fn conv(
    graph: &mut Builder,
    x: &str,
    weights: [usize; 4],
    attributes: impl Into<Vec<AttributeProto>>,
) -> String {
    let (bias, weights) = (graph.weights(&weights[..1]), graph.weights(&weights));
    graph.node_with("Conv", &[x, &weights, &bias], attributes)
}

/// Requires that `y` takes less memory than the largest of the `links`, so that bands are used. Its bits must
/// be those of whole layers, which the links need as outputs of the graph.
#[track_caller]
fn assert_banded(graph: &Builder, y: &str, links: &[&str]) {
    let whole = graph.run(&graph.load(&[&[y], links].concat()).unwrap()).unwrap();
    let largest = whole[1..].iter().map(|link| size_of_val(link.as_slice::<f32>().unwrap())).max().unwrap();
    let model = Model::options().memory_limit(largest).from_bytes(graph.to_bytes(&[y])).unwrap();
    for threads in 1..=3 {
        let mut runner = model.runner(Context::new().with_threads(threads).unwrap());
        let (banded, times) = runner.profile(graph.inputs.iter().map(|(name, x)| (name, x))).unwrap();
        assert_eq!(banded[0].shape(), whole[0].shape());
        assert!(
            banded[0].as_slice::<f32>().unwrap() == whole[0].as_slice::<f32>().unwrap(),
            "{threads} threads"
        );
        assert!(times.iter().map(|time| &time.operator[..]).eq(model.operators()));
    }
}

#[test]
fn inverted_residuals_keep_their_bits() {
    let mut graph = Builder::new();
    let x = graph.input(&[2, 4, 201, 67]);
    let wide = conv(&mut graph, &x, [96, 4, 1, 1], []);
    let wide = graph.node("Relu", &[&wide]);
    let mixed = conv(&mut graph, &wide, [96, 1, 3, 3], [int("group", 96), ints("pads", &[1; 4])]);
    let narrow = conv(&mut graph, &mixed, [4, 96, 1, 1], []);
    let y = graph.node("Add", &[&narrow, &x]);
    assert_banded(&graph, &y, &[&wide, &mixed]);
}

#[test]
fn every_window_keeps_its_bits() {
    for (size, attributes) in [
        ([3, 3], vec![ints("strides", &[2, 2]), ints("pads", &[1; 4])]),
        ([5, 5], vec![ints("pads", &[4, 0, 1, 3])]),
        ([3, 3], vec![ints("dilations", &[3, 2]), ints("pads", &[2; 4])]),
        ([2, 3], vec![ints("strides", &[3, 1])]),
        ([1, 3], vec![ints("strides", &[2, 1]), ints("pads", &[0, 1, 0, 1])]),
        ([4, 4], vec![text("auto_pad", "SAME_UPPER")]),
        ([3, 3], vec![text("auto_pad", "SAME_LOWER"), ints("strides", &[2, 2])]),
    ] {
        let mut graph = Builder::new();
        let x = graph.input(&[1, 2, 400, 90]);
        let wide = conv(&mut graph, &x, [64, 2, 3, 3], [ints("pads", &[1; 4])]);
        let mixed =
            conv(&mut graph, &wide, [64, 1, size[0], size[1]], [attributes, vec![int("group", 64)]].concat());
        let y = conv(&mut graph, &mixed, [2, 64, 1, 1], []);
        assert_banded(&graph, &y, &[&wide, &mixed]);
    }
}

#[test]
fn transposed_layers_that_spread_each_row_keep_their_bits() {
    let mut graph = Builder::new();
    let (x, first, second) =
        (graph.input(&[1, 8, 77, 90]), graph.weights(&[8, 48, 3, 2]), graph.weights(&[48, 1, 2, 2]));
    let wide = graph.node_with("ConvTranspose", &[&x, &first], [ints("strides", &[3, 2])]);
    let y = graph.node_with("ConvTranspose", &[&wide, &second], [ints("strides", &[2, 2])]);
    assert_banded(&graph, &y, &[&wide]);
}

#[test]
fn layers_that_bands_would_change_run_whole() {
    for (weights, pads) in [([32, 32, 3, 3], 1), ([8, 32, 1, 1], 9)] {
        let mut graph = Builder::new();
        let x = graph.input(&[1, 2, 130, 130]);
        let wide = conv(&mut graph, &x, [32, 2, 1, 1], []);
        let y = conv(&mut graph, &wide, weights, [ints("pads", &[pads; 4])]);
        let [alone, beside] =
            [&[&*y][..], &[&y, &wide]].map(|outputs| graph.run(&graph.load(outputs).unwrap()).unwrap());
        assert!(alone[0].as_slice::<f32>().unwrap() == beside[0].as_slice::<f32>().unwrap());
    }
}
