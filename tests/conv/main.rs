//! Convolution against a naive float64 reference.

mod case;
#[path = "../common/mod.rs"]
mod common;
mod dense;
mod depthwise;
mod settings;
