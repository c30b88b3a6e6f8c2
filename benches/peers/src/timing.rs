//! Times several engines in turns, so that a noisy moment hits them all alike.

use std::time::{Duration, Instant};

use anyhow::Result;

/// Short enough that most samples see no interrupt.
const SAMPLE_SECONDS: f64 = 1e-3;
const MIN_ROUNDS: usize = 5;

/// A prepared piece of work. Its argument is how many times to do it.
pub struct Run<'a>(Box<dyn FnMut(u32) + 'a>);

impl<'a> Run<'a> {
    pub fn new(mut work: impl FnMut() + 'a) -> Self {
        Self(Box::new(move |times| (0..times).for_each(|_| work())))
    }

    /// Tries `work` once, so that a refusal is an error and not a time.
    pub fn checked(mut work: impl FnMut() -> kernlet::Result<()> + 'a) -> Result<Self> {
        work()?;
        Ok(Self::new(move || work().expect("the same call succeeded before")))
    }

    pub fn once(&mut self) {
        self.0(1);
    }

    /// Seconds per call, with this engine's data brought into the caches first.
    pub fn sample(&mut self, times: u32) -> f64 {
        self.once();
        let start = Instant::now();
        self.0(times);
        start.elapsed().as_secs_f64() / f64::from(times)
    }

    pub fn calls_per_sample(&mut self) -> u32 {
        let mut times = 1;
        loop {
            let seconds = self.sample(times);
            if seconds * f64::from(times) > SAMPLE_SECONDS / 20.0 {
                return (SAMPLE_SECONDS / seconds).ceil() as u32;
            }
            times *= 8;
        }
    }
}

/// Microseconds per call of each run: the lower quartile of its samples, as noise only adds time.
pub fn time_in_turns<const N: usize>(runs: [Option<Run>; N], budget: Duration) -> [Option<f64>; N] {
    let mut timers = runs.map(|run| run.map(|mut run| (run.calls_per_sample(), run, Vec::new())));
    let start = Instant::now();
    let mut rounds = 0;
    while rounds < MIN_ROUNDS || start.elapsed() < budget {
        for (times, run, samples) in timers.iter_mut().flatten() {
            samples.push(run.sample(*times));
        }
        rounds += 1;
    }
    timers.map(|timer| {
        let (_, _, mut samples) = timer?;
        samples.sort_by(f64::total_cmp);
        Some(samples[rounds / 4] * 1e6)
    })
}
