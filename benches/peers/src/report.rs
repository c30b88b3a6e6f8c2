//! The table on standard output, and the commentary on standard error.

use std::io::{self, Write};

use crate::bench::Times;
use crate::row::Row;

/// Ends the name of a family for which the peers have only unoptimised loops.
const REFERENCE_SUFFIX: &str = "-reference";

pub struct Report {
    /// XNNPACK cannot be capped, so it does not count against a capped kernlet.
    counts_xnnpack: bool,
    /// Each family's speed-ups, in order of appearance.
    families: Vec<(String, Vec<f64>)>,
}

impl Report {
    pub fn start(counts_xnnpack: bool) -> io::Result<Self> {
        writeln!(io::stdout(), "family\tname\tkernlet_us\txnnpack_us\tonednn_us\tlimit_us")?;
        Ok(Self { counts_xnnpack, families: Vec::new() })
    }

    pub fn row(&mut self, row: &Row, times: &Times) -> io::Result<()> {
        let cells = [times.kernlet, times.xnnpack, times.onednn, Some(times.limit)].map(|time| match time {
            Some(time) if time < 1.0 => format!("{time:.4}"),
            Some(time) => format!("{time:.3}"),
            None => "-".to_string(),
        });
        writeln!(io::stdout(), "{}\t{}\t{}", row.family, row.name, cells.join("\t"))?;

        let Some(ours) = times.kernlet else { return Ok(()) };
        let xnnpack = times.xnnpack.filter(|_| self.counts_xnnpack);
        let mut notes = Vec::new();
        if let Some(peer) = xnnpack.into_iter().chain(times.onednn).reduce(f64::min) {
            let caveat = if row.family.ends_with(REFERENCE_SUFFIX) { " over a reference loop" } else { "" };
            notes.push(format!("speed-up {:.2}{caveat}", peer / ours));
            match self.families.iter_mut().find(|family| family.0 == row.family) {
                Some((_, speed_ups)) => speed_ups.push(peer / ours),
                None => self.families.push((row.family.clone(), vec![peer / ours])),
            }
        }
        notes.push(format!("{:.0}% of the limit's speed", 100.0 * times.limit / ours));
        if let Some((name, time)) = times.baseline {
            notes.push(format!("{:.2} of the {name} time", ours / time));
        }
        eprintln!("  {:<30} {}", row.label(), notes.join(", "));
        Ok(())
    }

    pub fn finish(self) {
        let peer = if self.counts_xnnpack { "the faster peer" } else { "oneDNN, capped alike" };
        let (reference, optimised): (Vec<_>, Vec<_>) =
            self.families.into_iter().partition(|(family, _)| family.ends_with(REFERENCE_SUFFIX));
        summarise(peer, &optimised);
        if !reference.is_empty() {
            summarise("reference loops, which are not written for speed", &reference);
        }
    }
}

fn summarise(rival: &str, families: &[(String, Vec<f64>)]) {
    eprintln!("Speed-up over {rival}:");
    for (family, speed_ups) in families {
        let rows = speed_ups.len();
        let mean = (speed_ups.iter().map(|ratio| ratio.ln()).sum::<f64>() / rows as f64).exp();
        let lowest = speed_ups.iter().copied().fold(f64::INFINITY, f64::min);
        eprintln!("  {family:<14} geometric mean {mean:.2}, lowest {lowest:.2}, rows {rows}");
    }
}
