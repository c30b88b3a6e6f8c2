//! Copying planes to padded rows of f32, in which every tap of a window is one plain load.
//!
//! With a stride, a row is dealt out into that many phases, so that neighbouring outputs still read
//! neighbouring elements. The padding after one row also serves as the padding before the next.

use std::marker::PhantomData;

use pulp::{Simd, WithSimd};

use super::problem::SlidingProblem;
use super::sweep::{Direction, Steps, Sweep};
use crate::base::{Arrangement, Axis, Clamp, DType, Float, Image, ImageMut, Window, with_float};
use crate::simd::{F32s, Kernel};

/// Where the rows of some planes lie in scratch. Lengths are in elements.
#[derive(Clone, Copy, Debug)]
pub(super) struct PaddedPlanes {
    arrangement: Arrangement,
    lanes: usize,
    /// The padding before the first row.
    lead: usize,
    /// One phase of one row, with its padding.
    pitch: usize,
    phases: usize,
    height: usize,
    count: usize,
}

impl PaddedPlanes {
    /// For `size` of input, on which `axis` has `outputs` windows along a row.
    pub fn new(arrangement: Arrangement, lanes: usize, size: [usize; 3], axis: Axis, outputs: usize) -> Self {
        let ([height, width, channels], unit) = (size, arrangement.unit());
        let before = (-axis.start).max(0).unsigned_abs().div_ceil(axis.stride);
        let reached = (axis.start + axis.span(outputs) as isize).max(0).unsigned_abs();
        let pixels = (width.div_ceil(axis.stride) + before).max(reached.div_ceil(axis.stride));
        let [lead, pitch] = [before, pixels].map(|pixels| (pixels * unit).next_multiple_of(lanes));
        Self { arrangement, lanes, lead, pitch, phases: axis.stride, height, count: channels / unit }
    }

    /// The most that [`Self::len`] can be for at most `size` of input and `outputs` windows a row,
    /// if no window reaches more than `margin` beyond the input.
    pub fn bound(
        arrangement: Arrangement,
        lanes: usize,
        size: [usize; 3],
        axis: Axis,
        margin: usize,
    ) -> usize {
        let axis = Axis { start: -(margin as isize), size: 1, ..axis };
        Self::new(arrangement, lanes, [size[0], size[1] + margin, size[2]], axis, 1).len()
    }

    /// One more vector follows the rows, for the spare lanes of the last read. Saturates.
    pub fn len(&self) -> usize {
        let rows = [self.height, self.phases, self.pitch].into_iter().fold(self.count, usize::saturating_mul);
        rows.saturating_add(self.lead + self.lanes)
    }

    /// Copies `input`, whose channels are `first..` of the output's once each is repeated.
    pub fn fill(&self, problem: &SlidingProblem, input: Image<'_>, first: usize, memory: &mut [f32]) {
        let memory = &mut memory[..self.len()];
        with_float!(input.dtype(), T => {
            FillPlanes::<T> { planes: *self, problem, input, first, memory, element: PhantomData }.dispatch(problem.target)
        });
    }

    /// Describes the filled `memory` and an output in the same arrangement.
    pub fn sweep<'a>(
        &self,
        memory: &[f32],
        window: &Window,
        output: &mut ImageMut<'_>,
        (origin, clamp): ([usize; 3], Clamp),
        lines: &'a mut [isize],
    ) -> Sweep<'a> {
        let (Self { arrangement, lanes, pitch, phases, .. }, unit) = (*self, self.arrangement.unit());
        assert!(
            output.is(arrangement) && output.channels() == self.count * unit && memory.len() >= self.len()
        );
        let lines = &mut lines[..window.x.size];
        let (mut pixel, mut phase) =
            (window.x.start.div_euclid(phases as isize), window.x.start.rem_euclid(phases as isize) as usize);
        for line in lines.iter_mut() {
            *line = (phase * pitch) as isize + pixel * unit as isize;
            phase += window.x.dilation;
            while phase >= phases {
                (pixel, phase) = (pixel + 1, phase - phases);
            }
        }
        let (row_len, to) = (output.width() * unit, output.strides());
        let vectors = row_len.div_ceil(lanes);
        Sweep {
            arrangement,
            origin,
            input: memory.as_ptr().wrapping_add(self.lead).cast(),
            input_type: DType::F32,
            output: output.first_byte(),
            output_type: output.dtype(),
            along: Direction {
                axis: window.y,
                inputs: self.height,
                outputs: output.height(),
                steps: Steps { input: (phases * pitch) as isize, output: to.row },
            },
            across: Direction {
                axis: Axis { size: lines.len(), ..Axis::POINT },
                inputs: vectors + lines.len(),
                outputs: vectors,
                steps: Steps { input: lanes as isize, output: lanes as isize },
            },
            lines,
            problems: self.count,
            problem_steps: Steps {
                input: (self.height * phases * pitch) as isize,
                output: if unit == 4 { to.quad } else { to.lane },
            },
            overlap: 0,
            width: lanes,
            last_width: row_len - (vectors - 1) * lanes,
            clamp,
        }
    }
}

/// Whether the planes of `image` have adjacent rows' elements, and lie a fixed distance apart.
pub(super) fn has_planes(image: &Image<'_>, arrangement: Arrangement) -> bool {
    let strides = image.strides();
    image.is(arrangement)
        && (arrangement == Arrangement::Quads || strides.quad == strides.lane.wrapping_mul(4))
}

struct FillPlanes<'a, T> {
    planes: PaddedPlanes,
    problem: &'a SlidingProblem,
    input: Image<'a>,
    first: usize,
    memory: &'a mut [f32],
    element: PhantomData<T>,
}

impl<T: Float> WithSimd for FillPlanes<'_, T> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self { planes, problem, input, first, memory, .. } = self;
        let (PaddedPlanes { arrangement, pitch, phases, height, .. }, unit) =
            (planes, planes.arrangement.unit());
        assert!(planes.lanes == S::F32_LANES && height == input.height());
        let padding = F32s::splat(simd, problem.padding);
        let (lead, rest) = memory.split_at_mut(planes.lead);
        lead.chunks_exact_mut(S::F32_LANES).for_each(
            #[inline(always)]
            |to| padding.store(to),
        );
        let (len, strides) = (input.width() * unit, input.strides());
        let adjacent = input.is(arrangement);
        assert!(len <= phases * pitch && pitch.is_multiple_of(S::F32_LANES));

        for plane in 0..planes.count {
            let channel = match problem.multiplier {
                1 => plane * unit,
                multiplier => (first % multiplier + plane) / multiplier,
            };
            assert!(channel + unit <= input.channels());
            let to = &mut rest[plane * height * phases * pitch..][..height * phases * pitch];
            let rows = PlaneRows {
                from: input.address::<T>(0, 0, channel),
                stride: strides.row,
                len,
                to: to.as_mut_ptr(),
                pitch,
                height,
                padding,
            };
            // SAFETY: the rows are adjacent elements of `input`, and `to` holds their phases.
            unsafe {
                match (adjacent, phases, unit) {
                    (true, 1, _) => rows.deal::<1, false>(),
                    (true, 2, 1) if const { !S::IS_SCALAR } => rows.deal::<2, false>(),
                    (true, 2, 4) if const { !S::IS_SCALAR } => rows.deal::<2, true>(),
                    (true, 4, 1) if const { !S::IS_SCALAR } => rows.deal::<4, false>(),
                    _ => gather::<T>(&planes, input.select(channel..channel + unit), problem.padding, to),
                }
            }
        }
    }
}

/// The rows of one plane, and their place in scratch.
struct PlaneRows<S: Simd, T> {
    from: *const T,
    stride: isize,
    len: usize,
    to: *mut f32,
    pitch: usize,
    height: usize,
    padding: F32s<S>,
}

impl<S: Simd, T: Float> PlaneRows<S, T> {
    /// Deals the pixels of each row out to its phases.
    ///
    /// # Safety
    /// `height` rows of `len` are readable, `height * PHASES` of `pitch` are writable, and `pitch`
    /// is a multiple of the lane count that holds a phase.
    #[inline(always)]
    unsafe fn deal<const PHASES: usize, const QUADS: bool>(&self) {
        let Self { len, pitch, padding, .. } = *self;
        let (simd, lanes) = (padding.simd, S::F32_LANES);
        debug_assert!(pitch.is_multiple_of(lanes) && len <= PHASES * pitch);
        let whole = len / (PHASES * lanes) * lanes;
        for row in 0..self.height {
            // SAFETY: reads stay below `len`, and writes below `pitch`.
            unsafe {
                let (from, to) =
                    (self.from.offset(row as isize * self.stride), self.to.add(row * PHASES * pitch));
                let mut at = 0;
                while at < whole {
                    let mut vectors = [padding; PHASES];
                    for (i, vector) in vectors.iter_mut().enumerate() {
                        *vector = F32s::read(simd, from.add(PHASES * at + i * lanes));
                    }
                    Self::write_phases::<PHASES, QUADS>(vectors, to.add(at), pitch);
                    at += lanes;
                }
                while at < pitch {
                    let mut vectors = [padding; PHASES];
                    for (i, vector) in vectors.iter_mut().enumerate() {
                        let start = PHASES * at + i * lanes;
                        if start < len {
                            *vector = padding.read_over(from.add(start), lanes.min(len - start));
                        }
                    }
                    Self::write_phases::<PHASES, QUADS>(vectors, to.add(at), pitch);
                    at += lanes;
                }
            }
        }
    }

    /// # Safety
    /// `PHASES` vectors, `pitch` apart, are writable.
    #[inline(always)]
    unsafe fn write_phases<const PHASES: usize, const QUADS: bool>(
        vectors: [F32s<S>; PHASES],
        to: *mut f32,
        pitch: usize,
    ) {
        debug_assert!(pitch >= S::F32_LANES);
        for (phase, vector) in F32s::deal::<PHASES, QUADS>(vectors).into_iter().enumerate() {
            // SAFETY: this is one of the `PHASES` writable vectors.
            unsafe { vector.write(to.add(phase * pitch)) };
        }
    }
}

/// Copies one plane of any strides, an element at a time.
#[inline(never)]
fn gather<T: Float>(planes: &PaddedPlanes, plane: Image<'_>, padding: f32, to: &mut [f32]) {
    to.fill(padding);
    let ([height, width, unit], column) = (plane.size(), plane.strides().column);
    for y in 0..height {
        for lane in 0..unit {
            let from = plane.address::<T>(y, 0, lane);
            for phase in 0..planes.phases {
                let row = &mut to[(y * planes.phases + phase) * planes.pitch..][..planes.pitch];
                for (pixel, x) in (phase..width).step_by(planes.phases).enumerate() {
                    // SAFETY: an element of `plane`.
                    row[pixel * unit + lane] = unsafe { from.offset(x as isize * column).read() }.widen();
                }
            }
        }
    }
}
