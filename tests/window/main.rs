//! Pooling, depthwise convolution and their indirect forms, against naive float64 references.

#[path = "../common/mod.rs"]
mod common;
mod geometry;
mod indirect;
mod pool;
