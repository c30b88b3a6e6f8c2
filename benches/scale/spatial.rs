//! The operators of detectors, segmenters, vocoders and video networks.
//!
//! A 1-D operator sees the pixels as one line. A 3-D one sees the rows as slices of [`SLICE_ROWS`] each.

use std::hint::black_box;

use kernlet::half::f16;
use kernlet::ops::{
    self, AdaptivePool2d, BlockOrder, Conv, ConvTranspose, DepthToSpace, Interpolation, PadMode, Padding,
    Pool, Resize2d, SpaceToDepth,
};
use kernlet::{Context, Float, Layout, Result};

use crate::{Call, Dims, USUAL, call, filled, report};

const SLICE_ROWS: usize = 8;

fn shape<const AXES: usize>([batch, channels, height, width]: Dims, layout: Layout) -> Vec<usize> {
    let size: &[usize] = match AXES {
        1 => &[height * width],
        2 => &[height, width],
        _ => &[height / SLICE_ROWS, SLICE_ROWS, width],
    };
    match layout {
        Layout::Nhwc => [&[batch], size, &[channels]].concat(),
        Layout::Nchw4 => [&[batch, channels / 4], size, &[4]].concat(),
        _ => [&[batch, channels], size].concat(),
    }
}

fn conv<T: Float, const AXES: usize>(dims: Dims, layout: Layout) -> Result<Call> {
    let weights = filled::<T>(&[&[USUAL[1], dims[1]], &[3; AXES][..]].concat())?;
    let builder = Conv::<AXES>::builder(&weights).padding(Padding::same_upper()).layout(layout);
    let (conv, shape) = (builder.build(&Context::new())?, shape::<AXES>(dims, layout));
    call::<T, T>([&shape, &conv.output_shape(&shape)?], move |cx, x, y| conv.run(cx, x, y))
}

fn transposed<const AXES: usize>(dims: Dims, layout: Layout) -> Result<Call> {
    let weights = filled::<f32>(&[&[dims[1], USUAL[1] / 2], &[4; AXES][..]].concat())?;
    let builder = ConvTranspose::builder(&weights).stride([2; AXES]).padding(Padding::all(1)).layout(layout);
    let (conv, shape) = (builder.build(&Context::new())?, shape::<AXES>(dims, layout));
    call::<f32, f32>([&shape, &conv.output_shape(&shape)?], move |cx, x, y| conv.run(cx, x, y))
}

fn max_pool<const AXES: usize>(dims: Dims, layout: Layout) -> Result<Call> {
    let builder = Pool::<AXES>::max([3; AXES]).stride([2; AXES]).padding(Padding::all(1)).layout(layout);
    let (pool, shape) = (builder.build()?, shape::<AXES>(dims, layout));
    call::<f32, f32>([&shape, &pool.output_shape(&shape)?], move |cx, x, y| pool.run(cx, x, y))
}

fn resize(dims: Dims, layout: Layout, scale: f32, interpolation: Interpolation) -> Result<Call> {
    let builder =
        Resize2d::by_scale([scale; 2]).interpolation(black_box(interpolation)).antialias(scale < 1.0);
    let (resize, shape) = (builder.layout(layout).build()?, layout.shape(dims)?);
    call::<f32, f32>([&shape, &resize.output_shape(&shape)?], move |cx, x, y| resize.run(cx, x, y))
}

fn adaptive_pools(dims: Dims, layout: Layout) -> Result<Call> {
    let average = AdaptivePool2d::average([6, 6]).layout(layout).build()?;
    let (max, shape) = (AdaptivePool2d::max([6, 6]).layout(layout).build()?, layout.shape(dims)?);
    call::<f32, f32>([&shape, &max.output_shape(&shape)?], move |cx, x, y| {
        average.run(cx, x, &mut *y)?;
        max.run(cx, x, y)
    })
}

fn pad(dims: Dims, mode: PadMode<f32>) -> Result<Call> {
    let pads = [[0, 0], [0, 0], [2, 2], [2, 2]];
    let output = ops::padded_shape(&dims, &pads)?;
    call::<f32, f32>([&dims, &output], move |cx, x, y| ops::pad(cx, x, &pads, black_box(mode), y))
}

fn depth_to_space(dims: Dims, layout: Layout) -> Result<Call> {
    let (op, shape) =
        (DepthToSpace::new(2).order(BlockOrder::ColumnRowDepth).layout(layout), layout.shape(dims)?);
    call::<f32, f32>([&shape, &op.output_shape(&shape)?], move |cx, x, y| op.run(cx, x, y))
}

fn space_to_depth(dims: Dims, layout: Layout) -> Result<Call> {
    let (op, shape) = (SpaceToDepth::new(2).layout(layout), layout.shape(dims)?);
    call::<f32, f32>([&shape, &op.output_shape(&shape)?], move |cx, x, y| op.run(cx, x, y))
}

pub fn report_all() -> Result<()> {
    report("constant pad", |dims| pad(dims, PadMode::Constant(0.0)))?;
    report("reflecting pad", |dims| pad(dims, PadMode::Reflect))?;
    for layout in [Layout::Nchw, Layout::Nhwc, Layout::Nchw4] {
        let name = |operator: &str| format!("{operator}, {layout}");
        report(&name("1-D, 3 taps"), |dims| conv::<f32, 1>(dims, layout))?;
        report(&name("3x3x3 in f16"), |dims| conv::<f16, 3>(dims, layout))?;
        report(&name("transposed 1-D 4/2"), |dims| transposed::<1>(dims, layout))?;
        report(&name("transposed 4x4/2"), |dims| transposed::<2>(dims, layout))?;
        report(&name("max pool 1-D 3/2"), |dims| max_pool::<1>(dims, layout))?;
        report(&name("max pool 3x3x3/2"), |dims| max_pool::<3>(dims, layout))?;
        report(&name("two adaptive pools"), |dims| adaptive_pools(dims, layout))?;
        report(&name("nearest resize by 2"), |dims| resize(dims, layout, 2.0, Interpolation::Nearest))?;
        report(&name("linear resize by 1.5"), |dims| resize(dims, layout, 1.5, Interpolation::Linear))?;
        report(&name("cubic resize by 0.4"), |dims| resize(dims, layout, 0.4, Interpolation::Cubic))?;
        report(&name("depth to space"), |dims| depth_to_space(dims, layout))?;
        report(&name("space to depth"), |dims| space_to_depth(dims, layout))?;
    }
    Ok(())
}
