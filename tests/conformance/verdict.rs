//! Compares what a call gave with what its case expects.

use kernlet::{Float, Item, Layout, Tensor};

use crate::Result;
use crate::array::{Array, LAYOUTS, positions, shape_in};
use crate::case::Case;

/// One way of calling a case's operator, and what came of it.
pub struct Attempt {
    pub form: String,
    /// The output's layout, unless it has the case's own shape.
    layout: Option<Layout>,
    output: kernlet::Result<Array>,
}

impl Attempt {
    pub fn new<T: Float>(form: String, layout: Option<Layout>, output: kernlet::Result<Tensor<T>>) -> Self {
        Self { form, layout, output: output.map(|tensor| Array::from_tensor(&tensor)) }
    }

    /// One attempt in each layout.
    pub fn in_each_layout<T: Float>(mut run: impl FnMut(Layout) -> kernlet::Result<Tensor<T>>) -> Vec<Self> {
        LAYOUTS.map(|layout| Self::new(format!("{layout:?}"), Some(layout), run(layout))).into()
    }

    pub fn of_integers<T: Item + Into<i64>>(
        form: String,
        layout: Option<Layout>,
        output: kernlet::Result<Tensor<T>>,
    ) -> Self {
        let to_array = |tensor: Tensor<T>| Array {
            shape: tensor.shape().to_vec(),
            values: tensor.as_slice().iter().map(|&value| value.into() as f64).collect(),
        };
        Self { form, layout, output: output.map(to_array) }
    }
}

pub fn judge(case: &Case, attempt: &Attempt) -> Result<()> {
    let (got, expected) = match (&attempt.output, case.expected()) {
        (Ok(got), Some(expected)) => (got, expected),
        (Err(_), None) => return Ok(()),
        (Ok(_), None) => return Err("it should be refused, and was not".into()),
        (Err(error), Some(_)) => return Err(format!("refused: {error}").into()),
    };
    let (shape, positions): (_, Vec<_>) = match attempt.layout {
        None => (expected.shape.clone(), (0..expected.values.len()).collect()),
        Some(layout) => (shape_in(layout, &expected.shape), positions(&expected.shape, layout).collect()),
    };
    if got.shape != shape {
        return Err(format!("the shape is {:?}, and should be {shape:?}", got.shape).into());
    }

    let signed_zero = case.rtol == 0.0 && case.atol == 0.0 && !leaves_zero_sign_open(case);
    let mut spare_lanes = got.values.clone();
    for (index, (position, &want)) in positions.into_iter().zip(&expected.values).enumerate() {
        let got = got.values[position];
        let wrong_sign = signed_zero && want == 0.0 && got.to_bits() != want.to_bits();
        if wrong_sign || !is_close(case, got, want) {
            let shape = &expected.shape;
            return Err(format!("element {index} of {shape:?} is {got:e}, and should be {want:e}").into());
        }
        spare_lanes[position] = 0.0;
    }
    match spare_lanes.iter().find(|&&value| value != 0.0) {
        Some(value) if case.op.starts_with("Conv") => {
            Err(format!("a spare lane is {value}, and should be 0").into())
        }
        _ => Ok(()),
    }
}

fn is_close(case: &Case, got: f64, want: f64) -> bool {
    got == want
        || (got.is_nan() && want.is_nan())
        || (want.is_finite() && (got - want).abs() <= case.atol + case.rtol * want.abs())
}

fn leaves_zero_sign_open(case: &Case) -> bool {
    matches!(case.op.as_str(), "Min" | "Max" | "ReduceMin" | "ReduceMax" | "Clip" | "Relu")
        || case.op.starts_with("Conv")
        || case.op.ends_with("Pool")
        || matches!(case.attributes.text("activation"), Ok(Some("Relu" | "Relu6")))
}
