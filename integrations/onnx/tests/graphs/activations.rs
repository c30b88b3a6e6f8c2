//! Spelled-out activations, and fused arithmetic.

use kernlet_onnx::kernlet::half::f16;

use crate::builder::{Builder, float, int};
use crate::proto::TensorProto;

/// Adds the nodes of a formula in postfix notation, whose variables are `x` and `y`.
fn spell(graph: &mut Builder, [x, y]: [&str; 2], formula: &str, constant: Constant) -> String {
    let mut stack = Vec::<String>::new();
    for word in formula.split(' ') {
        let value = match (word, word.parse()) {
            ("x", _) => x.into(),
            ("y", _) => y.into(),
            (_, Ok(number)) => constant(graph, number),
            ("Hard", _) => {
                graph.node_with("HardSigmoid", &[&stack.pop().unwrap()], [float("alpha", 0.1666667)])
            }
            _ => {
                let arity = match word {
                    "Clip" => 3,
                    "Add" | "Sub" | "Mul" | "Div" | "Pow" => 2,
                    _ => 1,
                };
                let inputs = stack.split_off(stack.len() - arity);
                graph.node(word, &inputs.iter().map(String::as_str).collect::<Vec<_>>())
            }
        };
        stack.push(value);
    }
    stack.pop().unwrap()
}

type Constant = fn(&mut Builder, f32) -> String;

#[track_caller]
fn check(formula: &str, operators: &[&str]) {
    let mut graph = Builder::new();
    let (x, y) = (graph.input(&[3, 40]), graph.input(&[40]));
    let result = spell(&mut graph, [&x, &y], formula, Builder::scalar);
    graph.assert_rewritten(&[&result], operators);
}

const SPELLINGS: [(&str, &str); 17] = [
    ("HardSwish", "x x Hard Mul"),
    ("HardSwish", "x x 3 Add 0 6 Clip Mul 6 Div"),
    ("HardSwish", "x 3 Add 0 6 Clip 6 Div x Mul"),
    ("HardSwish", "x 0.16666667 Mul 3 x Add 0 6 Clip Mul"),
    ("HardSwish", "x x 6 Div 0.5 Add 0 1 Clip Mul"),
    ("HardSigmoid", "x 3 Add 0 6 Clip 6 Div"),
    ("HardSigmoid", "0.16666667 x 3 Add 0 6 Clip Mul"),
    ("Swish", "x x Sigmoid Mul"),
    ("Swish", "x 1 Mul Sigmoid x Mul"),
    ("Mish", "x x Softplus Tanh Mul"),
    ("Gelu", "x x 1.4142135 Div Erf 1 Add Mul 0.5 Mul"),
    ("Gelu", "x 0.5 x 1.4142135 Div Erf 1 Add Mul Mul"),
    ("Gelu", "x 0.5 Mul 1 x 0.70710677 Mul Erf Add Mul"),
    ("Gelu", "0.5 x Mul 1 0.7978846 x 0.044715 x 3 Pow Mul Add Mul Tanh Add Mul"),
    ("Gelu", "0.5 x 1 0.7978846 x 0.044715 x x x Mul Mul Mul Add Mul Tanh Add Mul Mul"),
    ("Gelu", "0.5 x Mul 1 x 0.7978846 Mul 1 0.044715 x Mul x Mul Add Mul Tanh Add Mul"),
    ("Gelu", "x x 1.4142135 Div Erf 0.5 Mul 0.5 Add Mul"),
];

#[test]
fn every_spelling_becomes_one_node() {
    SPELLINGS.iter().for_each(|&(kind, formula)| check(formula, &[kind]));
    check("1 x Exp Sqrt Div", &["Exp", "Rsqrt"]);
    check("x Exp Sqrt Reciprocal", &["Exp", "Rsqrt"]);
}

#[test]
fn constants_may_be_rounded_to_halves() {
    let half: Constant = |graph, number| {
        let int32_data = vec![f16::from_f32(number).to_bits().into()];
        graph.initializer(&[], TensorProto { data_type: 10, int32_data, ..Default::default() })
    };
    for (kind, formula) in SPELLINGS {
        let mut graph = Builder::new();
        let x = graph.input(&[9]);
        let x = graph.node_with("Cast", &[&x], [int("to", 10)]);
        let y = spell(&mut graph, [&x, ""], formula, half);
        let y = graph.node_with("Cast", &[&y], [int("to", 1)]);
        assert_eq!(graph.load(&[&y]).unwrap().operators().collect::<Vec<_>>(), ["Cast", kind, "Cast"]);
    }
}

#[test]
fn near_misses_stay() {
    check("x y Sigmoid Mul", &["Sigmoid", "Mul"]);
    check("x x 1.702 Mul Sigmoid Mul", &["Mul", "Mul"]);
    check("x x HardSigmoid Mul", &["HardSigmoid", "Mul"]);
    check("x x 3 Add 0 6 Clip Mul 5 Div", &["Add", "Mul", "Div"]);
    check("x 2 Add 0 6 Clip 6 Div", &["Add", "Div"]);
    check("6 x 3 Add 0 6 Clip 1 Add Div", &["Add", "Add", "Div"]);
    check("x x 1.41 Div Erf 1 Add Mul 0.5 Mul", &["Div", "Erf", "Add", "Mul", "Mul"]);
    check("x x Sigmoid Sigmoid Mul", &["Sigmoid", "Sigmoid", "Mul"]);
    check("2 x Exp Sqrt Div", &["Exp", "Sqrt", "Div"]);
}

#[test]
fn a_gate_with_a_second_reader_stays() {
    let mut graph = Builder::new();
    let x = graph.input(&[20]);
    let gate = graph.node("Sigmoid", &[&x]);
    let y = graph.node("Mul", &[&x, &gate]);
    graph.assert_rewritten(&[&y, &gate], &["Sigmoid", "Mul"]);
}

#[test]
fn constants_with_axes_go_only_where_they_add_none() {
    let listed: Constant = |graph, number| graph.floats(&[1], &[number]);
    let mut graph = Builder::new();
    let (x, bias) = (graph.input(&[]), graph.weights(&[20]));
    let row = graph.node("Sub", &[&x, &bias]);
    let [of_row, of_number] = [&row, &x].map(|x| spell(&mut graph, [x, ""], SPELLINGS[1].1, listed));
    graph.assert_rewritten(&[&of_row], &["Sub"]);
    graph.assert_rewritten(&[&of_number], &["Add", "Mul", "Div"]);
}

#[test]
fn arithmetic_takes_its_activation_or_its_sum() {
    check("x y Sub Tanh", &["Sub"]);
    check("x y Add Relu Sigmoid", &["Add", "Sigmoid"]);
    check("x y Add Exp", &["Add", "Exp"]);
    check("x y Mul 2 Add", &["MulAdd"]);
    check("x y x Exp Mul Add", &["Exp", "MulAdd"]);
    check("x y x Mul Add", &["MulAdd"]);
    check("x 0.3 Mul x Add", &["MulAdd"]);
    check("y y Mul x Add", &["MulAdd"]);
    check("x y Mul Relu x Add", &["Mul", "Add"]);
}

#[test]
fn fused_arithmetic_serves_integers() {
    let mut graph = Builder::new();
    let (x, three) = (graph.input(&[30]), graph.list(&[3]));
    let x = graph.node_with("Cast", &[&x], [int("to", 7)]);
    let y = spell(&mut graph, [&x, &three], "x y Mul y Add x Sub Relu", Builder::scalar);
    let y = graph.node_with("Cast", &[&y], [int("to", 1)]);
    graph.assert_rewritten(&[&y], &["Cast", "MulAdd", "Sub", "Cast"]);
}

#[test]
fn eight_axes_broadcast() {
    let mut graph = Builder::new();
    let (x, y) = (graph.input(&[6, 4]), graph.input(&[4]));
    let shapes = [&[2, 1, 3, 1, 2, 1, 1, 2][..], &[2, 1, 1, 2], &[6, 4]].map(|shape| graph.list(shape));
    let [deep_x, deep_y] = [(&x, 0), (&y, 1)].map(|(x, shape)| graph.node("Reshape", &[x, &shapes[shape]]));
    let [flat, deep] = [[&*x, &y], [&deep_x, &deep_y]]
        .map(|inputs| spell(&mut graph, inputs, "x y Sub Exp 2 Mul y Add", Builder::scalar));
    let deep = graph.node("Reshape", &[&deep, &shapes[2]]);
    let outputs = graph.run(&graph.load(&[&flat, &deep]).unwrap()).unwrap();
    assert_eq!(outputs[0].as_slice::<f32>().unwrap(), outputs[1].as_slice::<f32>().unwrap());
}
