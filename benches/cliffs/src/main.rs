//! Times calls beside twins that should cost the same. README.md describes the method.

mod call;
mod known;
mod operand;
mod pair;
mod prepared;
mod search;
#[path = "../../peers/src/timing.rs"]
mod timing;

use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, ensure};
use clap::Parser;
use fastrand::Rng;
use kernlet::Target;

use crate::pair::{HEADER, Measured, Pair};

/// The time spent on a pair that is printed.
const BUDGET: Duration = Duration::from_millis(60);

/// Times calls beside twins that should cost the same, and fails if one is far slower.
#[derive(Parser)]
struct Args {
    /// Keep the pairs, or the families of a search, whose name contains TEXT; separate alternatives with commas
    #[arg(long, value_name = "TEXT", value_delimiter = ',')]
    filter: Vec<String>,
    /// Time these two calls in place of the known pairs; may be repeated
    #[arg(long, num_args = 2, value_names = ["CALL", "TWIN"], conflicts_with_all = ["filter", "search"])]
    pair: Vec<String>,
    /// Draw N random calls of each family in place of the known pairs
    #[arg(long, value_name = "N")]
    search: Option<usize>,
    /// The seed of the search
    #[arg(long, value_name = "S", default_value = "0", requires = "search")]
    seed: u64,
    /// How many pairs of each family the search prints
    #[arg(long, value_name = "N", default_value = "10", requires = "search")]
    worst: usize,
    /// Force a target [default: the best one]
    #[arg(long, value_name = "NAME")]
    target: Option<Target>,
}

impl Args {
    fn keeps(&self, name: &str) -> bool {
        self.filter.is_empty() || self.filter.iter().any(|text| name.contains(text))
    }

    fn pairs(&self, target: Target) -> Result<Vec<Pair>> {
        if !self.pair.is_empty() {
            return Ok(self.pair.chunks(2).map(|calls| Pair::new(&calls[0], &calls[1])).collect());
        }
        let Some(draws) = self.search else {
            return Ok(known::pairs().into_iter().filter(|pair| self.keeps(&pair.name)).collect());
        };
        let mut worst = Vec::new();
        for (family, draw) in search::FAMILIES.into_iter().filter(|(family, _)| self.keeps(family)) {
            let mut rng = Rng::with_seed(self.seed);
            let pairs = (0..draws).flat_map(|_| draw(&mut rng));
            let mut found = pairs.map(|pair| slower_first(&pair, target)).collect::<Result<Vec<_>>>()?;
            let cliffs = found.iter().filter(|measured| measured.is_cliff()).count();
            eprintln!("{family}: {cliffs} of {} pairs are beyond their limit", found.len());
            found.sort_by(|a, b| b.severity().total_cmp(&a.severity()));
            worst.extend(found.into_iter().take(self.worst).map(|measured| measured.pair));
        }
        Ok(worst)
    }
}

/// A brief timing. Winograd's algorithm is meant to beat `direct_only`, so that pair keeps its order.
fn slower_first(pair: &Pair, target: Target) -> Result<Measured> {
    let measured = pair.measure(target, Duration::ZERO)?;
    Ok(if measured.ratio() < 1.0 && !measured.is_against_direct() { measured.reversed() } else { measured })
}

fn run(args: &Args) -> Result<()> {
    let target = args.target.unwrap_or_else(Target::best);
    let pairs = args.pairs(target)?;
    ensure!(!pairs.is_empty(), "no pair is selected");
    writeln!(io::stdout(), "{HEADER}")?;
    let mut cliffs = 0;
    for pair in &pairs {
        let measured = pair.measure(target, BUDGET)?;
        writeln!(io::stdout(), "{measured}")?;
        cliffs += usize::from(measured.is_cliff());
    }
    ensure!(cliffs == 0, "{cliffs} of {} pairs are beyond their limit", pairs.len());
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
