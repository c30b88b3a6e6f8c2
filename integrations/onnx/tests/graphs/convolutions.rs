//! convolutions.
