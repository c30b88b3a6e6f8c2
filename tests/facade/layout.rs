//! The errors of `convert_layout`.

use kernlet::{Context, Layout, Tensor, ops};

use crate::common::poisoned;

#[test]
fn a_wrong_channel_count_is_refused() {
    let (input, mut output) = (poisoned::<f32>(&[1, 2, 3, 3, 4]), Tensor::zeros(&[1, 4, 3, 3]).unwrap());
    let result =
        ops::convert_layout(&mut Context::new(), &input, Layout::Nchw4, &mut output, Layout::Nchw, 4);
    assert!(result.unwrap_err().to_string().starts_with("convert_layout: input"));
    assert_eq!(output.as_slice(), [0.0; 36]);
}
