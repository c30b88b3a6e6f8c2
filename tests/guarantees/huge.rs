//! Tensors of more than 2^31 elements, in which an index or an offset of 32 bits would wrap.
//!
//! They take 9 GB: `cargo test --test guarantees huge -- --ignored`.

use kernlet::half::f16;
use kernlet::ops::indirect::{self, Table};
use kernlet::ops::{self, Activation, Conv2d, Linear, Padding, Pool2d};
use kernlet::{Context, Layout, Result, Tensor, TensorMut, TensorRef};

use crate::common::{LAYOUTS, random};

const CHANNELS: usize = 16;
const WIDTH: usize = 1000;
/// The input repeats after this many rows. No power of two is a multiple of it.
const PERIOD: usize = 12;
const HEIGHT: usize = PERIOD * 11_200;
const _: () = assert!(CHANNELS * HEIGHT * WIDTH > (1 << 31) + (1 << 20));

/// Keeps the shape, and reads no further than the rows above and below.
type Operator = fn(&mut Context, Layout, TensorRef<'_, f16>, TensorMut<'_, f16>) -> Result<()>;

fn weights(shape: &[usize]) -> Result<Tensor> {
    Tensor::from_slice(&random(&mut fastrand::Rng::with_seed(1), shape.iter().product()), shape)
}

fn conv(cx: &Context, layout: Layout, window: usize, groups: usize) -> Result<Conv2d> {
    let weights = weights(&[CHANNELS, CHANNELS / groups, window, window])?;
    Conv2d::builder(&weights).groups(groups).padding(Padding::same_upper()).layout(layout).build(cx)
}

const IN_EVERY_LAYOUT: [(&str, Operator); 5] = [
    ("1x1", |cx, layout, x, y| conv(cx, layout, 1, 1)?.run(cx, x, y)),
    ("3x3", |cx, layout, x, y| conv(cx, layout, 3, 1)?.run(cx, x, y)),
    ("depthwise", |cx, layout, x, y| conv(cx, layout, 3, CHANNELS)?.run(cx, x, y)),
    ("pool", |cx, layout, x, y| {
        Pool2d::max([3, 3]).padding(Padding::all(1)).layout(layout).build()?.run(cx, x, y)
    }),
    ("softmax", |cx, layout, x, y| ops::softmax(cx, x, y, if layout == Layout::Nhwc { 3 } else { 1 })),
];

const IN_NHWC: [(&str, Operator); 7] = [
    ("matmul", |cx, _, x, y| {
        let right = random::<f16>(&mut fastrand::Rng::with_seed(1), CHANNELS * CHANNELS);
        ops::matmul(cx, x, TensorRef::new(&right, &[CHANNELS; 2])?, y)
    }),
    ("norm", |cx, _, x, y| ops::Norm::layer(1).run(cx, x, y)),
    ("exp", |cx, _, x, y| ops::exp(cx, x, y)),
    ("bias", |cx, _, x, y| ops::add(cx, x, x.narrow(1, 0..1)?.narrow(2, 0..1)?, y)),
    ("linear", |cx, _, x, y| Linear::builder(&weights(&[CHANNELS; 2])?).build(cx)?.run(cx, x, y)),
    ("layout", |cx, layout, x, y| {
        ops::convert_layout(cx, x, layout, y.permute(&[0, 3, 1, 2])?, Layout::Nchw, CHANNELS)
    }),
    ("indirect", |cx, _, x, y| {
        let table = Table::window([1, 1]).build([x.shape()[1], WIDTH])?;
        indirect::max_pool(cx, &table, x, y, Activation::relu())
    }),
];

/// Requires that every period of a tall image gives what it gives in an image of three periods.
fn check(layout: Layout, operators: &[(&str, Operator)]) -> Result<()> {
    let (mut cx, mut rng) = (Context::new().with_threads(2)?, fastrand::Rng::with_seed(2));
    let image = |height| Tensor::<f16>::zeros(&layout.shape([1, CHANNELS, height, WIDTH])?);
    let [mut x, mut y] = [image(HEIGHT)?, image(HEIGHT)?];
    let [mut short_x, mut short_y] = [image(3 * PERIOD)?, image(3 * PERIOD)?];
    let planes = if layout == Layout::Nhwc { 1 } else { x.shape()[1] };
    let period = PERIOD * WIDTH * CHANNELS / planes;
    let patterns: Vec<f16> = random(&mut rng, planes * period);
    for (input, periods) in [(&mut x, HEIGHT / PERIOD), (&mut short_x, 3)] {
        for (index, rows) in input.as_mut_slice().chunks_mut(period).enumerate() {
            rows.copy_from_slice(&patterns[index / periods * period..][..period]);
        }
    }
    for (name, operator) in operators {
        operator(&mut cx, layout, short_x.view(), short_y.view_mut())?;
        operator(&mut cx, layout, x.view(), y.view_mut())?;
        let [got, wanted] = [&y, &short_y].map(|output| bytemuck::cast_slice::<_, u16>(output.as_slice()));
        for (index, rows) in got.chunks(period).enumerate() {
            let (plane, place) = (index / (HEIGHT / PERIOD), index % (HEIGHT / PERIOD));
            let like = 3 * plane + usize::from(place > 0) + usize::from(place == HEIGHT / PERIOD - 1);
            assert!(*rows == wanted[like * period..][..period], "{name} in {layout}, period {index}");
        }
        println!("{name} in {layout}: {} bytes of scratch so far", cx.scratch_bytes());
    }
    Ok(())
}

#[test]
#[ignore = "needs 9 GB of memory"]
fn every_row_of_a_huge_image_is_right() -> Result<()> {
    LAYOUTS.into_iter().try_for_each(|layout| check(layout, &IN_EVERY_LAYOUT))?;
    check(Layout::Nhwc, &IN_NHWC)
}
