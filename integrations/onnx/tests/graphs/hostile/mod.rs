//! Damaged and hostile files give a quick, clear error, and ordinary ones that resemble them load.

mod damage;
#[cfg(not(target_family = "wasm"))]
mod external;
mod greed;

use kernlet_onnx::{ErrorKind, Result};

use crate::builder::{BOOL, Builder, F32, attribute, port};
use crate::proto::{AttributeProto, GraphProto, TensorProto};

#[track_caller]
fn assert_refused<T>(result: Result<T>, kind: ErrorKind, words: &str) {
    let Err(error) = result else { panic!("there is no error with {words:?}") };
    assert!(error.kind() == kind && error.to_string().contains(words), "{error:?}");
}

/// A tensor of `f32` without data.
fn bare_tensor(name: &str, dims: &[i64]) -> TensorProto {
    TensorProto { name: name.into(), dims: dims.into(), data_type: F32, ..Default::default() }
}

/// Adds an `If` that gives the `result` of `inner`.
fn branch(graph: &mut Builder, inner: GraphProto, result: &str) -> String {
    let truth =
        graph.initializer(&[], TensorProto { data_type: BOOL, int32_data: vec![1], ..Default::default() });
    let body = |name, graph, result| {
        let graph = GraphProto { output: vec![port(result, F32, None)], ..graph };
        AttributeProto { g: Some(Box::new(graph)), ..attribute(name, 5) }
    };
    let bodies = [body("then_branch", inner, result), body("else_branch", GraphProto::default(), &truth)];
    graph.node_with("If", &[&truth], bodies)
}
