//! Operators finish while other threads write to their inputs.

use std::sync::mpsc;
use std::sync::{Arc, Weak};
use std::thread;
use std::time::Duration;

use candle_core::{Device, Result, Tensor, Var};
use kernlet_candle::{ops, set_context};

/// Overwrites `x` with its own values until `alive` is gone.
fn keep_writing(x: &Var, alive: &Weak<()>) -> Result<()> {
    let values = x.copy()?;
    while alive.strong_count() > 0 {
        x.set(&values)?;
    }
    Ok(())
}

fn keep_multiplying(a: &Tensor, b: &Tensor, expected: [f32; 2]) -> Result<()> {
    set_context(kernlet::Context::new());
    for _ in 0..5000 {
        assert_eq!(ops::broadcast_mul(a, b)?.to_vec1::<f32>()?, expected);
    }
    Ok(())
}

#[test]
fn operands_may_share_a_storage_or_come_in_either_order() -> Result<()> {
    let [x, y] = [Var::new(&[2f32, 3.0], &Device::Cpu)?, Var::new(&[5f32, 7.0], &Device::Cpu)?];
    let alive = Arc::new(());
    for variable in [x.clone(), y.clone()] {
        let alive = Arc::downgrade(&alive);
        thread::spawn(move || keep_writing(&variable, &alive).unwrap());
    }
    let [x, y] = [x, y].map(Var::into_inner);
    let (finished, outcomes) = mpsc::channel();
    let products = [
        (x.clone(), x.clone(), [4.0, 9.0]),
        (x.clone(), x.narrow(0, 1, 1)?, [6.0, 9.0]),
        (x.clone(), y.clone(), [10.0, 21.0]),
        (y, x, [10.0, 21.0]),
    ];
    let threads = products.map(|(a, b, expected)| {
        let finished = finished.clone();
        thread::spawn(move || finished.send(keep_multiplying(&a, &b, expected)))
    });
    drop(finished);
    // The limit only turns a deadlock into a failure.
    threads.iter().try_for_each(|_| outcomes.recv_timeout(Duration::from_secs(120)).expect("no product came"))
}
