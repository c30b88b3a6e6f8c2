//! Operators on 8-bit integers. They need the feature `int8`.
//!
//! A [`Quantization`] says which numbers a tensor's bytes stand for. It is given with each call, so it may be
//! fixed by calibration or found as the model runs.
//!
//! Sums are exact in `i32`, and wrap beyond it. Results are rounded to nearest even and saturate. They are equal
//! on every target, the scalar one included, and with any [`Extension`](crate::Extension). The one exception is a
//! float output with an activation other than a clamp, which differs as that activation does.

mod bytewise;
mod conv;
mod convert;
mod linear;
mod operands;
mod parameters;
mod pool;
mod quantization;

pub use bytewise::{add, lookup, mul};
pub use conv::{Conv, Conv1d, Conv2d, ConvBuilder};
pub(crate) use convert::convert_bytes;
pub use convert::{dequantize, dequantize_per_axis, quantize, quantize_dynamic, quantize_per_axis};
pub use linear::{Linear, LinearBuilder};
pub use operands::{Input, Output};
pub use pool::{Pool, Pool1d, Pool2d, PoolBuilder};
pub use quantization::{Byte, Quantization, QuantizedMut, QuantizedRef};
