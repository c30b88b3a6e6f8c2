//! Resizing cases.

use kernlet::ops::{Coordinates, Interpolation, Resize, Rounding};
use kernlet::{Context, Float};

use crate::Result;
use crate::array::Array;
use crate::case::Case;
use crate::verdict::Attempt;

pub fn run<T: Float, const AXES: usize>(cx: &mut Context, case: &Case) -> Result<Vec<Attempt>> {
    let (attributes, x) = (&case.attributes, case.input(0)?);
    let builder = match (attributes.sizes("sizes")?.as_deref(), attributes.floats("scales")?.as_deref()) {
        (Some(sizes), None) if sizes.starts_with(&x.shape[..2]) => {
            Resize::<AXES>::to_size(sizes[2..].try_into()?)
        }
        (None, Some([1.0, 1.0, scales @ ..])) => Resize::by_scale(scales.try_into()?),
        other => return Err(format!("`sizes` and `scales` cannot be {other:?}").into()),
    };
    let interpolations = [
        ("nearest", Interpolation::Nearest),
        ("linear", Interpolation::Linear),
        ("cubic", Interpolation::Cubic),
    ];
    let coordinates = [
        ("half_pixel", Coordinates::HalfPixel),
        ("half_pixel_symmetric", Coordinates::HalfPixelSymmetric),
        ("pytorch_half_pixel", Coordinates::PytorchHalfPixel),
        ("align_corners", Coordinates::AlignCorners),
        ("asymmetric", Coordinates::Asymmetric),
    ];
    let roundings = [
        ("round_prefer_floor", Rounding::HalfDown),
        ("round_prefer_ceil", Rounding::HalfUp),
        ("floor", Rounding::Floor),
        ("ceil", Rounding::Ceil),
    ];
    let builder = builder
        .interpolation(attributes.choice("mode", &interpolations)?)
        .coordinates(attributes.choice("coordinate_transformation_mode", &coordinates)?)
        .rounding(attributes.choice("nearest_mode", &roundings)?)
        .cubic_coefficient(attributes.float("cubic_coeff_a", -0.75)?)
        .exclude_outside(attributes.integer("exclude_outside", 0)? != 0)
        .antialias(attributes.integer("antialias", 0)? != 0);
    Ok(Attempt::in_each_layout(|layout| {
        let (resize, x) = (builder.clone().layout(layout).build()?, x.to_tensor_in::<T>(layout));
        let mut y = Array::unwritten(&resize.output_shape(x.shape())?).to_tensor();
        resize.run(cx, &x, &mut y).map(|()| y)
    }))
}
