use kernlet::half::{bf16, f16};
use kernlet::{Context, Float, Layout, Tensor, ops};

use crate::common::{LAYOUTS, contexts, from_nchw, poisoned, random, widen};

fn check<T: Float>(dims: [usize; 4]) {
    let values = random::<T>(&mut fastrand::Rng::with_seed(1), dims.iter().product());
    for (from, to) in LAYOUTS.into_iter().flat_map(|from| LAYOUTS.map(|to| (from, to))) {
        let (input, expected) = (from_nchw(&values, from, dims), from_nchw(&values, to, dims));
        let spare_as_zero = |value: f64| if value.is_nan() { 0.0 } else { value };
        let want: Vec<_> = widen(expected.as_slice()).into_iter().map(spare_as_zero).collect();
        for mut cx in contexts() {
            let mut output = poisoned(expected.shape());
            ops::convert_layout(&mut cx, &input, from, &mut output, to, dims[1]).unwrap();
            assert_eq!(widen(output.as_slice()), want, "{dims:?} from {from} to {to} on {}", cx.target());
        }
    }
}

#[test]
fn every_pair_of_layouts_and_every_remainder() {
    for channels in [1, 2, 3, 4, 5, 8, 15, 16, 17, 34] {
        for [batch, height, width] in [[1, 1, 1], [2, 3, 1], [1, 4, 4], [2, 5, 7], [0, 2, 2]] {
            check::<f32>([batch, channels, height, width]);
            check::<f16>([batch, channels, height, width]);
        }
    }
    check::<bf16>([1, 21, 6, 6]);
}

#[test]
fn a_wrong_channel_count_is_refused() {
    let (input, mut output) = (poisoned::<f32>(&[1, 2, 3, 3, 4]), Tensor::zeros(&[1, 4, 3, 3]).unwrap());
    let result =
        ops::convert_layout(&mut Context::new(), &input, Layout::Nchw4, &mut output, Layout::Nchw, 4);
    assert!(result.unwrap_err().to_string().starts_with("convert_layout: input"));
    assert_eq!(output.as_slice(), [0.0; 36]);
}
