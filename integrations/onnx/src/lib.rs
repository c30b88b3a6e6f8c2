//! Runs ONNX models on the CPU, in pure Rust, with the kernels of [`kernlet`].
//!
//! ```no_run
//! use kernlet_onnx::kernlet::{Context, Tensor};
//!
//! # let image = Tensor::<f32>::zeros(&[1, 3, 640, 640])?;
//! let model = kernlet_onnx::Model::load("detector.onnx")?;
//! let mut runner = model.runner(Context::new().with_threads(4)?);
//! let outputs = runner.run([("x", image.view())])?;
//!
//! let heat_map = outputs[0].as_slice::<f32>()?;
//! # Ok::<(), kernlet_onnx::Error>(())
//! ```
//!
//! A [`Model`] is immutable, and any number of threads can share it. Each has a [`Runner`] of its own, which
//! takes inputs of any size that the file allows. [`LoadOptions`] sets a memory limit for files that you do
//! not trust.

mod element;
mod env;
mod error;
mod file;
mod graph;
mod input;
mod model;
mod operator;
mod ops;
mod output;
mod plan;
mod port;
mod rewrite;
mod runner;
mod value;

pub use element::{Element, ElementType};
pub use error::{Error, ErrorKind, Result};
pub use input::Input;
/// The crate that defines contexts and tensors.
pub use kernlet;
pub use model::{LoadOptions, Model};
pub use output::{Output, Outputs};
pub use port::{Dimension, Port};
pub use runner::{NodeTime, Runner};
