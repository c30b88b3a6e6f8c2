//! glue.
