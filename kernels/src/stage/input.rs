//! Copying what a piece reads to scratch.
//!
//! Windows with a large dilation or stride read little of what they span. Along such an axis the copy
//! holds each tap's inputs in turn, so that time and scratch follow the taps:
//!
//! ```text
//! input   a b c . . . . . . . . d e f      two taps at dilation 11, three outputs
//! copy    a b c d e f                      two taps at dilation 3
//! ```

use std::ops::Range;

use crate::base::{Activation, Arrangement, Axis, Image, ImageMut, Scratch, Window};
use crate::elementwise::copy_activated;
use crate::simd::Target;

/// Copies `input` to dense `f32` in `arrangement`, which it takes from `scratch`, and activates it.
pub(crate) fn stage_input<'a>(
    target: Target,
    input: Image<'_>,
    (arrangement, activation): (Arrangement, Activation),
    scratch: &mut Scratch<'a>,
) -> Image<'a> {
    let memory = scratch.take::<f32>(ImageMut::dense_len(input.size(), arrangement));
    let mut staged = ImageMut::dense(memory, input.size(), arrangement);
    copy_activated(target, activation, input, staged.reborrow());
    staged.into_shared()
}

/// The length from which an input is copied tap by tap, down the rows and along them. Picking out
/// columns costs more than copying a few too many.
fn sparse_from(window: &Window, outputs: [usize; 2]) -> [usize; 2] {
    [window.y.size.saturating_mul(outputs[0]), window.x.size.saturating_mul(outputs[1]).saturating_mul(4)]
}

/// The greatest height and width that [`stage_taps`] makes of an `input` of that height and width, for
/// at most `outputs`.
pub(crate) fn staged_taps_size(window: &Window, input: [usize; 2], outputs: [usize; 2]) -> [usize; 2] {
    let (spans, limits) =
        ([window.y.span(outputs[0]), window.x.span(outputs[1])], sparse_from(window, outputs));
    [0, 1].map(|axis| spans[axis].min(input[axis]).min(limits[axis]))
}

/// [`stage_input`] for the height and width `outputs` of `window`, on an input that is cropped to them.
/// Gives the window as it lies on the copy, where a tap of padding may have become the value `padding`.
pub(crate) fn stage_taps<'a>(
    target: Target,
    (input, window): (Image<'_>, Window),
    outputs: [usize; 2],
    (arrangement, activation, padding): (Arrangement, Activation, f32),
    scratch: &mut Scratch<'a>,
) -> (Image<'a>, Window) {
    let limits = sparse_from(&window, outputs);
    let y = CopiedAxis {
        axis: window.y,
        inputs: input.height(),
        outputs: outputs[0],
        by_tap: input.height() > limits[0],
    };
    let x = CopiedAxis {
        axis: window.x,
        inputs: input.width(),
        outputs: outputs[1],
        by_tap: input.width() > limits[1],
    };
    if !y.by_tap && !x.by_tap {
        return (stage_input(target, input, (arrangement, activation), scratch), window);
    }
    let size = [y.len(), x.len(), input.channels()];
    let memory = scratch.take::<f32>(ImageMut::dense_len(size, arrangement));
    if y.holds_padding() || x.holds_padding() {
        memory.fill(padding);
    }
    let mut staged = ImageMut::dense(memory, size, arrangement);
    for (top, rows) in y.runs() {
        for (left, columns) in x.runs() {
            let from = input.lattice([top, left], [y.step(), x.step()]).crop(0..rows.len(), 0..columns.len());
            copy_activated(target, activation, from, staged.reborrow().crop(rows.clone(), columns));
        }
    }
    (staged.into_shared(), Window { y: y.on_copy(), x: x.on_copy() })
}

#[derive(Clone, Copy)]
struct CopiedAxis {
    axis: Axis,
    inputs: usize,
    outputs: usize,
    by_tap: bool,
}

impl CopiedAxis {
    fn len(self) -> usize {
        if self.by_tap { self.axis.size * self.outputs } else { self.inputs }
    }

    /// The distance in the input between neighbours in the copy.
    fn step(self) -> usize {
        if self.by_tap { self.axis.stride } else { 1 }
    }

    fn on_copy(self) -> Axis {
        if self.by_tap {
            Axis { stride: 1, dilation: self.outputs, start: 0, ..self.axis }
        } else {
            self.axis
        }
    }

    fn holds_padding(self) -> bool {
        self.by_tap && self.axis.interior(self.outputs, self.inputs).len() < self.outputs
    }

    /// Each run's first input, and its place in the copy.
    fn runs(self) -> impl Iterator<Item = (usize, Range<usize>)> {
        let run = move |tap: usize| {
            let (present, first) = (self.axis.outputs(tap, self.outputs, self.inputs), tap * self.outputs);
            (self.axis.position(present.start, tap) as usize, first + present.start..first + present.end)
        };
        let (taps, whole) = if self.by_tap { (0..self.axis.size, 0..0) } else { (0..0, 0..self.inputs) };
        taps.map(run).chain([(0, whole)]).filter(|(_, places)| !places.is_empty())
    }
}
