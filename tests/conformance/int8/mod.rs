//! Cases on 8-bit integers.

mod elementwise;
mod layers;
mod pool;

use kernlet::ops::int8::{Byte, Quantization};
use kernlet::{Context, Item, Tensor};
use safetensors::Dtype;

use crate::Result;
use crate::array::Array;
use crate::case::Case;
use crate::verdict::Attempt;

/// `u8`, `i8` or `i32`.
trait Integer: Item + Into<i64> + TryFrom<i64> {}

impl<T: Item + Into<i64> + TryFrom<i64>> Integer for T {}

/// Lies in spare lanes and in outputs before the call. It is neither a limit nor a usual zero point.
const FILLER: i64 = 91;

/// A value that `T` cannot hold, such as NaN or that of [`Array::unwritten`], becomes the filler.
fn integers<T: Integer>(array: &Array) -> Tensor<T> {
    let narrow = |value: f64| {
        let held = T::try_from(value as i64).ok().filter(|_| !value.is_nan());
        held.or(T::try_from(FILLER).ok()).expect("every type holds the filler")
    };
    Tensor::from_fn(&array.shape, |at| narrow(array.values[at])).expect("the values fit in memory")
}

/// What `call` writes to a tensor of `shape`.
fn written<T: Integer>(
    shape: &[usize],
    call: impl FnOnce(&mut Tensor<T>) -> kernlet::Result<()>,
) -> kernlet::Result<Tensor<T>> {
    let mut output = integers(&Array::unwritten(shape));
    call(&mut output).map(|()| output)
}

/// An operand that is absent is 0.
fn zero_point<T: Byte + Integer>(case: &Case, index: usize) -> Result<T> {
    match case.optional_input(index).map(integers).as_ref().map(Tensor::as_slice) {
        None => Ok(T::default()),
        Some(&[point]) => Ok(point),
        Some(_) => Err(format!("`in{index}` must have one element").into()),
    }
}

/// From the scale at `index` and the zero point after it.
fn quantization<T: Byte + Integer>(case: &Case, index: usize) -> Result<Quantization<T>> {
    match case.input(index)?.values[..] {
        [scale] => Ok(Quantization::new(scale as f32, zero_point(case, index + 1)?)),
        _ => Err(format!("`in{index}` must have one element").into()),
    }
}

fn typed<T: Byte + Integer>(cx: &mut Context, case: &Case) -> Result<Vec<Attempt>> {
    match (case.op.as_str(), case.input(0)?.shape.len()) {
        ("QuantizeLinear" | "DequantizeLinear" | "DynamicQuantizeLinear", _) => {
            elementwise::convert::<T>(cx, case)
        }
        ("QLinearConv" | "ConvInteger" | "QLinearMatMul" | "MatMulInteger", _) => layers::run::<T>(cx, case),
        ("QLinearAdd", _) => elementwise::add::<T>(cx, case),
        ("MaxPool" | "QLinearGlobalAveragePool", 3) => pool::run::<T, 1>(cx, case),
        ("MaxPool" | "QLinearGlobalAveragePool", 4) => pool::run::<T, 2>(cx, case),
        (op, rank) => Err(format!("unknown operator {op} on bytes of rank {rank}").into()),
    }
}

pub fn attempts(cx: &mut Context, case: &Case) -> Result<Vec<Attempt>> {
    match case.dtype_of(if case.op == "QuantizeLinear" { 2 } else { 0 }) {
        Some(Dtype::I8) => typed::<i8>(cx, case),
        _ => typed::<u8>(cx, case),
    }
}
