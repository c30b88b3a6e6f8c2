use approx::assert_abs_diff_eq;
use kernlet::ops::{Activation, Linear};
use kernlet::{Context, Tensor, TensorRef};

use crate::common::{contexts, poisoned, random, widen};

#[test]
fn rows_of_any_rank_match_the_reference() {
    let mut rng = fastrand::Rng::with_seed(1);
    for (leading, inputs, outputs) in
        [(&[][..], 700, 130), (&[1], 5, 1), (&[9], 64, 24), (&[2, 3, 1, 2, 2], 7, 33)]
    {
        let shape = [leading, &[inputs]].concat();
        let [x, w, bias] =
            [shape.iter().product(), outputs * inputs, outputs].map(|len| random::<f32>(&mut rng, len));
        let (wide_x, wide_w) = (widen(&x), widen(&w));
        for mut cx in contexts() {
            let weights = TensorRef::new(&w, &[outputs, inputs]).unwrap();
            let linear =
                Linear::builder(weights).bias(&bias).activation(Activation::relu()).build(&cx).unwrap();
            let mut y = poisoned(&linear.output_shape(&shape).unwrap());
            linear.run(&mut cx, TensorRef::new(&x, &shape).unwrap(), &mut y).unwrap();
            for (index, &got) in y.as_slice().iter().enumerate() {
                let (row, column) = (&wide_x[index / outputs * inputs..][..inputs], index % outputs);
                let sum: f64 = row.iter().zip(&wide_w[column * inputs..]).map(|(x, w)| x * w).sum();
                assert_abs_diff_eq!(f64::from(got), (sum + f64::from(bias[column])).max(0.0), epsilon = 2e-5);
            }
        }
    }
}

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
        (Linear::builder(&[0.0f32; 3]).build(&cx).err(), "[out_features, in_features]"),
    ];
    for (error, words) in errors {
        let message = error.expect(words).to_string();
        assert!(message.starts_with("Linear: ") && message.contains(words), "{message}");
    }
}
