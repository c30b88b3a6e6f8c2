//! The tensors that a caller hands to a run.

use kernlet::half::{bf16, f16};
use kernlet::{Tensor, TensorRef, ops};

use crate::env::Env;
use crate::error::ensure;
use crate::value::Value;
use crate::{Element, ElementType, Port, Result};

/// A view of any [`Element`], with any strides. Where a model's inputs differ in type, list them as these:
///
/// ```no_run
/// # use kernlet_onnx::kernlet::{Context, TensorRef};
/// # use kernlet_onnx::{Input, Model};
/// # let mut runner = Model::load("voice.onnx")?.runner(Context::new());
/// let phonemes = TensorRef::new(&[1i64, 20, 2], &[1, 3])?;
/// let scales = TensorRef::new(&[0.667f32, 1.0, 0.8], &[3])?;
/// let outputs = runner.run([("input", Input::from(phonemes)), ("scales", scales.into())])?;
/// # Ok::<(), kernlet_onnx::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Input<'a>(View<'a>);

#[derive(Clone, Copy, Debug)]
enum View<'a> {
    F32(TensorRef<'a, f32>),
    F16(TensorRef<'a, f16>),
    Bf16(TensorRef<'a, bf16>),
    I8(TensorRef<'a, i8>),
    U8(TensorRef<'a, u8>),
    I64(TensorRef<'a, i64>),
    Bool(TensorRef<'a, bool>),
}

macro_rules! conversions {
    ($($T:ty => $variant:ident),+) => {$(
        impl<'a> From<TensorRef<'a, $T>> for Input<'a> {
            fn from(view: TensorRef<'a, $T>) -> Self {
                Self(View::$variant(view))
            }
        }

        impl<'a> From<&'a Tensor<$T>> for Input<'a> {
            fn from(tensor: &'a Tensor<$T>) -> Self {
                tensor.view().into()
            }
        }
    )+};
}
conversions!(f32 => F32, f16 => F16, bf16 => Bf16, i8 => I8, u8 => U8, i64 => I64, bool => Bool);

impl Input<'_> {
    /// A copy, which the graph may overwrite, if this is what `port` declares.
    pub(crate) fn to_value(self, env: &mut Env<'_>, port: &Port) -> Result<Value> {
        match self.0 {
            View::F32(view) => copy(env, port, view),
            View::F16(view) => copy(env, port, view),
            View::Bf16(view) => copy(env, port, view),
            View::I8(view) => copy(env, port, view),
            View::U8(view) => copy(env, port, view),
            View::Bool(view) => copy_each(env, port, view),
            View::I64(view) => {
                let (value, ty) = (copy_each(env, port, view)?, port.element_type);
                let beyond = value.as_slice::<i64>()?.iter().find(|&&number| ty.wrap(number) != number);
                ensure!(beyond.is_none(), Input, "input {port} cannot hold {}", beyond.unwrap_or(&0));
                Ok(value)
            }
        }
    }
}

fn copy<T: Element + kernlet::Element>(
    env: &mut Env<'_>,
    port: &Port,
    view: TensorRef<'_, T>,
) -> Result<Value> {
    let copy = allocate(env, port, T::TYPE, view.shape())?;
    env.write::<T>(copy, |cx, copy| Ok(ops::convert(cx, view, copy)?))
}

fn copy_each<T: Element>(env: &mut Env<'_>, port: &Port, view: TensorRef<'_, T>) -> Result<Value> {
    let mut copy = allocate(env, port, T::TYPE, view.shape())?;
    copy.as_mut_slice()?.iter_mut().zip(view.iter()).for_each(|(to, from)| *to = from);
    Ok(copy)
}

fn allocate(env: &mut Env<'_>, port: &Port, ty: ElementType, shape: &[usize]) -> Result<Value> {
    let held = port.element_type.held_as();
    let note = || if held == port.element_type { String::new() } else { format!(", held as {held}") };
    ensure!(
        ty == held && port.admits(shape),
        Input,
        "the model takes input {port}{}, but got {ty}{shape:?}",
        note()
    );
    env.allocate(port.element_type, shape)
}
