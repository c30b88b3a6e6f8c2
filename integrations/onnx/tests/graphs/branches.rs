//! branches.
