//! Tensors with random strides, whose gaps show any stray write.

use std::fmt;

use fastrand::Rng;
use kernlet::{Float, TensorMut, TensorRef};

/// Fills the gaps. It is beyond the tests' results, and exact in every type.
const GUARD: f32 = -49152.0;
const MARGIN: usize = 32;

#[derive(Clone)]
pub struct Strided<T> {
    data: Vec<T>,
    /// The lowest place in `data` that is an element.
    start: usize,
    shape: Vec<usize>,
    strides: Vec<isize>,
}

impl<T: Float> Strided<T> {
    /// Up to six axes, and a few thousand elements at most.
    pub fn random_shape(rng: &mut Rng) -> Vec<usize> {
        let mut room = 5000;
        let mut shape: Vec<usize> = (0..rng.usize(..=6))
            .map(|_| {
                let len = [1, 2, 3, 4, 4, 5, 16, 33, 70, 1100][rng.usize(..10)].min(room);
                room /= len;
                len
            })
            .collect();
        rng.shuffle(&mut shape);
        shape
    }

    /// Values within ±2 at any alignment. If `scattered`, axes may be permuted, padded or reversed.
    pub fn random(rng: &mut Rng, shape: &[usize], scattered: bool) -> Self {
        let mut order: Vec<usize> = (0..shape.len()).rev().collect();
        if scattered && rng.u8(..3) == 0 {
            rng.shuffle(&mut order);
        }
        let (mut strides, mut span) = (vec![0; shape.len()], 1);
        for axis in order {
            span += usize::from(scattered && rng.u8(..5) == 0);
            strides[axis] = if scattered && rng.u8(..8) == 0 { -(span as isize) } else { span as isize };
            span *= shape[axis].max(1);
        }
        Self::with_strides(rng, shape, &strides)
    }

    /// Values within ±2 at any alignment.
    pub fn with_strides(rng: &mut Rng, shape: &[usize], strides: &[isize]) -> Self {
        let reach = |(len, stride): (&usize, &isize)| len.saturating_sub(1) * stride.unsigned_abs();
        let span = 1 + shape.iter().zip(strides).map(reach).sum::<usize>();
        let (data, start) = (vec![T::from_f32(GUARD); span + 2 * MARGIN], rng.usize(MARGIN / 2..MARGIN));
        let mut tensor = Self { data, start, shape: shape.to_vec(), strides: strides.to_vec() };
        for place in tensor.places(shape) {
            tensor.data[place] = T::from_f32(rng.f32() * 4.0 - 2.0);
        }
        tensor
    }

    pub fn view(&self) -> TensorRef<'_, T> {
        TensorRef::with_strides(&self.data[self.start..], &self.shape, &self.strides).unwrap()
    }

    pub fn view_mut(&mut self) -> TensorMut<'_, T> {
        TensorMut::with_strides(&mut self.data[self.start..], &self.shape, &self.strides).unwrap()
    }

    /// Where each element of `shape`, which this tensor broadcasts to, lies in `data`.
    fn places(&self, shape: &[usize]) -> Vec<usize> {
        let mut places = vec![self.start];
        for (axis, &len) in shape.iter().enumerate() {
            let own = (axis + self.shape.len()).checked_sub(shape.len()).filter(|&own| self.shape[own] > 1);
            let stride = own.map_or(0, |own| self.strides[own]);
            let offset =
                |index: usize| stride.unsigned_abs() * if stride < 0 { len - 1 - index } else { index };
            places =
                places.iter().flat_map(|place| (0..len).map(move |index| place + offset(index))).collect();
        }
        places
    }

    pub fn broadcast_to(&self, shape: &[usize]) -> Vec<T> {
        self.places(shape).into_iter().map(|place| self.data[place]).collect()
    }

    /// The elements in row-major order. Panics if a gap has been written.
    pub fn values(&self) -> Vec<T> {
        let (mut rest, guard) = (self.data.clone(), T::from_f32(GUARD));
        let take = |place: usize| std::mem::replace(&mut rest[place], guard);
        let values = self.places(&self.shape).into_iter().map(take).collect();
        assert!(rest.iter().all(|&gap| gap == guard), "a gap of {:?} was written", self.view());
        values
    }
}

pub fn assert_same<T: Float>(got: &[T], want: &[T], case: fmt::Arguments) {
    assert_eq!(got.len(), want.len());
    for (index, (got, want)) in got.iter().zip(want).enumerate() {
        let same = got == want || (got.to_f32().is_nan() && want.to_f32().is_nan());
        assert!(same, "element {index} is {got:?}, not {want:?}, in {case}");
    }
}
