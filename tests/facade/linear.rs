//! The strided weights and the errors of `Linear`.

use kernlet::ops::Linear;
use kernlet::{Context, Tensor, TensorRef};

use crate::common::{poisoned, random};

#[test]
fn permuted_weights_and_inputs_give_the_same_values() {
    let (mut cx, mut rng) = (Context::new(), fastrand::Rng::with_seed(2));
    let (w, x) = (random::<f32>(&mut rng, 6 * 5), random::<f32>(&mut rng, 6 * 2 * 3 * 2 * 3));
    let weights = TensorRef::new(&w, &[6, 5]).unwrap().permute(&[1, 0]).unwrap();
    let input = TensorRef::new(&x, &[6, 2, 3, 2, 3]).unwrap().permute(&[4, 3, 2, 1, 0]).unwrap();
    let [dense_weights, dense_input] =
        [weights, input].map(|view| Tensor::from_slice(&view.to_vec().unwrap(), view.shape()).unwrap());
    let [strided, dense] =
        [(weights, input), (dense_weights.view(), dense_input.view())].map(|(weights, input)| {
            let mut output = poisoned(&[3, 2, 3, 2, 5]);
            Linear::builder(weights).build(&cx).unwrap().run(&mut cx, input, &mut output).unwrap();
            output
        });
    assert_eq!(strided, dense);
}

#[test]
fn mistakes_are_named() {
    let (mut cx, weights) = (Context::new(), Tensor::<f32>::zeros(&[2, 3]).unwrap());
    let linear = Linear::builder(&weights).build(&cx).unwrap();
    let errors = [
        (linear.run(&mut cx, &[0.0f32; 4], &mut [0.0; 2]).err(), "a last axis of 3"),
        (linear.run(&mut cx, &[0.0f32; 3], &mut [0.0; 3]).err(), "must have [2]"),
        (Linear::builder(&weights).bias(&[0.0f32; 3]).build(&cx).err(), "bias has shape [3]"),
        (linear.run(&mut cx, &[0.0f32; 2], &mut [0.0; 3]).err(), "Are the weights transposed?"),
        (
            linear.run_with_residual(&mut cx, &[0.0f32; 3], &[0.0], &mut [0.0; 2]).err(),
            "residual has shape [1]",
        ),
        (Linear::builder(&[0.0f32; 3]).build(&cx).err(), "[out_features, in_features]"),
    ];
    for (error, words) in errors {
        let message = error.expect(words).to_string();
        assert!(message.starts_with("Linear: ") && message.contains(words), "{message}");
    }
}
