//! kernlet's `int8` module, with the signatures of the operators that it does not have yet.
#![allow(dead_code, unused_variables, clippy::extra_unused_type_parameters)]

pub use kernlet::ops::int8::*;
use kernlet::ops::{Activation, Padding};
use kernlet::{Context, Layout, Result, TensorRef};

fn missing<T>() -> Result<T> {
    TensorRef::<u8>::new(&[], &[1]).map(|_| unreachable!())
}

pub struct Missing<const AXES: usize>;
pub struct Builder<W, const AXES: usize>(std::marker::PhantomData<W>);
pub type Linear = Missing<0>;

impl<const AXES: usize> Missing<AXES> {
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
    pub fn build(self, cx: &Context) -> Result<Missing<AXES>> {
        missing()
    }
}
