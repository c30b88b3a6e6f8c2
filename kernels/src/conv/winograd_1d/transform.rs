//! The transforms of a block of tiles, a vector of channels at a time.
#![allow(clippy::needless_range_loop, reason = "plain counted loops are sure to unroll")]

use std::ops::Range;

use pulp::{Simd, WithSimd};

use super::points::{backward, forward};
use crate::base::{Addend, Arrangement, Axis, Clamp, Image, ImageMut, MAX_LANES, Scratch};
use crate::conv::tiling::{TILE, Tiling};
use crate::simd::{F32s, Kernel, Target};
use crate::stage::Sink;

/// The tiles of a row that a block holds: the same `phases` of each of some `groups`.
#[derive(Clone, Debug)]
pub(super) struct TileColumns {
    pub tiling: Tiling,
    pub groups: Range<usize>,
    pub phases: Range<usize>,
}

impl TileColumns {
    /// The first output of each tile, and of those in the groups that follow.
    #[inline(always)]
    fn starts(&self) -> impl Iterator<Item = usize> {
        let (Range { start, end }, group) = (self.phases.clone(), self.tiling.group());
        let next = move |&(base, phase): &(usize, usize)| {
            Some(if phase + 1 < end { (base, phase + 1) } else { (base + group, start) })
        };
        std::iter::successors(Some((self.groups.start * group, start)), next)
            .map(|(base, phase)| base + phase)
    }

    /// The number of tiles that have an output.
    pub fn count(&self) -> usize {
        let last = (self.groups.end - 1) * self.tiling.group() + self.phases.start;
        (self.groups.len() - 1) * self.phases.len()
            + self.tiling.len.saturating_sub(last).min(self.phases.len())
    }
}

/// An interleaved image for each point, with a pixel for each tile and whole vectors of channels.
pub(super) struct PointImages<'a> {
    memory: &'a mut [f32],
    points: usize,
    size: [usize; 3],
}

impl<'a> PointImages<'a> {
    /// The distance between pixels and between points. The second is an odd number of cache lines, so
    /// that a tile's points fall into different sets.
    fn pitches([height, width, channels]: [usize; 3]) -> [usize; 2] {
        let lines = channels.div_ceil(MAX_LANES);
        [lines, lines.saturating_mul(height).saturating_mul(width) | 1]
            .map(|lines| lines.saturating_mul(MAX_LANES))
    }

    /// The scratch for images of at most `size`. Saturates.
    pub fn scratch_bytes(points: usize, size: [usize; 3]) -> usize {
        Scratch::bytes_for::<f32>(Self::pitches(size)[1].saturating_mul(points))
    }

    pub fn new(scratch: &mut Scratch<'a>, points: usize, size: [usize; 3]) -> Self {
        Self { memory: scratch.take(points * Self::pitches(size)[1]), points, size }
    }

    pub fn of(&mut self, point: usize) -> ImageMut<'_> {
        let ([height, width, channels], [pixel, plane]) = (self.size, Self::pitches(self.size));
        ImageMut::dense(&mut self.memory[point * plane..], [height, width, pixel], Arrangement::Interleaved)
            .select(0..channels)
    }

    /// Transforms every row of `input`, on which the transformed taps lie as `axis` says. Panics unless
    /// it is interleaved f32, with the height and the channels of these images.
    pub fn fill(&mut self, target: Target, input: Image<'_>, axis: Axis, columns: &TileColumns) {
        assert!(
            input.is_interleaved_f32() && [input.height(), input.channels()] == [self.size[0], self.size[2]]
        );
        ToPoints { values: self, input, axis, columns }.dispatch(target);
    }

    /// Transforms these sums into the rows of `output`. Panics unless it is interleaved f32 with the height
    /// and the channels of these images, and `bias` has whole vectors for them.
    pub fn finish(
        &self,
        target: Target,
        columns: &TileColumns,
        bias: &[f32],
        (mut output, addend, clamp): (ImageMut<'_>, Addend<Image<'_>>, Clamp),
    ) {
        assert!(
            output.is_interleaved_f32() && output.size() == [self.size[0], columns.tiling.len, self.size[2]]
        );
        let (sink, strides) = (Sink::new(&mut output, addend, clamp), output.strides());
        FromPoints { sums: self, columns, bias, sink, steps: [strides.row, strides.column] }.dispatch(target);
    }
}

/// The arguments of [`PointImages::fill`], checked.
struct ToPoints<'a, 'm> {
    values: &'a mut PointImages<'m>,
    input: Image<'a>,
    axis: Axis,
    columns: &'a TileColumns,
}

impl WithSimd for ToPoints<'_, '_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        match self.values.points {
            5 => self.transform::<S, 5>(simd),
            6 => self.transform::<S, 6>(simd),
            7 => self.transform::<S, 7>(simd),
            8 => self.transform::<S, 8>(simd),
            points => unreachable!("no piece has {points} points"),
        }
    }
}

impl ToPoints<'_, '_> {
    #[inline(always)]
    fn transform<S: Simd, const POINTS: usize>(self, simd: S) {
        let Self { values, input, axis, columns } = self;
        let ([height, tiles, channels], [pixel, plane]) = (values.size, PointImages::pitches(values.size));
        let (mut to, step) = (values.memory.as_mut_ptr(), input.strides().column);
        for y in 0..height {
            let row = input.address::<f32>(y, 0, 0);
            for start in columns.starts().take(tiles) {
                let mut pixels = [None; POINTS];
                for i in 0..POINTS {
                    let x = axis.position(start, i);
                    pixels[i] =
                        ((x as usize) < input.width()).then_some(row.wrapping_offset(x.wrapping_mul(step)));
                }
                let mut channel = 0;
                while channel < channels {
                    let (mut inputs, len) =
                        ([F32s::zero(simd); POINTS], S::F32_LANES.min(channels - channel));
                    for i in 0..POINTS {
                        if let Some(pixel) = pixels[i] {
                            // SAFETY: a pixel of the interleaved input has these channels.
                            inputs[i] = unsafe { F32s::read_partial(simd, pixel.add(channel), len) };
                        }
                    }
                    let transformed = forward(inputs);
                    for i in 0..POINTS {
                        // SAFETY: each point's image has this pixel, with whole vectors of channels.
                        unsafe { transformed[i].write(to.add(i * plane + channel)) };
                    }
                    channel += S::F32_LANES;
                }
                to = to.wrapping_add(pixel);
            }
        }
    }
}

/// The arguments of [`PointImages::finish`], checked.
struct FromPoints<'a> {
    sums: &'a PointImages<'a>,
    columns: &'a TileColumns,
    bias: &'a [f32],
    sink: Sink,
    /// Between the output's rows and between its columns.
    steps: [isize; 2],
}

impl WithSimd for FromPoints<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        match self.sums.points {
            5 => self.transform::<S, 5>(simd),
            6 => self.transform::<S, 6>(simd),
            7 => self.transform::<S, 7>(simd),
            8 => self.transform::<S, 8>(simd),
            points => unreachable!("no piece has {points} points"),
        }
    }
}

impl FromPoints<'_> {
    #[inline(always)]
    fn transform<S: Simd, const POINTS: usize>(self, simd: S) {
        let Self { sums, columns, bias, sink, steps } = self;
        let ([height, tiles, channels], [pixel, plane]) = (sums.size, PointImages::pitches(sums.size));
        let (mut from, gap) = (sums.memory.as_ptr(), steps[1].wrapping_mul(columns.tiling.dilation as isize));
        for y in 0..height {
            for start in columns.starts().take(tiles) {
                let count = columns.tiling.outputs(start);
                let first = (y as isize * steps[0]).wrapping_add((start as isize).wrapping_mul(steps[1]));
                let mut channel = 0;
                while channel < channels {
                    let mut values = [F32s::zero(simd); POINTS];
                    for i in 0..POINTS {
                        // SAFETY: each point's image has this pixel, with whole vectors of channels.
                        values[i] = unsafe { F32s::read(simd, from.add(i * plane + channel)) };
                    }
                    let outputs = backward(values, F32s::load(simd, &bias[channel..]));
                    let len = S::F32_LANES.min(channels - channel);
                    for i in 0..TILE {
                        if i < count {
                            // SAFETY: the interleaved output has this pixel and these channels.
                            unsafe { sink.put(first + i as isize * gap + channel as isize, outputs[i], len) };
                        }
                    }
                    channel += S::F32_LANES;
                }
                from = from.wrapping_add(pixel);
            }
        }
    }
}
