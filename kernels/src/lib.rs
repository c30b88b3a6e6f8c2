//! The vector kernels behind `kernlet`. This crate is internal: depend on `kernlet` instead.
//!
//! Kernels take strided views and plain numbers. They know no tensors, start no threads and
//! allocate nothing. Entry points are not generic, so all vector code is compiled here, once.
//! They panic on arguments that do not fit together, which `kernlet` rules out beforehand.
//!
//! A module imports only from those listed above it.

pub mod base;

pub mod simd;

mod math;

pub mod elementwise;

pub mod stage;

mod gemm;

pub mod reduce;

pub mod matmul;
pub mod norm;
pub mod rotary;

pub mod attention;
pub mod conv;
pub mod sliding;
pub mod transposed;

pub mod resize;

#[cfg(feature = "int8")]
pub mod int8;
