//! Array views as tensors.

use kernlet::{Context, ErrorKind, TensorMut, TensorRef, ops};
use ndarray::{Array, ArrayD, s};

#[test]
fn reversed_and_stepped_views_are_read_and_written_in_place() {
    let input =
        Array::from_iter((0..120).map(|index| index as f32)).into_shape_with_order((4, 5, 6)).unwrap();
    let (from, mut output) = (input.slice(s![..;-1, 1.., ..;-2]), Array::zeros((4, 4, 7)));
    let source = TensorRef::try_from(from).unwrap();
    assert_eq!(source.as_ptr(), from.as_ptr());

    let to = TensorMut::try_from(output.slice_mut(s![.., ..;-1, 1..;2])).unwrap();
    ops::neg(&mut Context::new(), source, to).unwrap();
    assert_eq!(output.slice(s![.., ..;-1, 1..;2]), -&from);
    assert_eq!(output.sum(), -from.sum());
}

#[test]
fn broadcast_and_empty_arrays_convert_and_seven_axes_do_not() {
    let row = Array::from(vec![1.0f32, 2.0]);
    assert_eq!(
        TensorRef::try_from(row.broadcast((2, 2)).unwrap()).unwrap().to_vec().unwrap(),
        [1.0, 2.0, 1.0, 2.0]
    );
    assert_eq!(TensorMut::try_from(Array::<f32, _>::zeros((3, 0)).view_mut()).unwrap().shape(), [3, 0]);
    let deep = ArrayD::<f32>::zeros(vec![1; 7]);
    assert_eq!(TensorRef::try_from(deep.view()).unwrap_err().kind(), ErrorKind::TooLarge);
}
