//! A layer of a chain, which computes any rows of its output.

use std::ops::Range;

use kernlet::ops::{Conv2d, ConvTranspose2d, Padding};
use kernlet::{Context, Float, TensorMut, TensorRef};

use crate::ops::spatial::{Conv, Packed, Pads};
use crate::value::{Dims, Value, checked_len};
use crate::{ElementType, Result};

pub(super) struct Stage<'a> {
    layer: Layer<'a>,
    input_height: usize,
    /// Of the output.
    pub shape: Dims,
    pub residual: Option<Value>,
    pub weight_bytes: usize,
}

enum Layer<'a> {
    /// A window that spans `extent` rows. The padding is that of the top, the left, the bottom and the right.
    Sliding { conv: &'a Conv2d, stride: usize, extent: usize, padding: [usize; 4] },
    /// A transposed layer that makes `factor` rows of each, from that one alone.
    Spreading { conv: &'a ConvTranspose2d, factor: usize },
}

impl<'a> Stage<'a> {
    /// None unless bands give the values of the whole layer. All that is wrong is left for that to report.
    pub fn new(conv: &'a Conv, ty: ElementType, input: &[usize], residual: Option<&Value>) -> Option<Self> {
        let (packed, weights) = conv.packed.as_ref().filter(|_| input.len() == 4 && ty.is_float())?;
        let (shape, window) = (conv.output_shape(input, weights).ok()?, &conv.window);
        let extent = |axis: usize| (weights[2 + axis] - 1) * window.dilation[axis] + 1;
        let sides = |axis: usize| {
            let span = (shape[2 + axis] - 1).saturating_mul(window.stride[axis]).saturating_add(extent(axis));
            let total = span.saturating_sub(input[2 + axis]);
            match window.pads {
                Pads::Sides { before, after } => [before[axis], after[axis]],
                Pads::SameUpper => [total / 2, total.div_ceil(2)],
                Pads::SameLower => [total.div_ceil(2), total / 2],
            }
        };
        let ([[top, bottom], [left, right]], stride, extent) =
            ([0, 1].map(sides), window.stride[0], extent(0));
        // Winograd's sums depend on where a tile starts, and whether it is used on the size of the input.
        let layer = match packed {
            Packed::Images(conv) if !conv.uses_winograd() && top.max(bottom) < extent => {
                Layer::Sliding { conv, stride, extent, padding: [top, left, bottom, right] }
            }
            Packed::TransposedImages(layer) if !layer.uses_winograd() && !conv.crops() => {
                let spreads = window.pads == Pads::NONE && extent == stride && shape[2] / stride == input[2];
                (spreads && shape[2] % stride == 0)
                    .then_some(Layer::Spreading { conv: layer, factor: stride })?
            }
            _ => return None,
        };
        // A band of a single pixel would get a kernel of its own.
        let is_wide = input[3] > 1 && shape[3] > 1;
        let fits = residual.is_none_or(|residual| residual.ty() == ty && residual.shape() == &shape[..]);
        let weight_bytes = weights.iter().product::<usize>() * size_of::<f32>();
        (is_wide && fits && checked_len(&shape).is_ok()).then(|| Self {
            layer,
            input_height: input[2],
            shape,
            residual: residual.cloned(),
            weight_bytes,
        })
    }

    pub fn height(&self) -> usize {
        self.shape[2]
    }

    /// The output rows that are only computed together.
    pub fn grain(&self) -> usize {
        match self.layer {
            Layer::Sliding { .. } => 1,
            Layer::Spreading { factor, .. } => factor,
        }
    }

    /// Some output `rows` in at most `count` even parts.
    pub fn cut(&self, rows: Range<usize>, count: usize) -> impl Iterator<Item = Range<usize>> + use<> {
        let (grain, grains) = (self.grain(), rows.len() / self.grain());
        let count = count.min(grains);
        let start =
            move |part: usize| rows.start + grain * (part * (grains / count) + part.min(grains % count));
        (0..count).map(move |part| start(part)..start(part + 1))
    }

    /// The input rows under some output `rows`, and the padding above and below them.
    pub fn reads(&self, rows: &Range<usize>) -> (Range<usize>, [usize; 2]) {
        match self.layer {
            Layer::Sliding { stride, extent, padding: [top, ..], .. } => {
                let (start, end) = (rows.start * stride, (rows.end - 1) * stride + extent - top);
                let padding = [top.saturating_sub(start), end.saturating_sub(self.input_height)];
                (start.saturating_sub(top)..end.min(self.input_height), padding)
            }
            Layer::Spreading { factor, .. } => (rows.start / factor..rows.end / factor, [0; 2]),
        }
    }

    /// Computes the output `rows` from those that they [read](Self::reads). The channels come last.
    pub fn run<T: Float>(
        &self,
        cx: &mut Context,
        rows: &Range<usize>,
        x: TensorRef<'_, T>,
        residual: Option<TensorRef<'_, T>>,
        y: TensorMut<'_, T>,
    ) -> Result<()> {
        let repadded;
        let conv = match (&self.layer, self.reads(rows).1) {
            (Layer::Spreading { conv, .. }, _) => {
                return Ok(match residual {
                    Some(residual) => conv.run_with_residual(cx, x, residual, y),
                    None => conv.run(cx, x, y),
                }?);
            }
            (&Layer::Sliding { conv, extent: 1, .. }, _) => conv,
            (&Layer::Sliding { conv, padding: [_, left, _, right], .. }, [top, bottom]) => {
                repadded = conv.with_padding(Padding::explicit([top, left, bottom, right]))?;
                &repadded
            }
        };
        Ok(match residual {
            Some(residual) => conv.run_with_residual(cx, x, residual, y),
            None => conv.run(cx, x, y),
        }?)
    }
}
