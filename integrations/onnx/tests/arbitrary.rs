//! A sample of the fuzzer's models. `SEEDS=1000..50000` picks another.

#![allow(dead_code, reason = "the modules serve other targets too")]

#[path = "graphs/builder.rs"]
mod builder;
#[path = "../../../fuzz/src/choices.rs"]
mod choices;
#[path = "../../../fuzz/src/models/mod.rs"]
mod models;
#[path = "../src/file/proto.rs"]
mod proto;

use std::panic::catch_unwind;

fn check(seed: u64) {
    let (mut rng, mut bytes) = (fastrand::Rng::with_seed(seed), [0; 4096]);
    rng.fill(&mut bytes);
    let file = models::check_graph(&mut choices::Choices::new(&bytes));
    for _ in 0..4 {
        let mut damaged = file.clone();
        let byte = &mut damaged[rng.usize(..file.len())];
        *byte = if rng.bool() { rng.u8(..) } else { *byte ^ 1 << rng.u8(..3) };
        models::check_file(&damaged);
    }
}

#[test]
fn arbitrary_graphs_and_damaged_copies_run_or_are_refused() {
    let seeds = std::env::var("SEEDS").unwrap_or("0..1000".into());
    let (start, end) = seeds.split_once("..").expect("SEEDS is a range");
    let fails =
        |&seed: &u64| catch_unwind(|| check(seed)).inspect_err(|_| eprintln!("seed {seed} failed")).is_err();
    let failed: Vec<_> = (start.parse().unwrap()..end.parse().unwrap()).filter(fails).collect();
    assert!(failed.is_empty(), "these seeds failed: {failed:?}");
}
