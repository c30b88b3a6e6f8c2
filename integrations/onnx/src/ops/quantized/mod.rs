//! Operators on quantised tensors: ONNX's own, and those that ONNX Runtime's quantiser writes.
//!
//! A quantised operand takes three places: its bytes, its scale and its zero point. An output's scale and zero
//! point take two. They are ordinary operands, so they may be constants or come from the run.

mod arithmetic;
mod convert;
mod encoding;
mod layer;
mod lookup;
mod pool;
mod through_floats;

pub(crate) use self::arithmetic::Arithmetic;
pub(crate) use self::convert::{Dequantize, DynamicQuantize, Quantize};
pub(crate) use self::layer::{Form, Layer};
pub(crate) use self::lookup::Lookup;
pub(crate) use self::pool::{Mean, Pool, largest_bytes};

pub(super) const OPERATORS: super::Table = &[
    ("QuantizeLinear", |node| Ok(Box::new(Quantize::parse(node)?))),
    ("DequantizeLinear", |node| Ok(Box::new(Dequantize::parse(node)?))),
    ("DynamicQuantizeLinear", |_| Ok(Box::new(DynamicQuantize))),
    ("ConvInteger", layer::parse::conv_integer),
    ("MatMulInteger", layer::parse::matmul_integer),
    ("QLinearConv", layer::parse::linear_conv),
    ("QLinearMatMul", layer::parse::linear_matmul),
    ("com.microsoft.QuantizeLinear", |node| Ok(Box::new(Quantize::parse(node)?))),
    ("com.microsoft.DequantizeLinear", |node| Ok(Box::new(Dequantize::parse(node)?))),
    ("com.microsoft.DynamicQuantizeMatMul", layer::parse::dynamic_matmul),
    ("com.microsoft.MatMulIntegerToFloat", layer::parse::matmul_to_float),
    ("com.microsoft.QGemm", layer::parse::gemm),
    ("com.microsoft.QLinearAdd", |_| Ok(Box::new(Arithmetic::default()))),
    ("com.microsoft.QLinearAveragePool", pool::average),
    ("com.microsoft.QLinearGlobalAveragePool", pool::global_average),
    ("com.microsoft.QLinearConcat", through_floats::concat),
    ("com.microsoft.QLinearLeakyRelu", through_floats::leaky_relu),
    ("com.microsoft.QLinearMul", |_| Ok(Box::new(Arithmetic::MUL))),
    ("com.microsoft.QLinearSigmoid", through_floats::sigmoid),
    ("com.microsoft.QLinearSoftmax", through_floats::softmax),
];
