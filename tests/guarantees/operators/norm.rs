//! Not written yet.

pub use super::layout::FAMILY;
