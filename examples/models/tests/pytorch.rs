//! Compares ResNet-18 with PyTorch's result for the same weights and input.

use std::env;
use std::path::Path;

use anyhow::{Context as _, Result};
use kernlet::{Context, Target};
use models::{Checkpoint, resnet18};

fn load(variable: &str) -> Result<Checkpoint> {
    let path = env::var(variable).with_context(|| variable.to_string())?;
    Checkpoint::load(Path::new(&path)).context(path)
}

#[test]
#[ignore = "needs the files RESNET18_WEIGHTS, and RESNET18_REFERENCE with PyTorch's `input` and `logits`"]
fn every_logit_matches_on_every_target() -> Result<()> {
    let mut reference = load("RESNET18_REFERENCE")?;
    let (input, expected) = (reference.take("input")?, reference.take("logits")?);
    for target in Target::available() {
        let mut cx = Context::new().with_target(target)?;
        let mut network = resnet18(&cx, load("RESNET18_WEIGHTS")?)?;
        let logits = network.run(&mut cx, input.as_slice())?.to_vec();
        assert_eq!(logits.len(), expected.as_slice().len());
        let errors = logits.iter().zip(expected.as_slice()).map(|(got, want)| (got - want).abs());
        let worst = errors.max_by(f32::total_cmp).context("no logits")?;
        println!("{target}: the worst logit is off by {worst:.1e}");
        assert!(worst <= 1e-3, "{target}: a logit is off by {worst}");

        let threaded = network.run(&mut cx.with_threads(3)?, input.as_slice())?;
        assert_eq!(threaded, logits, "{target}: threads changed the result");
    }
    Ok(())
}
