//! The constants that change results, because they fix the order of a sum. They are the same on
//! every target and every CPU.

pub mod attention;
pub mod conv;
pub mod matmul;
pub mod norm;
pub mod reduce;
pub mod resize;
pub mod sliding;
