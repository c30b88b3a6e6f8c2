//! Loads and runs arbitrary bytes as an ONNX model: `cargo +nightly fuzz run files`.
//!
//! Small models make a good start for its corpus, such as those that the node tests of `kernlet-onnx` generate.
#![no_main]
#![allow(dead_code, reason = "the modules serve other targets too")]

#[path = "../../integrations/onnx/tests/graphs/builder.rs"]
mod builder;
mod choices;
mod models;
#[path = "../../integrations/onnx/src/file/proto.rs"]
mod proto;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| models::check_file(bytes));
