//! The errors of `ops::indirect`.

use kernlet::ops::Activation;
use kernlet::ops::indirect::{self, DepthwiseWeights, Table};
use kernlet::{Context, ErrorKind, Tensor};

use crate::common::poisoned;

#[test]
fn mistakes_in_a_table_are_named() {
    let two = [Some(0), Some(4)];
    for (table, kind, cause) in [
        (Table::new(5, 0, &two), ErrorKind::Argument, "taps is 0"),
        (Table::with_step(5, 2, 0, &two), ErrorKind::Argument, "step is 0"),
        (Table::with_step(5, 1, 2, &two), ErrorKind::Argument, "step is 2"),
        (Table::new(5, 3, &two), ErrorKind::Shape, "2 entries"),
        (Table::new(5, 2, &[None; 5]), ErrorKind::Shape, "5 entries"),
        (Table::new(4, 2, &two), ErrorKind::Argument, "entry 1 is row 4, but there are 4"),
        #[cfg(target_pointer_width = "64")]
        (Table::new(usize::MAX, 2, &two), ErrorKind::TooLarge, "limit is 4294967295"),
        (Table::window([0, 1]).build([4, 4]), ErrorKind::Argument, "window is [0, 1]"),
        (Table::window([5, 1]).build([4, 4]), ErrorKind::Shape, "does not fit"),
        (Table::window([1, 1]).build([usize::MAX; 2]), ErrorKind::TooLarge, ""),
        #[cfg(target_pointer_width = "64")]
        (
            Table::window([1 << 24; 2]).padding(kernlet::ops::Padding::all(1 << 24)).build([1, 1]),
            ErrorKind::Resources,
            "",
        ),
    ] {
        let (error, name) = (table.unwrap_err(), "indirect::Table: ");
        let message = error.to_string();
        assert!(error.kind() == kind && message.starts_with(name) && message.contains(cause), "{error:?}");
    }
}

#[test]
fn mistakes_in_a_call_are_named() {
    let (mut cx, table, none) = (Context::new(), Table::new(3, 2, &[None; 4]).unwrap(), Activation::none());
    let zeros = |shape: &[usize]| Tensor::<f32>::zeros(shape).unwrap();
    let weights = |shape: &[usize]| DepthwiseWeights::new(&zeros(shape));
    let (x, mut y) = (zeros(&[3, 5]), poisoned::<f32>(&[2, 5]));
    for (result, cause) in [
        (indirect::max_pool(&mut cx, &table, &zeros(&[15]), &mut y, none), "2 to 4 axes"),
        (indirect::max_pool(&mut cx, &table, &zeros(&[4, 5]), &mut y, none), "4 rows, but the table has 3"),
        (indirect::max_pool(&mut cx, &table, &x, &mut zeros(&[3, 5]), none), "3 rows, but the table has 2"),
        (indirect::max_pool(&mut cx, &table, &zeros(&[3, 4]), &mut y, none), "batch or channels"),
        (indirect::max_pool(&mut cx, &table, &zeros(&[2, 3, 5]), &mut y, none), "batch or channels"),
        (indirect::max_pool(&mut cx, &table, &x, &mut y, Activation::clamp(0.0, f32::NAN)), "NaN"),
        (indirect::average_pool(&mut cx, &table, &[1.0; 3], &x, &mut y, none), "3 multipliers"),
        (indirect::depthwise(&mut cx, &table, &weights(&[5, 3]).unwrap(), &x, &mut y, none), "3 taps"),
        (indirect::depthwise(&mut cx, &table, &weights(&[4, 2]).unwrap(), &x, &mut y, none), "4 channels"),
        (weights(&[5]).map(drop), "shape [5]"),
        (weights(&[5, 0]).map(drop), "shape [5, 0]"),
        (DepthwiseWeights::with_bias(&x, &zeros(&[5])).map(drop), "must have [3]"),
    ] {
        let message = result.unwrap_err().to_string();
        assert!(message.starts_with("indirect::") && message.contains(cause), "{message}");
    }
    assert!(y.as_slice().iter().all(|value| value.is_nan()));
    for [batch, channels] in [[0, 5], [1, 0]] {
        let mut empty = zeros(&[batch, 2, channels]);
        indirect::max_pool(&mut cx, &table, &zeros(&[batch, 3, channels]), &mut empty, none).unwrap();
    }
}
