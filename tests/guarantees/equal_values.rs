//! No result depends on the vector target, the alignment, the batch, the threads or the position.

use std::fmt::Write;
use std::hash::{DefaultHasher, Hasher};
use std::ops::Range;

use kernlet::half::{bf16, f16};
use kernlet::{Context, Extension, Target};

use crate::common::bounds::Format;
use crate::common::samples::for_each_function;
use crate::common::{chosen_context, contexts, fuses, host};
use crate::memory::Placement;
use crate::operators::{Elementwise, Role};
use crate::rng::Rng;
use crate::trial::{Arenas, Trial};

fn digest(bits: Vec<u32>) -> u64 {
    let mut hasher = DefaultHasher::new();
    hasher.write(bytemuck::cast_slice(&bits));
    hasher.finish()
}

/// Alike for values that [`Trial::assert_equal`] accepts.
fn compared_bits(value: f32) -> u32 {
    if value.is_nan() { u32::MAX } else { (value + 0.0).to_bits() }
}

fn rounds_as_chosen(cx: &Context) -> bool {
    fuses(cx.target()) == fuses(chosen_context().target())
}

/// The other targets, and the chosen one without the extension that it has.
fn other_contexts() -> impl Iterator<Item = Context> {
    let extended = Some(chosen_context()).filter(|cx| cx.uses_extension(Extension::F16Arithmetic));
    let plain = extended.map(|cx| cx.without_extension(Extension::F16Arithmetic));
    contexts().filter(|cx| cx.target() != chosen_context().target()).chain(plain)
}

/// Compares the functions on the inputs of their accuracy tests, and with the signs of their zeros.
fn digest_functions<T: Format>(digests: &mut String) {
    for_each_function::<T>(|function, a, b| {
        let bits = |mut cx| function.specified_bits(&function.run(&mut cx, a, b));
        let chosen = bits(chosen_context());
        for cx in other_contexts().filter(rounds_as_chosen) {
            let target = cx.target();
            assert!(bits(cx) == chosen, "{function:?} of {} on {target}", T::NAME);
        }
        writeln!(digests, "{:016x} {function:?} of {}", digest(chosen), T::NAME).unwrap();
    });
}

/// No CPU has both NEON and AVX2. So this writes a digest of each result of the chosen target to the
/// file `KERNLET_DIGESTS`, and scripts/test-targets and scripts/test-wasm compare the files.
#[test]
fn across_vector_targets() {
    let (mut arenas, mut digests) = (Arenas::new(), String::new());
    for trial in Trial::guarded_and_digested() {
        let chosen = trial.run(&mut arenas, &mut chosen_context(), Placement::PLAIN);
        let others = other_contexts().chain(trial.contexts_without_dot_products());
        for mut cx in others.filter(|cx| rounds_as_chosen(cx) || trial.operator.is_equal_on_scalar()) {
            trial.assert_equal(&chosen, &trial.run(&mut arenas, &mut cx, Placement::PLAIN), &cx);
        }
        writeln!(digests, "{:016x} {trial:?}", digest(chosen.into_iter().map(compared_bits).collect()))
            .unwrap();
    }
    digest_functions::<f32>(&mut digests);
    digest_functions::<f16>(&mut digests);
    digest_functions::<bf16>(&mut digests);
    if let Some(path) = host::var("KERNLET_DIGESTS") {
        host::write(path, digests).unwrap();
    }
}

#[test]
fn across_alignments_and_strides() {
    let (mut arenas, mut rng) = (Arenas::new(), Rng::with_seed(5));
    for trial in Trial::drawn(6, 40) {
        let placements = [Placement::Shifted(rng.usize(1..32)), Placement::Strided(rng.u64(..))];
        for mut cx in trial.contexts() {
            let aligned = trial.run(&mut arenas, &mut cx, Placement::PLAIN);
            for placement in placements {
                trial.assert_equal(
                    &aligned,
                    &trial.run(&mut arenas, &mut cx, placement),
                    &(cx.target(), placement),
                );
            }
        }
    }
}

#[test]
fn across_threads() {
    let mut arenas = Arenas::new();
    for trial in Trial::large() {
        for mut cx in trial.contexts() {
            let alone = trial.run(&mut arenas, &mut cx, Placement::PLAIN);
            let counts: &[usize] = if cx.target() == Target::best() { &[2, 3, 5, 7, 16] } else { &[5] };
            for &threads in counts {
                cx = cx.with_threads(threads).unwrap();
                trial.assert_equal(&alone, &trial.run(&mut arenas, &mut cx, Placement::Shifted(1)), &cx);
            }
        }
    }
}

/// Requires that each range of the batch gives, on its own, what it gives as part of the whole.
fn check_parts(arenas: &mut Arenas, trial: &Trial, parts: &[Range<usize>]) {
    let batch = trial.operands[0].shape[0];
    let cut = |values: &[f32], part: &Range<usize>| {
        values[values.len() / batch * part.start..values.len() / batch * part.end].to_vec()
    };
    for mut cx in trial.contexts() {
        let whole = trial.run(arenas, &mut cx, Placement::PLAIN);
        for part in parts {
            let mut alone = trial.clone();
            for (operand, values) in alone.operands.iter_mut().zip(&mut alone.values) {
                if operand.role == Role::Batch {
                    (operand.shape[0], *values) = (part.len(), cut(values, part));
                }
            }
            let output = alone.run(arenas, &mut cx, Placement::PLAIN);
            trial.assert_equal(&cut(&whole, part), &output, &(cx.target(), part));
        }
    }
}

#[test]
fn across_batch_sizes() {
    let mut arenas = Arenas::new();
    for trial in Trial::drawn(7, 50) {
        if let (Role::Batch, Some(&batch @ 2..)) = (trial.operands[0].role, trial.operands[0].shape.first()) {
            check_parts(&mut arenas, &trial, &[0..1, 1..batch]);
        }
    }
}

#[test]
fn across_positions_and_lengths() {
    let (mut arenas, mut rng) = (Arenas::new(), Rng::with_seed(8));
    for call in Elementwise::all(200, &mut rng) {
        let parts = (1..=17).chain([31, 33, 67, 131]).map(|len| {
            let start = rng.usize(..=200 - len);
            start..start + len
        });
        let parts: Vec<_> = parts.collect();
        check_parts(&mut arenas, &Trial::new(Box::new(call), &mut rng, 30), &parts);
    }
}
