//! What the tests ask of the system. In WebAssembly the standard library has none of it, and Node serves.
#![allow(dead_code, unused_imports, reason = "each test binary uses a part")]

#[cfg(not(target_family = "wasm"))]
mod native;
#[cfg(target_family = "wasm")]
mod node;

#[cfg(not(target_family = "wasm"))]
pub use native::*;
#[cfg(target_family = "wasm")]
pub use node::*;
