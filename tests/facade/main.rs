//! Tensors, layouts, targets, threads and the fully connected layer.

#[path = "../common/mod.rs"]
mod common;
mod layout;
mod linear;
#[cfg(feature = "ndarray-0_17")]
mod ndarray;
mod target;
mod tensors;
mod threads;
