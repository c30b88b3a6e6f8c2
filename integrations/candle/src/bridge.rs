//! Lends candle's tensors to a kernlet operator without copying them.

use candle_core::{DType, Device, Error, Layout, Result, Storage, Tensor, WithDType, bail};
use kernlet::half::{bf16, f16};
use kernlet::{Context, Float, TensorMut, TensorRef};

use crate::context::with_context;

/// A kernlet call with `N` inputs. A closure could not be generic over the element type.
pub trait Operator<const N: usize> {
    fn run<T: Float>(
        &self,
        cx: &mut Context,
        inputs: [TensorRef<T>; N],
        y: TensorMut<T>,
    ) -> kernlet::Result<()>;
}

/// Runs `operator` into a new tensor of the given shape.
pub fn apply<const N: usize>(
    operator: &impl Operator<N>,
    inputs: [&Tensor; N],
    shape: &[usize],
) -> Result<Tensor> {
    let dtype = inputs[0].dtype();
    for input in inputs {
        require_supported("an input", input)?;
        if input.dtype() != dtype {
            bail!("kernlet needs inputs of one type, and got {dtype:?} and {:?}", input.dtype());
        }
    }
    match dtype {
        DType::F16 => apply_as::<f16, N>(operator, inputs, shape),
        DType::BF16 => apply_as::<bf16, N>(operator, inputs, shape),
        _ => apply_as::<f32, N>(operator, inputs, shape),
    }
}

pub fn require_supported(name: &str, tensor: &Tensor) -> Result<()> {
    if !tensor.device().is_cpu() {
        bail!("kernlet runs on the CPU, and {name} is on {:?}", tensor.device().location());
    }
    match tensor.dtype() {
        DType::F32 | DType::F16 | DType::BF16 => Ok(()),
        other => bail!("kernlet takes F32, F16 or BF16, and {name} is {other:?}"),
    }
}

fn apply_as<T: Float + WithDType, const N: usize>(
    operator: &impl Operator<N>,
    inputs: [&Tensor; N],
    shape: &[usize],
) -> Result<Tensor> {
    let guards = inputs.map(Tensor::storage_and_layout);
    let mut views = [TensorRef::from(&[][..]); N];
    for (slot, (storage, layout)) in views.iter_mut().zip(&guards) {
        *slot = view(storage, layout)?;
    }
    let len = kernlet::Shape::new(shape).map_err(Error::wrap)?.elements();
    let mut y = Vec::new();
    y.try_reserve_exact(len).map_err(Error::wrap)?;
    y.resize(len, T::default());
    with_context(|cx| operator.run(cx, views, TensorMut::new(&mut y, shape)?)).map_err(Error::wrap)?;
    Tensor::from_vec(y, shape, &Device::Cpu)
}

fn view<'a, T: Float + WithDType>(storage: &'a Storage, layout: &Layout) -> Result<TensorRef<'a, T>> {
    let Storage::Cpu(storage) = storage else { bail!("kernlet runs on the CPU") };
    // An empty view may start past the end of its storage.
    let data = storage.as_slice::<T>()?.get(layout.start_offset()..).unwrap_or_default();
    let strides: Vec<_> = layout.stride().iter().map(|stride| stride.cast_signed()).collect();
    TensorRef::with_strides(data, layout.dims(), &strides).map_err(Error::wrap)
}
