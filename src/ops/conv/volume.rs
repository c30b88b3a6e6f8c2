//! 3-D convolution.
