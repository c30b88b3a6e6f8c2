//! Classifies a photo with ResNet-18. The network itself is in `examples/models`.

mod hub;
mod photo;

use std::fs;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Context as _, Result, ensure};
use clap::Parser;
use kernlet::{Context, Target, ops};
use models::{Checkpoint, resnet18};
use serde_json::Value;

use crate::hub::Hub;

/// Prints the five most likely ImageNet classes of a photo.
#[derive(Parser)]
struct Args {
    /// A PNG or JPEG file [default: a cat]
    photo: Option<PathBuf>,
    /// Use this copy of timm/resnet18.a1_in1k's model.safetensors, and download nothing. Classes have
    /// names only if an earlier run has cached them
    #[arg(long, value_name = "FILE")]
    weights: Option<PathBuf>,
    /// scalar, avx2, avx512 or neon
    #[arg(long, value_name = "NAME", default_value_t = Target::best())]
    target: Target,
    /// How many threads to compute on
    #[arg(long, value_name = "N", default_value_t = 1)]
    threads: usize,
    #[command(flatten)]
    hub: Hub,
}

fn classify(args: Args) -> Result<()> {
    let mut cx = Context::new().with_target(args.target)?.with_threads(args.threads)?;
    let image = photo::load(args.photo.as_deref())?;

    let offline = args.weights.is_some();
    let weights =
        args.weights.map_or_else(|| args.hub.fetch("timm/resnet18.a1_in1k", "model.safetensors"), Ok)?;
    let remedy = if offline { "" } else { " (delete the file to download it again)" };
    let unusable = || format!("cannot use the weights in {}{remedy}", weights.display());
    let mut network =
        Checkpoint::load(&weights).and_then(|checkpoint| resnet18(&cx, checkpoint)).with_context(unusable)?;
    let labels = match labels(&args.hub, offline) {
        Err(error) if offline => {
            eprintln!("note: showing class numbers without names: {error:#}");
            Value::Null
        }
        labels => labels?,
    };

    // The first run grows the scratch and touches fresh memory, so time the second.
    network.run(&mut cx, &image)?;
    let start = Instant::now();
    let mut scores = network.run(&mut cx, &image)?.to_vec();
    ops::softmax_in_place(&mut cx, &mut scores, 0)?;
    let elapsed = start.elapsed();
    ensure!(scores.iter().all(|score| score.is_finite()), "{}: they give NaN", unusable());

    let mut ranking: Vec<_> = scores.into_iter().enumerate().collect();
    ranking.sort_by(|a, b| b.1.total_cmp(&a.1));
    for (class, probability) in ranking.into_iter().take(5) {
        let label = labels[class.to_string()].as_str().unwrap_or("class");
        println!("{:5.1}%  {label} ({class})", 100.0 * probability);
    }
    println!("target {}, threads {}, {elapsed:.1?}", cx.target(), cx.threads());
    Ok(())
}

/// Class names by number. timm's repository has none, so they come from another ImageNet model's.
fn labels(hub: &Hub, offline: bool) -> Result<Value> {
    let (repository, file) = ("microsoft/resnet-50", "config.json");
    let path = if offline {
        hub.cached(repository, file).context("a run without --weights downloads them")?
    } else {
        hub.fetch(repository, file)?
    };
    let config: Option<Value> = serde_json::from_slice(&fs::read(&path)?).ok();
    let labels = config.and_then(|config| config.get("id2label").cloned());
    labels.with_context(|| format!("{} is damaged: delete it", path.display()))
}

fn main() -> ExitCode {
    match classify(Args::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
