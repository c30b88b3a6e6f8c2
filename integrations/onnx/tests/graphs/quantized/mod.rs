//! Quantised operators, against the float operators that define them.

mod dynamic;
mod operators;
mod storage;

use crate::builder::{Builder, F32, int};
use crate::proto::TensorProto;

const U8: i32 = 2;
const I8: i32 = 3;
const I32: i32 = 6;

/// The names of some bytes, of their scale and of their zero point.
type Quantized = [String; 3];

impl Builder {
    /// Constants that run through every byte of the type `ty`, in a scrambled order.
    fn scrambled(&mut self, ty: i32, shape: &[usize]) -> String {
        let (start, lowest) = (self.graph.initializer.len(), if ty == U8 { 0 } else { -128 });
        let bytes = (start..).take(shape.iter().product()).map(|place| (place * 89 % 256) as i32 + lowest);
        self.initializer(
            shape,
            TensorProto { data_type: ty, int32_data: bytes.collect(), ..Default::default() },
        )
    }

    /// Powers of two up to `largest`, with which floats are exact.
    fn exact_scales(&mut self, shape: &[usize], largest: f32) -> String {
        let scales = (0..shape.iter().product()).map(|place: usize| largest / [1.0, 2.0, 4.0][place % 3]);
        self.floats(shape, &scales.collect::<Vec<_>>())
    }

    /// A scale, and a zero point near the middle of `ty`.
    fn encoding(&mut self, ty: i32, scale: f32) -> [String; 2] {
        let int32_data = vec![if ty == U8 { 120 } else { -5 }];
        [
            self.scalar(scale),
            self.initializer(&[], TensorProto { data_type: ty, int32_data, ..Default::default() }),
        ]
    }

    /// An input in steps of `scale`.
    fn bytes_input(&mut self, ty: i32, shape: &[usize], scale: f32) -> Quantized {
        let (x, [scale, zero_point]) = (self.input(shape), self.encoding(ty, scale));
        [self.node("QuantizeLinear", &[&x, &scale, &zero_point]), scale, zero_point]
    }

    fn as_floats(&mut self, x: &str) -> String {
        self.node_with("Cast", &[x], [int("to", F32.into())])
    }

    /// What the bytes stand for, in plain arithmetic with broadcasting.
    fn spelled_out(&mut self, [bytes, scale, zero_point]: &Quantized) -> String {
        let (bytes, zero_point) = (self.as_floats(bytes), self.as_floats(zero_point));
        let steps = self.node("Sub", &[&bytes, &zero_point]);
        self.node("Mul", &[&steps, scale])
    }

    /// Requires equal numbers in `got` and `expected`, and more than one of them, with and without rewrites.
    #[track_caller]
    fn assert_equal_numbers(&mut self, got: &str, expected: &str) {
        let names = [got, expected].map(|name| self.as_floats(name));
        for rewrites in [false, true] {
            let options = kernlet_onnx::Model::options().rewrites(rewrites);
            let outputs =
                self.run(&options.from_bytes(self.to_bytes(&[&names[0], &names[1]])).unwrap()).unwrap();
            let [got, expected] =
                [0, 1].map(|at| (outputs[at].shape(), outputs[at].as_slice::<f32>().unwrap()));
            assert_eq!(got, expected);
            assert!(got.1.iter().any(|&number| number != got.1[0]));
        }
    }
}
