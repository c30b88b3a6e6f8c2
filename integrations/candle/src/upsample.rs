//! Stand-ins for candle's upsampling, which also shrinks.

use candle_core::{Error, Result, Tensor};
use kernlet::ops::{Coordinates, Interpolation, Resize2d, Rounding};

use crate::bridge::{Operator, apply, require_supported};

/// A stand-in for [`Tensor::upsample_nearest1d`], with the errors of [`upsample_nearest2d`] for three axes.
pub fn upsample_nearest1d(x: &Tensor, target_size: usize) -> Result<Tensor> {
    x.dims3()?;
    upsample_nearest2d(&x.unsqueeze(2)?, 1, target_size)?.squeeze(2)
}

/// A stand-in for [`Tensor::upsample_nearest2d`].
///
/// candle rounds the ratio of the sizes, so at a few sizes, such as 2 to 98, it takes another pixel than exact
/// arithmetic does. candle itself runs those, which keeps the results equal.
///
/// # Errors
/// If `x` does not have four axes, or has no pixel to fill the output from.
pub fn upsample_nearest2d(x: &Tensor, target_h: usize, target_w: usize) -> Result<Tensor> {
    let (_, _, height, width) = x.dims4()?;
    let resize = Resize2d::to_size([target_h, target_w]).interpolation(Interpolation::Nearest);
    let resize = resize.coordinates(Coordinates::Asymmetric).rounding(Rounding::Floor);
    let resize = resize.build().map_err(Error::wrap)?;
    resize.output_shape(x.dims()).map_err(Error::wrap)?;
    if candle_is_exact(height, target_h) && candle_is_exact(width, target_w) {
        return run(&resize, x);
    }
    require_supported("an input", x)?;
    x.detach().upsample_nearest2d(target_h, target_w)
}

/// Whether candle finds the exact input pixel for each output of an axis.
fn candle_is_exact(from: usize, to: usize) -> bool {
    // Only an output that lies right on an input pixel can be rounded to the one before it.
    let (ratio, common) = (from as f64 / to as f64, greatest_common_divisor(from, to));
    from == 0
        || to == 0
        || (1..common).all(|step| ((step * (to / common)) as f64 * ratio) as usize == step * (from / common))
}

fn greatest_common_divisor(a: usize, b: usize) -> usize {
    if b == 0 { a } else { greatest_common_divisor(b, a % b) }
}

/// A stand-in for [`Tensor::upsample_bilinear2d`], with the errors of [`upsample_nearest2d`].
pub fn upsample_bilinear2d(
    x: &Tensor,
    target_h: usize,
    target_w: usize,
    align_corners: bool,
) -> Result<Tensor> {
    let coordinates = if align_corners { Coordinates::AlignCorners } else { Coordinates::HalfPixel };
    run(&Resize2d::to_size([target_h, target_w]).coordinates(coordinates).build().map_err(Error::wrap)?, x)
}

/// A stand-in for [`Tensor::upsample_bilinear2d_with_scale`].
///
/// # Errors
/// Those of [`upsample_nearest2d`], and if a scale is not positive and finite.
pub fn upsample_bilinear2d_with_scale(
    x: &Tensor,
    scale_h: f64,
    scale_w: f64,
    align_corners: bool,
) -> Result<Tensor> {
    let (_, _, height, width) = x.dims4()?;
    let resize = Resize2d::by_scale([scale_h as f32, scale_w as f32]).build().map_err(Error::wrap)?;
    let lengths = [height as f64 * scale_h, width as f64 * scale_w];
    let size = lengths.map(|length| length as usize);
    // In these cases the scales matter only through the output's size.
    if align_corners || size == [height, width] || lengths.iter().all(|length| length.fract() == 0.0) {
        return upsample_bilinear2d(x, size[0], size[1], align_corners);
    }
    if resize.output_shape(x.dims()).map_err(Error::wrap)?[2..] == size {
        return run(&resize, x);
    }
    // Rounding a scale to f32 has changed the size.
    require_supported("an input", x)?;
    x.detach().upsample_bilinear2d_with_scale(scale_h, scale_w, false)
}

fn run(resize: &Resize2d, x: &Tensor) -> Result<Tensor> {
    apply(Operator::Resize(resize), &[x], &resize.output_shape(x.dims()).map_err(Error::wrap)?)
}
