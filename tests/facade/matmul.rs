//! The shapes and the errors of `matmul`.

use kernlet::ops::{self, MatMul};
use kernlet::{Context, Tensor, TensorMut, TensorRef};

use crate::common::{poisoned, random};

#[test]
fn shapes_follow_numpy() {
    let cases: [[&[usize]; 3]; 5] = [
        [&[3], &[3], &[]],
        [&[3], &[2, 2, 2, 2, 3, 4], &[2, 2, 2, 2, 4]],
        [&[5, 2, 3], &[3], &[5, 2]],
        [&[2, 1, 2, 1, 4, 3], &[3, 1, 2, 3, 5], &[2, 3, 2, 2, 4, 5]],
        [&[2, 4, 0], &[0, 5], &[2, 4, 5]],
    ];
    for [a, b, shape] in cases {
        assert_eq!(*MatMul::new().output_shape(a, b).unwrap(), *shape);
        let ([x, y], mut output) =
            ([a, b].map(|shape| Tensor::from_fn(shape, |_| 2.0f32).unwrap()), poisoned(shape));
        ops::matmul(&mut Context::new(), &x, &y, &mut output).unwrap();
        assert!(output.as_slice().iter().all(|&sum| sum == 4.0 * a[a.len() - 1] as f32), "{output:?}");
    }
}

#[test]
fn each_matrix_of_a_deep_batch_meets_its_own() {
    let (mut cx, mut rng) = (Context::new(), fastrand::Rng::with_seed(1));
    let (a, b) = (random::<f32>(&mut rng, 2 * 3 * 4 * 3), random::<f32>(&mut rng, 2 * 2 * 3 * 5));
    let mut all = poisoned(&[2, 2, 3, 2, 4, 5]);
    let (left, right) = (TensorRef::new(&a, &[2, 1, 3, 1, 4, 3]), TensorRef::new(&b, &[2, 1, 2, 3, 5]));
    ops::matmul(&mut cx, left.unwrap(), right.unwrap(), &mut all).unwrap();
    for (index, got) in all.as_slice().chunks(20).enumerate() {
        let left = TensorRef::new(&a[(index / 12 * 3 + index / 2 % 3) * 12..][..12], &[4, 3]).unwrap();
        let right = TensorRef::new(&b[(index / 6 % 2 * 2 + index % 2) * 15..][..15], &[3, 5]).unwrap();
        let mut alone = poisoned(&[4, 5]);
        ops::matmul(&mut cx, left, right, &mut alone).unwrap();
        assert_eq!(got, alone.as_slice(), "{index}");
    }
}

#[test]
fn an_empty_product_is_no_work() -> kernlet::Result<()> {
    let (long, one) = (1 << (usize::BITS / 2 - 7), TensorRef::scalar(&1.0f32));
    let (a, b) = (one.broadcast_to(&[long, 0, 2])?, one.broadcast_to(&[2, long])?);
    ops::matmul(&mut Context::new(), a, b, TensorMut::new(&mut [], &[long, 0, long])?)
}

#[test]
fn mistakes_are_named() {
    let cases: [(&[usize], &[usize], &str); 5] = [
        (&[], &[3], "need an axis each"),
        (&[2, 3], &[4, 2], "has 3 columns, but b of shape [4, 2] has 4 rows"),
        (&[2, 3], &[2, 3], "If b is transposed"),
        (&[2, 2, 3], &[5, 3, 2], "the batches: shapes [2] and [5] do not broadcast"),
        (&[2, 3], &[3, 4], "output has shape [2, 2], but must have [2, 4]"),
    ];
    for (a, b, words) in cases {
        let ([a, b], mut output) = ([a, b].map(|shape| Tensor::<f32>::zeros(shape).unwrap()), [7.0; 4]);
        let view = TensorMut::new(&mut output, &[2, 2]).unwrap();
        let message = ops::matmul(&mut Context::new(), &a, &b, view).unwrap_err().to_string();
        assert!(message.starts_with("matmul: ") && message.contains(words), "{message}");
        assert_eq!(output, [7.0; 4]);
    }
}
