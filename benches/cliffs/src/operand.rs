//! A tensor with any strides, whose values do not depend on them.

use anyhow::Result;
use kernlet::{Float, Tensor, TensorMut, TensorRef};

pub struct Operand<T: Float> {
    pub memory: Tensor<T>,
    pub shape: Vec<usize>,
    pub strides: Vec<isize>,
    /// The axes in the order that twins share, outermost first.
    order: Vec<usize>,
}

impl<T: Float> Operand<T> {
    /// Holds `value(n)` as its `n`th element, counted along the axes in `order`.
    pub fn new(
        shape: &[usize],
        strides: Option<&[isize]>,
        order: &[usize],
        value: impl Fn(usize) -> f32,
    ) -> Result<Self> {
        let strides = strides.map_or_else(|| contiguous_strides(shape), <[isize]>::to_vec);
        let reach = |(len, stride): (&usize, &isize)| len.saturating_sub(1) * stride.unsigned_abs();
        let memory = Tensor::zeros(&[1 + shape.iter().zip(&strides).map(reach).sum::<usize>()])?;
        let mut operand = Self { memory, shape: shape.to_vec(), strides, order: order.to_vec() };
        operand.view()?;
        for (n, offset) in operand.offsets().into_iter().enumerate() {
            operand.memory.as_mut_slice()[offset] = T::from_f32(value(n));
        }
        Ok(operand)
    }

    pub fn view(&self) -> kernlet::Result<TensorRef<'_, T>> {
        TensorRef::with_strides(self.memory.as_slice(), &self.shape, &self.strides)
    }

    pub fn view_mut(&mut self) -> kernlet::Result<TensorMut<'_, T>> {
        TensorMut::with_strides(self.memory.as_mut_slice(), &self.shape, &self.strides)
    }

    pub fn values(&self) -> Vec<f32> {
        self.offsets().into_iter().map(|offset| self.memory.as_slice()[offset].to_f32()).collect()
    }

    /// Where each distinct element lies.
    fn offsets(&self) -> Vec<usize> {
        self.order.iter().filter(|&&axis| self.strides[axis] != 0).fold(vec![0], |starts, &axis| {
            let (len, stride) = (self.shape[axis], self.strides[axis]);
            let offset = |index| if stride < 0 { len - 1 - index } else { index } * stride.unsigned_abs();
            starts.iter().flat_map(|start| (0..len).map(move |index| start + offset(index))).collect()
        })
    }
}

pub fn contiguous_strides(shape: &[usize]) -> Vec<isize> {
    (1..=shape.len()).map(|next| shape[next..].iter().product::<usize>() as isize).collect()
}

/// The `n`th of a fixed sequence of numbers between -1 and 1.
pub fn varied(n: usize) -> f32 {
    fastrand::Rng::with_seed(n as u64).f32() * 2.0 - 1.0
}
