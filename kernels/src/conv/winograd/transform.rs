//! The transforms of input patches and of their sums, a vector of channels at a time.
#![allow(clippy::needless_range_loop, reason = "plain counted loops are sure to unroll")]

use std::f32::consts::{FRAC_1_SQRT_2, SQRT_2};

use pulp::{Simd, WithSimd};

use super::{POINTS, SIDE};
use crate::conv::Sink;
use crate::simd::{F32s, MAX_LANES};
use crate::{Image, ImageStrides, Scratch, Window};

/// Consecutive patches, counted row by row over an output of `size`.
#[derive(Clone, Copy)]
pub(super) struct Patches {
    pub first: usize,
    pub count: usize,
    pub size: [usize; 2],
}

impl Patches {
    /// The first output row and column of each.
    #[inline(always)]
    fn corners(self) -> impl Iterator<Item = [usize; 2]> {
        let across = self.size[1].div_ceil(SIDE);
        let first = [self.first / across * SIDE, self.first % across * SIDE];
        let next = move |&[y, x]: &[usize; 2]| {
            Some(if x + SIDE < self.size[1] { [y, x + SIDE] } else { [y + SIDE, 0] })
        };
        std::iter::successors(Some(first), next).take(self.count)
    }
}

/// Scratch for a block's transformed values, as `[point][channel / run][patch][channel % run]`.
#[derive(Clone, Copy)]
pub(super) struct Spectrum {
    first: *mut f32,
    /// The distance between points: an odd number of cache lines, so that they share no cache set.
    pub plane: usize,
    /// The distance between patches.
    run: usize,
    /// The distance between a patch's runs.
    pub stride: usize,
}

impl Spectrum {
    /// Enough elements for any run that divides `channels` or a cache line.
    pub fn len(patches: usize, channels: usize) -> usize {
        POINTS * ((patches * channels.div_ceil(MAX_LANES)) | 1) * MAX_LANES
    }

    #[inline(always)]
    pub fn new(scratch: &mut Scratch<'_>, patches: usize, channels: usize, run: usize) -> Self {
        let memory = scratch.take::<f32>(Self::len(patches, channels));
        Self { first: memory.as_mut_ptr(), plane: memory.len() / POINTS, run, stride: patches * run }
    }

    #[inline(always)]
    pub fn point(&self, point: usize) -> *mut f32 {
        self.first.wrapping_add(point * self.plane)
    }

    /// The offset of a channel of the first patch, where a run is a cache line.
    #[inline(always)]
    pub fn channel(&self, channel: usize) -> usize {
        channel / MAX_LANES * self.stride + channel % MAX_LANES
    }
}

/// Six inputs at the six points.
#[inline(always)]
fn forward<S: Simd>([d0, d1, d2, d3, d4, d5]: [F32s<S>; 6]) -> [F32s<S>; 6] {
    let (even_far, odd_far) = (d2.mul_add(-0.5, d4), d1.mul_add(-0.5, d3));
    let (even_near, odd_near) = (d2.mul_add(-2.0, d4), d1.mul_add(-2.0, d3));
    [
        d2.mul_add(-2.5, d4) + d0,
        odd_far.mul_add(SQRT_2, even_far),
        odd_far.mul_add(-SQRT_2, even_far),
        d3.mul_add(-2.5, d1) + d5,
        odd_near.mul_add(FRAC_1_SQRT_2, even_near),
        odd_near.mul_add(-FRAC_1_SQRT_2, even_near),
    ]
}

/// Four outputs from the sums at the six points.
#[inline(always)]
fn backward<S: Simd>([zero, far, minus_far, infinity, near, minus_near]: [F32s<S>; 6]) -> [F32s<S>; SIDE] {
    let (even_far, odd_far) = (far + minus_far, far - minus_far);
    let (even_near, odd_near) = (near + minus_near, near - minus_near);
    [
        even_far.mul_add(-0.5, even_near) + zero,
        (odd_near - odd_far) * FRAC_1_SQRT_2,
        even_near.mul_add(0.5, -even_far),
        odd_near.mul_add(0.25, -odd_far).mul_add(SQRT_2, infinity),
    ]
}

/// Fills `values`, which has room for the patches and the channels of the interleaved f32 `input`.
pub(super) struct TransformInput<'a> {
    pub input: Image<'a>,
    pub window: Window,
    pub patches: Patches,
    /// Patches of zeros follow, up to this number.
    pub padded: usize,
    /// One for each channel.
    pub zeros: &'a [f32],
    pub values: Spectrum,
}

impl WithSimd for TransformInput<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self { input, window, patches, padded, zeros, values } = self;
        let ([height, width, channels], strides) = (input.size(), input.strides());
        let origin = input.address::<f32>(0, 0, 0);
        let mut corners = patches.corners();
        for patch in 0..padded.max(patches.count) {
            let mut pixels = [[zeros[..channels].as_ptr(); 6]; 6];
            if let Some([y, x]) = corners.next() {
                for i in 0..6 {
                    for j in 0..6 {
                        let [y, x] = [window.y.start + (y + i) as isize, window.x.start + (x + j) as isize];
                        if (y as usize) < height && (x as usize) < width {
                            pixels[i][j] = origin.wrapping_offset(y * strides.row + x * strides.column);
                        }
                    }
                }
            }
            let to =
                |channel: usize| values.point(0).wrapping_add(values.channel(channel) + patch * MAX_LANES);
            let whole = channels / S::F32_LANES * S::F32_LANES;
            // SAFETY: each pointer leads to a pixel's channels, and a run holds whole vectors.
            unsafe {
                for channel in (0..whole).step_by(S::F32_LANES) {
                    transform_patch(simd, &pixels, channel, None, to(channel), values.plane);
                }
                if whole < channels {
                    transform_patch(simd, &pixels, whole, Some(channels - whole), to(whole), values.plane);
                }
            }
        }
    }
}

/// # Safety
/// Each pixel holds a vector, or `partial` elements, from `channel` on. `to` takes 36 vectors, `plane` apart.
#[inline(always)]
unsafe fn transform_patch<S: Simd>(
    simd: S,
    pixels: &[[*const f32; 6]; 6],
    channel: usize,
    partial: Option<usize>,
    mut to: *mut f32,
    plane: usize,
) {
    let mut rows = [[F32s::zero(simd); 6]; 6];
    // SAFETY: the caller's promise.
    unsafe {
        for j in 0..6 {
            let mut column = [F32s::zero(simd); 6];
            for i in 0..6 {
                column[i] = match partial {
                    None => F32s::read(simd, pixels[i][j].add(channel)),
                    Some(len) => F32s::read_partial(simd, pixels[i][j].add(channel), len),
                };
            }
            let column = forward(column);
            for i in 0..6 {
                rows[i][j] = column[i];
            }
        }
        for row in rows {
            for value in forward(row) {
                value.write(to);
                to = to.wrapping_add(plane);
            }
        }
    }
}

/// Finishes `channels` channels of the patches, which `sums` holds in one run, into an interleaved
/// output that has those channels and `strides`.
pub(super) struct TransformOutput<'a> {
    pub sums: Spectrum,
    /// Padded to whole vectors.
    pub bias: &'a [f32],
    pub channels: usize,
    pub patches: Patches,
    pub sink: Sink,
    pub strides: ImageStrides,
}

impl WithSimd for TransformOutput<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self { sums, bias, channels, patches, sink, strides } = self;
        for (patch, [y, x]) in patches.corners().enumerate() {
            let [height, width] = [patches.size[0] - y, patches.size[1] - x];
            for channel in (0..channels).step_by(S::F32_LANES) {
                let mut from = sums.point(0).wrapping_add(patch * sums.run + channel);
                let mut columns = [[F32s::zero(simd); 6]; SIDE];
                for i in 0..6 {
                    let mut row = [F32s::zero(simd); 6];
                    for j in 0..6 {
                        // SAFETY: a run holds whole vectors.
                        row[j] = unsafe { F32s::read(simd, from) };
                        from = from.wrapping_add(sums.plane);
                    }
                    let row = backward(row);
                    for j in 0..SIDE {
                        columns[j][i] = row[j];
                    }
                }
                let (bias, len) = (F32s::load(simd, &bias[channel..]), S::F32_LANES.min(channels - channel));
                let mut outputs = [[bias; SIDE]; SIDE];
                for j in 0..SIDE {
                    let column = backward(columns[j]);
                    for i in 0..SIDE {
                        outputs[i][j] = column[i] + bias;
                    }
                }
                let at =
                    |i: usize, j: usize| (y + i) as isize * strides.row + (x + j) as isize * strides.column;
                let sink = sink.offset(channel as isize);
                // SAFETY: only pixels and channels of the output are written. Constant bounds keep a
                // whole patch in registers.
                unsafe {
                    if height >= SIDE && width >= SIDE && len == S::F32_LANES {
                        for i in 0..SIDE {
                            for j in 0..SIDE {
                                sink.put(at(i, j), outputs[i][j], S::F32_LANES);
                            }
                        }
                    } else {
                        let spilled = std::hint::black_box(outputs);
                        for i in 0..SIDE.min(height) {
                            for j in 0..SIDE.min(width) {
                                sink.put(at(i, j), spilled[i][j], len);
                            }
                        }
                    }
                }
            }
        }
    }
}
