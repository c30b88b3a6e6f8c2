//! Copying rows to padded runs of f32, in which every tap of a window is one plain load.
//!
//! A row of a plane, of a quad or of a few interleaved channels is a sequence of pixels of `unit` elements.
//! A run holds pixels that lie a stride apart, so that neighbouring outputs read neighbouring elements.
//! There is a run for each phase of the stride, or for each tap if that takes less room:
//!
//! ```text
//! a b c d e f g h i j k     3 taps, stride 2, dilation 1     a c e g i k | b d f h j
//!                           2 taps, stride 1, dilation 8     a b c | i j k
//! ```
//!
//! The rows of a window that skips most of them are likewise copied tap by tap.

use std::marker::PhantomData;
use std::ops::Range;

use pulp::{Simd, WithSimd};

use super::problem::SlidingProblem;
use super::run_copy::RunCopy;
use super::sweep::{Direction, Steps, Sweep, VectorLanes};
use crate::base::{Activation, Arrangement, Axis, Clamp, DType, Float, Image, ImageMut, Window, with_float};
use crate::elementwise::activate;
use crate::simd::{F32s, Kernel, Target};

/// Where the rows of some planes lie in scratch. Interleaved channels count as one plane.
#[derive(Clone, Copy, Debug)]
pub(super) struct PaddedRows {
    arrangement: Arrangement,
    window: Window,
    lanes: usize,
    unit: usize,
    planes: usize,
    /// The height and width of the output.
    outputs: [usize; 2],
    /// Whether the rows, and the runs of a row, are those of each tap in turn.
    by_tap: [bool; 2],
    height: usize,
    runs: usize,
    run_pixels: usize,
    /// The elements from one run to the next.
    pitch: usize,
}

impl PaddedRows {
    /// For an output of `size`, on an input of `height` that is cropped to it. No length shrinks as
    /// these grow, so the largest piece bounds the others.
    pub fn new(
        arrangement: Arrangement,
        lanes: usize,
        window: Window,
        height: usize,
        size: [usize; 3],
    ) -> Self {
        let (Window { y, x }, [rows, columns, channels]) = (window, size);
        let unit = if arrangement == Arrangement::Interleaved { channels } else { arrangement.unit() };
        let pitch = |pixels: usize| (pixels * unit).next_multiple_of(lanes);
        let (phases, phase_pixels) = (x.stride.min(x.extent()), columns + (x.extent() - 1) / x.stride);
        let by_tap = [
            y.size.saturating_mul(rows) < height,
            x.size.saturating_mul(pitch(columns)) < phases.saturating_mul(pitch(phase_pixels)),
        ];
        let (runs, run_pixels) = if by_tap[1] { (x.size, columns) } else { (phases, phase_pixels) };
        Self {
            arrangement,
            window,
            lanes,
            unit,
            planes: channels / unit,
            outputs: [rows, columns],
            by_tap,
            height: if by_tap[0] { y.size * rows } else { height },
            runs,
            run_pixels,
            pitch: pitch(run_pixels),
        }
    }

    /// The elements of all the runs of a row. Saturates.
    pub fn row_len(&self) -> usize {
        self.runs.saturating_mul(self.pitch)
    }

    /// One more vector follows the rows, for the spare lanes of the last read. Saturates.
    pub fn len(&self) -> usize {
        self.row_len().saturating_mul(self.height).saturating_mul(self.planes).saturating_add(self.lanes)
    }

    /// Copies `input`, whose channels are `first..` of the output's once each is repeated.
    pub fn fill(&self, problem: &SlidingProblem, input: Image<'_>, first: usize, memory: &mut [f32]) {
        let memory = &mut memory[..self.len()];
        let taps = if self.by_tap[0] { self.window.y.size } else { 0 };
        if (0..taps).any(|tap| self.rows_of(tap, input.height()).1.len() < self.outputs[0]) {
            memory.fill(problem.padding);
        }
        with_float!(input.dtype(), T => {
            FillRows::<T> { rows: self, problem, input, first, memory, element: PhantomData }
                .dispatch(problem.target)
        });
    }

    /// Applies `activation` to what [`Self::fill`] has copied from an input of `size`, and not to the padding.
    pub fn activate(&self, target: Target, activation: Activation, size: [usize; 2], memory: &mut [f32]) {
        if activation == Activation::NONE {
            return;
        }
        let mut all =
            ImageMut::dense(memory, [self.planes, self.height, self.row_len()], Arrangement::Interleaved);
        for run in 0..self.runs {
            let (present, start) =
                (self.runs_axis().outputs(run, self.run_pixels, size[1]), run * self.pitch);
            let filled = start + present.start * self.unit..start + present.end * self.unit;
            for tap in 0..if self.by_tap[0] { self.window.y.size } else { 1 } {
                let rows = all.reborrow().crop(0..self.planes, self.rows_of(tap, size[0]).1);
                activate(target, activation, rows.select(filled.clone()));
            }
        }
    }

    /// The window whose taps are the runs of a row.
    #[inline(always)]
    fn runs_axis(&self) -> Axis {
        Axis { dilation: if self.by_tap[1] { self.window.x.dilation } else { 1 }, ..self.window.x }
    }

    /// The first row that `tap` reads of an input of `height`, and where it and the later ones go.
    fn rows_of(&self, tap: usize, height: usize) -> (usize, Range<usize>) {
        if !self.by_tap[0] {
            return (0, 0..self.height);
        }
        let (y, first) = (self.window.y, tap * self.outputs[0]);
        let present = y.outputs(tap, self.outputs[0], height);
        (y.position(present.start, tap) as usize, first + present.start..first + present.end)
    }

    /// Describes the filled `memory`, and an output that [has rows](has_rows).
    pub fn sweep<'a>(
        &self,
        memory: &[f32],
        output: &mut ImageMut<'_>,
        (origin, clamp): ([usize; 3], Clamp),
        lines: &'a mut [isize],
    ) -> Sweep<'a> {
        let Self { window: Window { y, x }, lanes, unit, outputs: [rows, columns], pitch, .. } = *self;
        assert!(has_rows(&output.view(), self.arrangement) && memory.len() >= self.len());
        assert!(output.size() == [rows, columns, self.planes * unit]);
        let (lines, mut run, mut pixel) = (&mut lines[..x.size], 0, 0);
        let (pixels, runs) =
            if self.by_tap[1] { (0, 1) } else { (x.dilation / x.stride, x.dilation % x.stride) };
        for line in lines.iter_mut() {
            *line = (run * pitch + pixel * unit) as isize;
            (run, pixel) = (run + runs, pixel + pixels);
            if !self.by_tap[1] && run >= x.stride {
                (run, pixel) = (run - x.stride, pixel + 1);
            }
        }
        let (vectors, to) = ((columns * unit).div_ceil(lanes), output.strides());
        Sweep {
            lanes: VectorLanes::Row { unit },
            origin,
            parity: None,
            input: memory.as_ptr().cast(),
            input_type: DType::F32,
            output: output.first_byte(),
            output_type: output.dtype(),
            along: Direction {
                axis: if self.by_tap[0] { Axis { size: y.size, dilation: rows, ..Axis::POINT } } else { y },
                inputs: self.height,
                outputs: rows,
                steps: Steps { input: self.row_len() as isize, output: to.row },
            },
            across: Direction {
                axis: Axis { size: lines.len(), ..Axis::POINT },
                inputs: vectors + lines.len(),
                outputs: vectors,
                steps: Steps { input: lanes as isize, output: lanes as isize },
            },
            lines,
            problems: self.planes,
            problem_steps: Steps {
                input: (self.height * self.row_len()) as isize,
                output: if self.arrangement == Arrangement::Quads { to.quad } else { to.lane },
            },
            overlap: 0,
            width: lanes,
            last_width: columns * unit - (vectors - 1) * lanes,
            clamp,
        }
    }
}

/// Whether each row of a plane of `image` has adjacent elements, and the planes lie a fixed distance apart.
pub(super) fn has_rows(image: &Image<'_>, arrangement: Arrangement) -> bool {
    let strides = image.strides();
    image.is(arrangement)
        && match arrangement {
            Arrangement::Interleaved => strides.column == image.channels() as isize || image.width() <= 1,
            Arrangement::Planar => strides.quad == strides.lane.wrapping_mul(4),
            Arrangement::Quads => true,
        }
}

struct FillRows<'a, T> {
    rows: &'a PaddedRows,
    problem: &'a SlidingProblem,
    input: Image<'a>,
    first: usize,
    memory: &'a mut [f32],
    element: PhantomData<T>,
}

impl<T: Float> WithSimd for FillRows<'_, T> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self { rows, problem: &SlidingProblem { multiplier, padding, .. }, input, first, memory, .. } =
            self;
        let PaddedRows { window: Window { y, x }, lanes, unit, by_tap, height, pitch, .. } = *rows;
        assert!(lanes == S::F32_LANES && memory.len() == rows.len() && height <= input.height());
        let (padding, row_len, lanes) = (F32s::splat(simd, padding), rows.row_len(), S::F32_LANES);
        padding.store(&mut memory[rows.len() - lanes..]);
        let repeats = if rows.arrangement == Arrangement::Interleaved { multiplier } else { 1 };
        let copy = RunCopy::new(lanes, input.select(0..unit / repeats), repeats, x.stride);
        let runs = rows.runs_axis();
        let (taps, step) = if by_tap[0] { (y.size, y.stride) } else { (1, 1) };
        let step = input.strides().row.wrapping_mul(step as isize);

        for run in 0..rows.runs {
            let present = runs.outputs(run, rows.run_pixels, input.width());
            let (left, filled) =
                (runs.position(present.start, run), present.start * unit..present.end * unit);
            for tap in 0..taps {
                let (top, places) = rows.rows_of(tap, input.height());
                for plane in 0..rows.planes {
                    let channel = if multiplier == 1 {
                        plane * unit
                    } else {
                        (first % multiplier + plane) / multiplier
                    };
                    assert!(channel + unit / repeats <= input.channels());
                    let (from, runs) = (input.address::<T>(top, left as usize, channel), memory.as_mut_ptr());
                    let runs = places
                        .clone()
                        .map(|row| runs.wrapping_add((plane * height + row) * row_len + run * pitch));
                    // SAFETY: these runs lie in the memory and are of whole vectors, and the input has the
                    // present pixels of their rows.
                    unsafe {
                        let before = filled.start.div_ceil(lanes);
                        for vector in (0..before).chain(before.max(filled.end / lanes)..pitch / lanes) {
                            for run in runs.clone() {
                                padding.write(run.add(vector * lanes));
                            }
                        }
                        if !present.is_empty() {
                            let rows = (0..).zip(runs).map(|(row, run)| {
                                (from.wrapping_offset(step.wrapping_mul(row)), run.add(filled.start))
                            });
                            copy.run(simd, rows, present.len());
                        }
                    }
                }
            }
        }
    }
}
