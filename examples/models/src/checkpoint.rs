//! Named tensors from a safetensors file.

use std::collections::HashMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use kernlet::Tensor;
use safetensors::{Dtype, SafeTensors};

/// The f32 tensors of a safetensors file.
pub struct Checkpoint(HashMap<String, Tensor<f32>>);

impl Checkpoint {
    /// Reads a whole file.
    pub fn load(path: &Path) -> Result<Self> {
        let bytes = fs::read(path)?;
        let file = SafeTensors::deserialize(&bytes).context("damaged, or no safetensors file")?;
        let mut tensors = HashMap::new();
        for (name, view) in file.iter().filter(|(_, view)| view.dtype() == Dtype::F32) {
            let values: Vec<f32> = bytemuck::pod_collect_to_vec(view.data());
            tensors.insert(name.to_string(), Tensor::from_slice(&values, view.shape())?);
        }
        Ok(Self(tensors))
    }

    /// Removes the tensor called `name`, and returns it.
    pub fn take(&mut self, name: &str) -> Result<Tensor<f32>> {
        self.0.remove(name).with_context(|| format!("no f32 tensor is called `{name}`"))
    }
}
