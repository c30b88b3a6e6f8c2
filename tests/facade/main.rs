//! Tensors, layouts, targets, threads, and each operator's settings and errors.

#[cfg(target_family = "wasm")]
#[macro_use]
extern crate wasm_test;

mod attention;
#[path = "../common/mod.rs"]
mod common;
mod conv;
mod indirect;
#[cfg(feature = "int8")]
mod int8_conv;
#[cfg(feature = "int8")]
mod int8_convert;
#[cfg(feature = "int8")]
mod int8_depthwise;
#[cfg(feature = "int8")]
mod int8_errors;
#[cfg(feature = "int8")]
mod int8_linear;
#[cfg(feature = "int8")]
mod int8_pool;
mod large_windows;
mod layout;
mod linear;
mod matmul;
#[cfg(feature = "ndarray-0_17")]
mod ndarray;
mod norm;
mod pad;
mod pool;
#[cfg(feature = "rayon")]
mod rayon;
mod reduce;
mod resize;
mod rotary;
mod signals;
#[cfg(target_pointer_width = "64")]
mod sparse_windows;
mod target;
mod tensors;
#[cfg(not(target_family = "wasm"))]
mod threads;
mod transposed;
mod volume;
