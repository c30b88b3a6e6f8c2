//! rten's side of the whole-network benchmark.

#[path = "../../src/worker.rs"]
mod worker;

use std::env;
use std::path::Path;

use anyhow::{Context, Result};
use rten::{ModelOptions, Value};

use crate::worker::{Tensor, Values};

fn named_value(Tensor { name, shape, values }: Tensor) -> Result<(String, Value)> {
    let value = match values {
        Values::Floats(values) => Value::from_shape(shape, values)?,
        // rten holds 64-bit integers in 32 bits.
        Values::Integers(values) => {
            Value::from_shape(shape, values.into_iter().map(i32::try_from).collect::<Result<_, _>>()?)?
        }
    };
    Ok((name, value))
}

fn main() -> Result<()> {
    let folder = env::args_os().nth(1).context("usage: RTEN_NUM_THREADS=N networks-rten FOLDER")?;
    let folder = Path::new(&folder);
    let inputs = &worker::read_inputs(folder)?.into_iter().map(named_value).collect::<Result<Vec<_>>>()?;
    let load = || {
        let model =
            ModelOptions::with_all_ops().prepack_weights(true).load_file(folder.join("model.onnx"))?;
        Ok(move || {
            let inputs = inputs.iter().map(|(name, value)| Ok((model.node_id(name)?, value.into())));
            Ok(model.run(inputs.collect::<Result<_>>()?, model.output_ids(), None)?)
        })
    };
    worker::serve(load, |outputs| {
        let output = outputs[0].as_tensor_view::<f32>().context("the first output is not of f32")?;
        Ok(output.iter().copied().collect())
    })
}
