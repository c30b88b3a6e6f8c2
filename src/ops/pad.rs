//! Padding and cropping along any axes.
//!
//! The input is copied into the middle of the output. Then each axis in turn, from the finest in memory
//! on, gets its borders from the part of the output that is finished:
//!
//! ```text
//! . . . . .      . . . . .      d c d c d
//! . a b . .      b a b a b      b a b a b
//! . c d . .      d c d c d      d c d c d
//! ```

use std::cmp::Reverse;
use std::ops::Range;

use kernlet_kernels::elementwise::{FILLED_OVER_BYTES, Function, Operator, cached_piece_bytes};
use kernlet_kernels::simd::Target;

use super::elementwise::{copy, copy_alone};
use crate::error::{Named, ensure};
use crate::schedule::workers_for;
use crate::tensor::{AnyMut, AnyRef, MAX_RANK};
use crate::{Context, Element, Result, Shape, TensorMut, TensorRef};

/// What [`pad`] puts beyond the ends of an axis. The examples add two elements to each end of `a b c`.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum PadMode<T> {
    /// One value, bit for bit: `0 0 a b c 0 0`.
    Constant(T),
    /// A mirror image that does not repeat the end: `c b a b c b a`.
    Reflect,
    /// The nearest element: `a a a b c c c`.
    Edge,
    /// The axis again, as often as it takes: `b c a b c a b`.
    Wrap,
}

/// The shape that [`pad`] makes of `input`.
///
/// ```
/// assert_eq!(kernlet::ops::padded_shape(&[3, 8], &[[1, 2], [0, -5]])?, [6, 3]);
/// # Ok::<(), kernlet::Error>(())
/// ```
///
/// # Errors
/// If `pads` lacks exactly one pair for each axis, a length would be negative, or a shape is too large.
pub fn padded_shape(input: &[usize], pads: &[[isize; 2]]) -> Result<Shape> {
    Shape::new(input).and_then(|input| output_shape(&input, pads)).named("padded_shape")
}

/// Copies `input` with `[before, after]` more elements on each axis, or fewer where a number is negative.
///
/// [`PadMode::Constant`] pads before it crops. The other modes crop first, and extend what is left.
///
/// With the feature `int8` it also pads bytes. The constant that stands for 0 is then their zero point.
///
/// ```
/// use kernlet::ops::{self, PadMode};
///
/// let mut y = [0.0f32; 5];
/// ops::pad(&mut kernlet::Context::new(), &[1.0, 2.0, 3.0, 4.0], &[[2, -1]], PadMode::Reflect, &mut y)?;
/// assert_eq!(y, [3.0, 2.0, 1.0, 2.0, 3.0]);
/// # Ok::<(), kernlet::Error>(())
/// ```
///
/// # Errors
/// - Those of [`padded_shape`], or if `output` has another shape.
/// - If a mode other than `Constant` must extend an axis of which nothing is left.
/// - If `Reflect` must add as many elements to one end as are left, or more.
pub fn pad<'x, 'y, T: Element>(
    cx: &mut Context,
    input: impl Into<TensorRef<'x, T>>,
    pads: &[[isize; 2]],
    mode: PadMode<T>,
    output: impl Into<TensorMut<'y, T>>,
) -> Result<()> {
    let mode = match &mode {
        PadMode::Constant(value) => PadMode::Constant(TensorRef::scalar(value).any()),
        PadMode::Reflect => PadMode::Reflect,
        PadMode::Edge => PadMode::Edge,
        PadMode::Wrap => PadMode::Wrap,
    };
    run(cx, input.into().any(), pads, mode, output.into().any()).named("pad")
}

fn output_shape(input: &Shape, pads: &[[isize; 2]]) -> Result<Shape> {
    ensure!(pads.len() == input.len(), Shape, "pads {pads:?} need a pair for each axis of shape {input:?}");
    let mut dims = [0; MAX_RANK];
    for (axis, &[before, after]) in pads.iter().enumerate() {
        let len = input[axis] as i128 + before as i128 + after as i128;
        ensure!(len >= 0, Shape, "pads {pads:?} leave axis {axis} of shape {input:?} a length of {len}");
        dims[axis] = usize::try_from(len).unwrap_or(usize::MAX);
    }
    Shape::new(&dims[..input.len()])
}

fn run(
    cx: &mut Context,
    mut input: AnyRef<'_>,
    pads: &[[isize; 2]],
    mode: PadMode<AnyRef<'_>>,
    output: AnyMut<'_>,
) -> Result<()> {
    let (shape, actual) = (*input.shape(), output.shape());
    let wanted = output_shape(&shape, pads)?;
    ensure!(*actual == wanted, Shape, "the output has shape {actual:?}, but the padded input {wanted:?}");
    let mut axes = [PaddedAxis::default(); MAX_RANK];
    for (index, &[before, after]) in pads.iter().enumerate() {
        let [start, end] = [before, after].map(|pad| pad.min(0).unsigned_abs().min(shape[index]));
        let (kept, widest) = (shape[index].saturating_sub(start + end), before.max(after));
        let needed = match mode {
            _ if widest <= 0 => 0,
            PadMode::Constant(_) => 0,
            PadMode::Reflect => widest as usize + 1,
            PadMode::Edge | PadMode::Wrap => 1,
        };
        ensure!(
            kept >= needed,
            Shape,
            "pads {pads:?} keep {kept} elements of axis {index} of shape {shape:?}, but the mode needs {needed}"
        );
        if kept < shape[index] {
            input = input.narrow(index, start..start + kept)?;
        }
        axes[index] = PaddedAxis { index, before: before.max(0) as usize, kept };
    }
    match mode {
        _ if wanted.elements() == 0 => Ok(()),
        PadMode::Constant(value) if input.shape().elements() == 0 => {
            copy(cx, value.broadcast_to(&wanted)?, output)
        }
        _ => {
            let axes = &mut axes[..pads.len()];
            axes.sort_unstable_by_key(|axis| Reverse(output.strides()[axis.index].abs()));
            Padder { target: cx.kernel_target(), mode }.pad(Some(cx), axes, input, output)
        }
    }
}

/// Where the cropped input lies along one axis of the output.
#[derive(Clone, Copy, Default)]
struct PaddedAxis {
    index: usize,
    before: usize,
    kept: usize,
}

impl PaddedAxis {
    /// The part of `output` between the borders of `axis`.
    fn middle<'a>(output: AnyMut<'a>, axis: &Self) -> AnyMut<'a> {
        output.part(axis.index, axis.before..axis.before + axis.kept)
    }
}

/// Pads a cropped input that is not empty. Without a context, its methods stay on the calling thread and
/// cannot fail.
struct Padder<'a> {
    target: Target,
    mode: PadMode<AnyRef<'a>>,
}

impl Padder<'_> {
    /// Pads `axes`, which go from the coarsest to the finest. Along the others the two views are alike.
    fn pad(
        &self,
        mut cx: Option<&mut Context>,
        axes: &[PaddedAxis],
        input: AnyRef<'_>,
        mut output: AnyMut<'_>,
    ) -> Result<()> {
        let Some((&axis, finer)) = axes.split_first().filter(|_| input.shape() != output.shape()) else {
            return self.copy(cx, input, output);
        };
        let PaddedAxis { index, kept, .. } = axis;
        if output.shape()[index] == 1 {
            return self.pad(cx, finer, input, output);
        }
        if let PadMode::Constant(value) = self.mode
            && self.fills_first(axes, &output)
        {
            self.copy(cx.as_deref_mut(), value, output.reborrow())?;
            return self.copy(cx, input, axes.iter().fold(output, PaddedAxis::middle));
        }
        let middle = PaddedAxis::middle(output.reborrow(), &axis);
        let (elements, dtype) = (middle.shape().elements(), middle.dtype());
        let slices = (cached_piece_bytes(self.target) / (elements / kept * dtype.size())).max(1);
        let pad_range = |mut cx: Option<&mut Context>, range: Range<usize>| {
            range.clone().step_by(slices).try_for_each(|start| {
                let piece = start..range.end.min(start + slices);
                // SAFETY: `middle` is borrowed exclusively, and the ranges that run at once are disjoint.
                let part: AnyMut<'_> = unsafe { middle.alias() }.part(index, piece.clone());
                self.pad(cx.as_deref_mut(), finer, input.part(index, piece), part)
            })
        };
        let cycles = elements as f32 * Operator::new(Function::Identity).cycles(dtype);
        let workers = workers_for(cycles, cx.as_ref().map_or(1, |cx| cx.threads()));
        let divides_evenly = kept >= 8 * workers || kept.is_multiple_of(workers);
        match cx.as_deref_mut() {
            cx if input.shape() == middle.shape() => self.copy(cx, input, middle)?,
            Some(cx) if workers > 1 && divides_evenly => {
                cx.for_each_range(workers, kept, 0, |range, _| {
                    pad_range(None, range).expect("only threads can be refused");
                })?
            }
            cx => pad_range(cx, 0..kept)?,
        }
        self.extend(cx, axis, output)
    }

    /// Whether borders lie so close together in a cached `output` that filling all of it is faster.
    fn fills_first(&self, axes: &[PaddedAxis], output: &AnyMut<'_>) -> bool {
        let finest = axes.iter().rposition(|axis| axis.kept < output.shape()[axis.index]).unwrap_or(0);
        let run: usize = axes[finest..].iter().map(|axis| axis.kept).product();
        let bytes = output.dtype().size();
        run * bytes <= FILLED_OVER_BYTES
            && output.shape().elements() * bytes <= cached_piece_bytes(self.target)
    }

    /// Writes both borders of `axis`, given all that lies between them.
    fn extend(&self, mut cx: Option<&mut Context>, axis: PaddedAxis, output: AnyMut<'_>) -> Result<()> {
        let PaddedAxis { index, before, kept } = axis;
        let (len, mut done) = (output.shape()[index], before..before + kept);
        while done.len() < len {
            // Wrapping copies all the whole periods so far, so that it doubles them.
            let longest = if let PadMode::Wrap = self.mode { done.len() / kept * kept } else { len };
            let is_after = done.end < len;
            let border = match is_after {
                true => done.end..len.min(done.end + longest),
                false => done.start.saturating_sub(longest)..done.start,
            };
            let (end, view) = (if is_after { done.end - 1 } else { done.start }, output.view());
            let source = match self.mode {
                PadMode::Constant(value) => value,
                PadMode::Reflect => view.stepped(index, 2 * end - border.start, border.len(), -1),
                PadMode::Edge => view.part(index, end..end + 1),
                PadMode::Wrap if is_after => view.stepped(index, border.start - longest, border.len(), 1),
                PadMode::Wrap => view.stepped(index, border.start + longest, border.len(), 1),
            };
            done = done.start.min(border.start)..done.end.max(border.end);
            // SAFETY: `output` is borrowed exclusively, and the source lies outside the border.
            let border: AnyMut<'_> = unsafe { output.alias() }.part(index, border);
            self.copy(cx.as_deref_mut(), source, border)?;
        }
        Ok(())
    }

    /// Copies an `input` that broadcasts to `output`.
    fn copy(&self, cx: Option<&mut Context>, input: AnyRef<'_>, output: AnyMut<'_>) -> Result<()> {
        match cx {
            Some(cx) if cx.threads() > 1 => return copy(cx, input.broadcast_to(output.shape())?, output),
            _ => copy_alone(self.target, input, output),
        }
        Ok(())
    }
}
