//! What rounding may not spoil: long sums, the speed of results that vanish, and the bits of a copy.

#[path = "../common/mod.rs"]
mod common;
mod copies;
mod long_sums;
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
mod underflow;

use kernlet::{Float, Layout, Tensor};

/// Lays out NCHW values without the library's help. Spare lanes are NaN.
fn from_nchw<T: Float>(values: &[T], layout: Layout, dims: [usize; 4]) -> Tensor<T> {
    let mut tensor = common::poisoned(&layout.shape(dims).unwrap());
    common::places(layout, dims).zip(values).for_each(|(place, &value)| tensor.as_mut_slice()[place] = value);
    tensor
}
