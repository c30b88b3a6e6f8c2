//! Times kernlet beside XNNPACK and oneDNN in one process. README.md describes the method.

mod agreement;
mod bench;
mod buffer;
mod engines;
mod limits;
mod operands;
mod parse;
mod problem;
mod quantized;
mod quantized_linear;
mod race;
mod report;
mod row;
mod spatial;
mod timing;
mod workload;

use std::fs;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context as _, Result, ensure};
use clap::Parser;
use kernlet::{Context, Target};

use crate::bench::Bench;
use crate::engines::{onednn::Onednn, ours::Kernlet, xnnpack::Xnnpack};
use crate::parse::parse_list;
use crate::report::Report;
use crate::row::{Row, Work};

const DEFAULT_WORKLOADS: &str = include_str!("../workloads.txt");

/// Times kernlet beside XNNPACK and oneDNN, and prints microseconds per call as a table.
#[derive(Parser)]
struct Args {
    /// A workload list [default: benches/peers/workloads.txt]
    workloads: Option<PathBuf>,
    /// Keep the rows whose `family/name` contains TEXT; separate alternatives with commas
    #[arg(long, value_name = "TEXT", value_delimiter = ',')]
    filter: Vec<String>,
    /// Force a target, and cap oneDNN likewise [default: the best one]
    #[arg(long, value_name = "NAME")]
    target: Option<Target>,
    /// Give kernlet a thread pool; the peers stay on one thread
    #[arg(long, value_name = "N", default_value = "1")]
    threads: NonZeroUsize,
    /// Keep kernlet from choosing Winograd convolution
    #[arg(long)]
    direct_only: bool,
    /// Keep kernlet, but not the peers, from using dot products of bytes
    #[arg(long)]
    no_dot_products: bool,
    /// Give kernlet the same 8-bit layers in weights that need all eight bits
    #[arg(long)]
    full_range: bool,
    /// Let oneDNN use AMX for the operators whose ways are raced, as it does for the others
    #[arg(long)]
    amx: bool,
    /// Print the time of every way in which a peer can run an operator, where they are raced
    #[arg(long)]
    ways: bool,
    /// Time to spend on each row
    #[arg(long, default_value = "0.2", value_parser = parse_seconds)]
    seconds: Duration,
}

fn parse_seconds(text: &str) -> Result<Duration> {
    Ok(Duration::try_from_secs_f64(text.parse()?)?)
}

fn select_workloads(args: &Args) -> Result<Vec<Row>> {
    let mut workloads = match &args.workloads {
        Some(path) => (fs::read_to_string(path).map_err(Into::into))
            .and_then(|text| parse_list(&text))
            .with_context(|| path.display().to_string())?,
        None => parse_list(DEFAULT_WORKLOADS)?,
    };
    if !args.filter.is_empty() {
        workloads.retain(|row| args.filter.iter().any(|text| row.label().contains(text)));
        ensure!(!workloads.is_empty(), "no family/name contains `{}`", args.filter.join("` or `"));
    }
    Ok(workloads)
}

fn run(args: &Args) -> Result<()> {
    let workloads = select_workloads(args)?;
    let target = Context::new().with_target(args.target.unwrap_or_else(Target::best))?.target();
    let bench = Bench {
        // oneDNN loads first because it needs the newer C++ runtime of the two.
        // SAFETY: no other thread has started.
        onednn: unsafe { Onednn::load(target, args.amx) }?,
        xnnpack: Xnnpack::load()?,
        kernlet: Kernlet {
            target,
            threads: args.threads.get(),
            direct_only: args.direct_only,
            dot_products: !args.no_dot_products,
            full_range: args.full_range,
        },
        budget: args.seconds,
        lists_ways: args.ways,
    };
    eprintln!("Target {target}, kernlet threads {}", args.threads);

    let mut report = Report::start(target == Target::best())?;
    let mut failures = 0;
    for row in &workloads {
        let times = match &row.work {
            Work::Image(work) => bench.measure(work),
            Work::Raced(problem) => bench.race(problem),
            Work::Quantized(conv) => bench.race_quantized(conv),
            Work::QuantizedLinear(layer) => bench.race_quantized_linear(layer),
        };
        match times {
            Ok(times) => report.row(row, &times)?,
            Err(error) => {
                eprintln!("error: {}: {error:#}", row.label());
                failures += 1;
            }
        }
    }
    report.finish();
    ensure!(failures == 0, "{failures} of {} rows failed", workloads.len());
    Ok(())
}

fn main() -> ExitCode {
    match run(&Args::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
