//! Reducing each plane of a planar image to one pixel.
//!
//! Element `i` of a plane joins partial result `i % 16`, whatever the lane count, so every target
//! adds in the same order. Partial sums are closed every [`RUN`] elements, which keeps the error of
//! a large plane small.

use std::marker::PhantomData;

use pulp::{Simd, WithSimd};

use super::{Max, Pooling, Reduction, Sum};
use crate::element::with_element;
use crate::simd::{F32s, Kernel, MAX_LANES};
use crate::{Activation, Arrangement, ChannelwiseTask, Element, Image, ImageMut, Scratch, Target};
use crate::{activate, copy_image};

const RUN: usize = 1024;
/// The channels that are finished together.
const BATCH: usize = 256;

#[derive(Clone, Copy, Debug)]
pub(super) struct Whole {
    /// Planar or quads.
    pub arrangement: Arrangement,
    pub activation: Activation,
}

impl Whole {
    pub const SCRATCH_BYTES: usize = Scratch::bytes_for::<f32>(BATCH);

    pub fn run(&self, target: Target, pooling: Pooling, task: ChannelwiseTask<'_>, mut scratch: Scratch<'_>) {
        let ChannelwiseTask { input, mut output, origin: [.., origin], .. } = task;
        let unit = if self.arrangement == Arrangement::Quads { 4 } else { 1 };
        let memory = scratch.take::<f32>(BATCH);
        for first in (0..output.channels()).step_by(BATCH) {
            let channels = first..output.channels().min(first + BATCH);
            let input = input.select(origin + channels.start..origin + channels.end);
            let results = &mut memory[..channels.len()];
            with_element!(input.dtype(), T => match pooling {
                Pooling::Max => Planes::<Max, T> { input, unit, results, types: PhantomData }.dispatch(target),
                _ => Planes::<Sum, T> { input, unit, results, types: PhantomData }.dispatch(target),
            });
            let mut results = ImageMut::dense(results, [1, 1, channels.len()], Arrangement::Interleaved);
            activate(target, self.activation, results.reborrow());
            copy_image(target, results.view(), output.reborrow().select(channels));
        }
    }
}

struct Planes<'a, R, T> {
    /// Not empty.
    input: Image<'a>,
    /// The channels in one plane.
    unit: usize,
    results: &'a mut [f32],
    types: PhantomData<(R, T)>,
}

/// Sixteen partial results, in as many of the vectors as that takes.
type Partial<S> = [F32s<S>; MAX_LANES];

impl<R: Reduction, T: Element> WithSimd for Planes<'_, R, T> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self { input, unit, results, .. } = self;
        assert!(input.channels().is_multiple_of(unit));
        let pixels = input.height() * input.width();
        let arrangement = if unit == 4 { Arrangement::Quads } else { Arrangement::Planar };
        let adjacent = input.can_flatten() && input.flatten().is(arrangement);
        let mut gathered = [T::zeroed(); RUN];

        for (plane, results) in results.chunks_exact_mut(unit).enumerate() {
            let mut total = [F32s::splat(simd, R::IDENTITY); MAX_LANES];
            for start in (0..pixels * unit).step_by(RUN) {
                let len = RUN.min(pixels * unit - start);
                let run = if adjacent {
                    // SAFETY: a part of the plane, whose elements are adjacent.
                    unsafe {
                        std::slice::from_raw_parts(input.address::<T>(0, 0, plane * unit).add(start), len)
                    }
                } else {
                    gather(input.select(plane * unit..(plane + 1) * unit), start, &mut gathered[..len])
                };
                let partial = Self::fold_run(simd, run);
                for i in 0..MAX_LANES / S::F32_LANES {
                    total[i] = R::combine(total[i], partial[i]);
                }
            }
            Self::finish(total, pixels, results);
        }
    }
}

impl<R: Reduction, T: Element> Planes<'_, R, T> {
    #[inline(always)]
    fn fold_run<S: Simd>(simd: S, run: &[T]) -> Partial<S> {
        let identity = F32s::splat(simd, R::IDENTITY);
        let mut partial = [identity; MAX_LANES];
        let (whole, rest) = run.as_chunks::<MAX_LANES>();
        for chunk in whole {
            for i in 0..MAX_LANES / S::F32_LANES {
                partial[i] = R::combine(partial[i], F32s::load(simd, &chunk[i * S::F32_LANES..]));
            }
        }
        for (i, partial) in partial[..MAX_LANES / S::F32_LANES].iter_mut().enumerate() {
            if let Some(rest @ [_, ..]) = rest.get(i * S::F32_LANES..) {
                // SAFETY: `rest` holds that many elements.
                *partial = R::combine(*partial, unsafe {
                    identity.read_over(rest.as_ptr(), rest.len().min(S::F32_LANES))
                });
            }
        }
        partial
    }

    /// Folds the upper half onto the lower, until one value is left for each of `results`.
    #[inline(always)]
    fn finish<S: Simd>(mut total: Partial<S>, pixels: usize, results: &mut [f32]) {
        let single = results.len() == 1;
        for half in [8, 4, 2, 1] {
            if half >= S::F32_LANES && (half >= 4 || single) {
                for i in 0..half / S::F32_LANES {
                    total[i] = R::combine(total[i], total[i + half / S::F32_LANES]);
                }
            } else if half >= 4 || single {
                let other = match half {
                    8 => total[0].exchange::<8>(),
                    4 => total[0].exchange::<4>(),
                    2 => total[0].exchange::<2>(),
                    _ => total[0].exchange::<1>(),
                };
                total[0] = R::combine(total[0], other);
            }
        }
        for (vector, to) in
            total[..4usize.div_ceil(S::F32_LANES)].iter().zip(results.chunks_mut(S::F32_LANES))
        {
            if R::AVERAGES { *vector * (1.0 / pixels as f32) } else { *vector }.store_partial(to);
        }
    }
}

/// Copies elements `start..` of a plane of any strides.
#[inline(never)]
fn gather<'a, T: Element>(plane: Image<'_>, start: usize, to: &'a mut [T]) -> &'a [T] {
    let [_, width, unit] = plane.size();
    for (index, to) in (start..).zip(to.iter_mut()) {
        let pixel = index / unit;
        assert!(pixel / width < plane.height());
        // SAFETY: an element of `plane`.
        *to = unsafe { plane.address::<T>(pixel / width, pixel % width, index % unit).read() };
    }
    to
}
