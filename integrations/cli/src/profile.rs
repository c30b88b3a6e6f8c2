//! The time by node and by operator.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::{self, Write};
use std::time::Duration;

use kernlet_onnx::NodeTime;

use crate::{median, millis};

/// Prints each node's median over the `runs`, in the model's order, and then their sums by operator.
pub fn print(out: &mut impl Write, runs: &[Vec<NodeTime>]) -> io::Result<()> {
    let nodes = runs.first().into_iter().flatten().enumerate();
    let nodes: Vec<_> =
        nodes.map(|(index, node)| (node, median(runs.iter().map(|run| run[index].time).collect()))).collect();
    let total = nodes.iter().map(|(_, time)| *time).sum::<Duration>().max(Duration::from_nanos(1));
    let width = nodes.iter().map(|(node, _)| node.operator.len()).fold(22, usize::max);
    let figures = |time| format!("{:10.4} {:6.1}", millis(time), 100.0 * time.div_duration_f64(total));

    writeln!(out, "\n{:>10} {:>6}  {:<width$} {:<22} node", "ms", "%", "operator", "output")?;
    let mut operators = BTreeMap::<_, (Duration, usize)>::new();
    for (NodeTime { name, operator, shape, .. }, time) in nodes {
        let (shape, name) = (format!("{shape:?}"), name.escape_debug());
        writeln!(out, "{}  {operator:<width$} {shape:<22} {name}", figures(time))?;
        let (sum, count) = operators.entry(operator).or_default();
        (*sum, *count) = (*sum + time, *count + 1);
    }

    writeln!(out, "\n{:>10} {:>6}  {:<width$} nodes", "ms", "%", "operator")?;
    let mut operators = Vec::from_iter(operators);
    operators.sort_by_key(|&(_, (time, _))| Reverse(time));
    for (operator, (time, count)) in operators {
        writeln!(out, "{}  {operator:<width$} {count}", figures(time))?;
    }
    writeln!(out)
}
