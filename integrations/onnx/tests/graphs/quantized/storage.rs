//! Tensors of bytes outside the quantised operators.

use kernlet_onnx::Model;
use kernlet_onnx::kernlet::{Context, TensorRef};

use super::*;
use crate::builder::{ints, port, text};

#[test]
fn callers_pass_and_get_bytes() {
    let mut g = Builder::new();
    g.graph.input.push(port("x", U8, Some(&[2, 2])));
    let y = g.node_with("Cast", &["x"], [int("to", I8.into())]);
    let mut runner = g.load(&[&y]).unwrap().runner(Context::new());
    let x = TensorRef::new(&[1u8, 2, 128, 255], &[2, 2]).unwrap().permute(&[1, 0]).unwrap();
    assert_eq!(runner.run([("x", x)]).unwrap()[0].as_slice::<i8>().unwrap(), [1, -128, 2, -1]);
    let error = runner.run([("x", TensorRef::new(&[1i64; 4], &[2, 2]).unwrap())]).unwrap_err();
    assert!(error.to_string().contains("x: u8[2, 2], but got i64"), "{error}");
}

#[test]
fn a_table_of_bytes_takes_a_byte_for_each() {
    let mut g = Builder::new();
    let table = TensorProto { data_type: U8, raw_data: vec![7; 1 << 20].into(), ..Default::default() };
    let (table, rows) = (g.initializer(&[1 << 12, 1 << 8], table), g.list(&[5, 0, 9]));
    let y = g.node("Gather", &[&table, &rows]);
    let model = Model::options().memory_limit(3 << 19).from_bytes(g.to_bytes(&[&y])).unwrap();
    assert_eq!(g.run(&model).unwrap()[0].as_slice::<u8>().unwrap(), [7; 3 << 8]);
}

#[test]
fn bytes_move_as_floats_do() {
    let operators: [fn(&mut Builder, &str) -> String; 7] = [
        |g, x| g.node_with("Concat", &[x, x], [int("axis", 1)]),
        |g, x| g.node_with("DepthToSpace", &[x], [int("blocksize", 2)]),
        |g, x| g.node_with("MaxPool", &[x], [ints("kernel_shape", &[3, 2]), ints("pads", &[1, 0, 1, 1])]),
        |g, x| g.node_with("ReduceMin", &[x], [ints("axes", &[1])]),
        |g, x| g.node_with("ArgMax", &[x], [int("axis", 2)]),
        |g, x| {
            let pads = g.list(&[0, 1, 2, -1, 0, 0, 1, 2]);
            g.node_with("Pad", &[x, &pads], [text("mode", "reflect")])
        },
        |g, x| {
            let scales = g.floats(&[4], &[1.0, 1.0, 2.5, 0.7]);
            g.node("Resize", &[x, "", &scales])
        },
    ];
    for (operator, ty) in operators.into_iter().flat_map(|operator| [(operator, U8), (operator, I8)]) {
        let mut g = Builder::new();
        let [bytes, ..] = g.bytes_input(ty, &[2, 8, 5, 7], 0.03);
        let floats = g.as_floats(&bytes);
        let [got, expected] = [bytes, floats].map(|x| operator(&mut g, &x));
        g.assert_equal_numbers(&got, &expected);
    }
}
