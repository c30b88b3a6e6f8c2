//! Quantising, dequantising, and saturating one type of byte to the other.
//!
//! | File | Job |
//! |---|---|
//! | `formulas.rs` | What happens to one vector of bytes |
//! | `rows.rs` | Rows of adjacent elements, with one scale each or one for each column |
//! | `staged.rs` | Other strides, which pass through buffers |
//! | `range.rs` | The least and the greatest value, for dynamic quantisation |

mod formulas;
mod range;
mod rows;
mod staged;

pub use range::range;

use crate::base::Grid;
use crate::base::tuning::elementwise::MANY_ROWS;
use crate::base::tuning::int8_convert::SHORT_QUANTIZED_ROW;
use crate::simd::Target;

/// The output, the input, the scales and the zero points.
type Operands = [Grid; 4];
const OUTPUT: usize = 0;
const INPUT: usize = 1;
const SCALES: usize = 2;
const ZERO_POINTS: usize = 3;

/// Quantises floats to bytes, or dequantises bytes to floats. Between `u8` and `i8` it only saturates.
///
/// # Safety
/// - `size` is not empty. The `operands` are the output, the input, the scales and the zero points.
/// - The output is writable and meets no element twice. The others are readable, and share none with it.
/// - The output and the input differ in type, and are bytes or floats, but not both floats.
/// - The scales are `f32`, and the zero points of the bytes' type. They have equal strides, and one at most is
///   not 0.
pub unsafe fn convert(target: Target, size: [usize; 3], operands: &[Grid; 4]) {
    debug_assert!(!size.contains(&0) && operands[OUTPUT].dtype != operands[INPUT].dtype);
    // Rows follow the floats, because bytes are cheaper to rearrange.
    let [wide, narrow] = if operands[OUTPUT].dtype.is_float() { [OUTPUT, INPUT] } else { [INPUT, OUTPUT] };
    let distance = |operand: usize, axis: usize| match size[axis] {
        1 => usize::MAX,
        _ => operands[operand].strides[axis].unsigned_abs().wrapping_sub(1).min(usize::MAX - 1),
    };
    let mut order = [0, 1, 2];
    for (slot, operand) in [(0, wide), (1, wide), (0, narrow)] {
        if distance(operand, order[slot]) < distance(operand, order[slot + 1]) {
            order.swap(slot, slot + 1);
        }
    }
    // A scale for each of many short rows costs more than turning them into a few long ones.
    let [_, rows, len] = order.map(|axis| size[axis]);
    if len < SHORT_QUANTIZED_ROW && rows >= MANY_ROWS && operands[SCALES].strides[order[1]] != 0 {
        order.swap(1, 2);
    }
    let operands = operands.map(|grid| Grid { strides: order.map(|axis| grid.strides[axis]), ..grid });
    // SAFETY: these are the same elements, in another order.
    unsafe { staged::convert(target, order.map(|axis| size[axis]), &operands) }
}
