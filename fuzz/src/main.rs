//! Calls every operator with arbitrary arguments: `cargo +nightly fuzz run api`.
//!
//! Beside a panic, an abort and a stray access, these count as failures: a refused call that has
//! written, a small call that runs out of memory, and results that differ between vector targets,
//! extensions or numbers of threads. Those of 8-bit operators must be equal on the scalar target too.
#![no_main]

mod allocator;
mod buffer;
mod calls;
mod choices;

use std::sync::Arc;

use kernlet::half::{bf16, f16};
use kernlet::{Context, ErrorKind, Executor, Extension, Item, Target};

use crate::calls::{Call, int8};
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

fn check<T: Item>(choices: &mut Choices<'_>, draw: fn(&mut Choices<'_>) -> Option<Call<T>>) {
    let targets: Vec<_> = Target::available().collect();
    let pair = [1, choices.size().min(64)].map(|threads| (choices.pick(&targets), choices.flag(), threads));
    let Some(Call { output, run, is_exact }) = draw(choices) else { return };

    let [first, second] = pair.map(|(target, has_dot_products, threads)| {
        let mut cx = Context::new().with_target(target).unwrap().with_executor(Arc::new(InTurn(threads)));
        if !has_dot_products {
            cx = cx.without_extension(Extension::DotProduct);
        }
        let mut written = output.clone();
        let outcome = written.view_mut().and_then(|view| run(&mut cx, view));
        if let Err(error) = &outcome {
            assert!(written.has_values_of(&output), "written, in spite of: {error}");
            assert!(error.kind() != ErrorKind::Resources || choices.has_large_tensor, "{error}");
        }
        outcome.map(|()| written)
    });
    let [a, b] = pair.map(|(target, ..)| matches!(target, Target::Scalar | Target::Simd128));
    if let (Ok(first), Ok(second), true) = (first, second, a == b || is_exact) {
        assert!(first.has_values_of(&second), "the results differ between {pair:?}");
    }
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let choices = &mut Choices::new(bytes);
    match choices.byte() % 32 {
        0..10 => check(choices, calls::draw::<f32>),
        10..15 => check(choices, calls::draw::<f16>),
        15..20 => check(choices, calls::draw::<bf16>),
        20..24 => check(choices, int8::draw_bytes::<u8>),
        24..27 => check(choices, int8::draw_bytes::<i8>),
        27 => check(choices, int8::draw_layer::<i32>),
        28..30 => check(choices, int8::draw_floats::<f32>),
        30 => check(choices, int8::draw_floats::<f16>),
        _ => check(choices, int8::draw_floats::<bf16>),
    }
});
