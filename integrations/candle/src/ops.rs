//! Pooling, upsampling, activations, broadcast arithmetic, matrix products, norms and attention.
//!
//! Each fails if a tensor is not f32, f16 or bf16 on the CPU.
//!
//! ```
//! use candle_core::{Device, Tensor};
//! use kernlet_candle::ops;
//!
//! let x = Tensor::new(&[[-1f32, 2.0], [3.0, -4.0]], &Device::Cpu)?;
//! let scale = Tensor::new(&[10f32, 100.0], &Device::Cpu)?;
//! let y = ops::broadcast_mul(&ops::relu(&x.t()?)?, &scale)?;
//! assert_eq!(y.to_vec2::<f32>()?, [[0.0, 300.0], [20.0, 0.0]]);
//! # Ok::<(), candle_core::Error>(())
//! ```

use candle_core::shape::Dim;
use candle_core::{Error, Result, Tensor, ToUsize2, bail};
use kernlet::Layout;
use kernlet::ops::{Activation, Attention, BinaryOp, MatMul, Padding, Pool2d, Pool2dBuilder, UnaryOp};

use crate::bridge::{Operator, apply};
pub use crate::upsample::{
    upsample_bilinear2d, upsample_bilinear2d_with_scale, upsample_nearest1d, upsample_nearest2d,
};

/// Any of kernlet's pools, on an NCHW tensor.
///
/// # Errors
/// If the settings are invalid, or the window does not fit the padded input.
pub fn pool2d(x: &Tensor, pool: Pool2dBuilder) -> Result<Tensor> {
    let pool = pool.layout(Layout::Nchw).build().map_err(Error::wrap)?;
    apply(Operator::Pool(&pool), &[x], &pool.output_shape(x.dims()).map_err(Error::wrap)?)
}

/// The maximum of each window, as in PyTorch. It has the errors of [`pool2d`].
pub fn max_pool2d<T: ToUsize2>(x: &Tensor, window: T, stride: T, padding: T) -> Result<Tensor> {
    pool2d(x, Pool2d::max(pair(window)).stride(pair(stride)).padding(Padding::symmetric(pair(padding))))
}

/// The mean of each window, with padding counted as zeros, as in PyTorch. It has the errors of [`pool2d`].
pub fn avg_pool2d<T: ToUsize2>(x: &Tensor, window: T, stride: T, padding: T) -> Result<Tensor> {
    let pool = Pool2d::average(pair(window)).count_padding(true);
    pool2d(x, pool.stride(pair(stride)).padding(Padding::symmetric(pair(padding))))
}

fn pair(sizes: impl ToUsize2) -> [usize; 2] {
    sizes.to_usize2().into()
}

/// Any of kernlet's unary operators.
pub fn unary(x: &Tensor, op: UnaryOp) -> Result<Tensor> {
    apply(Operator::Unary(op), &[x], x.dims())
}

/// `activation(op(a, b))` in one pass, with NumPy's broadcasting.
///
/// # Errors
/// If the types differ, or the shapes do not broadcast.
pub fn binary(a: &Tensor, b: &Tensor, op: BinaryOp, activation: Activation) -> Result<Tensor> {
    let shape = a.shape().broadcast_shape_binary_op(b.shape(), "kernlet's binary operator")?;
    apply(Operator::Binary(op, activation), &[a, b], shape.dims())
}

/// Softmax along `dim`.
///
/// # Errors
/// If `x` has no such dimension.
pub fn softmax(x: &Tensor, dim: impl Dim) -> Result<Tensor> {
    apply(Operator::Softmax { axis: dim.to_index(x.shape(), "softmax")? }, &[x], x.dims())
}

/// A stand-in for [`candle_nn::ops::log_softmax`], with the errors of [`softmax`].
pub fn log_softmax(x: &Tensor, dim: impl Dim) -> Result<Tensor> {
    apply(Operator::LogSoftmax { axis: dim.to_index(x.shape(), "log_softmax")? }, &[x], x.dims())
}

/// A stand-in for [`Tensor::matmul`]. Any strides serve, so no operand needs `contiguous`.
///
/// # Errors
/// Those of [`broadcast_matmul`], and if the axes before the last two differ.
pub fn matmul(a: &Tensor, b: &Tensor) -> Result<Tensor> {
    let (left, right) = (a.dims(), b.dims());
    if left.len() != right.len() || !left.iter().rev().skip(2).eq(right.iter().rev().skip(2)) {
        bail!("matmul: the batch axes of {left:?} and {right:?} differ, which broadcast_matmul allows");
    }
    broadcast_matmul(a, b)
}

/// A stand-in for [`Tensor::broadcast_matmul`], which copies no operand to broadcast it.
///
/// # Errors
/// If the types differ, the inner lengths differ, or the axes before the last two do not broadcast.
pub fn broadcast_matmul(a: &Tensor, b: &Tensor) -> Result<Tensor> {
    apply(Operator::MatMul, &[a, b], &MatMul::new().output_shape(a.dims(), b.dims()).map_err(Error::wrap)?)
}

/// A stand-in for [`candle_nn::ops::layer_norm`], with the errors of [`LayerNorm`](crate::LayerNorm).
pub fn layer_norm(x: &Tensor, alpha: &Tensor, beta: &Tensor, eps: f32) -> Result<Tensor> {
    apply(Operator::Norm { remove_mean: true, epsilon: eps }, &[x, alpha, beta], x.dims())
}

/// A stand-in for [`candle_nn::ops::rms_norm`], with the errors of [`LayerNorm`](crate::LayerNorm).
pub fn rms_norm(x: &Tensor, alpha: &Tensor, eps: f32) -> Result<Tensor> {
    apply(Operator::Norm { remove_mean: false, epsilon: eps }, &[x, alpha], x.dims())
}

/// Fused attention: a stand-in for [`candle_nn::ops::sdpa`], which does not run on the CPU.
///
/// Tensors are `[batch, heads, length, width]`, and `k` and `v` may have fewer heads than `q`. `mask` is added
/// to the scores, and broadcasts to `[batch, heads, queries, keys]`. With `do_causal`, the last query sees every
/// key, and each one before it one key fewer. A `softcapping` of 1 means none, as in candle.
/// kernlet's [`Attention`] gives the edge cases.
///
/// ```
/// use candle_core::{Device, Tensor};
///
/// let tokens = Tensor::new(&[2f32, 6.0], &Device::Cpu)?.reshape((1, 1, 2, 1))?;
/// let y = kernlet_candle::ops::sdpa(&tokens.zeros_like()?, &tokens, &tokens, None, true, 1.0, 1.0)?;
/// assert_eq!(y.flatten_all()?.to_vec1::<f32>()?, [2.0, 4.0]);
/// # Ok::<(), candle_core::Error>(())
/// ```
///
/// # Errors
/// If the types differ, the mask's included, if the shapes do not fit together, if `scale` is not finite, or
/// if `softcapping` is negative or not finite.
pub fn sdpa(
    q: &Tensor,
    k: &Tensor,
    v: &Tensor,
    mask: Option<&Tensor>,
    do_causal: bool,
    scale: f32,
    softcapping: f32,
) -> Result<Tensor> {
    let mut attention = Attention::new().scale(scale);
    let shape = attention.output_shape(q.dims(), k.dims(), v.dims()).map_err(Error::wrap)?;
    if do_causal {
        attention = attention.causal(k.dim(2)?.wrapping_sub(q.dim(2)?).cast_signed());
    }
    if softcapping != 1.0 {
        attention = attention.softcap(softcapping);
    }
    let inputs: Vec<_> = [q, k, v].into_iter().chain(mask).collect();
    apply(Operator::Attention(attention), &inputs, &shape)
}

macro_rules! unary_shorthands {
    ($($name:ident, $candle:literal, $op:expr;)+) => {$(
        #[doc = concat!("A stand-in for `", $candle, "`.")]
        pub fn $name(x: &Tensor) -> Result<Tensor> {
            unary(x, $op)
        }
    )+};
}
unary_shorthands! {
    relu, "Tensor::relu", UnaryOp::Relu;
    relu6, "Activation::Relu6", UnaryOp::Clamp { min: 0.0, max: 6.0 };
    sigmoid, "Activation::Sigmoid", UnaryOp::Sigmoid;
    tanh, "Tensor::tanh", UnaryOp::Tanh;
    silu, "Tensor::silu", UnaryOp::Swish;
    gelu, "Tensor::gelu", UnaryOp::GeluTanh;
    gelu_erf, "Tensor::gelu_erf", UnaryOp::Gelu;
    hard_sigmoid, "Activation::HardSigmoid", UnaryOp::HardSigmoid { alpha: 1.0 / 6.0, beta: 0.5 };
    hard_swish, "Activation::HardSwish", UnaryOp::HardSwish;
}

macro_rules! binary_shorthands {
    ($($name:ident, $op:expr;)+) => {$(
        #[doc = concat!("A stand-in for [`Tensor::", stringify!($name), "`], with the errors of [`binary`].")]
        pub fn $name(a: &Tensor, b: &Tensor) -> Result<Tensor> {
            binary(a, b, $op, Activation::none())
        }
    )+};
}
binary_shorthands! {
    broadcast_add, BinaryOp::Add;
    broadcast_sub, BinaryOp::Sub;
    broadcast_mul, BinaryOp::Mul;
    broadcast_div, BinaryOp::Div;
    broadcast_maximum, BinaryOp::Max;
    broadcast_minimum, BinaryOp::Min;
}
