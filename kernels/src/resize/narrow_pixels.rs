//! Resampling across rows whose pixels are narrower than a vector: planes, quads and photos.
//!
//! A row is cut into groups of neighbouring elements whose first taps lie within one window of one or
//! two vectors. A permute then puts each tap into its output's lane. The next tap of every output is one
//! pixel further on, so the same permute serves it from a window that has moved by a pixel:
//!
//! ```text
//! window      a b c d . . . .      b c d e . . . .
//! permuted    a a b b c c d d      b b c c d d e e
//! result      that * weights[0]  + that * weights[1]
//! ```
//!
//! Two taps, as in linear interpolation, are both picked from the first window.
//!
//! The more a row shrinks, the fewer lanes a group fills. Its store spills into the next group, which
//! overwrites it. Several rows share each group's indices and weights.

use std::marker::PhantomData;
use std::ops::Range;

use pulp::{Simd, WithSimd};

use super::fold::{Fold, Pass, fold, write};
use super::table::Taps;
use crate::base::tuning::resize::ROWS_AHEAD;
use crate::base::{Float, Grid, MAX_LANES, Scratch};
use crate::simd::{F32s, Kernel, Target, Vector, prefetch};

/// The rows that are resampled together.
pub(super) const ROWS: usize = 4;

/// The taps of a piece's columns, spread out to the elements of a row.
pub(super) struct Groups<'a> {
    target: Target,
    /// The elements in a pixel.
    unit: usize,
    taps: usize,
    held: Range<usize>,
    /// The elements in a row of inputs, and in one of outputs.
    lens: [usize; 2],
    /// The vectors in a window.
    vectors: usize,
    count: usize,
    /// Where each group starts in a row of outputs, and where its window starts in a row of inputs.
    starts: &'a mut [[usize; 2]],
    /// For each element, the place of its first tap in its window.
    indices: &'a mut [u32],
    /// For each tap, the weight of each element. Zero beyond an element's last tap.
    weights: &'a mut [f32],
}

impl<'a> Groups<'a> {
    /// The scratch for rows of `len` outputs. Saturates.
    pub fn bytes(len: usize, taps: usize) -> usize {
        let weights = Scratch::bytes_for::<f32>(len.saturating_mul(taps).saturating_add(MAX_LANES));
        weights.saturating_add(
            Scratch::bytes_for::<[usize; 2]>(len) + Scratch::bytes_for::<u32>(len + MAX_LANES),
        )
    }

    pub fn new(target: Target, unit: usize, len: usize, taps: usize, scratch: &mut Scratch<'a>) -> Self {
        let (starts, indices) = (scratch.take(len), scratch.take(len + MAX_LANES));
        let weights = scratch.take(len * taps + MAX_LANES);
        Self { target, unit, taps, held: 0..0, lens: [0; 2], vectors: 1, count: 0, starts, indices, weights }
    }

    /// Takes on the taps of `columns`, unless it has them.
    pub fn hold(&mut self, columns: &Taps<'_>) {
        if self.held == columns.like() {
            return;
        }
        self.held = columns.like();
        self.lens = [columns.inputs().len() * self.unit, self.held.len() * self.unit];
        let (lanes, [inputs, len]) = (self.target.lanes(), self.lens);
        // A second vector costs a second load, so it must save a good part of the groups.
        let fewest = len.div_ceil(lanes);
        self.cut(columns, if inputs <= lanes.max(len + len / 4) { 1 } else { 2 });
        if self.vectors == 1 && self.count > fewest + fewest / 3 {
            self.cut(columns, 2);
        }
        self.indices[len..][..MAX_LANES].fill(0);
        let weights = &mut self.weights[..len * self.taps + MAX_LANES];
        weights.fill(0.0);
        for (x, (_, taps)) in columns.iter().enumerate() {
            for (tap, &weight) in taps.iter().enumerate() {
                for channel in 0..self.unit {
                    weights[tap * len + x * self.unit + channel] = weight;
                }
            }
        }
    }

    /// Whether a window also holds the second taps, which are the last.
    #[inline(always)]
    fn shares_windows(&self) -> bool {
        self.taps == 2 && self.unit < self.target.lanes()
    }

    /// Makes each group as long as windows of so many `vectors` allow.
    fn cut(&mut self, columns: &Taps<'_>, vectors: usize) {
        let (lanes, unit, len) = (self.target.lanes(), self.unit, self.lens[1]);
        let room = vectors * lanes - if self.shares_windows() { unit } else { 0 };
        let (mut start, mut x, mut channel) = (0, 0, 0);
        (self.vectors, self.count) = (vectors, 0);
        while start < len {
            let (mut sources, mut filled) = ([0; MAX_LANES], 0);
            let (mut low, mut high) = (usize::MAX, 0);
            while filled < lanes.min(len - start) {
                let source = columns.first(x) * unit + channel;
                if high.max(source) - low.min(source) >= room {
                    break;
                }
                (low, high) = (low.min(source), high.max(source));
                (sources[filled], filled) = (source, filled + 1);
                (x, channel) = if channel + 1 == unit { (x + 1, 0) } else { (x, channel + 1) };
            }
            for (lane, index) in self.indices[start..][..filled].iter_mut().enumerate() {
                *index = (sources[lane] - low) as u32;
            }
            self.starts[self.count] = [start, low];
            (start, self.count) = (start + filled, self.count + 1);
        }
    }
}

/// To run it, `to` is writable for planes of rows of the groups' outputs. `from` is readable for their
/// inputs and shares nothing with `to`. The elements of a row are adjacent in both.
#[derive(Clone, Copy)]
pub(super) struct NarrowPixels<'a> {
    pub from: Grid,
    pub to: Grid,
    /// The planes, and the rows of outputs in each.
    pub size: [usize; 2],
    /// One tap for each row, or none if the rows stay as they are.
    pub rows: Option<&'a Taps<'a>>,
    pub groups: &'a Groups<'a>,
}

impl Pass for NarrowPixels<'_> {
    unsafe fn run_as<F: Fold>(self) {
        /// Declared here, so that nothing else can make one.
        struct Checked<'a, F, const VECTORS: usize>(&'a NarrowPixels<'a>, PhantomData<F>);

        impl<F: Fold, const VECTORS: usize> WithSimd for Checked<'_, F, VECTORS> {
            type Output = ();

            #[inline(always)]
            fn with_simd<S: Simd>(self, simd: S) {
                // SAFETY: the caller of `run_as` vouches for the grids.
                unsafe { resample::<F, S, VECTORS>(simd, *self.0) }
            }
        }
        debug_assert!(self.from.strides[2] == 1 && self.to.strides[2] == 1);
        match self.groups.vectors {
            1 => Checked::<F, 1>(&self, PhantomData).dispatch(self.groups.target),
            _ => Checked::<F, 2>(&self, PhantomData).dispatch(self.groups.target),
        }
    }
}

/// # Safety
/// That of [`NarrowPixels`].
#[inline(always)]
unsafe fn resample<F: Fold, S: Simd, const VECTORS: usize>(simd: S, pass: NarrowPixels<'_>) {
    let NarrowPixels { from, to, size: [planes, height], rows, groups } = pass;
    let row = |grid: Grid, plane: usize, y: usize| {
        let offset = plane as isize * grid.strides[0] + y as isize * grid.strides[1];
        grid.first.cast::<F::Element>().wrapping_offset(offset)
    };
    let shares_windows = groups.shares_windows();
    let (mut plane, mut y) = (0, 0);
    let (mut source, mut sink) = (row(from, 0, 0), row(to, 0, 0));
    while plane < planes {
        let (mut sources, mut sinks) = ([source; ROWS], [sink; ROWS]);
        // The last row is repeated to fill the last turn.
        for i in 0..ROWS {
            if plane < planes {
                (source, sink) = (row(from, plane, rows.map_or(y, |rows| rows.first(y))), row(to, plane, y));
                (plane, y) = if y + 1 == height { (plane + 1, 0) } else { (plane, y + 1) };
            }
            (sources[i], sinks[i]) = (source, sink);
        }
        // SAFETY: these are rows of the grids.
        unsafe {
            if const { F::SUMS && !S::IS_SCALAR } && shares_windows {
                resample_rows::<F, S, VECTORS, true>(simd, groups, sources, sinks);
            } else {
                resample_rows::<F, S, VECTORS, false>(simd, groups, sources, sinks);
            }
        }
    }
}

/// # Safety
/// `sources` are readable rows of the groups' inputs, and `sinks` are writable rows of their outputs.
/// With `SHARES`, the groups share their windows.
#[inline(always)]
unsafe fn resample_rows<F: Fold, S: Simd, const VECTORS: usize, const SHARES: bool>(
    simd: S,
    groups: &Groups<'_>,
    sources: [*mut F::Element; ROWS],
    sinks: [*mut F::Element; ROWS],
) {
    let (unit, [inputs, len], taps) = (groups.unit, groups.lens, if SHARES { 2 } else { groups.taps });
    let (all_indices, all_weights) = (groups.indices.as_ptr(), groups.weights.as_ptr());
    for &[start, window] in &groups.starts[..groups.count] {
        // SAFETY: a group starts within the row, and the indices have a vector to spare after it.
        let indices = unsafe { all_indices.add(start).cast::<[u32; MAX_LANES]>().read() };
        // SAFETY: a window starts within the row.
        let first = unsafe { Windows::<S, VECTORS>::read(simd, sources, window, inputs) };
        let results = fold::<F, S, ROWS>(
            taps,
            #[inline(always)]
            |tap| {
                // SAFETY: the weights have a vector to spare too.
                let weights = unsafe { F32s::read(simd, all_weights.add(tap * len + start)) };
                let mut values = if tap == 0 {
                    return (weights, first.pick(&indices));
                } else if SHARES {
                    let mut second = indices;
                    for index in &mut second {
                        *index += unit as u32;
                    }
                    first.pick(&second)
                } else {
                    // A tap beyond the row has a weight of zero, so any window will do.
                    let at = (window + tap * unit).min(inputs - 1);
                    // SAFETY: that is within the row.
                    unsafe { Windows::<S, VECTORS>::read(simd, sources, at, inputs) }.pick(&indices)
                };
                for value in &mut values {
                    *value = F32s::select(weights.equal(0.0), F32s::splat(simd, F::NEUTRAL), *value);
                }
                (weights, values)
            },
        );
        for i in 0..ROWS {
            if const { !S::IS_SCALAR } {
                prefetch(sinks[i].wrapping_add(start).wrapping_byte_add(ROWS_AHEAD));
            }
            // SAFETY: so many elements are left in the row.
            unsafe { write(results[i], sinks[i].add(start), len - start) };
        }
    }
}

/// A window of each row.
struct Windows<S: Simd, const VECTORS: usize>([[F32s<S>; VECTORS]; ROWS]);

impl<S: Simd, const VECTORS: usize> Windows<S, VECTORS> {
    /// Reads from `at` on. Lanes beyond the rows are zero.
    ///
    /// # Safety
    /// The rows are readable for `len` elements, and `at` is below that.
    #[inline(always)]
    unsafe fn read<T: Float>(simd: S, rows: [*mut T; ROWS], at: usize, len: usize) -> Self {
        let (lanes, mut windows) = (S::F32_LANES, [[F32s::zero(simd); VECTORS]; ROWS]);
        let is_whole = at + VECTORS * lanes <= len;
        // SAFETY: each vector starts within its row, and is cut short unless it also ends there.
        unsafe {
            if is_whole {
                for i in 0..ROWS * VECTORS {
                    windows[i / VECTORS][i % VECTORS] =
                        F32s::read(simd, rows[i / VECTORS].add(at + i % VECTORS * lanes));
                }
            } else {
                for i in 0..ROWS * VECTORS {
                    let at = at + i % VECTORS * lanes;
                    if at < len {
                        let from = rows[i / VECTORS].add(at);
                        windows[i / VECTORS][i % VECTORS] =
                            F32s::read_partial(simd, from, lanes.min(len - at));
                    }
                }
            }
        }
        Self(windows)
    }

    #[inline(always)]
    fn pick(&self, indices: &[u32; MAX_LANES]) -> [F32s<S>; ROWS] {
        let mut values = [self.0[0][0]; ROWS];
        for (i, value) in values.iter_mut().enumerate() {
            let [low, high] = [self.0[i][0], self.0[i][VECTORS - 1]];
            *value = if const { VECTORS == 1 } { low.pick(indices) } else { low.pick_with(high, indices) };
        }
        values
    }
}
