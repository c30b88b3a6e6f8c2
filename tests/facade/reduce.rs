//! The shapes and the errors of reductions.

use kernlet::ops::{self, ReduceOp, Tie};
use kernlet::{Context, ErrorKind, Tensor, TensorMut, TensorRef};

use crate::common::LONG;

#[test]
fn no_elements_give_each_identity() {
    let (mut cx, inf) = (Context::new(), f32::INFINITY);
    let empty = TensorRef::<f32>::new(&[], &[LONG, 2, 0]).unwrap();
    use ReduceOp::*;
    let identities =
        [(Sum, 0.0), (L1, 0.0), (L2, 0.0), (SumOfSquares, 0.0), (Max, -inf), (Min, inf), (LogSumExp, -inf)];
    for (op, identity) in identities.into_iter().chain([(Mean, f32::NAN)]) {
        let mut y = [7.0; 2];
        ops::reduce(&mut cx, op, empty, &mut y, &[2, 0]).unwrap();
        assert_eq!(y.map(f32::to_bits), [identity.to_bits(); 2], "{op:?}");
    }
}

#[test]
fn an_empty_output_is_no_work() {
    let (mut cx, empty) = (Context::new(), TensorRef::<f32>::new(&[], &[0, LONG]).unwrap());
    ops::reduce_sum(&mut cx, empty, &mut [0.0; 0], &[1]).unwrap();
    ops::argmax(&mut cx, empty, &mut [0; 0], 1, Tie::First).unwrap();
    assert_eq!(cx.scratch_bytes(), 0);
}

#[test]
fn a_broadcast_input_counts_each_repeat() {
    let (mut cx, mut y) = (Context::new(), [0.0; 2]);
    let x = TensorRef::new(&[1.0f32, -3.0], &[2, 1]).unwrap().broadcast_to(&[5, 2, 700]).unwrap();
    ops::reduce_l1(&mut cx, x, &mut y, &[0, 2]).unwrap();
    assert_eq!(y, [3500.0, 10500.0]);
    let mut indices = Tensor::zeros(&[5, 2, 1]).unwrap();
    ops::argmin(&mut cx, x, &mut indices, 2, Tie::Last).unwrap();
    assert_eq!(indices.as_slice(), [699; 10]);
}

#[test]
fn mistakes_are_named_and_write_nothing() {
    let (cx, x) = (&mut Context::new(), &Tensor::<f32>::zeros(&[2, 3, 4]).unwrap());
    let (mut y, mut indices) = ([7.0; 3], [7; 3]);
    let half_kept = TensorMut::new(&mut y, &[1, 3]).unwrap();
    let empty = TensorRef::<f32>::new(&[], &[3, 0]).unwrap();
    let errors = [
        (
            ops::reduce_mean(cx, x, half_kept, &[0, 2]),
            ErrorKind::Shape,
            "reduce_mean: the output has shape [1, 3], but reducing axes [0, 2] of [2, 3, 4] gives [1, 3, 1] or [3]",
        ),
        (
            ops::reduce_max(cx, x, &mut y, &[0, 3]),
            ErrorKind::Shape,
            "reduce_max: shape [2, 3, 4] has no axis 3",
        ),
        (
            ops::reduce_l2(cx, x, &mut y, &[0, 2, 0]),
            ErrorKind::Argument,
            "reduce_l2: axes [0, 2, 0] name axis 0 twice",
        ),
        (
            ops::argmax(cx, empty, &mut indices, 1, Tie::First),
            ErrorKind::Shape,
            "argmax: axis 1 of shape [3, 0] is empty",
        ),
        (
            ops::argmin(cx, empty, &mut indices, 2, Tie::Last),
            ErrorKind::Shape,
            "argmin: shape [3, 0] has no axis 2",
        ),
        (
            ops::log_softmax_in_place(cx, &mut y, 1),
            ErrorKind::Shape,
            "log_softmax_in_place: shape [3] has no axis 1",
        ),
        (
            ops::reduced_shape(&[], &[0], true).map(drop),
            ErrorKind::Shape,
            "reduced_shape: shape [] has no axis 0",
        ),
    ];
    for (result, kind, message) in errors {
        let error = result.unwrap_err();
        assert_eq!((error.kind(), error.to_string().as_str()), (kind, message));
    }
    assert_eq!((y, indices), ([7.0; 3], [7; 3]));
}
