//! For matrix products and dense convolution.
