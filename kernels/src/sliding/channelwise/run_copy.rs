//! Copying the pixels of a row that lie a stride apart to one run of f32.

use pulp::Simd;

use crate::base::{Arrangement, Float, Image, MAX_LANES};
use crate::simd::{F32s, opaque};

/// How the pixels of a plane are copied.
pub(super) struct RunCopy<'a> {
    way: Way,
    plane: Image<'a>,
    /// How many times each channel stands in the copy, and the elements of a pixel there.
    repeats: usize,
    unit: usize,
    /// From one pixel that is copied to the next, in elements.
    step: isize,
}

enum Way {
    Whole,
    /// Every second element, quad or fourth element, from as many vectors.
    Halve,
    HalveQuads,
    Quarter,
    /// This many pixels of each two vectors, by the lanes that they are in.
    Pick(usize, [u32; MAX_LANES]),
    ByPixel,
    ByElement,
}

impl<'a> RunCopy<'a> {
    /// For rows with the strides and the channels of `plane`.
    pub fn new(lanes: usize, plane: Image<'a>, repeats: usize, stride: usize) -> Self {
        let (channels, column) = (plane.channels(), plane.strides().column);
        let (unit, step) = (channels * repeats, column.wrapping_mul(stride as isize));
        // What lies between the pixels may be read only if it is the plane's own.
        let is_dense = column == channels as isize;
        let way = match (stride, unit) {
            _ if !plane.is(Arrangement::Interleaved) => Way::ByElement,
            (1, _) if is_dense && repeats == 1 => Way::Whole,
            _ if lanes == 1 => Way::ByElement,
            (2, 1) if is_dense => Way::Halve,
            (2, 4) if is_dense && repeats == 1 => Way::HalveQuads,
            (4, 1) if is_dense => Way::Quarter,
            _ if is_dense && unit <= lanes && (unit > 1 || stride < lanes) => {
                let (step, mut indices) = (stride * channels, [0; MAX_LANES]);
                let pixels = ((2 * lanes - channels) / step + 1).min(lanes / unit);
                for lane in 0..unit {
                    let channel = lane / repeats;
                    (0..pixels)
                        .for_each(|pixel| indices[pixel * unit + lane] = (pixel * step + channel) as u32);
                }
                Way::Pick(pixels, indices)
            }
            _ if unit > 1 && repeats == 1 => Way::ByPixel,
            _ => Way::ByElement,
        };
        Self { way, plane, repeats, unit, step }
    }

    /// Copies `pixels` of each of the `rows`, from the one that it gives on.
    ///
    /// # Safety
    /// Those are pixels of rows like the plane's, the runs are writable for their copies, and `S` has the
    /// lanes that this was made for.
    #[inline(always)]
    pub unsafe fn run<S: Simd, T: Float>(
        &self,
        simd: S,
        rows: impl Iterator<Item = (*const T, *mut f32)>,
        pixels: usize,
    ) {
        debug_assert!(self.plane.dtype() == T::DTYPE && (1..=self.plane.width()).contains(&pixels));
        let (&Self { unit, step, .. }, lanes, len) = (self, S::F32_LANES, pixels * self.unit);
        // SAFETY: each way reads the pixels and, if the row is dense, what lies between them.
        unsafe {
            match self.way {
                Way::Whole => deal::<S, T, 1, false>(simd, rows, len),
                Way::Halve if const { !S::IS_SCALAR } => deal::<S, T, 2, false>(simd, rows, len),
                Way::HalveQuads if const { !S::IS_SCALAR } => deal::<S, T, 2, true>(simd, rows, len),
                Way::Quarter if const { !S::IS_SCALAR } => deal::<S, T, 4, false>(simd, rows, len),
                Way::Pick(count, indices) if const { !S::IS_SCALAR } => {
                    let (readable, steps) = (
                        (pixels - 1) * step as usize + self.plane.channels(),
                        [count * step as usize, count * unit],
                    );
                    let fitting = |len: usize, size, step: usize| {
                        len.checked_sub(size).map_or(0, |room| room / step + 1)
                    };
                    let whole = fitting(readable, 2 * lanes, steps[0]).min(fitting(len, lanes, steps[1]));
                    for (from, to) in rows {
                        let (mut source, mut at) = (0, 0);
                        while at < whole * steps[1] {
                            let [low, high] = read_up_to(simd, from.add(source), 2 * lanes);
                            low.pick_with(high, &indices).write(to.add(at));
                            (source, at) = (source + steps[0], opaque((at + steps[1]) as isize) as usize);
                        }
                        while at < len {
                            let [low, high] = read_up_to(simd, from.add(source), readable - source);
                            low.pick_with(high, &indices).write_partial(to.add(at), lanes.min(len - at));
                            (source, at) = (source + steps[0], at + steps[1]);
                        }
                    }
                }
                Way::ByPixel if const { !S::IS_SCALAR } => {
                    for (from, to) in rows {
                        let pixels = (0..pixels)
                            .map(|pixel| (from.offset(pixel as isize * step), to.add(pixel * unit)));
                        deal::<S, T, 1, false>(simd, pixels, unit);
                    }
                }
                _ => rows.for_each(|(from, to)| self.gather(from, pixels, to)),
            }
        }
    }

    /// # Safety
    /// That of [`Self::run`], for one row.
    #[inline(never)]
    unsafe fn gather<T: Float>(&self, from: *const T, pixels: usize, to: *mut f32) {
        debug_assert!(pixels <= self.plane.width());
        for lane in 0..self.unit {
            let from = from.wrapping_offset(self.plane.channel_offset(lane / self.repeats));
            for pixel in 0..pixels {
                // SAFETY: a channel of one of the pixels, and its place in the copy.
                unsafe {
                    *to.add(pixel * self.unit + lane) = from.offset(pixel as isize * self.step).read().widen()
                };
            }
        }
    }
}

/// Copies the first of every `PHASES` elements, or quads, until `len` elements of each run are written.
///
/// # Safety
/// `len` is not 0, each run is writable for it, and its row is readable up to the last that is copied.
#[inline(always)]
unsafe fn deal<S: Simd, T: Float, const PHASES: usize, const QUADS: bool>(
    simd: S,
    rows: impl Iterator<Item = (*const T, *mut f32)>,
    len: usize,
) {
    debug_assert!(len > 0 && (!QUADS || len.is_multiple_of(4)));
    let (lanes, last) = (S::F32_LANES, len - 1 - (len - 1) % S::F32_LANES);
    let rest = PHASES * (len - last) - (PHASES - 1) * if QUADS { 4 } else { 1 };
    if last == 0 && rest > (PHASES - 1) * lanes {
        // Runs of one vector would spend most of their time on the tests below.
        for (from, to) in rows {
            // SAFETY: `rest` elements are read, and `len` written.
            unsafe { F32s::deal::<PHASES, QUADS>(read_up_to(simd, from, rest))[0].write_partial(to, len) };
        }
        return;
    }
    for (from, to) in rows {
        let mut at = 0;
        // SAFETY: reads end `rest` into the last vectors, and writes stay below `len`.
        unsafe {
            while at < last {
                let vectors = read_up_to(simd, from.add(PHASES * at), PHASES * lanes);
                F32s::deal::<PHASES, QUADS>(vectors)[0].write(to.add(at));
                at = opaque((at + lanes) as isize) as usize;
            }
            let vectors = read_up_to(simd, from.add(PHASES * last), rest);
            F32s::deal::<PHASES, QUADS>(vectors)[0].write_partial(to.add(last), len - last);
        }
    }
}

/// Reads adjacent vectors as far as `len` elements go.
///
/// # Safety
/// `len` is not 0, and `from` is readable for it.
#[inline(always)]
unsafe fn read_up_to<S: Simd, T: Float, const N: usize>(simd: S, from: *const T, len: usize) -> [F32s<S>; N] {
    debug_assert!(len > 0);
    let mut vectors = [F32s::zero(simd); N];
    for (i, vector) in vectors.iter_mut().enumerate() {
        let start = i * S::F32_LANES;
        if i == 0 || start < len {
            // SAFETY: these elements lie below `len`.
            *vector = unsafe { F32s::read_partial(simd, from.add(start), S::F32_LANES.min(len - start)) };
        }
    }
    vectors
}
