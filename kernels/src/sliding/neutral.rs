//! A pixel for padding to point at.

use crate::base::{DType, Float, Scratch, with_float};

/// Takes a pixel from `scratch` for padding to point at, with `identity` in each channel.
pub(crate) fn neutral_pixel(
    scratch: &mut Scratch<'_>,
    dtype: DType,
    channels: usize,
    identity: f32,
) -> *const u8 {
    with_float!(dtype, T => {
        let pixel = scratch.take::<T>(channels);
        pixel.fill(T::narrow(identity));
        pixel.as_ptr().cast()
    })
}
