//! Lends candle's tensors to a kernlet operator without copying them.

use candle_core::{DType, Device, Error, Layout, Result, Storage, Tensor, WithDType, bail};
use kernlet::half::{bf16, f16};
use kernlet::ops::{
    self, Activation, Attention, BinaryOp, Conv2d, ConvTranspose2d, Linear, Mask, Norm, Pool2d, Resize2d,
    UnaryOp,
};
use kernlet::{Context, Float, TensorMut, TensorRef};

use crate::context::with_context;
use crate::locks::Locks;

/// A kernlet call. A closure could not be generic over the element type.
#[derive(Clone, Copy)]
pub enum Operator<'a> {
    Conv(&'a Conv2d),
    ConvTranspose(&'a ConvTranspose2d),
    Pool(&'a Pool2d),
    Resize(&'a Resize2d),
    Unary(UnaryOp),
    Binary(BinaryOp, Activation),
    Softmax {
        axis: usize,
    },
    LogSoftmax {
        axis: usize,
    },
    Linear(&'a Linear),
    MatMul,
    /// Of an input, a scale and perhaps a bias.
    Norm {
        remove_mean: bool,
        epsilon: f32,
    },
    /// Of queries, keys, values and perhaps a mask.
    Attention(Attention),
}

impl Operator<'_> {
    fn run<T: Float>(self, cx: &mut Context, x: &[TensorRef<T>], y: TensorMut<T>) -> kernlet::Result<()> {
        match self {
            Self::Conv(conv) => conv.run(cx, x[0], y),
            Self::ConvTranspose(conv) => conv.run(cx, x[0], y),
            Self::Pool(pool) => pool.run(cx, x[0], y),
            Self::Resize(resize) => resize.run(cx, x[0], y),
            Self::Unary(op) => ops::unary(cx, op, x[0], y),
            Self::Binary(op, activation) => ops::binary(cx, op, x[0], x[1], y, activation),
            Self::Softmax { axis } => ops::softmax(cx, x[0], y, axis),
            Self::LogSoftmax { axis } => ops::log_softmax(cx, x[0], y, axis),
            Self::Linear(linear) => linear.run(cx, x[0], y),
            Self::MatMul => ops::matmul(cx, x[0], x[1], y),
            Self::Norm { remove_mean, epsilon } => {
                let norm =
                    if remove_mean { Norm::layer(1) } else { Norm::rms(1) }.epsilon(epsilon).scale(x[1]);
                x.get(2).map_or(norm, |bias| norm.bias(bias)).run(cx, x[0], y)
            }
            Self::Attention(attention) => match x.get(3) {
                Some(mask) => attention.run_with_mask(cx, x[0], x[1], x[2], Mask::additive(mask), y),
                None => attention.run(cx, x[0], x[1], x[2], y),
            },
        }
    }
}

/// Runs `operator` into a new tensor of the given shape.
pub fn apply(operator: Operator, inputs: &[&Tensor], shape: &[usize]) -> Result<Tensor> {
    let dtype = inputs[0].dtype();
    for input in inputs {
        require_supported("an input", input)?;
        if input.dtype() != dtype {
            bail!("kernlet needs inputs of one type, and got {dtype:?} and {:?}", input.dtype());
        }
    }
    match dtype {
        DType::F16 => apply_as::<f16>(operator, inputs, shape),
        DType::BF16 => apply_as::<bf16>(operator, inputs, shape),
        _ => apply_as::<f32>(operator, inputs, shape),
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

fn apply_as<T: Float + WithDType>(operator: Operator, inputs: &[&Tensor], shape: &[usize]) -> Result<Tensor> {
    let locks = Locks::new(inputs);
    let views = inputs.iter().zip(locks.storages()).map(|(input, storage)| view(storage, input.layout()));
    let views = views.collect::<Result<Vec<_>>>()?;
    let len = kernlet::Shape::new(shape).map_err(Error::wrap)?.elements();
    let mut y = Vec::new();
    y.try_reserve_exact(len).map_err(Error::wrap)?;
    y.resize(len, T::default());
    with_context(|cx| operator.run(cx, &views, TensorMut::new(&mut y, shape)?)).map_err(Error::wrap)?;
    Tensor::from_vec(y, shape, &Device::Cpu)
}

pub fn view<'a, T: Float + WithDType>(storage: &'a Storage, layout: &Layout) -> Result<TensorRef<'a, T>> {
    let Storage::Cpu(storage) = storage else { bail!("kernlet runs on the CPU") };
    // An empty view may start past the end of its storage.
    let data = storage.as_slice::<T>()?.get(layout.start_offset()..).unwrap_or_default();
    let strides: Vec<_> = layout.stride().iter().map(|stride| stride.cast_signed()).collect();
    TensorRef::with_strides(data, layout.dims(), &strides).map_err(Error::wrap)
}

/// The elements of a parameter, in row-major order.
pub fn widen(name: &str, tensor: &Tensor) -> Result<Vec<f32>> {
    require_supported(name, tensor)?;
    tensor.to_dtype(DType::F32)?.flatten_all()?.to_vec1()
}
