//! Prepares, checks and times every engine on one convolution, pool or elementwise operator.

use std::time::Duration;

use anyhow::{Context as _, Result};

use crate::agreement::{compare, output_of, peer_tolerance, tolerance};
use crate::engines::onednn::{Onednn, Path};
use crate::engines::ours::Kernlet;
use crate::engines::xnnpack::Xnnpack;
use crate::limits;
use crate::operands::Operands;
use crate::timing::{Run, time_in_turns};
use crate::workload::{Dtype, Op, Workload};

const PEER_NAMES: [&str; 3] = ["XNNPACK", "oneDNN", "oneDNN with reorders"];

pub struct Bench {
    pub kernlet: Kernlet,
    pub xnnpack: Xnnpack,
    pub onednn: Onednn,
    pub budget: Duration,
    /// Whether to print the time of each way that is raced.
    pub lists_ways: bool,
}

/// Microseconds per call.
pub struct Times {
    pub kernlet: Option<f64>,
    pub xnnpack: Option<f64>,
    pub onednn: Option<f64>,
    pub limit: f64,
    /// kernlet's time for a plainer form of the same work, and that form's name.
    pub baseline: Option<(&'static str, f64)>,
}

impl Bench {
    pub fn measure(&self, work: &Workload) -> Result<Times> {
        let operands = Operands::new(work, work.dtype);
        let mut ours = self.kernlet.prepare(work, &operands)?;
        let mut peers = self.prepare_peers(work, &operands)?;

        let expected = match work.dtype {
            Dtype::F32 => first_output(&mut peers, &operands)?,
            _ => self.output_in_f32(work)?,
        };
        let check = |name, run: &mut Option<Run>, tolerance| {
            let Some(run) = run else { return Ok(()) };
            compare(work, &output_of(run, &operands), &expected, tolerance)
                .with_context(|| format!("{name} disagrees with the first peer's f32 result"))
        };
        for (name, run) in PEER_NAMES.into_iter().zip(&mut peers) {
            check(name, run, peer_tolerance(work))?;
        }
        check("kernlet", &mut ours, tolerance(work.dtype))?;

        let everyday =
            work.everyday_form().map(|(name, work)| (name, Operands::new(&work, work.dtype), work));
        let (baseline_name, baseline) = match &everyday {
            _ if self.kernlet.threads > 1 => {
                ("one-thread", self.kernlet.on_one_thread().prepare(work, &operands)?)
            }
            Some((name, operands, work)) => (*name, self.kernlet.prepare(work, operands)?),
            None => ("", None),
        };
        let target = self.kernlet.target;
        let arithmetic = (work.op == Op::Conv).then(|| limits::arithmetic(work.multiply_adds(), target));
        let memory = Some(limits::memory(&operands, work.dtype, target));
        let [xnnpack, plain, blocked] = peers;
        Ok(self.time([ours, xnnpack, plain, blocked], (baseline_name, baseline), [arithmetic, memory]))
    }

    /// Times kernlet, XNNPACK, up to two paths of oneDNN, a named baseline and both limits, in turns.
    pub fn time<'a>(
        &self,
        [ours, xnnpack, plain, blocked]: [Option<Run<'a>>; 4],
        (baseline_name, baseline): (&'static str, Option<Run<'a>>),
        [arithmetic, memory]: [Option<Run<'a>>; 2],
    ) -> Times {
        let runs = [ours, xnnpack, baseline, plain, blocked, arithmetic, memory];
        let [kernlet, xnnpack, baseline, plain, blocked, arithmetic, memory] =
            time_in_turns(runs, self.budget);
        Times {
            kernlet,
            xnnpack,
            onednn: plain.into_iter().chain(blocked).reduce(f64::min),
            limit: arithmetic.into_iter().chain(memory).fold(0.0, f64::max),
            baseline: baseline.map(|time| (baseline_name, time)),
        }
    }

    fn prepare_peers<'a>(
        &'a self,
        work: &'a Workload,
        operands: &'a Operands,
    ) -> Result<[Option<Run<'a>>; 3]> {
        Ok([
            self.xnnpack.prepare(work, operands)?,
            self.onednn.prepare(work, operands, Path::Plain)?,
            self.onednn.prepare(work, operands, Path::Blocked)?,
        ])
    }

    /// A peer's f32 result on a 16-bit workload's values. The peers lack many 16-bit operators.
    fn output_in_f32(&self, work: &Workload) -> Result<Vec<f32>> {
        let wide = work.in_f32();
        let operands = Operands::new(&wide, work.dtype);
        first_output(&mut self.prepare_peers(&wide, &operands)?, &operands)
    }
}

fn first_output(peers: &mut [Option<Run>], operands: &Operands) -> Result<Vec<f32>> {
    let run = peers.iter_mut().flatten().next();
    Ok(output_of(run.context("neither peer has this operator, so no result can be checked")?, operands))
}
