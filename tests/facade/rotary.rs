//! The positions and the errors of `Rotary`.

use kernlet::ops::Rotary;
use kernlet::{Context, Tensor, TensorMut, TensorRef};

use crate::common::poisoned;

#[test]
fn each_item_has_its_own_positions() {
    // Row `i` multiplies by `i`.
    let (cos, sin) =
        (TensorRef::new(&[0.0f32, 1.0, 2.0, 3.0], &[4, 1]).unwrap(), Tensor::zeros(&[4, 1]).unwrap());
    let positions = TensorRef::new(&[3, 1, 2, 0], &[2, 2]).unwrap().permute(&[1, 0]).unwrap();
    let (ones, mut y) =
        (TensorRef::scalar(&1.0f32).broadcast_to(&[2, 1, 2, 2]).unwrap(), poisoned(&[2, 1, 2, 2]));
    Rotary::interleaved(cos, &sin).positions(positions).run(&mut Context::new(), ones, &mut y).unwrap();
    assert_eq!(y.as_slice(), [3.0, 3.0, 2.0, 2.0, 1.0, 1.0, 0.0, 0.0]);
}

#[test]
fn an_empty_tensor_is_no_work() {
    let (mut cx, long) = (Context::new(), 1 << (usize::BITS / 2 - 4));
    let table = TensorRef::scalar(&1.0f32).broadcast_to(&[long, 2]).unwrap();
    let empty = TensorMut::<f32>::new(&mut [], &[1, 0, long, 4]).unwrap();
    Rotary::halves(table, table).run_in_place(&mut cx, empty).unwrap();
    assert_eq!(cx.scratch_bytes(), 0);
}

#[test]
fn mistakes_are_named_and_nothing_is_written() {
    let [x, table, short] =
        [&[1, 3, 2, 8][..], &[5, 4], &[5, 3]].map(|shape| Tensor::<f32>::zeros(shape).unwrap());
    let (mut cx, mut y, rotary) = (Context::new(), poisoned(x.shape()), Rotary::halves(&table, &table));
    let settings = [
        (rotary, "without positions"),
        (rotary.positions(&[0, 5]), "position 5 is outside the 5 rows"),
        (rotary.positions(&[-1, 0]), "position -1"),
        (rotary.positions(&[0, 1, 2]), "positions have shape [3]"),
        (rotary.positions(&[0, 1]).rotated_width(6), "need [rows, 3]"),
        (rotary.rotated_width(5), "must be even"),
        (rotary.rotated_width(10), "a head has 8"),
        (Rotary::interleaved(&table, &short), "the sines have [5, 3]"),
    ];
    let mut errors = Vec::from(settings.map(|(rotary, words)| (rotary.run(&mut cx, &x, &mut y), words)));
    errors.extend([
        (rotary.run(&mut cx, &table, &mut y), "the input has [5, 4]"),
        (rotary.run_in_place(&mut cx, &mut [0.0f32; 8]), "[batch, heads, tokens, width]"),
    ]);
    for (result, words) in errors {
        let message = result.expect_err(words).to_string();
        assert!(message.starts_with("Rotary: ") && message.contains(words), "{message}");
    }
    assert!(y.as_slice().iter().all(|value| value.is_nan()));
}
