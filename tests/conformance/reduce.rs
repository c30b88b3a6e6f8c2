//! Reductions, and the indices of extremes.

use kernlet::ops::{self, ReduceOp, Tie};
use kernlet::{Context, Float, Tensor, TensorRef};

use crate::Result;
use crate::array::Array;
use crate::case::Case;
use crate::verdict::Attempt;

pub fn run<T: Float>(cx: &mut Context, case: &Case) -> Result<Vec<Attempt>> {
    let stored = case.input(0)?.to_tensor::<T>();
    let reversed: Vec<_> = (0..stored.shape().len()).rev().collect();
    let transposed = stored.view().permute(&reversed)?;
    let transposed = Tensor::from_slice(&transposed.to_vec()?, transposed.shape())?;
    let forms = [("as stored", stored.view()), ("column-major", transposed.view().permute(&reversed)?)];
    forms.into_iter().map(|(form, x)| attempt(cx, case, form.to_string(), x)).collect()
}

fn attempt<T: Float>(cx: &mut Context, case: &Case, form: String, x: TensorRef<'_, T>) -> Result<Attempt> {
    let flag = |name, default| case.attributes.integer(name, default).map(|value| value != 0);
    let rank = x.shape().len();
    let counted = |axis: i64| if axis < 0 { rank.wrapping_add_signed(axis as isize) } else { axis as usize };
    let keep_axes = flag("keepdims", 1)?;
    // Where the axes are wrong any output will do, and the operator must notice.
    let shape = |axes: &[usize]| {
        ops::reduced_shape(x.shape(), axes, keep_axes).map_or(vec![], |shape| shape.to_vec())
    };

    if let "ArgMax" | "ArgMin" = case.op.as_str() {
        let axis = counted(case.attributes.integer("axis", 0)?);
        let tie = if flag("select_last_index", 0)? { Tie::Last } else { Tie::First };
        let mut y = Array::unwritten(&shape(&[axis])).to_indices();
        let result = match case.op.as_str() {
            "ArgMax" => ops::argmax(cx, x, &mut y, axis, tie),
            _ => ops::argmin(cx, x, &mut y, axis, tie),
        };
        return Ok(Attempt::of_integers(form, None, result.map(|()| y)));
    }

    let listed = case.attributes.integers("axes")?.unwrap_or_default();
    let reduces_all = !flag("noop_with_empty_axes", 0)? && listed.is_empty();
    let axes: Vec<_> =
        if reduces_all { (0..rank).collect() } else { listed.into_iter().map(counted).collect() };
    let mut y = Array::unwritten(&shape(&axes)).to_tensor::<T>();
    let result = ops::reduce(cx, reduce_op(&case.op)?, x, &mut y, &axes);
    Ok(Attempt::new(form, None, result.map(|()| y)))
}

fn reduce_op(name: &str) -> Result<ReduceOp> {
    Ok(match name {
        "ReduceSum" => ReduceOp::Sum,
        "ReduceMean" => ReduceOp::Mean,
        "ReduceMax" => ReduceOp::Max,
        "ReduceMin" => ReduceOp::Min,
        "ReduceSumSquare" => ReduceOp::SumOfSquares,
        "ReduceL1" => ReduceOp::L1,
        "ReduceL2" => ReduceOp::L2,
        "ReduceLogSumExp" => ReduceOp::LogSumExp,
        _ => return Err(format!("unknown operator {name}").into()),
    })
}
