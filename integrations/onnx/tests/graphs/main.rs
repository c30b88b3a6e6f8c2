//! Small graphs, built here and run through the public API.

#[cfg(target_family = "wasm")]
#[macro_use]
extern crate wasm_test;

mod activations;
mod bands;
mod branches;
mod builder;
mod convolutions;
mod glue;
#[cfg(target_family = "wasm")]
#[path = "../../../../tests/common/host/node.rs"]
#[allow(dead_code, reason = "these tests only report their panics")]
mod host;
mod hostile;
mod memory;
#[path = "../../src/file/proto.rs"]
mod proto;
mod qdq;
mod quantized;
mod recurrent;
mod runs;
mod transformers;
