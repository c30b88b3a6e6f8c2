//! Tensors, layouts, targets, threads, and each operator's settings and errors.

#[path = "../common/mod.rs"]
mod common;
mod conv;
mod indirect;
mod large_windows;
mod layout;
mod linear;
#[cfg(feature = "ndarray-0_17")]
mod ndarray;
mod pool;
#[cfg(feature = "rayon")]
mod rayon;
mod sparse_windows;
mod target;
mod tensors;
mod threads;
