//! The exhaustive checks behind docs/accuracy.md, which has the command.

use std::env;
use std::time::Instant;

use kernlet::Context;
use kernlet::half::{bf16, f16};

use crate::accuracy::assert_converts;
use crate::common::bounds::{Format, distance};
use crate::common::functions::{Function, functions};
use crate::common::samples::pairs;
use crate::common::{chosen_context, widen};
use crate::judge::Worst;

/// Small enough for the first-level cache.
const BLOCK: u32 = 1 << 10;

fn all_f32_in_blocks() -> impl Iterator<Item = Vec<f32>> {
    let block = |start: u32| (0..BLOCK).map(|offset| f32::from_bits(start + offset)).collect();
    (0..=u32::MAX).step_by(BLOCK as usize).map(block)
}

/// Calls `measure` on the functions of one or of two inputs, and prints a table row for each.
fn report<T: Format>(unary: bool, measure: impl Fn(&mut Context, &Function, &mut Worst)) {
    let mut cx = chosen_context();
    let chosen: Vec<_> = match env::var("KERNLET_FUNCTIONS") {
        Ok(names) => names.split(',').map(Function::named).collect(),
        Err(_) => functions().iter().collect(),
    };
    println!("\n| {} on {} | Share of bound | ULP | Absolute | Input | Seconds |", T::NAME, cx.target());
    let mut failures = Vec::new();
    for function in chosen.iter().filter(|function| function.is_unary() == unary) {
        let (start, mut worst) = (Instant::now(), Worst::default());
        measure(&mut cx, function, &mut worst);
        let Worst { share_of_bound, inputs, got, want } = worst;
        let (error, inputs) = (distance::<T>(got, want), &inputs[..if unary { 1 } else { 2 }]);
        let (name, ulps, seconds) = (function.name, error / T::ulp(want), start.elapsed().as_secs());
        println!("| {name} | {share_of_bound:.2} | {ulps:.2} | {error:.1e} | {inputs:?} | {seconds} |");
        if share_of_bound > 1.0 {
            failures.push((name, worst));
        }
    }
    assert!(failures.is_empty(), "{failures:?}");
}

#[test]
#[ignore = "takes minutes"]
fn every_f32() {
    report::<f32>(true, |cx, function, worst| {
        for x in all_f32_in_blocks() {
            function.judge::<f32>([&x, &x, &function.run(cx, &x, &x)], worst);
        }
    });
}

#[test]
#[ignore = "takes a minute"]
fn every_narrowing() {
    let mut cx = chosen_context();
    for x in all_f32_in_blocks() {
        assert_converts::<f32, f16>(&mut cx, &x);
        assert_converts::<f32, bf16>(&mut cx, &x);
    }
}

#[test]
#[ignore = "takes minutes"]
fn every_f16_pair() {
    let all: Vec<f16> = (0..=u16::MAX).map(f16::from_bits).collect();
    let table: Box<[f32; 1 << 16]> = widen(&all).try_into().unwrap();
    report::<f16>(false, |cx, function, worst| {
        for (&a, &wide_a) in all.iter().zip(table.iter()) {
            let (a, wide_a) = ([a; BLOCK as usize], [wide_a; BLOCK as usize]);
            for (b, wide_b) in all.chunks(a.len()).zip(table.chunks(a.len())) {
                let got: Vec<f32> =
                    function.run(cx, &a, b).iter().map(|y| table[usize::from(y.to_bits())]).collect();
                function.judge::<f16>([&wide_a, wide_b, &got], worst);
            }
        }
    });
}

#[test]
#[ignore = "takes a minute"]
fn many_f32_pairs() {
    report::<f32>(false, |cx, function, worst| {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..1 << 10 {
            let [a, b] = pairs::<f32>(&mut rng, 1 << 16);
            function.judge::<f32>([&a, &b, &function.run(cx, &a, &b)], worst);
        }
    });
}
