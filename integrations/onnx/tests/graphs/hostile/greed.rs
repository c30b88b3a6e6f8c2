//! Short files that ask for much memory or work.

use std::time::{Duration, Instant};

use kernlet_onnx::ErrorKind::{Invalid, Limit};
use kernlet_onnx::Model;
use prost::encoding::{WireType, encode_key, encode_varint};

use super::{assert_refused, branch};
use crate::builder::{BOOL, Builder, port};

/// `content` within the fields of these `tags`, from the innermost to the outermost.
fn nest(mut content: Vec<u8>, tags: impl IntoIterator<Item = u32>) -> Vec<u8> {
    for tag in tags {
        let mut head = Vec::new();
        encode_key(tag, WireType::LengthDelimited, &mut head);
        encode_varint(content.len() as u64, &mut head);
        content.splice(..0, head);
    }
    content
}

/// A view that repeats a number.
fn expanded(graph: &mut Builder, shape: &[i64]) -> String {
    let (one, shape) = (graph.scalar(1.0), graph.list(shape));
    graph.node("Expand", &[&one, &shape])
}

/// The graph would take minutes or more to compute.
#[track_caller]
fn assert_loads_quickly(graph: &Builder, outputs: &[String]) {
    let bytes = graph.to_bytes(&outputs.iter().map(String::as_str).collect::<Vec<_>>());
    let start = Instant::now();
    Model::from_bytes(bytes).unwrap();
    assert!(start.elapsed() < Duration::from_secs(60));
}

#[test]
fn nesting_has_a_limit() {
    let graphs = |depth| nest(Vec::new(), [6, 5, 1].repeat(depth).into_iter().chain([7]));
    assert_refused(Model::from_bytes(graphs(5000)), Limit, "nested beyond the limit of 16");
    // Each of these bytes opens a group.
    assert_refused(Model::from_bytes(vec![0x7b; 1 << 20]), Invalid, "recursion limit");

    let mut graph = Builder::new();
    let mut result = graph.scalar(3.0);
    for _ in 0..16 {
        assert_eq!(graph.run(&graph.load(&[&result]).unwrap()).unwrap()[0].as_slice::<f32>().unwrap(), [3.0]);
        let inner = std::mem::take(&mut graph.graph);
        result = branch(&mut graph, inner, &result);
    }
    assert_refused(graph.load(&[&result]), Limit, "nested");
}

#[test]
fn a_file_cannot_grow_enormously_as_it_is_parsed() {
    // Empty nodes, initializers and attributes.
    for tags in [&[1, 7][..], &[5, 7], &[5, 1, 7]] {
        let bytes = nest(nest(Vec::new(), [tags[0]]).repeat(1 << 21), tags[1..].iter().copied());
        assert_refused(Model::from_bytes(bytes), Limit, "parsing the file's");
    }
}

#[test]
fn the_memory_limit_holds_for_the_file_the_weights_and_a_run() {
    let load = |graph: &Builder, output, limit| {
        Model::options().memory_limit(limit).from_bytes(graph.to_bytes(&[output]))
    };
    let mut graph = Builder::new();
    let weights = graph.weights(&[10_000]);
    assert_refused(load(&graph, &weights, 40_000), Limit, "the file's");
    assert!(load(&graph, &weights, 41_000).is_ok());

    // These take a byte each in the file, and eight in memory.
    let mut graph = Builder::new();
    let zeros = graph.list(&[0; 10_000]);
    assert_refused(load(&graph, &zeros, 40_000), Limit, "limit of 40000");

    let mut graph = Builder::new();
    let (column, row) = (graph.input(&[1000, 1]), graph.input(&[1000]));
    let table = graph.node("Add", &[&column, &row]);
    assert_refused(graph.run(&load(&graph, &table, 4_000_000).unwrap()), Limit, "memory limit of 4000000");
    assert!(graph.run(&load(&graph, &table, 4_100_000).unwrap()).is_ok());
}

#[test]
fn one_tensor_is_not_packed_for_any_number_of_layers() {
    let mut graph = Builder::new();
    let (x, weights) = (graph.input(&[1, 256, 1, 1]), graph.weights(&[256, 256, 1, 1]));
    let y = (0..20_000).fold(x, |x, _| graph.node("Conv", &[&x, &weights]));
    assert_refused(graph.load(&[&y]), Limit, "memory limit");
}

#[test]
fn loading_leaves_huge_tensors_to_the_run() {
    let mut graph = Builder::new();
    graph.graph.input.push(port("flags", BOOL, Some(&[1 << 40])));
    let (x, huge) = (graph.input(&[1, 1, 1, 1]), expanded(&mut graph, &[1 << 20, 1, 1 << 10, 1 << 10]));
    let outputs =
        [graph.node("ReduceSum", &[&huge]), graph.node("Exp", &[&huge]), graph.node("Conv", &[&x, &huge])];
    assert_loads_quickly(&graph, &outputs);
}

#[test]
fn loading_gives_all_graphs_one_allowance_of_work() {
    let mut graph = Builder::new();
    let mut sum = || {
        let outer = std::mem::take(&mut graph.graph);
        let large = expanded(&mut graph, &[1 << 22]);
        let curved = (0..3).fold(large, |x, _| graph.node("Sin", &[&x]));
        let total = graph.node("ReduceSum", &[&curved]);
        let inner = std::mem::replace(&mut graph.graph, outer);
        branch(&mut graph, inner, &total)
    };
    let outputs: Vec<_> = (0..5000).map(|_| sum()).collect();
    assert_loads_quickly(&graph, &outputs);
}
