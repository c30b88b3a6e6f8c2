//! The broadcast operands, the scratch and the errors of `Attention`.

use kernlet::ops::{Attention, Mask};
use kernlet::{Context, ErrorKind, Result, Tensor, TensorMut, TensorRef};

use crate::common::{LONG, poisoned, random};

/// Ones in any shape, without the memory.
fn ones(shape: &[usize]) -> TensorRef<'static> {
    TensorRef::scalar(&1.0).broadcast_to(shape).unwrap()
}

#[test]
fn broadcast_operands_give_the_values_of_their_copies() -> Result<()> {
    let (mut cx, numbers) = (Context::new(), random::<f32>(&mut fastrand::Rng::with_seed(1), 2000));
    for queries in [2, 20] {
        for repeated in 0..4 {
            let view = |shape: [usize; 4], skipped: usize| {
                let mut own = shape;
                own[repeated] = 1;
                TensorRef::new(&numbers[skipped..][..own.iter().product()], &own)?.broadcast_to(&shape)
            };
            let views = [
                view([2, 4, queries, 5], 0)?,
                view([2, 2, 9, 5], 1)?,
                view([2, 2, 9, 3], 2)?,
                view([2, 4, queries, 9], 3)?,
            ];
            let copies = views.map(|view| Tensor::from_slice(&view.to_vec().unwrap(), view.shape()).unwrap());
            let [broadcast, dense] = [views, copies.each_ref().map(Tensor::view)].map(|[q, k, v, mask]| {
                let mut output = poisoned(&[2, 4, queries, 3]);
                Attention::new().run_with_mask(&mut cx, q, k, v, Mask::additive(mask), &mut output).unwrap();
                output
            });
            assert_eq!(broadcast, dense, "{queries} queries, axis {repeated}");
        }
    }
    Ok(())
}

#[test]
fn scratch_does_not_grow_with_the_lengths() {
    let [short, long] = [[1, 2000], [300, LONG]].map(|[queries, keys]| {
        let (mut cx, mut output) = (Context::new(), poisoned(&[1, 1, queries, 8]));
        let cache = ones(&[1, 1, keys, 8]);
        Attention::new()
            .causal(0)
            .run(&mut cx, ones(&[1, 1, queries, 8]), cache, cache, &mut output)
            .unwrap();
        assert!(output.as_slice().iter().all(|mean| (mean - 1.0).abs() < 1e-6));
        cx.scratch_bytes()
    });
    assert!(short == long && long < 80 << 10, "{short} and {long} bytes");
}

#[test]
fn an_empty_output_is_no_work_and_a_huge_width_is_an_error() -> Result<()> {
    let (mut cx, attention, huge) = (Context::new(), Attention::new(), LONG);
    for [batch, heads, queries, value_width] in
        [[0, 1, huge, 1], [1, 0, huge, 1], [1, 1, 0, 1], [1, 1, huge, 0]]
    {
        let (keys, values) = (ones(&[batch, heads, huge, 2]), ones(&[batch, heads, huge, value_width]));
        let output = TensorMut::new(&mut [], &[batch, heads, queries, value_width])?;
        attention.run(&mut cx, ones(&[batch, heads, queries, 2]), keys, values, output)?;
    }
    assert_eq!(cx.scratch_bytes(), 0);

    let (wide, mut output) = (ones(&[1, 1, 1, isize::MAX as usize / 4]), Tensor::zeros(&[1; 4])?);
    let error = attention.run(&mut cx, wide, wide, ones(&[1; 4]), &mut output).unwrap_err();
    assert!(matches!(error.kind(), ErrorKind::Resources | ErrorKind::TooLarge), "{error}");
    Ok(())
}

#[test]
fn mistakes_are_named_and_nothing_is_written() {
    let (mut cx, mut output) = (Context::new(), Tensor::zeros(&[1, 4, 3, 6]).unwrap());
    let mut run = |attention: Attention, [q, k, v, mask]: [&[usize]; 4]| {
        attention
            .run_with_mask(&mut cx, ones(q), ones(k), ones(v), Mask::additive(ones(mask)), &mut output)
            .err()
    };
    let (plain, right @ [q, k, v, mask]) =
        (Attention::new(), [&[1, 4, 3, 8][..], &[1, 2, 5, 8], &[1, 2, 5, 6], &[5]]);
    let errors = [
        (run(plain, [&[4, 3, 8], k, v, mask]), "the queries have shape [4, 3, 8]"),
        (run(plain, [q, &[1, 2, 5, 7], v, mask]), "the keys have shape [1, 2, 5, 7]"),
        (run(plain, [q, &[2, 2, 5, 8], v, mask]), "the keys have shape [2, 2, 5, 8]"),
        (run(plain, [q, k, &[1, 2, 4, 6], mask]), "the values have shape [1, 2, 4, 6]"),
        (run(plain, [q, &[1, 3, 5, 8], &[1, 3, 5, 6], mask]), "3 key heads do not divide 4"),
        (run(plain, [q, &[1, 0, 5, 8], &[1, 0, 5, 6], mask]), "0 key heads do not divide 4"),
        (run(plain, [q, k, k, mask]), "must have [1, 4, 3, 8]"),
        (run(plain, [q, k, v, &[5, 3]]), "the mask has shape [5, 3]"),
        (run(plain, [q, k, v, &[1; 5]]), "the scores' [1, 4, 3, 5]"),
        (run(plain.scale(f32::NAN), right), "the scale is NaN"),
        (run(plain.softcap(-1.0), right), "the softcap is -1.0"),
        (run(plain.softcap(f32::INFINITY), right), "the softcap is inf"),
    ];
    for (error, words) in errors {
        let message = error.expect(words).to_string();
        assert!(message.starts_with("Attention: ") && message.contains(words), "{message}");
    }
    assert_eq!(output.as_slice(), [0.0; 72]);
}
