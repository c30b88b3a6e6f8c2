//! Builds, loads and runs arbitrary ONNX graphs: `cargo +nightly fuzz run graphs`.
//!
//! Beside a panic, an abort and a stray access, it is a failure if the rewrites change a type or a shape.
#![no_main]
#![allow(dead_code, reason = "the modules serve other targets too")]

#[path = "../../integrations/onnx/tests/graphs/builder.rs"]
mod builder;
mod choices;
mod models;
#[path = "../../integrations/onnx/src/file/proto.rs"]
mod proto;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    models::check_graph(&mut choices::Choices::new(bytes));
});
