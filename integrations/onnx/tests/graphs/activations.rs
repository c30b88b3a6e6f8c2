//! activations.
