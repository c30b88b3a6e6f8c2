//! recurrent.

pub(super) const OPERATORS: super::Table = &[];
