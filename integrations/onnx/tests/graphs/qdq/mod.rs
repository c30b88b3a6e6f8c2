//! Rewrites of the QDQ form. Scales are powers of two, so floats and bytes round alike and must agree.

mod layers;
mod others;

use crate::builder::{Builder, int};
use crate::proto::TensorProto;

const U8: i32 = 2;
const I8: i32 = 3;
const I32: i32 = 6;

const Q: &str = "QuantizeLinear";
const DQ: &str = "DequantizeLinear";

/// A type of byte, a scale and a zero point.
#[derive(Clone, Copy)]
struct Encoding(i32, f32, i32);

/// It covers the drawn inputs.
const FINE: Encoding = Encoding(U8, 1.0 / 32.0, 125);
const COARSE: Encoding = Encoding(U8, 1.0 / 8.0, 100);
const SIGNED: Encoding = Encoding(I8, 1.0 / 16.0, -3);

impl Builder {
    fn whole_numbers(&mut self, data_type: i32, shape: &[usize], value: impl Fn(i32) -> i32) -> String {
        let int32_data = (0..shape.iter().product::<usize>() as i32).map(value).collect();
        self.initializer(shape, TensorProto { data_type, int32_data, ..Default::default() })
    }

    /// Each node gets constants of its own.
    fn convert(&mut self, op_type: &str, x: &str, Encoding(ty, scale, zero_point): Encoding) -> String {
        let (scale, zero_point) = (self.scalar(scale), self.whole_numbers(ty, &[], |_| zero_point));
        self.node(op_type, &[x, &scale, &zero_point])
    }

    fn rounded(&mut self, x: &str, encoding: Encoding) -> String {
        let bytes = self.convert(Q, x, encoding);
        self.convert(DQ, &bytes, encoding)
    }

    fn rounded_input(&mut self, shape: &[usize], encoding: Encoding) -> String {
        let x = self.input(shape);
        self.rounded(&x, encoding)
    }

    /// The scales of [`Self::byte_weights`], times a `factor`.
    fn channel_scales(&mut self, channels: usize, factor: f32) -> String {
        self.floats(&[channels], &Vec::from_iter((0..channels).map(|i| factor / (128 << (i % 3)) as f32)))
    }

    /// Dequantised constants with an encoding for each place along `axis`.
    fn byte_weights(&mut self, ty: i32, shape: &[usize], axis: usize) -> String {
        let (lowest, channels) = (if ty == I8 { -128 } else { 0 }, shape[axis]);
        let bytes = self.whole_numbers(ty, shape, |i| lowest + (i * i + 89 * i) % 251);
        let scales = self.channel_scales(channels, 1.0);
        let zero_points = self.whole_numbers(ty, &[channels], |i| lowest + 126 + i);
        self.node_with(DQ, &[&bytes, &scales, &zero_points], [int("axis", axis as i64)])
    }

    /// A pointwise layer that keeps four channels.
    fn byte_conv(&mut self, x: &str) -> String {
        let weights = self.byte_weights(I8, &[4, 4, 1, 1], 0);
        self.node("Conv", &[x, &weights])
    }
}
