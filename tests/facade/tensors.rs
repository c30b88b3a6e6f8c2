//! Views and owned tensors.

use kernlet::{Context, ErrorKind, Tensor, TensorMut, TensorRef, ops};

fn counting(len: usize) -> Vec<f32> {
    (0..len).map(|index| index as f32).collect()
}

#[test]
fn strides_may_be_zero_or_negative() {
    let data = counting(6);
    let read =
        |strides: [isize; 2]| TensorRef::with_strides(&data, &[2, 3], &strides).unwrap().to_vec().unwrap();
    assert_eq!(read([-3, 1]), [3.0, 4.0, 5.0, 0.0, 1.0, 2.0]);
    assert_eq!(read([1, -2]), [4.0, 2.0, 0.0, 5.0, 3.0, 1.0]);
    assert_eq!(read([0, 2]), [0.0, 2.0, 4.0, 0.0, 2.0, 4.0]);
}

#[test]
fn a_reshape_keeps_the_order_or_is_refused() {
    let (data, mut rng) = (counting(4 * 6 * 2 * 3), fastrand::Rng::with_seed(1));
    let (mut accepted, mut refused) = (0, 0);
    for _ in 0..2000 {
        let mut axes = [0, 1, 2, 3];
        axes.swap(rng.usize(..4), rng.usize(..4));
        let view = TensorRef::new(&data, &[4, 6, 2, 3]).unwrap().permute(&axes).unwrap();
        let axis = rng.usize(..4);
        let view = view.narrow(axis, rng.usize(..2)..view.shape()[axis]).unwrap();

        let mut shape = vec![view.iter().len()];
        for _ in 0..rng.usize(..6) {
            let factors: Vec<_> = (1..=6).filter(|factor| shape[0] % factor == 0).collect();
            shape.insert(1, *rng.choice(&factors).unwrap());
            shape[0] /= shape[1];
        }
        match view.reshape(&shape) {
            Ok(reshaped) => {
                assert_eq!(
                    (reshaped.shape(), reshaped.to_vec().unwrap()),
                    (&shape[..], view.to_vec().unwrap())
                );
                accepted += usize::from(view.as_slice().is_none());
            }
            Err(_) => refused += 1,
        }
    }
    assert!(accepted > 50 && refused > 50, "{accepted} and {refused}");
}

#[test]
fn one_half_is_read_while_the_other_is_written() {
    let mut tensor = Tensor::from_slice(&counting(8), &[2, 4]).unwrap();
    let (left, right) = tensor.view_mut().split_at_mut(1, 2).unwrap();
    ops::neg(&mut Context::new(), &left, right).unwrap();
    assert_eq!(tensor.as_slice(), [0.0, 1.0, -0.0, -1.0, 4.0, 5.0, -4.0, -5.0]);
}

#[test]
fn an_owned_tensor_is_aligned_and_keeps_its_memory() {
    let mut tensor = Tensor::<f32>::zeros(&[3, 7]).unwrap();
    let first = tensor.as_slice().as_ptr();
    assert_eq!((first.addr() % 64, tensor.as_slice()), (0, &[0.0; 21][..]));
    for shape in [&[5][..], &[], &[0, 9], &[7, 3]] {
        tensor.resize(shape).unwrap();
        assert_eq!((tensor.as_slice().as_ptr(), tensor.as_slice().len()), (first, shape.iter().product()));
    }
}

#[test]
fn mistakes_are_named() {
    let (data, mut buffer) = (counting(6), counting(6));
    let view = TensorRef::new(&data, &[2, 3]).unwrap();
    let errors = [
        (TensorRef::new(&data, &[7]).err(), ErrorKind::Shape, "7 elements, but the data has 6"),
        (TensorRef::new(&data, &[1, 1, 1, 1, 1, 1, 6]).err(), ErrorKind::TooLarge, "7 axes"),
        (TensorRef::new(&data, &[0, usize::MAX, 2]).err(), ErrorKind::TooLarge, "limit"),
        (TensorRef::with_strides(&data, &[2, 3], &[4, 1]).err(), ErrorKind::Shape, "spans 7"),
        (TensorRef::with_strides(&data, &[2], &[isize::MIN]).err(), ErrorKind::TooLarge, "address space"),
        (TensorMut::with_strides(&mut buffer, &[2, 3], &[2, 1]).err(), ErrorKind::Shape, "overlap"),
        (TensorMut::with_strides(&mut buffer, &[2], &[0]).err(), ErrorKind::Shape, "overlap"),
        (Tensor::from_fn(&[1; 7], |_| 0.0f32).err(), ErrorKind::TooLarge, "Tensor::from_fn: shape"),
        (view.narrow(1, 2..4).err(), ErrorKind::Shape, "2..4"),
        (view.permute(&[1, 1]).err(), ErrorKind::Shape, "each axis"),
    ];
    for (error, kind, words) in errors {
        let error = error.expect(words);
        assert!(error.kind() == kind && error.to_string().contains(words), "{error:?}");
    }
}

#[test]
fn a_view_broadcasts_without_a_copy() {
    let column = TensorRef::with_strides(&[1i64, 2], &[2, 1], &[-1, 0]).unwrap();
    let wide = column.broadcast_to(&[2, 2, 3]).unwrap();
    assert_eq!((wide.strides(), wide.as_slice()), (&[0, -1, 0][..], None));
    assert_eq!(wide.to_vec().unwrap(), [2, 2, 2, 1, 1, 1].repeat(2));
    assert_eq!(column.broadcast_to(&[2, 0]).unwrap().to_vec().unwrap(), [0; 0]);
    for shape in [&[2][..], &[3, 1]] {
        let message = column.broadcast_to(shape).unwrap_err().to_string();
        assert!(message.contains("[2, 1] does not broadcast to"), "{message}");
    }
}

#[test]
fn tensors_hold_masks_and_indices() {
    let mask = Tensor::from_fn(&[2, 3], |index| index % 2 == 0).unwrap();
    assert_eq!(mask.view().narrow(1, 1..3).unwrap().to_vec().unwrap(), [false, true, true, false]);
    let indices = Tensor::from_fn(&[2, 2], |index| i64::MAX - index as i64).unwrap();
    assert_eq!(indices.view().narrow(0, 1..2).unwrap().get(&[0, 1]), Some(i64::MAX - 3));
}
