//! Small graphs, built here and run through the public API.

mod activations;
mod bands;
mod branches;
mod builder;
mod convolutions;
mod glue;
mod hostile;
mod memory;
#[path = "../../src/file/proto.rs"]
mod proto;
mod qdq;
mod quantized;
mod recurrent;
mod runs;
mod transformers;
