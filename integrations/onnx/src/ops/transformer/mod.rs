//! transformer.

pub(super) const OPERATORS: super::Table = &[];
