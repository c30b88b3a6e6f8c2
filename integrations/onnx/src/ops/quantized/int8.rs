//! kernlet's `int8` module, with the signatures of the operators that it does not have yet.
#![allow(dead_code, unused_variables, clippy::extra_unused_type_parameters)]

pub use kernlet::ops::int8::*;
use kernlet::ops::{Activation, Padding};
use kernlet::{Context, Layout, Result, Shape, TensorRef};

fn missing<T>() -> Result<T> {
    TensorRef::<u8>::new(&[], &[1]).map(|_| unreachable!())
}

pub struct Conv<const AXES: usize>;
pub struct Builder<W, const AXES: usize>(std::marker::PhantomData<W>);
pub type Linear = Conv<0>;
pub type Conv1d = Conv<1>;
pub type Conv2d = Conv<2>;

impl<const AXES: usize> Conv<AXES> {
    pub fn builder<W: Byte>(weights: TensorRef<'_, W>) -> Builder<W, AXES> {
        Builder(Default::default())
    }
    pub fn run<T: Byte>(&self, cx: &mut Context, x: QuantizedRef<'_, T>, y: Output<'_>) -> Result<()> {
        missing()
    }
    pub fn run_with_residual<T: Byte>(
        &self,
        cx: &mut Context,
        x: QuantizedRef<'_, T>,
        r: Input<'_>,
        y: Output<'_>,
    ) -> Result<()> {
        missing()
    }
}

impl<W, const AXES: usize> Builder<W, AXES> {
    pub fn scales(self, list: &[f32]) -> Self {
        self
    }
    pub fn zero_points(self, list: &[W]) -> Self {
        self
    }
    pub fn bias(self, list: &[i32]) -> Self {
        self
    }
    pub fn float_bias(self, list: &[f32]) -> Self {
        self
    }
    pub fn groups(self, groups: usize) -> Self {
        self
    }
    pub fn stride(self, stride: [usize; AXES]) -> Self {
        self
    }
    pub fn dilation(self, dilation: [usize; AXES]) -> Self {
        self
    }
    pub fn padding(self, padding: Padding) -> Self {
        self
    }
    pub fn layout(self, layout: Layout) -> Self {
        self
    }
    pub fn activation(self, activation: Activation) -> Self {
        self
    }
    pub fn build(self, cx: &Context) -> Result<Conv<AXES>> {
        missing()
    }
}

pub fn add<T: Byte>(
    cx: &mut Context,
    a: QuantizedRef<'_, T>,
    b: QuantizedRef<'_, T>,
    activation: Activation,
    y: QuantizedMut<'_, T>,
) -> Result<()> {
    missing()
}

pub struct Pool<const AXES: usize>;
pub type PoolBuilder<const AXES: usize> = Pool<AXES>;

impl<const AXES: usize> Pool<AXES> {
    pub fn global_max() -> Self {
        Self
    }
    pub fn global_average() -> Self {
        Self
    }
    pub fn max(size: [usize; AXES]) -> Self {
        Self
    }
    pub fn average(size: [usize; AXES]) -> Self {
        Self
    }
    pub fn stride(self, stride: [usize; AXES]) -> Self {
        self
    }
    pub fn dilation(self, dilation: [usize; AXES]) -> Self {
        self
    }
    pub fn padding(self, padding: Padding) -> Self {
        self
    }
    pub fn layout(self, layout: Layout) -> Self {
        self
    }
    pub fn ceil_mode(self, on: bool) -> Self {
        self
    }
    pub fn count_padding(self, on: bool) -> Self {
        self
    }
    pub fn build(self) -> Result<Self> {
        missing()
    }
    pub fn output_shape(&self, input: &[usize]) -> Result<Shape> {
        missing()
    }
    pub fn run<T: Byte>(
        &self,
        cx: &mut Context,
        x: QuantizedRef<'_, T>,
        y: QuantizedMut<'_, T>,
    ) -> Result<()> {
        missing()
    }
}
