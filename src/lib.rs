//! Fast, accurate CPU kernels for neural-network inference, in pure Rust.
//!
//! The operators are in [`ops`]. They read [`TensorRef`]s, write [`TensorMut`]s, and take a
//! [`Context`], which holds the instruction set, the threads and the scratch memory.

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;

mod aligned;
mod context;
mod element;
mod error;
pub mod ops;
mod target;
mod tensor;
mod threads;

pub use context::Context;
pub use element::{Element, Float};
pub use error::{Error, ErrorKind, Result};
/// The crate that defines the `f16` and `bf16` element types.
pub use half;
pub use target::Target;
pub use tensor::{Layout, Shape, Tensor, TensorMut, TensorRef};
#[cfg(feature = "rayon")]
pub use threads::Rayon;
pub use threads::{Executor, ThreadPool};
