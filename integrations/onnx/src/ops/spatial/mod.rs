//! spatial.

pub(super) const OPERATORS: super::Table = &[];
