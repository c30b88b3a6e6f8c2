//! Calls every operator with arbitrary arguments: `cargo +nightly fuzz run api`.
//!
//! Beside a panic, an abort and a stray access, these count as failures: a refused call that has
//! written, a small call that runs out of memory, and results that differ between vector targets or
//! numbers of threads.
#![no_main]

mod allocator;
mod buffer;
mod calls;
mod choices;

use std::sync::Arc;

use kernlet::half::{bf16, f16};
use kernlet::{Context, ErrorKind, Executor, Float, Target};

use crate::calls::Call;
use crate::choices::Choices;

/// Has the work cut up for that many threads, but does it all on one, so that a run repeats exactly.
struct InTurn(usize);

impl Executor for InTurn {
    fn threads(&self) -> usize {
        self.0
    }

    fn run(&self, workers: usize, job: &(dyn Fn(usize) + Sync)) {
        (0..workers).rev().for_each(job);
    }
}

fn check<T: Float>(choices: &mut Choices<'_>) {
    let targets: Vec<_> = Target::available().collect();
    let pair = [(choices.pick(&targets), 1), (choices.pick(&targets), choices.size().min(64))];
    let Some(Call { output, run }) = calls::draw::<T>(choices) else { return };

    let [first, second] = pair.map(|(target, threads)| {
        let mut cx = Context::new().with_target(target).unwrap().with_executor(Arc::new(InTurn(threads)));
        let mut written = output.clone();
        let outcome = written.view_mut().and_then(|view| run(&mut cx, view));
        if let Err(error) = &outcome {
            assert!(written.has_values_of(&output), "written, in spite of: {error}");
            assert!(error.kind() != ErrorKind::Resources || choices.has_large_tensor, "{error}");
        }
        outcome.map(|()| written)
    });
    let [a, b] = pair.map(|(target, _)| target == Target::Scalar);
    if let (Ok(first), Ok(second), true) = (first, second, a == b) {
        assert!(first.has_values_of(&second), "the results differ between {pair:?}");
    }
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let choices = &mut Choices::new(bytes);
    choices.pick(&[check::<f32>, check::<f32>, check::<f16>, check::<bf16>])(choices);
});
