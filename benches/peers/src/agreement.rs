//! Checks that the engines compute the same thing before they are timed.

use anyhow::{Result, bail};
use kernlet::Layout;

use crate::operands::Operands;
use crate::problem::{Problem, Statistic};
use crate::spatial::Resizing;
use crate::timing::Run;
use crate::workload::{Dtype, Workload};

/// What one call writes.
pub fn output_of(run: &mut Run, operands: &Operands) -> Vec<f32> {
    operands.output.poison();
    run.once();
    operands.output.to_f32()
}

/// The error allowed to an engine that computes in f32 and rounds once, relative to `1 + |value|`.
pub fn tolerance(dtype: Dtype) -> f32 {
    match dtype {
        Dtype::F32 => 2e-4,
        Dtype::F16 => 1e-3,
        Dtype::Bf16 => 8e-3,
    }
}

/// The same for a peer, which may round every partial result to the element type.
pub fn peer_tolerance(work: &Workload) -> f32 {
    match work.dtype {
        Dtype::F32 => tolerance(Dtype::F32),
        dtype => {
            let terms: usize = work.weights()[1..].iter().product();
            let steps = if work.op.has_window() { terms } else { 4 };
            2.0 * tolerance(dtype) * (steps as f32).sqrt()
        }
    }
}

pub fn compare(work: &Workload, got: &[f32], expected: &[f32], tolerance: f32) -> Result<()> {
    let [_, channels, height, width] = work.output;
    let is_spare_lane = |index: usize| {
        let block = index / (4 * height * width) % channels.div_ceil(4);
        work.output_layout == Layout::Nchw4 && block * 4 + index % 4 >= channels
    };
    compare_with(got, expected, |index, got, expected| {
        (got - expected).abs() <= tolerance * (1.0 + expected.abs()) || is_spare_lane(index)
    })
}

pub fn compare_problem(problem: &Problem, got: &[f32], expected: &[f32]) -> Result<()> {
    let usual = tolerance(Dtype::F32);
    let (absolute, relative) = match problem {
        // Probabilities are all small.
        Problem::Softmax(_) => (0.0, usual),
        Problem::Reduce(reduction) => match reduction.statistic {
            Statistic::Max => (0.0, 0.0),
            // A sum near zero keeps the rounding errors of its larger partial sums.
            Statistic::Sum => (usual.max(2e-6 * reduction.shape[reduction.axis] as f32), usual),
            Statistic::Mean => (usual, usual),
        },
        Problem::Transpose(_) | Problem::Resize(Resizing { nearest: true, .. }) => (0.0, 0.0),
        // The peers compute coordinates in f32, whose error grows with the input.
        Problem::Resize(resizing) => (2e-6 * resizing.input.size.iter().sum::<usize>() as f32, usual),
        _ => (usual, usual),
    };
    compare_with(got, expected, |_, got, expected| {
        (got - expected).abs() <= absolute + relative * expected.abs()
    })
}

fn compare_with(got: &[f32], expected: &[f32], agree: impl Fn(usize, f32, f32) -> bool) -> Result<()> {
    for (index, (&got, &expected)) in got.iter().zip(expected).enumerate() {
        if !agree(index, got, expected) {
            bail!("element {index} is {got}, and should be {expected}");
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::parse::work;
    use crate::row::Work;

    #[test]
    fn wrong_and_unwritten_elements_disagree_but_spare_lanes_do_not() {
        let Work::Image(work) = &work("relu c=3 layout=nchw4") else { panic!() };
        let agrees = |got: [f32; 4]| compare(work, &got, &[1.0; 4], 1e-3).is_ok();
        assert!(agrees([1.0, 1.001, 1.0, f32::NAN]));
        assert!(!agrees([1.0, 1.01, 1.0, 1.0]));
        assert!(!agrees([1.0, 1.0, f32::NAN, 1.0]));
    }
}
