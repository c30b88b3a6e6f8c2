//! Conversion between layouts.

use kernlet_kernels::elementwise::copy_image;

use crate::error::Named;
use crate::schedule::Split;
use crate::tensor::{AnyMut, AnyRef, Images, ImagesMut};
use crate::{Context, Element, Layout, Result, TensorMut, TensorRef};

/// Copies images of `channels` channels from one layout to another.
///
/// The shape of an NCHW4 tensor does not tell its number of channels, hence the argument. The spare
/// lanes of an NCHW4 output become zero. For bytes, which need the feature `int8`, that is 0 and not a zero point.
///
/// ```
/// use kernlet::{Context, Layout, Tensor, TensorRef, ops};
///
/// let planes = TensorRef::new(&[1.0f32, 2.0, 10.0, 20.0], &[1, 2, 1, 2])?;
/// let mut pixels = Tensor::zeros(&Layout::Nhwc.shape([1, 2, 1, 2])?)?;
/// ops::convert_layout(&mut Context::new(), planes, Layout::Nchw, &mut pixels, Layout::Nhwc, 2)?;
/// assert_eq!(pixels.as_slice(), [1.0, 10.0, 2.0, 20.0]);
/// # Ok::<(), kernlet::Error>(())
/// ```
///
/// # Errors
/// If either shape is not what its layout makes of the same images with `channels` channels.
pub fn convert_layout<'x, 'y, T: Element>(
    cx: &mut Context,
    input: impl Into<TensorRef<'x, T>>,
    from: Layout,
    output: impl Into<TensorMut<'y, T>>,
    to: Layout,
    channels: usize,
) -> Result<()> {
    convert(cx, input.into().any(), from, output.into().any(), to, channels).named("convert_layout")
}

fn convert(
    cx: &mut Context,
    input: AnyRef<'_>,
    from: Layout,
    output: AnyMut<'_>,
    to: Layout,
    channels: usize,
) -> Result<()> {
    let [batch, _, height, width] = from.dims("input", input.shape())?;
    let dims = [batch, channels, height, width];
    let input = Images::new("input", input, from, dims)?;
    let mut output = ImagesMut::new("output", output, to, dims)?;
    let target = cx.kernel_target();
    let split = Split::new(cx, &output, [1, 16, 16], |[h, w, c]| (h * w * c) as f32 / 4.0);
    split.run(cx, &mut output, 0, |block, part, _| copy_image(target, block.of(&input), part))?;
    output.clear_spare_lanes();
    Ok(())
}
