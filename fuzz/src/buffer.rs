//! Operands in allocations of exactly their length, so that AddressSanitizer sees any step outside.

use kernlet::{Float, Item, Result, TensorMut, TensorRef};

use crate::choices::Choices;

/// The most elements that are stored. A larger tensor repeats one element, with strides of zero.
pub const LONGEST: usize = 1 << 16;

pub fn product(sizes: &[usize]) -> usize {
    sizes.iter().fold(1, |product, &size| product.saturating_mul(size))
}

#[derive(Clone)]
pub struct Buffer<T> {
    data: Box<[T]>,
    pub shape: Vec<usize>,
    strides: Vec<isize>,
}

impl<T: Item> Buffer<T> {
    /// A tensor of drawn elements, which mostly has the `wanted` shape and valid strides.
    pub fn drawn(
        choices: &mut Choices<'_>,
        wanted: &[usize],
        element: impl Fn(&mut fastrand::Rng) -> T,
    ) -> Self {
        let shape = if choices.rarely() { choices.shape() } else { wanted.to_vec() };
        let mut strides = draw_strides(choices, &shape);
        let reach =
            |(&len, stride): (&usize, &isize)| len.saturating_sub(1).saturating_mul(stride.unsigned_abs());
        let mut len = shape.iter().zip(&strides).map(reach).fold(1, usize::saturating_add);
        if shape.contains(&0) {
            len = 0;
        } else if len > LONGEST {
            len = 1;
            if !choices.rarely() {
                strides.fill(0);
            }
        }
        choices.has_large_tensor |= product(&shape) > LONGEST;
        let mut rng = fastrand::Rng::with_seed(len as u64);
        let period: Vec<_> = (0..len.min(251)).map(|_| element(&mut rng)).collect();
        let data = period.repeat(len.div_ceil(251))[..len].into();
        Self { data, shape, strides }
    }

    pub fn view(&self) -> Result<TensorRef<'_, T>> {
        TensorRef::with_strides(&self.data, &self.shape, &self.strides)
    }

    pub fn view_mut(&mut self) -> Result<TensorMut<'_, T>> {
        TensorMut::with_strides(&mut self.data, &self.shape, &self.strides)
    }

    /// A NaN's payload and a zero's sign do not count.
    pub fn has_values_of(&self, other: &Self) -> bool {
        self.data.iter().zip(&other.data).all(|(a, b)| a == b || a.ne(a) && b.ne(b))
    }
}

impl<T: Float> Buffer<T> {
    pub fn finite(choices: &mut Choices<'_>, wanted: &[usize]) -> Self {
        Self::drawn(choices, wanted, |rng| T::from_f32(rng.f32() * 8.0 - 4.0))
    }

    /// Like [`Self::finite`], with a few arbitrary values.
    pub fn new(choices: &mut Choices<'_>, wanted: &[usize]) -> Self {
        let mut buffer = Self::finite(choices, wanted);
        for _ in 0..usize::from(choices.byte() % 4).min(buffer.data.len()) {
            buffer.data[choices.size() % buffer.data.len()] = T::from_f32(choices.number());
        }
        buffer
    }
}

/// Row-major strides, or permuted, padded and reversed ones, or any at all.
fn draw_strides(choices: &mut Choices<'_>, shape: &[usize]) -> Vec<isize> {
    let (mut axes, scrambled): (Vec<_>, _) = ((0..shape.len()).collect(), choices.flag());
    if scrambled && choices.flag() {
        fastrand::Rng::with_seed(choices.byte().into()).shuffle(&mut axes);
    }
    let (mut strides, mut next) = (vec![0; shape.len()], 1isize);
    for &axis in axes.iter().rev() {
        strides[axis] = match if scrambled { choices.byte() % 16 } else { 0 } {
            0..10 => next,
            10..12 => next.wrapping_neg(),
            12..14 => next.wrapping_add(choices.size() as isize),
            14 => 0,
            _ => choices.size() as isize,
        };
        next = next.max(strides[axis]).wrapping_mul(shape[axis] as isize);
    }
    strides
}
