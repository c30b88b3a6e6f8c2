//! kernlet's side of the whole-network benchmark. README.md describes the method.

mod worker;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use clap::Parser;
use kernlet_onnx::kernlet::{Context, Target, TensorRef};
use kernlet_onnx::{Input, Model, NodeTime, Runner};

use crate::worker::{Tensor, Values};

const PROFILE_RUNS: usize = 40;

/// Runs a network that `benches/networks/run` has fetched or exported.
#[derive(Parser)]
struct Args {
    /// The network's folder, with model.onnx and inputs.safetensors
    folder: PathBuf,
    /// How many threads to compute on
    #[arg(long, value_name = "N", default_value_t = 1)]
    threads: usize,
    /// scalar, avx2, avx512 or neon
    #[arg(long, value_name = "NAME", default_value_t = Target::best())]
    target: Target,
    /// Print each layer's time, in place of answering requests on standard input
    #[arg(long)]
    profile: bool,
}

impl Args {
    fn load(&self) -> Result<Runner> {
        let cx = Context::new().with_target(self.target)?.with_threads(self.threads)?;
        Ok(Model::options().target(self.target).load(self.folder.join("model.onnx"))?.runner(cx))
    }
}

fn named_view(Tensor { name, shape, values }: &Tensor) -> Result<(&str, Input<'_>)> {
    let view = match values {
        Values::Floats(values) => TensorRef::new(values, shape)?.into(),
        Values::Integers(values) => TensorRef::new(values, shape)?.into(),
    };
    Ok((name, view))
}

/// Times the layers inside whole runs, so that each meets the caches as the one before left them.
fn profile(mut runner: Runner, inputs: &[(&str, Input<'_>)]) -> Result<()> {
    let runs = (0..PROFILE_RUNS).map(|_| Ok(runner.profile(inputs.iter().copied())?.1));
    let runs = runs.collect::<Result<Vec<_>>>()?;
    println!("layer\toperator\toutput\tus");
    let mut total = 0.0;
    for (index, NodeTime { name, operator, shape, .. }) in runs[0].iter().enumerate() {
        let mut times: Vec<Duration> = runs.iter().filter_map(|run| Some(run.get(index)?.time)).collect();
        times.sort();
        let microseconds = times[times.len() / 4].as_secs_f64() * 1e6;
        println!("{name}\t{operator}\t{shape:?}\t{microseconds:.1}");
        total += microseconds;
    }
    println!("total\t-\t-\t{total:.1}");
    Ok(())
}

fn main() -> Result<()> {
    let args = Args::parse();
    let tensors = worker::read_inputs(&args.folder)?;
    let inputs = &tensors.iter().map(named_view).collect::<Result<Vec<_>>>()?;
    if args.profile {
        return profile(args.load()?, inputs);
    }
    let load = || args.load().map(|mut runner| move || Ok(runner.run(inputs.iter().copied())?));
    worker::serve(load, |outputs| Ok(outputs[0].as_slice()?.to_vec()))
}
