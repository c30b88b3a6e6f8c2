//! Products, norms, reductions and attention, and their rewrites.

mod attention;
mod norms;
mod operators;
mod products;

use crate::builder::*;

const F16: i32 = 10;

impl Builder {
    fn cast_to(&mut self, x: &str, ty: i32) -> String {
        self.node_with("Cast", &[x], [int("to", ty.into())])
    }

    fn reshaped_to(&mut self, x: &str, shape: &[i64]) -> String {
        let shape = self.list(shape);
        self.node("Reshape", &[x, &shape])
    }

    /// `op_type` of `x` and drawn constants of that shape.
    fn with_drawn(&mut self, op_type: &str, x: &str, shape: &[usize]) -> String {
        let weights = self.weights(shape);
        self.node(op_type, &[x, &weights])
    }

    /// The shape and the elements of `output`.
    fn floats_of(&self, output: &str) -> (Vec<usize>, Vec<f32>) {
        let outputs = self.run(&self.load(&[output]).unwrap()).unwrap();
        let output = outputs.iter().next().unwrap();
        (output.shape().into(), output.as_slice().unwrap().into())
    }
}
