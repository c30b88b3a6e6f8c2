//! What the engines in Rust share: reading the inputs, and answering `worker.py`.

use std::path::Path;
use std::time::Instant;
use std::{fs, io};

use anyhow::{Context, Result, bail};
use safetensors::{Dtype, SafeTensors};

/// One of a model's inputs.
pub struct Tensor {
    pub name: String,
    pub shape: Vec<usize>,
    pub values: Values,
}

pub enum Values {
    Floats(Vec<f32>),
    Integers(Vec<i64>),
}

pub fn read_inputs(folder: &Path) -> Result<Vec<Tensor>> {
    let path = folder.join("inputs.safetensors");
    let bytes = fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?;
    let mut tensors = Vec::new();
    for (name, view) in SafeTensors::deserialize(&bytes)?.tensors() {
        let values = match view.dtype() {
            Dtype::F32 => Values::Floats(bytemuck::pod_collect_to_vec(view.data())),
            Dtype::I64 => Values::Integers(bytemuck::pod_collect_to_vec(view.data())),
            other => bail!("input {name:?} is of {other}, and not of F32 or I64"),
        };
        tensors.push(Tensor { name, shape: view.shape().to_vec(), values });
    }
    Ok(tensors)
}

/// Answers the requests on standard input. `load` gives a function that runs the model, and `first_output`
/// reads its result.
pub fn serve<Run: FnMut() -> Result<Outputs>, Outputs>(
    load: impl FnOnce() -> Result<Run>,
    first_output: impl Fn(Outputs) -> Result<Vec<f32>>,
) -> Result<()> {
    let mut requests = io::stdin().lines();
    println!("[]");
    requests.next().context("standard input has no request")??;
    let start = Instant::now();
    let mut run = load()?;
    run()?;
    println!("{:?}", [start.elapsed().as_secs_f64()]);
    for request in requests {
        let (request, mut times) = (request?, Vec::new());
        if let Some(path) = request.strip_prefix("save ") {
            fs::write(path, bytemuck::cast_slice(&first_output(run()?)?))?;
        } else {
            for _ in 0..request.parse::<usize>()? {
                let start = Instant::now();
                run()?;
                times.push(start.elapsed().as_secs_f64());
            }
        }
        println!("{times:?}");
    }
    Ok(())
}
