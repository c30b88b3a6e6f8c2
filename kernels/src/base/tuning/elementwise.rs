//! For elementwise functions, copies and reductions.
