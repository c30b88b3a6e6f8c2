//! Within one type, a copy keeps every bit: signalling NaNs and payloads too.

use std::fmt::Debug;

use kernlet::half::{bf16, f16};
use kernlet::{Float, Tensor, TensorMut, TensorRef, ops};

use crate::common::{LAYOUTS, contexts, to_nchw};
use crate::from_nchw;

/// `nan` makes a NaN, quiet or signalling, out of any number.
fn check<T: Float, Bits: PartialEq + Debug>(nan: fn(usize) -> T, to_bits: fn(T) -> Bits) {
    let bits = |values: &[T]| values.iter().copied().map(to_bits).collect::<Vec<_>>();
    for mut cx in contexts() {
        for dims @ [_, channels, height, width] in [[1, 3, 2, 5], [1, 36, 5, 19], [1, 70, 1, 33]] {
            let (plane, case) = (height * width, format!("{dims:?} on {cx:?}"));
            let values: Vec<T> = (0..channels * plane).map(nan).collect();
            for (from, to) in LAYOUTS.into_iter().flat_map(|from| LAYOUTS.map(|to| (from, to))) {
                let mut output = Tensor::zeros(&to.shape(dims).unwrap()).unwrap();
                let input = from_nchw(&values, from, dims);
                ops::convert_layout(&mut cx, input.view(), from, &mut output, to, channels).unwrap();
                assert_eq!(
                    bits(&to_nchw(output.as_slice(), to, dims)),
                    bits(&values),
                    "{from:?} to {to:?}, {case}"
                );
            }

            // Dense, cropped, transposed, at every other element, and broadcast either way.
            for [down, across] in [[plane - 1, 1], [plane, 1], [1, channels], [2, 2], [1, 0], [0, 1], [0, 0]]
            {
                let (shape, strides) = ([channels, plane - 1], [down as isize, across as isize]);
                let mut output = Tensor::<T>::zeros(&shape).unwrap();
                ops::convert(
                    &mut cx,
                    TensorRef::with_strides(&values, &shape, &strides).unwrap(),
                    &mut output,
                )
                .unwrap();
                let source = |at: usize| values[at / shape[1] * down + at % shape[1] * across];
                let want: Vec<T> = (0..channels * shape[1]).map(source).collect();
                assert_eq!(bits(output.as_slice()), bits(&want), "strides {strides:?}, {case}");
            }

            for step in [1, 2] {
                let mut output = vec![T::default(); plane * step];
                let view = TensorMut::with_strides(&mut output, &[plane], &[step as isize]).unwrap();
                ops::fill(&mut cx, nan(0), view).unwrap();
                let want = [nan(0), T::default()][..step].repeat(plane);
                assert_eq!(bits(&output), bits(&want), "fill at stride {step}, {case}");
            }
        }
    }
}

#[test]
fn every_type_keeps_its_bits() {
    check(|n| f32::from_bits(0x7f80_0001 | (n as u32).wrapping_mul(0x9e37_79b9)), f32::to_bits);
    check(|n| f16::from_bits(0x7c01 | (n as u16).wrapping_mul(0x9e37)), f16::to_bits);
    check(|n| bf16::from_bits(0x7f81 | (n as u16).wrapping_mul(0x9e37)), bf16::to_bits);
}
