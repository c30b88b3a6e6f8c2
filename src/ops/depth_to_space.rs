//! Depth to space.
