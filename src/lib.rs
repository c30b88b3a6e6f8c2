//! Fast, accurate CPU kernels for neural-network inference, in pure Rust.
//!
//! The operators are in [`ops`]. They read [`TensorRef`]s, write [`TensorMut`]s, and take a
//! [`Context`], which holds the instruction set, the threads and the scratch memory. The caller
//! owns every tensor: a slice, a [`Tensor`], or a strided view of another library's memory.
//!
//! ```
//! use kernlet::ops::{self, Activation, Conv2d, Padding};
//! use kernlet::{Context, Tensor, TensorRef};
//!
//! let mut cx = Context::new();
//!
//! // A 3x3 box filter on each of two channels. Building it packs the weights.
//! let conv = Conv2d::builder(TensorRef::new(&[1.0f32; 18], &[2, 1, 3, 3])?)
//!     .groups(2)
//!     .padding(Padding::all(1))
//!     .activation(Activation::relu())
//!     .build(&cx)?;
//!
//! // Images are NCHW unless the operator is given another `Layout`.
//! let x = Tensor::from_fn(&[1, 2, 2, 2], |index| index as f32)?;
//! let mut y = Tensor::zeros(&conv.output_shape(x.shape())?)?;
//! conv.run(&mut cx, &x, &mut y)?;
//! assert_eq!(y.as_slice(), [6.0, 6.0, 6.0, 6.0, 22.0, 22.0, 22.0, 22.0]);
//!
//! // Concatenation needs no copy: each operator writes its own channels.
//! let mut both = Tensor::zeros(&[1, 4, 2, 2])?;
//! let (first, second) = both.view_mut().split_at_mut(1, 2)?;
//! conv.run(&mut cx, &x, first)?;
//! ops::neg(&mut cx, &x, second)?;
//! assert_eq!(both.view().get(&[0, 3, 1, 1]), Some(-7.0));
//! # Ok::<(), kernlet::Error>(())
//! ```
//!
//! # Where to look
//!
//! | For | See |
//! |---|---|
//! | Convolution and fully connected layers | [`ops::Conv`], [`ops::ConvTranspose`], [`ops::Linear`], [`ops::fold_batch_norm`] |
//! | Matrix products and attention | [`ops::matmul`], [`ops::MatMul`], [`ops::Attention`], [`ops::Rotary`] |
//! | Layer, RMS, group, instance and Lp normalisation | [`ops::Norm`] |
//! | Pooling | [`ops::Pool`], [`ops::AdaptivePool`] |
//! | Changing the size | [`ops::Resize`], [`ops::pad`], [`ops::DepthToSpace`], [`ops::SpaceToDepth`] |
//! | Activations and other functions of one input | [`ops::unary`], [`ops::UnaryOp`], [`ops::Activation`] |
//! | Arithmetic with broadcasting | [`ops::binary`], [`ops::BinaryOp`], [`ops::mul_add`] |
//! | Softmax, and reductions | [`ops::softmax`], [`ops::log_softmax`], [`ops::reduce`], [`ops::argmax`] |
//! | Copying, and changing type or layout | [`ops::convert`], [`ops::convert_layout`], [`Layout`] |
//! | Ring buffers and irregular windows | [`ops::indirect`] |
//! | Quantised tensors and layers | `ops::int8`, with the feature `int8` |
//! | Threads | [`Context::with_threads`], [`Executor`] |
//!
//! # What every operator promises
//!
//! - A bad argument gives an [`Error`] before anything is written.
//! - Nothing outside the given elements is read or written, and no alignment is needed.
//! - No result depends on alignment, batch size or the number of threads.
//! - NaN propagates between floats, through relu and max pooling too. Subnormals are computed.
//! - The default floating-point mode is assumed, and never changed.
//! - `f16` and `bf16` are computed in `f32` and rounded once.
//!
//! # Features
//!
//! | Feature | Default | Gives |
//! |---|---|---|
//! | `avx512`, `avx2`, `neon`, `simd128` | on | The kernels of that [`Target`] |
//! | `int8` | off | `u8`, `i8` and `i32` tensors, and the quantised operators of `ops::int8` |
//! | `rayon` | off | `Rayon`, an [`Executor`] on rayon's threads |
//! | `ndarray-0_17` | off | `TryFrom` from array views to [`TensorRef`] and [`TensorMut`] |
//!
//! In WebAssembly, [`Target::Simd128`] also needs `RUSTFLAGS='-C target-feature=+simd128'`.
//!
//! # Debug builds
//!
//! Unoptimised vector code is very slow. The kernels are a crate of their own, so one override in
//! the workspace's `Cargo.toml` optimises them and nothing else:
//!
//! ```toml
//! [profile.dev.package.kernlet-kernels]
//! opt-level = 3
//! debug-assertions = false
//! overflow-checks = false
//! ```

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;

#[cfg(all(doctest, feature = "int8"))]
#[doc = include_str!("../docs/int8.md")]
struct Int8Manual;

mod aligned;
mod element;
mod error;
pub mod ops;
mod schedule;
mod selected;
mod target;
mod tensor;

pub use element::{Element, Float, Item};
pub use error::{Error, ErrorKind, Result};
/// The crate that defines the `f16` and `bf16` element types.
pub use half;
#[cfg(feature = "rayon")]
pub use schedule::Rayon;
pub use schedule::{Context, Executor, ThreadPool};
pub use target::{Extension, Target};
pub use tensor::{Layout, Shape, Tensor, TensorMut, TensorRef};
