//! The order in which the layers of a chain compute their rows.

use std::ops::Range;

use super::Stage;

/// One call of a layer.
pub(super) struct Pass {
    pub stage: usize,
    /// The output rows that it computes.
    pub rows: Range<usize>,
    /// The row at the top of its buffer. Those from here to the new ones are kept from earlier passes.
    pub top: usize,
}

/// The passes that give the `bands` of the last stage's output in turn. None computes a row twice.
pub(super) fn passes(stages: &[Stage<'_>], bands: impl Iterator<Item = Range<usize>>) -> Vec<Pass> {
    let (mut passes, mut done) = (Vec::new(), vec![0; stages.len()]);
    for mut wanted in bands {
        let first = passes.len();
        for (index, stage) in stages.iter().enumerate().rev() {
            let top = wanted.start - wanted.start % stage.grain();
            let rows = top.max(done[index])..wanted.end.next_multiple_of(stage.grain());
            if rows.is_empty() {
                break;
            }
            (done[index], wanted) = (rows.end, stage.reads(&rows).0);
            passes.push(Pass { stage: index, rows, top });
        }
        passes[first..].reverse();
    }
    passes
}
