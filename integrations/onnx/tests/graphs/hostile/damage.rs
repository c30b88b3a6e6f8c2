//! Files that break the rules.

use kernlet_onnx::ErrorKind::{Invalid, Limit, Unsupported};
use kernlet_onnx::Model;
use kernlet_onnx::kernlet::half::f16;

use super::{assert_refused, bare_tensor, branch};
use crate::builder::{Builder, F32, port};
use crate::proto::{GraphProto, NodeProto, TensorProto};

fn negation(input: &str, output: &str) -> NodeProto {
    NodeProto {
        op_type: "Neg".into(),
        input: vec![input.into()],
        output: vec![output.into()],
        ..Default::default()
    }
}

fn with_nodes(nodes: &[[&str; 2]]) -> Builder {
    let mut graph = Builder::new();
    graph.graph.initializer.push(TensorProto { float_data: vec![2.0], ..bare_tensor("two", &[]) });
    graph.graph.node.extend(nodes.iter().map(|[input, output]| negation(input, output)));
    graph
}

fn result_of(graph: &Builder, output: &str) -> f32 {
    graph.run(&graph.load(&[output]).unwrap()).unwrap()[0].as_slice().unwrap()[0]
}

#[test]
fn names_must_form_a_graph() {
    for (nodes, words) in [
        (&[["a", "a"]][..], "has a cycle"),
        (&[["b", "a"], ["c", "b"], ["a", "c"]], "has a cycle"),
        (&[["two", "a"], ["two", "a"]], r#""a" is computed twice"#),
        (&[["a", "two"], ["b", "a"]], r#"nothing is called "b""#),
        (&[["two", "b"]], r#"nothing is called "a""#),
    ] {
        assert_refused(with_nodes(nodes).load(&["a"]), Invalid, words);
    }
    assert_eq!(result_of(&with_nodes(&[["b", "a"], ["c", "b"], ["two", "c"]]), "a"), -2.0);
}

#[test]
fn a_cycle_may_pass_through_a_branch_but_its_own_names_make_none() {
    let with_branch_reading = |name| {
        let mut graph = with_nodes(&[]);
        let inner = GraphProto { node: vec![negation(name, "a")], ..Default::default() };
        let chosen = branch(&mut graph, inner, "a");
        graph.graph.node.extend([negation(&chosen, "a"), negation("a", "b")]);
        graph
    };
    assert_refused(with_branch_reading("b").load(&["b"]), Invalid, "has a cycle");
    assert_eq!(result_of(&with_branch_reading("two"), "b"), -2.0);
}

#[test]
fn a_tensor_must_have_its_data() {
    let raw = |dims, len| TensorProto { raw_data: vec![0; len].into(), ..bare_tensor("w", dims) };
    for (tensor, kind, words) in [
        (raw(&[2, 3], 23), Invalid, "f32[2, 3] takes 24 bytes, but the file has 23"),
        (raw(&[2, 3], 28), Invalid, "but the file has 28"),
        (raw(&[1 << 27], 4), Invalid, "but the file has 4"),
        (raw(&[1 << 27], 0), Invalid, "has 0 elements in the file"),
        (raw(&[1 << 32, 1 << 32], 0), Limit, "beyond the limit"),
        (raw(&[0, 1 << 62, 4], 0), Limit, "beyond the limit"),
        (raw(&[-1, -1], 4), Invalid, "[-1, -1] is no shape"),
        (raw(&[1; 9], 4), Limit, "9 axes"),
        (TensorProto { data_type: 8, ..raw(&[1], 4) }, Unsupported, "strings"),
    ] {
        let mut graph = Builder::new();
        graph.graph.initializer.push(tensor);
        assert_refused(graph.load(&["w"]), kind, words);
    }
}

#[test]
fn halves_are_read_as_raw_data_and_as_lists() {
    let bits = [1.5, -2.0].map(|number| f16::from_f32(number).to_bits());
    let (mut graph, half) = (Builder::new(), TensorProto { data_type: 10, ..Default::default() });
    let raw_data = bits.map(u16::to_le_bytes).concat().into();
    let a = graph.initializer(&[2], TensorProto { raw_data, ..half.clone() });
    let b = graph.initializer(&[2], TensorProto { int32_data: bits.map(i32::from).into(), ..half });
    let product = graph.node("Mul", &[&a, &b]);
    let outputs = graph.run(&graph.load(&[&product]).unwrap()).unwrap();
    assert_eq!(outputs[0].as_slice::<f16>().unwrap(), [2.25, 4.0].map(f16::from_f32));
}

#[test]
fn a_file_that_is_cut_short_is_refused() {
    let bytes = with_nodes(&[["two", "a"]]).to_bytes(&["a"]);
    for len in 0..bytes.len() {
        assert_refused(Model::from_bytes(&bytes[..len]), Invalid, "model");
    }
}

#[test]
fn opsets_and_ports_have_limits() {
    let mut graph = with_nodes(&[]);
    for opset in [-1, 6, 1000] {
        graph.opset = opset;
        assert_refused(graph.load(&["two"]), Unsupported, &format!("opset {opset}"));
    }
    let mut graph = with_nodes(&[]);
    graph.graph.input = vec![port("x", F32, Some(&[1; 9]))];
    assert_refused(graph.load(&["x"]), Limit, r#""x" has 9 axes"#);
    graph.graph.input = vec![port("x", F32, None); 2];
    assert_refused(graph.load(&["x"]), Invalid, "defined twice");
    graph.graph.input = vec![port("x", F32, None); 5000];
    assert_refused(graph.load(&["x"]), Limit, "5000 inputs");
}
