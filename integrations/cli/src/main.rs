//! The command line, which runs and times a model before any code is written.

mod data;
mod draw;
mod profile;
mod storage;

use std::io::{self, Write};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use clap::Parser;
use kernlet_onnx::kernlet::{Context, Target};
use kernlet_onnx::{LoadOptions, Model};

use crate::draw::Shape;

/// Runs and times an ONNX model.
#[derive(Parser)]
#[command(name = "kernlet", version)]
struct Arguments {
    /// An .onnx file
    model: PathBuf,
    /// Read the inputs from a safetensors file, keyed by the graph's names. Without one they are drawn
    #[arg(long, value_name = "FILE")]
    inputs: Option<PathBuf>,
    /// Write the outputs to a safetensors file
    #[arg(long, value_name = "FILE")]
    outputs: Option<PathBuf>,
    /// Fix the dynamic axes of a drawn input. May be repeated
    #[arg(long, value_name = "NAME=1x3x640x640", conflicts_with = "inputs")]
    shape: Vec<Shape>,
    /// The number of threads
    #[arg(long, value_name = "N", default_value = "1")]
    threads: NonZeroUsize,
    /// The instruction set: avx512, avx2, neon or scalar
    #[arg(long, value_name = "NAME", default_value_t = Target::best())]
    target: Target,
    /// Print the time by node and by operator
    #[arg(long)]
    profile: bool,
    /// Time N runs after a warm-up. The last word of the output is their median in milliseconds
    #[arg(long, value_name = "N")]
    runs: Option<NonZeroUsize>,
    /// Run each node as the file has it, without folding or fusing
    #[arg(long)]
    no_rewrites: bool,
    /// The most mebibytes for the file, for the weights, and for the tensors of a run
    #[arg(long, value_name = "MIB")]
    memory_limit: Option<usize>,
}

fn main() -> ExitCode {
    let Err(error) = run(&Arguments::parse(), &mut io::stdout().lock()) else { return ExitCode::SUCCESS };
    eprintln!("error: {error:#}");
    ExitCode::FAILURE
}

fn run(arguments: &Arguments, out: &mut impl Write) -> Result<()> {
    let Arguments { threads, target, runs, .. } = *arguments;
    let limit = arguments.memory_limit.map(|mebibytes| mebibytes.saturating_mul(1 << 20));
    let cx = Context::new().with_target(target)?.with_threads(threads.get())?;
    let options = Model::options().rewrites(!arguments.no_rewrites).target(target);
    let options = limit.into_iter().fold(options, LoadOptions::memory_limit);
    let (model, time) = timed(|| options.load(&arguments.model))?;
    let nodes = model.operators().count();
    writeln!(out, "loaded in {:.1} ms; nodes: {nodes}, target: {target}, threads: {threads}", millis(time))?;

    let data = match &arguments.inputs {
        Some(path) => storage::read(path, model.inputs())?,
        None => draw::inputs(model.inputs(), &arguments.shape, limit.unwrap_or(usize::MAX))?,
    };
    let source = if arguments.inputs.is_some() { "read" } else { "drawn" };
    for (port, data) in model.inputs().iter().zip(&data) {
        writeln!(out, "input  {port}, {source} as {:?}", data.shape())?;
    }
    let inputs: Vec<_> =
        model.inputs().iter().zip(&data).map(|(port, data)| (port.name(), data.input())).collect();

    let mut runner = model.runner(cx);
    let (outputs, first) =
        timed(|| runner.run(inputs.iter().copied())).map_err(|error| match arguments.inputs {
            None if !inputs.is_empty() => anyhow!("{error} (the inputs were drawn: try --shape or --inputs)"),
            _ => error.into(),
        })?;
    for (port, output) in model.outputs().iter().zip(&outputs) {
        writeln!(out, "output {port}, computed as {:?}", output.shape())?;
    }
    let file = arguments.outputs.as_ref().map(|path| storage::encode(&outputs).map(|bytes| (path, bytes)));
    let file = file.transpose()?;
    // Later runs reuse the memory.
    drop(outputs);

    let count = runs.map_or(0, NonZeroUsize::get);
    let times = (0..count).map(|_| timed(|| runner.run(inputs.iter().copied())).map(|(_, time)| time));
    let times = times.collect::<Result<Vec<_>, _>>()?;
    if arguments.profile {
        let profiles =
            (0..count.max(1)).map(|_| runner.profile(inputs.iter().copied()).map(|(_, nodes)| nodes));
        profile::print(out, &profiles.collect::<Result<Vec<_>, _>>()?)?;
    }
    if let Some((path, bytes)) = file {
        storage::write(path, &bytes)?;
    }
    writeln!(out, "first run, in ms: {:.4}", millis(first))?;
    if count > 0 {
        writeln!(out, "median of {count} more, in ms: {:.4}", millis(median(times)))?;
    }
    Ok(())
}

fn timed<T, E>(work: impl FnOnce() -> Result<T, E>) -> Result<(T, Duration), E> {
    let start = Instant::now();
    work().map(|result| (result, start.elapsed()))
}

fn millis(time: Duration) -> f64 {
    time.as_secs_f64() * 1e3
}

/// Panics if there are no times.
fn median(mut times: Vec<Duration>) -> Duration {
    times.sort();
    (times[(times.len() - 1) / 2] + times[times.len() / 2]) / 2
}
