//! A call and its twin: checking them, timing them and printing the result.

use std::fmt;
use std::time::Duration;

use anyhow::{Context as _, Result, ensure};
use kernlet::{Context, Target};

use crate::call::Call;
use crate::prepared::prepare;
use crate::timing::{Run, time_in_turns};

/// How many times its twin's time a call may take, unless the twin is its `direct_only` form.
const LIMIT: f64 = 3.0;
/// A smaller difference is the cost of a call, and no cliff.
const NEGLIGIBLE_MICROSECONDS: f64 = 2.0;

pub const HEADER: &str =
    "name\tcall_us\ttwin_us\tratio\tlimit\tverdict\tcall_scratch\ttwin_scratch\tcall_kernel\ttwin_kernel";

#[derive(Clone)]
pub struct Pair {
    pub name: String,
    pub calls: [String; 2],
    pub same_values: bool,
    /// The call's work as a fraction of the twin's.
    pub work: f64,
}

impl Pair {
    /// Two calls of equal work, named by the arguments that run them.
    pub fn new(call: &str, twin: &str) -> Self {
        let name = format!("--pair '{call}' '{twin}'");
        Self { name, calls: [call.into(), twin.into()], same_values: false, work: 1.0 }
    }

    /// Two calls that compute the same thing.
    pub fn equal(call: &str, twin: &str) -> Self {
        Self { same_values: true, ..Self::new(call, twin) }
    }

    /// A call, and the same with other `settings`.
    pub fn varying(call: &str, settings: &str) -> Self {
        Self::equal(call, &format!("{call} {settings}"))
    }

    pub fn measure(&self, target: Target, budget: Duration) -> Result<Measured> {
        self.try_measure(target, budget).with_context(|| self.name.clone())
    }

    fn try_measure(&self, target: Target, budget: Duration) -> Result<Measured> {
        let (call, twin): (Call, Call) = (self.calls[0].parse()?, self.calls[1].parse()?);
        let mut contexts = [Context::new().with_target(target)?, Context::new().with_target(target)?];
        let [call_cx, twin_cx] = &mut contexts;
        let (mut first, mut second) = (prepare(&call, call_cx)?, prepare(&twin, twin_cx)?);
        let runs = [Run::checked(|| first.run(call_cx))?, Run::checked(|| second.run(twin_cx))?];
        let times = time_in_turns(runs.map(Some), budget).map(|time| time.expect("both calls ran"));
        if self.same_values {
            compare(&first.output(), &second.output(), if call.dtype == "f32" { 2e-4 } else { 1e-2 })?;
        }
        let limit = match (twin.direct_only && !call.direct_only, call.hint) {
            (true, true) => 1.2,
            (true, false) => 2.0,
            (false, _) => LIMIT,
        };
        let (scratch, kernels) =
            (contexts.each_ref().map(Context::scratch_bytes), contexts.each_ref().map(kernel));
        Ok(Measured { pair: self.clone(), times, limit, scratch, kernels })
    }
}

fn compare(got: &[f32], expected: &[f32], tolerance: f32) -> Result<()> {
    ensure!(got.len() == expected.len(), "{} outputs, but the twin has {}", got.len(), expected.len());
    for (index, (got, expected)) in got.iter().zip(expected).enumerate() {
        let close = got == expected || (got - expected).abs() <= tolerance * (1.0 + expected.abs());
        ensure!(close, "element {index} is {got}, but the twin has {expected}");
    }
    Ok(())
}

/// The kernel that a context ran last, if its operator has a choice of them.
fn kernel(cx: &Context) -> String {
    let text = format!("{cx:?}");
    let name = text.split_once("last_kernel: Some(").and_then(|(_, rest)| rest.strip_suffix(") }"));
    name.unwrap_or("-").into()
}

pub struct Measured {
    pub pair: Pair,
    times: [f64; 2],
    limit: f64,
    scratch: [usize; 2],
    kernels: [String; 2],
}

impl Measured {
    pub fn ratio(&self) -> f64 {
        self.times[0] / (self.times[1] * self.pair.work)
    }

    /// The share of its limit that the call takes.
    pub fn severity(&self) -> f64 {
        (self.times[0] - NEGLIGIBLE_MICROSECONDS) / (self.times[1] * self.pair.work * self.limit)
    }

    pub fn is_against_direct(&self) -> bool {
        self.limit < LIMIT
    }

    /// Swaps two calls of equal work.
    pub fn reversed(mut self) -> Self {
        let [call, twin] = &self.pair.calls;
        self.pair = Pair { same_values: self.pair.same_values, ..Pair::new(twin, call) };
        self.times.reverse();
        self.scratch.reverse();
        self.kernels.reverse();
        self
    }

    pub fn is_cliff(&self) -> bool {
        self.severity() > 1.0
    }
}

impl fmt::Display for Measured {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { pair, times, limit, scratch, kernels } = self;
        let verdict = if self.is_cliff() { "CLIFF" } else { "ok" };
        write!(
            f,
            "{}\t{:.1}\t{:.1}\t{:.2}\t{limit}\t{verdict}",
            pair.name,
            times[0],
            times[1],
            self.ratio()
        )?;
        write!(f, "\t{}\t{}\t{}\t{}", scratch[0], scratch[1], kernels[0], kernels[1])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn measure(call: &str, twin: &str) -> Result<Measured> {
        Pair::equal(call, twin).measure(Target::best(), Duration::ZERO)
    }

    #[test]
    fn twins_agree_across_layouts_and_views_but_other_calls_do_not() {
        let pool = measure("maxpool x=2x4x5x6 r=2", "maxpool x=2x4x5x6 r=2 layout=nchw4").unwrap();
        assert!(pool.kernels[0].starts_with("Pool("), "{}", pool.kernels[0]);
        measure("relu x=9 xs=-2", "loop x=9").unwrap();
        assert!(measure("maxpool x=2x4x5x6 r=2", "avgpool x=2x4x5x6 r=2").is_err());
    }
}
