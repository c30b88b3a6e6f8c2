//! The part of a layer that a thread is given, and cutting it into bands that stay in cache.

use crate::base::tuning::int8_conv as tuning;
use crate::base::{Arrangement, Axis, Image, ImageMut, Window, even_part, parts};
use crate::gemm::ROW_GRAIN;
use crate::simd::Target;

/// A block of one image's output.
pub struct Task<'a> {
    /// The channels of those groups that the output's channels belong to.
    pub input: Image<'a>,
    /// The window, as seen from `input`.
    pub window: Window,
    /// Of the output's size.
    pub residual: Option<Image<'a>>,
    /// The output channels from `first_channel` on.
    pub output: ImageMut<'a>,
    /// A multiple of the plan's grain.
    pub first_channel: usize,
}

impl Task<'_> {
    /// Cuts the task into parts whose outputs have at most the height and width `band`. Each part's input is
    /// cropped to what it reads.
    pub(crate) fn for_each_band(mut self, band: [usize; 2], mut visit: impl FnMut(Task<'_>)) {
        let [height, width, _] = self.output.size();
        for rows in parts(height, band[0]) {
            for columns in parts(width, band[1]) {
                let (input, window) = self.input.crop_for(&self.window, rows.clone(), columns.clone());
                let [(down, y), (across, x)] = [window.y, window.x].map(without_gaps);
                visit(Task {
                    input: if [down, across] == [1; 2] { input } else { input.step_by(down, across) },
                    window: Window { y, x },
                    residual: self.residual.map(|residual| residual.crop(rows.clone(), columns.clone())),
                    output: self.output.reborrow().crop(rows.clone(), columns),
                    first_channel: self.first_channel,
                });
            }
        }
    }
}

/// Whether `residual` is interleaved, and each of its pixels lies at the same offset as in `output`.
#[inline]
pub(crate) fn lies_like(residual: &Image<'_>, output: &Image<'_>) -> bool {
    let (own, other) = (residual.strides(), output.strides());
    residual.size() == output.size()
        && residual.is(Arrangement::Interleaved)
        && (output.height() == 1 || own.row == other.row)
        && (output.width() == 1 || own.column == other.column)
}

/// A single tap leaves the inputs within its stride unread, so they need no copy. Gives the step between
/// those that it reads, and the axis on them alone.
fn without_gaps(axis: Axis) -> (usize, Axis) {
    if axis.size == 1 && axis.start == 0 { (axis.stride, Axis::POINT) } else { (1, axis) }
}

/// The height and width of the bands of an output of at most `largest`. So many `bytes` pass through scratch for
/// a pixel of the input and of the output, and a band has at least about `pixels`.
pub(crate) fn band(
    target: Target,
    window: &Window,
    largest: [usize; 2],
    bytes: [usize; 2],
    pixels: usize,
) -> [usize; 2] {
    let [(down, _), (across, _)] = [window.y, window.x].map(without_gaps);
    let inputs = (window.y.stride / down).saturating_mul(window.x.stride / across);
    let per_pixel = bytes[0].saturating_mul(inputs).saturating_add(bytes[1]).max(1);
    let pixels = pixels.max(tuning::band(target.caches()) / per_pixel);
    // Neighbouring bands both copy the inputs that their windows share.
    let fewest = |axis: Axis| if bytes[0] == 0 { 1 } else { (2 * (axis.extent() - 1) / axis.stride).max(1) };
    let rows = fewest(window.y).min(largest[0]).max(1);
    let width = even_part(largest[1], (pixels / rows).max(fewest(window.x)), ROW_GRAIN).min(largest[1]);
    [even_part(largest[0], (pixels / width).max(rows), 1), width]
}
