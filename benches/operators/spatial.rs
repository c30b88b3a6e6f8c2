//! The families of detectors, segmenters, vocoders and video networks.

use criterion::Throughput;
use kernlet::ops::{
    self, Activation, AdaptivePool2d, BlockOrder, Conv, ConvTranspose, DepthToSpace, Interpolation, PadMode,
    Padding, Pool, Resize2d, SpaceToDepth,
};
use kernlet::{Context, Layout, Result, Shape, Tensor};

use crate::{Family, LAYOUTS, bytes, random};

/// One map of any rank.
fn map(layout: Layout, channels: usize, size: &[usize]) -> Result<Tensor<f32>> {
    random(&match layout {
        Layout::Nhwc => [&[1], size, &[channels]].concat(),
        Layout::Nchw4 => [&[1, channels.div_ceil(4)], size, &[4]].concat(),
        _ => [&[1, channels], size].concat(),
    })
}

impl Family<'_> {
    /// Times an operator by the bytes that it reads and writes.
    fn traffic(
        &mut self,
        name: &str,
        x: &Tensor<f32>,
        output: Shape,
        run: impl Fn(&mut Context, &mut Tensor<f32>) -> Result<()>,
    ) -> Result<()> {
        let mut y = Tensor::zeros(&output)?;
        self.time(name, bytes(&[x, &y]), |cx| run(cx, &mut y));
        Ok(())
    }
}

pub fn lines_and_volumes(family: &mut Family) -> Result<()> {
    conv(family, "1d-7", [128, 128], [1024], [7])?;
    conv(family, "3d-3x3x3", [64, 64], [4, 14, 14], [3, 3, 3])?;
    conv(family, "3d-temporal", [144, 64], [8, 28, 28], [3, 1, 1])?;
    pools(family, [4096])?;
    pools(family, [8, 28, 28])
}

/// A layer with "same" padding, in each layout.
fn conv<const AXES: usize>(
    family: &mut Family,
    name: &str,
    [inputs, outputs]: [usize; 2],
    size: [usize; AXES],
    window: [usize; AXES],
) -> Result<()> {
    let weights = random::<f32>(&[&[outputs, inputs], &window[..]].concat())?;
    let amount = Throughput::Elements((weights.as_slice().len() * size.iter().product::<usize>()) as u64);
    for layout in LAYOUTS {
        let builder = Conv::builder(&weights).padding(Padding::same_upper()).input_size_hint(size);
        let conv = builder.layout(layout).activation(Activation::relu()).build(&family.cx)?;
        let x = map(layout, inputs, &size)?;
        let mut y = Tensor::zeros(&conv.output_shape(x.shape())?)?;
        family.time(&format!("{name}/{layout}"), amount.clone(), |cx| conv.run(cx, &x, &mut y));
    }
    Ok(())
}

fn pools<const AXES: usize>(family: &mut Family, size: [usize; AXES]) -> Result<()> {
    for layout in LAYOUTS {
        for (name, pool) in
            [("max", Pool::<AXES>::max([3; AXES])), ("average", Pool::<AXES>::average([2; AXES]))]
        {
            let (pool, x) = (pool.stride([2; AXES]).layout(layout).build()?, map(layout, 64, &size)?);
            let name = format!("{AXES}d-{name}-pool/{layout}");
            family.traffic(&name, &x, pool.output_shape(x.shape())?, |cx, y| pool.run(cx, &x, y))?;
        }
    }
    Ok(())
}

pub fn transposed(family: &mut Family) -> Result<()> {
    upsampling(family, "2x2", [128, 64], [32, 32], [2, 2])?;
    upsampling(family, "4x4-stride-2", [128, 64], [16, 16], [4, 2])?;
    upsampling(family, "4x4-to-rgb", [64, 3], [32, 32], [4, 2])?;
    upsampling(family, "1d-16-stride-8", [128, 64], [256], [16, 8])
}

/// A transposed convolution that multiplies each length by its stride, in each layout.
fn upsampling<const AXES: usize>(
    family: &mut Family,
    name: &str,
    [inputs, outputs]: [usize; 2],
    size: [usize; AXES],
    [window, stride]: [usize; 2],
) -> Result<()> {
    let weights = random::<f32>(&[&[inputs, outputs], &[window; AXES][..]].concat())?;
    let amount = Throughput::Elements((weights.as_slice().len() * size.iter().product::<usize>()) as u64);
    for layout in LAYOUTS {
        let builder = ConvTranspose::builder(&weights).stride([stride; AXES]).padding(Padding::same_upper());
        let conv = builder.layout(layout).input_size_hint(size).build(&family.cx)?;
        let x = map(layout, inputs, &size)?;
        let mut y = Tensor::zeros(&conv.output_shape(x.shape())?)?;
        family.time(&format!("{name}/{layout}"), amount.clone(), |cx| conv.run(cx, &x, &mut y));
    }
    Ok(())
}

pub fn resize(family: &mut Family) -> Result<()> {
    let (doubled, photo) = (|| Resize2d::by_scale([2.0; 2]), || Resize2d::to_size([224, 224]));
    for layout in LAYOUTS {
        for (name, builder, channels, size) in [
            ("nearest", doubled().interpolation(Interpolation::Nearest), 64, [28, 28]),
            ("linear", doubled(), 64, [28, 28]),
            ("cubic", doubled().interpolation(Interpolation::Cubic), 64, [28, 28]),
            ("photo", photo(), 3, [375, 500]),
            ("photo-antialiased", photo().antialias(true), 3, [375, 500]),
        ] {
            let (resize, x) = (builder.layout(layout).build()?, map(layout, channels, &size)?);
            let (name, output) = (format!("{name}/{layout}"), resize.output_shape(x.shape())?);
            family.traffic(&name, &x, output, |cx, y| resize.run(cx, &x, y))?;
        }
    }
    Ok(())
}

pub fn adaptive_pooling(family: &mut Family) -> Result<()> {
    for layout in LAYOUTS {
        for (name, pool) in
            [("average", AdaptivePool2d::average([6, 6])), ("max", AdaptivePool2d::max([7, 7]))]
        {
            let (pool, x) = (pool.layout(layout).build()?, map(layout, 256, &[32, 32])?);
            let (name, output) = (format!("{name}/{layout}"), pool.output_shape(x.shape())?);
            family.traffic(&name, &x, output, |cx, y| pool.run(cx, &x, y))?;
        }
    }
    Ok(())
}

pub fn pad(family: &mut Family) -> Result<()> {
    for (layout, pads) in [(Layout::Nchw, [0, 0, 2, 2]), (Layout::Nhwc, [0, 2, 2, 0])] {
        let (x, pads) = (map(layout, 64, &[28, 28])?, pads.map(|amount| [amount; 2]));
        for (name, mode) in [
            ("constant", PadMode::Constant(0.0)),
            ("reflect", PadMode::Reflect),
            ("edge", PadMode::Edge),
            ("wrap", PadMode::Wrap),
        ] {
            let (name, output) = (format!("{name}/{layout}"), ops::padded_shape(x.shape(), &pads)?);
            family.traffic(&name, &x, output, |cx, y| ops::pad(cx, &x, &pads, mode, y))?;
        }
    }
    Ok(())
}

pub fn blocks(family: &mut Family) -> Result<()> {
    for layout in LAYOUTS {
        let x = map(layout, 64, &[32, 32])?;
        for (name, order) in [("dcr", BlockOrder::DepthColumnRow), ("crd", BlockOrder::ColumnRowDepth)] {
            let spread = DepthToSpace::new(2).order(order).layout(layout);
            let (label, output) =
                (format!("depth-to-space-{name}/{layout}"), spread.output_shape(x.shape())?);
            family.traffic(&label, &x, output, |cx, y| spread.run(cx, &x, y))?;
            let gather = SpaceToDepth::new(2).order(order).layout(layout);
            let (label, output) =
                (format!("space-to-depth-{name}/{layout}"), gather.output_shape(x.shape())?);
            family.traffic(&label, &x, output, |cx, y| gather.run(cx, &x, y))?;
        }
    }
    Ok(())
}
