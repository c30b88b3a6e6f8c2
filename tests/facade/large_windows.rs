//! Pools whose windows have more taps than a 32-bit `usize` can count.

use kernlet::ops::{Padding, Pool2d};
use kernlet::{Result, Tensor};

use crate::common::{LAYOUTS, contexts, threaded};

/// Threads matter because only they ask for an estimate of the time.
#[test]
fn a_window_as_large_as_its_stride_pools_what_it_covers() -> Result<()> {
    for (side, layout) in [1 << 16, 1 << 24].into_iter().flat_map(|side| LAYOUTS.map(|layout| (side, layout)))
    {
        let mut x = Tensor::zeros(&layout.shape([1, 4, 3, 5])?)?;
        x.as_mut_slice().fill(3.0f32);
        let counted = (45.0 / (side as f64).powi(2)) as f32;
        for (builder, expected) in [
            (Pool2d::max([side; 2]), 3.0),
            (Pool2d::average([side; 2]), 3.0),
            (Pool2d::average([side; 2]).count_padding(true), counted),
        ] {
            let pool = builder.stride([side; 2]).padding(Padding::same_upper()).layout(layout).build()?;
            for cx in contexts() {
                let mut y = Tensor::zeros(&pool.output_shape(x.shape())?)?;
                pool.run(&mut threaded(cx, 2), &x, &mut y)?;
                assert!(
                    y.as_slice().iter().all(|y| (y - expected).abs() <= 1e-6 * expected),
                    "{y:?} of {pool:?}"
                );
            }
        }
    }
    Ok(())
}

/// The first row of windows lies 2^32 elements above its plane.
#[test]
fn a_small_window_far_up_in_the_padding_meets_nothing() -> Result<()> {
    let (far, width) = (1 << 20, 1 << 12);
    let x = Tensor::from_slice(&vec![3.0f32; width], &[1, 1, 1, width])?;
    let pool = Pool2d::max([1, 2]).stride([far, 2]).padding(Padding::explicit([far, 0, 0, 0])).build()?;
    for mut cx in contexts() {
        let mut y = Tensor::zeros(&pool.output_shape(x.shape())?)?;
        pool.run(&mut cx, &x, &mut y)?;
        assert!(y.as_slice() == [[f32::NEG_INFINITY; 2048], [3.0; 2048]].as_flattened());
    }
    Ok(())
}
