//! resize.

pub const FAMILY: super::Family = super::layout::FAMILY;
