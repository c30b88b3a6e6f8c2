//! glue.

pub(super) const OPERATORS: super::Table = &[];
