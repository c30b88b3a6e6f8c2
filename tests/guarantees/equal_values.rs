//! No result depends on the vector target, the alignment, the batch, the threads or the position.

use std::fmt::Write;
use std::hash::{DefaultHasher, Hasher};
use std::ops::Range;

use fastrand::Rng;
use kernlet::{Context, Target};

use crate::common::contexts;
use crate::memory::Placement;
use crate::operators::{Elementwise, Role};
use crate::trial::{Arenas, Trial};

/// Alike for results that [`Trial::assert_equal`] accepts.
fn digest(values: &[f32]) -> u64 {
    let mut hasher = DefaultHasher::new();
    values
        .iter()
        .for_each(|value| hasher.write_u32(if value.is_nan() { u32::MAX } else { (value + 0.0).to_bits() }));
    hasher.finish()
}

/// No CPU has both NEON and AVX2. So this writes a digest of each result of the best target to the
/// file `KERNLET_DIGESTS`, and scripts/test-targets compares the files.
#[test]
fn across_vector_targets() {
    let (mut arenas, mut rng, mut digests) = (Arenas::new(), Rng::with_seed(3), String::new());
    let functions =
        Elementwise::all(499, &mut rng).into_iter().map(|call| Trial::new(Box::new(call), &mut rng, 150));
    for trial in Trial::drawn(4, 100).chain(functions).chain(Trial::large()) {
        let best = trial.run(&mut arenas, &mut Context::new(), Placement::PLAIN);
        for mut cx in contexts().skip(1).filter(|cx| cx.target() != Target::Scalar) {
            trial.assert_equal(&best, &trial.run(&mut arenas, &mut cx, Placement::PLAIN), &cx.target());
        }
        writeln!(digests, "{:016x} {trial:?}", digest(&best)).unwrap();
    }
    if let Some(path) = std::env::var_os("KERNLET_DIGESTS") {
        std::fs::write(path, digests).unwrap();
    }
}

#[test]
fn across_alignments_and_strides() {
    let (mut arenas, mut rng) = (Arenas::new(), Rng::with_seed(5));
    for trial in Trial::drawn(6, 40) {
        let placements = [Placement::Shifted(rng.usize(1..32)), Placement::Strided(rng.u64(..))];
        for mut cx in contexts() {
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
        for mut cx in contexts() {
            let alone = trial.run(&mut arenas, &mut cx, Placement::PLAIN);
            let together = trial.run(&mut arenas, &mut cx.with_threads(5).unwrap(), Placement::Shifted(1));
            trial.assert_equal(&alone, &together, &"5 threads");
        }
    }
}

/// Requires that each range of the batch gives, on its own, what it gives as part of the whole.
fn check_parts(arenas: &mut Arenas, trial: &Trial, parts: &[Range<usize>]) {
    let batch = trial.operands[0].shape[0];
    let cut = |values: &[f32], part: &Range<usize>| {
        values[values.len() / batch * part.start..values.len() / batch * part.end].to_vec()
    };
    for mut cx in contexts() {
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
