//! Prepares, checks and times every engine on one operator for which the peers' ways are raced.

use anyhow::{Context as _, Result};

use crate::agreement::{compare_problem, output_of};
use crate::bench::{Bench, Times};
use crate::engines::Way;
use crate::limits;
use crate::operands::Operands;
use crate::problem::Problem;
use crate::timing::Run;

const RACE_ROUNDS: usize = 7;
/// After two rounds of a race, a way this many times slower than the best drops out.
const HOPELESS: f64 = 1.3;

impl Bench {
    pub fn race(&self, problem: &Problem) -> Result<Times> {
        let operands = Operands::of_problem(problem);
        let widened = problem.widened();
        let expected = self.expected(widened.as_ref().unwrap_or(problem), &operands)?;
        let check = |name: &str, run: &mut Run| {
            compare_problem(problem, &output_of(run, &operands), &expected)
                .with_context(|| format!("{name} disagrees with the first peer's f32 result"))
        };

        let mut ours = self.kernlet.prepare_problem(problem, &operands)?;
        ours.iter_mut().try_for_each(|run| check("kernlet", run))?;
        let xnnpack = self.fastest("XNNPACK", self.xnnpack.ways(problem, &operands)?, check)?;
        let onednn = self.fastest("oneDNN", self.onednn.ways(problem, &operands)?, check)?;
        let (baseline_name, baseline) = match &widened {
            _ if self.kernlet.threads > 1 => {
                ("one-thread", self.kernlet.on_one_thread().prepare_problem(problem, &operands)?)
            }
            Some(widened) => ("f32", self.kernlet.prepare_problem(widened, &operands)?),
            None => ("", None),
        };

        let target = self.kernlet.target;
        let arithmetic = problem.multiply_adds().map(|count| limits::arithmetic(count, target));
        let memory = Some(limits::memory(&operands, problem.weight_type(), target));
        Ok(self.time([ours, xnnpack, onednn, None], (baseline_name, baseline), [arithmetic, memory]))
    }

    /// XNNPACK's result, or oneDNN's where XNNPACK lacks the operator.
    pub fn expected(&self, problem: &Problem, operands: &Operands) -> Result<Vec<f32>> {
        let mut ways = self.xnnpack.ways(problem, operands)?;
        if ways.is_empty() {
            ways = self.onednn.ways(problem, operands)?;
        }
        let way = ways.first_mut().context("neither peer has this operator, so no result can be checked")?;
        Ok(output_of(&mut way.run, operands))
    }

    /// Checks all of a peer's ways, and keeps the fastest.
    pub fn fastest<'a>(
        &self,
        peer: &str,
        mut ways: Vec<Way<'a>>,
        check: impl Fn(&str, &mut Run) -> Result<()>,
    ) -> Result<Option<Run<'a>>> {
        for way in &mut ways {
            check(&format!("{peer} ({})", way.name), &mut way.run)?;
        }
        if ways.len() <= 1 && !self.lists_ways {
            return Ok(ways.pop().map(|way| way.run));
        }
        let times = race(ways.iter_mut().map(|way| &mut way.run));
        if self.lists_ways {
            ways.iter()
                .zip(&times)
                .for_each(|(way, time)| eprintln!("    {time:>12.3} {peer}: {}", way.name));
        }
        Ok(ways.into_iter().zip(times).min_by(|a, b| a.1.total_cmp(&b.1)).map(|(way, _)| way.run))
    }
}

/// Microseconds per call of each run at its best, to choose among them.
fn race<'r, 'a: 'r>(runs: impl Iterator<Item = &'r mut Run<'a>>) -> Vec<f64> {
    let mut timers: Vec<_> = runs.map(|run| (run.calls_per_sample(), run, f64::INFINITY)).collect();
    for round in 0..RACE_ROUNDS {
        let leader = timers.iter().map(|timer| timer.2).fold(f64::INFINITY, f64::min);
        let stays = |best: f64| round < 2 || best <= HOPELESS * leader;
        if round >= 2 && timers.iter().filter(|timer| stays(timer.2)).count() < 2 {
            break;
        }
        for (times, run, best) in timers.iter_mut().filter(|timer| stays(timer.2)) {
            *best = best.min(run.sample(*times));
        }
    }
    timers.into_iter().map(|timer| timer.2 * 1e6).collect()
}
