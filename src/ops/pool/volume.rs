//! 3-D pooling.
