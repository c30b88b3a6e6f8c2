//! kernlet's side of the whole-network benchmark. README.md describes the method.

use std::io;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result, bail};
use clap::Parser;
use kernlet::{Context, Target};
use models::{Checkpoint, Network};
use serde_json::json;

const PROFILE_RUNS: usize = 40;

/// Runs a network that `benches/networks/run` has exported.
#[derive(Parser)]
struct Args {
    /// The network's folder, named after it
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

/// Prints the logits, then answers each line, a number of runs, with their times in seconds.
fn serve(cx: &mut Context, network: &mut Network, image: &[f32]) -> Result<()> {
    println!("{}", json!(network.run(cx, image)?));
    for line in io::stdin().lines() {
        let mut times = Vec::new();
        for _ in 0..line?.parse::<usize>()? {
            let start = Instant::now();
            network.run(cx, image)?;
            times.push(start.elapsed().as_secs_f64());
        }
        println!("{}", json!(times));
    }
    Ok(())
}

/// A layer's time in each run. The shapes are those of its first band.
struct Profile {
    name: String,
    shapes: String,
    calls: usize,
    times: [Duration; PROFILE_RUNS],
}

/// Times the layers inside whole runs, so that each meets the caches as the one before left them.
fn profile(cx: &mut Context, network: &mut Network, image: &[f32]) -> Result<()> {
    let mut layers: Vec<Profile> = Vec::new();
    for run in 0..PROFILE_RUNS {
        let mut start = Instant::now();
        network.run_observed(cx, image, |name, x, y| {
            let elapsed = start.elapsed();
            let index = layers.iter().position(|layer| layer.name == name).unwrap_or_else(|| {
                let (name, shapes) = (name.to_string(), format!("{x:?}\t{y:?}"));
                layers.push(Profile { name, shapes, calls: 0, times: [Duration::ZERO; _] });
                layers.len() - 1
            });
            layers[index].calls += usize::from(run == 0);
            layers[index].times[run] += elapsed;
            start = Instant::now();
        })?;
    }
    println!("layer\tinput\toutput\tbands\tus");
    let mut total = 0.0;
    for Profile { name, shapes, calls, mut times } in layers {
        times.sort();
        let microseconds = times[PROFILE_RUNS / 4].as_secs_f64() * 1e6;
        println!("{name}\t{shapes}\t{calls}\t{microseconds:.1}");
        total += microseconds;
    }
    println!("total\t-\t-\t-\t{total:.1}");
    Ok(())
}

fn main() -> Result<()> {
    let args = Args::parse();
    let prepare = match args.folder.file_name().and_then(|name| name.to_str()) {
        Some("resnet18") => models::resnet18,
        Some("mobilenetv2") => models::mobilenet_v2,
        _ => bail!("the folder must be called resnet18 or mobilenetv2"),
    };
    let mut cx = Context::new().with_target(args.target)?.with_threads(args.threads)?;
    let path = args.folder.join("model.safetensors");
    let mut checkpoint = Checkpoint::load(&path).with_context(|| path.display().to_string())?;
    let image = checkpoint.take("input")?;
    let mut network = prepare(&cx, checkpoint)?;
    let task = if args.profile { profile } else { serve };
    task(&mut cx, &mut network, image.as_slice())
}
