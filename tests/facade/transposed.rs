//! transposed.
