//! The transforms of input patches and of their sums, a vector of channels at a time.
#![allow(clippy::needless_range_loop, reason = "plain counted loops are sure to unroll")]

use std::f32::consts::{FRAC_1_SQRT_2, SQRT_2};

use pulp::{Simd, WithSimd};

use super::POINTS;
use super::patches::Patches;
use super::spectrum::{Sums, Values};
use crate::base::{Image, ImageStrides, Window};
use crate::conv::tiling::TILE;
use crate::simd::{Capable, F32s, Vouched, unrolled};
use crate::stage::Sink;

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
fn backward<S: Simd>([zero, far, minus_far, infinity, near, minus_near]: [F32s<S>; 6]) -> [F32s<S>; TILE] {
    let (even_far, odd_far) = (far + minus_far, far - minus_far);
    let (even_near, odd_near) = (near + minus_near, near - minus_near);
    [
        even_far.mul_add(-0.5, even_near) + zero,
        (odd_near - odd_far) * FRAC_1_SQRT_2,
        even_near.mul_add(0.5, -even_far),
        odd_near.mul_add(0.25, -odd_far).mul_add(SQRT_2, infinity),
    ]
}

/// Calls `transform` with the index and the number of its passes over a patch.
///
/// No target has the registers for a whole patch. Where spills are costly, it is read twice for half of the
/// results each. No arithmetic is repeated: the first three results of [`forward`] share none with the
/// others, nor do the even results of [`backward`] with the odd ones.
#[inline(always)]
fn in_passes<S: Simd>(mut transform: impl FnMut(usize, usize)) {
    if const { S::CAPABILITIES.costly_copies } {
        transform(0, 2);
        transform(1, 2);
    } else {
        transform(0, 1);
    }
}

/// Fills `values` with the transformed patches of `input`.
///
/// The input is interleaved f32, and `values` has room for its channels of all the patches.
pub(super) struct TransformInput<'a> {
    pub input: Image<'a>,
    pub window: Window,
    pub patches: Patches,
    /// Patches of zeros follow, up to this number.
    pub padded: usize,
    /// One for each channel.
    pub zeros: &'a [f32],
    pub values: Values,
    pub _vouched: Vouched,
}

impl WithSimd for TransformInput<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let TransformInput { input, window, patches, padded, zeros, values, .. } = self;
        debug_assert!(input.is_interleaved_f32());
        let ([height, width, channels], strides) = (input.size(), input.strides());
        let origin = input.address::<f32>(0, 0, 0);
        let zeros = zeros[..channels].as_ptr();
        let offset =
            |y: isize, x: isize| y.wrapping_mul(strides.row).wrapping_add(x.wrapping_mul(strides.column));
        let [down, along] = [window.y.dilation as isize, window.x.dilation as isize];
        let offsets: [isize; POINTS] =
            std::array::from_fn(|at| offset(at as isize / 6 * down, at as isize % 6 * along));
        let mut corners = patches.corners();
        for patch in 0..padded.max(patches.count) {
            let [y, x] = corners.next().map_or([-6 * down, -6 * along], |[y, x]| {
                [window.y.start + y as isize, window.x.start + x as isize]
            });
            let corner = origin.wrapping_offset(offset(y, x));
            let mut pixels = [zeros; POINTS];
            for at in 0..POINTS {
                pixels[at] = corner.wrapping_offset(offsets[at]);
            }
            let pixels = pixels.as_chunks_mut::<6>().0;
            if y < 0 || x < 0 || y + 5 * down >= height as isize || x + 5 * along >= width as isize {
                for i in 0..6 {
                    if (y + i as isize * down) as usize >= height {
                        pixels[i] = [zeros; 6];
                    }
                    if (x + i as isize * along) as usize >= width {
                        pixels.iter_mut().for_each(|row| row[i] = zeros);
                    }
                }
            }
            let whole = channels / S::F32_LANES * S::F32_LANES;
            // SAFETY: each pointer leads to a pixel's channels, and a run holds whole vectors.
            unsafe {
                for channel in (0..whole).step_by(S::F32_LANES) {
                    transform_patch(simd, pixels, channel, None, values.at(patch, 0, channel));
                }
                if whole < channels {
                    transform_patch(simd, pixels, whole, Some(channels - whole), values.at(patch, 0, whole));
                }
            }
        }
    }
}

/// # Safety
/// Each pixel holds a vector, or `partial` elements, from `channel` on. `to` is a vector of [`Values`].
#[inline(always)]
unsafe fn transform_patch<S: Simd>(
    simd: S,
    pixels: &[[*const f32; 6]],
    channel: usize,
    partial: Option<usize>,
    to: *mut f32,
) {
    debug_assert!(pixels.len() == 6 && partial.is_none_or(|len| len < S::F32_LANES));
    // SAFETY: each of the 36 pixels is read that far, and each point has a vector in `to`.
    in_passes::<S>(
        #[inline(always)]
        |pass, passes| unsafe {
            let (mut rows, own) = ([[F32s::zero(simd); 6]; 6], 6 * pass / passes..6 * (pass + 1) / passes);
            for j in 0..6 {
                let mut column = [F32s::zero(simd); 6];
                for i in 0..6 {
                    column[i] = match partial {
                        None => F32s::read(simd, pixels[i][j].add(channel)),
                        Some(len) => F32s::read_partial(simd, pixels[i][j].add(channel), len),
                    };
                }
                let column = forward(column);
                for i in own.clone() {
                    rows[i][j] = column[i].pinned();
                }
            }
            for i in own {
                let row = forward(rows[i]);
                for j in 0..6 {
                    row[j].pinned().write(to.add((6 * i + j) * Values::POINT));
                }
            }
        },
    );
}

/// Finishes `channels` channels of the patches, which `sums` holds, into an interleaved
/// output that has those channels and `strides`.
///
/// `sums` holds the patches, and the output has them all.
pub(super) struct TransformOutput<'a> {
    pub sums: Sums,
    /// Padded to whole vectors.
    pub bias: &'a [f32],
    pub channels: usize,
    pub patches: Patches,
    pub sink: Sink,
    pub strides: ImageStrides,
    pub _vouched: Vouched,
}

impl WithSimd for TransformOutput<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let TransformOutput { sums, bias, channels, patches, sink, strides, .. } = self;
        debug_assert!(channels <= sums.pitch);
        let [down, along] = patches.tilings;
        let steps = [
            strides.row.wrapping_mul(down.dilation as isize),
            strides.column.wrapping_mul(along.dilation as isize),
        ];
        for (patch, [y, x]) in patches.corners().enumerate() {
            let [height, width] = [down.outputs(y), along.outputs(x)];
            let corner = y as isize * strides.row + x as isize * strides.column;
            for channel in (0..channels).step_by(S::F32_LANES) {
                in_passes::<S>(
                    #[inline(always)]
                    |pass, passes| {
                        let own = |j: usize| j % passes == pass;
                        let mut from = sums.at(patch, 0).wrapping_add(channel);
                        let mut columns = [[F32s::zero(simd); 6]; TILE];
                        for i in 0..6 {
                            let mut row = [F32s::zero(simd); 6];
                            for j in 0..6 {
                                // SAFETY: the pitch is whole vectors.
                                row[j] = unsafe { F32s::read(simd, from) };
                                from = from.wrapping_add(sums.pitch);
                            }
                            let row = backward(row);
                            for j in 0..TILE {
                                if own(j) {
                                    columns[j][i] = row[j].pinned();
                                }
                            }
                        }
                        let (bias, len) =
                            (F32s::load(simd, &bias[channel..]), S::F32_LANES.min(channels - channel));
                        let mut outputs = [[bias; TILE]; TILE];
                        for j in 0..TILE {
                            let column = backward(columns[j]);
                            for i in 0..TILE {
                                outputs[i][j] = column[i] + bias;
                            }
                        }
                        let at = |i: usize, j: usize| corner + i as isize * steps[0] + j as isize * steps[1];
                        let sink = sink.offset(channel as isize);
                        // SAFETY: only pixels and channels of the output are written. Constant bounds keep a
                        // whole patch in registers.
                        unsafe {
                            if height >= TILE && width >= TILE && len == S::F32_LANES {
                                for i in 0..TILE {
                                    for j in 0..TILE {
                                        if own(j) {
                                            sink.put(at(i, j), outputs[i][j], S::F32_LANES);
                                        }
                                    }
                                }
                            } else if const { S::CAPABILITIES.costly_copies } {
                                unrolled!(AT < 16, {
                                    let (i, j) = (AT / TILE, AT % TILE);
                                    if own(j) && i < height && j < width {
                                        sink.put(at(i, j), outputs[i][j], len);
                                    }
                                });
                            } else {
                                let spilled = std::hint::black_box(outputs);
                                for i in 0..TILE.min(height) {
                                    for j in 0..TILE.min(width) {
                                        sink.put(at(i, j), spilled[i][j], len);
                                    }
                                }
                            }
                        }
                    },
                );
            }
        }
    }
}
