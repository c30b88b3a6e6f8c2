//! `If`, and what its branches read of the graphs around them.

use kernlet_onnx::kernlet::{Context, Tensor};
use kernlet_onnx::{ErrorKind, Input};

use crate::builder::{BOOL, Builder, F32, attribute, port};
use crate::proto::{AttributeProto, GraphProto};

/// The attribute `name`, with the nodes and the weights that `body` adds.
fn branch(graph: &mut Builder, name: &str, body: impl FnOnce(&mut Builder) -> String) -> AttributeProto {
    let outer = std::mem::take(&mut graph.graph);
    let output = vec![port(&body(graph), F32, None)];
    let inner = GraphProto { output, ..std::mem::replace(&mut graph.graph, outer) };
    AttributeProto { g: Some(inner.into()), ..attribute(name, 5) }
}

fn choose(
    graph: &mut Builder,
    condition: &str,
    if_true: impl FnOnce(&mut Builder) -> String,
    if_false: impl FnOnce(&mut Builder) -> String,
) -> String {
    let branches = [branch(graph, "then_branch", if_true), branch(graph, "else_branch", if_false)];
    graph.node_with("If", &[condition], branches)
}

#[test]
fn nested_branches_read_outer_values_and_weights_and_leave_them_alone() {
    let mut graph = Builder::new();
    graph.graph.input =
        vec![port("x", F32, Some(&[2])), port("a", BOOL, Some(&[])), port("b", BOOL, Some(&[1]))];
    let (weights, negated) = (graph.floats(&[2], &[10.0, 20.0]), graph.node("Neg", &["x"]));
    let inner = |graph: &mut Builder| {
        let doubled = graph.with_scalar("Mul", &negated, 2.0);
        choose(
            graph,
            "b",
            |graph| graph.node("Add", &[&doubled, &weights]),
            |graph| graph.node("Mul", &["x", &negated]),
        )
    };
    let y = choose(&mut graph, "a", inner, |_| weights.clone());
    let total = graph.node("Add", &[&y, &negated]);
    let mut runner = graph.load(&[&total]).unwrap().runner(Context::new());
    let x = Tensor::from_slice(&[1f32, 2.0], &[2]).unwrap();
    let cases = [(true, true, [7.0, 14.0]), (false, true, [9.0, 18.0]), (true, false, [-2.0, -6.0])];
    for (a, b, expected) in cases.repeat(2) {
        let (a, b) = (Tensor::from_slice(&[a], &[]).unwrap(), Tensor::from_slice(&[b], &[1]).unwrap());
        let outputs =
            runner.run([("x", Input::from(&x)), ("a", Input::from(&a)), ("b", Input::from(&b))]).unwrap();
        assert_eq!(outputs[0].as_slice::<f32>().unwrap(), expected);
    }
}

/// An `If` on constant `numbers` being positive. Only its first branch can run.
fn with_broken_second_branch(numbers: &[f32]) -> (Builder, String) {
    let mut graph = Builder::new();
    let (x, numbers) = (graph.input(&[3]), graph.floats(&[numbers.len()], numbers));
    let condition = graph.with_scalar("Greater", &numbers, 0.0);
    let broken = |graph: &mut Builder| {
        let (weights, shape) = (graph.weights(&[3]), graph.list(&[2]));
        graph.node("Reshape", &[&weights, &shape])
    };
    let y = choose(&mut graph, &condition, |_| x, broken);
    (graph, y)
}

#[test]
fn a_branch_fails_only_if_it_is_taken() {
    let (graph, y) = with_broken_second_branch(&[1.0]);
    let outputs = graph.run(&graph.load(&[&y]).unwrap()).unwrap();
    assert_eq!(outputs[0].as_slice::<f32>().unwrap(), graph.inputs[0].1.as_slice());

    for (numbers, cause) in
        [(&[-1.0][..], "shape [3] cannot become [2]"), (&[1.0, 1.0], "one value is needed")]
    {
        let (graph, y) = with_broken_second_branch(numbers);
        let error = graph.run(&graph.load(&[&y]).unwrap()).unwrap_err();
        let message = error.to_string();
        assert!(
            error.kind() == ErrorKind::Invalid && message.starts_with("If node") && message.contains(cause),
            "{error:?}"
        );
    }
}
