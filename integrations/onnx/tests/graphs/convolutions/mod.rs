//! Convolutions, pools, resizing and padding. ONNX's node tests cover their ordinary forms.

mod operators;
mod rewrites;

use crate::builder::{Builder, ints};

impl Builder {
    /// A layer from 4 channels to 6, with a window of 3x3 and a padding of 1.
    fn padded_layer(&mut self, x: &str) -> String {
        let (weights, bias) = (self.weights(&[6, 4, 3, 3]), self.weights(&[6]));
        self.node_with("Conv", &[x, &weights, &bias], [ints("pads", &[1; 4])])
    }

    /// A layer without a bias or attributes, whose weights have that `shape`.
    fn plain_layer(&mut self, x: &str, shape: &[usize]) -> String {
        let weights = self.weights(shape);
        self.node("Conv", &[x, &weights])
    }

    /// `op_type` of `x` and constants of that `shape`.
    fn with_weights(&mut self, op_type: &str, x: &str, shape: &[usize]) -> String {
        let weights = self.weights(shape);
        self.node(op_type, &[x, &weights])
    }

    fn batch_norm(&mut self, x: &str, channels: usize) -> String {
        let [gain, bias, mean] = [(); 3].map(|()| self.weights(&[channels]));
        let variance = self.floats(&[channels], &Vec::from_iter((1..=channels).map(|i| i as f32)));
        self.node("BatchNormalization", &[x, &gain, &bias, &mean, &variance])
    }
}
