//! transformers.
