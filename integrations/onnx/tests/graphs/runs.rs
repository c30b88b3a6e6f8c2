//! Inputs, outputs, and what one run may leave to the next.

use kernlet_onnx::kernlet::{Context, Tensor};
use kernlet_onnx::{ErrorKind, Input, Model};

use crate::builder::{Builder, F32, port};

/// `relu(x) + x`, for rows of three.
fn residual() -> Model {
    let mut graph = Builder::new();
    graph.graph.input.push(port("x", F32, Some(&[-1, 3])));
    let positive = graph.node("Relu", &["x"]);
    let sum = graph.node("Add", &[&positive, "x"]);
    graph.load(&[&sum]).unwrap()
}

#[test]
fn one_model_serves_many_threads_and_sizes() {
    let model = residual();
    std::thread::scope(|scope| {
        for _ in 0..2 {
            scope.spawn(|| {
                let mut runner = model.runner(Context::new());
                let runs = [2000, 1, 0, 2000, 700].map(|rows| {
                    let x = Tensor::from_fn(&[rows, 3], |index| index as f32 - rows as f32).unwrap();
                    (runner.run([("x", &x)]).unwrap(), x)
                });
                for (outputs, x) in runs {
                    let expected: Vec<_> = x.as_slice().iter().map(|x| x.max(0.0) + x).collect();
                    assert_eq!(
                        (outputs[0].shape(), outputs[0].as_slice::<f32>().unwrap()),
                        (x.shape(), &expected[..])
                    );
                }
            });
        }
    });
}

#[test]
fn a_wrong_input_is_named_with_what_was_expected_and_what_came() {
    let mut runner = residual().runner(Context::new());
    let [good, wide] = [3, 4].map(|width| Tensor::<f32>::zeros(&[2, width]).unwrap());
    let integers = Tensor::<i64>::zeros(&[2, 3]).unwrap();
    for (inputs, message) in [
        (vec![("x", Input::from(&wide))], "the model takes input x: f32[?, 3], but got f32[2, 4]"),
        (vec![("x", Input::from(&integers))], "the model takes input x: f32[?, 3], but got i64[2, 3]"),
        (vec![], "the model takes input x: f32[?, 3], but got none"),
        (vec![("y", Input::from(&good))], r#"the model has no input "y", but ["x"]"#),
        (vec![("x", Input::from(&good)); 2], r#"input "x" is given twice"#),
    ] {
        let error = runner.run(inputs).unwrap_err();
        assert_eq!((error.kind(), error.to_string()), (ErrorKind::Input, message.into()));
    }
    let outputs = runner.run([("x", &good)]).unwrap();
    assert!(outputs[0].as_slice::<i64>().unwrap_err().to_string().contains("held as f32"));
}

#[test]
fn every_missing_operator_is_listed() {
    let mut graph = Builder::new();
    let x = graph.input(&[1]);
    let y = ["Zeta", "Relu", "Alpha", "Zeta"].iter().fold(x, |x, op_type| graph.node(op_type, &[&x]));
    let error = graph.load(&[&y]).unwrap_err();
    assert_eq!(
        (error.kind(), error.to_string()),
        (ErrorKind::Unsupported, "unsupported operators: Alpha, Zeta".into())
    );
}

#[test]
fn constants_are_folded() {
    let mut graph = Builder::new();
    let (x, weights) = (graph.input(&[2, 5]), graph.weights(&[5]));
    let doubled = graph.with_scalar("Mul", &weights, 2.0);
    let curved = graph.node("Exp", &[&doubled]);
    let y = graph.node("Sub", &[&x, &curved]);
    graph.assert_rewritten(&[&y, &doubled], &["Sub"]);
}
